"""The values that a model computes on the way to its caption, and the protocols of a model that can show them.

Cells are numbered row by row. An axis of length 2 is before, then after.
"""

from dataclasses import dataclass
from typing import Literal, Protocol, runtime_checkable

from captioning.core.grid import Array, Grid
from captioning.core.pictures import Picture

# The ways in which an architecture may depart from its paper's equations. docs/method.md describes them.
Departure = Literal[
    "cosine",
    "viewpoint prior",
    "drift",
    "refinement",
    "weighted pooling",
    "sorting pooling",
    "back-off",
    "ties",
    "even concepts",
    "even cells",
]


@dataclass(frozen=True, eq=False)
class PairSteps:
    grid: Grid
    features: Array  # f [2, cells, width]
    similarity: Array  # E, by looks alone [before's cells, after's cells]
    similarity_used: Array  # E after the viewpoint prior, in the same shape
    selection: Array  # Eq. 2's weights [2, cells, the other picture's cells]
    best: Array  # the similarity that Eq. 3 reads [2, cells]
    slope: float  # Eq. 3's a
    intercept: float  # Eq. 3's b
    in_view: Array  # how far each cell is in the other picture's view, 0–1 [2, cells]
    vectors: Array  # h_d, h_bb and h_ba [3, hidden]
    vectors_of_empty_map: Array  # the same three, had no cell changed
    departures: tuple[Departure, ...]


@dataclass(frozen=True, eq=False)
class PhotoSteps:
    grid: Grid
    concept_maps: Array  # where the detector saw each concept [concepts, cells]; each sums to 1
    departures: tuple[Departure, ...]


@runtime_checkable
class ShowsPairSteps(Protocol):
    def pair_steps(self, before: Picture, after: Picture) -> PairSteps: ...


@runtime_checkable
class ShowsPhotoSteps(Protocol):
    def photo_steps(self, photo: Picture) -> PhotoSteps: ...
