"""Puts M-VAM together: match, pool, decode. The maps pass between the parts, where they can be replaced."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from captioning.core.decoding import Rules, State, Step
from captioning.core.tokens import tokenize
from captioning.core.vocabulary import CONJUNCTION, Vocabulary
from captioning.models.mvam import paper
from captioning.models.mvam.ablations import DotSimilarity, NoPrior
from captioning.models.mvam.config import ChangeConfig
from captioning.models.mvam.matching import CosineSimilarity
from captioning.models.mvam.no_change import with_no_change
from captioning.models.mvam.occlusion import Correction, OcclusionMatcher
from captioning.models.mvam.photos import PhotoMatcher, SortingPooling
from captioning.models.mvam.relations import RelationPooling
from captioning.models.mvam.scenes import SceneMatcher, WeightedPooling
from captioning.models.mvam.things import PhotoCorrection, ThingPooling, changes_told
from captioning.models.mvam.viewpoint import ViewpointPrior
from captioning.models.neural import architecture_named

# (the word before each step [pairs, captions, steps], state) → what is read at each step, and the new state
Decode = Callable[[Tensor, State], tuple[paper.Readout, State]]


class ChangeNetwork(nn.Module):
    """Match, pool, decode. The maps pass between the parts, where they can be replaced."""

    def __init__(self, config: ChangeConfig, vocabulary: Vocabulary, match: paper.Matcher, pool: nn.Module) -> None:
        super().__init__()
        self.config = config
        self.vocabulary = vocabulary
        self.rules = Rules(config.max_words)
        self.match = match
        self.pool = pool
        self.decoder = paper.Decoder(len(vocabulary), config.hidden, config.dropout)

    def write(self, memory: Tensor, previous: Tensor, state: State = ()) -> tuple[paper.Readout, State]:
        """What the decoder makes of the pooled vectors. Cross-entropy trains this."""
        written: tuple[paper.Readout, State] = self.decoder(memory, previous, state)
        return written

    def decoding(self, memory: Tensor, unchanged: Tensor) -> Decode:
        """`unchanged` holds the maps that `memory` was pooled through."""
        return partial(self.write, memory)


class GatedNetwork(ChangeNetwork):
    """Says that nothing changed whenever its map is faint. It has the words for that even if its data has not."""

    def __init__(self, config: ChangeConfig, vocabulary: Vocabulary, match: paper.Matcher, pool: nn.Module) -> None:
        sentence = tokenize(config.no_change)
        super().__init__(config, vocabulary.extended([sentence], min_count=1), match, pool)
        self.no_change_words = self.vocabulary.encode(self.vocabulary.joined(sentence))

    def decoding(self, memory: Tensor, unchanged: Tensor) -> Decode:
        def decode(previous: Tensor, state: State) -> tuple[paper.Readout, State]:
            position = state[-1] if state else None
            readout, state = self.write(memory, previous, state[:-1])
            mixed, position = with_no_change(
                readout.log_probabilities, unchanged, previous, position, self.no_change_words
            )
            return paper.Readout(mixed, readout.attention), (*state, position)

        return decode


class ThingNetwork(GatedNetwork):
    pool: ThingPooling

    def __init__(self, config: ChangeConfig, vocabulary: Vocabulary, match: paper.Matcher, pool: nn.Module) -> None:
        super().__init__(config, vocabulary.extended([[CONJUNCTION]], min_count=1), match, pool)
        (self.conjunction,) = self.vocabulary.encode([CONJUNCTION])

    def write(self, memory: Tensor, previous: Tensor, state: State = ()) -> tuple[paper.Readout, State]:
        """Word by word, since each caption may have reached another change."""
        pairs, captions = previous.shape[:2]
        of_each_change = memory.unflatten(1, (-1, 3))
        told = changes_told(previous, self.conjunction, state[-1] if state else None)
        rows = torch.arange(pairs, device=memory.device)[:, None]
        of_lstms = tuple(part.flatten(0, 1)[:, None] for part in state[:-1])

        readouts = []
        for word, change in zip(previous.unbind(-1), told.unbind(-1), strict=True):
            vectors = of_each_change[rows, change].flatten(0, 1)
            readout, of_lstms = self.decoder(vectors, word.reshape(-1, 1, 1), of_lstms)
            readouts.append(readout)

        def by_caption(values: Tensor) -> Tensor:
            return values[:, 0].unflatten(0, (pairs, captions))

        joined = paper.Readout(*(by_caption(torch.cat(parts, 2)) for parts in zip(*readouts, strict=True)))
        return joined, (*map(by_caption, of_lstms), told[..., -1])


def stepper(decode: Decode) -> Step:
    def step(words: Tensor, state: State) -> tuple[Tensor, State]:
        readout, state = decode(words[..., None], state)
        return readout.log_probabilities[:, :, 0], state

    return step


def build_paper(config: ChangeConfig, channels: int, vocabulary: Vocabulary) -> ChangeNetwork:
    """The architecture "mvam-paper". The paper gives no first a and b; a dot product grows with the channels."""
    match = paper.Matcher(channels, first_a=1 / channels, first_b=0.0)
    return ChangeNetwork(config, vocabulary, match, paper.Pooling(channels, config.hidden))


def build_scenes(config: ChangeConfig, channels: int, vocabulary: Vocabulary) -> ChangeNetwork:
    match = SceneMatcher(config, CosineSimilarity(channels, config.width), ViewpointPrior())
    return ChangeNetwork(config, vocabulary, match, WeightedPooling(match.width, config.hidden))


def build_photos(config: ChangeConfig, channels: int, vocabulary: Vocabulary) -> ChangeNetwork:
    match = PhotoMatcher(config, CosineSimilarity(channels, config.width), ViewpointPrior())
    pool = SortingPooling(match.width, config.hidden, len(vocabulary), config.dropout)
    return ChangeNetwork(config, vocabulary, match, pool)


def build_relations(config: ChangeConfig, channels: int, vocabulary: Vocabulary) -> ChangeNetwork:
    similarity = CosineSimilarity(channels, config.width)
    match = OcclusionMatcher(config, similarity, Correction(config.width, config.refinement))
    return GatedNetwork(config, vocabulary, match, RelationPooling(match.width, config.width, config.hidden))


def build_things(config: ChangeConfig, channels: int, vocabulary: Vocabulary) -> ChangeNetwork:
    similarity = CosineSimilarity(channels, config.width)
    match = OcclusionMatcher(config, similarity, PhotoCorrection(config.width, config.refinement))
    return ThingNetwork(config, vocabulary, match, ThingPooling(match.width, config.hidden))


def build_ablation(config: ChangeConfig, channels: int, vocabulary: Vocabulary) -> ChangeNetwork:
    match = _matcher(config, channels)
    pool = _pooling(config, match.width, len(vocabulary))
    network = {"relations": GatedNetwork, "things": ThingNetwork}.get(config.pooling, ChangeNetwork)
    return network(config, vocabulary, match, pool)


def _matcher(config: ChangeConfig, channels: int) -> paper.Matcher:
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


def _pooling(config: ChangeConfig, width: int, words: int) -> nn.Module:
    if config.pooling == "relations":
        return RelationPooling(width, width - config.refinement, config.hidden)
    if config.pooling == "things":
        return ThingPooling(width, config.hidden)
    if config.pooling == "sorting":
        return SortingPooling(width, config.hidden, words, config.dropout)
    if config.pooling == "weighted":
        return WeightedPooling(width, config.hidden)
    return paper.Pooling(width, config.hidden)


ARCHITECTURES = {
    "mvam-paper": build_paper,
    "mvam-relations": build_relations,
    "mvam-things": build_things,
    "mvam-scenes": build_scenes,
    "mvam-photos": build_photos,
    "mvam-ablation": build_ablation,
}


def build_network(config: ChangeConfig, channels: int, vocabulary: Vocabulary) -> ChangeNetwork:
    return architecture_named(config.architecture, ARCHITECTURES)(config, channels, vocabulary)
