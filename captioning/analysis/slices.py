"""Ranks, filters, slices and compares a run. Its columns are held as arrays, so a filter never reads the file."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from captioning.analysis import intervals
from captioning.analysis.deletion import DELETED
from captioning.analysis.store import Store
from captioning.analysis.verdicts import LOOKED, MISTAKES, SEVERAL
from captioning.core.errors import InputError
from captioning.core.tokens import tokenize
from captioning.scenes.world import CHANGES

Mask = NDArray[np.bool_]
_KINDS = (*CHANGES, SEVERAL)
QUARTERS = ("lowest", "low", "high", "highest")
FACETS = {
    "change": _KINDS,
    "said": (*_KINDS, "other"),
    "mistake": (*MISTAKES, "none"),
    "looked": LOOKED,
    "shift": QUARTERS,
    "confidence": QUARTERS,
    "map": ("flat", "peaked"),
    "outcome": ("fixed", "broken", "unchanged"),
}


@dataclass(frozen=True)
class Filter:
    model: str = ""  # the run's first if empty
    against: str = ""  # the model from which "fixed" and "broken" are counted
    word: str = ""  # every word given must be in the caption
    facets: tuple[tuple[str, str], ...] = ()  # from FACETS; a mistake may also be "any"
    cases: tuple[str, ...] | None = None  # only these ids


class _Columns:
    """One model's results, worst first: mistakes before the rest, then by CIDEr, then by confidence."""

    def __init__(self, store: Store, model: str, change: NDArray[np.int8], shift: NDArray[np.float64]) -> None:
        everything = store.results(model)
        self.errors = [result.error for result in everything if result.error]
        results = [result for result in everything if not result.error]
        results.sort(key=lambda r: (not r.mistake, r.cider or 0, r.confidence or 0))
        self.n = np.array([r.n for r in results], np.int64)
        self.cider = np.array([r.cider for r in results], np.float64)
        self.pointing = 100 * np.array([r.pointing for r in results], np.float64)
        self.judged = np.array([r.judged for r in results], bool)
        self.wrong = np.array([bool(r.mistake) for r in results], bool)
        self.curves = np.array([c for r in results if r.deletion for c in json.loads(r.deletion)])
        self.codes, self.edges = {"change": change[self.n]}, {}
        for facet, values in (
            ("shift", shift[self.n]),
            ("confidence", np.array([r.confidence for r in results], float)),
        ):
            known = ~np.isnan(values)
            self.edges[facet] = np.quantile(values[known], np.linspace(0, 1, 5)).tolist() if known.any() else []
            self.codes[facet] = np.where(known, np.digitize(values, self.edges[facet][1:4]), -1).astype(np.int8)
        self.codes |= {
            "said": _coded("said", (r.said or "other" * store.about.pairs for r in results)),
            "mistake": _coded("mistake", (r.mistake or "none" * r.judged for r in results)),
            "looked": _coded("looked", (r.looked for r in results)),
            "map": _coded("map", (("flat" if r.flat else "peaked") if r.has_map else "" for r in results)),
        }
        rows_with = defaultdict(list)
        for row, result in enumerate(results):
            for word in set(tokenize(result.caption)):
                rows_with[word].append(row)
        self.rows_with = {word: np.array(rows) for word, rows in rows_with.items()}


def _coded(facet: str, values: Iterable[str]) -> NDArray[np.int8]:
    numbers = {value: number for number, value in enumerate(FACETS[facet])}
    return np.array([numbers.get(value, -1) for value in values], np.int8)


class _Comparison(NamedTuple):
    """For each of a model's rows, against another model on the same case."""

    outcome: NDArray[np.int8]  # its number in FACETS["outcome"], or −1
    cider: NDArray[np.float64]  # gains; NaN where either has no value
    pointing: NDArray[np.float64]


class Slices:
    def __init__(self, store: Store) -> None:
        self._store = store
        cases = store.query("SELECT id, change, shift FROM cases ORDER BY n")
        self.ids: list[str] = [case[0] for case in cases]
        self._change = _coded("change", (case[1] for case in cases))
        self._shift = np.array([case[2] for case in cases], np.float64)
        self._columns = cache(self._read_columns)
        self._compared = cache(self._compare)

    def model_named(self, model: str) -> str:
        """The run's first for no name."""
        models = list(self._store.about.models)
        if model and model not in models:
            raise InputError(f"The run has no model {model!r}. Choose from: {', '.join(models)}.")
        return model or models[0]

    def _read_columns(self, model: str) -> _Columns:
        if model != (name := self.model_named(model)):
            return self._columns(name)
        return _Columns(self._store, model, self._change, self._shift)

    def _compare(self, model: str, against: str) -> _Comparison:
        ours, theirs = self._columns(model), self._columns(against)

        def gain(own: NDArray[Any], other: NDArray[Any]) -> NDArray[np.float64]:
            by_case = np.full(len(self.ids), np.nan)
            by_case[theirs.n] = other
            return np.asarray(own - by_case[ours.n], np.float64)

        more_right = gain(np.where(ours.judged, ~ours.wrong, np.nan), np.where(theirs.judged, ~theirs.wrong, np.nan))
        outcome = np.select([more_right == 1, more_right == -1, more_right == 0], [0, 1, 2], -1).astype(np.int8)
        return _Comparison(outcome, gain(ours.cider, theirs.cider), gain(ours.pointing, theirs.pointing))

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {key: n for n, key in enumerate(self.ids)}

    def number_of(self, case_id: str) -> int:
        if case_id not in self._numbers:
            raise InputError(f"The run has no case {case_id!r}. Its first is {self.ids[0]!r}.")
        return self._numbers[case_id]

    def _codes(self, chosen: Filter) -> dict[str, NDArray[np.int8]]:
        outcome = {"outcome": self._compared(chosen.model, chosen.against).outcome} if chosen.against else {}
        return self._columns(chosen.model).codes | outcome

    def _mask(self, chosen: Filter) -> Mask:
        columns, codes = self._columns(chosen.model), self._codes(chosen)
        mask = np.ones(len(columns.n), bool)
        for facet, value in chosen.facets:
            if (facet, value) == ("mistake", "any"):
                mask &= columns.wrong
            elif facet not in codes:
                raise InputError(
                    f"Cannot filter by {facet!r}" + ": name a model to compare against" * (facet in FACETS)
                )
            elif value not in FACETS[facet]:
                raise InputError(f"{facet} is one of: {', '.join(FACETS[facet])}; not {value!r}.")
            else:
                mask &= codes[facet] == FACETS[facet].index(value)
        for word in tokenize(chosen.word):
            has_word = np.zeros_like(mask)
            has_word[columns.rows_with.get(word, [])] = True
            mask &= has_word
        if chosen.cases is not None:
            mask &= np.isin(columns.n, [self._numbers.get(key, -1) for key in chosen.cases])
        return mask

    def ranked(self, chosen: Filter) -> NDArray[np.int64]:
        """The numbers of the chosen cases, worst first."""
        return self._columns(chosen.model).n[self._mask(chosen)]

    def summary(self, chosen: Filter) -> dict[str, Any]:
        """Of the chosen cases: the share with a mistake, overall and in each slice; confusions; the comparison."""
        columns, rows = self._columns(chosen.model), np.flatnonzero(self._mask(chosen))
        codes = {facet: values[rows] + 1 for facet, values in self._codes(chosen).items()}  # 0 is "unknown"
        state = columns.judged[rows].astype(np.int8) + columns.wrong[rows]  # unjudged, right, wrong
        slices = {}
        for facet, values in codes.items():
            counts = np.bincount(values * 3 + state, minlength=3 * len(FACETS[facet]) + 3).reshape(-1, 3)[1:].tolist()
            slices[facet] = {
                value: {"cases": unjudged + right + wrong, "wrong": intervals.share(wrong, right + wrong)}
                for value, (unjudged, right, wrong) in zip(FACETS[facet], counts, strict=True)
                if unjudged + right + wrong
            }
        width = len(FACETS["said"]) + 1
        confusion = np.bincount(codes["change"] * width + codes["said"], minlength=width * width).reshape(-1, width)
        summary = {
            "cases": len(rows),
            "of": len(self.ids),
            "not run": len(self.ids) - len(columns.n),
            "errors": columns.errors[:5],
            "wrong": intervals.share(int((state == 2).sum()), int((state > 0).sum())),
            "CIDEr": _mean_of_known(columns.cider[rows]),
            "pointing": _mean_of_known(columns.pointing[rows], within=(0, 100)),
            "slices": {facet: found for facet, found in slices.items() if found},
            "quarters": columns.edges,
            "confusion": {
                true: dict(zip(FACETS["said"], row[1:].tolist(), strict=True))
                for true, row in zip(_KINDS, confusion[1:], strict=False)
                if row.any()
            },
            "deletion": curve_summary(columns.curves),
        }
        if chosen.against:
            gains = self._compared(chosen.model, chosen.against)
            _, fixed, broken, unchanged = np.bincount(codes["outcome"], minlength=4).tolist()
            summary["comparison"] = {
                "fixed": fixed,
                "broken": broken,
                "unchanged": unchanged,
                "right": intervals.paired_share(fixed, broken, fixed + broken + unchanged),
                "CIDEr": _mean_of_known(gains.cider[rows]),
                "pointing": _mean_of_known(gains.pointing[rows], within=(-100, 100)),
            }
        return summary


def curve_summary(curves: NDArray[Any]) -> dict[str, Any] | None:
    if not len(curves):
        return None
    top, random = curves.mean(0).astype(float).round(4).tolist()
    return {"maps": len(curves), "deleted": DELETED, "top": top, "random": random}


def _mean_of_known(
    values: NDArray[np.float64], within: tuple[float, float] = (-np.inf, np.inf)
) -> intervals.Estimate | None:
    if not (mean := intervals.mean(values[~np.isnan(values)])):
        return None
    return intervals.Estimate(mean.n, mean.value, max(mean.low, within[0]), min(mean.high, within[1]))
