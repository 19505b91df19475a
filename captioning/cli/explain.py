"""The `change` and `describe` commands."""

from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from tqdm import tqdm

from captioning.cli.options import (
    OWN_MODEL,
    Columns,
    Figure,
    Ids,
    MapMethod,
    MaxTokens,
    Opacity,
    Pin,
    Prompt,
    Rows,
    Smooth,
    Style,
    Truth,
    View,
    Width,
    Words,
    figure_options,
)
from captioning.cli.reporting import AsJson, Device, complain, note, printable, reported, say, say_json, write
from captioning.core.errors import InputError

if TYPE_CHECKING:
    from captioning.core.explanation import Explanation
Beam = Annotated[int | None, typer.Option(help="Beam width; 1 is greedy. [default: the model's own]")]
Caption = Annotated[str | None, typer.Option(help="Force this caption, to see its words' probabilities and maps.")]
Prior = Annotated[
    bool, typer.Option("--prior", help="Add each word's probability without the picture, and shade a figure by it.")
]
Prefix = Annotated[str | None, typer.Option(help="Force the caption's start.")]


@reported()
def change(
    before: Path,
    after: Path,
    model: Annotated[str, typer.Option(help=f"auto, mvam-raf, mvam, mvam-photo, mvam-printed, {OWN_MODEL}.")] = "auto",
    beam: Beam = None,
    caption: Caption = None,
    prefix: Prefix = None,
    gamma: Annotated[
        float, typer.Option(help="Perturb this share of the map's cells, as RAF does (paper: 0.025).")
    ] = 0,
    c: Annotated[float, typer.Option(help="The perturbation's standard deviation.")] = 0.1,
    seed: Annotated[int, typer.Option(help="The perturbation's seed.")] = 0,
    figure: Figure = None,
    width: Width = None,
    view: View = None,
    style: Style = None,
    pin: Pin = None,
    opacity: Opacity = None,
    smooth: Smooth = None,
    ids: Ids = None,
    truth: Truth = None,
    device: Device = "cpu",
    as_json: AsJson = False,
    prompt: Prompt = None,
    max_tokens: MaxTokens = None,
    prior: Prior = False,
    map_method: MapMethod = "",
) -> None:
    """Say what changed between two pictures."""
    from captioning.core.captioner import checked_query
    from captioning.core.case import Case
    from captioning.core.protocol import Perturbation
    from captioning.core.shipped import AUTOMATIC, with_companions
    from captioning.figures.figure import draw_cases, figure_format
    from captioning.models.choice import suited_to
    from captioning.models.registry import load

    file_format = figure and figure_format(figure)
    perturb = Perturbation(gamma, c, seed) if gamma else None
    options = figure_options(
        width=width, view=view, style=style, pin=pin, opacity=opacity, smooth=smooth, ids=ids, truth=truth, habit=prior
    )
    query = checked_query([before, after], beam=beam, caption=caption, prefix=prefix, perturb=perturb)
    load_once = cache(partial(load, device=device, prompt=prompt, max_tokens=max_tokens, map=map_method))
    name, *companions = suited_to(query.pictures, load_once) if model == AUTOMATIC else with_companions(model)

    def answer_of(name: str) -> "Explanation":
        answers = load_once(name).run([query])
        return (load_once(name).with_priors(answers, pictures=2) if prior else answers)[0]

    explanation = answer_of(name)
    if as_json:
        say_json(explanation.to_dict())
    else:
        say(explanation.caption)
        typer.echo(printable(f"Model: {explanation.model}"), err=True)
        _remark(explanation, "")
    if figure and file_format:
        case = Case.of(query.pictures, [*map(answer_of, companions), explanation])
        write(figure, draw_cases([case], file_format, options))


@reported()
def describe(
    photos: Annotated[list[Path], typer.Argument(help="Photos, or folders of them.")],
    model: Annotated[str, typer.Option(help=f"wwt-rl, wwt, wwt-printed, {OWN_MODEL}.")] = "wwt-rl",
    beam: Beam = None,
    caption: Caption = None,
    prefix: Prefix = None,
    concept: Annotated[list[str] | None, typer.Option(help="Overwrite a concept, as in dog=0. Repeatable.")] = None,
    figure: Figure = None,
    width: Width = None,
    columns: Columns = None,
    rows: Rows = None,
    words: Words = None,
    view: View = None,
    style: Style = None,
    pin: Pin = None,
    opacity: Opacity = None,
    smooth: Smooth = None,
    ids: Ids = None,
    truth: Truth = None,
    device: Device = "cpu",
    as_json: Annotated[bool, typer.Option("--json", help="Print a line of JSON for each photo.")] = False,
    prompt: Prompt = None,
    max_tokens: MaxTokens = None,
    prior: Prior = False,
    map_method: MapMethod = "",
) -> None:
    """Caption photos. A bad file is reported and the rest go on; the status is then 1."""
    from more_itertools import chunked

    from captioning.core.captioner import BATCH, checked_query
    from captioning.core.case import Case
    from captioning.core.pictures import each_or_its_error
    from captioning.data.pictures import pictures_under
    from captioning.figures.figure import draw_cases, figure_format
    from captioning.figures.options import MAX_CASES
    from captioning.models.registry import load

    files: list[Path] = []
    for path in photos:
        inside = list(pictures_under(path)) if path.is_dir() else []
        files += inside or [path]  # an empty folder is reported like a bad file
    file_format = figure and figure_format(figure)
    layout = {"width": width, "columns": columns, "rows": rows, "ids": ids, "truth": truth, "habit": prior}
    options = figure_options(words=words, view=view, style=style, pin=pin, opacity=opacity, smooth=smooth, **layout)
    if figure and len(files) > MAX_CASES:
        raise InputError(f"A figure holds {MAX_CASES} photos, not {len(files)}.")
    captioner = load(model, device=device, prompt=prompt, max_tokens=max_tokens, map=map_method)
    concepts = _concepts(concept or [])
    is_one_file = files == photos[:1]
    at_once = 1 if captioner.info.is_slow else BATCH

    cases, failed = [], False
    for batch in chunked(tqdm(files, unit="photo", delay=2, disable=len(files) < 2), at_once):
        queries = [checked_query([f], beam=beam, caption=caption, prefix=prefix, concepts=concepts) for f in batch]
        for file, query, explanation in zip(batch, queries, each_or_its_error(captioner.run, queries), strict=True):
            with tqdm.external_write_mode():
                if isinstance(explanation, InputError):
                    failed = True
                    complain(explanation)
                    continue
                if prior:
                    (explanation,) = captioner.with_priors([explanation], pictures=1)
                if as_json:
                    say_json({"file": str(file), **explanation.to_dict()})
                else:
                    say(explanation.caption if is_one_file else f"{file}: {explanation.caption}")
                    _remark(explanation, f"{file.name}: ")
            if figure:
                cases.append(Case.of(query.pictures, [explanation]))
    if figure and file_format and cases:
        write(figure, draw_cases(cases, file_format, options))
    raise typer.Exit(int(failed))


def _concepts(assignments: list[str]) -> dict[str, float]:
    try:
        return {name: float(value) for name, _, value in (text.partition("=") for text in assignments)}
    except ValueError:
        raise InputError("--concept takes a name and a value from 0 to 1, as in dog=0.") from None


def _remark(explanation: "Explanation", about: str) -> None:
    if explanation.prior is not None and explanation.probabilities is not None:
        for word, own, prior in zip(explanation.words, explanation.probabilities, explanation.prior, strict=True):
            say(f"  {word:<18}{own:>5.0%} with the picture, {prior:>4.0%} without")
    for remark in explanation.remarks():
        note(f"{about}{remark}")
