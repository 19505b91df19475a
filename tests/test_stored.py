"""Files of every released format keep opening. Add to tests/stored/ for a new format; never replace what is there."""

import io
import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import captioning
from captioning.core.storage import data_folder
from captioning.data import generated
from captioning.data.scenes.sampling import sample_family
from captioning.figures.arrays import arrays_npz
from captioning.runs.notes import read_notes_file
from captioning.runs.slices import Filter
from tests.commands import run_command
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
    explanation = captioning.load(STORED / f"{kind}-1").explain(stored.pictures, caption="the cube")
    assert explanation.probabilities == pytest.approx(EXPECTED[kind]["probabilities"], rel=0.05)


def test_format_1_notes():
    assert read_notes_file(STORED / "notes-1.json", {"case": "key"}).notes == [("key", NOTE)]


def keep_as_released(run_id, content):
    path = data_folder() / "notes" / f"{run_id}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))
    return path


@pytest.fixture
def format_2_run(tmp_path, monkeypatch):
    """Its synonyms, by which a lawn is a cat, are no longer at the path that it names."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    for name in ("a.png", "b.png", "photos-2.run"):
        shutil.copy(STORED / name, tmp_path)
    return tmp_path / "photos-2.run"


def test_a_format_2_run_keeps_its_verdicts_its_warnings_and_the_name_of_its_synonyms(format_2_run, tmp_path):
    run = captioning.open_run(format_2_run)
    table = run.to_pandas()
    assert list(table.verdict) == ["wrong", "right"] and list(table.warnings) == [["This picture is blank."], []]
    assert "those of synonyms.txt" in run.chair_protocol() and "--synonyms FILE" in run.notices()[0]
    assert format_2_run.read_bytes() == (STORED / "photos-2.run").read_bytes()

    (tmp_path / "new.json").write_text('[{"image_id": 0, "caption": "a dog on a lawn"}]')
    assert run_command("analyze", format_2_run, "--predictions", tmp_path / "new.json").exit_code == 0
    assert "had different judges" in run_command("errors", format_2_run, "--against", "new").stderr
    (tmp_path / "found.txt").write_text("dog, puppy\ncat, lawn\n")
    run = captioning.analyze(format_2_run, synonyms=tmp_path / "found.txt")
    assert run.slices.summary(Filter(against="new"))["comparison"]["unchanged"] == 1
    assert list(run.to_pandas().query("id == '0'").verdict) == ["wrong", "wrong"]


def test_notes_of_formats_1_and_2_that_meet_are_both_kept_and_carried_over_once(format_2_run):
    older = {"format": 1, "notes": {"0": {"tags": ["older"], "text": "from format 1"}}}
    files = [
        keep_as_released("50e244e6781a98e0", json.loads((STORED / "notes-2.json").read_text())),
        keep_as_released("12d6231a599224f4", older),
    ]
    before = [file.read_bytes() for file in files]
    row = captioning.open_run(format_2_run).to_pandas().iloc[0]
    assert (row.tags, row.note, row.verdict) == (["kept", "older"], "a note\nfrom format 1", "right")
    run_command("note", format_2_run, 0, "--untag", "kept")
    assert captioning.open_run(format_2_run).to_pandas().tags[0] == ["older"]
    assert [file.read_bytes() for file in files] == before


def test_a_cut_file_of_earlier_notes_is_named_and_costs_neither_the_run_nor_other_notes(format_2_run):
    cut = keep_as_released("50e244e6781a98e0", {})
    cut.write_bytes((STORED / "notes-2.json").read_bytes()[:50])
    keep_as_released("12d6231a599224f4", {"format": 1, "notes": {"1": NOTE}})
    result = run_command("errors", format_2_run)
    assert f"{cut}: these notes are damaged" in result.stderr and "#kept" in result.stdout
    cut.write_bytes((STORED / "notes-2.json").read_bytes())
    assert list(captioning.open_run(format_2_run).to_pandas().note) == ["a note"] * 2


def test_an_earlier_judges_verdicts_stay_until_new_ones_are_asked_for(tmp_path):
    path = Path(shutil.copy(STORED / "scenes-1.run", tmp_path))
    with closing(sqlite3.connect(path)) as db, db:  # which today's judge would not say
        db.execute("UPDATE results SET mistake = 'unsupported thing' WHERE model = 'mvam-raf' AND n = 4")

    def mistake():
        run = captioning.open_run(path)
        return run.explanation("val-0-move").verdict.mistake, any("an earlier judge" in n for n in run.notices())

    assert mistake() == ("unsupported thing", True)
    assert "val-0-move" in run_command("errors", path, "--where", "mistake=unsupported thing").stdout
    run_command("analyze", path)
    assert mistake() == ("unsupported thing", True)
    run_command("analyze", path, "--judge-again")
    assert mistake() == ("", False)


def test_a_format_1_run_opens_unchanged_and_gains_predictions_with_its_notes(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    keep_as_released("2bfeaceabe10fbda", {"format": 1, "notes": {"val-0-move": NOTE}})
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
    assert after.loc["new", "val-0-move"].note == "a note"
    assert captioning.analyze(path, judge_again=True).to_pandas().query("model == 'mvam-raf'").pointing.count() == 5


def test_a_run_that_is_made_again_finds_the_notes_of_format_1(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    released = captioning.open_run(STORED / "scenes-1.run")
    keep_as_released("2bfeaceabe10fbda", {"format": 1, "notes": {"val-0-move": NOTE}})
    theirs = tmp_path / "theirs.json"
    theirs.write_text(json.dumps([{"image_id": key, "caption": "nothing has changed"} for key in released.ids]))
    # Format 1 knew a run by its models' weights, so today's stand in for those of the release.
    model = captioning.load("mvam-raf")
    model.model.info = replace(model.info, weights_checksum=released.about.models["mvam-raf"].weights)
    run = captioning.analyze("scenes", [model], predictions=[theirs], limit=6, curves=0, out=tmp_path / "a.run")
    assert run.notes() == {run.note_keys["val-0-move"]: NOTE}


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
    monkeypatch.setattr("captioning.core.devices.has_fast_bfloat16", lambda device: False)
    monkeypatch.setattr("captioning.models.backbones.backbone._shared", {})
    folder = shutil.copytree(STORED / "training", tmp_path / "training")
    recipe = with_settings(presets.preset(preset), ["precision=no", *settings.split()])
    checkpoint = Trainer(recipe, [folder / data], folder).train("x", recipe)
    assert len(steps_taken) == steps_left
    released = np.load(folder / f"{preset}-finished.npz")
    errors = np.concatenate([np.abs(checkpoint.tensors[name].numpy() - released[name]).ravel() for name in released])
    assert np.quantile(errors, 0.98) < 1e-5  # not the largest: Adam turns a gradient of pure rounding into a full step
