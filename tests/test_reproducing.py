"""The shipped recipes, on a small folder in which each data set lies as its publisher hands it out."""

import shutil
from itertools import chain

import pytest
import torch

from captioning.core.checkpoints import read_metadata
from tests.commands import run_command
from tests.downloads import write_downloads
from train.cli import cli
from train.pairs.dataset import PhotoPairs
from train.presets import SHIPPED
from train.public_data import PublicData

# Everything but the sizes and the backbone is as shipped. Naming is left out, as it takes minutes and trains nothing.
SMALL = [
    "data.scenes=2",
    "data.redrawn=2",
    "data.held_out=1",
    "data.limit=8",
    "data.backbone=random",
    "data.min_count=1",
    "change.names=false",
    *(f"{stage}.validations=1" for stage in ("detector", "entropy", "balance", "reinforce")),
    "entropy.epochs=1",
]


@pytest.fixture
def downloads(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    write_downloads(tmp_path / "downloads")
    return tmp_path / "downloads"


def run_all(folder):
    settings = [word for setting in SMALL for word in ("--set", setting)]
    return run_command("run", "all", "--data", folder, "--out", folder.parent / "runs", *settings, command=cli)


def test_every_shipped_checkpoint_trains_from_the_official_layouts(downloads):
    result = run_all(downloads)
    assert result.exit_code == 0, result.stderr[-500:]
    trained = {name: read_metadata(downloads.parent / "runs" / name) for name in SHIPPED}
    assert trained["wwt-rl"].data == ["Flickr8k", "COCO val2014 sample", "COCO val2017 sample"]
    assert trained["wwt-printed"].data == ["Flickr8k"]
    assert trained["wwt-rl"].scores["test: Flickr8k"]["n"]["pointing"] > 0  # on Entities' boxes
    assert trained["wwt-rl"].scores["test: COCO val2014 sample"]["n"]["CHAIRs"] == 2  # on COCO's instances
    assert (trained["mvam-photo"].config["architecture"], trained["mvam-photo"].training["from"]) == (
        "mvam-edits",
        "mvam-things",
    )
    assert trained["mvam-photo"].scores["test"]["n"]["pointing"] > 0


def test_the_edited_pairs_of_two_splits_share_no_photo(downloads):
    public = PublicData(downloads)
    pairs = PhotoPairs([*chain(*public.photos.values())], public.entities, torch.device("cpu"))
    photos = [{photo.path for photo in split} for split in pairs._photos.values()]
    assert [len(split) for split in photos] == [4 + 6, 4, 4 + 2] and len(set.union(*photos)) == 20


def test_all_that_is_missing_is_told_before_anything_trains(downloads):
    shutil.rmtree(downloads / "flickr30k_entities")
    shutil.rmtree(downloads / "coco" / "val2014")
    (downloads / "coco" / "annotations" / "instances_val2014.json").unlink()
    result = run_all(downloads)
    missing = [line.strip() for line in result.stderr.splitlines() if line.startswith("  ")]
    assert [line.split(": get ")[1] for line in missing] == [
        "annotations_trainval2014.zip from https://cocodataset.org/#download",
        "annotations.zip from https://github.com/BryanPlummer/flickr30k_entities",
        "val2014.zip from https://cocodataset.org/#download",
    ]
    assert result.exit_code == 1 and not (downloads.parent / "runs").exists()


def test_entities_without_a_usable_box_stop_it_at_once(downloads):
    for file in (downloads / "flickr30k_entities" / "Sentences").iterdir():
        file.write_text("A photo .")
    result = run_all(downloads)
    assert "no usable box in Flickr30k Entities" in result.stderr and not (downloads.parent / "runs").exists()


def test_a_table_does_not_score_the_photos_that_picked_its_weights(downloads, tmp_path):
    from train.presets import preset
    from train.settings import Options, with_settings
    from train.tables import Bench

    annotations = downloads / "coco" / "annotations"
    (annotations / "captions_val2017.json").rename(annotations / "captions_train2017.json")
    recipe = with_settings(preset("paper-coco"), ["data.backbone=random"])
    bench = Bench(recipe, [downloads / "coco"], tmp_path, Options("cpu"))
    picking, scored = ({example.id for example in each} for each in (bench.trainer.splits.val, bench.examples()))
    assert len(picking) == len(scored) == 4 and picking.isdisjoint(scored)


def test_two_different_files_of_one_name_are_not_chosen_between(downloads):
    (downloads / "older").mkdir()
    (downloads / "older" / "Flickr8k.token.txt").write_text("a.jpg#0\tA dog .")
    result = run_all(downloads)
    assert result.exit_code == 1 and "Flickr8k.token.txt differ" in result.stderr
