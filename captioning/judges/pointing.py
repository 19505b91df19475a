"""Where a map points: at the thing's box, at its outline, or elsewhere. A map may have any grid."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from captioning.core.english import wordnet
from captioning.core.english.attributes import gender_of
from captioning.core.english.phrases import parse
from captioning.core.example import Example
from captioning.core.grid import Array, Box, Grid, grid_of
from captioning.core.tokens import tokenize
from captioning.core.verdict import Verdict
from captioning.data.instances import Outline, covered_shares
from captioning.judges.chair import classes_of, noun_for, object_mentions

_HIT = (
    "Pointing: a hit is the centre of the map's highest cell inside the thing's box; a flat map misses. "
    "Changes are judged in each picture that shows the thing, and averaged; pairs without a change do not count."
)
PROTOCOL = f"{_HIT} Photos are judged on each phrase's last word, with the reference caption forced."
OWN_CAPTION_PROTOCOL = f"{_HIT} Photos are judged on the caption's own words that name a thing with a box."


def centre_map(grid: Grid) -> Array:
    """The baseline that ignores the picture."""
    rows, columns = grid
    cells = np.zeros(grid, np.float32)
    cells[rows // 2, columns // 2] = 1
    return cells


def cells_inside(boxes: Sequence[Box], grid: Grid) -> Array:
    """1 for the cells whose centres lie in any of the boxes."""
    down, across = ((np.arange(count) + 0.5) / count for count in grid)
    inside = np.zeros(grid, np.float32)
    for left, top, right, bottom in boxes:
        rows = (top <= down) & (down <= bottom)
        columns = (left <= across) & (across <= right)
        inside[np.ix_(rows, columns)] = 1
    return inside


def true_map(boxes: Sequence[Box], grid: Grid) -> Array:
    """`cells_inside`, where a box too small to hold a centre gets the cell under its own."""
    rows, columns = grid
    inside = cells_inside(boxes, grid)
    for left, top, right, bottom in boxes:
        row = min(int((top + bottom) / 2 * rows), rows - 1)
        column = min(int((left + right) / 2 * columns), columns - 1)
        inside[row, column] = 1
    return inside


def points_at(cells: Array, boxes: Sequence[Box]) -> bool:
    is_flat = cells.max() == cells.min()
    return not is_flat and bool(cells_inside(boxes, grid_of(cells)).flat[cells.argmax()])


def change_pointing(changed: Array, boxes: Sequence[Sequence[Box]]) -> float | None:
    """None where no picture has a box."""
    hits = [points_at(cells, own) for cells, own in zip(changed, boxes, strict=False) if own]
    return sum(hits) / len(hits) if hits else None


def share_on_the_change(changed: Array | None, boxes: Sequence[Sequence[Box]]) -> float | None:
    """Of the whole map's sum. None without a map or a box."""
    if changed is None or not any(boxes):
        return None
    inside = np.stack([true_map(own, grid_of(changed)) for own in boxes])
    return float((changed * inside).sum() / max(changed.sum(), 1e-9))


# ── Outlines ──────────────────────────────────────────────────────────────────────────────────────────────────────────

_ON_THE_THING = 0.25  # of a cell
OUTLINE_PROTOCOL = (
    "A noun is judged if the photo has outlines of its class: at its last word, and against all of those outlines. "
    "A peak is on them if they cover a quarter of the highest cell"
)


def outlined_names(
    words: Sequence[str], outlines: Mapping[str, Sequence[Outline]], grid: Grid
) -> Iterator[tuple[int, Array]]:
    """For each name whose class is outlined: its position, and the share of each cell that the class covers."""
    for mention in object_mentions(parse(words), None):
        if of_its_class := [outline for name in mention.classes for outline in outlines.get(name, ())]:
            yield mention.positions[-1], covered_shares(of_its_class, grid)


def peaks_on(cells: Array, covered: Array) -> bool:
    is_flat = cells.max() == cells.min()
    return not is_flat and bool(covered.flat[cells.argmax()] >= _ON_THE_THING)


# ── Did a model look in the wrong place, or look at the thing and misname it? ─────────────────────────────────────────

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
    position: int | None = None,
) -> str:
    """One of LOOKED for a wrong caption whose true boxes are known; otherwise "".

    `spatial` is [words, rows, columns] for a photo, and `changed` is [2, rows, columns] for a pair. It speaks of
    the wrong word at `position`, or else of the first that misnames a thing.
    """
    if changed is not None and verdict.outcome == "wrong":
        hit = change_pointing(changed, example.boxes)
        if hit is None:
            return ""
        if hit < 0.5:
            return WRONG_PLACE
        return MISNAMED if verdict.misnamed and position in (None, *verdict.misnamed) else ""
    if spatial is None or not verdict.misnamed:
        return ""
    position = verdict.misnamed[0] if position is None else position
    if position not in verdict.misnamed:
        return ""
    # Without labels, the detector's box of a thing tells where its colour should have been read.
    boxes = _boxes_misnamed(verdict, words, position, example) or [
        seen.box for seen in verdict.sightings if seen.position == position
    ]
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
