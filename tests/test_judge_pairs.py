"""Verdicts on change captions: against references, against labels, and against our own scenes."""

from dataclasses import replace
from itertools import product
from pathlib import Path
from random import Random

import numpy as np
import pytest

from captioning.core.example import Example
from captioning.core.scenes import Camera, Change, Thing
from captioning.core.tokens import tokenize
from captioning.core.verdict import SEVERAL
from captioning.data.scenes.claims import judge_claim, kind_of, read_claim
from captioning.data.scenes.language import describe
from captioning.judges import LOOKED, judge_caption, reported_kind, where_it_looked
from captioning.judges.changes.scenes import judge_scene

LEFT, RIGHT = (0.1, 0.4, 0.3, 0.6), (0.7, 0.4, 0.9, 0.6)
WRONG_PLACE, MISNAMED = LOOKED


def pair(*references, **known):
    return Example("pair", (Path("before.png"), Path("after.png")), references, **known)


def wrong_words(caption, verdict):
    return " ".join(word for word, mark in zip(caption.split(), verdict.marks, strict=True) if mark is False)


RECOLORED = pair("the large grey metal cube turned red", "the big metal thing changed to red")
MOVED = pair("the dog moved to the left", change="move", thing="dog")
DROPPED = pair("there is no blue van in the second picture")
TWO_CHANGES = pair("a dog has appeared on the left and the man on the right is gone", change=SEVERAL)
BOXED = pair(change="move", thing="person", boxes=((LEFT,), (RIGHT,)))
UNCHANGED = pair("nothing has changed")

CUBE = Thing("large", "blue", "metal", "cube", 0.0, -2.0, 0.7, 0.0)
BALL = Thing("small", "red", "rubber", "sphere", 0.0, 0.0, 0.35, 0.0)
TWIN = replace(CUBE, y=2.0, color="green")
CAMERA = Camera(azimuth=0, elevation=30, distance=11)  # y grows to its right
SCENE = pair(truth=Change("drop", (CUBE, BALL, TWIN), (BALL, TWIN), CAMERA, CAMERA), change="drop")
SCENE_MOVE = pair(truth=Change("move", (CUBE, BALL), (replace(CUBE, y=2.0), BALL), CAMERA, CAMERA), change="move")


@pytest.mark.parametrize(
    ("example", "caption"),
    [
        (RECOLORED, "the big gray metallic block became red"),
        (RECOLORED, "The cube was gray and is now red."),
        (RECOLORED, "the block changed from grey to red"),
        (MOVED, "The puppy has shifted from the right to the left."),
        (MOVED, "something moved"),
        (DROPPED, "the van is gone"),
        (DROPPED, "there is no van now"),
        (DROPPED, "The first image shows a van and a tree. The second image shows a tree."),
        (DROPPED, "Both images show a street. The vehicle was removed. Everything else is the same."),
        (TWO_CHANGES, "The man left the scene, and there is a new dog."),
        (TWO_CHANGES, "A dog was added. The guy was removed."),
        (BOXED, "the man on the left moved to the right"),
        (UNCHANGED, "I can't see any difference."),
        (SCENE, "A blue block was removed."),
        (SCENE, "the cube left of the red ball can no longer be seen"),
        (SCENE_MOVE, "The cube slid to the right."),
    ],
)
def test_true_captions_pass_in_any_wording(example, caption):
    for words in (caption.split(), tokenize(caption)):
        verdict = judge_caption(words, example)
        assert (verdict.outcome, verdict.type_right) == ("right", True), verdict.reason


@pytest.mark.parametrize(
    ("example", "caption", "mistake", "words"),
    [
        (RECOLORED, "the small brown metal cube turned green", "wrong attribute", "small brown green"),
        (RECOLORED, "the sphere turned red", "wrong thing", "sphere"),
        (RECOLORED, "the cube became matte", "wrong type", "became"),
        (MOVED, "the dog moved to the right", "wrong direction", "right"),
        (MOVED, "the hot dog moved", "wrong thing", "hot dog"),
        (MOVED, "the dog moved and a man appeared", "false alarm", "man appeared"),
        (MOVED, "the dog moved to the", "broken caption", "the"),
        (MOVED, "", "empty caption", ""),
        (DROPPED, "no change was made", "missed change", "no change was made"),
        (DROPPED, "a van has appeared", "wrong type", "has appeared"),
        (DROPPED, "the van is missing from the first picture", "wrong type", "is missing"),
        (TWO_CHANGES, "the dog is gone and a man has appeared", "wrong type", "is gone has appeared"),
        (TWO_CHANGES, "a dog has appeared and the man moved", "wrong type", "moved"),
        (TWO_CHANGES, "a dog has appeared and the child is gone", "wrong thing", "child"),
        (TWO_CHANGES, "a dog has appeared on the right and the man is gone", "wrong place", "right"),
        (TWO_CHANGES, "a dog has appeared", "missed change", ""),
        (BOXED, "the woman moved to the left", "wrong direction", "left"),
        (UNCHANGED, "a dog showed up", "false alarm", "showed up"),
        (SCENE, "A yellow block was removed.", "wrong attribute", "yellow"),
        (SCENE, "the dog vanished", "wrong attribute", "dog"),
        (SCENE, "a block was removed", "ambiguous", ""),
        (SCENE, "the blue cube right of the ball vanished", "wrong relation", "right"),
        (SCENE, "the blue cube is gone and the ball moved", "false alarm", "ball moved"),
        (SCENE, "", "empty caption", ""),
        (SCENE_MOVE, "the cube moved to the left", "wrong direction", "left"),
    ],
)
def test_each_mistake_has_its_kind_and_its_words(example, caption, mistake, words):
    verdict = judge_caption(caption.split(), example)
    assert (verdict.outcome, verdict.mistakes, wrong_words(caption, verdict)) == ("wrong", (mistake,), words)
    if mistake != "empty caption":
        assert verdict.type_right == (mistake not in ("missed change", "false alarm", "wrong type"))


@pytest.mark.parametrize(
    ("example", "caption"),
    [
        (DROPPED, "la camionnette a disparu"),
        (DROPPED, "the van was replaced"),
        (MOVED, "there is no dog now"),  # true of the place that it left
        (TWO_CHANGES, "a dog has appeared and the whatsit is gone"),
        (SCENE, "the cube looks odd"),
        (pair(), "a dog has appeared"),
        (pair("no difference", "the car is gone"), "nothing has changed"),
    ],
)
def test_what_cannot_be_checked_is_not_judged(example, caption):
    assert judge_caption(caption.split(), example).outcome == "not judged"


def test_one_vague_reference_does_not_vouch_for_any_thing():
    caption = "a cat has appeared".split()
    assert judge_caption(caption, pair("something has appeared", "a dog was added")).mistake == "wrong thing"
    assert judge_caption(caption, pair("something has appeared", "something was added")).outcome == "right"


def test_the_details_of_two_changes_cannot_be_mixed():
    example = pair("the red car on the left is gone", "the blue car on the right is gone")
    assert judge_caption("the blue car on the right is missing".split(), example).outcome == "right"
    assert judge_caption("the red car on the right is missing".split(), example).mistake == "wrong place"


def test_named_needs_the_name_or_a_closer_one():
    example = pair(change="add", thing="dog")
    subjects = ("a dog", "a terrier", "an animal", "something", "a hot dog")
    named = [judge_caption(f"{subject} has appeared".split(), example).named for subject in subjects]
    assert named == [True, True, False, False, False]
    assert judge_caption("a dog has appeared".split(), DROPPED).named is None


@pytest.mark.parametrize(
    ("caption", "kind"),
    [
        ("a block was removed", "drop"),
        ("there is no car now", "drop"),
        ("there are people on the stairs now", "add"),
        ("there is now a black car", "add"),
        ("there was no car in the left picture", "add"),
        ("the ball is not in the same place", "move"),
        ("the ball is now shiny", "material"),
        ("the ball did not move", "none"),
        ("the car and the van are gone", SEVERAL),
        ("The cat is gone. It was removed from the sofa.", "drop"),
        ("It looks like the car and a lot of people are gone.", SEVERAL),
        ("a dog has appeared to the left", "add"),
        ("the car from the first picture is missing", "drop"),
        ("Sure, the first picture has more people.", "drop"),
        ("a sunny day", ""),
    ],
)
def test_the_reported_kind(caption, kind):
    assert reported_kind(caption.split()) == kind


def test_template_captions_keep_the_scene_judges_verdicts_by_either_reading():
    """Checkpoints are scored on these. Every change's captions are tried on every change."""
    scene = (CUBE, BALL, replace(CUBE, y=2.0))  # two cubes that only the ball tells apart
    edits = {"color": {"color": "red"}, "material": {"material": "rubber"}, "move": {"x": 2.0}}
    changes = [Change("none", scene, scene, CAMERA, CAMERA)]
    for thing in scene:
        others = tuple(other for other in scene if other != thing)
        changes += [Change("drop", scene, others, CAMERA, CAMERA), Change("add", others, scene, CAMERA, CAMERA)]
        edited = {kind: replace(thing, **edit) for kind, edit in edits.items()}
        changes += [Change(kind, scene, (*others, new), CAMERA, CAMERA) for kind, new in edited.items() if new != thing]
    captions = [caption for change in changes for caption in describe(change, Random(0))]
    mistakes = set()
    for change, caption in product(changes, [*captions, "the cube is gone"]):
        words = caption.split()
        marks, mistake = judge_claim(read_claim(words), change)
        of_words = tuple(map(marks.get, range(len(words))))
        verdict = judge_caption(words, pair(truth=change))
        assert (verdict.marks, verdict.mistake, verdict.said) == (of_words, mistake, kind_of(words))
        assert judge_scene(words, change).mistake == mistake, caption
        mistakes.add(verdict.mistake)
    assert len(mistakes) == 7  # none, and each of the six that a template can make


@pytest.mark.parametrize(
    ("caption", "on_the_thing"),
    [
        ("the yellow cube is gone", MISNAMED),
        ("nothing has changed", ""),
        ("the cube is gone", ""),
        ("the blue cube moved", ""),
    ],
)
def test_only_a_misnaming_looked_right_and_misnamed(caption, on_the_thing):
    example, words = replace(SCENE, boxes=((LEFT,), ())), caption.split()
    verdict = judge_caption(words, example)
    hit, miss = np.zeros((2, 2, 7, 7), np.float32)
    hit[:, 3, 1] = miss[:, 0, 6] = 1
    assert where_it_looked(verdict, words, example, changed=hit) == on_the_thing
    assert where_it_looked(verdict, words, example, changed=miss) == WRONG_PLACE
