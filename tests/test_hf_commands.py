"""Models from transformers in the commands and behind the page, and SmolVLM with its real weights."""

import json
import re
import shutil

import numpy as np
import pytest
from PIL import Image

import captioning
from captioning.server.registry import Registry
from tests import tiny_vlms
from tests.commands import answer, run_command

PROMPT = "A red ball."


@pytest.fixture(scope="module")
def llava(tmp_path_factory):
    return tiny_vlms.save(tiny_vlms.llava, tmp_path_factory.mktemp("llava"))


@pytest.fixture
def no_downloads(monkeypatch):
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda *_, **__: pytest.fail("It asked the Hub."))


def test_describe_and_change_take_a_folder_a_prompt_and_a_map(llava, cat, pair, no_downloads):
    model = captioning.load(llava, prompt=PROMPT)
    options = ("--model", llava, "--prompt", PROMPT, "--map", "attention:1", "--json")

    photo = json.loads(run_command("describe", cat, *options).stdout)
    expected = model.explain(cat, maps=["attention:1"])
    assert photo["caption"] == expected.caption and "layer 1" in photo["map_method"]
    assert np.array(photo["spatial"]) == pytest.approx(expected.spatial, abs=1e-3)
    assert json.loads(run_command("change", *pair, *options).stdout)["caption"] == model.explain(*pair).caption


def test_evaluate_takes_a_prompt_and_a_map(llava, cat, tmp_path, no_downloads):
    shutil.copy(cat, tmp_path)
    command = ("evaluate", llava, tmp_path, "--prompt", PROMPT, "--results", tmp_path / "said.json", "--map")
    assert run_command(*command, "attention:1").exit_code == 0
    (said,) = json.loads((tmp_path / "said.json").read_text())
    asked, unasked = (captioning.load(llava, prompt=prompt).explain(cat).caption for prompt in (PROMPT, None))
    assert said["caption"] == asked != unasked
    assert "guesswork" in run_command(*command, "guesswork").stderr


def test_a_run_is_asked_what_ifs_only_by_an_app_that_was_given_its_model(llava, cat, tmp_path, no_downloads):
    (tmp_path / "photos").mkdir()
    shutil.copy(cat, tmp_path / "photos")
    run = tmp_path / "mine.run"
    run_command("analyze", tmp_path / "photos", "--model", f"hf:{llava}", "--prompt", PROMPT, "--out", run)
    (case,) = captioning.open_run(run).ids
    request = {"action": "explain", "subject": {"run": "mine", "case": case}, "whatIf": {"caption": "A dog"}}

    assert f"--model hf:{llava} --prompt '{PROMPT}'" in answer(Registry(runs=[run]), request)["error"]
    registry = Registry([captioning.load(f"hf:{llava}", prompt=PROMPT)], runs=[run])
    assert answer(registry, request)["records"][0]["words"] == ["A", "dog"]


def test_a_figure_says_that_its_maps_are_derived(llava, cat, pair):
    for pictures in ([cat], pair):
        drawn = captioning.load(llava).explain(*pictures, caption="A dog").figure()
        written = " ".join(text.get_text() for text in drawn.axes[0].texts)
        assert "Derived from the model by activation-attention" in written and "chance" not in written
        assert re.search("(?<!by )activation-attention: (Where the model looked|The changed map)", written)


def test_a_visitor_cannot_name_a_model(llava, no_downloads):
    for name in ("hf:owner/name", f"hf:{llava}", str(llava)):
        request = {"action": "explain", "subject": {"example": "cat"}, "models": [name]}
        assert "There is no model" in answer(Registry(), request)["error"]


def test_smolvlm_names_what_it_sees_and_each_noun_has_its_own_side(cat):
    picture = Image.new("RGB", (640, 240))
    for left, photo in ((0, cat), (320, cat.with_name("coffee.jpg"))):
        picture.paste(Image.open(photo).resize((320, 240)), (left, 0))
    model = captioning.load("hf:HuggingFaceTB/SmolVLM-256M-Instruct")

    explanation = model.explain(picture)
    assert "cat" in explanation.caption and len(explanation.words) < 25 and explanation.grid == (8, 8)

    caption = "A cat and a cup."
    forced = model.explain(picture, caption=caption)
    of_the_cat, of_the_cup = forced.spatial[[1, 4]]
    assert of_the_cat[:, :4].sum() > 0.6 and of_the_cup[:, 4:].sum() > 0.6

    left_half = np.indices((8, 8))[1] < 4
    assert model.explain(picture, caption=caption, hidden=left_half).probabilities[1] < forced.probabilities[1] / 2
