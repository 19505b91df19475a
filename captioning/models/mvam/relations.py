"""The architecture "mvam-relations", of the checkpoints `mvam` and `mvam-raf`. It is frozen.

The changed map says which thing changed. The unchanged map says whether it has a twin, and gives it a landmark: a
neighbour to place it by, as in "left of the red cube". Its matching is in `matching.py`, and what it says of a faint
map in `network.py`.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from captioning.core.tokens import Vocabulary
from captioning.models.mvam import paper
from captioning.models.mvam.matching import Correction, CosineSimilarity, OcclusionMatcher, cell_centres, full_precision
from captioning.models.mvam.network import (
    HALF_A_PICTURE,
    PLACE_GAIN,
    ChangeNetwork,
    GatedNetwork,
    MvamConfig,
    presence_of,
    softened,
    two_layers,
)
from captioning.models.mvam.paper import Matching


def build_relations(config: MvamConfig, channels: int, vocabulary: Vocabulary) -> ChangeNetwork:
    similarity = CosineSimilarity(channels, config.width)
    match = OcclusionMatcher(config, similarity, Correction(config.width, config.refinement))
    return GatedNetwork(config, vocabulary, match, RelationPooling(match.width, config.width, config.hidden))


# ── Twins and landmarks ───────────────────────────────────────────────────────────────────────────────────────────────

ATTRIBUTE_VALUES = {"size": 2, "color": 8, "material": 2, "shape": 3}
RELATIONS = ("left", "right", "front", "behind")  # where the changed thing stands, seen from the landmark
_VALUES = tuple(ATTRIBUTE_VALUES.values())

SALIENCE_CHANNELS = 4  # can tell a thing's middle from its rim, and from the floor
SCORER_WIDTH = 48
OFFSET_UNIT = 3.0  # cells
DISTANCE_COST = 0.5  # on a landmark's logit for each cell: captions name a near one
THING_REACH = 2.0  # squared cells over which a cell's part in a thing falls by e
FIRST_TWIN_LOGIT = -3.0  # most things have none
LEAST_UNCHANGED = 1e-3  # keeps the logarithm of U finite


class Neighbours(NamedTuple):
    attributes: Tensor  # each cell's log probability of each attribute's values [pairs, 2, cells, values]
    twin: Tensor  # the logit of there being a twin [pairs, 2]
    landmarks: Tensor  # the log probability of each cell and relation [pairs, 2, cells, relations]


def by_attribute(logits: Tensor) -> Tensor:
    """[..., values] → log probabilities, which add up to 1 within each attribute."""
    # Values go first, since a softmax along a short last axis is slow on a processor.
    parts = logits.float().movedim(-1, 0).contiguous().split(_VALUES)
    return torch.cat([part.log_softmax(0) for part in parts]).movedim(0, -1)


class NeighbourFinder(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.salience = nn.Linear(width, SALIENCE_CHANNELS)
        of_a_cell = SALIENCE_CHANNELS + 5 + 2 + 2  # with its offset, the thing's place, and both sizes
        self.twin = _scorer(of_a_cell + len(_VALUES), 1)
        self.landmark = _scorer(of_a_cell + 5 + 2, len(RELATIONS))

    def forward(
        self, features: Tensor, attributes: Tensor, thing: Tensor, place: Tensor, unchanged: Tensor
    ) -> Neighbours:
        """`thing` [pairs, 2, values] holds the changed thing's attributes as probabilities, and `place` its centre."""
        centres = cell_centres(features.device)
        chances = attributes.exp()
        log_unchanged = (unchanged + LEAST_UNCHANGED).log()

        def for_every_cell(values: Tensor) -> Tensor:
            return values[:, :, None].expand(-1, -1, len(centres), -1)

        # Left and right depend on depth, and a large thing's foot lies further below its middle.
        of_the_thing = for_every_cell(torch.cat([place / HALF_A_PICTURE, thing[..., :1]], -1))
        offsets = _offsets(place, centres)
        clues = torch.cat([self.salience(features).float(), offsets, of_the_thing, chances[..., :1]], -1)

        same = (chances * thing[:, :, None]).split(_VALUES, -1)
        agreement = torch.stack([part.sum(-1) for part in same], -1)
        twins = self.twin(torch.cat([clues, 2 * agreement - 1], -1))[..., 0] + FIRST_TWIN_LOGIT + log_unchanged
        twin = twins.logsumexp(-1)

        # The relation should not hold of the twin too.
        twin_cells = twins.detach().softmax(-1)
        has_twin = for_every_cell(torch.sigmoid(twin.detach())[..., None])
        from_twin = _offsets((twin_cells[..., None] * centres).sum(2), centres)
        of_the_twin = torch.cat([has_twin * from_twin, has_twin, agreement.detach().prod(-1, keepdim=True)], -1)
        nearness = -DISTANCE_COST * OFFSET_UNIT * offsets[..., -1]
        logits = self.landmark(torch.cat([clues, of_the_twin], -1)) + (nearness + log_unchanged)[..., None]
        return Neighbours(attributes, twin, logits.flatten(2).log_softmax(-1).view_as(logits))


def chosen_landmark(neighbours: Neighbours) -> Tensor:
    """The likeliest landmark's attributes and its relation: [pairs, 2, values + relations].

    One thing is chosen, as a mean over two would describe neither.
    """
    centres = cell_centres(neighbours.twin.device)
    nearby = (-torch.cdist(centres, centres).square() / THING_REACH).exp()
    chances = neighbours.landmarks.detach().exp().mT  # [pairs, 2, relations, cells]
    best = (chances @ nearby).flatten(2).argmax(-1)
    relation, cell = best // len(centres), best % len(centres)

    is_the_relation = torch.eye(len(RELATIONS), device=best.device)[relation]
    weights = (is_the_relation[..., None] * chances).sum(2) * nearby[cell]
    weights = weights / weights.sum(-1, keepdim=True)
    attributes = (weights[:, :, None] @ neighbours.attributes.detach().exp())[:, :, 0]
    return torch.cat([attributes, is_the_relation], -1)


def _offsets(place: Tensor, centres: Tensor) -> Tensor:
    """Of a place from each cell [pairs, 2, cells, 5]: x and y, their signs, and the distance."""
    offsets = place[:, :, None] - centres
    distances = offsets.square().sum(-1, keepdim=True).sqrt()
    return torch.cat([offsets / OFFSET_UNIT, offsets.tanh(), distances / OFFSET_UNIT], -1)


def _scorer(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(inputs, SCORER_WIDTH),
        nn.ReLU(),
        nn.Linear(SCORER_WIDTH, SCORER_WIDTH),
        nn.ReLU(),
        nn.Linear(SCORER_WIDTH, outputs),
    )


# ── Pooling ───────────────────────────────────────────────────────────────────────────────────────────────────────────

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
