"""Parts a changed map into blobs, and joins the two pictures' blobs into at most three changes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from captioning.backbones.grid import GRID
from captioning.core.grid import Array

KINDS = ("add", "drop", "move", "color")  # in the order in which a caption tells them
LINKS = ("unrelated", "move", "color")  # what a blob of before and a blob of after can be to each other
MOST_CHANGES = 3
MOST_BLOBS = 4  # in each picture

IN_A_BLOB = 0.25  # of C. Neighbouring cells above it are one blob
SURE_PEAK = 0.5  # a fainter blob can only be the other end of a sure one
MINOR_SHARE = 0.15  # a change with less of the greatest one's mass is taken for a shred of it, or for noise
HIDDEN_SHARE = 0.6  # with less of its mass, a blob in an added or dropped thing's place was only behind that

Cells = NDArray[np.bool_]


class Change(NamedTuple):
    kind: str
    cells: Cells  # [2, cells]; empty in a picture that does not show the thing

    def lies_at(self, other: "Change") -> bool:
        """Whether half of its cells are among the other's, or next to them."""
        own, others = (np.argwhere(change.cells.any(0).reshape(GRID, GRID)) for change in (self, other))
        steps = np.abs(own[:, None] - others).max(-1).min(-1)
        return bool((steps <= 1).mean() >= 0.5)


def blobs_of(changed: Array) -> Cells:
    """One picture's C [cells] → its heaviest blobs [MOST_BLOBS, cells]. Rows that are left over are empty."""
    unvisited = {divmod(int(cell), GRID) for cell in np.flatnonzero(changed > IN_A_BLOB)}
    blobs = []
    while unvisited:
        blob = np.zeros((GRID, GRID), bool)
        frontier = {min(unvisited)}
        while frontier:
            unvisited -= frontier
            blob[tuple(zip(*frontier, strict=True))] = True
            around = {(y + down, x + across) for y, x in frontier for down in (-1, 0, 1) for across in (-1, 0, 1)}
            frontier = around & unvisited
        blobs.append(blob.flatten())
    blobs.sort(key=lambda blob: -changed[blob].sum())
    return np.stack([*blobs, *np.zeros((MOST_BLOBS, GRID * GRID), bool)][:MOST_BLOBS])


def changes_of(changed: Array, blobs: Cells, links: Array) -> list[Change]:
    """`changed` is [2, cells], `blobs` [2, blobs, cells] and `links` [before's blobs, after's blobs, LINKS]."""
    peaks = (blobs * changed[:, None]).max(-1)  # [2, blobs]
    is_sure = peaks >= SURE_PEAK
    is_free = peaks > 0
    nothing = np.zeros_like(blobs[0, 0])
    changes = []

    # The surest links first. A blob has only one.
    unrelated = links[..., 0]
    for place in unrelated.argsort(axis=None, kind="stable"):
        old, new = divmod(int(place), MOST_BLOBS)
        is_possible = is_free[0, old] and is_free[1, new] and (is_sure[0, old] or is_sure[1, new])
        if is_possible and unrelated[old, new] < 0.5:
            kind = LINKS[1 + links[old, new, 1:].argmax()]
            changes.append(Change(kind, np.stack([blobs[0, old], blobs[1, new]])))
            is_free[0, old] = is_free[1, new] = False
    changes += [Change("drop", np.stack([blob, nothing])) for blob in blobs[0, is_free[0] & is_sure[0]]]
    changes += [Change("add", np.stack([nothing, blob])) for blob in blobs[1, is_free[1] & is_sure[1]]]

    def mass(change: Change) -> float:
        return float((change.cells * changed).sum(1).max())

    def hides(front: Change, back: Change) -> bool:
        are_opposite = {front.kind, back.kind} == {"add", "drop"}
        return are_opposite and mass(back) < HIDDEN_SHARE * mass(front) and back.lies_at(front)

    changes = [change for change in changes if not any(hides(other, change) for other in changes)]
    changes.sort(key=mass, reverse=True)
    kept = [change for change in changes[:MOST_CHANGES] if mass(change) >= MINOR_SHARE * mass(changes[0])]
    return sorted(kept, key=lambda change: KINDS.index(change.kind))
