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
from matplotlib.transforms import Affine2D
from PIL import Image

from captioning.core.grid import Array
from captioning.views.figure_options import FigureOptions
from captioning.views.figures import spotlight
from captioning.views.figures.blocks import Block, Panel, Swatch, Text
from captioning.views.figures.fonts import font_for
from captioning.views.figures.labels import draw_label
from captioning.views.figures.marks import draw_boxes, draw_cells
from captioning.views.figures.page import MARGIN, WIDTHS
from captioning.views.scales import STEPS, Scale

DPI = 300  # of a PNG, and of the pictures inside an SVG or a PDF
_NOTEBOOK_DPI = 130
_BASELINE = 0.76  # of a line's height, from its top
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
    for left, top, block in layout.centred(width).leaves(top=MARGIN):
        content = block.content
        if isinstance(content, Text):
            font = font_for(content.text, content.size, content.bold)
            baseline = top + _BASELINE * block.height
            axes.text(left, baseline, content.text, fontproperties=font, color=content.color, parse_math=False)
        elif content is not None:
            _draw_panel(axes, _as_panel(content), (left, top, block.width, block.height), options)
    return figure


def _as_panel(content: Panel | Swatch | Scale) -> Panel:
    if isinstance(content, Panel):
        return content
    if isinstance(content, Scale):
        backdrop = Image.new("RGB", (len(STEPS), 1), _BACKDROP)
        return Panel(_overlaid(backdrop, content.rgba(STEPS[None]), opacity=1))
    backdrop = Image.new("RGB", (1, 1), _BACKDROP)
    if content.mark == "box":
        return Panel(backdrop, boxes=[(0, 0, 1, 1)])
    return Panel(backdrop, cells=[(content.mark, np.ones((1, 1), bool))])


def _draw_panel(axes: Axes, panel: Panel, place: tuple[float, float, float, float], options: FigureOptions) -> None:
    left, top, width, height = place
    pixels = (round(width * DPI), round(height * DPI))
    picture = panel.picture.resize(pixels, Image.Resampling.BICUBIC)
    extent = (left, left + width, top + height, top)
    if panel.overlay and options.spotlight and not panel.overlay[1].is_signed:
        values, scale = panel.overlay
        places = scale.positions(values)
        picture = spotlight.dimmed(picture, places, panel.peak or places.max(), options.opacity)
        spotlight.draw_line(axes, places, extent)
    elif panel.overlay:
        values, scale = panel.overlay
        # Values are blended before they are coloured, so that every colour shown is on the colour bar.
        resampling = Image.Resampling.BILINEAR if options.smooth else Image.Resampling.NEAREST
        positions = Image.fromarray(scale.positions(values)).resize(pixels, resampling)
        picture = _overlaid(picture, scale.rgba(np.asarray(positions)), options.opacity)
    axes.imshow(np.asarray(picture), extent=extent, origin="upper", aspect="auto", interpolation="none")

    onto_picture = Affine2D().scale(width, height).translate(left, top) + axes.transData
    for mark, cells in panel.cells:
        draw_cells(axes, mark, cells, onto_picture)
    if panel.boxes:
        draw_boxes(axes, panel.boxes, onto_picture)
    for name, anchor in panel.labels:
        draw_label(axes, name, anchor, place)


def _overlaid(picture: Image.Image, rgba: Array, opacity: float) -> Image.Image:
    under = np.asarray(picture, np.float32)
    cover = opacity * rgba[..., 3:]
    blended = (1 - cover) * under + cover * 255 * rgba[..., :3]
    return Image.fromarray(blended.round().astype(np.uint8))
