"""The room that a paper gives a figure, and which layouts are legible in it. Lengths are inches."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from captioning.core.errors import InputError
from captioning.figures.blocks import Block, stacked
from captioning.figures.legend import legend_of
from captioning.figures.options import FigureOptions

WIDTHS = {"one": 3.3, "two": 6.9}
PAGE_HEIGHT = 9.0
MARGIN = 0.02  # keeps outlines and letters clear of the edge
PICTURE_GAP = 0.03
CASE_GAP = 0.12
SHORTEST_SIDE = 0.3  # of a legible picture
SMALLEST_SIZE = 0.36  # likewise; a picture's size is the side of a square of the same area
COMFORTABLE_SIZE = 0.55
_CAPTION_ROOM = 0.7  # for the paper's own caption under the figure
_LEGEND_GAP = 0.09
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Layout:
    """One way to set the cases, with its legend."""

    block: Block
    columns: int  # of cases
    sizes: Sequence[float]  # of its pictures
    shortest_side: float

    @classmethod
    def of(cls, body: Block, columns: int, options: FigureOptions) -> "Layout":
        pictures = [leaf for _, _, leaf in body.panels()]
        return cls(
            stacked([body, legend_of(body, usable_width(options))], _LEGEND_GAP),
            columns,
            [math.sqrt(max(picture.width * picture.height, 0)) for picture in pictures],
            min(min(picture.width, picture.height) for picture in pictures),
        )

    @property
    def height(self) -> float:
        return self.block.height + 2 * MARGIN

    @property
    def is_legible(self) -> bool:
        return self.shortest_side >= SHORTEST_SIDE - _ROUNDING and min(self.sizes) >= SMALLEST_SIZE - _ROUNDING


def usable_width(options: FigureOptions) -> float:
    return WIDTHS[options.width] - 2 * MARGIN


def legible_width(aspect: float) -> float:
    """The least, for a picture whose width is `aspect` times its height."""
    return max(SHORTEST_SIDE, SHORTEST_SIDE * aspect, SMALLEST_SIZE * math.sqrt(aspect))


def chosen_columns(count: int, what: str, options: FigureOptions) -> int | None:
    """How many of `count` cases or tiles the user wants side by side. None leaves it open."""
    if options.columns and options.rows and options.columns * options.rows < count:
        raise InputError(
            f"{options.rows} × {options.columns} places cannot hold {count} {what}. Ask for more rows or columns."
        )
    if options.columns:
        return min(options.columns, count)  # empty columns would only shrink the others
    return math.ceil(count / options.rows) if options.rows else None


def fitting(layouts: Sequence[Layout], options: FigureOptions, remedies: Sequence[str]) -> list[Layout]:
    """Those that are legible on a page. If there are none, the error offers `remedies` for a figure too tall."""
    general = []
    if options.columns or options.rows:
        general.append("leave the rows and columns automatic")
    if options.width == "one":
        general.append("use the width of two columns")

    legible = [layout for layout in layouts if layout.is_legible]
    if not legible:
        advice = _one_of(general or ["crop the picture to a less extreme shape"])
        raise InputError(f"The figure's pictures would be too small to read. {advice}")
    on_a_page = [layout for layout in legible if layout.height <= PAGE_HEIGHT]
    if not on_a_page:
        height = math.ceil(10 * min(layout.height for layout in legible)) / 10
        advice = _one_of([*general, *remedies] or ["use a shorter caption"])
        raise InputError(f"The figure would be {height:g} inches tall, and a page has {PAGE_HEIGHT:g}. {advice}")
    return [layout for layout in on_a_page if layout.height <= PAGE_HEIGHT - _CAPTION_ROOM] or on_a_page


def ways_to_shorten(cases: int, models: int, has_reference: bool) -> list[str]:
    ways = {"draw fewer cases": cases > 1, "draw fewer models": models > 1, "leave out the truth": has_reference}
    return [way for way, helps in ways.items() if helps]


def _one_of(remedies: Sequence[str]) -> str:
    *others, last = remedies
    sentence = f"{', '.join(others)}, or {last}." if others else f"{last}."
    return sentence.capitalize()
