"""Looks among the unchanged cells for the changed thing's twin, and for a landmark: a neighbour to place it by."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from captioning.models.mvam.pooling import HALF_A_PICTURE
from captioning.models.mvam.viewpoint import cell_centres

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
