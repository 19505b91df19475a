"""Tells a model that looked in the wrong place from one that looked at the thing and misnamed it."""

from collections.abc import Iterator, Sequence

from captioning.core.english import wordnet
from captioning.core.english.attributes import gender_of
from captioning.core.english.phrases import parse
from captioning.core.example import Example
from captioning.core.grid import Array, Box
from captioning.core.tokens import tokenize
from captioning.core.verdict import Verdict
from captioning.judges.photos.chair import classes_of, noun_for
from captioning.judges.pointing import change_pointing, points_at

WRONG_PLACE, MISNAMED = LOOKED = ("looked in the wrong place", "looked right and misnamed")
_LARGEST_TELLING_BOX = 0.5  # of the photo's area; a box around the whole field would make every look a right one


def boxes_of(words: Sequence[str], position: int, example: Example) -> tuple[Box, ...]:
    """The true boxes of the thing that the word at `position` names or describes; none where they are unknown."""
    noun = _noun_at(words, position)
    return tuple(dict.fromkeys(box for name, box in _true_things(example) if noun and _names(noun, name)))


def where_it_looked(
    verdict: Verdict,
    words: Sequence[str],
    example: Example,
    *,
    spatial: Array | None = None,
    changed: Array | None = None,
) -> str:
    """One of LOOKED for a wrong caption whose true boxes are known; otherwise "".

    `spatial` is [words, rows, columns] for a photo, and `changed` is [2, rows, columns] for a pair.
    """
    if changed is not None and verdict.outcome == "wrong":
        hit = change_pointing(changed, example.boxes)
        if hit is None:
            return ""
        if hit < 0.5:
            return WRONG_PLACE
        return MISNAMED if verdict.misnamed else ""
    if spatial is None or not verdict.misnamed:
        return ""
    position = verdict.misnamed[0]
    boxes = _boxes_misnamed(verdict, words, position, example)
    telling = [box for box in boxes if (box[2] - box[0]) * (box[3] - box[1]) < _LARGEST_TELLING_BOX]
    if points_at(spatial[position], telling):
        return MISNAMED
    return "" if not boxes or points_at(spatial[position], boxes) else WRONG_PLACE


def _boxes_misnamed(verdict: Verdict, words: Sequence[str], position: int, example: Example) -> Sequence[Box]:
    """Of the things that the wrong word at `position` may have been meant for."""
    things = list(_true_things(example))
    noun = _noun_at(words, position)
    is_attribute = not any(position in thing.positions for phrase in parse(words).shown for thing in phrase.things)
    if is_attribute and position not in verdict.hallucinated:
        return boxes_of(words, position, example)
    if gender_of(noun) and position not in verdict.hallucinated:
        return [box for name, box in things if wordnet.is_a(name, "person")]
    # A thing that the caption names rightly elsewhere was not taken for this one.
    named = [phrase.name for phrase in parse(words).shown if verdict.marks[phrase.head.positions[0]]]
    return [box for name, box in things if not any(_names(other, name) for other in named)]


def _noun_at(words: Sequence[str], position: int) -> str:
    for phrase in parse(words).shown:
        for thing in phrase.things:
            if position in thing.positions:
                return thing.lemma
        if any(position in word.positions for word in (*phrase.modifiers, *phrase.attributes)):
            return phrase.things[-1].lemma
    return ""


def _names(noun: str, true_name: str) -> bool:
    return wordnet.may_be_same(noun, true_name) or true_name in classes_of(noun)


def _true_things(example: Example) -> Iterator[tuple[str, Box]]:
    for instance in example.instances or ():
        yield noun_for(instance.name), instance.box
    for mention in example.mentions:
        phrase = tokenize(mention.caption)[mention.start : mention.stop]
        shown = parse(phrase).shown
        name = shown[-1].things[-1].lemma if shown else " ".join(phrase)
        yield from ((name, box) for box in mention.boxes)
