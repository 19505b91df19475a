"""Lays out pairs as M-VAM's Fig. 5 does: the pair, each model's maps, then the captions. Lengths are inches."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean

from more_itertools import chunked

from captioning.core.case import Case
from captioning.figures.blocks import Block, Panel, Text, beside, fitted, share, stacked, table
from captioning.figures.layout import (
    CASE_GAP,
    PARAGRAPH_GAP,
    PICTURE_GAP,
    Captions,
    Layout,
    chosen_columns,
    fitting,
    usable_width,
    ways_to_shorten,
)
from captioning.figures.options import FigureOptions
from captioning.figures.panels import answers_of, plain_panels
from captioning.figures.text import GREY, SMALL, one_line, paragraph, words_in

_USUAL_COLUMNS = {"one": 2, "two": 4}  # the most cases side by side, unless they only fit otherwise
_PICTURE_HEIGHTS = (2.8, 2.2, 1.7, 1.3, 1.0, 0.8, 0.7, 0.6, 0.5, 0.42, 0.35)  # the limits that are tried
_NARROWEST_STAGE = 2.0  # where a case's pair and maps stand in one line
_NARROWEST_TEXT = 1.5
_NARROWEST_SPAN = 0.4  # of the widest case in its row; a caption needs some room
_STAGE_GAP = 0.04  # sets a heading closer to its own pictures than to those above
_PANORAMA = 2.5  # width over height, from which before goes above after
_SIDES = ("Before", "After")


@dataclass(frozen=True)
class _Pair:
    panels: Sequence[Panel]
    maps: dict[str, list[Panel]]  # by the model's name; only of those that have maps
    headings: dict[str, list[Text]]  # likewise
    remarks: dict[str, list[Text]]  # likewise; they stand under the maps
    captions: Captions


def pairs_layout(cases: Sequence[Case], options: FigureOptions) -> Block:
    pairs = [_pair_of(case, options) for case in cases]
    models = list(dict.fromkeys(name for case in cases for name in case.records))
    chosen = chosen_columns(len(cases), "cases", options)
    layouts = [
        _layout(pairs, models, columns, height, options)
        for columns in ([chosen] if chosen else range(1, len(cases) + 1))
        for height in _PICTURE_HEIGHTS
    ]
    remedies = ways_to_shorten(len(cases), len(models), any(pair.captions.reference for pair in pairs))
    usual_rows = math.ceil(len(cases) / _USUAL_COLUMNS[options.width])
    usual_columns = math.ceil(len(cases) / usual_rows)

    def merit(layout: Layout) -> tuple[bool, float]:
        return layout.columns == usual_columns, sum(layout.sizes)

    return max(fitting(layouts, options, remedies), key=merit).block


def _pair_of(case: Case, options: FigureOptions) -> _Pair:
    answers = answers_of(case, options)
    maps, headings, remarks = {}, {}, {}
    for name, answer in answers.items():
        view = answer.chosen_view()
        if not view["layers"]:
            continue
        maps[name] = answer.panels(view)
        lacks_noise = options.view in ("perturbed", "difference") and options.view not in answer.described["views"]
        headings[name] = words_in(answer.title + (" (no noise)" if lacks_noise else ""), SMALL)
        remarks[name] = words_in(answer.remark(view), SMALL, GREY)
    return _Pair(plain_panels(case, answers, options), maps, headings, remarks, Captions.of(case, options, answers, {}))


def _layout(
    pairs: Sequence[_Pair], models: Sequence[str], columns: int, height: float, options: FigureOptions
) -> Layout:
    layout = _layout_up_to(pairs, models, columns, height, options)
    # Where the width holds some pictures lower than the others, all take that height.
    if len(pairs) == 1 or layout.has_one_height:
        return layout
    levelled = _layout_up_to(pairs, models, columns, layout.lowest_picture, options)
    return levelled if levelled.is_legible else layout


def _layout_up_to(
    pairs: Sequence[_Pair], models: Sequence[str], columns: int, height: float, options: FigureOptions
) -> Layout:
    width = share(usable_width(options), columns, CASE_GAP)
    stage_width = share(width, 1 + len(models), CASE_GAP)
    is_upright = all(panel.aspect < 1 for pair in pairs for panel in pair.panels)
    if columns == 1 and stage_width >= (_NARROWEST_TEXT if is_upright else _NARROWEST_STAGE):
        rows = [_as_a_row(pair, models, stage_width, height) for pair in pairs]
    else:
        rows = [_side_by_side(row, models, width, height) for row in chunked(pairs, columns)]
    return Layout.of(stacked(rows, CASE_GAP), columns, options)


def _side_by_side(pairs: Sequence[_Pair], models: Sequence[str], width: float, height: float) -> Block:
    """`width` is that of an average column. Wide pictures get more and upright ones less, so their heights agree."""
    spans = [_pictures(pair, math.inf, 1).width for pair in pairs]
    spans = [max(span, _NARROWEST_SPAN * max(spans)) for span in spans]
    widths = [width * span / mean(spans) for span in spans]
    columns = [_as_a_column(pair, models, own, height) for pair, own in zip(pairs, widths, strict=True)]
    return table(columns, CASE_GAP, _STAGE_GAP)


def _snug(pair: _Pair, width: float, height: float) -> float:
    """Of the `width` on offer, what the pictures fill. A column that kept the rest would leave a gap."""
    return min(max(_pictures(pair, width, height).width, _NARROWEST_TEXT), width)


def _as_a_column(pair: _Pair, models: Sequence[str], width: float, height: float) -> list[Block]:
    width = _snug(pair, width, height)
    return [
        paragraph(pair.captions.id, width).widened(width),
        _pictures(pair, width, height),
        *(_maps(pair, name, width, height) for name in models),
        pair.captions.of_all(width),
    ]


def _as_a_row(pair: _Pair, models: Sequence[str], width: float, height: float) -> Block:
    """For a case that has the whole width. The reference is under the pair, and each caption under its maps."""
    width = _snug(pair, width, height)
    stages = [[_pictures(pair, width, height), paragraph(pair.captions.reference, width)]]
    stages += [[_maps(pair, name, width, height), pair.captions.of_model(name, width)] for name in models]
    row = beside((stacked(stage, PARAGRAPH_GAP).widened(width) for stage in stages), CASE_GAP)
    return stacked([paragraph(pair.captions.id, row.width), row])


def _pictures(pair: _Pair, width: float, height: float) -> Block:
    pictures = _sized(pair.panels, width, height)
    labelled = []
    for side, picture in zip(_SIDES, pictures, strict=True):
        labelled.append(stacked([one_line(words_in(side, SMALL)).centred(picture.width), picture]))
    return _together(labelled, pair.panels)


def _maps(pair: _Pair, name: str, width: float, height: float) -> Block:
    if name not in pair.maps:
        return Block()
    pictures = _together(_sized(pair.maps[name], width, height), pair.panels)
    return stacked(
        [paragraph(pair.headings[name], pictures.width, centred=True), pictures, paragraph(pair.remarks[name], width)]
    )


def _sized(panels: Sequence[Panel], width: float, height: float) -> list[Block]:
    room = width if _are_panoramas(panels) else share(width, 2, PICTURE_GAP)
    return [fitted(panel, room, height) for panel in panels]


def _together(pictures: Sequence[Block], panels: Sequence[Panel]) -> Block:
    return stacked(pictures, PICTURE_GAP) if _are_panoramas(panels) else beside(pictures, PICTURE_GAP)


def _are_panoramas(panels: Sequence[Panel]) -> bool:
    return max(panel.aspect for panel in panels) >= _PANORAMA
