"""Doubting a map: does the caption suffer more when its top cells are deleted than when random ones are?"""

from collections.abc import Sequence

import numpy as np

from captioning.analysis.models import Model, Seen
from captioning.core.explanation import Array
from captioning.core.grid import CELLS
from captioning.core.images import PictureSource
from captioning.models.mvam.captioner import ChangeCaptioner, ChangeExplanation, ChangeQuery
from captioning.models.neural import Forced, batches
from captioning.models.wwt.captioner import ThemeCaptioner, ThemeExplanation, ThemeQuery
from captioning.scenes.claims import kind_of
from captioning.scoring.wording import thing_positions

DELETED = (0, 1, 3, 10, 30)  # cells
PROTOCOL = (
    "Deletion: the model's own caption is forced. For a change, cells of the two changed maps are set to 0 and the "
    "mean word probability is read; captions that report no change do not count. For a photo, cells of a noun's map "
    "are hidden from the attention and the detector, and that noun's probability is read."
)


def deletion_curves(
    model: Model, pictures: Sequence[PictureSource], seen: Seen, seed: int = 0, counts: Sequence[int] = DELETED
) -> Array:
    """Probabilities [maps, 2, counts], deleting top cells and then random ones. A photo has a map for each noun."""
    rng, forced = np.random.default_rng(seed), Forced(seen.words, whole=True)

    def masks(cells: Array) -> list[Array]:
        orders = (np.argsort(-cells, axis=None, kind="stable"), rng.permutation(cells.size))
        ranks = [np.argsort(order).reshape(cells.shape) for order in orders]
        return [(rank < count).astype(np.float32) for rank in ranks for count in counts]

    probabilities: list[float] = []
    if isinstance(model, ChangeCaptioner) and isinstance(seen, ChangeExplanation) and kind_of(seen.words) != "none":
        pairs = [
            ChangeQuery(pictures[0], pictures[1], seen.changed * (1 - m), forced=forced) for m in masks(seen.changed)
        ]
        probabilities = [float(record.probabilities.mean()) for record in model._answer(pairs)]
    elif isinstance(model, ThemeCaptioner) and isinstance(seen, ThemeExplanation):
        nouns = [(n, mask) for n in thing_positions(seen.words) for mask in masks(seen.spatial[n])]
        for batch in batches(nouns, 30):
            records = model._answer([ThemeQuery(pictures[0], hidden=mask, forced=forced) for _, mask in batch])
            probabilities += [float(record.probabilities[n]) for record, (n, _) in zip(records, batch, strict=True)]
    return np.array(probabilities, np.float32).reshape(-1, 2, len(counts))


def has_flat_map(seen: Seen) -> bool:
    """Whether the caption names something for which its map singles out no place."""
    if isinstance(seen, ChangeExplanation):
        return kind_of(seen.words) != "none" and bool(seen.changed.max() - np.median(seen.changed) < 0.1)
    return any(seen.spatial[n].max() < 3 / CELLS for n in thing_positions(seen.words))
