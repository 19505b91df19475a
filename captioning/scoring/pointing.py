"""The pointing game: does a map peak on the thing?"""

from collections.abc import Sequence

import numpy as np

from captioning.core.explanation import Array
from captioning.core.grid import GRID, Box

PROTOCOL = (
    "Pointing: a hit is the centre of the map's highest cell inside the thing's box; a flat map misses. "
    "Changes are judged in each picture that shows the thing, and averaged; pairs without a change do not count. "
    "Photos are judged on each phrase's last word, with the reference caption forced."
)
_CENTRES = (np.arange(GRID) + 0.5) / GRID
CENTRE_MAP = np.zeros((GRID, GRID), np.float32)  # the baseline that ignores the picture
CENTRE_MAP[GRID // 2, GRID // 2] = 1


def cells_inside(boxes: Sequence[Box]) -> Array:
    """[14, 14]: 1 for the cells whose centres lie in any of the boxes."""
    inside = np.zeros((GRID, GRID), np.float32)
    for left, top, right, bottom in boxes:
        inside[np.ix_((top <= _CENTRES) & (bottom >= _CENTRES), (left <= _CENTRES) & (right >= _CENTRES))] = 1
    return inside


def true_map(boxes: Sequence[Box]) -> Array:
    """`cells_inside`, where a box too small to hold a centre gets the cell under its own."""
    inside = cells_inside(boxes)
    for left, top, right, bottom in boxes:
        inside[min(int((top + bottom) / 2 * GRID), GRID - 1), min(int((left + right) / 2 * GRID), GRID - 1)] = 1
    return inside


def points_at(cells: Array, boxes: Sequence[Box]) -> bool:
    return bool(cells.max() > cells.min() and cells_inside(boxes).flat[cells.argmax()])


def change_pointing(changed: Array, boxes: Sequence[Sequence[Box]]) -> float | None:
    """None where no picture has a box."""
    hits = [points_at(cells, own) for cells, own in zip(changed, boxes, strict=False) if own]
    return sum(hits) / len(hits) if hits else None
