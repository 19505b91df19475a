"""The `analyze` and `errors` commands."""

import shlex
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from captioning.cli.explain import OWN_MODEL
from captioning.cli.figure_options import Figure
from captioning.cli.reporting import AsJson, Device, note, reported, say, say_json, write
from captioning.cli.score import Limit, OwnBeam, Split
from captioning.core.errors import InputError


@reported()
def analyze(
    data: Annotated[
        str,
        typer.Argument(metavar="DATA", help='A data set\'s folder or file, "scenes" for our own, or a run to add to.'),
    ],
    out: Annotated[
        Path | None, typer.Option(help="The run's file. Give the same command again to finish a killed run.")
    ] = None,
    model: Annotated[
        list[str] | None, typer.Option(help=f"A shipped name, {OWN_MODEL}. Repeatable. [default: ours for such data]")
    ] = None,
    predictions: Annotated[
        list[Path] | None, typer.Option(help="Another model's COCO results, with or without maps. Repeatable.")
    ] = None,
    split: Split = None,
    limit: Limit = None,
    beam: OwnBeam = None,
    curves: Annotated[int, typer.Option(min=0, help="How many cases get deletion curves.")] = 200,
    device: Device = "cpu",
) -> None:
    """Run models over a data set, and store the run for `errors` and the Errors tab."""
    from captioning import analyzing

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", analyzing.PassedOver)  # `errors` prints the same notices
        run = analyzing.analyze(
            data,
            model or (),
            out=out,
            predictions=predictions or (),
            split=split,
            limit=limit,
            beam=beam,
            curves=curves,
            device=device,
        )
    errors(run.store.path, top=0)
    if len(run.models) > 1:
        say(f"\nThe run holds {', '.join(run.models)}. `errors` takes any of them as --model and --against.")
    say(f"\nTo open it: python -m captioning app --run {shlex.quote(str(run.store.path))}")


@reported()
def errors(
    run: Annotated[Path, typer.Argument(help="A run from `analyze`.")],
    model: Annotated[str, typer.Option(help="Whose captions to rank. [default: the run's first]")] = "",
    against: Annotated[str, typer.Option(help="Compare with this model of the run.")] = "",
    word: Annotated[str, typer.Option(help="Only captions with these words.")] = "",
    where: Annotated[
        list[str] | None,
        typer.Option(
            help="Only one slice, as in change=move, mistake=any, shift=highest or outcome=fixed. Repeatable."
        ),
    ] = None,
    case: Annotated[list[str] | None, typer.Option(help="Only the case with this id. Repeatable.")] = None,
    top: Annotated[int, typer.Option(min=0, help="How many cases to list, draw, report or export as arrays.")] = 8,
    figure: Figure = None,
    arrays: Annotated[
        Path | None, typer.Option(help="Write the listed cases' arrays and settings to this .npz.")
    ] = None,
    report: Annotated[Path | None, typer.Option(help="Write the listed cases to this single HTML file.")] = None,
    csv: Annotated[Path | None, typer.Option(help="Write every case that passes the filter to this CSV file.")] = None,
    as_json: AsJson = False,
) -> None:
    """Rank, slice, compare and export a run's cases, worst first."""
    from captioning.analysis.exports import arrays_npz, table_csv, table_row
    from captioning.analysis.run import Run
    from captioning.analysis.slices import Filter
    from captioning.views.figures import draw_cases, figure_format
    from captioning.views.report import report_html

    if any(path and path.resolve() == run.resolve() for path in (figure, arrays, report, csv)):
        raise InputError(f"{run.name} is the run itself. Name another file to write to.")
    opened = Run(run)
    store, slices = opened.store, opened.slices
    model = slices.model_named(model)
    for key in case or []:
        slices.number_of(key)  # or says that there is no such case
    facets = tuple((facet.strip(), value.strip()) for facet, _, value in (text.partition("=") for text in where or []))
    chosen = Filter(model, against, word, facets, tuple(case) if case else None)
    summary = slices.summary(chosen)
    numbers = slices.ranked(chosen).tolist()
    listed = numbers[:top]

    rows = [table_row(store.example(n), store.result(model, n)) for n in listed]
    for notice in opened.notices():
        note(notice)
    if as_json:
        say_json({"summary": summary, "cases": rows})
    else:
        say("\n".join([f"{model} on {opened.about.data}", *_summary_lines(summary), *_case_lines(rows)]))

    names = [model, against] if against else [model]
    if figure:
        write(figure, draw_cases([opened.case(n, names) for n in listed], figure_format(figure)))
    if arrays:
        write(arrays, arrays_npz([opened.case(n, names) for n in listed]))
    if report:
        write(report, report_html(opened, chosen, listed, opened.notebook.read()))
    if csv:
        write(csv, table_csv(store, model, numbers, opened.notebook.read()))


def _summary_lines(summary: dict[str, Any]) -> Iterator[str]:
    yield f"{summary['cases']} of {summary['of']} cases. Brackets hold 95% intervals."
    if summary["not run"]:
        yield f"{summary['not run']} have no result. " + " ".join(summary["errors"])
    if summary["wrong"].n:
        yield f"With a mistake, %: {summary['wrong']}"
    if summary["CIDEr"]:
        yield f"CIDEr: {summary['CIDEr']}"
    if summary["pointing"]:
        yield f"The map peaks on the thing, %: {summary['pointing']}"
    if compared := summary.get("comparison"):
        yield "Fixed {fixed}, broken {broken}, unchanged {unchanged}. Points gained in captions right: {right}".format(
            **compared
        )
        for measure in ("CIDEr", "pointing"):
            if compared[measure]:
                yield f"Points gained in {measure}: {compared[measure]}"
    if curves := summary["deletion"]:
        for kind in ("top", "random"):
            yield f"Probability after deleting {curves['deleted']} {kind} cells: " + ", ".join(
                f"{p:.2f}" for p in curves[kind]
            )
    for facet, slices in summary["slices"].items():
        yield f"\n{facet}"
        for value, found in slices.items():
            share = (
                f"  wrong, %: {found['wrong']}"
                if found["wrong"].n and facet not in ("mistake", "looked", "outcome")
                else ""
            )
            yield f"  {value:<26}{found['cases']:>7}{share}"


def _case_lines(rows: list[dict[str, Any]]) -> Iterator[str]:
    for row in rows:
        yield f"\n{row['id']}  {', '.join(filter(None, [row['mistake'], row['looked']]))}\n  said: {row['caption']}"
        yield from (f"  true: {reference}" for reference in row["references"][:1])
