"""Notes follow their pictures, and an edit changes only its own field."""

import base64
import json
import subprocess
import sys

import pytest
from PIL import Image

import captioning
from captioning.runs.notes import Notebook, edited, merging_edits
from captioning.server.registry import Registry
from tests.commands import answer, run_command, upload
from tests.conftest import predictions_file

TOY = "examples.toy_model:model"


@pytest.fixture(autouse=True)
def _own_notes(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "home"))


def run_of(folder, shades):
    """`shades` gives each file's name its picture."""
    folder.mkdir()
    for name, shade in shades.items():
        Image.new("RGB", (8, 8), (shade, 0, 0)).save(folder / name)
    return captioning.analyze(folder, TOY, out=folder.with_suffix(".run"), curves=0, progress=False)


def texts(run):
    return list(captioning.open_run(run.store.path).to_pandas().note)


def test_a_note_follows_its_picture_under_any_name_and_never_its_name(tmp_path):
    first = run_of(tmp_path / "first", {"a.png": 1, "b.png": 2})
    run_command("note", first.store.path, "a.png", "--text", "too dark")
    assert texts(run_of(tmp_path / "second", {"a.png": 3, "b.png": 2, "c.png": 1})) == ["", "", "too dark"]


def test_a_note_on_a_missing_picture_reaches_it_when_it_comes(tmp_path):
    (tmp_path / "data.csv").write_text("image,caption\na.png,a dog\nb.png,a cat\n")
    Image.new("RGB", (8, 8)).save(tmp_path / "b.png")
    said = predictions_file(tmp_path / "said.json", {"a.png": "a dog"}).path

    def analyze(name):
        return captioning.analyze(tmp_path / "data.csv", predictions=said, out=tmp_path / name, progress=False)

    run_command("note", analyze("one.run").store.path, "a.png", "--text", "not yet downloaded")
    Image.new("RGB", (8, 8), "red").save(tmp_path / "a.png")
    assert texts(analyze("two.run")) == texts(analyze("one.run")) == ["not yet downloaded", ""]


@pytest.mark.parametrize(
    ("stored", "before", "after", "expected"),
    [
        ("one\n\ntwo", "one\n\ntwo", "one\n\ntwo!\n", "one\n\ntwo!\n"),
        ("one", "one", "", ""),
        ("one\ntheirs", "one", "one more", "one more\ntheirs"),
        ("theirs", "one", "mine", "mine\ntheirs"),
        ("one\ntheirs", "one", "", "theirs"),
        ("one\n\ntwo", "", "added", "one\n\ntwo\nadded"),
        ("one more", "one", "one more", "one more"),  # sent twice, as after a lost reply
    ],
)
def test_a_text_edit_keeps_what_its_writer_never_saw(stored, before, after, expected):
    note = {"tags": ["kept"], "text": stored}
    assert edited(note, {"field": "text", "before": before, "after": after}) == {"tags": ["kept"], "text": expected}


def test_merging_keeps_both_notes_and_can_be_repeated():
    ours = {"tags": ["dark"], "text": "mine", "verdicts": {"a dog": "right"}}
    theirs = {"tags": ["dark", "small"], "text": "theirs", "verdicts": {"a dog": "wrong", "a cat": "wrong"}}
    notebook = Notebook()
    notebook.merge([("key", ours), ("key", theirs)])
    both = {
        "tags": ["dark", "small"],
        "text": "mine\ntheirs\nAnother note on this case calls “a dog” wrong.",
        "verdicts": {"a dog": "right", "a cat": "wrong"},
    }
    assert notebook.read() == {"key": both}
    notebook.edit(merging_edits(notebook.read(), [("key", theirs), ("key", ours)]))
    assert notebook.read() == {"key": both}


def test_two_commands_at_once_keep_every_note(tmp_path):
    run = run_of(tmp_path / "data", {f"{n}.png": n for n in range(150)})
    command = [sys.executable, "-m", "captioning", "note", run.store.path, *run.ids, "--tag"]
    both = [subprocess.Popen([*command, tag], stdout=subprocess.DEVNULL) for tag in ("left", "right")]
    assert [process.wait() for process in both] == [0, 0]
    assert [sorted(tags) for tags in run.to_pandas().tags] == [["left", "right"]] * 150


def test_an_import_says_how_many_notes_match(tmp_path):
    theirs = run_of(tmp_path / "theirs", {"a.png": 1, "b.png": 2, "c.png": 3})
    ours = run_of(tmp_path / "ours", {"a.png": 9, "x.png": 2})
    run_command("note", theirs.store.path, *theirs.ids, "--text", "seen")
    registry = Registry(runs=[theirs.store.path, ours.store.path])
    exported = answer(registry, {"action": "export_run", "run": "theirs", "format": "notes"})
    Notebook().path.unlink()

    def imported(content):
        (tmp_path / "notes.json").write_text(content)
        return answer(registry, {"action": "import_notes", "run": "ours", "upload": upload(tmp_path / "notes.json")})

    assert imported(base64.b64decode(exported["base64"]).decode()) == {
        "edits": [],
        "total": 3,
        "matching": 1,
        "kept": 3,
    }
    assert texts(ours) == ["", "seen"] and texts(theirs) == ["seen"] * 3
    by_id = {"format": 2, "notes": {name: {"tags": ["old"], "text": ""} for name in ("a.png", "b.png")}}
    assert imported(json.dumps(by_id)) == {"edits": [], "total": 2, "matching": 1, "kept": 1}
    for other_json in ('[{"image_id": 1}]', '{"images": []}', '{"format": 2, "notes": [1]}', "3"):
        assert imported(other_json)["error"].startswith("notes.json: this is not a file of notes.")
    assert "saved in format 4" in imported('{"format": 4, "notes": {}}')["error"]


@pytest.mark.parametrize("cut", [100, 4096])
def test_damaged_notes_are_named_and_left_and_the_run_opens(tmp_path, cut):
    path = run_of(tmp_path / "data", {"a.png": 1}).store.path
    run_command("note", path, "a.png", "--text", "mine")
    file = Notebook().path
    file.write_bytes(damaged := file.read_bytes()[:-cut])
    for command, exit_code in ((["errors", path], 0), (["note", path, "a.png", "--tag", "x"], 1)):
        result = run_command(*command)
        assert result.exit_code == exit_code and f"{file}: the notes are damaged" in result.stderr
    assert file.read_bytes() == damaged


def test_a_note_past_the_limit_is_refused_whole(tmp_path):
    run = run_of(tmp_path / "data", {"a.png": 1, "b.png": 2})
    run_command("note", run.store.path, "b.png", "--text", "x" * 6000)
    assert "10,000 characters" in run_command("note", run.store.path, *run.ids, "--text", "y" * 6000).stderr
    assert texts(run) == ["", "x" * 6000]
