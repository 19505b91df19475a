"""Does a caption depend on its map? The deletion test with its control, and how easily noise changes what is said."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypedDict

from captioning.core.captioner import Captioner, forcing
from captioning.core.english.phrases import thing_positions
from captioning.core.errors import InputError
from captioning.core.example import Example
from captioning.core.explanation import Explanation
from captioning.core.grid import Array
from captioning.core.limits import MAX_DRAWS
from captioning.core.protocol import Query
from captioning.judges import judge_caption, reported_kind
from captioning.runs.inference import ask_all

DRAWS = 32

DELETED = (0, 1, 3, 10, 30)  # cells
PROTOCOL = (
    "Deletion: the model's own caption is forced. For a photo, cells of a noun's map are hidden from the model and "
    "that noun's probability is read; the control hides random cells. For a change, cells of the two changed maps are "
    "set to 0 and the mean word probability is read; the control moves their values to a random place, which keeps the "
    "map's mass. Captions that report no change do not count."
)
_FLAT_CHANGE = 0.1  # the least by which a peak stands above the median
_FLAT_ATTENTION = 3  # the least peak, in even shares
_BATCH = 30

Mask = NDArray[np.bool_]
# Random cells are deleted, or the top cells' values are moved. On a changed map, random cells are 0 already.
Control = Literal["deleted", "moved"]
Trial = tuple[Query, int | slice]  # with the words whose probability is read


@dataclass(frozen=True)
class Curves:
    probabilities: list[list[list[float]]]  # [maps][top cells deleted, the control][counts]
    control: Control = "deleted"


class DeletionCurves(TypedDict):
    cases: int
    maps: int
    deleted: Sequence[int]  # cells, at each point of the curves
    top: list[float]
    random: list[float]  # the control
    control: Control


def can_delete(model: Captioner, explanation: Explanation, map: str) -> bool:
    has_what_it_takes = (
        explanation.grid is not None and explanation.probabilities is not None and bool(explanation.words)
    )
    abilities = model.abilities(map)
    return has_what_it_takes and "caption" in abilities and not abilities.isdisjoint(("changed", "hidden"))


def deletion_curves(
    model: Captioner, query: Query, explanation: Explanation, seed: int = 0, counts: Sequence[int] = DELETED
) -> Curves:
    """`explanation` is the answer to `query`, whose edits stay in force.

    A photo has a map for each noun. There are none if the model cannot be asked, or its caption names nothing.
    """
    rng = np.random.default_rng(seed)
    forced = forcing(query, explanation)
    trials: list[Trial] = []
    control: Control = "deleted"
    if (
        can_delete(model, explanation, query.map)
        and explanation.changed is not None
        and reported_kind(explanation.words) != "none"
    ):
        if "changed" in model.abilities(query.map):
            control = "moved"
            maps = _deleted_and_moved(explanation.changed, counts, rng)  # any noise is in `explanation.changed` already
            trials = [(replace(forced, changed=changed, perturb=None), slice(None)) for changed in maps]
        else:
            trials = [(trial, slice(None)) for trial in _top_then_random(forced, explanation.changed, counts, rng)]
    elif can_delete(model, explanation, query.map) and explanation.spatial is not None:
        for noun in thing_positions(explanation.words):
            trials += [(trial, noun) for trial in _top_then_random(forced, explanation.spatial[noun], counts, rng)]

    probabilities = probabilities_of(model, trials)
    return Curves(np.reshape(probabilities, (-1, 2, len(counts))).round(4).tolist(), control)


def hiding(query: Query, order: NDArray[np.int64], shape: tuple[int, ...], count: int) -> Query:
    """With the first cells of `order` hidden, on top of what the query hides. One cell is always left."""
    already = np.zeros(shape, bool) if query.hidden is None else query.hidden
    visible = order[~already.flat[order]]
    return replace(query, hidden=already | _first_cells(visible[:-1], shape, count))


def probabilities_of(model: Captioner, trials: Sequence[Trial]) -> list[float]:
    answers = ask_all(model, (query for query, _ in trials), _BATCH)
    return [
        0.0 if answer.probabilities is None else float(answer.probabilities[words].mean())
        for answer, (_, words) in zip(answers, trials, strict=True)
    ]


def _first_cells(order: NDArray[Any], shape: tuple[int, ...], count: int) -> Mask:
    mask = np.zeros(shape, bool)
    mask.flat[order[:count]] = True
    return mask


def _highest_first(cells: Array) -> NDArray[np.int64]:
    return np.argsort(-cells, axis=None, kind="stable")


def _top_then_random(query: Query, cells: Array, counts: Sequence[int], rng: np.random.Generator) -> list[Query]:
    orders = (_highest_first(cells), rng.permutation(cells.size))
    return [hiding(query, order, cells.shape, count) for order in orders for count in counts]


def _deleted_and_moved(changed: Array, counts: Sequence[int], rng: np.random.Generator) -> list[Array]:
    """The maps without their top cells for each count, and then with those cells' values somewhere else."""
    # One shift for all, of a quarter to three quarters of the grid, so a blob keeps its shape and leaves its place.
    shift = [round(side * rng.uniform(0.25, 0.75)) for side in changed.shape[1:]]
    tops = [_first_cells(_highest_first(changed), changed.shape, count) for count in counts]
    deleted = [changed * ~top for top in tops]
    moved = [rest + np.roll(changed * top, shift, (1, 2)) for rest, top in zip(deleted, tops, strict=True)]
    return [*deleted, *(maps.clip(max=1) for maps in moved)]


def curve_summary(cases: Sequence[Curves]) -> DeletionCurves | None:
    """The mean curves. A run of format 1 that was taken up again may hold both controls; the better one then counts."""
    control: Control = "moved" if any(case.control == "moved" for case in cases) else "deleted"
    counted = [case for case in cases if case.control == control and case.probabilities]
    if not counted:
        return None
    curves = np.concatenate([case.probabilities for case in counted])
    top, random = curves.mean(0).round(4).tolist()
    return DeletionCurves(
        cases=len(counted), maps=len(curves), deleted=DELETED, top=top, random=random, control=control
    )


def has_flat_map(explanation: Explanation) -> bool:
    """Whether the caption names something for which its map singles out no place."""
    if explanation.changed is not None:
        is_flat = explanation.changed.max() - np.median(explanation.changed) < _FLAT_CHANGE
        return bool(is_flat) and reported_kind(explanation.words) != "none"
    if explanation.spatial is not None:
        nouns = explanation.spatial[list(thing_positions(explanation.words))]
        return any(cells.max() * cells.size < _FLAT_ATTENTION for cells in nouns)
    return False


class Flips(NamedTuple):
    first: Explanation  # under the first draw
    meaning: int  # draws whose caption says something else
    wording: int  # draws whose caption says the same in other words


def count_flips(model: Captioner, query: Query, draws: int = DRAWS) -> Flips:
    """Over `draws` seeds, from that of the query's perturbation on."""
    if not 1 <= draws <= MAX_DRAWS:
        raise InputError(f"draws is a whole number from 1 to {MAX_DRAWS}, not {draws}.")
    first = query.perturb
    assert first
    perturbations = [None, *(replace(first, seed=first.seed + n) for n in range(draws))]
    queries = (replace(query, perturb=perturbation) for perturbation in perturbations)
    plain, *noisy = ask_all(model, queries, batch=DRAWS + 1)
    others = Counter(explanation.words for explanation in noisy if explanation.words != plain.words)
    reworded = sum(count for words, count in others.items() if mean_the_same(words, plain.words))
    return Flips(noisy[0], meaning=others.total() - reworded, wording=reworded)


def mean_the_same(first: Sequence[str], second: Sequence[str]) -> bool:
    """Whether each change caption is right when the other is its only reference. One may give more detail."""

    def is_right(words: Sequence[str], reference: Sequence[str]) -> bool:
        pair = Example("", (Path("before"), Path("after")), (" ".join(reference),))
        return judge_caption(words, pair).outcome == "right"

    return is_right(first, second) and is_right(second, first)
