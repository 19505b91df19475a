"""A run's summary, as the page and the report show it."""

from collections.abc import Sequence
from typing import Literal, cast

from typing_extensions import NotRequired, TypedDict

from captioning.core.errors import without_folders
from captioning.runs.run import Run
from captioning.runs.slices import Filter


class DeletionCurves(TypedDict):
    cases: int
    maps: int
    deleted: Sequence[int]  # cells, at each point of the curves
    top: list[float]
    random: list[float]  # the control
    control: Literal["deleted", "moved"]


Estimate = tuple[int, float, float, float]  # n, the value, and the ends of its 95% interval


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


Summary = TypedDict(
    "Summary",
    {
        "cases": int,  # that pass the filter
        "of": int,
        "not run": int,
        "errors": list[str],  # why the first few were not run
        "not judged": int,
        "wrong": Estimate,
        "CIDEr": Estimate | None,
        "pointing": Estimate | None,
        "CHAIRs": NotRequired[Estimate],
        "CHAIRi": NotRequired[Estimate],
        "hallucinated": dict[str, int],  # the commonest words, with their numbers of captions
        "slices": dict[str, dict[str, Slice]],  # by facet, then by its value
        "quarters": dict[str, list[float]],  # the five edges, for a facet that is sliced by quarters
        "confusion": dict[str, dict[str, int]],  # by the true change, then by what was said
        "deletion": DeletionCurves | None,
        "comparison": NotRequired[Comparison],
    },
)


def summary_of(run: Run, chosen: Filter) -> Summary:
    summary = cast(Summary, run.slices.summary(chosen))
    summary["errors"] = list(map(without_folders, summary["errors"]))
    return summary
