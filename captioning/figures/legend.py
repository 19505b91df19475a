"""The strip under a figure. It explains the colours and marks that the figure uses, and no others."""

from collections.abc import Sequence
from dataclasses import replace

from captioning.figures.blocks import Block, Panel, Swatch, Text, beside, stacked
from captioning.figures.captions import marked
from captioning.figures.text import GREY, SMALL, one_line, paragraph, words_in
from captioning.figures.views.legends import LegendEntry
from captioning.figures.views.scales import RIGHT, SCALES, WRONG, Scale

_BAR_WIDTH = 0.9  # inches, as below
_SAMPLE_HEIGHT = 0.1
_LABEL_GAP = 0.05
_ENTRY_GAP = 0.18
_ROW_GAP = 0.03


def legend_of(body: Block, width: float) -> Block:
    contents = [leaf.content for _, _, leaf in body.leaves()]
    needed = [owned for content in contents if isinstance(content, Panel) for owned in content.legend]
    models = {title for title, _ in needed}
    entries = []
    for text, entry in {entry["text"]: entry for _, entry in needed}.items():
        owners = list(dict.fromkeys(title for title, other in needed if other["text"] == text))
        is_of_all = len(owners) == len(models)
        entries.append(_entry(entry, text if is_of_all else f"{', '.join(owners)}: {text}", width))
    if {content.color for content in contents if isinstance(content, Text)} & {RIGHT, WRONG}:
        key = [*words_in("words:", SMALL, GREY), *marked("right", True, SMALL), *marked("wrong", False, SMALL)]
        entries.append(one_line(key))
    return _flowed(entries, width)


def _entry(entry: LegendEntry, text: str, width: float) -> Block:
    words = [replace(word, name="legend") for word in words_in(text, SMALL, GREY)]
    if not entry["key"]:
        return paragraph(words, width)
    if entry["key"] == "bar":
        sample = _colour_bar(SCALES[entry["scale"]])
    else:
        sample = Block(_SAMPLE_HEIGHT, _SAMPLE_HEIGHT, Swatch(entry))
    return beside([sample, paragraph(words, width - sample.width - _LABEL_GAP)], _LABEL_GAP)


def _colour_bar(scale: Scale) -> Block:
    """The outer ticks are set flush with the bar's ends, so that they stay inside the figure."""
    children = [(0.0, 0.0, Block(_BAR_WIDTH, _SAMPLE_HEIGHT, scale))]
    for n, tick in enumerate(map(_label, scale.ticks)):
        along = n / (len(scale.ticks) - 1)
        children.append((along * (_BAR_WIDTH - tick.width), _SAMPLE_HEIGHT + _ROW_GAP / 2, tick))
    height = max(top + child.height for _, top, child in children)
    return Block(_BAR_WIDTH, height, children=children)


def _label(text: str) -> Block:
    return one_line(words_in(text, SMALL, GREY))


def _flowed(entries: Sequence[Block], width: float) -> Block:
    """Each entry goes in the first row that has room for it."""
    rows: list[list[Block]] = []
    for entry in entries:
        with_room = [row for row in rows if beside([*row, entry], _ENTRY_GAP).width <= width]
        if with_room:
            with_room[0].append(entry)
        else:
            rows.append([entry])
    return stacked((beside(row, _ENTRY_GAP) for row in rows), _ROW_GAP)
