"""Figures of cases, after M-VAM's Fig. 5 (a column a case) and WWT's Fig. 2 (a tile a word)."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from captioning.analysis.cases import Case, true_boxes
from captioning.analysis.verdicts import judge_caption
from captioning.core.errors import InputError
from captioning.core.explanation import Explanation
from captioning.core.grid import Array
from captioning.core.shipped import title_of
from captioning.views.figure_options import MAX_CASES, FigureOptions
from captioning.views.scales import SCALES
from captioning.views.sheet import FORMATS, LINE, Sheet, Style, drawing, saved

_PICTURE, _TILE, _GAP, _LABELS = 1.65, 1.05, 0.05, 0.2
_TILES_IN_A_ROW = 6


def figure_format(path: Path) -> str:
    if (suffix := path.suffix.lower().lstrip(".")) not in FORMATS:
        raise InputError(f"{path.name}: a figure's name must end in .png, .svg or .pdf.")
    return suffix


def draw_cases(cases: Sequence[Case], file_format: str, options: FigureOptions | None = None) -> bytes:
    with drawing:
        return saved(figure_of_cases(cases, options), file_format)


def figure_of_cases(cases: Sequence[Case], options: FigureOptions | None = None) -> Figure:
    options = options or FigureOptions()
    view = options.view
    if not 1 <= len(cases) <= MAX_CASES:
        raise InputError(f"A figure holds 1 to {MAX_CASES} cases, not {len(cases)}.")
    pictures = [[picture.preview(640) for picture in case.pictures] for case in cases]
    with drawing:
        sheet = Sheet(Style(options.opacity, options.smooth, options.boxes))
        if len(pictures[0]) == 2:
            height = _height(_PICTURE, [picture for pair in pictures for picture in pair])
            for column, (case, pair) in enumerate(zip(cases, pictures, strict=True)):
                _pair_column(sheet, case, pair, column, height, view)
        else:
            for case, (photo,) in zip(cases, pictures, strict=True):
                _photo_block(sheet, case, photo)
        sheet.colour_bar(SCALES[view if len(pictures[0]) == 2 else "attention"], _LABELS, sheet.bottom + 0.12)
        return sheet.finished()


def _height(width: float, pictures: Sequence[Image.Image]) -> float:
    return width * min(max(*(picture.height / picture.width for picture in pictures), 0.5), 1.4)


def _pair_column(
    sheet: Sheet,
    case: Case,
    pair: Sequence[Image.Image],
    column: int,
    height: float,
    view: str,
) -> None:
    x, y, boxes = _LABELS + column * (2 * _PICTURE + 4 * _GAP), LINE, true_boxes(case.example)
    for side, picture in enumerate(pair):
        sheet.text(("Before", "After")[side], x + side * (_PICTURE + _GAP), 0)
        sheet.picture(picture, (x + side * (_PICTURE + _GAP), y, _PICTURE, height), boxes=boxes[side])
    for name, seen in case.records.items():
        if seen.changed is None:
            continue
        y += height + _GAP
        if column == 0:
            sheet.upright(title_of(name)[:24], 0, y + height / 2)
        maps = _pair_maps(seen, seen.changed, view)
        for side, picture in enumerate(pair):
            place = (x + side * (_PICTURE + _GAP), y, _PICTURE, height)
            drawn = None if seen.drawn is None else seen.drawn[side]
            sheet.picture(picture, place, (maps[side], SCALES[view]), boxes[side], drawn)
    _captions(sheet, case, x, y + height + _GAP, 2 * _PICTURE)


def _pair_maps(seen: Explanation, changed: Array, view: str) -> Array:
    if view in seen.maps:
        return seen.maps[view].values
    return np.zeros_like(changed) if view == "difference" else changed


def _photo_block(sheet: Sheet, case: Case, photo: Image.Image) -> None:
    top, large = sheet.bottom + 0.25 * bool(sheet.bottom), 2 * _TILE + _GAP
    sheet.picture(photo, (0, top, large, _height(large, [photo])), boxes=true_boxes(case.example)[0])
    _captions(sheet, case, large + 0.15, top, 4 * _TILE)
    tile, height = photo.copy(), _height(_TILE, [photo])
    tile.thumbnail((280, 280))
    for name, seen in case.records.items():
        if seen.spatial is None:
            continue
        top = sheet.bottom + 0.1
        if len(case.records) > 1:
            sheet.text(title_of(name), 0, top, bold=True)
            top += LINE
        for n, word in enumerate(seen.words):
            row, column = divmod(n, _TILES_IN_A_ROW)
            x, y = column * (_TILE + _GAP), top + row * (height + 2 * LINE + _GAP)
            sheet.text(word[:14], x, y, bold=True)
            even_shares = seen.spatial[n] * seen.spatial[n].size
            sheet.picture(tile, (x, y + LINE, _TILE, height), (even_shares, SCALES["attention"]))
            if seen.concepts is not None and seen.concept_names:
                theme = seen.concepts[n].argmax()
                label = f"{seen.concept_names[theme][:13]} {seen.concepts[n, theme]:.2f}"
                sheet.text(label, x, y + LINE + height, size=7.5)


def _captions(sheet: Sheet, case: Case, x: float, y: float, width: float) -> None:
    for name, seen in case.records.items():
        y = sheet.caption(title_of(name), seen.words, judge_caption(seen.words, case.example).marks, x, y, width)
        for remark in seen.remarks():
            y = sheet.caption("", remark.split(), (), x, y, width)
        y += 0.03
    for reference in case.example.captions[:1]:
        sheet.caption("Reference", reference.split()[:60], (), x, y, width)
