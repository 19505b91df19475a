"""Draws a finished layout with Matplotlib."""

import io
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.path import Path
from PIL import Image

from captioning.figures.blocks import Block, Panel, Swatch, Text
from captioning.figures.fonts import font_for
from captioning.figures.marks import Place, draw_boxes, draw_cells, draw_label, draw_outline, draw_threads
from captioning.figures.options import FigureOptions
from captioning.figures.overlays import covered, draw_dots, draw_rings, painted
from captioning.figures.page import MARGIN, WIDTHS
from captioning.figures.views.descriptions import TrueBox
from captioning.figures.views.scales import STEPS, Scale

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
