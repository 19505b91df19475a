"""Draws edited cells and true boxes, as lines that stay sharp in an SVG or a PDF."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.transforms import Affine2D, Transform

from captioning.core.grid import Box
from captioning.views.figures.blocks import Cells, Mark

_COLORS: dict[Mark, str] = {"hidden": "white", "painted": "#4ade80", "drawn": "white", "box": "#5eead4"}
_VEIL = (0.1, 0.1, 0.1, 0.6)  # over hidden cells, under their hatching
# In points. Noise falls on single cells, which a thick line would cover.
_LINE_WIDTHS: dict[Mark, float] = {"painted": 0.85, "drawn": 0.4, "box": 0.6}
_HALO = 0.5  # how much wider the dark line is that lets a pale one show on any picture


def draw_cells(axes: Axes, mark: Mark, cells: Cells, picture: Transform) -> None:
    """`picture` takes shares of the picture's width and height to the figure."""
    rows, columns = cells.shape
    transform = Affine2D().scale(1 / columns, 1 / rows) + picture
    if mark == "hidden":
        area = _rectangles(_runs(cells))
        axes.add_artist(
            PathPatch(area, transform=transform, fc=_VEIL, ec=_COLORS[mark], lw=0, hatch="//////", gid=mark)
        )
    else:
        _draw_outline(axes, mark, _border(cells), transform)


def draw_boxes(axes: Axes, boxes: Sequence[Box], picture: Transform) -> None:
    inside = [(left, top, right, bottom) for left, top, right, bottom in np.clip(boxes, 0, 1)]
    _draw_outline(axes, "box", _rectangles(inside), picture)


def _draw_outline(axes: Axes, mark: Mark, path: Path, transform: Transform) -> None:
    is_dashed = mark == "box"  # as on the page
    width = _LINE_WIDTHS[mark]
    halo = PathPatch(path, transform=transform, fill=False, ec="black", alpha=0.6, lw=width + _HALO)
    line = PathPatch(path, transform=transform, fill=False, ec=_COLORS[mark], lw=width, gid=mark)
    line.set_linestyle("--" if is_dashed else "-")
    for patch in (halo, line):
        patch.set_capstyle("butt" if is_dashed else "projecting")  # closes the corners between a border's edges
        axes.add_artist(patch)


def _runs(cells: Cells) -> list[Box]:
    """A box, measured in cells, for each unbroken stretch of a row."""
    steps = np.diff(np.pad(cells, ((0, 0), (1, 1))).astype(np.int8), axis=1)
    starts, stops = np.argwhere(steps == 1), np.argwhere(steps == -1)
    return [(left, row, right, row + 1) for (row, left), (_, right) in zip(starts, stops, strict=True)]


def _rectangles(boxes: Sequence[Box]) -> Path:
    corners = [[(left, top), (right, top), (right, bottom), (left, bottom)] for left, top, right, bottom in boxes]
    return Path.make_compound_path_from_polys(np.array(corners, float))


def _border(cells: Cells) -> Path:
    """The edges between chosen cells and the others, measured in cells."""
    padded = np.pad(cells, 1)
    upright = np.argwhere(padded[1:-1, 1:] != padded[1:-1, :-1])
    level = np.argwhere(padded[1:, 1:-1] != padded[:-1, 1:-1])
    edges = [[(x, y), (x, y + 1)] for y, x in upright] + [[(x, y), (x + 1, y)] for y, x in level]
    return Path(np.array(edges, float).reshape(-1, 2), [Path.MOVETO, Path.LINETO] * len(edges))
