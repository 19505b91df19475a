"""Draws a finished layout with Matplotlib."""

import io
import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.transforms import Affine2D, Transform
from PIL import Image

from captioning.core.grid import Array, Box, Grid, grid_of
from captioning.figures.blocks import Block, Mask, Overlay, Panel, Swatch, Text
from captioning.figures.layout import MARGIN, WIDTHS
from captioning.figures.options import FigureOptions
from captioning.figures.styles import MARKS, SPOTLIGHT_LEVEL, SPOTLIGHT_LINE, SPOTLIGHT_SHADE, STEPS, LegendEntry, Scale
from captioning.figures.text import POINTS_PER_INCH, SMALL, font_for, width_of
from captioning.figures.views import Label, TrueBox

DPI = 300  # of a PNG, and of the pictures inside an SVG or a PDF
_NOTEBOOK_DPI = 130
_BASELINE = 0.76  # of a line's height, from its top
_HIGHLIGHT = {"linewidth": 0, "pad": 0.5, "alpha": 0.5}  # pale, so that a blue or red word can be read on it
_BACKDROP = "#a0a0a0"  # what a colour bar and a swatch are drawn over
_SETTINGS: dict[Any, Any] = {
    "svg.fonttype": "none",  # real text
    "pdf.fonttype": 42,  # TrueType; publishers refuse Type 3
    "text.hinting": "none",  # so that text is as wide in a PNG as it was measured
    "image.composite_image": False,
    "hatch.linewidth": 0.5,
    # A user's own Matplotlib settings must not change the size or send captions through TeX.
    "savefig.bbox": None,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "text.usetex": False,
}
_lock = threading.RLock()

_RING_SAMPLES = 112  # along a side; one for each pixel would make a large PDF
_DOT = 0.25  # of a cell's width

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


@contextmanager
def paper_settings() -> Iterator[None]:
    """One thread at a time, because all threads share Matplotlib's settings and fonts."""
    font_log = logging.getLogger("matplotlib.font_manager")
    with _lock, matplotlib.rc_context(_SETTINGS):
        level = font_log.level
        font_log.setLevel(logging.ERROR)  # it warns whenever a fallback font has no bold face
        try:
            yield
        finally:
            font_log.setLevel(level)


class PaperFigure(Figure):
    """Saved with real text, and shown by a notebook without pyplot."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        options.setdefault("dpi", DPI)
        with paper_settings():
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=_NOTEBOOK_DPI)
        return buffer.getvalue()


def drawn(layout: Block, options: FigureOptions) -> Figure:
    """It has one Axes, whose units are inches from the top-left corner."""
    width, height = WIDTHS[options.width], layout.height + 2 * MARGIN
    figure = PaperFigure(figsize=(width, height), facecolor="white")
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0), autoscale_on=False)
    axes.set_axis_off()
    last_place = Place(0, 0, 0, 0)
    for left, top, block in layout.centred(width).leaves(top=MARGIN):
        content, place = block.content, Place(left, top, block.width, block.height)
        if isinstance(content, Text):
            _draw_text(axes, content, place)
        elif isinstance(content, Panel):
            _draw_panel(axes, content, place, options.opacity)
            if content.overlay and content.overlay.side == 1:  # the last picture was its before
                draw_threads(axes, content.overlay, last_place, place)
            last_place = place
        elif content is not None:
            _draw_sample(axes, content, place)
    for number, artist in enumerate(axes.get_children()):
        if name := artist.get_gid():
            artist.set_gid(f"{name}-{number}")  # an SVG may hold each id once
    return figure


def _draw_text(axes: Axes, text: Text, place: Place) -> None:
    axes.text(
        place.left,
        place.top + _BASELINE * place.height,
        text.text,
        fontproperties=font_for(text.text, text.size, text.bold),
        color=text.color,
        bbox={"facecolor": text.highlight, **_HIGHLIGHT} if text.highlight else None,
        parse_math=False,
        gid=text.name,
    )


def _draw_sample(axes: Axes, sample: Swatch | Scale, place: Place) -> None:
    if isinstance(sample, Scale):
        backdrop = Image.new("RGB", (len(STEPS), 1), _BACKDROP)
        _draw_picture(axes, covered(backdrop, sample.rgba(STEPS[None]), opacity=1), place, "colour-bar")
        return
    entry = sample.entry
    if entry["key"] == "line":
        draw_outline(axes, Path.circle((0.5, 0.5), 0.42), place.transform(axes), entry["colour"], "line-key")
        return
    _draw_picture(axes, Image.new("RGB", (1, 1), _BACKDROP), place)
    if entry["key"] == "box":
        draw_boxes(axes, [TrueBox(box=(0, 0, 1, 1), label="")], place)
    else:
        draw_cells(axes, entry, np.ones((1, 1), bool), place)


def _draw_panel(axes: Axes, panel: Panel, place: Place, opacity: float) -> None:
    pixels = (round(place.width * DPI), round(place.height * DPI))
    picture = panel.picture.resize(pixels, Image.Resampling.BICUBIC)
    _draw_picture(axes, painted(picture, panel.overlay, opacity) if panel.overlay else picture, place, "picture")
    if panel.overlay:
        draw_dots(axes, panel.overlay, place)
        draw_rings(axes, panel.overlay, place)
    for entry, cells in panel.marks:
        draw_cells(axes, entry, cells, place)
    draw_boxes(axes, panel.boxes, place)
    for label in panel.labels:
        draw_label(axes, label, place)


def _draw_picture(axes: Axes, picture: Image.Image, place: Place, name: str = "sample") -> None:
    """Parts bear names, so that they can be found in an SVG."""
    extent = (place.left, place.left + place.width, place.top + place.height, place.top)
    axes.imshow(np.asarray(picture), extent=extent, origin="upper", aspect="auto", interpolation="none", gid=name)


# Maps


def painted(picture: Image.Image, overlay: Overlay, opacity: float) -> Image.Image:
    paint = overlay.look["paint"]
    if paint == "line":
        return picture
    # Values are blended before they are coloured, so that every colour shown is on the colour bar.
    resampling = Image.Resampling.NEAREST if paint == "cells" else Image.Resampling.BICUBIC
    fields = np.stack([_resized(positions, picture.size, resampling) for positions, _ in overlay.layers])
    highest = fields.max(0).clip(0, 1)

    rgba = np.zeros((*highest.shape, 4), np.float32)
    if paint == "spotlight":
        brightest = min(overlay.peak, SPOTLIGHT_LEVEL)  # so that a map that singles out nothing leaves the picture bare
        rgba[..., 3] = SPOTLIGHT_SHADE * np.clip((brightest - highest) / SPOTLIGHT_LEVEL, 0, 1)
    if tint := overlay.look.get("tint"):
        colours = np.array([to_rgb(colour) for _, colour in overlay.layers], np.float32)
        is_tinted = highest > (SPOTLIGHT_LEVEL if paint == "spotlight" else 0)
        rgba[is_tinted, :3] = colours[fields.argmax(0)[is_tinted]]
        rgba[is_tinted, 3] = tint if paint == "spotlight" else tint * highest[is_tinted]
    elif paint != "spotlight":
        rgba = overlay.scale.rgba(highest)
    return covered(picture, rgba, opacity)


def covered(picture: Image.Image, rgba: Array, opacity: float) -> Image.Image:
    cover = opacity * rgba[..., 3:]
    blended = (1 - cover) * np.asarray(picture, np.float32) + cover * 255 * rgba[..., :3]
    return Image.fromarray(blended.round().astype(np.uint8))


def draw_rings(axes: Axes, overlay: Overlay, place: Place) -> None:
    if overlay.look["paint"] not in ("spotlight", "line"):
        return
    # A sample more at each edge, so that a line runs on to it.
    shares = np.concatenate([[0], (np.arange(_RING_SAMPLES) + 0.5) / _RING_SAMPLES, [1]])
    for positions, colour in overlay.layers:
        field = np.pad(_resized(positions, (_RING_SAMPLES, _RING_SAMPLES), Image.Resampling.BICUBIC), 1, mode="edge")
        if field.min() < SPOTLIGHT_LEVEL < field.max():
            contours = axes.contour(shares, shares, field, [SPOTLIGHT_LEVEL])
            (ring,) = contours.get_paths()
            contours.remove()  # its path is drawn like every other line
            draw_outline(axes, ring, place.transform(axes), colour or SPOTLIGHT_LINE, "ring")


def draw_dots(axes: Axes, overlay: Overlay, place: Place) -> None:
    if not overlay.dots:
        return
    grid = grid_of(overlay.layers[0][0])
    x, y = np.transpose([place.centre_of((before, after)[overlay.side], grid) for before, after, _ in overlay.dots])
    diameter = _DOT * POINTS_PER_INCH * min(place.height / grid[0], place.width / grid[1])
    axes.scatter(x, y, s=diameter**2, c=[colour for _, _, colour in overlay.dots], linewidths=0, gid="dots")


def _resized(positions: Array, size: tuple[int, int], resampling: Image.Resampling) -> Array:
    return np.asarray(Image.fromarray(positions).resize(size, resampling))


# Lines and labels, which stay sharp in an SVG or a PDF


def draw_cells(axes: Axes, entry: LegendEntry, cells: Mask, place: Place) -> None:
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


def _runs(cells: Mask) -> list[Box]:
    """A box, measured in cells, for each unbroken stretch of a row."""
    steps = np.diff(np.pad(cells, ((0, 0), (1, 1))).astype(np.int8), axis=1)
    starts, stops = np.argwhere(steps == 1), np.argwhere(steps == -1)
    return [(left, row, right, row + 1) for (row, left), (_, right) in zip(starts, stops, strict=True)]


def _rectangles(boxes: Sequence[Box]) -> Path:
    corners = [[(left, top), (right, top), (right, bottom), (left, bottom)] for left, top, right, bottom in boxes]
    return Path.make_compound_path_from_polys(np.array(corners, float))


def _border(cells: Mask) -> Path:
    """The edges between chosen cells and the others, measured in cells."""
    padded = np.pad(cells, 1)
    upright = np.argwhere(padded[1:-1, 1:] != padded[1:-1, :-1])
    level = np.argwhere(padded[1:, 1:-1] != padded[:-1, 1:-1])
    edges = [[(x, y), (x, y + 1)] for y, x in upright] + [[(x, y), (x + 1, y)] for y, x in level]
    return Path(np.array(edges, float).reshape(-1, 2), [Path.MOVETO, Path.LINETO] * len(edges))
