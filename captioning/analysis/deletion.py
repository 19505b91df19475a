"""The deletion test: does the caption suffer more when a map's top cells are deleted than when random ones are?"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from captioning.analysis.asking import ask_all
from captioning.core.captioner import Captioner
from captioning.core.explanation import Explanation
from captioning.core.grid import Array
from captioning.core.protocol import Query
from captioning.scenes.claims import kind_of
from captioning.scoring.wording import thing_positions

DELETED = (0, 1, 3, 10, 30)  # cells
PROTOCOL = (
    "Deletion: the model's own caption is forced. For a change, cells of the two changed maps are set to 0 and the "
    "mean word probability is read; captions that report no change do not count. For a photo, cells of a noun's map "
    "are hidden from the model, and that noun's probability is read."
)
_FLAT_CHANGE = 0.1  # the least by which a peak stands above the median
_FLAT_ATTENTION = 3  # the least peak, in even shares

Mask = NDArray[np.bool_]


def can_delete(model: Captioner, seen: Explanation) -> bool:
    has_what_it_takes = seen.grid is not None and seen.probabilities is not None and bool(seen.words)
    return has_what_it_takes and (model.accepts("caption", "changed") or model.accepts("caption", "hidden"))


def deletion_curves(
    model: Captioner, query: Query, seen: Explanation, seed: int = 0, counts: Sequence[int] = DELETED
) -> Array:
    """Probabilities [maps, 2, counts], deleting top cells and then random ones.

    A photo has a map for each noun. There are none if the model cannot be asked, or its caption names nothing.
    """
    rng = np.random.default_rng(seed)
    forced = Query(query.pictures, caption=seen.words)
    trials: list[tuple[Query, int | slice]] = []  # each with the words whose probability is read
    if can_delete(model, seen) and seen.changed is not None and kind_of(seen.words) != "none":
        for deleted in _masks(seen.changed, counts, rng):
            if model.accepts("changed"):
                trials.append((replace(forced, changed=seen.changed * ~deleted), slice(None)))
            else:
                trials.append((replace(forced, hidden=deleted), slice(None)))
    elif can_delete(model, seen) and seen.spatial is not None:
        for noun in thing_positions(seen.words):
            trials += [(replace(forced, hidden=deleted), noun) for deleted in _masks(seen.spatial[noun], counts, rng)]

    answers = ask_all(model, (trial for trial, _ in trials), batch=30)
    probabilities = [
        np.nan if answer.probabilities is None else answer.probabilities[words].mean()
        for answer, (_, words) in zip(answers, trials, strict=True)
    ]
    return np.array(probabilities, np.float32).reshape(-1, 2, len(counts))


def _masks(cells: Array, counts: Sequence[int], rng: np.random.Generator) -> list[Mask]:
    """Of the top cells for each count, and then of random ones. One cell is always left."""
    highest_first = np.argsort(-cells, axis=None, kind="stable")
    masks = []
    for order in (highest_first, rng.permutation(cells.size)):
        ranks = np.argsort(order).reshape(cells.shape)
        masks += [ranks < min(count, cells.size - 1) for count in counts]
    return masks


def has_flat_map(seen: Explanation) -> bool:
    """Whether the caption names something for which its map singles out no place."""
    if seen.changed is not None:
        return kind_of(seen.words) != "none" and bool(seen.changed.max() - np.median(seen.changed) < _FLAT_CHANGE)
    if seen.spatial is not None:
        nouns = seen.spatial[thing_positions(seen.words)]
        return any(cells.max() * cells.size < _FLAT_ATTENTION for cells in nouns)
    return False
