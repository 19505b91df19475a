"""Puts M-VAM together: match, pool, decode. The maps pass between the parts, where they can be replaced."""

from torch import Tensor, nn

from captioning.core.decoding import Rules, State, Step
from captioning.core.vocabulary import Vocabulary
from captioning.models.mvam import no_change, paper
from captioning.models.mvam.ablations import DotSimilarity, NoPrior
from captioning.models.mvam.config import ChangeConfig
from captioning.models.mvam.matching import CosineSimilarity
from captioning.models.mvam.occlusion import OcclusionMatcher
from captioning.models.mvam.photos import PhotoMatcher, SortingPooling
from captioning.models.mvam.relations import RelationPooling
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

    def decode(
        self, memory: Tensor, unchanged: Tensor, previous: Tensor, state: State = ()
    ) -> tuple[paper.Readout, State]:
        """As `paper.Decoder`. `unchanged` holds the maps that `memory` was pooled through."""
        decoded: tuple[paper.Readout, State] = self.decoder(memory, previous, state)
        return decoded

    def stepper(self, memory: Tensor, unchanged: Tensor) -> Step:
        def step(words: Tensor, state: State) -> tuple[Tensor, State]:
            readout, state = self.decode(memory, unchanged, words[..., None], state)
            return readout.log_probabilities[:, :, 0], state

        return step


class GatedNetwork(ChangeNetwork):
    """Says that nothing changed whenever its map is faint. It has the words for that even if its data has not."""

    def __init__(self, config: ChangeConfig, channels: int, vocabulary: Vocabulary) -> None:
        super().__init__(config, channels, vocabulary.extended([no_change.SENTENCE], min_count=1))

    def decode(
        self, memory: Tensor, unchanged: Tensor, previous: Tensor, state: State = ()
    ) -> tuple[paper.Readout, State]:
        position = state[-1] if state else None
        readout, state = self.decoder(memory, previous, state[:-1])
        mixed, position = no_change.with_no_change(
            readout.log_probabilities, unchanged, previous, position, self.vocabulary
        )
        return paper.Readout(mixed, readout.attention), (*state, position)


def build_network(config: ChangeConfig, channels: int, vocabulary: Vocabulary) -> ChangeNetwork:
    network = GatedNetwork if config.pooling == "relations" else ChangeNetwork
    return network(config, channels, vocabulary)


def build_matcher(config: ChangeConfig, channels: int) -> paper.Matcher:
    similarity = CosineSimilarity(channels, config.width) if config.similarity == "cosine" else DotSimilarity(channels)
    if config.matches_as_printed:
        return paper.Matcher(channels, similarity.first_a, similarity.first_b)
    prior = ViewpointPrior() if config.viewpoint_prior else NoPrior()
    if config.refinement and config.viewpoint_prior and config.pooling == "relations":
        return OcclusionMatcher(config, similarity)
    if config.refinement:
        return PhotoMatcher(config, similarity, prior)
    return SceneMatcher(config, similarity, prior)


def build_pooling(config: ChangeConfig, width: int, words: int) -> nn.Module:
    if config.pooling == "relations":
        return RelationPooling(width, width - config.refinement, config.hidden)
    if config.pooling == "sorting":
        return SortingPooling(width, config.hidden, words, config.dropout)
    if config.pooling == "weighted":
        return WeightedPooling(width, config.hidden)
    return paper.Pooling(width, config.hidden)
