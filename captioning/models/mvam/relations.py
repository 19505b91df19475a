"""The architecture "mvam-relations", of the checkpoints `mvam` and `mvam-raf`. It is frozen.

The changed map says which thing changed. The unchanged map says whether it has a twin, and by which neighbour it can be
placed (`landmarks.py`). Its matching is in `occlusion.py`, and what it says of a faint map in `no_change.py`.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from captioning.models.mvam import paper
from captioning.models.mvam.landmarks import (
    ATTRIBUTE_VALUES,
    RELATIONS,
    NeighbourFinder,
    Neighbours,
    by_attribute,
    chosen_landmark,
)
from captioning.models.mvam.matching import full_precision
from captioning.models.mvam.paper import Matching
from captioning.models.mvam.pooling import HALF_A_PICTURE, PLACE_GAIN, presence_of, softened, two_layers
from captioning.models.mvam.viewpoint import cell_centres

NAME_GAIN = 4.0  # a few probabilities among hundreds of features would otherwise be overlooked
_LEAST_PRESENCE = 1e-4


class Found(NamedTuple):
    """What the maps single out in each picture: [pairs, 2, ...]."""

    mass: Tensor  # the sum of C
    weights: Tensor  # each cell's part in the changed thing; they add up to its presence
    thing: Tensor  # its features
    name: Tensor  # the log probability of each of its attributes' values
    neighbours: Neighbours


class RelationPooling(nn.Module):
    def __init__(self, width: int, own_width: int, hidden: int) -> None:
        """Of a cell's `width` features, the first `own_width` do not depend on the other picture."""
        super().__init__()
        values = sum(ATTRIBUTE_VALUES.values())
        self.own_width = own_width
        # One layer names changed things and landmarks, so that what is learned from the first serves the second.
        self.attributes = nn.Linear(own_width, values)
        self.find_neighbours = NeighbourFinder(own_width)
        per_picture = 2 * width + values + 3  # the difference, the thing, its name, its place and its mass
        self.fuse = two_layers(2 * per_picture, hidden)
        self.background = two_layers(values + len(RELATIONS) + 1, hidden)  # with whether there is a twin

    def forward(self, matching: Matching, unchanged: Tensor) -> Tensor:
        return self.read(self.find(matching, unchanged), matching)

    def find(self, matching: Matching, unchanged: Tensor) -> Found:
        changed = paper.changed_map(unchanged)
        mass = changed.sum(-1, keepdim=True)
        weights = changed / softened(mass)
        thing = (weights[:, :, None] @ matching.features)[:, :, 0]
        name = by_attribute(self.attributes(thing[..., : self.own_width]))

        own = matching.features[..., : self.own_width].contiguous()
        place = _place(weights) / (presence_of(mass) + _LEAST_PRESENCE)
        attributes = by_attribute(self.attributes(own))
        # Detached, so that the maps are shaped by the change and not by what is said of its neighbours.
        neighbours = self.find_neighbours(own, attributes, name.detach().exp(), place.detach(), unchanged.detach())
        return Found(mass, weights, thing, name, neighbours)

    def read(self, found: Found, matching: Matching) -> Tensor:
        """The decoder's three vectors [pairs, 3, hidden]. An empty map gives the same ones for every pair."""
        presence = presence_of(found.mass)
        with full_precision(found.mass):
            sources = found.weights[:, :, None] @ matching.selection
            landmark = chosen_landmark(found.neighbours)

        difference = found.thing - paper.synthesize(sources, matching.features)[:, :, 0]  # replaces Eq. 6
        name = NAME_GAIN * presence * found.name.exp()
        place = PLACE_GAIN * _place(found.weights) / HALF_A_PICTURE
        of_the_change = torch.cat([difference, found.thing, name, place, found.mass.log1p()], -1)  # replaces Eq. 10
        h_d = self.fuse(of_the_change.flatten(1))  # replaces Eq. 11

        has_twin = torch.sigmoid(found.neighbours.twin.detach())[..., None]
        surroundings = NAME_GAIN * presence * torch.cat([landmark, has_twin], -1)  # replaces Eq. 5
        h_b = self.background(surroundings)  # replaces Eq. 9
        return torch.cat([h_d[:, None], h_b], 1)


def _place(weights: Tensor) -> Tensor:
    return (weights[..., None] * cell_centres(weights.device)).sum(2)
