"""The `analyze` and `errors` commands."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from captioning.cli.explain import Figure
from captioning.cli.reporting import AsJson, Device, reported, say, say_json, write
from captioning.cli.score import DataName, Limit, OwnBeam, Split, examples_of
from captioning.core.errors import InputError


@reported()
def analyze(
    data: DataName,
    out: Annotated[Path, typer.Option(help="The run's file. Give the same command again to finish a killed run.")],
    model: Annotated[
        list[str] | None, typer.Option(help="A checkpoint's name or folder. Repeatable. [default: ours for such data]")
    ] = None,
    predictions: Annotated[list[Path] | None, typer.Option(help="Another model's COCO results. Repeatable.")] = None,
    split: Split = None,
    limit: Limit = None,
    beam: OwnBeam = None,
    curves: Annotated[int, typer.Option(min=0, help="How many cases get deletion curves.")] = 200,
    device: Device = "cpu",
) -> None:
    """Run checkpoints over a data set, and store the run for `errors` and the Errors tab."""
    from captioning.analysis.models import load_model, our_models_for
    from captioning.analysis.running import make_run
    from captioning.datasets.coco import read_results

    name, examples = examples_of(data, split, limit)
    sources = model or ([] if predictions else our_models_for(examples, device))
    loaded = {source: load_model(source, device) for source in sources}
    names = [captioner.name for captioner in loaded.values()]
    models = {m.name if names.count(m.name) == 1 else source: m for source, m in loaded.items()}
    stems = [file.stem for file in predictions or []]
    others = {f.stem if stems.count(f.stem) == 1 else str(f): read_results(f) for f in predictions or []}
    make_run(out, name, examples, models, others, beam=beam, curves=curves)
    errors(out, top=0)
    say(f"\nTo open it: python -m captioning app --run {out}")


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
    from captioning.analysis.cases import stored_case
    from captioning.analysis.exports import arrays_npz, table_csv, table_row
    from captioning.analysis.notes import Notebook
    from captioning.analysis.slices import Filter, Run
    from captioning.views.cases import draw_cases, figure_format
    from captioning.views.report import report_html

    if any(path and path.resolve() == run.resolve() for path in (figure, arrays, report, csv)):
        raise InputError(f"{run.name} is the run itself. Name another file to write to.")
    opened = Run(run)
    store, model = opened.store, model or opened.models[0]
    for key in case or []:
        opened.number_of(key)  # or says that there is no such case
    facets = tuple((facet.strip(), value.strip()) for facet, _, value in (text.partition("=") for text in where or []))
    chosen = Filter(model, against, word, facets, tuple(case) if case else None)
    summary, numbers = opened.summary(chosen), opened.ranked(chosen).tolist()
    rows = [table_row(store, model, n) for n in numbers[:top]]
    if as_json:
        say_json({"summary": summary, "cases": rows})
    else:
        say("\n".join([f"{model} on {store.about['data']}", *_summary_lines(summary), *_case_lines(rows)]))
    names = [model, *filter(None, [against])]
    if figure:
        write(figure, draw_cases([stored_case(store, n, names) for n in numbers[:top]], figure_format(figure)))
    if arrays:
        write(arrays, arrays_npz([stored_case(store, n, names) for n in numbers[:top]]))
    if report:
        write(report, report_html(opened, chosen, numbers[:top], Notebook(store.about["id"]).read()))
    if csv:
        write(csv, table_csv(store, model, numbers, Notebook(store.about["id"]).read()))


def _summary_lines(summary: dict[str, Any]) -> Iterator[str]:
    yield f"{summary['cases']} of {summary['of']} cases. Brackets hold 95% intervals."
    if summary["not run"]:
        yield f"{summary['not run']} have no result. " + " ".join(summary["errors"])
    if summary["wrong"].n:
        yield f"With a mistake, %: {summary['wrong']}"
    if summary["CIDEr"]:
        yield f"CIDEr: {summary['CIDEr']}"
    if compared := summary.get("comparison"):
        yield "Fixed {fixed}, broken {broken}, unchanged {unchanged}. Points gained in captions right: {right}".format(
            **compared
        )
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
