"""The architecture "mvam-scenes". It is frozen.

The paper adds each picture's mean to the pooled vectors, which lets a change reach the decoder around the map. Here
an empty map gives the same vectors for every pair.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from captioning.core.tokens import Vocabulary
from captioning.models.mvam import paper
from captioning.models.mvam.matching import (
    FIRST_LOG_PENALTY,
    FREE_STRAY,
    FURTHEST_STRAY,
    CosineSimilarity,
    Similarity,
    ViewpointMatcher,
    by_pair,
    cell_centres,
    confident_matches,
    fit_affine,
    full_precision,
    homogeneous,
)
from captioning.models.mvam.network import (
    HALF_A_PICTURE,
    PLACE_GAIN,
    ChangeNetwork,
    MvamConfig,
    presence_of,
    softened,
    two_layers,
)
from captioning.models.mvam.paper import Matching


def build_scenes(config: MvamConfig, channels: int, vocabulary: Vocabulary) -> ChangeNetwork:
    match = SceneMatcher(config, CosineSimilarity(channels, config.width), ViewpointPrior())
    return ChangeNetwork(config, vocabulary, match, WeightedPooling(match.width, config.hidden))


# ── Matching under a viewpoint prior ──────────────────────────────────────────────────────────────────────────────────

# A cell fades out of the other picture's view as its nearest cell there goes from 0.8 to 1.3 cells away.
OUT_OF_VIEW = 1.3
FADE_PER_CELL = 2


@torch.no_grad()
def expected_distances(cosine: Tensor) -> Tensor:
    """[pairs, before's cells, after's cells] → how many cells each match lies from where the camera would put it."""
    centres = cell_centres(cosine.device)
    anchors, matches, confidence = confident_matches(cosine)
    warp = fit_affine(centres[anchors], centres[matches], confidence)
    expected = centres + homogeneous(centres) @ warp
    return torch.cdist(expected, centres.expand_as(expected))


class ViewpointPrior(nn.Module):
    """Lowers the similarity of matches that the camera's move does not explain."""

    def __init__(self) -> None:
        super().__init__()
        self.log_penalty = nn.Parameter(torch.tensor(FIRST_LOG_PENALTY))

    def forward(self, similarity: Tensor, distances: Tensor) -> tuple[Tensor, Tensor]:
        """Also returns how far each cell is in the other picture's view, 0–1: [pairs, 2, cells]."""
        strayed = (distances - FREE_STRAY).clamp_(0, FURTHEST_STRAY).square_()
        nearest = torch.stack([distances.amin(2), distances.amin(1)], 1)
        in_view = (FADE_PER_CELL * (OUT_OF_VIEW - nearest)).clamp(0, 1)
        return similarity - self.log_penalty.exp() * strayed, in_view


class Comparison(NamedTuple):
    features: Tensor  # [pairs, 2, cells, width]
    cosine: Tensor  # before the prior, without a gradient [pairs, before's cells, after's cells]
    distances: Tensor  # of each match from where the camera would put it, in the same shape
    selection: Tensor  # [pairs, 2, cells, the other picture's cells]
    best: Tensor  # each cell's best similarity under the prior [pairs, 2, cells]
    in_view: Tensor  # how far each cell is in the other picture's view, 0–1 [pairs, 2, cells]

    def unchanged(self, logits: Tensor) -> Tensor:
        """Replaces Eq. 3: a cell that the other picture does not show cannot be said to have changed."""
        changed = paper.changed_map(torch.sigmoid(logits))
        return 1 - changed * self.in_view


class PriorMatcher(ViewpointMatcher):
    prior: nn.Module  # each architecture adds it last, as saved optimizers know their weights by order

    def compare(self, cells: Tensor, pairs: Tensor) -> Comparison:
        features, keys = self.similarity(self._with_dropout(cells))
        features = by_pair(self._without_drift(features), pairs)

        with full_precision(cells):
            cosine = paper.similarity_of(by_pair(keys, pairs).float())
            distances = expected_distances(cosine.detach())
            similarity, in_view = self.prior(cosine, distances)
            selection = paper.selection_of(self.similarity.sharpness * similarity)
            best = self._without_drift(paper.best_similarity(similarity)[..., None])[..., 0]
        return Comparison(features, cosine.detach(), distances, selection, best, in_view)


class SceneMatcher(PriorMatcher):
    def __init__(self, config: MvamConfig, similarity: Similarity, prior: nn.Module) -> None:
        super().__init__(config, similarity)
        self.prior = prior

    def forward(self, cells: Tensor, pairs: Tensor) -> Matching:
        compared = self.compare(cells, pairs)
        unchanged = compared.unchanged(self.unchanged_logits(compared.best))
        return Matching(compared.features, compared.selection, unchanged)


# ── Pooling ───────────────────────────────────────────────────────────────────────────────────────────────────────────

ATTENTION_HEADS = 2  # on the unchanged things: enough for a neighbour and a twin
NEARNESS_WIDTH = 16
OFFSET_CHANNELS = 3  # x, y and distance
TWIN_DISTANCE = 0.8  # in gained places, about two cells: anything nearer is the changed thing itself
TWIN_GAIN = 10  # one number among hundreds would otherwise be overlooked


class WeightedPooling(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        per_picture = 2 * width + 3  # the difference, the thing, its place and its mass
        self.fuse = two_layers(2 * per_picture, hidden)
        self.interest = nn.Parameter(torch.zeros(ATTENTION_HEADS, width))
        self.likeness = nn.Linear(width, ATTENTION_HEADS * width, bias=False)
        self.nearness = nn.Sequential(
            nn.Linear(OFFSET_CHANNELS, NEARNESS_WIDTH), nn.GELU(), nn.Linear(NEARNESS_WIDTH, ATTENTION_HEADS)
        )
        surroundings = ATTENTION_HEADS * (width + OFFSET_CHANNELS)
        self.background = two_layers(surroundings + width + 1, hidden)  # with the thing, and whether it has a twin

    def forward(self, matching: Matching, unchanged: Tensor) -> Tensor:
        features = matching.features  # [pairs, 2, cells, width]
        changed = paper.changed_map(unchanged)
        mass = changed.sum(-1, keepdim=True)
        presence = presence_of(mass)

        # What changed, and where.
        centres = cell_centres(features.device) / HALF_A_PICTURE
        weights = (changed / softened(mass))[:, :, None]  # [pairs, 2, 1, cells]
        thing = (weights @ features)[:, :, 0]
        place = (weights @ centres)[:, :, 0]

        # The unchanged cells matter for what they say about the change: what stands beside it, and what looks like it.
        offsets = _offsets_from(place / (presence + 1e-4), centres)
        heads = self._attend(thing, features, offsets) * (unchanged * presence)[:, :, None]  # [pairs, 2, heads, cells]

        # Pooling first and synthesizing second gives the same sums as the paper's order, at a fraction of the cost.
        with full_precision(features):
            sources = torch.cat([weights, heads], 2) @ matching.selection
        synthesized = paper.synthesize(sources, features)  # [pairs, 2, 1 + heads, width]

        difference = thing - synthesized[:, :, 0]  # replaces Eq. 6
        of_the_change = torch.cat([difference, thing, PLACE_GAIN * place, mass.log1p()], -1)  # replaces Eq. 10
        h_d = self.fuse(of_the_change.flatten(1))  # replaces Eq. 11

        surroundings = torch.cat([synthesized[:, :, 1:], heads @ offsets], -1).flatten(2)  # replaces Eq. 5
        twin = TWIN_GAIN * presence * _best_twin(thing, features, unchanged, offsets).square()
        h_b = self.background(torch.cat([surroundings, thing, twin], -1))  # replaces Eq. 9
        return torch.cat([h_d[:, None], h_b], 1)  # [pairs, 3, hidden]

    def _attend(self, thing: Tensor, features: Tensor, offsets: Tensor) -> Tensor:
        """[pairs, 2, heads, cells], by how a cell looks and by where it lies from the change."""
        width = features.shape[-1]
        queries = self.likeness(thing).unflatten(-1, (ATTENTION_HEADS, width)) / width**0.5 + self.interest
        by_looks = queries @ features.transpose(2, 3)
        by_place = self.nearness(offsets).transpose(2, 3)
        return (by_looks + by_place).float().softmax(-1)


def _offsets_from(place: Tensor, centres: Tensor) -> Tensor:
    """[pairs, 2, cells, 3]: x, y and distance of each cell from a place."""
    offsets = centres - place[:, :, None]
    distances = offsets.detach().norm(dim=-1, keepdim=True)  # a length has no gradient at 0
    return PLACE_GAIN * torch.cat([offsets, distances], -1)


def _best_twin(thing: Tensor, features: Tensor, unchanged: Tensor, offsets: Tensor) -> Tensor:
    """[pairs, 2, 1]: the highest cosine of the changed thing with an unchanged cell away from it."""
    cosines = F.normalize(thing, dim=-1)[:, :, None] @ F.normalize(features, dim=-1).transpose(2, 3)
    is_apart = offsets[..., 2] > TWIN_DISTANCE
    return (cosines[:, :, 0] * unchanged * is_apart).amax(-1, keepdim=True)
