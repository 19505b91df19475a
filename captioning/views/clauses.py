"""Parts a change caption into its clauses, each with the cells that it was read from and a label for them."""

from itertools import groupby

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypedDict

from captioning.core.explanation import Explanation
from captioning.core.vocabulary import ARTICLES, CONJUNCTION
from captioning.views.scales import SPOTLIGHT_LEVEL

_DISBELIEVED = 0.05  # a name under this probability was forced on the model
_HIGH = 0.2  # of the picture's height; a label over cells that reach higher goes under them


class Anchor(TypedDict):
    """Where a label touches its cells, in shares of the picture's width and height."""

    x: float
    y: float
    isAbove: bool


class Clause(TypedDict):
    positions: list[int]  # of its words
    name: str  # what the model takes its thing for
    cells: list[list[int]]  # for each picture; they are numbered row by row
    anchors: list[Anchor | None]  # for each picture


def clauses_of(seen: Explanation) -> list[Clause]:
    """Empty where one clause tells all that is ringed."""
    blobs = seen.blobs
    if blobs is None or seen.changed is None:
        return []

    def cells_of(position: int) -> list[list[int]]:
        return [np.flatnonzero(blob).tolist() for blob in blobs[position]]

    clauses = []
    for cells, alike in groupby(range(len(seen.words)), cells_of):
        positions = [position for position in alike if seen.words[position] != CONJUNCTION]
        if any(cells) and positions:
            anchors = list(map(_anchor, blobs[positions[0]]))
            clauses.append(Clause(positions=positions, name=_name(seen, positions), cells=cells, anchors=anchors))
    is_untold = (seen.changed > SPOTLIGHT_LEVEL) & ~blobs.any(0)
    return clauses if len(clauses) > 1 or is_untold.any() else []


def _name(seen: Explanation, positions: list[int]) -> str:
    """A clause opens with its thing."""
    first = next((position for position in positions if seen.words[position] not in ARTICLES), positions[0])
    for back_off in seen.back_offs:
        if back_off.position == first:
            return f"{seen.words[first]} ({back_off.first_choice}?)"
    if seen.probabilities is None or not (seen.rivals and seen.rivals[first]):
        return seen.words[first]
    if first > positions[0] and seen.probabilities[first] < min(_DISBELIEVED, seen.rivals[first][0].probability):
        return seen.rivals[first][0].word

    end = first + 1
    while end in positions and not seen.rivals[end]:  # the rest of "teddy bear" was no choice
        end += 1
    return " ".join(seen.words[first:end])


def _anchor(blob: NDArray[np.bool_]) -> Anchor | None:
    if not blob.any():
        return None
    height, width = blob.shape
    rows, columns = np.nonzero(blob)
    top, bottom = float(rows.min() / height), float((rows.max() + 1) / height)
    is_above = top > _HIGH
    return Anchor(x=float((columns.mean() + 0.5) / width), y=top if is_above else bottom, isAbove=is_above)
