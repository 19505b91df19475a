"""The summary of one model's results. The page, the report, `errors`, `evaluate` and `score` all take it from here."""

import math
from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray
from typing_extensions import NotRequired, TypedDict

from captioning.core.errors import without_folders
from captioning.runs import intervals
from captioning.runs.columns import KINDS, CheckedWords, Columns, Mask, Rows, mask_of
from captioning.runs.faithfulness import DeletionCurves, curve_summary
from captioning.runs.intervals import Estimate

_MOST_HALLUCINATED = 10  # words in the table
_MOST_ERRORS = 5
_STRETCHES = 5  # at most
_ROUND_WORDS = 10  # a stretch is a multiple of so many


class Slice(TypedDict):
    cases: int
    wrong: Estimate  # in per cent of those that were judged


class Comparison(TypedDict):
    """Each estimate is the chosen model's value less the compared model's, on the same cases."""

    fixed: int
    broken: int
    unchanged: int
    right: Estimate
    CIDEr: Estimate | None
    pointing: Estimate | None


class Stretch(TypedDict):
    first: int  # word positions, from 1
    last: int
    wrong: Estimate  # in per cent of the checked words there


class Habit(TypedDict):
    """The mean share of a word's probability that is left without the picture, in per cent."""

    wrong: Estimate
    true: Estimate
    difference: Estimate
    sentence: str


Summary = TypedDict(
    "Summary",
    {
        "cases": int,  # that pass the filter
        "of": int,
        "not run": int,
        "errors": list[str],  # why the first few were not run
        "not judged": int,
        "wrong": Estimate,
        "length": Estimate | None,  # in words
        "too long for CIDEr": bool,
        "positions": list[Stretch],  # none for short captions
        "habit": Habit | None,
        "CIDEr": Estimate | None,
        "pointing": Estimate | None,
        "CHAIRs": NotRequired[Estimate],
        "CHAIRi": NotRequired[Estimate],
        "recall": NotRequired[Estimate],  # the share of the classes in a photo that its caption names
        "support": Estimate | None,  # the mean, ×100, over the photos that the judge looked at
        "looked at": int,
        "hallucinated": dict[str, int],  # the commonest words, with their numbers of captions
        "slices": dict[str, dict[str, Slice]],  # by facet, then by its value
        "quarters": dict[str, list[float]],  # the five edges, for a facet that is sliced by quarters
        "confusion": dict[str, dict[str, int]],  # by the true change, then by what was said
        "deletion": DeletionCurves | None,
        "comparison": NotRequired[Comparison],
    },
)


def summarize(columns: Columns, rows: Rows, slices: Mapping[str, Mapping[str, Mask]]) -> Summary:
    """Of those rows. Every rate is over the captions that were judged, and has their number as its n."""
    scenes, wrong, judged = columns.scenes[rows], columns.wrong[rows], columns.judged[rows]
    own_slices = {facet: {value: mask[rows] for value, mask in masks.items()} for facet, masks in slices.items()}

    def counted(inside: Mask) -> Slice:
        rated = np.flatnonzero(inside & judged)
        return Slice(cases=int(np.count_nonzero(inside)), wrong=intervals.share(wrong[rated], scenes[rated]))

    tables = {
        facet: {value: counted(inside) for value, inside in masks.items() if inside.any()}
        for facet, masks in own_slices.items()
    }
    for facet in ("overruled", "warned", "cut off"):
        if "yes" not in tables[facet]:
            del tables[facet]
    if len(tables["source"]) < 2:
        del tables["source"]
    is_chosen = mask_of(rows, len(columns.n))
    words = columns.words.where(is_chosen[columns.words.rows])
    cider = of_known(intervals.mean, columns.cider[rows], scenes)
    summary: Summary = {
        "cases": len(rows),
        "of": columns.cases,
        "not run": columns.cases - len(columns.n),
        "errors": columns.errors[:_MOST_ERRORS],
        "not judged": int(np.count_nonzero(~judged)),
        "wrong": intervals.share(wrong[judged], scenes[judged]),
        "length": intervals.mean(columns.lengths[rows], scenes),
        "too long for CIDEr": columns.are_long,
        "positions": _by_position(words, columns.scenes[words.rows]),
        "habit": _habit(words, columns.scenes[words.rows]),
        "CIDEr": cider and cider._replace(low=max(cider.low, 0)),
        "pointing": of_known(intervals.share, columns.pointing[rows], scenes),
        "support": of_known(intervals.mean, 100 * columns.support[rows], scenes),
        "looked at": int(columns.was_looked_at[rows].sum()),
        "hallucinated": _most_hallucinated(columns, is_chosen),
        "slices": {facet: table for facet, table in tables.items() if table},
        "quarters": columns.edges,
        "confusion": _confusion(own_slices["change"], own_slices["said"]),
        "deletion": curve_summary([curves for row, curves in columns.curves.items() if is_chosen[row]]),
    }
    if chair := _chair(columns, rows):
        summary["CHAIRs"], summary["CHAIRi"] = chair
    if columns.there[rows].any():
        summary["recall"] = _share_of_items(columns.recalled[rows], columns.there[rows], scenes)
    return summary


def for_strangers(summary: Summary) -> Summary:
    """For a page or a report, whose readers need not learn this computer's folders."""
    shown = summary.copy()
    shown["errors"] = list(map(without_folders, summary["errors"]))
    return shown


def _by_position(words: CheckedWords, scenes: intervals.Scenes) -> list[Stretch]:
    """The last stretch takes in the few captions that run on."""
    usual_end = np.quantile(words.positions, 0.95) if len(words.positions) else 0
    if usual_end < 2 * _ROUND_WORDS:
        return []
    width = _ROUND_WORDS * math.ceil(usual_end / _STRETCHES / _ROUND_WORDS)
    numbers = np.minimum(words.positions // width, int(usual_end) // width).clip(max=_STRETCHES - 1)
    return [
        Stretch(
            first=number * width + 1,
            last=int(words.positions.max()) + 1 if number == numbers.max() else (number + 1) * width,
            wrong=intervals.share(words.wrong[numbers == number], scenes[numbers == number]),
        )
        for number in np.flatnonzero(np.bincount(numbers)).tolist()
    ]


def _habit(words: CheckedWords, scenes: intervals.Scenes) -> Habit | None:
    is_known = ~np.isnan(words.habits)
    habits, is_wrong, scenes = 100 * words.habits[is_known], words.wrong[is_known], scenes[is_known]
    difference = intervals.contrast(habits, is_wrong, scenes)
    wrong, true = (intervals.mean(habits[group], scenes[group]) for group in (is_wrong, ~is_wrong))
    if not (wrong and true and difference):
        return None
    return Habit(wrong=wrong, true=true, difference=difference, sentence=_habit_in_words(wrong, true, difference))


def _habit_in_words(wrong: Estimate, true: Estimate, difference: Estimate) -> str:
    _, gap, low, high = difference
    if low <= 0 <= high:
        leaned = "did not clearly lean on habit more"
    else:
        leaned = f"leaned on habit {'more' if low > 0 else 'less'}"
    return (
        f"Wrong words {leaned} than true ones: without the picture they keep {wrong.value:.0f}% of "
        f"their probability, against {true.value:.0f}% ({round(gap):+} points, {round(low):+} to {round(high):+})."
    ).replace("-", "−")


def _chair(columns: Columns, rows: Rows) -> tuple[Estimate, Estimate] | None:
    """CHAIRs is over captions, and CHAIRi over the objects that they mention (Rohrbach et al. 2018)."""
    is_labelled = columns.mentioned[rows] >= 0
    if not is_labelled.any():
        return None
    mentioned, hallucinated = columns.mentioned[rows][is_labelled], columns.hallucinated[rows][is_labelled]
    scenes = columns.scenes[rows][is_labelled]
    return intervals.share(hallucinated > 0, scenes), _share_of_items(hallucinated, mentioned, scenes)


def _share_of_items(hits: Rows, items: Rows, scenes: intervals.Scenes) -> Estimate:
    """Each case has so many items, of which so many are hits."""
    misses = items - hits
    is_hit = np.repeat([True, False], [hits.sum(), misses.sum()])
    return intervals.share(is_hit, np.concatenate([np.repeat(scenes, hits), np.repeat(scenes, misses)]))


def _most_hallucinated(columns: Columns, is_chosen: Mask) -> dict[str, int]:
    """Each word with the number of the chosen captions in which it is one."""
    counts = {word: int(is_chosen[rows].sum()) for word, rows in columns.rows_with_hallucinated.items()}
    commonest = sorted(counts, key=lambda word: (-counts[word], word))[:_MOST_HALLUCINATED]
    return {word: counts[word] for word in commonest if counts[word]}


def _confusion(true: dict[str, Mask], said: dict[str, Mask]) -> dict[str, dict[str, int]]:
    return {
        kind: {reported: int(np.count_nonzero(true[kind] & inside)) for reported, inside in said.items()}
        for kind in KINDS
        if true[kind].any()
    }


def of_known(
    estimate: Callable[..., Estimate | None], values: NDArray[np.float64], scenes: intervals.Scenes
) -> Estimate | None:
    """Over the cases that have a value."""
    is_known = ~np.isnan(values)
    return estimate(values[is_known], scenes[is_known]) if is_known.any() else None
