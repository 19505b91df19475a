"""The words of a caption that the judge checked: where each stands, how far it leaned on habit, and why it is wrong."""

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from more_itertools import groupby_transform, unique_everseen

from captioning.core.example import Example
from captioning.core.explanation import Explanation
from captioning.core.prior import FROM_HABIT, habit_of
from captioning.core.tokens import bare
from captioning.core.verdict import Verdict
from captioning.judges.pointing import LOOKED, where_it_looked

HABIT = "said from habit"
CAUSES = (HABIT, *LOOKED)


class WordCheck(NamedTuple):
    """One claim, such as "hot dog" or "changed its location". It counts once, however often it is made."""

    position: int  # of its first word
    is_wrong: bool
    habit: float | None = None  # the share of its probability that is left without the picture
    cause: str = ""  # one of CAUSES, for a wrong one, if the evidence allows


def word_checks(explanation: Explanation, verdict: Verdict, example: Example) -> list[WordCheck]:
    causes = causes_of(explanation, verdict, example)
    checks = []
    for positions in _first_claims(explanation.words, verdict):
        first, habit = positions[0], _habit(explanation, verdict, positions)
        checks.append(WordCheck(first, not verdict.marks[first], habit and round(habit, 2), causes[first]))
    return checks


def causes_of(explanation: Explanation, verdict: Verdict, example: Example) -> tuple[str, ...]:
    """For each word: one of CAUSES, or "". These are hints. A word that was forced on the model has no cause."""
    causes = [""] * len(explanation.words)
    for positions in [] if explanation.edits else _claims(verdict):
        if verdict.marks[positions[0]]:
            continue
        if (_habit(explanation, verdict, positions) or 0) >= FROM_HABIT:
            cause = HABIT  # where it looked then matters little
        else:
            cause = where_it_looked(
                verdict,
                explanation.words,
                example,
                spatial=explanation.spatial,
                changed=explanation.changed,
                position=positions[0],
            )
        for position in positions:
            causes[position] = cause
    return tuple(causes)


def _claims(verdict: Verdict) -> Iterator[list[int]]:
    """The positions of neighbouring words that were marked for one reason."""
    together = groupby_transform(range(len(verdict.marks)), lambda n: (verdict.marks[n], verdict.reasons[n]))
    return (list(positions) for (mark, _), positions in together if mark is not None)


def _first_claims(words: Sequence[str], verdict: Verdict) -> Iterator[list[int]]:
    def said(positions: list[int]) -> tuple[object, ...]:
        return verdict.marks[positions[0]], *(bare(words[position]).lower() for position in positions)

    return unique_everseen(_claims(verdict), key=said)


def _habit(explanation: Explanation, verdict: Verdict, positions: list[int]) -> float | None:
    """Between two grey pictures nothing has changed, so saying so is no habit."""
    if explanation.prior is None or explanation.probabilities is None or verdict.said == "none":
        return None
    with_it, without = (each[positions].astype(float).prod() for each in (explanation.probabilities, explanation.prior))
    return float(habit_of(with_it, without))


def checks_json(checks: list[WordCheck]) -> str:
    rows = [[check.position, int(check.is_wrong), check.habit, check.cause] for check in checks]
    return json.dumps(rows, separators=(",", ":"))


def checks_in(stored: str, caption: str, verdict: Verdict) -> list[WordCheck]:
    """A run of an earlier format stored none, so its verdict alone must tell."""
    if stored:
        return [
            WordCheck(position, bool(is_wrong), habit, cause) for position, is_wrong, habit, cause in json.loads(stored)
        ]
    return [
        WordCheck(positions[0], not verdict.marks[positions[0]])
        for positions in _first_claims(caption.split(), verdict)
    ]
