"""Runs, notes and records are known by their content, and say where each answer came from."""

import base64
import io
import json
import shutil
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
import torch
from PIL import Image

import captioning
from captioning import InputError, Perturbation
from captioning.core.events import Progress
from captioning.models.backbones.feature_cache import FeatureCache
from captioning.models.backbones.specs import BACKBONES
from captioning.server.registry import Registry
from tests.commands import answer, run_command
from tests.frozen import FROZEN, PAIR

TOY = "examples.toy_model:model"


def folder_of(path, *colours):
    path.mkdir(parents=True)
    for number, colour in enumerate(colours):
        Image.new("RGB", (20, 20), colour).save(path / f"{number}.png")
    return path


def analyze(data, out):
    return captioning.analyze(data, [TOY], out=out, progress=False)


def test_other_pictures_under_the_same_names_are_refused(tmp_path):
    monday, tuesday = folder_of(tmp_path / "monday", "red", "blue"), folder_of(tmp_path / "tuesday", "lime", "red")
    run = analyze(monday, tmp_path / "a.run")
    before = (tmp_path / "a.run").read_bytes()
    with pytest.raises(InputError, match=r"other pictures: .*tuesday/0\.png is not the one that it holds, nor are 1"):
        analyze(tuesday, tmp_path / "a.run")
    shutil.copy(tuesday / "1.png", monday / "1.png")
    with pytest.raises(InputError, match=r"monday/1\.png is not the one that it holds\."):
        analyze(monday, tmp_path / "a.run")
    assert (tmp_path / "a.run").read_bytes() == before

    # The stored caption is not drawn on the new picture either.
    with pytest.raises(InputError, match=r"1\.png: the file has changed"):
        run.explanation("1.png").figure()
    case = answer(Registry(runs=[run.store.path]), {"action": "open_case", "subject": {"run": "a", "case": "1.png"}})
    assert [picture["url"] for picture in case["pictures"]] == [""] and "has changed" in case["problem"]


def test_a_picture_that_could_not_be_read_may_be_mended(tmp_path):
    data = folder_of(tmp_path / "data", "red", "blue")
    whole = (data / "1.png").read_bytes()
    (data / "1.png").write_bytes(whole[:40])
    assert "1.png" in analyze(data, tmp_path / "a.run").to_pandas().error[1]
    (data / "1.png").write_bytes(whole)
    assert analyze(data, tmp_path / "a.run").explanation("1.png").figure().axes


def test_a_run_follows_its_moved_folder(tmp_path):
    analyze(folder_of(tmp_path / "here", "red", "blue"), tmp_path / "a.run")
    run = analyze((tmp_path / "here").rename(tmp_path / "there"), tmp_path / "a.run")
    assert run.explanation("1.png").pictures[0].load().getpixel((0, 0)) == (0, 0, 255) and "there" in repr(run)


def test_an_id_in_two_splits_is_made_unique_or_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    data = tmp_path / "data"
    for split, colour in (("train", "red"), ("test", "blue")):
        rows = [{"file_name": f"{n}.png", "text": f"a {colour} patch number {n}"} for n in range(2)]
        (folder_of(data / split, colour, colour) / "metadata.jsonl").write_text("\n".join(map(json.dumps, rows)))

    def score(prefix, *options):
        said = [{"image_id": f"{prefix}{n}.png", "caption": f"a blue patch number {n}"} for n in range(2)]
        (tmp_path / "p.json").write_text(json.dumps(said))
        return run_command("score", tmp_path / "p.json", data, "--json", *options)

    assert "'0.png' could be test/0.png or train/0.png" in score("").stderr
    for result in (score("test/"), score("", "--split", "test")):
        assert json.loads(result.stdout)["BLEU-4"] == pytest.approx(100)
    assert analyze(data, tmp_path / "a.run").ids == ["test/0.png", "test/1.png", "train/0.png", "train/1.png"]


def test_backbones_are_pinned_and_their_features_kept_apart(monkeypatch):
    asked = []
    monkeypatch.setattr(
        huggingface_hub, "hf_hub_download", lambda *_, revision, tqdm_class: asked.append(revision) or ""
    )
    for name, spec in BACKBONES.items():
        if hasattr(spec.weights, "repository"):
            spec.weights.download(Progress())
            assert len(asked[-1]) == 40 and asked[-1][:8] in FeatureCache(name, None, torch.device("cpu")).folder.parts
    assert len(set(asked)) == 4


def test_a_back_off_is_marked_with_the_first_choice(tmp_path):
    folder = Path(shutil.copytree(FROZEN / "mvam-photos", tmp_path / "never"))
    stored = json.loads((folder / "checkpoint.json").read_text())
    stored["config"]["hedge"] = 0
    (folder / "checkpoint.json").write_text(json.dumps(stored))
    guess, vague = (captioning.load(source).explain(*PAIR) for source in (folder, FROZEN / "mvam-photos"))
    assert guess.back_offs == () and vague.words[0] == "something" and vague.edits == ()
    assert vague.back_offs[0] == (0, guess.words[1], pytest.approx(guess.probabilities[1]))

    remark = f"“something” stands for the model's first choice, “{guess.words[1]}”"
    (tmp_path / "pairs.csv").write_text(f"before,after,id,caption\n{PAIR[0]},{PAIR[1]},x,it moved")
    run = captioning.analyze(tmp_path / "pairs.csv", [FROZEN / "mvam-photos"], out=tmp_path / "a.run")
    assert remark in run.explanation("x").remarks()[0]
    assert remark in run_command("change", *PAIR, "--model", FROZEN / "mvam-photos").stderr


def test_every_edit_is_in_the_record():
    model = captioning.load(FROZEN / "mvam-scenes")
    explanation = model.explain(
        *PAIR, changed=np.zeros((2, 14, 14)), perturb=Perturbation(0.5, 0.2, 3), prefix="The dog"
    )
    assert explanation.to_dict()["edits"] == [
        "The changed map was emptied.",
        "Noise was added to the map (γ 0.5, c 0.2, seed 3).",
        "The start “the dog” was forced.",
    ]
    assert (explanation.maps["difference"].values == explanation.changed).all() and not explanation.maps[
        "unperturbed"
    ].values.any()
    switched = captioning.load(FROZEN / "wwt-tied").explain(PAIR[0], concepts={"Dogs": 0}, hidden=np.zeros((14, 14)))
    assert switched.edits == ("The concept “dogs” was set to 0.",)


def test_a_stored_cases_difference_comes_from_the_stored_map_and_beam(tmp_path):
    (tmp_path / "pairs.csv").write_text(f"before,after,id,caption\n{PAIR[0]},{PAIR[1]},x,it moved")
    model = captioning.load(FROZEN / "mvam-scenes")
    run = captioning.analyze(tmp_path / "pairs.csv", [model], out=tmp_path / "a.run", beam=3)
    stored, registry = run.explanation("x"), Registry(runs=[tmp_path / "a.run"])
    assert stored.words != model.explain(*PAIR).words  # or the beam would not show

    request = {"subject": {"run": "a", "case": "x"}, "noise": {"gamma": 0.02, "c": 0.001, "draws": 4}}
    (noisy,) = answer(registry, request | {"action": "noise"})["records"]
    assert (noisy["record"]["words"], noisy["flips"], noisy["rewordings"]) == (list(stored.words), 0, 0)
    exported = answer(registry, request | {"action": "figure", "format": "npz", "look": {"view": "difference"}})
    arrays = np.load(io.BytesIO(base64.b64decode(exported["base64"])))
    difference, drawn = arrays["0/mvam-scenes/difference"], arrays["0/mvam-scenes/drawn"]
    assert arrays["0/mvam-scenes/unperturbed"] == pytest.approx(stored.changed, abs=1e-7)
    assert not difference[~drawn].any() and difference[drawn].any()
