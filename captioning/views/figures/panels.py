"""Turns a case's pictures and a record's edits into panels."""

from dataclasses import replace

from captioning.analysis.cases import Case, true_boxes
from captioning.core.explanation import Explanation
from captioning.views.figure_options import FigureOptions
from captioning.views.figures.blocks import Cells, Mark, Panel

_PICTURE_SIDE = 1400  # pixels; enough for print at any size that a layout gives a picture


def plain_panels(case: Case, options: FigureOptions) -> list[Panel]:
    """One for each picture, with no map. An edit of a model that has no map to show it on is shown here."""
    panels = []
    for side, picture in enumerate(case.pictures):
        boxes = true_boxes(case.example)[side] if options.boxes else ()
        panel = Panel(picture.preview(_PICTURE_SIDE), boxes=boxes)
        cells = [found for seen in case.records.values() if not seen.maps for found in edited_cells(seen, side)]
        panels.append(replace(panel, cells=cells))
    return panels


def edited_cells(seen: Explanation, side: int) -> list[tuple[Mark, Cells]]:
    """Of one picture: 0 is a photo or before, and 1 is after."""
    masks: dict[Mark, Cells | None] = {"hidden": seen.hidden, "painted": seen.painted, "drawn": seen.drawn}
    edited = []
    for mark, mask in masks.items():
        if mask is None:
            continue
        cells = mask[side] if mask.ndim == 3 else mask
        if cells.any():
            edited.append((mark, cells))
    return edited
