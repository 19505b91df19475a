"""Writes a thing's name beside its ring, as the page does."""

from matplotlib.axes import Axes

from captioning.views.clauses import Anchor
from captioning.views.figures.fonts import POINTS_PER_INCH, font_for, width_of
from captioning.views.figures.text import SMALL

_PADDING = 1.0  # points
_WIDEST = 0.8  # of the picture; a label that would hide more of it is left out
_HEIGHT = (SMALL + 3 * _PADDING) / POINTS_PER_INCH


def draw_label(axes: Axes, name: str, anchor: Anchor, place: tuple[float, float, float, float]) -> None:
    """`place` is the picture's left, top, width and height, in inches. The label stays inside it."""
    left, top, width, height = place
    own_width = width_of(name, SMALL, False) + 2 * _PADDING / POINTS_PER_INCH
    if own_width > _WIDEST * width:
        return
    middle = anchor["y"] * height + (-_HEIGHT if anchor["isAbove"] else _HEIGHT) / 2
    axes.text(
        left + _inside(anchor["x"] * width, own_width, width),
        top + _inside(middle, _HEIGHT, height),
        name,
        fontproperties=font_for(name, SMALL, False),
        color="white",
        ha="center",
        va="center",
        bbox={"facecolor": "black", "alpha": 0.8, "linewidth": 0, "pad": _PADDING},
        parse_math=False,
    )


def _inside(middle: float, extent: float, room: float) -> float:
    return min(max(middle, extent / 2), room - extent / 2)
