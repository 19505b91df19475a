"""The architecture "wwt-tied". It is frozen.

In the paper, α reaches a word only through the decoder, which may ignore it. Then Fig. 2 shows nothing that decides a
word. Three ties, each a logarithm added to the paper's scores, make what is shown decide.
"""

import torch.nn.functional as F
from torch import Tensor

from captioning.core.tokens import Vocabulary
from captioning.models.wwt.network import Concepts, Memory, WwtConfig
from captioning.models.wwt.paper import for_each_word, weighted_sum
from captioning.models.wwt.printed import PrintedNetwork

LOG_FLOOR = 1e-6  # keeps a logarithm finite


def _log(shares: Tensor) -> Tensor:
    return (shares + LOG_FLOOR).log()


class TiedNetwork(PrintedNetwork):
    def __init__(self, config: WwtConfig, channels: int, vocabulary: Vocabulary, concepts: Concepts) -> None:
        super().__init__(config, channels, vocabulary, concepts)
        self.tie_strength = config.tie_strength
        self.caution = 0.0

    def finish(self) -> None:
        """The ties are tightened only now: in training the decoder would learn to undo that."""
        super().finish()
        self.tie_strength = self.config.final_tie_strength
        self.caution = self.config.caution

    def concept_scores(self, memory: Memory, h_t: Tensor) -> Tensor:
        """α^t goes to concepts that were detected."""
        return super().concept_scores(memory, h_t) + for_each_word(_log(memory.detected))

    def cell_scores(self, memory: Memory, h_c: Tensor, alpha_t: Tensor) -> Tensor:
        """α^c goes to where the detector saw the attended concepts."""
        where_detected = weighted_sum(alpha_t, memory.concept_maps).float()
        return super().cell_scores(memory, h_c, alpha_t) + _log(where_detected)

    def word_logits(self, memory: Memory, h_d: Tensor, alpha_t: Tensor) -> Tensor:
        """A concept's words are as likely as the concept is attended to, and as it is surely there."""
        logits = super().word_logits(memory, h_d, alpha_t)
        attention = self.tie_strength * _log(alpha_t)
        # Measured from the strongest concept, so that α picks among concepts and the decoder says when one is due.
        by_concept = attention - attention.amax(-1, keepdim=True) + self.caution * for_each_word(_log(memory.detected))
        by_concept = F.pad(by_concept, (0, 1))  # words without a concept are left alone
        return logits + by_concept.gather(-1, self.word_concepts.expand_as(logits))
