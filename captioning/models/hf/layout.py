"""Carries values between a model's picture tokens and a grid that covers each picture."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from captioning.core.errors import InputError
from captioning.core.grid import Array

Mask = NDArray[np.bool_]

_MEASURING_ERROR = 0.15  # in cells: a token's edge that lies this near a cell's edge is on it
_HIDES_A_TOKEN = 0.24  # of its area. A cell that straddles four tokens covers a quarter of at least one


class Layout:
    """The grid is as fine as the smallest token. A token's value is shared among the cells under it, by area."""

    def __init__(self, boxes_of_pictures: Sequence[Array]) -> None:
        boxes = np.concatenate(boxes_of_pictures)
        left, top, right, bottom = boxes.T
        rows = max(1, round(1 / float(np.median(_smallest(bottom - top)))))
        columns = max(1, round(1 / float(np.median(_smallest(right - left)))))
        self.shape = (len(boxes_of_pictures), rows, columns)
        self._down = _overlaps(top, bottom, rows)  # [tokens, rows]
        self._across = _overlaps(left, right, columns)  # [tokens, columns]
        counts = [len(own) for own in boxes_of_pictures]
        self._in_picture = np.repeat(np.eye(len(counts), dtype=np.float32), counts, axis=0)  # [tokens, pictures]

    def on_cells(self, values: Array) -> Array:
        """[words, tokens] → [words, pictures, rows, columns]. What fell on padding is left out."""
        cells: Array = np.einsum("wt,tp,tr,tc->wprc", values, self._in_picture, self._down, self._across, optimize=True)
        return cells

    def tokens_under(self, cells: Mask) -> Mask:
        """[rows, columns] for a photo, or [2, rows, columns] for a pair → [tokens]."""
        wanted = self.shape if self.shape[0] == 2 else self.shape[1:]
        if cells.shape not in (wanted, self.shape):
            raise InputError(f"hidden has shape {list(cells.shape)}, not {list(wanted)}, which is that of the map.")
        mask = cells.reshape(self.shape).astype(np.float32)
        covered = np.einsum("prc,tp,tr,tc->t", mask, self._in_picture, self._down, self._across, optimize=True)
        on_the_picture = self._down.sum(1) * self._across.sum(1)
        hidden: Mask = covered > _HIDES_A_TOKEN * on_the_picture
        return hidden

    @property
    def is_cropped(self) -> bool:
        every_token = np.ones((1, len(self._down)), np.float32)
        return bool((self.on_cells(every_token) == 0).any())


def _smallest(lengths: Array) -> Array:
    """Those of the tiles, without those of a coarser view of the whole picture."""
    return lengths[lengths < 1.2 * lengths.min()]


def _overlaps(starts: Array, stops: Array, cells: int) -> Array:
    """[tokens, cells]: the share of each token's side that lies in each row, or in each column."""
    starts, stops = (_snapped(edges * cells)[:, None] for edges in (starts, stops))
    cell = np.arange(cells, dtype=np.float32)
    inside = np.minimum(stops, cell + 1) - np.maximum(starts, cell)
    shares: Array = inside.clip(min=0) / (stops - starts)
    return shares


def _snapped(edges: Array) -> Array:
    return np.where(np.abs(edges - edges.round()) < _MEASURING_ERROR, edges.round(), edges)
