"""The cells behind a change caption: those that each clause was read from, and those that found each other."""

import colorsys
import math
import threading
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from cachetools import LRUCache, cached
from matplotlib.colors import to_hex
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image

from captioning.core.errors import InputError
from captioning.core.explanation import Explanation
from captioning.core.grid import Array, Grid, grid_of
from captioning.core.pictures import Picture
from captioning.core.tokens import ARTICLES, CONJUNCTION
from captioning.figures.styles import SPOTLIGHT_LEVEL

_DISBELIEVED = 0.05  # a name under this probability was forced on the model
_CERTAIN = 0.9999

_THREADS = 9  # one for every match would hide the pictures
_SPACING = 2  # cells, along a row or a column
_FAINTEST = 0.2  # of the strongest contrast; anything fainter is bare floor or sky
_PREVIEW_SIDE = 256  # pixels
_LIGHTNESS, _SATURATION = 0.68, 0.95
_REMEMBERED_CONTRASTS = 64  # pictures; each what-if asks again

Match = tuple[int, int, str]  # a cell of before, one of after, and the colour that they share


@dataclass(frozen=True, eq=False)
class ClauseCells:
    positions: list[int]  # of its words
    names: tuple[str, str]  # what the model takes its thing for, before and after
    cells: NDArray[np.bool_]  # [2, rows, columns]: those that it was read from


def choice_at(explanation: Explanation, position: int) -> tuple[int, str]:
    """The start and the words of the choice that a word belongs to. "Fire hydrant" is chosen once, at "fire"."""
    words, probabilities, rivals = explanation.words, explanation.probabilities, explanation.rivals
    if probabilities is None or not rivals:
        return position, words[position]

    def was_no_choice(n: int) -> bool:
        return n < len(words) and probabilities[n] >= _CERTAIN and not rivals[n]

    start = position
    while start > 0 and was_no_choice(start):
        start -= 1
    if not rivals[start]:
        return position, words[position]
    end = start + 1
    while was_no_choice(end):
        end += 1
    return start, " ".join(words[start:end])


def clauses_of(explanation: Explanation) -> list[ClauseCells]:
    """Empty where one clause tells all that is ringed."""
    blobs = explanation.blobs
    if blobs is None or explanation.changed is None:
        return []
    clauses = []
    for _, alike in groupby(range(len(explanation.words)), lambda position: blobs[position].tobytes()):
        positions = [position for position in alike if explanation.words[position] != CONJUNCTION]
        if positions and blobs[positions[0]].any():
            clauses.append(ClauseCells(positions, _names(explanation, positions), blobs[positions[0]]))
    is_untold = (explanation.changed > SPOTLIGHT_LEVEL) & ~blobs.any(0)
    return clauses if len(clauses) > 1 or is_untold.any() else []


def _names(explanation: Explanation, positions: list[int]) -> tuple[str, str]:
    """In "the bed was replaced by a sofa", the second picture shows the sofa."""
    name = _name(explanation, positions)
    words = [explanation.words[position] for position in positions]
    successor = positions[words.index("by") + 1 :] if "replaced" in words and "by" in words else []
    return name, _name(explanation, successor) if successor else name


def _name(explanation: Explanation, positions: list[int]) -> str:
    """A clause opens with its thing."""
    words, probabilities, rivals = explanation.words, explanation.probabilities, explanation.rivals
    first = next((position for position in positions if words[position] not in ARTICLES), positions[0])
    for back_off in explanation.back_offs:
        if back_off.position == first:
            return f"{words[first]} ({back_off.first_choice}?)"
    if probabilities is None or not (rivals and rivals[first]):
        return words[first]
    if first > positions[0] and probabilities[first] < min(_DISBELIEVED, rivals[first][0].probability):
        return rivals[first][0].word
    return choice_at(explanation, first)[1]


# Matches


def best_matches(matches: NDArray[np.int64]) -> NDArray[np.int64]:
    """[2, cells]: for each cell, the number of a cell in the other picture."""
    columns = matches.shape[2]
    return (matches[..., 0] * columns + matches[..., 1]).reshape(2, -1)


def mutual_matches(matches: NDArray[np.int64], changed: Array) -> list[Match]:
    """The unchanged cells that are each other's best match."""
    forward, backward = best_matches(matches).tolist()
    has_stayed = changed.reshape(2, -1) <= SPOTLIGHT_LEVEL
    return [
        (before, after, _colour_of_place(before, grid_of(changed)))
        for before, after in enumerate(forward)
        if backward[after] == before and has_stayed[0, before] and has_stayed[1, after]
    ]


def striking_matches(matches: list[Match], before: Picture, grid: Grid) -> list[Match]:
    """Those whose cells catch the eye, the most striking first, and no two of them neighbours."""
    try:
        contrasts = _contrasts_of(before, grid)
    except InputError:  # the picture is gone, which its case says
        return []
    least = _FAINTEST * max((contrasts[cell] for cell, _, _ in matches), default=0)
    chosen: list[Match] = []
    for match in sorted(matches, key=lambda match: -contrasts[match[0]]):
        is_apart = all(_distance(match[0], other[0], grid) >= _SPACING for other in chosen)
        if len(chosen) < _THREADS and is_apart and contrasts[match[0]] >= least:
            chosen.append(match)
    return chosen


def _colour_of_place(cell: int, grid: Grid) -> str:
    """A colour wheel laid over the before picture, so that a dot's colour says where it came from."""
    rows, columns = grid
    row, column = divmod(cell, columns)
    turn = math.atan2((row + 0.5) / rows - 0.5, (column + 0.5) / columns - 0.5) / math.tau
    return to_hex(colorsys.hls_to_rgb(turn % 1, _LIGHTNESS, _SATURATION))


@cached(LRUCache(_REMEMBERED_CONTRASTS), key=lambda picture, grid: (picture.key(), grid), lock=threading.Lock())
def _contrasts_of(picture: Picture, grid: Grid) -> Array:
    """How far each cell's colour is from that of the cells around it."""
    colours = np.asarray(picture.preview(_PREVIEW_SIDE).resize(grid[::-1], Image.Resampling.BOX), np.float32)
    padded = np.pad(colours, ((_SPACING, _SPACING), (_SPACING, _SPACING), (0, 0)), mode="reflect")
    side = 2 * _SPACING + 1
    usual = np.median(sliding_window_view(padded, (side, side), axis=(0, 1)), axis=(-2, -1))
    contrasts: Array = np.linalg.norm(colours - usual, axis=-1)
    return contrasts.ravel()


def _distance(first: int, second: int, grid: Grid) -> int:
    """In cells, along a row or a column."""
    first_row, first_column = divmod(first, grid[1])
    second_row, second_column = divmod(second, grid[1])
    return max(abs(first_row - second_row), abs(first_column - second_column))
