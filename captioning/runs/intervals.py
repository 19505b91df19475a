"""95% intervals. The unit of sampling is the scene: its pairs share a picture, and so tend to fail together.

`scenes` numbers each case's scene from 0. The variance is the one that resampling whole scenes gives, worked out in
closed form. Where every case is a scene of its own, these are the textbook intervals.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Z = 1.96
_FEWEST_SCENES = 5  # with fewer, a normal interval would be far too narrow

Scenes = NDArray[np.int64]


class Estimate(NamedTuple):
    n: int
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.1f} ({self.low:.1f} to {self.high:.1f}, n = {self.n})"


class Counts(NamedTuple):
    """For each case."""

    hits: NDArray[np.int64]
    items: NDArray[np.int64]


def share(hits: ArrayLike, scenes: Scenes | None = None) -> Estimate:
    """In per cent. Wilson's interval, which stays sensible for a small slice or a share near 0 or 100.

    A case may count in part, as when its map finds one of two things. The interval then errs on the wide side.
    """
    values = np.asarray(hits, np.float64)
    if not len(values):
        return Estimate(0, 0.0, 0.0, 100.0)
    rate, n = float(values.mean()), _effective_cases(values, scenes)
    centre = (rate * n + _Z**2 / 2) / (n + _Z**2)
    reach = _Z * (n * rate * (1 - rate) + _Z**2 / 4) ** 0.5 / (n + _Z**2)
    return Estimate(len(values), 100 * rate, 100 * max(centre - reach, 0), 100 * min(centre + reach, 1))


def paired_share(gains: ArrayLike, scenes: Scenes | None = None) -> Estimate:
    """The change in a share over the same cases, from each one's gain of −1 to 1 (Bonett and Price's interval)."""
    values = np.asarray(gains, np.float64)
    if not len(values):
        return Estimate(0, 0.0, -100.0, 100.0)
    n = _effective_cases(values, scenes)
    up = (float(values.clip(min=0).mean()) * n + 1) / (n + 2)
    down = (float((-values).clip(min=0).mean()) * n + 1) / (n + 2)
    reach = _Z * ((up + down - (up - down) ** 2) / (n + 2)) ** 0.5
    low, high = max(up - down - reach, -1), min(up - down + reach, 1)
    return Estimate(len(values), 100 * float(values.mean()), 100 * low, 100 * high)


def mean(numbers: ArrayLike, scenes: Scenes | None = None) -> Estimate | None:
    """By the normal approximation; None for fewer than two values. Not scaled."""
    values = np.asarray(numbers, np.float64)
    if len(values) < 2:
        return None
    centre = float(values.mean())
    reach = _Z * float(values.std(ddof=1)) / _effective_cases(values, scenes) ** 0.5
    return Estimate(len(values), centre, centre - reach, centre + reach)


def contrast(numbers: ArrayLike, is_first: NDArray[np.bool_], scenes: Scenes) -> Estimate | None:
    """The mean of the first group less that of the rest, where a scene may have values in both. Not scaled."""
    values = np.asarray(numbers, np.float64)
    if min(len(np.unique(scenes[group])) for group in (is_first, ~is_first)) < _FEWEST_SCENES:
        return None
    first, rest = values[is_first], values[~is_first]
    influences = np.where(is_first, (values - first.mean()) / len(first), (rest.mean() - values) / len(rest))
    return _from_influences(float(first.mean() - rest.mean()), influences, scenes)


def paired_ratios(ours: Counts, theirs: Counts, scenes: Scenes) -> Estimate | None:
    """In points: the change in a share of items, such as CHAIRi, where each case has its own number of them."""
    if len(scenes) < _FEWEST_SCENES or not (ours.items.any() and theirs.items.any()):
        return None
    shares = [100 * counts.hits.sum() / counts.items.sum() for counts in (ours, theirs)]
    own, other = (
        (100 * counts.hits - its_share * counts.items) / counts.items.sum()
        for counts, its_share in zip((ours, theirs), shares, strict=True)
    )
    return _from_influences(float(shares[0] - shares[1]), own - other, scenes)


def _from_influences(value: float, influences: NDArray[np.float64], scenes: Scenes) -> Estimate:
    """The delta method, with the variance of resampling whole scenes. `influences` are each item's pull on `value`."""
    reach = _Z * float(np.linalg.norm(np.bincount(scenes, influences)))
    return Estimate(len(influences), value, value - reach, value + reach)


def _effective_cases(values: NDArray[Any], scenes: Scenes | None) -> float:
    """How many independent cases would give the mean as surely (Kish, 1965). Never more than there are."""
    if scenes is None:
        return len(values)
    deviations = values - values.mean()
    among_cases = float(deviations @ deviations)
    if not among_cases:  # all alike, so nothing shows how far a scene's cases go together: assume wholly
        return int(np.count_nonzero(np.bincount(scenes)))
    by_scene = np.bincount(scenes, deviations)
    among_scenes = float(by_scene @ by_scene)
    return len(values) / max(among_scenes / among_cases, 1)
