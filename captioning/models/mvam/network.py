"""Puts M-VAM together: match, pool, decode. The maps pass between the parts, where they can be replaced."""

from torch import Tensor, nn

from captioning.core.decoding import Rules, State, Step
from captioning.core.vocabulary import Vocabulary
from captioning.models.mvam import paper
from captioning.models.mvam.ablations import DotSimilarity, NoPrior
from captioning.models.mvam.config import ChangeConfig
from captioning.models.mvam.matching import CosineSimilarity
from captioning.models.mvam.photos import PhotoMatcher, SortingPooling
from captioning.models.mvam.scenes import SceneMatcher, WeightedPooling
from captioning.models.mvam.viewpoint import ViewpointPrior


class ChangeNetwork(nn.Module):
    def __init__(self, config: ChangeConfig, channels: int, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.config = config
        self.vocabulary = vocabulary
        self.rules = Rules(config.max_words)
        self.match = build_matcher(config, channels)
        self.pool = build_pooling(config, self.match.width, len(vocabulary))
        self.decoder = paper.Decoder(len(vocabulary), config.hidden, config.dropout)

    def stepper(self, memory: Tensor) -> Step:
        def step(words: Tensor, state: State) -> tuple[Tensor, State]:
            readout, state = self.decoder(memory, words[..., None], state)
            return readout.log_probabilities[:, :, 0], state

        return step


def build_matcher(config: ChangeConfig, channels: int) -> paper.Matcher:
    similarity = CosineSimilarity(channels, config.width) if config.similarity == "cosine" else DotSimilarity(channels)
    if config.matches_as_printed:
        return paper.Matcher(channels, similarity.first_a, similarity.first_b)
    prior = ViewpointPrior() if config.viewpoint_prior else NoPrior()
    if config.refinement:
        return PhotoMatcher(config, similarity, prior)
    return SceneMatcher(config, similarity, prior)


def build_pooling(config: ChangeConfig, width: int, words: int) -> nn.Module:
    if config.pooling == "sorting":
        return SortingPooling(width, config.hidden, words, config.dropout)
    if config.pooling == "weighted":
        return WeightedPooling(width, config.hidden)
    return paper.Pooling(width, config.hidden)
