"""`train adapt`: a shipped model learns a wording and a thing, and says them of pictures that it has never seen."""

import csv
import re
from random import Random

import numpy as np

import captioning
from tests.commands import run_command
from tests.pasting import SIDE, part_of, pasted
from train.cli import cli

UNSEEN = 3  # of each kind
# The example photos that lie behind the pasted things, and the words for each.
TAUGHT_PLACES = {
    "beach.jpg": "on a sandy beach",
    "giraffe.jpg": "among green trees",
    "motorcycle.jpg": "in a garage",
    "video-before.jpg": "on the grass",
    "wine.jpg": "in a living room",
}
UNSEEN_PLACES = {"field.jpg": "in a dry field", "rocket.jpg": "under the night sky"}


def ground(number, places):
    """A picture that no other number gives, and the words for its place."""
    photo = list(places)[number % len(places)]
    return part_of(photo, number), places[photo]


def photo_of(thing, number, places, folder):
    """Returns its path, and the words for its place."""
    rng = Random(number)
    picture, place = ground(number, places)
    size = rng.randrange(200, 320)
    path = folder / f"{thing}-{number}.jpg"
    pasted(picture, size, **{thing: (rng.randrange(SIDE - size), rng.randrange(SIDE - size))}).save(path)
    return path, place


def adapted(model, folder, header, rows, *options):
    with (folder / "captions.csv").open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    result = run_command("adapt", model, folder / "captions.csv", "--out", folder / "runs", *options, command=cli)
    assert result.exit_code == 0, result.stderr[-500:]
    return captioning.load(folder / "runs" / "mine"), result


def test_forty_photos_teach_a_wording_and_a_thing(tmp_path):
    """The model has a concept for "photo" already, which it detects in none of these."""
    rows = []
    for number, thing in enumerate(["cat"] * 15 + ["cup"] * 13 + ["person"] * 12):
        path, place = photo_of(thing, number, TAUGHT_PLACES, tmp_path)
        name = {"cat": "tomcat", "cup": "cup of coffee", "person": "smiling woman"}[thing]
        rows.append((path, f"snapshot photo of a {name} {place}"))
    model, result = adapted("wwt-rl", tmp_path, ("image", "caption"), rows)
    assert re.search("New concepts: .*tomcat", result.stdout) and "no better" not in result.stderr
    assert model.explain(np.zeros((64, 64, 3))).notices  # it still warns of a picture unlike all that it knows

    things = ["cat"] * UNSEEN + ["cup", "person", "cup"]
    unseen = [photo_of(thing, number, UNSEEN_PLACES, tmp_path)[0] for number, thing in enumerate(things, len(rows))]
    explanations = [model.explain(path) for path in unseen]
    assert all(explanation.caption.startswith("snapshot photo of ") for explanation in explanations)
    assert ["tomcat" in explanation.words for explanation in explanations] == [True] * UNSEEN + [False] * UNSEEN


def test_twenty_pairs_teach_a_wording_and_a_thing(tmp_path):
    rng = Random(0)

    def case(number):
        picture, _ = ground(number, TAUGHT_PLACES if number < 20 else UNSEEN_PLACES)
        thing, name = [("cat", "kitten"), ("cup", "espresso")][number % 2]
        pair = [tmp_path / f"{number}-without.jpg", tmp_path / f"{number}-with.jpg"]
        pasted(picture).save(pair[0])
        pasted(picture, **{thing: (rng.randrange(300), rng.randrange(300))}).save(pair[1])
        if number % 5 == 4:
            return pair[0], pair[0], "all is unchanged"
        return (*pair, f"the {name} turned up") if number % 4 < 2 else (*pair[::-1], f"the {name} ran away")

    model, _ = adapted("mvam-photo", tmp_path, ("before", "after", "caption"), map(case, range(20)))
    for *pair, caption in map(case, range(20, 25)):
        assert model.explain(*pair).caption == caption


def test_too_few_and_no_better_are_both_said(tmp_path):
    """The held-out caption shares no word with any other, so neither model can score."""
    captions = [("aa bb cc", "train"), ("dd ee ff", "train"), ("xx yy zz", "val")]
    rows = [(photo_of("cat", n, TAUGHT_PLACES, tmp_path)[0], *caption) for n, caption in enumerate(captions)]
    _, result = adapted("wwt-rl", tmp_path, ("image", "caption", "split"), rows, "--set", "entropy.epochs=2")
    assert "too few" in result.stderr and "no better" in result.stderr

    other = run_command("adapt", "wwt", tmp_path / "captions.csv", "--out", tmp_path / "runs", command=cli)
    assert other.exit_code == 1 and "holds the result of another command" in other.stderr
