"""What differs on Windows, acted out with its rules for paths and its code page."""

import json
import ntpath
import os
import shutil
import sqlite3
import subprocess
import sys
import zlib
from contextlib import closing
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import pytest
from PIL import Image

import captioning
from captioning.core.example import Example
from captioning.data import manifest
from captioning.data.manifest import example_from_json, example_to_json

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize(
    ("picture", "stored"),
    [
        (r"C:\work\runs\photos\a.png", "photos/a.png"),
        (r"C:\work\data\a.png", "../data/a.png"),
        (r"D:\data\a.png", "D:/data/a.png"),
        (r"\\server\share\a.png", "//server/share/a.png"),
    ],
)
def test_windows_stores_forward_slashes_and_finds_the_picture_again(monkeypatch, picture, stored):
    monkeypatch.setattr(manifest, "os", SimpleNamespace(path=ntpath))
    folder = PureWindowsPath(r"C:\work\runs")
    fields = example_to_json(Example("a", (PureWindowsPath(picture),)), folder)
    assert fields["pictures"] == [stored]
    assert ntpath.normpath(example_from_json(fields, folder).pictures[0]) == picture


@pytest.mark.skipif(os.name == "nt", reason="No name holds a backslash there.")
def test_a_backslash_in_a_files_name_stays(tmp_path):
    example = Example("a", (tmp_path / "a\\b.png",))
    example.pictures[0].touch()
    assert example_from_json(example_to_json(example, tmp_path), tmp_path) == example


def released_run(folder, written):
    """A run of the first release, with its pictures in data/photos, and their paths as `written` gives them."""
    (folder / "data" / "photos").mkdir(parents=True)
    for name in ("a.png", "b.png"):
        shutil.copy(STORED / name, folder / "data" / "photos")
    path = shutil.copy(STORED / "wwt-1.run", folder)
    with closing(sqlite3.connect(path)) as db, db:
        for number, blob in db.execute("SELECT n, example FROM cases").fetchall():
            fields = json.loads(zlib.decompress(blob))
            fields["pictures"] = [written + name for name in fields["pictures"]]
            db.execute("UPDATE cases SET example = ? WHERE n = ?", (zlib.compress(json.dumps(fields).encode()), number))
    return captioning.open_run(path)


def test_a_run_that_a_release_made_on_windows_shows_its_pictures(tmp_path):
    run = released_run(tmp_path, "data\\photos\\")
    (picture,) = run.explanation("case").pictures
    assert picture.path == tmp_path / "data" / "photos" / "a.png"


@pytest.mark.parametrize("folder", ["Q:\\data\\", "Q:/data/", "/home/someone/data/"])
def test_a_run_whose_pictures_stayed_on_the_other_system_keeps_its_captions(tmp_path, folder):
    expected = json.loads((STORED / "expected.json").read_text())["wwt"]["caption"]
    run = released_run(tmp_path, folder)
    assert run.explanation("case").caption == expected
    assert run.to_pandas()["caption"].tolist() == [expected]


def test_redirected_output_holds_every_script(tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "猫.png")
    (tmp_path / "captions.csv").write_text("image,caption,備考\n猫.png,a cat,\n犬.png,a dog,\n", encoding="utf-8")
    command = [sys.executable, "-m", "train", "check", tmp_path]
    done = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, check=False)
    assert b"Traceback" not in done.stderr
    assert "備考" in done.stdout.decode("utf-8") and "犬.png" in done.stdout.decode("utf-8")
