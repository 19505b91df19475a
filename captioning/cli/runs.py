"""The `analyze`, `errors` and `note` commands."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast, get_args

import typer

from captioning.cli import reporting
from captioning.cli.options import (
    OWN_MODEL,
    Boxes,
    Columns,
    Figure,
    Habit,
    Ids,
    Limit,
    MapMethod,
    MaxTokens,
    Names,
    Opacity,
    OwnBeam,
    Pin,
    Prompt,
    Rows,
    RunFile,
    Smooth,
    Split,
    Style,
    Synonyms,
    Truth,
    View,
    Whole,
    Width,
    Words,
    figure_options,
    named_models,
)
from captioning.cli.reporting import (
    AsJson,
    Column,
    Device,
    Encoding,
    Unseen,
    named_columns,
    reported,
    say,
    say_json,
    write,
)
from captioning.cli.summary import case_lines, summary_lines
from captioning.core.errors import InputError

if TYPE_CHECKING:
    from captioning.runs.run import Run
    from captioning.runs.slices import Filter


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
    curves: Annotated[int, typer.Option(min=0, help="How many cases get deletion curves; 0 suits a slow model.")] = 200,
    device: Device = "cpu",
    synonyms: Synonyms = None,
    encoding: Encoding = None,
    prompt: Prompt = None,
    max_tokens: MaxTokens = None,
    map_method: MapMethod = "",
    column: Column = None,
    unseen: Unseen = False,
    judge_again: Annotated[
        bool, typer.Option("--judge-again", help="Replace the stored verdicts with those of today's judge.")
    ] = False,
    look: Annotated[
        bool | None,
        typer.Option(
            "--look/--no-look",
            help="Have the judge look at every picture, or at none. [default: at those without references]",
        ),
    ] = None,
) -> None:
    """Run models over a data set, and store the run for `errors` and the Errors tab."""
    from captioning.models.registry import load_all
    from captioning.runs import analyze as analyzing

    models = load_all(model or (), device=device, prompt=prompt, max_tokens=max_tokens, map=map_method)
    files = [file.expanduser() for file in predictions or ()]
    run = analyzing.analyze(
        data,
        models,
        out=out,
        predictions=files,
        split=split,
        limit=limit,
        beam=beam,
        curves=curves,
        synonyms=synonyms,
        device=device,
        encoding=encoding,
        columns=named_columns(column),
        unseen=unseen,
        judge_again=judge_again,
        look=look,
    )
    named = [name for group in analyzing.by_name(models, files) for name in group] or run.models
    judges = {name: entry.judge for name, entry in run.about.models.items()}
    comparable = [name for name in run.models if name not in named and judges[name] == judges[named[0]]]
    _summarize(run, named[0], against=next(iter(comparable), ""))
    if len(run.models) > 1:
        say(f"\nThe run holds {', '.join(run.models)}. `errors` takes any of them as --model and --against.")
    file = shlex.quote(str(run.store.path))
    say(f"\nWhere it fails: python -m captioning findings {file}\nTo open it: python -m captioning app --run {file}")


def _summarize(run: "Run", model: str, against: str) -> None:
    from captioning.runs.slices import Filter

    chosen = Filter(model, against, notes=run.notes())
    say("\n".join([_heading(run, chosen), *summary_lines(run.slices.summary(chosen), run.chair_protocol(model))]))


def _heading(run: "Run", chosen: "Filter") -> str:
    against = [f"against {chosen.against}"] if chosen.against else []
    return "; ".join([f"{chosen.model} on {run.about.data}", *against, *chosen.in_words()])


@reported()
def errors(
    run: RunFile,
    model: Annotated[str, typer.Option(help="Whose captions to rank. [default: the run's first]")] = "",
    against: Annotated[str, typer.Option(help="Compare with this model of the run.")] = "",
    word: Annotated[str, typer.Option(help="Only captions with these words.")] = "",
    where: Annotated[
        list[str] | None,
        typer.Option(
            help="Only one slice, as in verdict=wrong, mistake=repeat, hallucinated=chair, tag=dark, overruled=yes, "
            "warned=yes, change=move, outcome=fixed, or group= and the name of a finding. Repeatable."
        ),
    ] = None,
    case: Annotated[
        list[str] | None, typer.Option(help="Only this case, by id or file name. Repeatable; they keep this order.")
    ] = None,
    top: Annotated[int, typer.Option(min=0, help="How many cases to list, draw, report or export as arrays.")] = 8,
    figure: Figure = None,
    arrays: Annotated[
        Path | None, typer.Option(help="Write the listed cases' arrays and settings to this .npz.")
    ] = None,
    report: Annotated[Path | None, typer.Option(help="Write the listed cases to this single HTML file.")] = None,
    csv: Annotated[Path | None, typer.Option(help="Write every case that passes the filter to this CSV file.")] = None,
    as_json: AsJson = False,
    sample: Annotated[int, typer.Option(min=0, help="Only so many of those cases, drawn at random.")] = 0,
    seed: Annotated[int, typer.Option(min=0, help="The sample's seed.")] = 0,
    width: Width = None,
    columns: Columns = None,
    rows: Rows = None,
    words: Words = None,
    view: View = None,
    style: Style = None,
    pin: Pin = None,
    opacity: Opacity = None,
    smooth: Smooth = None,
    boxes: Boxes = None,
    ids: Ids = None,
    truth: Truth = None,
    habit: Habit = None,
    whole: Whole = None,
    name: Names = None,
) -> None:
    """Rank, slice, compare and export a run's cases, worst first."""
    from captioning.figures.arrays import arrays_npz
    from captioning.figures.figure import draw_cases, figure_format
    from captioning.figures.report import report_html
    from captioning.runs.paper import display_names
    from captioning.runs.run import Run
    from captioning.runs.slices import Filter

    if any(path and path.resolve() == run.resolve() for path in (figure, arrays, report, csv)):
        raise InputError(f"{run.name} is the run itself. Name another file to write to.")
    opened = Run(run)
    layout = {
        "width": width,
        "columns": columns,
        "rows": rows,
        "ids": ids,
        "truth": truth,
        "habit": habit,
        "whole": whole,
        "names": display_names(opened.models, named_models(name)),
    }
    options = figure_options(
        words=words, view=view, style=style, pin=pin, opacity=opacity, smooth=smooth, boxes=boxes, **layout
    )
    if options.view in ("perturbed", "difference"):
        raise InputError("A run holds no noise to draw. Use another --view, or `change --gamma`.")
    file_format = figure and figure_format(figure)
    slices = opened.slices
    model = slices.model_named(model)
    named = [slices.number_of(key) for key in case or []]
    facets = tuple((facet.strip(), value.strip()) for facet, _, value in (text.partition("=") for text in where or []))
    notes = opened.notes()
    cases = tuple(slices.ids[n] for n in named) or None
    chosen = Filter(model, against, word, facets=facets, cases=cases, sample=sample, seed=seed, notes=notes)
    summary = slices.summary(chosen)
    numbers = slices.ranked(chosen).tolist()
    listed = numbers[:top]

    table = [opened.row(chosen, n) for n in listed]
    for notice in opened.notices():
        reporting.note(notice)
    if as_json:
        say_json({"summary": summary, "cases": table})
    else:
        rated = slices.summary(chosen.for_a_rate()) if chosen.picks_by_verdict() else None
        lines = [
            _heading(opened, chosen),
            *summary_lines(summary, opened.chair_protocol(model), rated),
            *case_lines(table),
        ]
        say("\n".join(lines))

    names = [model, against] if against else [model]
    if arrays:
        write(arrays, arrays_npz([opened.case(n, names, notes) for n in listed]))
    if report:
        write(report, report_html(opened, chosen, top, options.names))
    if csv:
        write(csv, opened.csv(chosen, numbers))
    if figure and file_format:  # last, as it alone may be refused for not fitting a page
        write(figure, draw_cases([opened.case(n, names, notes) for n in listed], file_format, options))


@reported()
def note(
    run: RunFile,
    cases: Annotated[list[str], typer.Argument(help="The ids or file names of one or more cases.")],
    verdict: Annotated[
        str | None, typer.Option(help='Overrule the judge: right, wrong or "not judged". "judge" takes that back.')
    ] = None,
    model: Annotated[str, typer.Option(help="Whose caption the verdict is on. [default: the run's first]")] = "",
    tag: Annotated[
        list[str] | None, typer.Option(help="Add this tag, or several with commas between. Repeatable.")
    ] = None,
    untag: Annotated[list[str] | None, typer.Option(help="Remove this tag. Repeatable.")] = None,
    text: Annotated[str | None, typer.Option(help="Add a line to the note's text.")] = None,
) -> None:
    """Tag cases of a run, write on them, or overrule their verdicts. `errors` and the page then count by these."""
    from captioning.core.verdict import Outcome
    from captioning.runs.notes import NoteEdit, TagEdit, TextEdit, VerdictEdit
    from captioning.runs.run import Run
    from captioning.runs.slices import Filter

    if verdict not in (None, "judge", *get_args(Outcome)):
        raise InputError(f'A verdict is right, wrong, "not judged" or judge, not {verdict!r}.')
    opened = Run(run)
    model = opened.slices.model_named(model)
    results = {opened.ids[n]: opened.store.result(model, n) for n in map(opened.slices.number_of, cases)}
    if verdict and (failed := [key for key, result in results.items() if result.error]):
        raise InputError(f"{model} has no caption for {failed[0]} to give a verdict on.")

    edits = []
    for case_id, result in results.items():
        changes: list[TagEdit | TextEdit | VerdictEdit] = [
            *(TagEdit(field="tag", tag=name, present=True) for names in tag or () for name in names.split(",")),
            *(TagEdit(field="tag", tag=name, present=False) for name in untag or ()),
        ]
        if text:
            changes.append(TextEdit(field="text", before="", after=text))
        if verdict:
            outcome = None if verdict == "judge" else cast(Outcome, verdict)
            changes.append(VerdictEdit(field="verdict", caption=result.caption, verdict=outcome))
        edits += [NoteEdit(key=opened.note_keys[case_id], change=change) for change in changes]
    opened.notebook.edit(edits)

    for notice in opened.problems_with_notes:
        reporting.note(notice)
    chosen = Filter(model, notes=opened.notes())
    say("\n".join(case_lines([opened.row(chosen, result.n) for result in results.values()])).lstrip())
