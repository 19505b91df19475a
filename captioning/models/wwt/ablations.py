"""The architecture "wwt-ablation": the variants of the paper's Table 1 that lack an attention."""

import torch
from torch import Tensor

from captioning.core.decoding import State
from captioning.core.tokens import Vocabulary
from captioning.models.wwt.network import Concepts, Memory, PhotoNetwork, WwtConfig
from captioning.models.wwt.paper import for_each_word
from captioning.models.wwt.printed import PrintedNetwork
from captioning.models.wwt.retired.tied import TiedNetwork


def _unused_state(h_s: Tensor) -> State:
    """Stands in for h and c of an LSTM that is left out, so that the others keep their places."""
    return h_s[:, :, -1], h_s[:, :, -1]


class WithoutConceptAttention(PrintedNetwork):
    """α^t is even. All three ties hang on α^t, so this variant has none."""

    def attend_to_concepts(self, memory: Memory, h_s: Tensor, state: State) -> tuple[Tensor, State]:
        even = torch.full_like(memory.detected, 1 / len(self.concepts))
        return for_each_word(even).expand(*h_s.shape[:3], -1), _unused_state(h_s)


class WithoutSpatialAttention(PrintedNetwork):
    """α^c is even over the cells that are not hidden."""

    def attend_to_cells(self, memory: Memory, h_s: Tensor, alpha_t: Tensor, state: State) -> tuple[Tensor, State]:
        visible = ~memory.hidden_cells
        even = visible / visible.sum(1, keepdim=True)
        return for_each_word(even).expand(*h_s.shape[:3], -1), _unused_state(h_s)


class WithoutAttention(WithoutConceptAttention, WithoutSpatialAttention):
    pass


class TiedWithoutSpatialAttention(WithoutSpatialAttention, TiedNetwork):
    pass


def build_ablation(config: WwtConfig, channels: int, vocabulary: Vocabulary, concepts: Concepts) -> PhotoNetwork:
    variant: type[PrintedNetwork]
    if config.concept_attention:
        variant = TiedWithoutSpatialAttention if config.tied else WithoutSpatialAttention
    else:
        variant = WithoutConceptAttention if config.spatial_attention else WithoutAttention
    return variant(config, channels, vocabulary, concepts)
