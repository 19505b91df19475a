"""The architecture "mvam-ablation": any other mixture of the parts, so that the effect of each can be measured.

It alone is built from the config's switches.
"""

from torch import Tensor, nn

from captioning.core.tokens import Vocabulary
from captioning.models.mvam import paper
from captioning.models.mvam.matching import Correction, CosineSimilarity, OcclusionMatcher, Similarity
from captioning.models.mvam.network import (
    ChangeNetwork,
    GatedNetwork,
    MvamConfig,
)
from captioning.models.mvam.relations import RelationPooling
from captioning.models.mvam.retired.photos import PhotoMatcher, SortingPooling
from captioning.models.mvam.retired.scenes import SceneMatcher, ViewpointPrior, WeightedPooling
from captioning.models.mvam.things import PhotoCorrection, ThingNetwork, ThingPooling


class DotSimilarity(Similarity):
    """The backbone's own features, as in the paper."""

    sharpness = 1.0
    first_b = 0.0

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.width = channels
        self.first_a = 1 / channels  # a dot product grows with the channels

    def forward(self, cells: Tensor) -> tuple[Tensor, Tensor]:
        return cells, cells


class NoPrior(nn.Module):
    """Any cell may match any other, and every cell is in view."""

    def forward(self, similarity: Tensor, distances: Tensor) -> tuple[Tensor, Tensor]:
        pairs, cells, _ = similarity.shape
        return similarity, similarity.new_ones(pairs, 2, cells)


def build_ablation(config: MvamConfig, channels: int, vocabulary: Vocabulary) -> ChangeNetwork:
    match = _matcher(config, channels)
    pool = _pooling(config, match.width, len(vocabulary))
    network = {"relations": GatedNetwork, "things": ThingNetwork}.get(config.pooling, ChangeNetwork)
    return network(config, vocabulary, match, pool)


def _matcher(config: MvamConfig, channels: int) -> paper.Matcher:
    similarity = CosineSimilarity(channels, config.width) if config.similarity == "cosine" else DotSimilarity(channels)
    departures = (config.viewpoint_prior, config.refinement, config.drift_down, config.drift_right)
    if config.similarity == "dot" and not (any(departures) or config.feature_dropout):
        return paper.Matcher(channels, similarity.first_a, similarity.first_b)
    prior = ViewpointPrior() if config.viewpoint_prior else NoPrior()
    correction = {"relations": Correction, "things": PhotoCorrection}.get(config.pooling)
    if correction and config.refinement and config.viewpoint_prior:
        return OcclusionMatcher(config, similarity, correction(similarity.width, config.refinement))
    if config.refinement:
        return PhotoMatcher(config, similarity, prior)
    return SceneMatcher(config, similarity, prior)


def _pooling(config: MvamConfig, width: int, words: int) -> nn.Module:
    if config.pooling == "relations":
        return RelationPooling(width, width - config.refinement, config.hidden)
    if config.pooling == "things":
        return ThingPooling(width, config.hidden)
    if config.pooling == "sorting":
        return SortingPooling(width, config.hidden, words, config.dropout)
    if config.pooling == "weighted":
        return WeightedPooling(width, config.hidden)
    return paper.Pooling(width, config.hidden)
