"""The `findings` and `table` commands: from a run to a paper."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from captioning.cli.options import Names, RunFile, named_models
from captioning.cli.reporting import AsJson, note, reported, say, say_json, write
from captioning.core.errors import InputError


@reported()
def findings(
    run: RunFile,
    model: Annotated[str, typer.Option(help="Whose mistakes to search. [default: the run's first]")] = "",
    against: Annotated[str, typer.Option(help="Look for differences from this model. [default: from each other]")] = "",
    pictures: Annotated[bool, typer.Option(help="Search by what the pictures show too. Each is embedded once.")] = True,
    as_json: AsJson = False,
) -> None:
    """Say where a model fails: groups of cases with more mistakes than the rest, surest first."""
    from captioning.runs.run import Run
    from captioning.runs.slices import Filter
    from captioning.runs.tables import finding_row

    opened = Run(run)
    model = opened.slices.model_named(model)
    found, _ = opened.findings(Filter(model, against, notes=opened.notes()), pictures=pictures, shows_bar=True)
    for notice in opened.notices():
        note(notice)
    if as_json:
        say_json([finding_row(finding, opened.ids) for finding in found])
        return
    say(f"{model} on {opened.about.data}. Brackets hold 95% intervals.")
    if not found:
        say("No group of cases has more mistakes than a search would turn up by chance.")
    for number, finding in enumerate(found, 1):
        compared = ["--against", finding.against] if finding.against else []
        command = shlex.join([str(run), "--model", model, *compared, "--where", f"group={finding.name}"])
        say(f"\n{number}. {finding.sentence}\n   python -m captioning errors {command}")


@reported()
def table(
    run: RunFile,
    out: Annotated[
        list[Path] | None, typer.Option(help="Write it to this .tex, .md or .csv file. Repeatable. [default: print it]")
    ] = None,
    against: Annotated[str, typer.Option(help="Count differences from this model. [default: the run's first]")] = "",
    name: Names = None,
) -> None:
    """Make one table of all of a run's models, with intervals, paired differences and a methods paragraph."""
    from captioning.runs.run import Run
    from captioning.runs.typesetting import FORMATS

    format_of = {suffix: table_format for table_format, suffix in FORMATS.items()}
    for path in out or ():
        if path.suffix.lower() not in format_of or path.resolve() == run.resolve():
            raise InputError(f"{path.name}: a table's name must end in .tex, .md or .csv, and not be the run's.")
    opened = Run(run)
    paper = opened.paper(against, named_models(name))
    for notice in opened.notices():
        note(notice)
    for path in out or ():
        write(path, paper.table(format_of[path.suffix.lower()]).encode())
    say(paper.methods() if out else paper.table("markdown").rstrip())
