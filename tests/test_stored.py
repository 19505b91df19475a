"""Files of every released format keep opening. Add to tests/stored/ for a new format; never replace what is there."""

import io
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import captioning
from captioning.analysis.arrays import arrays_npz
from captioning.analysis.notes import Notebook, read_notes
from captioning.analysis.slices import Filter
from captioning.datasets import generated
from captioning.scenes.sampling import sample_family
from train import presets
from train.settings import with_settings
from train.trainer import Trainer

STORED = Path(__file__).parent / "stored"
EXPECTED = json.loads((STORED / "expected.json").read_text())
NOTE = {"tags": ["kept"], "text": "a note"}


@pytest.mark.parametrize("kind", ["mvam", "wwt"])
def test_format_1_runs_and_checkpoints(kind):
    run = captioning.open_run(STORED / f"{kind}-1.run")
    stored = run.explanation("case", kind)
    assert stored.caption == EXPECTED[kind]["caption"] and run.slices.summary(Filter())["cases"] == 1
    assert stored.grid == (14, 14) and len(stored.rivals) == len(stored.probabilities) == len(stored.words)
    seen = captioning.load(STORED / f"{kind}-1").explain(stored.pictures, caption="the cube")
    assert seen.probabilities == pytest.approx(EXPECTED[kind]["probabilities"], rel=0.05)


def test_format_1_notes():
    assert read_notes(STORED / "notes-1.json") == {"case": NOTE}


def test_a_format_1_run_opens_unchanged_and_gains_predictions_with_its_notes(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    Notebook("2bfeaceabe10fbda").write("val-0-move", NOTE)  # where the release kept this run's notes
    path = Path(shutil.copy(STORED / "scenes-1.run", tmp_path))
    run = captioning.open_run(path)
    before = run.to_pandas().set_index(["model", "id"])
    assert path.read_bytes() == (STORED / "scenes-1.run").read_bytes()
    move = before.loc["mvam-raf", "val-0-move"]
    assert (move.caption, move.CIDEr, move.note) == (
        "the big brown shiny cylinder changed its location",
        173.2,
        "a note",
    )
    assert run.explanation("val-0-add", "theirs").words == ("nothing", "has", "changed")
    summary = run.slices.summary(Filter(against="theirs"))
    assert summary["deletion"]["maps"] == 2 and summary["slices"]["map"]["peaked"]["cases"] == 6

    (tmp_path / "new.json").write_text('[{"image_id": "val-0-move", "caption": "the cylinder moved"}]')
    after = captioning.analyze(path, predictions=[tmp_path / "new.json"]).to_pandas().set_index(["model", "id"])
    kept = ["caption", "CIDEr", "confidence", "tags", "note"]
    assert after.loc[before.index, kept].equals(before[kept])
    assert after.loc["new", "val-0-move"].note == "a note" and after.loc["mvam-raf"].pointing.count() == 5


def test_a_run_that_is_made_again_finds_the_notes_of_format_1(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    Notebook("2bfeaceabe10fbda").write("val-0-move", NOTE)
    released = captioning.open_run(STORED / "scenes-1.run")
    theirs = tmp_path / "theirs.json"
    theirs.write_text(json.dumps([{"image_id": key, "caption": "nothing has changed"} for key in released.ids]))
    # Format 1 knew a run by its models' weights, so today's stand in for those of the release.
    model = captioning.load("mvam-raf")
    model.model.info = replace(model.info, fingerprint=released.about.models["mvam-raf"].weights)
    run = captioning.analyze("scenes", [model], predictions=[theirs], limit=6, curves=0, out=tmp_path / "a.run")
    assert run.notebook.read() == {"val-0-move": NOTE}


def distance_from_the_released_picture(run):
    shown = run.explanation("val-0-move").pictures[1].load().resize((120, 80), Image.Resampling.BOX)
    return np.abs(np.asarray(shown, float) - np.asarray(Image.open(STORED / "val-0-move.png"))).mean()


def test_a_format_1_run_of_scenes_is_rendered_as_it_was():
    """It holds no pictures, so it needs the looks and the renderer of generator version 1."""
    assert distance_from_the_released_picture(captioning.open_run(STORED / "scenes-1.run")) < 0.1


def test_todays_runs_keep_their_pictures_when_the_generator_changes(tmp_path, monkeypatch):
    monkeypatch.setenv("CAPTION_LENS_CACHE", str(tmp_path / "cache"))
    (tmp_path / "p.json").write_text('[{"image_id": "val-0-move", "caption": "it moved"}]')
    run = captioning.analyze("scenes", predictions=[tmp_path / "p.json"], limit=6, out=tmp_path / "a.run")
    shutil.rmtree(tmp_path / "cache")
    monkeypatch.setattr(generated, "sample_family", lambda name, style: sample_family(f"another {name}", style))
    with pytest.raises(captioning.InputError, match=r"a\.run is a run of other"):
        captioning.analyze("scenes", predictions=[tmp_path / "p.json"], limit=6, out=tmp_path / "a.run")
    assert distance_from_the_released_picture(run) < 1.5  # another scene is over 10 away


def test_exported_arrays_still_hold_all_that_format_1_did():
    run = captioning.open_run(STORED / "scenes-1.run")
    released, today = np.load(STORED / "arrays-1.npz"), np.load(io.BytesIO(arrays_npz([run.case(4)])))
    assert all(np.array_equal(released[name], today[name]) for name in released if name != "about")
    then, now = (json.loads(file["about"].item()) for file in (released, today))
    (old_case,), (new_case,) = then["cases"], now["cases"]
    assert old_case["records"]["mvam-raf"].items() <= new_case["records"]["mvam-raf"].items()
    assert (then["format"], old_case["settings"]) == (now["format"], new_case["settings"])


@pytest.mark.parametrize(
    ("preset", "data", "settings", "steps_left"),
    [
        (
            "tiny-mvam",
            "pairs.csv",
            "change.width=4 change.hidden=4 entropy.epochs=1 balance.epochs=1 balance.validations=2 reinforce.epochs=1",
            6,
        ),
        (
            "tiny-wwt",
            "photos.csv",
            "theme.hidden=4 theme.attention=2 detector.epochs=2 entropy.epochs=4 reinforce.epochs=2",
            4,
        ),
    ],
)
def test_training_that_the_release_began_goes_on_to_the_releases_weights(
    preset, data, settings, steps_left, tmp_path, monkeypatch, steps_taken
):
    monkeypatch.setenv("CAPTION_LENS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("captioning.backbones.devices.has_fast_bfloat16", lambda device: False)
    monkeypatch.setattr("captioning.backbones.backbone._shared", {})
    folder = shutil.copytree(STORED / "training", tmp_path / "training")
    recipe = with_settings(presets.preset(preset), ["precision=no", *settings.split()])
    checkpoint = Trainer(recipe, [folder / data], folder).train("x", recipe)
    assert len(steps_taken) == steps_left
    released = np.load(folder / f"{preset}-finished.npz")
    errors = np.concatenate([np.abs(checkpoint.tensors[name].numpy() - released[name]).ravel() for name in released])
    assert np.quantile(errors, 0.98) < 1e-5  # not the largest: Adam turns a gradient of pure rounding into a full step
