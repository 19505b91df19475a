"""The options that several commands share: of models, of data and of figures."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from captioning.core.errors import InputError

if TYPE_CHECKING:
    from captioning.figures.options import FigureOptions

OWN_MODEL = "hub:OWNER/NAME, hf:OWNER/NAME, a model's folder, or package.module:object"
Prompt = Annotated[
    str | None, typer.Option(help="What a transformers model is asked. [default: for one short sentence]")
]
MaxTokens = Annotated[
    int | None, typer.Option(min=1, help="Where a transformers model's answer is cut off. [default: 512]")
]
MapMethod = Annotated[
    str,
    typer.Option(
        "--map",
        help="pixel-occlusion, for any model. For a transformers model also activation-attention, readback, "
        "gradient-attention, token-activation, attention, occlusion, or attention:10-19.",
    ),
]
RunFile = Annotated[Path, typer.Argument(help="A run from `analyze`.")]
DataName = Annotated[str, typer.Argument(metavar="DATA", help='A data set\'s folder or file, or "scenes" for our own.')]
Split = Annotated[str | None, typer.Option(help="train, val, test or all. [default: val, or all if there is none]")]
Limit = Annotated[int | None, typer.Option(min=1, help="Only the first so many examples.")]
Synonyms = Annotated[Path | None, typer.Option(help="Find COCO's objects by CHAIR's own synonyms.txt, not by ours.")]
OwnBeam = Annotated[int | None, typer.Option(min=1, help="Beam width. [default: the model's own]")]

Figure = Annotated[Path | None, typer.Option("--figure", help="Draw the figure to this .png, .svg or .pdf file.")]
Width = Annotated[
    str | None, typer.Option("--figure-width", metavar="one|two", help="In columns of a paper. [default: two]")
]
Columns = Annotated[
    int | None, typer.Option("--figure-columns", help="Cases side by side; for one photo, tiles side by side.")
]
Rows = Annotated[int | None, typer.Option("--figure-rows", help="Rows of cases; for one photo, rows of tiles.")]
Words = Annotated[
    str | None,
    typer.Option(
        "--figure-words", help='Which words get a tile, as in dog,ball, or "all" or "none". [default: content words]'
    ),
]
View = Annotated[
    str | None,
    typer.Option(
        "--view",
        help="What to draw. Of a pair: changed, unchanged, perturbed, difference or matches. Of a photo: overview.",
    ),
]
Style = Annotated[str | None, typer.Option("--style", help="spotlight, heat, cells or off. [default: heat]")]
Pin = Annotated[
    str | None,
    typer.Option("--pin", help="A word, or its position from 0. Draws its own map large, or only its clause's cells."),
]
Opacity = Annotated[float | None, typer.Option("--opacity", help="Of the figure's maps, from 0 to 1. [default: 0.6]")]
Smooth = Annotated[
    bool | None, typer.Option("--smooth/--no-smooth", help="Blend the cells of the figure's maps. [default: smooth]")
]
Boxes = Annotated[bool | None, typer.Option("--boxes", help="Draw the true boxes in the figure, where known.")]
Habit = Annotated[
    bool | None, typer.Option("--habit", help="Shade the figure's words by what is left of them without the picture.")
]
Whole = Annotated[
    bool | None, typer.Option("--whole", help="Draw all of a long caption. [default: its sentences with a wrong word]")
]
Names = Annotated[
    list[str] | None, typer.Option("--name", metavar="MODEL=NAME", help="A model's name for display. Repeatable.")
]
Ids = Annotated[bool | None, typer.Option("--ids", help="Label each case of the figure with its id.")]
Truth = Annotated[
    bool | None,
    typer.Option("--truth/--no-truth", help="Show a reference, and colour right and wrong words. [default: truth]"),
]


def named_models(assignments: list[str] | None) -> dict[str, str]:
    """From the values of --name."""
    if bare := [text for text in assignments or () if "=" not in text]:
        raise InputError(f"--name takes a model and its name for display, as in wwt-rl=Ours, not {bare[0]!r}.")
    return {model.strip(): name for model, _, name in (text.partition("=") for text in assignments or ())}


def figure_options(*, words: str | None = None, pin: str | None = None, **others: object) -> "FigureOptions":
    """The keywords are the fields of FigureOptions. A bad value raises an InputError."""
    from captioning.figures.options import checked_figure_options

    chosen: dict[str, object] = {name: value for name, value in others.items() if value is not None}
    if words is not None:
        chosen["words"] = {"all": "all", "none": []}.get(words, words.replace(",", " ").split())
    if pin is not None:
        chosen["pin"] = int(pin) if pin.isdecimal() else pin
    return checked_figure_options(**chosen)
