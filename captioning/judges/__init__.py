"""Judges: is a caption wrong, right or not judged, at which words, and why? docs/judge.md gives the method."""

from collections.abc import Sequence
from typing import Protocol

from captioning.core.example import Example
from captioning.core.pictures import Picture
from captioning.core.verdict import Verdict
from captioning.judges.chair import Synonyms
from captioning.judges.changes.clauses import reported_kind
from captioning.judges.pointing import LOOKED, boxes_of, where_it_looked
from captioning.judges.references import JUDGE_VERSION, ReferenceJudge, judge_caption

__all__ = [
    "JUDGE_VERSION",
    "LOOKED",
    "Judge",
    "ReferenceJudge",
    "Verdict",
    "boxes_of",
    "judge_caption",
    "judge_for",
    "reported_kind",
    "where_it_looked",
]


class Judge(Protocol):
    """It may go by anything in the example: its references, its labels, or its pictures."""

    @property
    def fingerprint(self) -> str:
        """Changes whenever the verdicts would, so that a run never mixes those of two judges."""

    def __call__(self, words: Sequence[str], example: Example, pictures: Sequence[Picture] = ()) -> Verdict:
        """`words` are a model's words as it shows them. The verdict has a mark and a reason for each.

        `pictures` take the place of the example's files.
        """


def judge_for(synonyms: Synonyms | None = None) -> Judge:
    """The judge by references, of every run, score and page. `picture/` holds the one that looks."""
    return ReferenceJudge(synonyms)
