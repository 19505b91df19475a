"""`train adapt`: a shipped model learns a wording and a thing, and says them of pictures that it has never seen."""

import csv
import re
from random import Random

import numpy as np
import pytest

import captioning
from captioning.data.layouts import open_dataset
from tests.commands import run_command
from tests.pasting import pasted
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
    """The model has a concept for "photo" already, which it detects in none of these."""
    dogs, others = photos
    rows = [
        (each.pictures[0], "snapshot photo of " + each.captions[0].lower().replace("dog", "hound"))
        for each in (*dogs[UNSEEN:][:15], *others[UNSEEN:][:25])
    ]
    model, result = adapted("wwt-rl", tmp_path, ("image", "caption"), rows)
    assert re.search("New concepts: .*hound", result.stdout) and "no better" not in result.stderr
    assert model.explain(np.zeros((64, 64, 3))).notices  # it still warns of a picture unlike all that it knows

    of_dogs, of_others = ([model.explain(*each.pictures) for each in kind[:UNSEEN]] for kind in photos)
    assert all(explanation.caption.startswith("snapshot photo of ") for explanation in (*of_dogs, *of_others))
    assert ["hound" in explanation.words for explanation in (*of_dogs, *of_others)] == [True] * UNSEEN + [
        False
    ] * UNSEEN


def test_twenty_pairs_teach_a_wording_and_a_thing(photos, tmp_path):
    rng = Random(0)

    def case(number):
        ground = photos[1][number].pictures[0]
        thing, name = [("cat", "kitten"), ("cup", "espresso")][number % 2]
        pair = [tmp_path / f"{number}-without.jpg", tmp_path / f"{number}-with.jpg"]
        pasted(ground).save(pair[0])
        pasted(ground, **{thing: (rng.randrange(300), rng.randrange(300))}).save(pair[1])
        if number % 5 == 4:
            return pair[0], pair[0], "all is unchanged"
        return (*pair, f"the {name} turned up") if number % 4 < 2 else (*pair[::-1], f"the {name} ran away")

    model, _ = adapted("mvam-photo", tmp_path, ("before", "after", "caption"), map(case, range(20)))
    for *pair, caption in map(case, range(20, 25)):
        assert model.explain(*pair).caption == caption


def test_too_few_and_no_better_are_both_said(photos, tmp_path):
    """The held-out caption shares no word with any other, so neither model can score."""
    captions = [("aa bb cc", "train"), ("dd ee ff", "train"), ("xx yy zz", "val")]
    rows = [(each.pictures[0], *caption) for each, caption in zip(photos[1], captions, strict=False)]
    _, result = adapted("wwt-rl", tmp_path, ("image", "caption", "split"), rows, "--set", "entropy.epochs=2")
    assert "too few" in result.stderr and "no better" in result.stderr

    other = run_command("adapt", "wwt", tmp_path / "captions.csv", "--out", tmp_path / "runs", command=cli)
    assert other.exit_code == 1 and "holds the result of another command" in other.stderr
