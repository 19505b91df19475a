"""The strip under a figure. It explains the colours and marks that the figure uses, and no others."""

from collections.abc import Sequence

from captioning.core.explanation import DERIVED, Explanation
from captioning.views.figure_options import FigureOptions
from captioning.views.figures.blocks import Block, Mark, Panel, Swatch, Text, beside, stacked
from captioning.views.figures.captions import marked
from captioning.views.figures.text import GREY, SMALL, one_line, paragraph, words_in
from captioning.views.scales import RIGHT, WRONG, Scale

_MARK_NAMES: dict[Mark, str] = {"hidden": "hidden", "painted": "painted", "drawn": "noise added", "box": "true box"}
_BAR_WIDTH = 0.9  # inches, as below
_SAMPLE_HEIGHT = 0.1
_LABEL_GAP = 0.05
_ENTRY_GAP = 0.18
_ROW_GAP = 0.03


def legend_of(body: Block, width: float, options: FigureOptions, notes: Sequence[str] = ()) -> Block:
    contents = [leaf.content for _, _, leaf in body.leaves()]
    panels = [content for content in contents if isinstance(content, Panel)]
    scales = dict.fromkeys(panel.overlay[1] for panel in panels if panel.overlay)
    marks = {mark for panel in panels for mark, _ in panel.cells} | {"box" for panel in panels if panel.boxes}
    colors = {content.color for content in contents if isinstance(content, Text)}

    entries = [_key_to(scale, options) for scale in scales]
    for mark, name in _MARK_NAMES.items():
        if mark in marks:
            entries.append(beside([Block(_SAMPLE_HEIGHT, _SAMPLE_HEIGHT, Swatch(mark)), _label(name)], _LABEL_GAP))
    if colors & {RIGHT, WRONG}:
        key = [*words_in("words:", SMALL, GREY), *marked("right", True, SMALL), *marked("wrong", False, SMALL)]
        entries.append(one_line(key))
    methods = dict.fromkeys(panel.method for panel in panels if panel.method)
    entries += [paragraph(words_in(method, SMALL, GREY), width) for method in methods]
    return _flowed(entries + [_label(note) for note in notes], width)


def method_of(seen: Explanation) -> str:
    """A reader must not take a derived map for one that the caption was read from."""
    return f"Maps of {seen.model}. {seen.map_method}" if seen.map_method.startswith(DERIVED) else ""


def _key_to(scale: Scale, options: FigureOptions) -> Block:
    if options.spotlight and not scale.is_signed:
        return _label(f"inside the line: {scale.label}, above {scale.ticks[len(scale.ticks) // 2]}")
    return _colour_bar(scale)


def _colour_bar(scale: Scale) -> Block:
    """The outer ticks are set flush with the bar's ends, so that they stay inside the figure."""
    children = [(0.0, 0.0, Block(_BAR_WIDTH, _SAMPLE_HEIGHT, scale))]
    for n, tick in enumerate(map(_label, scale.ticks)):
        along = n / (len(scale.ticks) - 1)
        children.append((along * (_BAR_WIDTH - tick.width), _SAMPLE_HEIGHT + _ROW_GAP / 2, tick))
    height = max(top + child.height for _, top, child in children)
    return beside([Block(_BAR_WIDTH, height, children=children), _label(scale.label)], _LABEL_GAP)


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
