"""The parts of a figure, and ways to set them together. Lengths are inches, and y runs down from the top."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from captioning.core.grid import Array
from captioning.figures.changes import Match
from captioning.figures.styles import LegendEntry, Look, Scale
from captioning.figures.views import Label, TrueBox

Mask = NDArray[np.bool_]  # [rows, columns]


@dataclass(frozen=True)
class Text:
    """Part of one line. Its block is as tall as the line."""

    text: str
    size: float  # points
    color: str = "black"
    bold: bool = False
    highlight: str = ""  # the colour behind it
    name: str = "text"  # of its group in an SVG


@dataclass(frozen=True, eq=False)
class Overlay:
    """A view's layers on one picture."""

    layers: Sequence[tuple[Array, str]]  # each one's places on the scale, from 0 to 1, and its own colour or ""
    scale: Scale
    look: Look
    peak: float  # the highest place in both pictures of a pair, to dim them alike
    side: int  # 0 is a photo or before, and 1 is after
    dots: Sequence[Match] = ()
    threads: Sequence[Match] = ()


@dataclass(frozen=True, eq=False)
class Panel:
    """A picture with what is drawn over it. Maps and cells are stretched over exactly the whole picture."""

    picture: Image.Image
    overlay: Overlay | None = None
    marks: Sequence[tuple[LegendEntry, Mask]] = ()
    boxes: Sequence[TrueBox] = ()
    labels: Sequence[Label] = ()
    legend: Sequence[tuple[str, LegendEntry]] = ()  # what it needs explained, each with its model's title

    @property
    def aspect(self) -> float:
        return self.picture.width / self.picture.height


@dataclass(frozen=True)
class Swatch:
    """A sample of a line or a mark, for the legend."""

    entry: LegendEntry


Content = Text | Panel | Swatch | Scale  # a scale is drawn as its colour bar


@dataclass(frozen=True)
class Block:
    width: float = 0
    height: float = 0
    content: Content | None = None
    children: Sequence[tuple[float, float, "Block"]] = ()  # each with its left and top

    def leaves(self, left: float = 0, top: float = 0) -> Iterator[tuple[float, float, "Block"]]:
        """The blocks that have content, each with its left and top."""
        if self.content is not None:
            yield left, top, self
        for x, y, child in self.children:
            yield from child.leaves(left + x, top + y)

    def widened(self, width: float) -> "Block":
        return Block(width, self.height, children=[(0, 0, self)])

    def centred(self, width: float) -> "Block":
        return Block(width, self.height, children=[((width - self.width) / 2, 0, self)])

    def panels(self) -> list[tuple[float, float, "Block"]]:
        return [(left, top, leaf) for left, top, leaf in self.leaves() if isinstance(leaf.content, Panel)]

    def at_bottom(self, height: float) -> "Block":
        return Block(self.width, height, children=[(0, height - self.height, self)])


def fitted(panel: Panel, width: float, height: float) -> Block:
    """As large as the room allows, in the picture's own shape."""
    width = min(width, height * panel.aspect)
    return Block(width, width / panel.aspect, panel)


def beside(blocks: Iterable[Block], gap: float = 0) -> Block:
    """Left to right, with their tops in line."""
    children = []
    right = -gap
    for block in blocks:
        children.append((right + gap, 0.0, block))
        right += gap + block.width
    height = max((block.height for _, _, block in children), default=0)
    return Block(max(right, 0), height, children=children)


def stacked(blocks: Iterable[Block], gap: float = 0) -> Block:
    """Top to bottom, with their left edges in line. An empty block takes no gap."""
    children = []
    bottom = -gap
    for block in blocks:
        if block.height:
            children.append((0.0, bottom + gap, block))
            bottom += gap + block.height
    width = max((block.width for _, _, block in children), default=0)
    return Block(width, max(bottom, 0), children=children)


def table(columns: Sequence[Sequence[Block]], column_gap: float, row_gap: float = 0) -> Block:
    """Columns of equally many blocks, in which each row starts at one height."""
    widths = [max(block.width for block in column) for column in columns]
    rows = []
    for row in zip(*columns, strict=True):
        rows.append(beside(map(Block.widened, row, widths), column_gap))
    return stacked(rows, row_gap)


def share(width: float, parts: int, gap: float) -> float:
    """The width of each of some equal parts that have gaps between them."""
    return (width - gap * (parts - 1)) / parts
