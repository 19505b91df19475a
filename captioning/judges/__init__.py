"""The judge: is a caption wrong, right or not judged, at which words, and why? docs/judge.md gives the method."""

from captioning.core.verdict import Verdict
from captioning.judges.changes.clauses import reported_kind
from captioning.judges.pointing import LOOKED, boxes_of, where_it_looked
from captioning.judges.references import judge_caption

JUDGE_VERSION = 2  # raise it when verdicts change, so that stored ones are made again

__all__ = [
    "JUDGE_VERSION",
    "LOOKED",
    "Verdict",
    "boxes_of",
    "judge_caption",
    "reported_kind",
    "where_it_looked",
]
