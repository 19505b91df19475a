import errno
import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from captioning import ChangeCaptioner, InputError
from captioning.core.checkpoints import METADATA, SHIPPED, load_checkpoint, save_checkpoint, shipped_names


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(SHIPPED / "mvam", tmp_path / "mine")


def edit_record(folder, **changes):
    (folder / METADATA).write_text(json.dumps(json.loads((folder / METADATA).read_text()) | changes))


def test_the_shipped_checkpoints_say_how_they_were_made():
    assert shipped_names() == ["mvam", "mvam-photo", "mvam-raf", "wwt", "wwt-rl"]
    for name in shipped_names():
        record = load_checkpoint(name).metadata
        assert (
            record.command.startswith(f"python -m train run {name}")
            and record.data
            and record.scores["val"]["CIDEr"] > 0
        )
        assert (record.supervision == "captions only") == (name != "mvam-photo")
    assert sum(file.stat().st_size for file in SHIPPED.parent.rglob("*")) < 60e6


def test_a_copy_loads_by_its_path(folder, pair):
    assert ChangeCaptioner.load(folder).explain(*pair).words == ChangeCaptioner.load("mvam").explain(*pair).words


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: edit_record(f, format=2), "saved in format 2.*Upgrade"),
        (lambda f: edit_record(f, config=load_checkpoint(f).metadata.config | {"width": 3}), "damaged.*size mismatch"),
        (lambda f: edit_record(f, vocabulary=None), "damaged"),
        (lambda f: (f / METADATA).write_text("{"), r"checkpoint\.json: the checkpoint is damaged"),
        (lambda f: (f / METADATA).unlink(), "not a folder with a checkpoint.json"),
        (lambda f: next(f.glob("weights*")).write_bytes(b"half"), "safetensors: .*checksum"),
        (lambda f: next(f.glob("weights*")).unlink(), "safetensors: .*damaged"),
    ],
)
def test_a_damaged_or_newer_checkpoint_gets_a_message(folder, damage, message):
    damage(folder)
    with pytest.raises(InputError, match=message):
        ChangeCaptioner.load(folder)


@pytest.mark.parametrize("failing", ["write_bytes", "write_text"])
def test_a_full_disk_leaves_the_earlier_checkpoint_whole(folder, monkeypatch, failing):
    earlier = load_checkpoint(folder)

    def half_written(path, *_, **__):
        with path.open("wb") as file:
            file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, failing, half_written)
    with pytest.raises(OSError, match="No space"):
        save_checkpoint(replace(earlier, tensors={name: t * 2 for name, t in earlier.tensors.items()}), folder)
    assert load_checkpoint(folder).digest == earlier.digest and not list(folder.glob(".*"))
