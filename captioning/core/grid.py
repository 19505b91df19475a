"""A map is a grid of cells that covers its whole picture, with row 0 at the top. Its grid is its shape."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Array = NDArray[np.float32]
Box = tuple[float, float, float, float]  # left, top, right, bottom, as shares of the picture's width and height
Grid = tuple[int, int]  # rows, columns


def grid_of(maps: NDArray[np.generic]) -> Grid:
    rows, columns = maps.shape[-2:]
    return rows, columns


def regridded(maps: Array, grid: Grid) -> Array:
    """[..., rows, columns] on another grid. A new cell holds the mean of the old ones that it covers."""
    if grid_of(maps) == grid:
        return maps
    rows, columns = grid
    planes = maps.astype(np.float32).reshape(-1, *grid_of(maps))
    resized = [Image.fromarray(plane).resize((columns, rows), Image.Resampling.BOX) for plane in planes]
    return np.array(resized, np.float32).reshape(*maps.shape[:-2], rows, columns)


def overlap_of(first: Box, second: Box) -> float:
    """The area that both cover, over that which either does (IoU)."""
    across = max(min(first[2], second[2]) - max(first[0], second[0]), 0)
    down = max(min(first[3], second[3]) - max(first[1], second[1]), 0)
    either = sum((right - left) * (bottom - top) for left, top, right, bottom in (first, second)) - across * down
    return across * down / either if either else 0
