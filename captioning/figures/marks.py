"""Draws lines and labels over a picture. They stay sharp in an SVG or a PDF."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.transforms import Affine2D, Transform

from captioning.core.grid import Box, Grid, grid_of
from captioning.figures.blocks import Cells, Overlay
from captioning.figures.fonts import POINTS_PER_INCH, font_for, width_of
from captioning.figures.text import SMALL
from captioning.figures.views.descriptions import Label, TrueBox
from captioning.figures.views.legends import MARKS, LegendEntry

_VEIL = (0.1, 0.1, 0.1, 0.6)  # over hidden cells, under their hatching
# In points. Noise falls on single cells, which a thick line would cover.
_LINE_WIDTHS = {"drawn": 0.4, "box": 0.6, "thread": 0.6}
_USUAL_LINE_WIDTH = 0.8
_HALO = 0.5  # how much wider the dark line is that lets a pale one show on any picture
_THREAD_END = 9  # square points
_BOW = 0.16  # of a picture's side: how far a thread is bent, so that those along one row do not hide each other
_LABEL_PADDING = 1.0  # points
_LABEL_HEIGHT = (SMALL + 3 * _LABEL_PADDING) / POINTS_PER_INCH
_NARROWEST_WITH_BOX_NAMES = 1.4  # inches
_WIDEST_LABEL = 0.8  # of the picture; a label that would hide more of it is left out


class Place(NamedTuple):
    """Of a picture in the figure, in inches."""

    left: float
    top: float
    width: float
    height: float

    def transform(self, axes: Axes) -> Transform:
        """From shares of the picture's width and height."""
        return Affine2D().scale(self.width, self.height).translate(self.left, self.top) + axes.transData

    def centre_of(self, cell: int, grid: Grid) -> tuple[float, float]:
        rows, columns = grid
        row, column = divmod(cell, columns)
        return self.left + self.width * (column + 0.5) / columns, self.top + self.height * (row + 0.5) / rows


def draw_cells(axes: Axes, entry: LegendEntry, cells: Cells, place: Place) -> None:
    rows, columns = cells.shape
    transform = Affine2D().scale(1 / columns, 1 / rows) + place.transform(axes)
    kind, colour = entry["key"], entry["colour"]
    if kind == "hidden":
        area = _rectangles(_runs(cells))
        axes.add_artist(PathPatch(area, transform=transform, fc=_VEIL, ec=colour, lw=0, hatch="//////", gid=kind))
    else:
        draw_outline(axes, _border(cells), transform, colour, kind)


def draw_boxes(axes: Axes, boxes: Sequence[TrueBox], place: Place) -> None:
    for box in boxes:
        left, top, right, bottom = np.clip(box["box"], 0, 1).tolist()
        colour = box.get("colour", MARKS["box"]["colour"])
        draw_outline(axes, _rectangles([(left, top, right, bottom)]), place.transform(axes), colour, "box")
        if box["label"] and place.width >= _NARROWEST_WITH_BOX_NAMES:
            draw_label(axes, Label(text=box["label"], x=left, y=top + _LABEL_HEIGHT / 2 / place.height), place)


def draw_threads(axes: Axes, overlay: Overlay, before: Place, after: Place) -> None:
    grid = grid_of(overlay.layers[0][0])
    is_stacked = after.top >= before.top + before.height
    for first, second, colour in overlay.threads:
        start, end = before.centre_of(first, grid), after.centre_of(second, grid)
        x, y = np.mean([start, end], axis=0)
        if is_stacked:
            bend = (max(x - _BOW * before.width, before.left), y)
        else:
            bend = (x, max(y - _BOW * before.height, before.top))
        thread = Path([start, bend, end], [Path.MOVETO, Path.CURVE3, Path.CURVE3])
        draw_outline(axes, thread, axes.transData, colour, "thread")
        axes.scatter([start[0], end[0]], [start[1], end[1]], s=_THREAD_END, color=colour, linewidths=0, zorder=2)


def draw_label(axes: Axes, label: Label, place: Place) -> None:
    """It stays inside its picture."""
    text = label["text"]
    width = width_of(text, SMALL, False) + 2 * _LABEL_PADDING / POINTS_PER_INCH
    if width > _WIDEST_LABEL * place.width:
        return
    middle = min(max(label["y"] * place.height, _LABEL_HEIGHT / 2), place.height - _LABEL_HEIGHT / 2)
    axes.text(
        place.left + label["x"] * (place.width - width) + width / 2,
        place.top + middle,
        text,
        fontproperties=font_for(text, SMALL, False),
        color="black" if "colour" in label else "white",
        ha="center",
        va="center",
        bbox={"facecolor": label.get("colour", "#121118d0"), "linewidth": 0, "pad": _LABEL_PADDING},
        parse_math=False,
        gid="label",
    )


def draw_outline(axes: Axes, path: Path, transform: Transform, colour: str, kind: str) -> None:
    is_dashed = kind == "box"
    width = _LINE_WIDTHS.get(kind, _USUAL_LINE_WIDTH)
    halo = PathPatch(path, transform=transform, fill=False, ec="black", alpha=0.5, lw=width + _HALO)
    line = PathPatch(path, transform=transform, fill=False, ec=colour, lw=width, gid=kind)
    line.set_linestyle("--" if is_dashed else "-")
    for patch in (halo, line):
        patch.set_capstyle("butt" if is_dashed else "round")  # closes the corners between a border's edges
        patch.set_joinstyle("round")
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
