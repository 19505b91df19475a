"""The `audit-judge` command."""

from dataclasses import asdict
from typing import Annotated

import typer

from captioning.cli.reporting import AsJson, Column, Encoding, named_columns, reported, say, say_json
from captioning.cli.score import DataName, Limit, Split, Synonyms
from captioning.core.errors import InputError


@reported()
def audit_judge(
    data: DataName,
    split: Split = None,
    limit: Limit = None,
    seed: Annotated[int, typer.Option(help="Chooses the rewordings and the swaps.")] = 0,
    synonyms: Synonyms = None,
    failures: Annotated[int, typer.Option(min=0, help="Also list so many of each measure's failures.")] = 0,
    as_json: AsJson = False,
    encoding: Encoding = None,
    column: Column = None,
) -> None:
    """Measure the judge: do true captions pass, and are false ones caught? It needs no model and no pictures."""
    from captioning.data.selection import read_options, select_examples
    from captioning.judges.audit import figures_of, trials_of
    from captioning.judges.chair import read_synonyms

    name, examples = select_examples(data, split, limit, read_options(encoding, named_columns(column)))
    trials = list(trials_of(examples, seed, read_synonyms(synonyms) if synonyms else None))
    if not trials:
        raise InputError(f"{name}: it has no reference captions to put to the judge.")
    figures = figures_of(trials)
    if as_json:
        say_json({"data": name, "seed": seed, "figures": [asdict(figure) for figure in figures]})
        return
    say(f"The judge on {name}, {len(examples)} examples, seed {seed}. Per cent of all trials.")
    width = max(len(figure.measure) for figure in figures)
    say(f"{'':{width}}  success  not judged  trials")
    for figure in figures:
        say(f"{figure.measure:{width}}  {figure.success:7.1f}  {figure.not_judged:10.1f}  {figure.trials:6}")
    for figure in figures:
        failed = [trial for trial in trials if trial.measure == figure.measure and not trial.is_success]
        for trial in failed[:failures]:
            say(f"\n{trial.measure}, {trial.example_id}: {trial.caption}")
            say(f"  {trial.verdict.outcome}: {trial.verdict.reason}")
