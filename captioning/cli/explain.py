"""The `change` and `describe` commands."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from tqdm import tqdm

from captioning.cli.reporting import AsJson, Device, complain, printable, reported, say, say_json, write
from captioning.core.errors import InputError

if TYPE_CHECKING:
    from captioning.core.explanation import Explanation

Figure = Annotated[Path | None, typer.Option(help="Draw the figure to this .png, .svg or .pdf file.")]
Beam = Annotated[int, typer.Option(help="Beam width; 1 is greedy.")]
Caption = Annotated[str | None, typer.Option(help="Force this caption, to see its words' probabilities and maps.")]
Prefix = Annotated[str | None, typer.Option(help="Force the caption's start.")]


@reported()
def change(
    before: Path,
    after: Path,
    model: Annotated[str, typer.Option(help="auto, mvam-raf, mvam, mvam-photo or a checkpoint's folder.")] = "auto",
    beam: Beam = 1,
    caption: Caption = None,
    prefix: Prefix = None,
    gamma: Annotated[
        float, typer.Option(help="Perturb this share of the map's cells, as RAF does (paper: 0.025).")
    ] = 0,
    c: Annotated[float, typer.Option(help="The perturbation's standard deviation.")] = 0.1,
    seed: Annotated[int, typer.Option(help="The perturbation's seed.")] = 0,
    figure: Figure = None,
    device: Device = "cpu",
    as_json: AsJson = False,
) -> None:
    """Say what changed between two pictures."""
    from captioning import ChangeCaptioner, Perturbation
    from captioning.analysis.cases import Case
    from captioning.models.mvam.choice import choose_model, with_companion
    from captioning.views.cases import draw_cases, figure_format

    file_format = figure and figure_format(figure)
    load = partial(ChangeCaptioner.load, device=device)
    chosen = choose_model(model, load, before, after)
    perturb = Perturbation(gamma, c, seed) if gamma else None
    beside = [load(name) for name in with_companion(chosen._source)[1:] if figure]
    records = [
        m.explain(before, after, beam=beam, caption=caption, prefix=prefix, perturb=perturb) for m in [*beside, chosen]
    ]
    if as_json:
        say_json(records[-1].to_dict())
    else:
        say(records[-1].caption)
        typer.echo(f"Model: {chosen.name}", err=True)
        _warn(records[-1], "")
    if figure and file_format:
        write(
            figure,
            draw_cases([Case.of([before, after], records)], file_format, view="perturbed" if perturb else "changed"),
        )


@reported()
def describe(
    photos: Annotated[list[Path], typer.Argument(help="Photos, or folders of them.")],
    model: Annotated[str, typer.Option(help="wwt-rl, wwt or a checkpoint's folder.")] = "wwt-rl",
    beam: Beam = 3,
    caption: Caption = None,
    prefix: Prefix = None,
    concept: Annotated[list[str] | None, typer.Option(help="Overwrite a concept, as in dog=0. Repeatable.")] = None,
    figure: Figure = None,
    device: Device = "cpu",
    as_json: Annotated[bool, typer.Option("--json", help="Print a line of JSON for each photo.")] = False,
) -> None:
    """Caption photos. A bad file is reported and the rest go on; the status is then 1."""
    from captioning import ThemeCaptioner
    from captioning.analysis.cases import Case
    from captioning.core.images import each_or_its_error
    from captioning.datasets.pictures import pictures_under
    from captioning.models.neural import Forced, batches
    from captioning.models.wwt.captioner import ThemeQuery
    from captioning.views.cases import MAX_CASES, draw_cases, figure_format

    files = [file for path in photos for file in (list(pictures_under(path)) or [path] if path.is_dir() else [path])]
    file_format = figure and figure_format(figure)
    if figure and len(files) > MAX_CASES:
        raise InputError(f"A figure holds {MAX_CASES} photos, not {len(files)}.")
    captioner, forced, concepts = (
        ThemeCaptioner.load(model, device=device),
        Forced.of(caption, prefix),
        _concepts(concept or []),
    )
    cases, failed = [], False
    for batch in batches(tqdm(files, unit="photo", delay=2, disable=len(files) < 2)):
        queries = [ThemeQuery(file, concepts, None, forced) for file in batch]
        for file, seen in zip(batch, each_or_its_error(partial(captioner._answer, beam=beam), queries), strict=True):
            with tqdm.external_write_mode():
                if isinstance(seen, InputError):
                    failed = True
                    complain(seen)
                elif as_json:
                    say_json({"file": str(file), **seen.to_dict()})
                else:
                    say(seen.caption if files == photos[:1] else f"{file}: {seen.caption}")
                    _warn(seen, f"{file.name}: ")
            if figure and not isinstance(seen, InputError):
                cases.append(Case.of([file], [seen]))
    if figure and file_format and cases:
        write(figure, draw_cases(cases, file_format))
    raise typer.Exit(int(failed))


def _concepts(assignments: list[str]) -> dict[str, float]:
    try:
        return {name: float(value) for name, _, value in (text.partition("=") for text in assignments)}
    except ValueError:
        raise InputError("--concept takes a name and a value from 0 to 1, as in dog=0.") from None


def _warn(seen: "Explanation", about: str) -> None:
    for notice in seen.notices:
        typer.echo(printable(f"Note: {about}{notice}"), err=True)
