"""Takes one pair through the network's own parts, and keeps what passes between them."""

import torch
from torch import Tensor

from captioning.backbones.grid import CELLS, GRID
from captioning.core.grid import Array
from captioning.core.pictures import Picture
from captioning.core.steps import Departures, PairSteps
from captioning.models.mvam import paper
from captioning.models.mvam.config import ChangeConfig
from captioning.models.mvam.matching import ViewpointMatcher
from captioning.models.mvam.model import MvamModel

_VECTORS = 3  # of one change; an architecture that tells several has more


@torch.no_grad()
def steps_of(model: MvamModel, before: Picture, after: Picture) -> PairSteps:
    network = model.network
    matcher = network.match
    cells = torch.stack([picture.features[:CELLS] for picture in model.encode([before, after])])
    features, keys = matcher.similarity(cells) if isinstance(matcher, ViewpointMatcher) else (cells, cells)
    matching = matcher(cells, torch.tensor([[0, 1]], device=cells.device))
    nothing_changed = torch.ones_like(matching.unchanged)
    return PairSteps(
        grid=(GRID, GRID),
        features=_of_the_pair(features[None]),
        similarity=_of_the_pair(paper.similarity_of(keys[None])),
        is_cosine=network.config.similarity == "cosine",
        selection=_of_the_pair(matching.selection),
        vectors=_of_the_pair(network.pool(matching, matching.unchanged))[:_VECTORS],
        vectors_of_empty_map=_of_the_pair(network.pool(matching, nothing_changed))[:_VECTORS],
        departures=_departures(network.config),
    )


def _of_the_pair(batch_of_one: Tensor) -> Array:
    return batch_of_one[0].float().cpu().numpy()


def _departures(config: ChangeConfig) -> Departures:
    departures: Departures = {}
    if config.similarity == "cosine":
        departures["similarity"] = "It takes the cosine of learned features, so that similarity has a fixed range."
    if config.viewpoint_prior:
        departures["selection"] = (
            "It first works out the camera's move from the surest matches, and marks down any match far from where "
            "that move would put it. Otherwise a thing that moved would simply match itself."
        )
        departures["maps"] = "A cell that has left the other picture's view does not count as changed."
    if config.refinement:
        refined = "A few learned layers correct the map from each cell's neighbours."
        departures["maps"] = f"{departures.get('maps', '')} {refined}".strip()
    if config.pooling != "mean":
        departures["vectors"] = (
            "All three vectors are scaled by the changed map, and it leaves out each picture's plain mean. "
            "So no change can reach the caption around the map."
        )
    if config.pooling == "relations":
        departures["vectors"] += " The last two tell of a neighbour, by which a thing with a twin can be placed."
    if config.pooling == "things":
        departures["vectors"] += " Each of up to three changes has its own three vectors; these are the first one's."
    if config.names:
        departures["words"] = (
            "The decoder writes “thing”. Another network, SigLIP, looks at the changed cells and chooses its name "
            "among some hundreds; when it is unsure, the caption says “something”."
        )
    elif config.hedge:
        departures["words"] = "A doubtful name gives way to a vaguer one, such as “person” or “something”."
    return departures
