"""Takes one pair through the network's own parts, and keeps what passes between them."""

import torch
from torch import Tensor

from captioning.backbones.grid import GRID
from captioning.core.grid import Array
from captioning.core.steps import Departure, PairSteps
from captioning.models.mvam import paper
from captioning.models.mvam.config import ChangeConfig
from captioning.models.mvam.matching import ViewpointMatcher
from captioning.models.mvam.network import ChangeNetwork


@torch.no_grad()
def steps_of(network: ChangeNetwork, cells: Tensor) -> PairSteps:
    """`cells` is the backbone's [2, cells, channels]."""
    matcher = network.match
    pair = torch.tensor([[0, 1]], device=cells.device)
    matching = matcher(cells, pair)

    if isinstance(matcher, ViewpointMatcher):
        compared = matcher.compare(cells, pair)
        features, similarity, best = compared.features, compared.cosine, compared.best
        similarity_used, in_view = matcher.prior(compared.cosine, compared.distances)
    else:
        features = matching.features
        similarity = similarity_used = paper.similarity_of(features)
        best = paper.best_similarity(similarity)
        in_view = torch.ones_like(best)

    at_zero, at_one = matcher.unchanged_logits(cells.new_tensor([0, 1])).tolist()
    nothing_changed = torch.ones_like(matching.unchanged)
    return PairSteps(
        grid=(GRID, GRID),
        features=_of_the_pair(features),
        similarity=_of_the_pair(similarity),
        similarity_used=_of_the_pair(similarity_used),
        selection=_of_the_pair(matching.selection),
        best=_of_the_pair(best),
        slope=at_one - at_zero,
        intercept=at_zero,
        in_view=_of_the_pair(in_view),
        vectors=_of_the_pair(network.pool(matching, matching.unchanged)),
        vectors_of_empty_map=_of_the_pair(network.pool(matching, nothing_changed)),
        departures=_departures(network.config),
    )


def _of_the_pair(batch_of_one: Tensor) -> Array:
    return batch_of_one[0].float().cpu().numpy()


def _departures(config: ChangeConfig) -> tuple[Departure, ...]:
    departs: dict[Departure, bool] = {
        "cosine": config.similarity == "cosine",
        "viewpoint prior": config.viewpoint_prior,
        "drift": bool(config.drift_down or config.drift_right),
        "refinement": config.refinement > 0,
        "weighted pooling": config.pooling == "weighted",
        "sorting pooling": config.pooling == "sorting",
        "back-off": config.hedge > 0,
    }
    return tuple(name for name, is_so in departs.items() if is_so)
