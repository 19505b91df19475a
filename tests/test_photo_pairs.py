"""The edited photo pairs that mvam-photo learns from."""

from itertools import chain
from random import Random

import numpy as np
import pytest
import torch
from PIL import Image

from captioning import load_image
from captioning.data.flickr import Entities
from captioning.judges import judge_caption
from train.pairs.cutouts import Cutout, Photo, _cut, things_in
from train.pairs.dataset import PhotoPairs
from train.pairs.families import lifted, make_family
from train.public_data import PublicData


@pytest.fixture
def family(tmp_path):
    """White squares on a black photo, so that pixels show where things are."""
    Image.new("RGB", (64, 64)).save(tmp_path / "night.png")
    Image.new("RGBA", (30, 30), "white").save(tmp_path / "dog.png")
    night, dog = Photo(tmp_path / "night.png", 1.5, Entities()), Cutout("dog", tmp_path / "dog.png")
    return lambda name, split: list(make_family(name, split, night, [dog], tmp_path / name))


def test_boxes_and_captions_tell_what_the_pictures_show(family):
    for name in "abcd":
        examples = family(name, "train")
        assert {example.change for example in examples} >= {"color", "add", "drop", "move", "none"}
        for example in examples:
            assert {judge_caption(caption.split(), example).said for caption in example.captions} == {example.change}
            if example.change != "several":
                assert [len(b) for b in example.boxes] == {"add": [0, 1], "drop": [1, 0], "none": [0, 0]}.get(
                    example.change, [1, 1]
                )
            for path, boxes in zip(example.pictures, example.boxes, strict=True):
                picture = load_image(path)
                assert picture.width / picture.height == pytest.approx(1.5, abs=0.01)
                for left, top, right, bottom in boxes:
                    assert (
                        max(
                            picture.getpixel(
                                (int((left + right) / 2 * picture.width), int((top + bottom) / 2 * picture.height))
                            )
                        )
                        > 80
                    )


def test_a_pair_without_a_change_has_pasted_things_and_two_cameras(family):
    (unchanged,) = (example for example in family("e", "val") if example.change == "none")
    before, after = (np.asarray(load_image(path)).max(-1) > 80 for path in unchanged.pictures)
    assert before.mean() > 0.03 < after.mean() and (before != after).any() and unchanged.shift > 0


def test_a_cut_out_follows_the_thing_and_not_its_box(tmp_path):
    y, x = np.mgrid[:224, :224]
    disc = np.hypot(x - 112, y - 112) < 56
    noise = np.random.default_rng(0).integers(0, 20, (224, 224, 3))
    Image.fromarray((np.where(disc[..., None], (200, 30, 30), (30, 140, 40)) + noise).astype(np.uint8)).save(
        tmp_path / "a.png"
    )
    cells = torch.nn.functional.one_hot(torch.from_numpy(disc[8::16, 8::16]).long().flatten()).float()
    alpha = np.asarray(_cut(Photo(tmp_path / "a.png", 1, {}), (0.25, 0.25, 0.75, 0.75), cells).getchannel("A"))
    assert alpha.shape == pytest.approx((112, 112), abs=16) and alpha.mean() / 255 == pytest.approx(np.pi / 4, abs=0.1)


def test_a_thing_needs_one_agreed_name():
    box = [[0.2, 0.2, 0.6, 0.6]]
    sentences = [
        "[/EN#1/people A girl] and [/EN#2/people a man]",
        "[/EN#1/people A kid] , [/EN#2/people a lady] , [/EN#3/other a kite]",
    ]
    photo = Photo(None, 1, Entities(boxes={"1": box, "2": box, "3": box}, sentences=sentences))
    assert [name for name, _ in things_in(photo)] == ["child", "something"]


@pytest.mark.public_data("flickr8k", "coco")
def test_the_splits_share_no_photo(data):
    public = PublicData(data)
    pairs = PhotoPairs([*chain(*public.photos.values())], public.entities, torch.device("cpu"))
    photos = [{photo.path for photo in split} for split in pairs._photos.values()]
    assert [len(split) for split in photos] == [8698, 1000, 1300] and len(set.union(*photos)) == 10998


def test_a_photos_own_thing_is_covered_and_its_patch_restores_it():
    photo = Image.new("RGB", (200, 200), "green")
    photo.paste("red", (60, 80, 100, 120))
    covered, patch = lifted(photo, "ball", (0.3, 0.4, 0.5, 0.6), Random(0))
    assert np.asarray(covered)[82:118, 62:98, 0].max() < 10
    covered.paste(patch.picture, (patch.x, patch.y))
    assert covered == photo


def test_only_training_pairs_lose_a_photos_own_thing(tmp_path):
    Image.new("RGB", (64, 64)).save(tmp_path / "night.png")
    Image.new("RGBA", (30, 30), "white").save(tmp_path / "dog.png")
    entities = Entities(None, {"1": [(0.2, 0.2, 0.4, 0.4)]}, ["[/EN#1/animals a pony]"])
    photo, cutouts = Photo(tmp_path / "night.png", 1, entities), [Cutout("dog", tmp_path / "dog.png")]
    for split, dropped in (("train", "horse"), ("val", "dog")):
        examples = {example.id: example for example in make_family("a", split, photo, cutouts, tmp_path / split)}
        assert examples["a-original-drop"].thing == dropped
