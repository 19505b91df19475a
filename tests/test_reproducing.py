"""The shipped recipes, on a small folder in which each data set lies as its publisher hands it out."""

import json
import shutil

import pytest

from captioning.core.checkpoints import read_metadata
from tests.commands import run_command
from train.cli import cli
from train.presets import SHIPPED
from train.public_data import COCO_PHOTOS

# Everything but the sizes and the backbone is as shipped. Naming is left out, as it takes minutes and trains nothing.
SMALL = [
    "data.scenes=2",
    "data.held_out=1",
    "data.limit=8",
    "data.backbone=random",
    "data.min_count=1",
    "change.names=false",
    *(f"{stage}.validations=1" for stage in ("detector", "entropy", "balance", "reinforce")),
    "entropy.epochs=1",
]


def copy_coco(source, target, year, ids, photos):
    (target / "annotations").mkdir(exist_ok=True)
    (target / f"val{year}").mkdir()
    for kind in ("captions", "instances"):
        parts = [json.loads(file.read_text()) for file in sorted(source.glob(f"{kind}_*.json"))]
        images = [image for part in parts for image in part["images"] if image["id"] in ids]
        entries = [entry for part in parts for entry in part["annotations"] if entry["image_id"] in ids]
        for image in images:
            name = f"COCO_val2014_{image['id']:012d}.jpg" if year == 2014 else f"{image['id']:012d}.jpg"
            shutil.copy(source / photos / image["file_name"], target / f"val{year}" / name)
            image["file_name"] = name
        content = parts[0] | {"images": images, "annotations": entries}
        (target / "annotations" / f"{kind}_val{year}.json").write_text(json.dumps(content))


@pytest.fixture
def downloads(data, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    folder = tmp_path / "downloads"
    shutil.copytree(data / "entities-official", folder / "flickr30k_entities")
    (folder / "flickr8k" / "Flicker8k_Dataset").mkdir(parents=True)
    (folder / "flickr8k" / "Flickr8k.lemma.token.txt").write_text("a.jpg#0\tA dog run .")
    names = []
    for file in (data / "flickr8k").glob("Flickr_8k.*Images.txt"):
        listed = file.read_text().split()[:4]
        (folder / "flickr8k" / file.name).write_text("\n".join(listed))
        names += listed
    for name in names:
        shutil.copy(data / "flickr8k" / "images" / name, folder / "flickr8k" / "Flicker8k_Dataset")
    lines = (data / "flickr8k" / "Flickr8k.token.txt").read_text().splitlines()
    kept = [line for line in lines if line.partition("#")[0] in names]
    (folder / "flickr8k" / "Flickr8k.token.txt").write_text("\n".join(kept))

    (folder / "coco").mkdir()
    ours = json.loads(COCO_PHOTOS.read_text())
    copy_coco(data / "coco", folder / "coco", 2014, {*ours["train"][:6], *ours["test"][:2]}, "images")
    more = json.loads((data / "coco-more" / "captions_val2017.json").read_text())["images"]
    copy_coco(data / "coco-more", folder / "coco", 2017, {image["id"] for image in more[:2]}, "val2017")
    return folder


def run_all(folder):
    settings = [word for setting in SMALL for word in ("--set", setting)]
    return run_command("run", "all", "--data", folder, "--out", folder.parent / "runs", *settings, command=cli)


def test_every_shipped_checkpoint_trains_from_the_official_layouts(downloads):
    result = run_all(downloads)
    assert result.exit_code == 0, result.stderr[-500:]
    trained = {name: read_metadata(downloads.parent / "runs" / name) for name in SHIPPED}
    assert trained["wwt-rl"].data == ["Flickr8k", "COCO val2014 sample", "COCO val2017 sample"]
    assert trained["wwt-rl"].scores["test: Flickr8k"]["n"]["pointing"] > 0  # on Entities' boxes
    assert trained["wwt-rl"].scores["test: COCO val2014 sample"]["n"]["CHAIRs"] == 2  # on COCO's instances
    assert trained["mvam-photo"].scores["test"]["n"]["pointing"] > 0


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
