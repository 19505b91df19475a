"""Kulldorff's scan statistic (1997): which of many groups has more hits than the rest, allowing for the search.

A group counts only if it stands out more than the best of all groups does when the hits are shuffled.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Floats = NDArray[np.float64]

SHUFFLES = 999
_CASES_AT_ONCE = 4096  # bounds the memory
_NEW_SHARE = 0.75  # of the threshold, that a group must still reach once an earlier one is allowed for


class Excess(NamedTuple):
    group: int  # its row of `members`
    chance: float  # that a search of shuffled hits finds any group as striking


def scan(members: Mask, hits: Mask, scenes: NDArray[np.int64], level: float) -> list[Excess]:
    """`members` is [groups, cases]. Surest first, and without those that an earlier one explains."""
    if not len(members) or hits.all() or not hits.any():
        return []
    sizes = members.sum(1)
    strengths = _strength(members[:, hits].sum(1), sizes, hits.sum(), len(hits))
    by_chance = _strength(_counts(members, _shuffled(hits, scenes)), sizes, hits.sum(), len(hits)).max(1)
    # Rounded, as a tie must not be broken by the order of a sum.
    chances = (1 + (by_chance.round(9) >= strengths[:, None].round(9)).sum(1)) / (1 + SHUFFLES)
    enough = _NEW_SHARE * np.quantile(by_chance, 1 - level)

    found = []
    left = np.flatnonzero(chances <= level)
    left = left[np.argsort(-strengths[left], kind="stable")]
    while len(left):
        best, left = left[0], left[1:]
        found.append(Excess(int(best), float(chances[best])))
        left = left[_strength_beside(members[left], hits, members[best]) >= enough]
    return found


def _strength(hits: NDArray[np.int64], sizes: NDArray[np.int64], all_hits: int, cases: int) -> Floats:
    """The log likelihood ratio of two rates to one; 0 for a group that has no more hits than the rest."""
    ratio = _log_likelihood(hits, sizes) + _log_likelihood(all_hits - hits, cases - sizes)
    ratio -= _log_likelihood(np.array(all_hits), np.array(cases))
    return np.where(hits * cases > all_hits * sizes, ratio, 0)


def _log_likelihood(hits: NDArray[np.int64], trials: NDArray[np.int64]) -> Floats:
    def x_log_x(count: NDArray[np.int64]) -> Floats:
        return np.asarray(count * np.log(np.maximum(count, 1)))

    return x_log_x(hits) + x_log_x(trials - hits) - x_log_x(trials)


def _strength_beside(members: Mask, hits: Mask, known: Mask) -> Floats:
    """Within the known group and outside it, added up."""
    parts = (
        _strength(members[:, part & hits].sum(1), members[:, part].sum(1), hits[part].sum(), part.sum())
        for part in (known, ~known)
    )
    return np.asarray(sum(parts))


def _shuffled(hits: Mask, scenes: NDArray[np.int64]) -> Mask:
    """[shuffles, cases]. The cases of a scene tend to fail together, so they move together."""
    rng = np.random.default_rng(0)
    shuffled = np.empty((SHUFFLES, len(hits)), bool)
    for cases in _scenes_by_size(scenes):
        of_scenes = hits[cases]
        for row in shuffled:
            row[cases] = rng.permuted(of_scenes[rng.permutation(len(cases))], axis=1)
    return shuffled


def _scenes_by_size(scenes: NDArray[np.int64]) -> Iterator[NDArray[np.int64]]:
    """For each size of scene, their cases: [scenes, size]."""
    in_order = np.argsort(scenes, kind="stable")
    sizes = np.bincount(scenes)[scenes[in_order]]
    for size in np.unique(sizes):
        yield in_order[sizes == size].reshape(-1, size)


def _counts(members: Mask, shuffled: Mask) -> NDArray[np.int64]:
    """[shuffles, groups]"""
    counts = np.zeros((len(shuffled), len(members)), np.int64)
    for start in range(0, members.shape[1], _CASES_AT_ONCE):
        some = slice(start, start + _CASES_AT_ONCE)
        counts += (shuffled[:, some].astype(np.float32) @ members[:, some].T.astype(np.float32)).astype(np.int64)
    return counts
