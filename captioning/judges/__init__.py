"""The judge: is a caption wrong, right or not judged, at which words, and why? docs/judge.md gives the method."""

from captioning.core.english.lexicon import lemma
from captioning.core.english.phrases import content_positions, thing_positions
from captioning.core.verdict import MISTAKES, SEVERAL, Chair, Verdict
from captioning.judges.changes.clauses import reported_kind
from captioning.judges.looking import LOOKED, boxes_of, where_it_looked
from captioning.judges.references import judge_caption

JUDGE_VERSION = 2  # raise it when verdicts change, so that stored ones are made again

__all__ = [
    "JUDGE_VERSION",
    "LOOKED",
    "MISTAKES",
    "SEVERAL",
    "Chair",
    "Verdict",
    "boxes_of",
    "content_positions",
    "judge_caption",
    "lemma",
    "reported_kind",
    "thing_positions",
    "where_it_looked",
]
