"""Paints a view's maps onto a picture, and draws their rings."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from PIL import Image

from captioning.core.grid import Array, grid_of
from captioning.figures.blocks import Overlay
from captioning.figures.fonts import POINTS_PER_INCH
from captioning.figures.marks import Place, draw_outline
from captioning.figures.views.scales import SPOTLIGHT_LEVEL, SPOTLIGHT_LINE, SPOTLIGHT_SHADE

_RING_SAMPLES = 112  # along a side; one for each pixel would make a large PDF
_DOT = 0.25  # of a cell's width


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
