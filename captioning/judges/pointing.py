"""The pointing game: does a map peak on the thing? A map may have any grid."""

from collections.abc import Sequence

import numpy as np

from captioning.core.grid import Array, Box, Grid, grid_of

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
