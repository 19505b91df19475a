"""WWT's cross-entropy, with the terms that make Fig. 2 true. It reads no box."""

import torch
import torch.nn.functional as F
from torch import Tensor

from captioning.core.decoding import negative_log_likelihood, previous_words
from captioning.core.transfer import sent
from captioning.core.vocabulary import PAD
from captioning.models.wwt import paper
from captioning.models.wwt.base import Memory, PhotoNetwork, Readout
from train.batches import Batch, Corpus
from train.objectives.base import Objective, Terms, working_precision
from train.objectives.detection import ThemeLabels
from train.settings import ThemeLoss

_LEADING_WORD = 0.2  # "a" and "with" are tied this loosely to the theme that they lead up to
_HEAVIEST_CAPTION = 10  # r_w has no bound in the paper
_FLOOR = 1e-8  # keeps a logarithm finite


def absent_concepts(detected: Tensor, labels: Tensor, uniform: Tensor) -> Tensor:
    """T⁻ [photos, themes]: 1 − T on a random few of the concepts that a photo lacks, about as many as it has."""
    is_absent = 1 - labels
    rate = labels.sum(-1, keepdim=True) / is_absent.sum(-1, keepdim=True).clamp(min=1)
    return (1 - detected) * is_absent * (uniform < rate)


class ThemeCrossEntropy(Objective):
    def __init__(self, network: PhotoNetwork, corpus: Corpus, weights: ThemeLoss) -> None:
        super().__init__()
        self.network = network
        self.corpus = corpus
        self.weights = weights
        self.labels_of = ThemeLabels(network, corpus)
        network.detector.requires_grad_(False)

    def forward(self, batch: Batch) -> Terms:
        memory = self.encode(batch)
        readout, _ = self.network(memory, previous_words(batch.targets))
        return Terms(self.reference_losses(batch, memory, readout, batch.targets), {})

    def encode(self, batch: Batch) -> Memory:
        return self.network.encode(working_precision(batch.features[batch.pictures[:, 0]]))

    def reference_losses(self, batch: Batch, memory: Memory, readout: Readout, targets: Tensor) -> dict[str, Tensor]:
        weights, config = self.weights, self.network.config
        is_written = targets != PAD
        errors = (1 - weights.smoothing) * negative_log_likelihood(readout.log_probabilities, targets)
        if weights.smoothing:
            # Divided after the sum: the gradient of mean() would be divided for every word of the vocabulary.
            of_any_word = readout.log_probabilities.sum(-1) / len(self.network.vocabulary)
            errors = errors - weights.smoothing * of_any_word * is_written
        by_word = {"cross-entropy": errors * self.caption_weights(memory, readout, is_written)[..., None]}

        themes, trust = self._target_themes(targets)
        if weights.concept and config.concept_attention:
            on_the_theme = readout.concepts.gather(-1, themes[..., None])[..., 0]
            by_word["concept"] = -weights.concept * trust * (on_the_theme + _FLOOR).log()
        if weights.region and config.spatial_attention:
            photos = paper.for_each_word(torch.arange(len(themes), device=themes.device))
            where_detected = memory.theme_maps[photos, themes]
            by_word["region"] = -weights.region * trust * (where_detected * (readout.spatial + _FLOOR).log()).sum(-1)
        if weights.distinctive and config.concept_attention:
            labels = sent(self.labels_of(batch.indices), targets.device)
            absent = absent_concepts(memory.detected, labels, batch.uniform(2, labels.shape[1]))
            loss = paper.distinctive_loss(readout.concepts, memory.detected, absent, weights.margin)
            by_word["distinctive"] = weights.distinctive * loss * is_written
        return {name: values.sum(-1).mean(-1) for name, values in by_word.items()}

    def caption_weights(self, memory: Memory, readout: Readout, is_written: Tensor) -> Tensor:
        """Constants: no gradient passes through them."""
        if not self.weights.reward_weight:
            return torch.ones_like(is_written[..., 0], dtype=torch.float32)
        r_w = paper.reward_weight(readout.concepts.detach(), memory.detected, is_written)
        return r_w.clamp(max=_HEAVIEST_CAPTION)

    def _target_themes(self, targets: Tensor) -> tuple[Tensor, Tensor]:
        """For each word, its own theme or else that of the next word that has one; and how far to trust that."""
        no_theme = len(self.network.themes)
        steps = targets.shape[-1]
        own = self.network.word_themes[targets]
        has_own = own != no_theme

        # A word without a theme points past the end. The running minimum from the right is then the next theme word.
        positions = torch.arange(steps, device=targets.device).expand_as(own).masked_fill(~has_own, steps)
        next_theme_word = positions.flip(-1).cummin(-1).values.flip(-1)
        themes = F.pad(own, (0, 1), value=no_theme).gather(-1, next_theme_word)

        trust = torch.where(has_own, 1.0, _LEADING_WORD) * (themes != no_theme)
        return themes.clamp(max=no_theme - 1), trust  # where there is none, any valid theme does: its trust is 0
