import json
from dataclasses import replace
from itertools import pairwise
from random import Random

import numpy as np
import pytest

from captioning.core.scenes import CHANGES, Camera, Change, Thing
from captioning.data.generated import family_named, scene_examples
from captioning.data.scenes.claims import has_true_relation, judge_claim, kind_of, read_claim
from captioning.data.scenes.language import describe, has_twin
from captioning.data.scenes.render import render
from captioning.data.scenes.sampling import half_hidden, is_provable, sample_family

# The camera stands on the +x axis: +y is to the right, and +x is in front.
CAMERA = Camera(azimuth=0, elevation=30, distance=11)
CUBE = Thing("small", "red", "metal", "cube", 0, -2, 0.35, 0)
TWIN = replace(CUBE, y=2)
BALL = Thing("large", "blue", "rubber", "sphere", 0, 0, 0.7, 0)
RECOLOURED = Change("color", (CUBE, TWIN, BALL), (replace(CUBE, color="green"), TWIN, BALL), CAMERA, CAMERA)


@pytest.fixture(scope="module")
def changes():
    return [change for seed in range(40) for _, _, change in sample_family(seed).pairs(every=True)]


def test_a_seed_gives_one_family_with_a_camera_for_every_view():
    family = sample_family(3)
    assert family == sample_family(3) != sample_family(4)
    assert len({view.camera for view in family.views().values()}) == 7
    assert [change.kind for _, _, change in family.pairs()] == list(CHANGES)


def test_each_edit_changes_what_its_kind_says(changes):
    for change in changes:
        assert len(change.after) - len(change.before) == {"add": 1, "drop": -1}.get(change.kind, 0)
        if change.old and change.new:
            differing = {name for name, value in vars(change.old).items() if getattr(change.new, name) != value}
            assert differing <= ({"x", "y"} if change.kind == "move" else {change.kind})
        assert (change.kind == "none") == (set(change.before) == set(change.after))


def test_the_box_is_where_the_renderer_draws_the_thing():
    look = replace(
        sample_family(0, "studio").original.look, lights=sample_family(0, "studio").original.look.lights[-1:]
    )
    for shape in ("cube", "sphere", "cylinder"):
        thing = Thing("large", "red", "rubber", shape, 1, 2, 0.7, 0.4)
        pixels = np.asarray(render((thing,), CAMERA, look), int)
        rows, columns = np.nonzero(pixels[..., 0] > pixels[..., 1] + 20)
        drawn = (columns.min() / 480, rows.min() / 320, columns.max() / 480, rows.max() / 320)
        assert CAMERA.box(thing) == pytest.approx(drawn, abs=0.025) and drawn[0] > 0.5


def test_the_shift_is_in_pixels():
    """Looking 0.5 further right from 11 away, with tan(24.5°) across half of 480 pixels."""
    flat = Camera(0, 0, 11)
    change = Change("none", (BALL,), (BALL,), flat, replace(flat, target_y=0.5))
    assert change.viewpoint_shift() == pytest.approx(240 * 0.5 / 11 / np.tan(np.radians(24.5)), abs=0.01)


@pytest.mark.parametrize(
    ("caption", "mistake", "wrong_words"),
    [
        ("the red cube that is left of the blue ball turned green", "", []),
        ("the tiny shiny block to the left of the big thing changed to green", "", []),
        ("the red cube turned green", "ambiguous", []),
        ("the red cube right of the blue ball turned green", "wrong relation", ["right"]),
        ("the red cube left of the yellow ball turned green", "wrong relation", ["left", "yellow"]),
        ("the large red cube turned green", "wrong attribute", ["large"]),
        ("the red cube turned blue", "wrong attribute", ["blue"]),
        ("the red cube changed its location", "wrong type", ["changed", "its", "location"]),
        ("the red cube turned shiny", "wrong type", ["turned"]),
        ("nothing has changed", "missed change", ["nothing", "has", "changed"]),
    ],
)
def test_reading_captions_back(caption, mistake, wrong_words):
    words = caption.split()
    marks, found = judge_claim(read_claim(words), RECOLOURED)
    assert found == mistake
    assert [words[position] for position in sorted(marks) if marks[position] is False] == wrong_words


def mistake_in(caption, change):
    return judge_claim(read_claim(caption.split()), change)[1]


def test_the_mistake_finder_agrees_with_the_generator(changes):
    """Its captions are right; those of an untrue change are caught, and by their kind."""
    rng, ambiguous = Random(0), 0
    for change, other in pairwise(changes):
        (caption,) = describe(change, rng, 1)
        assert kind_of(caption.split()) == change.kind
        assert mistake_in(caption, change) in ("", "ambiguous"), caption
        ambiguous += mistake_in(caption, change) == "ambiguous"
        if other.kind != change.kind:
            expected = (
                "missed change" if change.kind == "none" else "false alarm" if other.kind == "none" else "wrong type"
            )
            assert mistake_in(caption, other) == expected
        if (thing := change.subject[0]) and thing.color in caption.split()[:4]:
            untrue = caption.replace(thing.color, "red" if thing.color != "red" else "blue", 1)
            assert mistake_in(untrue, change) == "wrong attribute", untrue
    assert ambiguous < 0.02 * len(changes)  # twins that no neighbour tells apart


@pytest.mark.public_data("clevr-change")
def test_captions_keep_to_clevr_changes_words(changes, data):
    theirs = set(json.loads((data / "clevr-change" / "transformer_vocab.json").read_text()))
    ours = {
        word
        for change in changes
        for caption in describe(change, Random(len(change.before)))
        for word in caption.split()
    }
    assert ours <= theirs and len(ours) > 60


@pytest.mark.parametrize(
    ("caption", "is_true"),
    [
        ("the red cube that is left of the blue ball turned green", True),
        ("the red cube that is right of the blue ball turned green", False),
        ("the red cube that is left of the green ball turned green", False),
        ("the red cube that is left of the thing turned green", False),
        ("the red cube that is gone", False),
    ],
)
def test_a_true_relation_names_a_neighbour_and_its_side(caption, is_true):
    assert has_true_relation(caption.split(), RECOLOURED) == is_true


def test_a_thing_that_the_camera_hides_proves_no_change():
    """From low down, the ball covers the small cube behind it. From further round, it does not."""
    behind, low = replace(CUBE, x=-1.5, y=0), replace(CAMERA, elevation=10)
    aside = replace(low, azimuth=60)
    assert half_hidden((behind, BALL), low) == [behind] and half_hidden((behind, BALL), aside) == []
    assert is_provable(Change("drop", (behind, BALL), (BALL,), aside, aside))
    assert not is_provable(Change("drop", (behind, BALL), (BALL,), aside, low))
    assert not is_provable(Change("add", (BALL,), (behind, BALL), low, aside))


def test_close_scenes_are_low_and_crowded_with_a_pair_of_each_kind():
    for family in (family_named(f"close-val-{n}") for n in range(5)):
        original = family.original
        assert original.look.camera.elevation <= 22 and len(half_hidden(original.scene, original.camera)) >= 2
        assert [change.kind for _, _, change in family.pairs()] == list(CHANGES)
    assert family_named("close-val-0") != family_named("close-test-0")


def test_mixed_training_has_three_distractors_a_scene_and_many_twins(changes):
    mixed = [change for n in range(40) for *_, change in family_named(f"train-mixed-{n}").pairs(every=True)]
    assert sum(change.kind == "none" for change in mixed) == 40 * 3 * 2  # each both ways
    assert np.mean([*map(has_twin, mixed)]) > 2 * np.mean([*map(has_twin, changes)])
    assert has_twin(RECOLOURED) and not has_twin(replace(RECOLOURED, before=(CUBE, BALL)))
    assert all(mistake_in(describe(change, Random(0), 1)[0], change) in ("", "ambiguous") for change in mixed)


@pytest.mark.parametrize("split", ["train", "train-mixed"])
def test_training_pairs_have_no_truth_and_no_held_out_look(split):
    assert all(not example.boxes and not example.truth for example in scene_examples(split, 1))
    assert [bool(any(example.boxes)) for example in scene_examples("val", 1)] == [True] * 5 + [False]
    looks = [family_named(f"{split}-{n}").original.look for n in range(30)]
    unseen = family_named("unseen-look-0").original.look
    assert unseen.pattern not in {look.pattern for look in looks}
    assert unseen.camera.elevation > max(look.camera.elevation for look in looks)
