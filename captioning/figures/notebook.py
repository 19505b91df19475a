"""One explanation by itself, as Python and Jupyter show it."""

import html
from typing import Any

from matplotlib.figure import Figure

from captioning.core.captioner import checked_answer
from captioning.core.case import Case
from captioning.core.errors import InputError
from captioning.core.explanation import Explanation
from captioning.figures.figure import figure_of_cases
from captioning.figures.options import checked_figure_options
from captioning.figures.viewer import framed, standalone_page, stored_view

_PICTURE_SIDE = 480  # pixels; a notebook keeps every picture that it has shown


def figure_of(explanation: Explanation, **options: Any) -> Figure:
    """The keywords are the fields of FigureOptions."""
    if not explanation.pictures:
        raise InputError("This explanation has no pictures to draw on. Get one from `explain` or from a run.")
    return figure_of_cases([_case_of(explanation)], checked_figure_options(**options))


def viewer_of(explanation: Explanation) -> str:
    """HTML that needs no server."""
    if not explanation.pictures:
        return f"<pre>{html.escape(repr(explanation))}</pre>"
    page = standalone_page([stored_view(_case_of(explanation), _PICTURE_SIDE)])
    return framed(page, "Explanation")


def _case_of(explanation: Explanation) -> Case:
    return Case.of(explanation.pictures, [checked_answer(explanation, len(explanation.pictures))], explanation.example)
