"""The `judge` and `audit-judge` commands."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from captioning.cli.options import DataName, Limit, Split, Synonyms
from captioning.cli.reporting import AsJson, Column, Encoding, named_columns, reported, say, say_json
from captioning.core.errors import InputError

if TYPE_CHECKING:
    from captioning.core.eyes import Eyes
    from captioning.core.verdict import Verdict
    from captioning.judges.audit import Trial

LookingDevice = Annotated[
    str | None, typer.Option("--device", help="Where the judge looks: cpu, cuda or mps. [default: a GPU, if any]")
]
_SIGNS = {True: "✓", False: "✗", None: "?"}


@reported()
def judge(
    photo: Annotated[Path, typer.Argument(help="A photo, or the before picture of a pair.")],
    caption: Annotated[str, typer.Argument(help="What is said of it, in quotes.")],
    after: Annotated[Path | None, typer.Option(help="The after picture, if the caption tells of a change.")] = None,
    reference: Annotated[
        list[str] | None, typer.Option(help="A true caption, which outranks the look. Repeatable.")
    ] = None,
    device: LookingDevice = None,
    as_json: AsJson = False,
) -> None:
    """Check a caption against its picture, word by word. The first use downloads two models, of 1.6 GB together."""
    from captioning.runs import looking

    verdict = looking.judge([photo, after] if after else photo, caption, reference or (), device=device)
    if as_json:
        say_json(
            {"words": caption.split(), "label": verdict.label, "wrong_words": verdict.wrong_words, **asdict(verdict)}
        )
    else:
        say("\n".join(_verdict_lines(verdict, caption.split())))


def _verdict_lines(verdict: "Verdict", words: Sequence[str]) -> Iterator[str]:
    from more_itertools import groupby_transform

    kinds = f" ({', '.join(verdict.mistakes)})" if verdict.mistakes else ""
    yield f"{verdict.label.capitalize()}{kinds}. {verdict.reason}"
    for reason, together in groupby_transform(range(len(words)), verdict.reasons.__getitem__, reducefunc=list):
        if reason:
            said = " ".join(words[position] for position in together)
            yield f"  {_SIGNS[verdict.marks[together[0]]]} {said:<18} {reason}"
    if verdict.support is not None:
        yield f"Support for the whole caption, from 0 to 1: {verdict.support:.2f}"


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
    look: Annotated[bool, typer.Option("--look", help="On labelled pairs, audit the judge by the picture.")] = False,
    device: LookingDevice = None,
) -> None:
    """Measure a judge: do true captions pass, and are false ones caught?

    A data set audits the judge by references, which needs no model. A folder with the files that docs/judge.md names
    audits the judge by the picture, which takes hours on a processor and goes on where it was stopped.
    """
    from captioning.data.selection import read_options, select_examples
    from captioning.judges.audit import trials_of
    from captioning.judges.chair import read_synonyms
    from captioning.judges.picture.audit import pair_trials
    from captioning.judges.picture.trials import holds_trials

    if holds_trials(Path(data)):
        _audit_on_photos(Path(data), limit, seed, device, as_json)
        return
    name, examples = select_examples(data, split, limit, read_options(encoding, named_columns(column)))
    if look:
        trials = list(pair_trials(examples, _recording_eyes(device), seed))
    else:
        trials = list(trials_of(examples, seed, read_synonyms(synonyms) if synonyms else None))
    if not trials:
        lacking = "pairs with a labelled addition or removal" if look else "reference captions"
        raise InputError(f"{name}: it has no {lacking} to put to the judge.")
    _report(trials, name, len(examples), seed, failures, as_json)


def _report(trials: Sequence["Trial"], name: str, examples: int, seed: int, failures: int, as_json: bool) -> None:
    from captioning.judges.audit import figures_of

    figures = figures_of(trials)
    if as_json:
        say_json({"data": name, "seed": seed, "figures": [asdict(figure) for figure in figures]})
        return
    say(f"The judge on {name}, {examples} examples, seed {seed}. Per cent of all trials.")
    width = max(len(figure.measure) for figure in figures)
    say(f"{'':{width}}  success  not judged  trials")
    for figure in figures:
        say(f"{figure.measure:{width}}  {figure.success:7.1f}  {figure.not_judged:10.1f}  {figure.trials:6}")
    for figure in figures:
        failed = [trial for trial in trials if trial.measure == figure.measure and not trial.is_success]
        for trial in failed[:failures]:
            say(f"\n{trial.measure}, {trial.example_id}: {trial.caption}")
            say(f"  {trial.verdict.outcome}: {trial.verdict.reason}")


def _audit_on_photos(folder: Path, limit: int | None, seed: int, device: str | None, as_json: bool) -> None:
    from captioning.judges.picture.audit import measures_of
    from captioning.judges.picture.trials import Trials

    measures = measures_of(Trials(folder, for_calibration=False, seed=seed, limit=limit), _recording_eyes(device))
    if as_json:
        say_json({"data": folder.resolve().name, "seed": seed, "figures": [asdict(each) for each in measures]})
        return
    say("The judge by the picture, on photos kept out of its calibration. Per cent, with 95% intervals over photos.")
    for each in measures:
        interval = "too few for an interval" if each.low is None else f"{each.low:.1f} to {each.high:.1f}"
        figure = f"{each.value:5.1f} ({interval})"
        say(f"{each.measure:<68} {figure}, {each.trials} trials on {each.photos} photos")


def _recording_eyes(device: str | None) -> "Eyes":
    from captioning.models.looking.eyes import RecordingEyes, shared_eyes

    return RecordingEyes(shared_eyes(device))
