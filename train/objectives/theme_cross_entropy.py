"""WWT's cross-entropy, with the terms that make Fig. 2 true. Captions are the only supervision: no box is read."""

import torch
import torch.nn.functional as F
from torch import Tensor

from captioning.core.decoding import previous_words
from captioning.core.vocabulary import PAD
from captioning.models.wwt.network import Memory, Readout, ThemeNetwork
from train.batches import Batch, Corpus
from train.objectives.base import Objective, Terms, word_losses, working_precision
from train.objectives.detection import theme_labels
from train.objectives.distinctive import absent_concepts, distinctive_loss, reward_weight
from train.settings import ThemeLoss

_LEADING_WORD = 0.2  # "a" and "with" are tied this loosely to the theme that they lead up to


class ThemeEntropy(Objective):
    def __init__(self, network: ThemeNetwork, corpus: Corpus, weights: ThemeLoss) -> None:
        super().__init__()
        self.network, self.corpus, self.weights = network, corpus, weights
        network.detector.requires_grad_(False)

    def forward(self, batch: Batch) -> Terms:
        memory = self.encode(batch)
        readout, _ = self.network(memory, previous_words(batch.targets))
        return Terms(self.reference_losses(batch, memory, readout, batch.targets), {})

    def encode(self, batch: Batch) -> Memory:
        return self.network.encode(working_precision(batch.features[batch.pictures[:, 0]]))

    def reference_losses(self, batch: Batch, memory: Memory, readout: Readout, targets: Tensor) -> dict[str, Tensor]:
        weights, config, written = self.weights, self.network.config, targets != PAD
        errors = (1 - weights.smoothing) * word_losses(readout.log_probabilities, targets)
        if weights.smoothing:
            errors = errors - weights.smoothing * readout.log_probabilities.mean(-1) * written
        each = {"cross-entropy": errors * self.caption_weights(memory, readout, written)[..., None]}

        themes, trust = self._themes_due(targets)
        if weights.concept and config.concept_attention:
            each["concept"] = (
                -weights.concept * trust * (readout.concepts.gather(-1, themes[..., None])[..., 0] + 1e-8).log()
            )
        if weights.region and config.spatial_attention:
            wanted = memory.theme_maps[torch.arange(len(themes), device=themes.device)[:, None, None], themes]
            each["region"] = -weights.region * trust * (wanted * (readout.spatial + 1e-8).log()).sum(-1)
        if weights.distinctive and config.concept_attention:
            labels = theme_labels(self.network.word_themes, len(self.network.themes), self.corpus, batch)
            absent = absent_concepts(memory.detected, labels, batch.uniform(2, labels.shape[1]))
            loss = distinctive_loss(readout.concepts, memory.detected, absent, weights.margin)
            each["distinctive"] = weights.distinctive * loss * written
        return {name: values.sum(-1).mean(-1) for name, values in each.items()}

    def caption_weights(self, memory: Memory, readout: Readout, written: Tensor) -> Tensor:
        if self.weights.reward_weight:
            return reward_weight(readout.concepts, memory.detected, written)
        return torch.ones_like(written[..., 0], dtype=torch.float32)

    def _themes_due(self, targets: Tensor) -> tuple[Tensor, Tensor]:
        """For each word, its own theme or else the next word's that has one; and how far to trust that."""
        none, steps = len(self.network.themes), targets.shape[-1]
        own = F.pad(self.network.word_themes[targets], (0, 1), value=none)
        positions = torch.arange(steps + 1, device=targets.device).expand_as(own).masked_fill(own == none, steps)
        due = own.gather(-1, positions.flip(-1).cummin(-1).values.flip(-1))[..., :-1]
        trust = torch.where(own[..., :-1] != none, 1.0, _LEADING_WORD) * (due != none)
        return due.clamp(max=none - 1), trust
