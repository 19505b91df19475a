"""Where a model's picture tokens lie on the picture, and how values pass between them and a grid of cells."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from captioning.core.errors import InputError
from captioning.core.grid import Array, Box, Grid

# ── Each token's box ──────────────────────────────────────────────────────────────────────────────────────────────────
# [tokens, 4], as shares of the picture's width and height. A box that reaches beyond 0 to 1 holds padding.

_SMALLEST_RULER = 512  # pixels on its longer side
_FULL = 255
_NOT_PADDING = 250  # of blue
_BLURRED_MARGIN = 0.1  # resampling bends a ramp at its ends, so this share of each end is not read


class UnknownTokenGrid(Exception):
    """Its text completes the sentence "There is no fast map, because …"."""


def boxes_in_square_tiles(image_processor: Any, sizes: Sequence[tuple[int, int]], tokens: int) -> list[Array]:
    """Each tile gives a square of tokens, row by row.

    Processors pad, crop and tile in many ways. So none of that is worked out again here: the processor is given a
    picture whose colours are coordinates, and each tile is asked where it came from.
    """
    tiles_of_pictures = [_tiles_of(image_processor, _ruler(size)) for size in sizes]
    count = sum(map(len, tiles_of_pictures))
    side = math.isqrt(tokens // count)
    height, width = tiles_of_pictures[0].shape[-2:]
    if height != width or count * side**2 != tokens:
        raise UnknownTokenGrid(f"the picture's {tokens} tokens do not form square tiles")
    return [np.concatenate([_cut_up(_origin_of(tile), (side, side)) for tile in tiles]) for tiles in tiles_of_pictures]


def boxes_in_one_grid(image_processor: Any, sizes: Sequence[tuple[int, int]], tokens: int) -> list[Array]:
    """Qwen-VL stretches the whole picture to a whole number of tokens, and says how many patches that is."""
    blanks = [Image.new("RGB", size) for size in sizes]
    grids = image_processor(images=blanks)["image_grid_thw"][:, 1:] // image_processor.merge_size
    boxes = [_cut_up((0, 0, 1, 1), (rows, columns)) for rows, columns in grids.tolist()]
    if sum(map(len, boxes)) != tokens:
        raise UnknownTokenGrid(f"the picture's {tokens} tokens do not fill the grid that its processor names")
    return boxes


def _tiles_of(image_processor: Any, image: Image.Image) -> Array:
    """[tiles, colours, height, width], from 0 to 255."""
    pixels = image_processor(images=image, do_rescale=False, do_normalize=False, return_tensors="pt")["pixel_values"]
    tiles: Array = pixels.float().numpy().reshape(-1, *pixels.shape[-3:])
    return tiles


def _ruler(size: tuple[int, int]) -> Image.Image:
    """Red rises from left to right, and green from top to bottom. Blue is full, which tells it from padding."""
    enlargement = max(1, _SMALLEST_RULER // max(size))
    width, height = size[0] * enlargement, size[1] * enlargement
    pixels = np.full((height, width, 3), _FULL, np.uint8)
    pixels[..., 0] = (_centres(width) * _FULL).round()
    pixels[..., 1] = (_centres(height) * _FULL).round()[:, None]
    return Image.fromarray(pixels)


def _origin_of(tile: Array) -> Box:
    red, green, blue = tile
    is_picture = blue > _NOT_PADDING
    left, right = _ends_of_ramp(red, is_picture)
    top, bottom = _ends_of_ramp(green.T, is_picture.T)
    return left, top, right, bottom


def _ends_of_ramp(ramp: Array, is_picture: NDArray[np.bool_]) -> tuple[float, float]:
    """The coordinates at the left and right edges, from a line through the pixels that are not padding."""
    row = is_picture.sum(1).argmax()
    columns = np.flatnonzero(is_picture[row])
    margin = int(len(columns) * _BLURRED_MARGIN)
    columns = columns[margin : len(columns) - margin]
    if len(columns) < 2 or ramp[row, columns[-1]] <= ramp[row, columns[0]]:
        raise UnknownTokenGrid("the picture is too narrow to tell where its tokens lie")
    slope, start = np.polyfit(_centres(ramp.shape[1])[columns], ramp[row, columns] / _FULL, deg=1)
    return start, start + slope


def _centres(count: int) -> NDArray[np.float64]:
    return (np.arange(count, dtype=np.float64) + 0.5) / count


def _cut_up(box: Box, grid: Grid) -> Array:
    left, top, right, bottom = box
    rows, columns = grid
    xs, ys = np.meshgrid(np.linspace(left, right, columns + 1), np.linspace(top, bottom, rows + 1))
    return np.stack([xs[:-1, :-1], ys[:-1, :-1], xs[1:, 1:], ys[1:, 1:]], -1).reshape(-1, 4).astype(np.float32)


# ── The grid ──────────────────────────────────────────────────────────────────────────────────────────────────────────

Mask = NDArray[np.bool_]

_MEASURING_ERROR = 0.15  # in cells: a token's edge that lies this near a cell's edge is on it
_HIDES_A_TOKEN = 0.24  # of its area. A cell that straddles four tokens covers a quarter of at least one


class TokenGrid:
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

    def tokens_at(self) -> NDArray[np.intp]:
        """[pictures, rows, columns]: the token that has the largest share of itself in each cell."""
        numbers: NDArray[np.intp] = np.einsum("tp,tr,tc->prct", self._in_picture, self._down, self._across).argmax(-1)
        return numbers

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
