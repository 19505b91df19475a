"""Parts a change caption into its clauses, each with the cells that it was read from."""

from itertools import groupby

import numpy as np
from typing_extensions import TypedDict

from captioning.core.explanation import Explanation

_CONJUNCTION = "and"
_RINGED = 0.5  # the page draws its line at this value of the changed map


class Clause(TypedDict):
    positions: list[int]  # of its words
    cells: list[list[int]]  # for each picture; they are numbered row by row


def clauses_of(seen: Explanation) -> list[Clause]:
    """Empty where one clause tells all that is ringed."""
    blobs = seen.blobs
    if blobs is None or seen.changed is None:
        return []

    def cells_of(position: int) -> list[list[int]]:
        return [np.flatnonzero(blob).tolist() for blob in blobs[position]]

    clauses = []
    for cells, alike in groupby(range(len(seen.words)), cells_of):
        positions = [position for position in alike if seen.words[position] != _CONJUNCTION]
        if any(cells) and positions:
            clauses.append(Clause(positions=positions, cells=cells))
    is_untold = (seen.changed > _RINGED) & ~blobs.any(0)
    return clauses if len(clauses) > 1 or is_untold.any() else []
