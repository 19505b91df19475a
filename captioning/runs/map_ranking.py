"""The trials of a model's maps, summed up with intervals, and what they allow one to say."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from captioning.runs import intervals
from captioning.runs.intervals import Estimate
from captioning.runs.map_trials import CENTRE, HIDDEN_SHARE, RANDOM, Trial, TriedCase, of_another_word

PROTOCOL = (
    "Pointing: the share of the nouns of the model's own captions whose map peaks on their thing; for a pair, of the "
    "changes. Nouns whose place the data does not give are left out. "
    f"Deletion: by how many points the same word's probability falls when the map's top {HIDDEN_SHARE:.0%} of cells "
    "are hidden from the model. Another word is drawn from the same caption, outside the noun's phrase. "
    "Intervals are 95%, with the picture as the unit of sampling."
)


@dataclass(frozen=True)
class Row:
    map: str
    pointing: Estimate
    deletion: Estimate | None
    seconds: float | None  # for a picture, once its caption is written; None for a control


@dataclass(frozen=True)
class Ranking:
    rows: list[Row]  # the methods, best first, and then the controls
    findings: list[str]
    pictures: int
    caption_seconds: float


def rank_maps(cases: Sequence[TriedCase], methods: Sequence[str]) -> Ranking:
    """The best method is the one that points best: deletion favours occlusion, which is made by deleting."""
    ranked = sorted(methods, key=lambda method: -_row(cases, method).pointing.value)
    controls = [*map(of_another_word, ranked), CENTRE, RANDOM]
    rows = [row for name in [*ranked, *controls] if (row := _row(cases, name)).pointing.n]
    best = ranked[0]

    findings = [f"{best} has the highest pointing."] if len(methods) > 1 else []
    for other in [*ranked[1:2], CENTRE, of_another_word(best)]:
        findings += _lead("pointing", other, _estimate(cases, _difference(best, other, lambda trial: trial.hits)))
    findings += _lead("deletion", RANDOM, _estimate(cases, _difference(best, RANDOM, lambda trial: trial.falls)))
    return Ranking(rows, findings, len(cases), float(np.median([case.caption_seconds for case in cases])))


def _row(cases: Sequence[TriedCase], name: str) -> Row:
    pointing = intervals.share(*_values(cases, lambda trial: trial.hits.get(name)))
    seconds = [case.seconds[name] for case in cases if name in case.seconds]
    deletion = _estimate(cases, lambda trial: trial.falls.get(name))
    return Row(name, pointing, deletion, float(np.median(seconds)) if seconds else None)


def _values(cases: Sequence[TriedCase], read: Callable[[Trial], float | None]) -> tuple[list[float], intervals.Scenes]:
    """With the number of each one's picture."""
    found = [(value, n) for n, case in enumerate(cases) for trial in case.trials if (value := read(trial)) is not None]
    return [value for value, _ in found], np.array([n for _, n in found], np.int64)


def _estimate(cases: Sequence[TriedCase], read: Callable[[Trial], float | None]) -> Estimate | None:
    """In points."""
    values, pictures = _values(cases, read)
    found = intervals.mean(100 * np.array(values), pictures)
    # Over a few trials, a normal interval reaches past what a difference of two shares can be.
    return found and found._replace(low=max(found.low, -100), high=min(found.high, 100))


def _difference(first: str, second: str, of: Callable[[Trial], dict[str, float]]) -> Callable[[Trial], float | None]:
    return lambda trial: of(trial)[first] - of(trial)[second] if second in of(trial) else None


def _lead(test: str, other: str, lead: Estimate | None) -> list[str]:
    if lead is None:
        return []
    verdict = "cannot be told from"
    if lead.low > 0 or lead.high < 0:
        verdict = "beats" if lead.value > 0 else "loses to"
    return [f"By {test} it {verdict} {other}: {lead.value:+.1f} points ({lead.low:+.1f} to {lead.high:+.1f})."]
