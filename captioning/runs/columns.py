"""One model's results as arrays, worst first, so that a filter never reads the run's file."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from captioning.core.english.lexicon import lemma
from captioning.core.example import Example
from captioning.core.scenes import PAIR_CHANGES
from captioning.core.tokens import tokenize
from captioning.core.verdict import (
    BY_LABELS,
    BY_PICTURE,
    BY_REFERENCES,
    BY_SCENE,
    BY_THE_RESEARCHER,
    BY_WORDING,
    MISTAKES,
    SEVERAL,
)
from captioning.judges import LOOKED, Verdict
from captioning.runs.faithfulness import Curves
from captioning.runs.notes import Notes, own_verdict
from captioning.runs.schema import Result
from captioning.runs.word_checks import CAUSES, WordCheck, checks_in

Mask = NDArray[np.bool_]
Rows = NDArray[np.int64]

KINDS = (*PAIR_CHANGES, SEVERAL)
QUARTERS = ("lowest", "low", "high", "highest")
NO_MISTAKE = "none"
_FEW_WORDS = 10  # by which a short caption may be longer than its references
IN_NO_REFERENCE = "in no reference"
# The slices whose values are known beforehand. "tag" and "hallucinated" take any word.
FACETS = {
    "verdict": ("wrong", "right", "not judged"),
    "overruled": ("yes", "no"),
    "mistake": (*MISTAKES, BY_THE_RESEARCHER, NO_MISTAKE),
    "change": KINDS,
    "said": (*KINDS, "other"),
    "things": (IN_NO_REFERENCE, "all in a reference"),
    "looked": LOOKED,
    "cause": CAUSES,
    "shift": QUARTERS,
    "confidence": QUARTERS,
    "map": ("flat", "peaked"),
    "warned": ("yes", "no"),
    "cut off": ("yes", "no"),
    "source": (BY_REFERENCES, BY_LABELS, BY_SCENE, BY_PICTURE, BY_WORDING),  # of a mistake
    "outcome": ("fixed", "broken", "unchanged"),
}


@dataclass(frozen=True)
class CaseFacts:
    """What is true of each case, whichever model answers it."""

    are_pairs: bool
    changes: Sequence[str]
    shifts: NDArray[np.float64]  # NaN where unknown
    scenes: NDArray[np.int64]  # cases of one scene share a number
    reference_words: float  # the usual length of a reference; NaN where there are none

    @classmethod
    def of(cls, examples: Sequence[Example]) -> "CaseFacts":
        numbers: dict[str, int] = {}
        return cls(
            are_pairs=len(examples[0].pictures) == 2,
            changes=[example.change for example in examples],
            shifts=np.array([example.shift for example in examples], np.float64),
            scenes=np.array([numbers.setdefault(example.scene, len(numbers)) for example in examples], np.int64),
            reference_words=usual_length(caption for example in examples for caption in example.captions),
        )


def usual_length(captions: Iterable[str]) -> float:
    """The median, in words."""
    lengths = [len(caption.split()) for caption in captions]
    return float(np.median(lengths)) if lengths else np.nan


def is_far_longer(captions: Iterable[str], reference_words: float) -> bool:
    """If so, CIDEr is near 0 whatever they say, for it punishes any difference in length."""
    return usual_length(captions) > max(2 * reference_words, reference_words + _FEW_WORDS)


@dataclass(frozen=True)
class CheckedWords:
    """Every word that the judge checked, in all of a model's captions."""

    rows: Rows  # of their captions
    positions: Rows
    wrong: Mask
    habits: NDArray[np.float64]  # NaN without a prior

    @classmethod
    def of(cls, checks: Sequence[Sequence[WordCheck]]) -> "CheckedWords":
        every = [check for of_a_row in checks for check in of_a_row]
        return cls(
            rows=np.repeat(np.arange(len(checks)), list(map(len, checks))).astype(np.int64),
            positions=np.array([check.position for check in every], np.int64),
            wrong=np.array([check.is_wrong for check in every], bool),
            habits=np.array([check.habit for check in every], np.float64),
        )

    def where(self, kept: Mask) -> "CheckedWords":
        return CheckedWords(self.rows[kept], self.positions[kept], self.wrong[kept], self.habits[kept])


class Columns:
    """Mistakes come first, each part by doubt, CIDEr and confidence. A case may be in several of a facet's slices."""

    def __init__(self, everything: Sequence[Result], facts: CaseFacts) -> None:
        self.cases = len(facts.scenes)
        self.errors = list(dict.fromkeys(result.error for result in everything if result.error))
        judged = [(result, result.judges_verdict()) for result in everything if not result.error]
        self.are_long = is_far_longer((result.caption for result, _ in judged), facts.reference_words)
        judged.sort(key=lambda pair: _rank(pair[0], pair[1], is_long=self.are_long))
        results = [result for result, _ in judged]
        verdicts = [verdict for _, verdict in judged]

        self.n = np.array([result.n for result in results], np.int64)
        self.scenes = facts.scenes[self.n]
        self.captions = [result.caption for result in results]
        self.lengths = np.array([len(caption.split()) for caption in self.captions], np.int64)
        self.cider = np.array([None if self.are_long else result.cider for result in results], np.float64)
        checks = [checks_in(result.checks, result.caption, verdict) for result, verdict in judged]
        self.words = CheckedWords.of(checks)
        self.pointing = np.array([result.pointing for result in results], np.float64)
        chairs = [verdict.chair for verdict in verdicts]
        self.mentioned = np.array([len(chair.mentioned) if chair else -1 for chair in chairs])  # −1 without instances
        self.hallucinated = np.array([len(chair.hallucinated) if chair else 0 for chair in chairs])
        self.there = np.array([len(chair.there) if chair else 0 for chair in chairs])
        self.recalled = np.array([len({*chair.there} & {*chair.mentioned}) if chair else 0 for chair in chairs])
        self.was_looked_at = np.array([verdict.was_looked_at for verdict in verdicts], bool)
        self.support = np.array([verdict.support for verdict in verdicts], np.float64)
        self.curves = {
            row: Curves(**json.loads(result.deletion)) for row, result in enumerate(results) if result.deletion
        }
        self.rows_with_word = _rows_by_value(tokenize(caption) for caption in self.captions)
        self.rows_with_hallucinated = _rows_by_value(map(_hallucinated_words, self.captions, verdicts))

        confidences = np.array([result.confidence for result in results], np.float64)
        self.edges = {"shift": _quartiles(facts.shifts[self.n]), "confidence": _quartiles(confidences)}
        labels = [_labels(result, verdict, facts.are_pairs) for result, verdict in judged]
        self.slices = {facet: _masks(facet, [of_a_row.get(facet, ()) for of_a_row in labels]) for facet in FACETS}
        self.slices["change"] = _masks("change", [[facts.changes[n]] for n in self.n])
        self.slices["shift"] = _quarters(facts.shifts[self.n], self.edges["shift"])
        self.slices["confidence"] = _quarters(confidences, self.edges["confidence"])
        self.slices["cause"] = _masks("cause", [[check.cause for check in of_a_row] for of_a_row in checks])
        self.slices["tag"] = {}
        self._row_of = {int(n): row for row, n in enumerate(self.n)}

    @property
    def wrong(self) -> Mask:
        return self.slices["verdict"]["wrong"]

    @property
    def judged(self) -> Mask:
        return ~self.slices["verdict"]["not judged"]

    def for_rows_of(self, other: "Columns", values: NDArray[Any]) -> NDArray[np.float64]:
        """These rows' values, in the order of another model's rows; NaN where this one lacks the case."""
        by_case = np.full(self.cases, np.nan)
        by_case[self.n] = values
        return by_case[other.n]

    def with_notes(self, notes: Notes, numbers_by_key: Mapping[str, Sequence[int]]) -> "Columns":
        """With the researcher's tags, and their verdicts in place of the judge's. CHAIR stays the judge's own count."""
        noted = {
            self._row_of[n]: note
            for key, note in notes.items()
            for n in numbers_by_key.get(key, ())
            if n in self._row_of
        }
        if not noted:
            return self
        columns = copy(self)
        slices = columns.slices = dict(self.slices)
        for facet in ("verdict", "overruled", "mistake", "looked", "cause", "source"):
            slices[facet] = {value: mask.copy() for value, mask in slices[facet].items()}
        slices["tag"] = {}

        def put(row: int, facet: str, value: str) -> None:
            for name, mask in slices[facet].items():
                mask[row] = name == value

        for row, note in noted.items():
            for tag in note["tags"]:
                slices["tag"].setdefault(tag, np.zeros(len(self.n), bool))[row] = True
            outcome = own_verdict(note, self.captions[row])
            if outcome and not slices["verdict"][outcome][row]:
                put(row, "verdict", outcome)
                put(row, "overruled", "yes")
                put(row, "mistake", {"wrong": BY_THE_RESEARCHER, "right": NO_MISTAKE}.get(outcome, ""))
                put(row, "looked", "")
                put(row, "cause", "")
                put(row, "source", "")
        columns.words = self.words.where(columns.wrong[self.words.rows] | ~self.words.wrong)
        columns.rows_with_hallucinated = {
            word: rows[columns.wrong[rows]] for word, rows in self.rows_with_hallucinated.items()
        }
        return columns


def gains_in_rightness(ours: Columns, theirs: Columns) -> NDArray[np.float64]:
    """For each of our rows: 1 if only we are right, −1 if only they are, and NaN unless both were judged alike."""
    own, other = (np.where(columns.judged, ~columns.wrong, np.nan) for columns in (ours, theirs))
    is_judged_alike = ours.was_looked_at == theirs.for_rows_of(ours, theirs.was_looked_at)
    return np.where(is_judged_alike, own - theirs.for_rows_of(ours, other), np.nan)


def _rank(result: Result, verdict: Verdict, *, is_long: bool) -> tuple[bool, float, float, float]:
    merit = -verdict.marks.count(False) if is_long else result.cider or 0
    return not verdict.mistake, -(verdict.doubt or 0), merit, result.confidence or 0


def _labels(result: Result, verdict: Verdict, is_pair: bool) -> dict[str, Sequence[str]]:
    labels: dict[str, Sequence[str]] = {"verdict": [verdict.outcome], "overruled": ["no"], "looked": [result.looked]}
    labels["mistake"] = [NO_MISTAKE] if verdict.outcome == "right" else verdict.mistakes
    if is_pair:
        labels["said"] = [verdict.said or "other"]
    elif verdict.unreferenced or (verdict.outcome != "not judged" and (result.cider is not None or not result.look)):
        labels["things"] = [FACETS["things"][0 if verdict.unreferenced else 1]]
    labels["warned"] = ["yes" if result.warnings else "no"]
    labels["cut off"] = ["yes" if verdict.cut_off else "no"]
    if verdict.outcome == "wrong":
        labels["source"] = [verdict.source] if verdict.source else []
    if result.has_map:
        labels["map"] = ["flat" if result.flat else "peaked"]
    return labels


def _hallucinated_words(caption: str, verdict: Verdict) -> list[str]:
    """In the singular, with the words of one name joined: "hot dogs" gives "hot dog"."""
    if not verdict.hallucinated:
        return []
    words = caption.split()
    names: list[list[str]] = []
    for position in verdict.hallucinated:
        goes_on = position - 1 in verdict.hallucinated and verdict.reasons[position] == verdict.reasons[position - 1]
        if not goes_on:
            names.append([])
        names[-1] += tokenize(" ".join(words[position : position + 1]))
    return [" ".join([*name[:-1], lemma(name[-1])]) for name in names if name]


def _rows_by_value(values_of_rows: Iterable[Iterable[str]]) -> dict[str, Rows]:
    rows = defaultdict(list)
    for row, values in enumerate(values_of_rows):
        for value in set(values):
            rows[value].append(row)
    return {value: np.array(found) for value, found in rows.items()}


def _masks(facet: str, values_of_rows: Sequence[Sequence[str]]) -> dict[str, Mask]:
    rows = _rows_by_value(values_of_rows)
    values = dict.fromkeys(FACETS[facet])
    if facet == "mistake":  # an earlier judge had kinds of its own
        values |= dict.fromkeys(rows)
    return {value: mask_of(rows.get(value, []), len(values_of_rows)) for value in values}


def mask_of(rows: Any, length: int) -> Mask:
    mask = np.zeros(length, bool)
    mask[rows] = True
    return mask


def _quartiles(values: NDArray[np.float64]) -> list[float]:
    """With the lowest and the highest value."""
    known = values[~np.isnan(values)]
    return [float(edge) for edge in np.quantile(known, np.linspace(0, 1, 5))] if len(known) else []


def _quarters(values: NDArray[np.float64], edges: Sequence[float]) -> dict[str, Mask]:
    numbers = np.digitize(values, edges[1:4])
    return {name: (numbers == number) & ~np.isnan(values) for number, name in enumerate(QUARTERS)}
