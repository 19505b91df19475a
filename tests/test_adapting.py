"""`train adapt`: a shipped model learns a wording and a thing, and says them of pictures that it has never seen."""

import csv
import re

import pytest

import captioning
from captioning.datasets.layouts import open_dataset
from tests.commands import run_command
from train.cli import cli

UNSEEN = 3  # of each kind


@pytest.fixture(scope="module")
def photos(data):
    """Those of one dog, and those of none."""
    examples = [each for each in open_dataset(data / "flickr8k" / "Flickr8k.token.txt").examples if each.split == "val"]
    dogs = [each for each in examples if all(re.match(r"A (\w+ )?dog ", caption) for caption in each.captions[:3])]
    return dogs, [each for each in examples if not re.search("dog|pup", " ".join(each.captions).lower())]


def adapted(model, folder, header, rows, *options):
    with (folder / "captions.csv").open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    result = run_command("adapt", model, folder / "captions.csv", "--out", folder / "runs", *options, command=cli)
    assert result.exit_code == 0, result.stderr[-500:]
    return captioning.load(folder / "runs" / "mine"), result


def test_forty_photos_teach_a_wording_and_a_thing(photos, tmp_path):
    dogs, others = photos
    rows = [
        (each.pictures[0], "snapshot of " + each.captions[0].lower().replace("dog", "hound"))
        for each in (*dogs[UNSEEN:][:15], *others[UNSEEN:][:25])
    ]
    model, result = adapted("wwt-rl", tmp_path, ("image", "caption"), rows)
    assert re.search("New concepts: .*hound", result.stdout) and "no better" not in result.stderr

    of_dogs, of_others = ([model.explain(*each.pictures) for each in kind[:UNSEEN]] for kind in photos)
    assert all(seen.caption.startswith("snapshot of ") for seen in (*of_dogs, *of_others))
    assert ["hound" in seen.words for seen in (*of_dogs, *of_others)] == [True] * UNSEEN + [False] * UNSEEN


def test_too_few_and_no_better_are_both_said(photos, tmp_path):
    """The held-out caption shares no word with any other, so neither model can score."""
    captions = [("aa bb cc", "train"), ("dd ee ff", "train"), ("xx yy zz", "val")]
    rows = [(each.pictures[0], *caption) for each, caption in zip(photos[1], captions, strict=False)]
    _, result = adapted("wwt-rl", tmp_path, ("image", "caption", "split"), rows, "--set", "entropy.epochs=2")
    assert "too few" in result.stderr and "no better" in result.stderr
