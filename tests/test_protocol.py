"""A user's own model, on a grid of its own, gets all that ours get. It is the docs' example."""

import csv
import json
import re
import sys
import xml.etree.ElementTree as ET
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import captioning
from captioning import Explanation, InputError, ModelInfo, Perturbation
from captioning.core.storage import ASSETS
from captioning.server.registry import Registry
from tests.commands import answer, run_command

TOY = "examples.toy_model:model"


@pytest.fixture
def patches(tmp_path):
    """Grey photos of 7×9 cells, each with a patch of colour in row 1, column 7."""
    for colour in ("red", "blue"):
        photo = Image.new("RGB", (180, 140), "gray")
        photo.paste(colour, (140, 20, 160, 40))
        photo.save(tmp_path / f"{colour}.png")
    (tmp_path / "data.csv").write_text("image,caption\nred.png,a red patch\nblue.png,a blue dog")
    return tmp_path


class Answering:
    """A model that gives the fields that it was made with."""

    def __init__(self, pictures=1, accepts=(), **fields):
        self.info = ModelInfo("mine", pictures=pictures, fingerprint="1", accepts=accepts)
        self.fields = {"words": ["A", "dog."]} | fields

    def run(self, queries):
        return [Explanation("", **self.fields) for _ in queries]


def test_the_toy_explains_on_its_own_grid(patches):
    model = captioning.load(TOY)
    explanation = model.explain(patches / "red.png")
    assert (explanation.caption, explanation.edits, explanation.spatial.shape) == ("a red patch", (), (3, 7, 9))
    assert explanation.spatial.sum((1, 2)) == pytest.approx(1) and np.unravel_index(
        explanation.spatial[1].argmax(), (7, 9)
    ) == (1, 7)
    assert list(explanation.maps) == ["spatial"] and explanation.maps["spatial"].scale == "attention"

    without = model.explain(patches / "red.png", caption="A red patch!", hidden=explanation.spatial[1] > 0.005)
    assert without.probabilities[1] < 0.6 < 0.9 < explanation.probabilities[1]
    assert without.edits == (f"{without.hidden.sum()} of 63 cells were hidden.", "The whole caption was forced.")


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"prefix": "a"}, "toy cannot be given the start"),
        ({"beam": 3}, "toy cannot search with a beam"),
        ({"concepts": {"dog": 0}}, "toy cannot have its concepts switched"),
        ({"perturb": Perturbation()}, "toy cannot have noise"),
    ],
)
def test_an_edit_that_a_model_does_not_accept_is_refused(patches, edit, message):
    with pytest.raises(InputError, match=message):
        captioning.load(TOY).explain(patches / "red.png", **edit)


def test_the_toy_goes_through_a_run_a_figure_and_a_report(patches):
    out = patches / "toy.run"
    assert run_command("describe", patches / "blue.png", "--model", TOY).stdout == "a blue patch\n"
    assert run_command("analyze", patches, "--model", TOY, "--beam", 3, "--out", out).exit_code == 0
    exports = {"--figure": patches / "f.svg", "--report": patches / "r.html", "--csv": patches / "t.csv"}
    shown = run_command("errors", out, "--json", *(part for option in exports.items() for part in option))
    curves = json.loads(shown.stdout)["summary"]["deletion"]
    assert curves["top"][3] < 0.6 < curves["top"][0]  # ten cells hold the whole patch

    assert "patch" in "".join(ET.parse(patches / "f.svg").getroot().itertext())
    report = json.loads(re.search('id="data">(.*?)</script>', (patches / "r.html").read_text())[1])
    (record,) = report["cases"][0]["records"]
    assert record["grid"] == [7, 9] and np.argmax(record["spatial"][1]) == 1 * 9 + 7
    rows = csv.DictReader((patches / "t.csv").read_text("utf-8-sig").splitlines())
    assert {row["id"]: row["caption"] for row in rows} == {"red.png": "a red patch", "blue.png": "a blue patch"}


def test_evaluate_puts_only_the_controls_that_a_model_accepts(patches, monkeypatch):
    monkeypatch.setenv("PATH", "")
    scores = json.loads(run_command("evaluate", TOY, patches, "--json").stdout)
    assert scores["BLEU-1"] == pytest.approx(100 * 5 / 6) and scores["deletion drop (ten top cells)"] > 30


def test_only_whoever_starts_the_app_can_name_code(patches, monkeypatch):
    captioning.analyze(patches, [TOY], out=patches / "toy.run")
    monkeypatch.delitem(sys.modules, "examples.toy_model")
    what_if = {"action": "explain", "subject": {"run": "toy", "case": "red.png"}, "whatIf": {"hidden": [16]}}

    without = Registry(runs=[patches / "toy.run"])
    by_name = {"action": "explain", "subject": {"example": "cat"}, "models": [TOY]}
    assert "There is no model" in answer(without, by_name)["error"]
    assert f"start the app with --model {TOY}" in answer(without, what_if)["error"]
    assert answer(without, what_if | {"action": "open_case"})["records"][0]["grid"] == [7, 9]
    assert "examples.toy_model" not in sys.modules

    (record,) = answer(Registry([TOY], [patches / "toy.run"]), what_if)["records"]
    assert record["edits"] == ["1 of 63 cells were hidden."]


def test_one_stroke_reaches_models_on_two_grids_and_one_that_takes_none():
    registry = Registry([TOY, Answering()])
    left_half = [row * 14 + column for row in range(14) for column in range(7)]
    what_if = {"grid": [14, 14], "hidden": left_half}
    request = {"action": "explain", "subject": {"example": "cat"}, "models": ["wwt", "toy", "mine"], "whatIf": what_if}
    ours, toy, mine = answer(registry, request)["records"]
    assert ours["edits"] == ["98 of 196 cells were hidden."] and toy["edits"][0].startswith(("28 of 63", "35 of 63"))
    assert mine["edits"] == [] and "mine cannot have cells hidden from it" in mine["remarks"][0]


def test_a_pair_model_that_only_hides_gets_a_deletion_test(pair):
    class Hiding(Answering):
        def run(self, queries):
            for query, explanation in zip(queries, super().run(queries), strict=True):
                is_blind = query.hidden is not None and query.hidden[1, 0, 2]
                yield replace(explanation, probabilities=[0.2 if is_blind else 0.9] * 2)

    changed = np.zeros((2, 2, 3))
    changed[1, 0, 2] = 1
    model = Hiding(2, {"caption", "hidden"}, words=["it", "moved"], changed=changed)
    request = {"action": "deletion_test", "subject": {"example": "color"}, "models": ["mine"]}
    assert answer(Registry([model]), request)["curves"]["mine"]["top"][:2] == [0.9, 0.2]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"spatial": np.ones((3, 7, 9))}, r"spatial has shape \[3, 7, 9\], not \[2, rows, columns\]"),
        ({"spatial": -np.ones((2, 7, 9))}, "negative values"),
        ({"probabilities": [-0.1, -2.0]}, "take their exponent"),
        ({"changed": np.ones((2, 7, 9))}, "changed is not a map of one photo"),
        ({"words": "a dog"}, "list of words"),
        ({"concepts": [[1.0], [1.0]]}, "need concept_names"),
    ],
)
def test_a_models_unusable_answer_is_named(fields, message):
    with pytest.raises(InputError, match=f"mine gave an answer that cannot be used: .*{message}"):
        captioning.load(Answering(**fields)).explain(ASSETS / "examples" / "cat.jpg")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("no_such_package.module:model", "there is no module no_such_package.module"),
        ("examples.toy_model:nothing", "has no nothing"),
        ("examples.toy_model:COLOURS", "is not a model: it needs `info`"),
    ],
)
def test_a_wrong_name_of_code_gets_a_message(source, message):
    with pytest.raises(InputError, match=message):
        captioning.load(source)


def test_a_class_may_be_named_in_place_of_its_object():
    assert captioning.load("examples.toy_model:ColourModel").name == "toy"


def test_the_docs_show_the_toy_as_it_is():
    code = (ASSETS.parent / "examples" / "toy_model.py").read_text()
    assert code[code.index("from collections") :] in (ASSETS.parent / "docs" / "your-model.md").read_text()
