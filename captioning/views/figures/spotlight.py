"""A map as the page draws it by default: the picture is dimmed where the map is low, and a line rings the rest."""

import numpy as np
from matplotlib.axes import Axes
from PIL import Image

from captioning.core.grid import Array
from captioning.views.scales import SPOTLIGHT_LEVEL, SPOTLIGHT_LINE

_DIM = 0.75  # at an opacity of 1
_LINE_WIDTH = 0.9  # points
_LINE_SAMPLES = 120  # along a side; one for each pixel would make a large PDF


def dimmed(picture: Image.Image, positions: Array, peak: float, opacity: float) -> Image.Image:
    """`positions` are the cells' places on their scale, from 0 to 1, and `peak` is the whole map's highest."""
    brightest = min(peak, SPOTLIGHT_LEVEL)  # so that a map that singles out nothing leaves the picture bare
    shade = opacity * _DIM * np.clip((brightest - _blended(positions, picture.size)) / SPOTLIGHT_LEVEL, 0, 1)
    return Image.fromarray((np.asarray(picture) * (1 - shade[..., None])).round().astype(np.uint8))


def draw_line(axes: Axes, positions: Array, extent: tuple[float, float, float, float]) -> None:
    blended = _blended(positions, (_LINE_SAMPLES, _LINE_SAMPLES))
    if blended.min() < SPOTLIGHT_LEVEL < blended.max():
        axes.contour(
            blended, [SPOTLIGHT_LEVEL], colors=SPOTLIGHT_LINE, linewidths=_LINE_WIDTH, extent=extent, origin="upper"
        )


def _blended(positions: Array, size: tuple[int, int]) -> Array:
    return np.asarray(Image.fromarray(positions).resize(size, Image.Resampling.BICUBIC))
