"""A Matplotlib figure laid out in inches from its top-left corner, and saved at the size of what was drawn."""

import io
import threading
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Rectangle
from matplotlib.textpath import TextToPath
from matplotlib.transforms import Bbox
from numpy.typing import NDArray
from PIL import Image

from captioning.core.errors import InputError
from captioning.core.grid import Array, Box
from captioning.views.scales import RIGHT, STEPS, WRONG, Scale

FORMATS = ("png", "svg", "pdf")
LINE = 0.17  # inches from one line of text to the next
_CANVAS = 100  # inches; only a reference, since the saved part is cut to fit
_REAL_TEXT = {"svg.fonttype": "none", "pdf.fonttype": 42}
# Matplotlib's settings and fonts are shared by all threads.
drawing = threading.RLock()


@dataclass(frozen=True)
class Style:
    opacity: float = 0.6
    smooth: bool = True
    boxes: bool = False  # the true ones, where known


class PaperFigure(Figure):
    """Saved with real text, and shown by a notebook without pyplot."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with matplotlib.rc_context(_REAL_TEXT), warnings.catch_warnings():  # type: ignore[arg-type]
            warnings.filterwarnings("ignore", "Glyph .* missing")
            options.setdefault("dpi", 200)
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=120)
        return buffer.getvalue()


class Sheet:
    def __init__(self, style: Style) -> None:
        self.figure, self.style = PaperFigure(figsize=(_CANVAS, _CANVAS)), style
        self.right = self.bottom = 0.0

    def _claim(self, x: float, y: float, width: float, height: float) -> tuple[float, float, float, float]:
        self.right, self.bottom = max(self.right, x + width), max(self.bottom, y + height)
        return x / _CANVAS, 1 - (y + height) / _CANVAS, width / _CANVAS, height / _CANVAS

    def picture(
        self,
        picture: Image.Image,
        place: tuple[float, float, float, float],
        overlay: tuple[Array, Scale] | None = None,
        boxes: Sequence[Box] = (),
        outlined: NDArray[np.bool_] | None = None,
    ) -> None:
        """Fitted into `place` (x, y, width, height). The map is stretched over exactly the whole picture."""
        axes = self.figure.add_axes(self._claim(*place))
        axes.set_axis_off()
        drawn = np.asarray(picture, np.float32)
        if overlay:
            resampling = Image.Resampling.BILINEAR if self.style.smooth else Image.Resampling.NEAREST
            positions = Image.fromarray(overlay[1].positions(overlay[0])).resize(picture.size, resampling)
            rgba = overlay[1].rgba(np.asarray(positions))
            drawn += self.style.opacity * rgba[..., 3:] * (255 * rgba[..., :3] - drawn)
        aspect = picture.height / picture.width
        axes.imshow(drawn.round().astype(np.uint8), extent=(0, 1, 1, 0), aspect=aspect, interpolation="none")
        cells = [] if outlined is None else _cell_boxes(outlined)
        for color, found in (("#5eead4", boxes if self.style.boxes else ()), ("white", cells)):
            for left, top, right, bottom in found:
                axes.add_patch(Rectangle((left, top), right - left, bottom - top, fill=False, ec=color, lw=0.7))

    def text(self, text: str, x: float, y: float, *, size: float = 9, color: str = "black", bold: bool = False) -> None:
        """`y` is the top of the line. A dollar sign stays a dollar sign."""
        left, bottom, _, _ = self._claim(x, y, _width(text, size, bold), LINE)
        weight = "bold" if bold else "normal"
        text = "".join(letter if letter.isprintable() else " " for letter in text)
        self.figure.text(left, bottom + 0.04 / _CANVAS, text, size=size, color=color, weight=weight, parse_math=False)

    def upright(self, text: str, x: float, middle: float) -> None:
        position = (x / _CANVAS, 1 - middle / _CANVAS)
        self.figure.text(*position, text, size=8.5, rotation=90, ha="left", va="center", parse_math=False)

    def caption(
        self, label: str, words: Sequence[str], marks: Sequence[bool | None], x: float, y: float, width: float
    ) -> float:
        """Wrapped, with right words blue and wrong ones red and bold. Returns where the next line starts."""
        pieces = [(word, "black", True) for word in f"{label}:".split() if label]
        for word, mark in zip(words, marks or [None] * len(words), strict=True):
            pieces.append((word, {True: RIGHT, False: WRONG, None: "black"}[mark], mark is False))
        across, runs = 0.0, list[tuple[str, float, float, str, bool]]()
        for word, color, bold in pieces:
            if across and across + _width(word, 9, bold) > width:
                across, y = 0.0, y + LINE
            if runs and runs[-1][2:] == (y, color, bold):  # one text object, so that an SVG can be searched and edited
                word, across = f"{runs[-1][0]} {word}", runs.pop()[1]
            runs.append((word, across, y, color, bold))
            across += _width(word, 9, bold) + 0.05
        for word, across, top, color, bold in runs:
            self.text(word, x + across, top, color=color, bold=bold)
        return y + LINE

    def colour_bar(self, scale: Scale, x: float, y: float) -> None:
        axes = self.figure.add_axes(self._claim(x + 0.15, y, 1.8, 0.09))
        axes.set_facecolor("#a0a0a0")
        axes.imshow(scale.rgba(STEPS[None]), aspect="auto", extent=(0, 1, 0, 1), interpolation="bilinear")
        axes.set_xticks(np.linspace(0, 1, len(scale.ticks)), scale.ticks, size=7)
        axes.set_yticks([])
        axes.tick_params(length=2, pad=1)
        self.text(scale.label, x + 2.15, y - 0.03, size=8)
        self._claim(x, y, 0, 0.25)

    def finished(self) -> Figure:
        # Shrink the canvas to what was drawn: a renderer would allocate all of it.
        width, height = self.right + 0.16, self.bottom + 0.16
        scale = np.array([_CANVAS / width, _CANVAS / height])

        def moved(points: np.typing.ArrayLike) -> np.typing.NDArray[np.float64]:
            return np.asarray((np.asarray(points) - (0, 1)) * scale + (0.08 / width, 1 - 0.08 / height))

        self.figure.set_size_inches(width, height)
        for axes in self.figure.axes:
            axes.set_position(Bbox(moved(axes.get_position(original=True).get_points())))
        for text in self.figure.texts:
            text.set_position(tuple(moved(text.get_position())))
        return self.figure


def saved(figure: Figure, file_format: str) -> bytes:
    if file_format not in FORMATS:
        raise InputError(f"A figure is saved as {', '.join(FORMATS)}, not {file_format!r}.")
    buffer = io.BytesIO()
    figure.savefig(buffer, format=file_format)
    return buffer.getvalue()


def _cell_boxes(chosen: NDArray[np.bool_]) -> list[Box]:
    rows, columns = chosen.shape
    return [(c / columns, r / rows, (c + 1) / columns, (r + 1) / rows) for r, c in np.argwhere(chosen)]


def _width(text: str, size: float, bold: bool) -> float:
    font = FontProperties(size=size, weight="bold" if bold else "normal")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return float(TextToPath().get_text_width_height_descent(text, font, ismath=False)[0]) / 72
