"""Groups of like pictures, each named in words, after Domino (Eyuboglu et al., 2022).

Domino fits its groups to the mistakes. These are found without them, so that the search can be tested.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from captioning.core.grid import Array

Rows = NDArray[np.int64]

_DIRECTIONS = 32  # principal ones, along which pictures are compared
_CLUSTERS = (4, 6, 9, 13, 19, 28, 42, 64)  # k-means is run for each of these
_ROUNDS = 12
_SHARPNESS = 100.0  # SigLIP's, on a cosine; the names' priors are on its scale
_WORDS_IN_A_NAME = 3


def like_pictures(vectors: Array, words: Sequence[str], of_words: Array, priors: Array, fewest: int) -> dict[str, Rows]:
    """The rows of `vectors` in each group, by its name. The same vectors always give the same groups."""
    if len(vectors) < 2 * fewest:
        return {}
    centred = vectors - vectors.mean(0)
    clusters = [rows for rows in _clusters(centred, fewest) if len(rows) >= fewest]
    groups: dict[str, Rows] = {}
    for rows in {rows.tobytes(): rows for rows in clusters}.values():
        # What fits these pictures, and fits them better than the rest.
        fit = _SHARPNESS * of_words @ (vectors[rows].mean(0) + centred[rows].mean(0)) / 2 + priors
        name = ", ".join(words[n] for n in np.argsort(-fit)[:_WORDS_IN_A_NAME])
        groups[name if name not in groups else f"{name} ({len(groups) + 1})"] = rows
    return groups


def _clusters(centred: Array, fewest: int) -> Iterator[Rows]:
    _, directions = np.linalg.eigh(centred.T @ centred)
    points = _of_length_one(centred @ directions[:, -_DIRECTIONS:])
    rng = np.random.default_rng(0)
    for count in _CLUSTERS:
        if count * fewest <= len(points):
            labels = _k_means(points, count, rng)
            yield from (np.flatnonzero(labels == label) for label in range(count))


def _k_means(points: Array, count: int, rng: np.random.Generator) -> Rows:
    """On a sphere, and started as in k-means++."""
    centres = points[[rng.integers(len(points))]]
    for _ in range(count - 1):
        distances = (1 - (points @ centres.T).max(1)).clip(min=1e-9).astype(float)
        centres = np.vstack([centres, points[rng.choice(len(points), p=distances / distances.sum())]])
    for _ in range(_ROUNDS):
        labels: Rows = (points @ centres.T).argmax(1)
        centres = _of_length_one((labels == np.arange(count)[:, None]) @ points)
    return labels


def _of_length_one(vectors: Array) -> Array:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-9))
