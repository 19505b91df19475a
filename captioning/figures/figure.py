"""Figures for a paper, after M-VAM's Fig. 5 (a column for each pair) and WWT's Fig. 2 (a tile for each word).

A figure is first laid out as blocks, which are only numbers, so many layouts can be tried. The best one is then drawn.
"""

import io
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from captioning.core.case import Case
from captioning.core.errors import InputError
from captioning.figures.drawing import drawn, paper_settings
from captioning.figures.options import MAX_CASES, FigureOptions
from captioning.figures.pairs import pairs_layout
from captioning.figures.panels import check_views
from captioning.figures.photos import photos_layout

FORMATS = ("png", "svg", "pdf")


def figure_format(path: Path) -> str:
    if (suffix := path.suffix.lower().lstrip(".")) not in FORMATS:
        raise InputError(f"{path.name}: a figure's name must end in .png, .svg or .pdf.")
    return suffix


def draw_cases(cases: Sequence[Case], file_format: str, options: FigureOptions | None = None) -> bytes:
    if file_format not in FORMATS:
        raise InputError(f"A figure is saved as {', '.join(FORMATS)}, not {file_format!r}.")
    buffer = io.BytesIO()
    figure_of_cases(cases, options).savefig(buffer, format=file_format)
    return buffer.getvalue()


def figure_of_cases(cases: Sequence[Case], options: FigureOptions | None = None) -> Figure:
    """Cases and their models are drawn in the order given. What cannot fit a page legibly raises an InputError."""
    options = options or FigureOptions()
    if not cases:
        raise InputError("No case was chosen, so there is no figure to draw.")
    if len(cases) > MAX_CASES:
        raise InputError(f"A figure holds 1 to {MAX_CASES} cases, not {len(cases)}.")
    if len({len(case.pictures) for case in cases}) > 1:
        raise InputError("A figure holds photos or pairs, not both.")
    check_views(cases, options)
    layout = pairs_layout if len(cases[0].pictures) == 2 else photos_layout
    with paper_settings():
        return drawn(layout(cases, options), options)
