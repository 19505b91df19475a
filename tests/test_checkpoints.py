import errno
import hashlib
import json
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from captioning import ChangeCaptioner, InputError, load
from captioning.core.checkpoints import (
    METADATA,
    SHIPPED,
    load_checkpoint,
    read_metadata,
    save_checkpoint,
    shipped_names,
)
from captioning.models.mvam.network import MvamConfig
from tests.frozen import FROZEN


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(SHIPPED / "mvam", tmp_path / "mine")


def edit_record(folder, **changes):
    (folder / METADATA).write_text(json.dumps(json.loads((folder / METADATA).read_text()) | changes))


def edit_config(folder, **changes):
    edit_record(folder, config=json.loads((folder / METADATA).read_text())["config"] | changes)


def test_the_shipped_checkpoints_say_how_they_were_made():
    assert shipped_names() == ["mvam", "mvam-photo", "mvam-printed", "mvam-raf", "wwt", "wwt-printed", "wwt-rl"]
    for name in shipped_names():
        record = load_checkpoint(name).metadata
        assert (
            record.command.startswith(f"python -m train run {name}")
            and record.data
            and record.scores["val"]["CIDEr"] > 0
        )
        assert (record.supervision == "captions only") == (name != "mvam-photo")


def test_a_copy_loads_by_its_path(folder, pair):
    assert ChangeCaptioner.load(folder).explain(*pair).words == ChangeCaptioner.load("mvam").explain(*pair).words


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: edit_record(f, format=3), "saved in format 3.*Upgrade"),
        (lambda f: edit_config(f, width=3), "damaged.*size mismatch"),
        (lambda f: edit_config(f, hedg=0.5), "damaged.*hedg"),
        (lambda f: edit_config(f, max_words=0), "damaged.*max_words"),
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
    assert load_checkpoint(folder).weights_checksum == earlier.weights_checksum and not list(folder.glob(".*"))


def test_saving_removes_only_the_weights_that_it_replaces(folder):
    earlier = load_checkpoint(folder)
    (folder / "weights-0123abcd.safetensors").write_bytes(b"a copy that the user keeps")
    save_checkpoint(replace(earlier, tensors={name: t * 2 for name, t in earlier.tensors.items()}), folder)
    new = load_checkpoint(folder).weights_checksum[:8]
    assert {file.stem for file in folder.glob("weights*")} == {"weights-0123abcd", f"weights-{new}"}


def swap_last_words(folder):
    *words, second_last, last = read_metadata(folder).vocabulary
    edit_record(folder, vocabulary=[*words, last, second_last])


def reverse_concepts(folder):
    edit_record(folder, themes=dict(reversed(read_metadata(folder).themes.items())))


@pytest.mark.parametrize(
    ("name", "edit", "is_same"),
    [
        ("mvam-photos", lambda f: edit_config(f, hedge=0), False),
        ("mvam-photos", lambda f: edit_config(f, max_words=3), False),
        ("mvam-photos", swap_last_words, False),
        ("wwt-tied", lambda f: edit_config(f, caution=2), False),
        ("wwt-tied", reverse_concepts, False),
        ("mvam-photos", lambda f: edit_record(f, command="x", scores={"val": {}}, training={"from": "y"}), True),
        ("mvam-photos", lambda f: edit_config(f, drift_down=0.0, names=False), True),  # it has 0, and no `names`
        ("wwt-tied", lambda f: save_checkpoint(load_checkpoint(f), f), True),  # in today's format
    ],
)
def test_the_fingerprint_follows_all_that_decides_the_answers_and_nothing_else(name, edit, is_same, tmp_path):
    copy = shutil.copytree(FROZEN / name, tmp_path / "copy")
    edit(copy)
    original, edited = load(FROZEN / name).info, load(copy).info
    assert (edited.fingerprint == original.fingerprint) == is_same
    of_the_file = hashlib.sha256(next(copy.glob("weights*")).read_bytes()).hexdigest()
    assert edited.weights_checksum == original.weights_checksum == of_the_file


def test_a_setting_that_a_later_release_adds_counts_only_off_its_default():
    @dataclass(frozen=True)
    class Later(MvamConfig):
        patience: int = 3

    fingerprint = load_checkpoint(FROZEN / "mvam-scenes").fingerprint
    assert fingerprint(MvamConfig()) == fingerprint(Later()) != fingerprint(Later(patience=4))


def test_format_1_checkpoints_get_their_architectures_names():
    ablations = {"mvam-dot-weighted", "mvam-refined-mean", "wwt-concepts-alone", "wwt-regions-alone"}
    for folder in (*FROZEN.glob("mvam-*"), *FROZEN.glob("wwt-*")):
        metadata = read_metadata(folder)
        expected = f"{metadata.model}-ablation" if folder.name in ablations else folder.name.removesuffix("-named")
        assert metadata.config["architecture"] == expected


def test_format_1_scores_get_todays_names(folder):
    edit_record(folder, format=1, scores={"val": {"CIDEr": 9, "unsupported things": 1, "n": {"unsupported things": 2}}})
    expected = {"CIDEr": 9, "things in no reference": 1, "n": {"things in no reference": 2}}
    assert read_metadata(folder).scores == {"val": expected}
