"""What the shipped checkpoints have learned, on pictures that none of them was trained on."""

from pathlib import Path

import numpy as np
import pytest

from captioning import ChangeCaptioner, ThemeCaptioner
from captioning.core.storage import ASSETS
from captioning.data.instances import COCO_CLASSES
from captioning.data.scenes.claims import has_true_relation, kind_of
from captioning.data.scenes.language import has_twin
from captioning.server.examples import bundled_examples
from tests.pasting import pasted

EXAMPLES = ASSETS / "examples"
# The first release mistook these two for forms of "bowl" and "train".
FIRST_CONCEPTS = {*(Path(__file__).parent / "stored" / "concepts-1.txt").read_text().split()} - {"bowling", "training"}


def test_the_assets_stay_small():
    sizes = {path: path.stat().st_size for path in ASSETS.rglob("*") if path.is_file()}
    as_printed = sum(size for path, size in sizes.items() if path.parent.name.endswith("-printed"))
    assert as_printed < 20e6 and sum(sizes.values()) - as_printed < 70e6


@pytest.mark.parametrize("name", ["wwt", "wwt-rl"])
def test_every_coco_class_and_every_concept_of_the_first_release_can_be_switched(name, cat):
    model = ThemeCaptioner.load(name)
    assert len(COCO_CLASSES) == 80 and set(COCO_CLASSES) <= set(model.info.concepts)
    explanation = model.explain(cat, concepts=dict.fromkeys([*COCO_CLASSES, *FIRST_CONCEPTS], 0.0))
    assert "cat" not in explanation.words and (explanation.detected == 0).sum() >= 512


def test_a_concept_that_has_been_said_has_lost_its_pull(theme_model, cat):
    explanation = theme_model.explain(cat)
    position, pull = explanation.words.index("cat"), explanation.pull[:, explanation.concept_names.index("cat")]
    assert pull[position] > 0.5 and pull[position + 1 :].max() < 0.05


def test_each_thing_is_looked_for_where_it_stands(theme_model):
    """A dog on the left, a person in the middle and a horse on the right."""
    explanation = theme_model.explain(EXAMPLES / "field.jpg", caption="a horse and a dog near a man")
    columns = {word: cells.argmax() % 14 for word, cells in zip(explanation.words, explanation.spatial, strict=True)}
    assert columns["dog"] <= 3 and 4 <= columns["man"] <= 5 and columns["horse"] >= 8


def test_a_twin_is_told_from_the_other_by_a_neighbour(change_model):
    example = bundled_examples()["twin"].example
    words = change_model.explain(*example.pictures).words
    assert has_twin(example.truth) and has_true_relation(words, example.truth)


@pytest.mark.parametrize(("thing", "cells"), [("dog", np.s_[8:11, 1:4]), ("horse", np.s_[4:10, 9:13])])
def test_the_name_follows_a_painted_map(thing, cells):
    changed = np.zeros((2, 14, 14))
    changed[1][cells] = 1
    explanation = ChangeCaptioner.load("mvam-photo").explain(
        EXAMPLES / "field.jpg", EXAMPLES / "field.jpg", changed=changed
    )
    assert explanation.words[1] == thing


def test_three_changes_get_a_clause_each():
    before = pasted(EXAMPLES / "beach.jpg", cat=(10, 20), cup=(300, 300))
    after = pasted(EXAMPLES / "beach.jpg", cup=(20, 300), person=(300, 20))
    explanation = ChangeCaptioner.load("mvam-photo").explain(before, after)
    clauses = [clause.split() for clause in explanation.caption.split(" and ")]
    assert [(words[1], kind_of(words)) for words in clauses] == [("person", "add"), ("cat", "drop"), ("cup", "move")]

    def corners(word):
        """Of before and of after: (is low, is on the right) for the cells that the word was read from."""
        return [
            {(row >= 7, column >= 7) for row, column in np.argwhere(b)}
            for b in explanation.blobs[explanation.words.index(word)]
        ]

    assert corners("person") == [set(), {(False, True)}]
    assert corners("cat") == [{(False, False)}, set()]
    assert corners("cup") == [{(True, True)}, {(True, False)}]


def test_only_the_printed_wwt_says_that_it_may_attend_to_what_is_switched_off(cat):
    def is_said(name, **edits):
        return any("switched off" in notice for notice in ThemeCaptioner.load(name).explain(cat, **edits).notices)

    assert is_said("wwt-printed", concepts={"dog": 0})
    assert not is_said("wwt-printed", concepts={"dog": 1}) and not is_said("wwt-rl", concepts={"dog": 0})
