"""Finds places for labels on a picture, clear of each other. Lengths are shares of the picture's width and height."""

from collections.abc import Iterable, Sequence

from captioning.core.grid import Box

# The size of a label on the smallest picture that is meant to bear one.
LABEL_HEIGHT = 0.1
_LETTER_WIDTH = 0.027
_PADDING = 0.05

Point = tuple[float, float]


def label_box(text: str, place: Point) -> Box:
    """A label is shifted left by as much of its own width as it lies across the picture, so it never pokes out."""
    x, y = place
    width = _PADDING + _LETTER_WIDTH * len(text)
    left = x * (1 - width)
    return left, y - LABEL_HEIGHT / 2, left + width, y + LABEL_HEIGHT / 2


def free_place(text: str, wishes: Iterable[Point], taken: Sequence[Box]) -> Point | None:
    """The first of the wishes at which the label covers nothing that is taken."""
    for x, y in wishes:
        inside = min(max(y, LABEL_HEIGHT / 2), 1 - LABEL_HEIGHT / 2)
        box = label_box(text, (x, inside))
        if not any(_overlap(box, other) for other in taken):
            return round(x, 3), round(inside, 3)
    return None


def _overlap(first: Box, second: Box) -> bool:
    slack = 0.002  # boxes that only touch do not overlap
    across = min(first[2], second[2]) - max(first[0], second[0])
    down = min(first[3], second[3]) - max(first[1], second[1])
    return across > slack and down > slack
