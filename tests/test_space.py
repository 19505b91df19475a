"""deploy/space.py: what it stages, that this starts, and its upload to a mock of the Hub."""

import csv
import os
import shutil
import sqlite3
import subprocess
import sys
import zlib
from contextlib import closing
from dataclasses import replace

import httpx
import pytest
import typer
from huggingface_hub import metadata_load

import captioning
from benchmarks.launching import serving
from captioning.core.checkpoints import (
    SHIPPED,
    Checkpoint,
    load_checkpoint,
    read_metadata,
    save_checkpoint,
    save_metadata,
)
from captioning.core.storage import ASSETS
from captioning.models.backbones.specs import BACKBONES
from captioning.server.routes import PREFIX
from deploy import space
from tests.commands import run_command
from tests.mock_hub import mock_hub

ROOT = ASSETS.parent
PRIVATE = "qz private"  # the name of a folder that must show nowhere


@pytest.fixture
def hub(tmp_path):
    with mock_hub(tmp_path / "hf") as hub:
        yield hub


def deploy(*arguments):
    command = typer.Typer()
    command.command()(space.main)
    return run_command(*arguments, command=command)


def own_checkpoint(folder, **changes):
    shutil.copytree(SHIPPED / "mvam", folder)
    save_metadata(replace(read_metadata(folder), **changes), folder)
    return folder


def on_another_backbone(folder):
    """Its tensors are cut to fit. It is never asked, so that backbone is never downloaded."""
    shipped = load_checkpoint("mvam")
    before, after = (BACKBONES[name].channels for name in (shipped.metadata.backbone, "dinov2-base"))
    tensors = {
        name: tensor[tuple(slice(after if size == before else size) for size in tensor.shape)]
        for name, tensor in shipped.tensors.items()
    }
    save_checkpoint(Checkpoint("other", replace(shipped.metadata, backbone="dinov2-base"), tensors), folder)
    return folder


def own_run(home, models):
    """Of a table that names its pictures by whole paths. Two pairs have the same names, and a third is broken."""
    rows = [("before", "after", "caption")]
    for folder, kind in (("a", "color"), ("b", "move"), ("c", "add")):
        (home / folder).mkdir(parents=True)
        pair = [home / folder / f"{side}.jpg" for side in ("before", "after")]
        for picture in pair:
            shutil.copyfile(ASSETS / "examples" / f"{kind}-{picture.name}", picture)
        rows.append((*pair, "the cube turned red"))
    (home / "c" / "after.jpg").write_bytes(b"not a picture")
    with (home / "pairs.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return captioning.analyze(home / "pairs.csv", models, out=home / "pairs.run", curves=0, progress=False)


@pytest.fixture(scope="module")
def staged(tmp_path_factory):
    """The folder, what the command said, and the run's captions. Of two models called mine, one is brought along."""
    home, folder = tmp_path_factory.mktemp("home") / PRIVATE, tmp_path_factory.mktemp("staged") / "space"
    mine = own_checkpoint(home / "new" / "mine", command=f"python -m train run mvam --data '{home}/pairs'")
    older = own_checkpoint(home / "old" / "mine", config=read_metadata("mvam").config | {"max_words": 5})
    other = on_another_backbone(home / "other")
    run = own_run(home, [mine, older, "mvam-raf"])
    assert run_command("note", home / "pairs.run", run.ids[0], "--text", f"{PRIVATE} thoughts").exit_code == 0
    assert PRIVATE in run.ids[0] and PRIVATE in run.models[0]
    captions = [run.explanation(run.ids[0], model).caption for model in run.models]

    result = deploy(folder, "--stage-only", "--checkpoint", mine, "--checkpoint", other, "--run", home / "pairs.run")
    assert result.exit_code == 0, result.stderr
    shutil.rmtree(home)
    return folder, result.stderr, captions


def test_the_staged_space_holds_nothing_of_this_computer(staged):
    folder, said, _ = staged
    contents = [file.read_bytes() for file in (*folder.glob("*"), *folder.glob("own/**/*")) if file.is_file()]
    (run,) = folder.glob("own/**/*.run")
    with closing(sqlite3.connect(run)) as db:
        blobs = db.execute("SELECT example FROM cases UNION ALL SELECT record FROM records").fetchall()
    contents += [zlib.decompress(blob) for (blob,) in blobs]
    assert len(blobs) == 3 + 2 * 3 and not any(PRIVATE.encode() in content for content in contents)
    assert len(list(folder.glob("own/**/*.safetensors"))) == 2

    assert "6 picture files" in said and "notes and verdicts on 1 case of pairs.run stay on this computer" in said
    assert said.count("is not uploaded") == 1 and "mine (2) is not uploaded" in said


def test_the_staged_space_preloads_a_further_backbone(staged):
    ours, theirs = (metadata_load(folder / "README.md") for folder in (ROOT, staged[0]))
    further = "facebook/dinov2-base config.json,model.safetensors f9e44c814b77203eaa57a6bdbbd535f21ede1415"
    assert theirs == ours | {"app_file": "start.py", "preload_from_hub": [*ours["preload_from_hub"], further]}


def test_the_staged_space_starts_with_the_originals_gone(staged, tmp_path, monkeypatch):
    folder, _, captions = staged
    (tmp_path / "app.py").symlink_to(folder / "start.py")  # `serving` runs the app.py beside the assets
    monkeypatch.setattr("benchmarks.launching.ASSETS", tmp_path / "assets")
    with serving(PYTHONPATH="") as app:

        def ask(route, **request):
            return httpx.post(f"{app.address}{PREFIX}/{route}", json=request, timeout=300).raise_for_status().json()

        setup = ask("setup")
        assert setup["public"] and "pairs" in setup["runs"]
        assert {"mine", "other"} <= {model["name"] for model in setup["models"]}

        ids = captioning.open_run(next(folder.glob("own/**/*.run"))).ids
        assert ids == [f"before.jpg → after.jpg{number}" for number in ("", " (2)", " (3)")]
        subject = {"run": "pairs", "case": ids[0]}
        case = ask("explain", subject=subject, pictures=True)
        assert [record["name"] for record in case["records"]] == ["mine", "mine (2)", "mvam-raf"]
        assert [record["caption"] for record in case["records"]] == captions
        assert [bool(record["accepts"]) for record in case["records"]] == [True, False, True]
        assert [picture["url"][:11] for picture in case["pictures"]] == ["data:image/"] * 2

        what_if = ask("explain", subject=subject, whatIf={"caption": "the ball moved"})
        assert [record["caption"] for record in what_if["records"]] == ["the ball moved", captions[1], "the ball moved"]


def test_a_file_that_took_a_pictures_place_is_not_uploaded(tmp_path, cat):
    own_run(tmp_path, "tests.pair_model:model")
    shutil.copyfile(cat, tmp_path / "a" / "after.jpg")
    result = deploy(tmp_path / "space", "--stage-only", "--run", tmp_path / "pairs.run")
    assert result.exit_code == 1 and "after.jpg has moved or changed" in result.stderr
    assert not (tmp_path / "space").exists()


def test_a_refused_space_gets_one_line_of_advice(hub):
    command = [sys.executable, ROOT / "deploy" / "space.py", "me/lens"]
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": ""}, capture_output=True, text=True)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and "A subscription is required" in line and "--zero-gpu" in line


def test_a_new_space_is_uploaded_with_a_run(hub, tmp_path):
    own_run(tmp_path, "tests.pair_model:model")
    assert deploy("me/lens", "--zero-gpu", "--private", "--run", tmp_path / "pairs.run").exit_code == 0
    made = hub.repositories["spaces/me/lens"]
    assert made.private and (made.settings["sdk"], made.settings["hardware"]) == ("gradio", "zero-a10g")
    sent = set(made.files) - {".gitattributes"}
    assert {"app.py", "start.py", "requirements.txt", "assets/runs/scenes.run", "own/runs/1/pairs.run"} <= sent
    assert made.files["own/runs/1/pictures/0/after.jpg"] == (tmp_path / "a" / "after.jpg").read_bytes()
    assert sum(path.endswith(".safetensors") for path in sent) == len(list(SHIPPED.iterdir()))
    assert any(path.endswith(".css") for path in sent)
    assert not any(path.startswith((".", "tests")) for path in sent)


def test_an_existing_space_loses_only_what_is_stale(hub):
    stale = dict.fromkeys(["assets/old.safetensors", "own/runs/1/old.run", "start.py"], b"")
    existing = hub.add("spaces/me/lens", stale | {"mine.txt": b""})
    result = deploy("me/lens", "--zero-gpu", "--private")
    assert "exists and is public" in result.stderr and len(existing.commits) == 1
    assert deploy("me/lens", "--zero-gpu").exit_code == 0
    assert existing.settings == {"hardware": "zero-a10g"}
    assert {"mine.txt", "app.py"} <= set(existing.files) and not stale.keys() & existing.files.keys()
