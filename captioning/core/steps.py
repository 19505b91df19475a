"""The values that a model computes on the way to its caption, beyond those in its explanation.

Cells are numbered row by row. An axis of length 2 is before, then after.
"""

from dataclasses import dataclass
from typing import Literal

from captioning.core.grid import Array, Grid

Step = Literal["similarity", "selection", "maps", "vectors", "words", "what"]
Departures = dict[Step, str]  # a sentence for each step at which an architecture leaves its paper


@dataclass(frozen=True, eq=False)
class PairSteps:
    grid: Grid
    features: Array  # f [2, cells, width]
    similarity: Array  # E, by looks alone [before's cells, after's cells]
    is_cosine: bool  # or else a dot product, which has no fixed range
    selection: Array  # Eq. 2's weights [2, cells, the other picture's cells]
    vectors: Array  # h_d, h_bb and h_ba [3, hidden]
    vectors_of_empty_map: Array  # the same three, had no cell changed
    departures: Departures


@dataclass(frozen=True, eq=False)
class PhotoSteps:
    grid: Grid
    concept_maps: Array  # where the detector saw each concept [concepts, cells]; each sums to 1
    departures: Departures
