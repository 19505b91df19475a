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

Mask = NDArray[np.bool_]
Rows = NDArray[np.int64]

KINDS = (*PAIR_CHANGES, SEVERAL)
QUARTERS = ("lowest", "low", "high", "highest")
NO_MISTAKE = "none"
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

    @classmethod
    def of(cls, examples: Sequence[Example]) -> "CaseFacts":
        numbers: dict[str, int] = {}
        return cls(
            are_pairs=len(examples[0].pictures) == 2,
            changes=[example.change for example in examples],
            shifts=np.array([example.shift for example in examples], np.float64),
            scenes=np.array([numbers.setdefault(example.scene, len(numbers)) for example in examples], np.int64),
        )


class Columns:
    """Mistakes come first, each part by doubt, CIDEr and confidence. A case may be in several of a facet's slices."""

    def __init__(self, everything: Sequence[Result], facts: CaseFacts) -> None:
        self.cases = len(facts.scenes)
        self.errors = list(dict.fromkeys(result.error for result in everything if result.error))
        judged = [(result, result.judges_verdict()) for result in everything if not result.error]
        judged.sort(key=lambda pair: _rank(*pair))
        results = [result for result, _ in judged]
        verdicts = [verdict for _, verdict in judged]

        self.n = np.array([result.n for result in results], np.int64)
        self.scenes = facts.scenes[self.n]
        self.captions = [result.caption for result in results]
        self.cider = np.array([result.cider for result in results], np.float64)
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
        self.slices["tag"] = {}
        self._row_of = {int(n): row for row, n in enumerate(self.n)}

    @property
    def wrong(self) -> Mask:
        return self.slices["verdict"]["wrong"]

    @property
    def judged(self) -> Mask:
        return ~self.slices["verdict"]["not judged"]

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
        for facet in ("verdict", "overruled", "mistake", "looked", "source"):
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
                put(row, "source", "")
        columns.rows_with_hallucinated = {
            word: rows[columns.wrong[rows]] for word, rows in self.rows_with_hallucinated.items()
        }
        return columns


def _rank(result: Result, verdict: Verdict) -> tuple[bool, float, float, float]:
    return not verdict.mistake, -(verdict.doubt or 0), result.cider or 0, result.confidence or 0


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
