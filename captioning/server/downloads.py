"""Figures, arrays and tables for the page to save."""

import base64
from collections.abc import Sequence

from typing_extensions import TypedDict

from captioning.core.case import Case
from captioning.figures.arrays import arrays_npz
from captioning.figures.options import FigureOptions


class Download(TypedDict):
    name: str
    base64: str


def exported(cases: Sequence[Case], file_format: str, options: FigureOptions) -> Download:
    from captioning.figures.figure import draw_cases  # Matplotlib is slow to import
    from captioning.figures.photos import words_with_maps

    if file_format == "npz":
        return download("arrays.npz", arrays_npz(cases))
    if isinstance(options.words, tuple) and options.words:
        # The page keeps the typed words from photo to photo, so a caption may well lack them.
        options = options.model_copy(update={"words": words_with_maps(cases, options.words) or None})
    return download(f"figure.{file_format}", draw_cases(cases, file_format, options))


def download(name: str, content: bytes) -> Download:
    """Inside the reply: a file in Gradio's cache would be open to anyone with its address."""
    return Download(name=f"caption-lens-{name}", base64=base64.b64encode(content).decode())
