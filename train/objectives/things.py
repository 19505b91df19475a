"""What true boxes teach "mvam-things": which cells each clause tells of, and which blobs are one thing."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from captioning.backbones.grid import CELLS, GRID
from captioning.core.tokens import tokenize
from captioning.core.transfer import sent_like
from captioning.core.vocabulary import CONJUNCTION
from captioning.datasets.example import Example
from captioning.models.mvam.changes import KINDS, LINKS, MOST_CHANGES, Change
from captioning.models.mvam.paper import Matching
from captioning.models.mvam.things import Changes, ThingPooling
from captioning.scenes.claims import kind_of
from captioning.scoring.pointing import true_map
from train.objectives.base import SHOWN_IN


def true_changes(example: Example) -> list[Change] | None:
    """The first caption's clauses take the boxes in turn. None where they do not come out even."""
    if not example.boxes:
        return None
    clauses = " ".join(tokenize(example.captions[0])).split(f" {CONJUNCTION} ")
    kinds = [kind for clause in clauses if (kind := kind_of(clause.split())) != "none"]
    if len(kinds) > MOST_CHANGES or not set(kinds) <= set(KINDS):
        return None
    if [len(boxes) for boxes in example.boxes] != [sum(SHOWN_IN[kind][side] for kind in kinds) for side in (0, 1)]:
        return None

    unused = [iter(boxes) for boxes in example.boxes]
    changes = []
    for kind in kinds:
        cells = np.zeros((2, CELLS), bool)
        for side in np.flatnonzero(SHOWN_IN[kind]):
            cells[side] = true_map([next(unused[side])], (GRID, GRID)).flatten()
        changes.append(Change(kind, cells))
    return changes


def read_as_told(pool: ThingPooling, matching: Matching, examples: Sequence[Example]) -> tuple[Tensor, Tensor]:
    """The decoder's vectors, and each pair's loss on its links. A pair without boxes gets the map's own changes."""
    unchanged = matching.unchanged
    known = [true_changes(example) for example in examples]
    found = pool.find(matching, unchanged) if None in known else [[]] * len(known)
    told = [own if true is None else true for true, own in zip(known, found, strict=True)]
    changes = Changes.of(told, unchanged.device)

    # A change that both pictures show links its two blobs. Any other two are unrelated.
    own_link = changes.kinds @ sent_like(changes.kinds, [LINKS.index(kind) if kind in LINKS else 0 for kind in KINDS])
    logits = pool.links(matching, unchanged, changes.cells)
    errors = F.cross_entropy(logits.movedim(-1, 1), torch.diag_embed(own_link).long(), reduction="none")
    in_before, in_after = changes.cells.amax(-1).unbind(1)
    is_known = sent_like(errors, [true is not None for true in known])
    loss = is_known * (errors * in_before[:, :, None] * in_after[:, None]).sum((1, 2))
    return pool.read(changes, matching, unchanged), loss
