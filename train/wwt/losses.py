"""WWT's objectives: cross-entropy with the terms that make Fig. 2 true, and self-critical training. No box is read."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from captioning.core.checkpoints import Amount, Count, Share, Whole
from captioning.core.decoding import negative_log_likelihood, policy, previous_words, sample, search
from captioning.core.devices import to_device
from captioning.core.grid import Array
from captioning.core.tokens import END, PAD
from captioning.models.wwt import paper
from captioning.models.wwt.network import Memory, PhotoNetwork, Readout
from train.batches import Batch, Corpus
from train.objective import Objective, Terms, deciding, working_precision

_LEADING_WORD = 0.2  # "a" and "with" are tied this loosely to the concept that they lead up to
_HEAVIEST_CAPTION = 10  # r_w has no bound in the paper
_FLOOR = 1e-8  # keeps a logarithm finite


@dataclass(frozen=True)
class WwtLoss:
    """The weight of each term, and how samples are drawn."""

    # The first three train the detector of "wwt-grounded".
    cells: Amount = 1.0  # its cells alone should tell which concepts a photo has
    boxes: Amount = 0.0  # its maps should lie inside the labelled things' boxes, where the data has any
    fixed_concepts: Whole = 0  # so many concepts stay as they are, unless the captions use one that it keeps missing
    concept: Amount = 0.5  # α should pick the word's own concept
    region: Amount = 0.4  # the map should lie where the detector saw that concept
    distinctive: Amount = 0.02  # Eq. 7; small, as it pulls every word to the strongest concept
    margin: Amount = 0.5  # β in Eq. 6
    reward_weight: bool = True  # r_w in Eq. 11; under cross-entropy it weights that
    smoothing: Share = 0.1
    reinforce: Amount = 2.0  # λ_θ in Eq. 8
    samples: Count = 4  # captions drawn for each photo
    temperature: Amount = 0.7  # of those draws: label smoothing leaves a tenth of the probability on random words
    # Nearly every sample is worse than the greedy caption (Eq. 10), so that baseline mostly adds noise.
    baseline: Literal["samples", "greedy"] = "samples"
    anchor: Amount = 0.1  # cross-entropy kept during self-critical training, so that the language stays varied


class ConceptLabels:
    """Holds the words' concepts in main memory, so that a step need not fetch them from the device."""

    def __init__(self, network: PhotoNetwork, corpus: Corpus) -> None:
        self._concept_of = network.word_concepts.cpu().numpy()
        self._concepts = len(network.concepts)
        self._references = corpus.references

    def __call__(self, indices: list[int]) -> Array:
        """[photos, concepts]: 1 where a reference mentions the concept."""
        labels = np.zeros((len(indices), self._concepts + 1), np.float32)
        for row, index in zip(labels, indices, strict=True):
            known = [word for words in self._references[index] for word in words if word < len(self._concept_of)]
            row[self._concept_of[known]] = 1
        return labels[:, :-1]  # the last place took the words without a concept


def absent_concepts(detected: Tensor, labels: Tensor, uniform: Tensor) -> Tensor:
    """T⁻ [photos, concepts]: 1 − T on a random few of the concepts that a photo lacks, about as many as it has."""
    is_absent = 1 - labels
    rate = labels.sum(-1, keepdim=True) / is_absent.sum(-1, keepdim=True).clamp(min=1)
    return (1 - detected) * is_absent * (uniform < rate)


class WwtCrossEntropy(Objective):
    def __init__(self, network: PhotoNetwork, corpus: Corpus, weights: WwtLoss) -> None:
        super().__init__()
        self.network = network
        self.corpus = corpus
        self.weights = weights
        self.labels_of = ConceptLabels(network, corpus)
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

        concepts, trust = self._target_concepts(targets)
        if weights.concept and config.concept_attention:
            on_the_concept = readout.concepts.gather(-1, concepts[..., None])[..., 0]
            by_word["concept"] = -weights.concept * trust * (on_the_concept + _FLOOR).log()
        if weights.region and config.spatial_attention:
            photos = paper.for_each_word(torch.arange(len(concepts), device=concepts.device))
            where_detected = memory.concept_maps[photos, concepts]
            by_word["region"] = -weights.region * trust * (where_detected * (readout.spatial + _FLOOR).log()).sum(-1)
        if weights.distinctive and config.concept_attention:
            labels = to_device(self.labels_of(batch.indices), targets.device)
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

    def _target_concepts(self, targets: Tensor) -> tuple[Tensor, Tensor]:
        """For each word, its own concept or else that of the next word that has one; and how far to trust that."""
        no_concept = len(self.network.concepts)
        steps = targets.shape[-1]
        own = self.network.word_concepts[targets]
        has_own = own != no_concept

        # A word without a concept points past the end. The running minimum from the right is the next concept word.
        positions = torch.arange(steps, device=targets.device).expand_as(own).masked_fill(~has_own, steps)
        next_concept_word = positions.flip(-1).cummin(-1).values.flip(-1)
        concepts = F.pad(own, (0, 1), value=no_concept).gather(-1, next_concept_word)

        trust = torch.where(has_own, 1.0, _LEADING_WORD) * (concepts != no_concept)
        return concepts.clamp(max=no_concept - 1), trust  # where there is none, any valid concept does: its trust is 0


class SelfCritical(WwtCrossEntropy):
    def forward(self, batch: Batch) -> Terms:
        network, weights, photos = self.network, self.weights, len(batch.indices)
        # Without dropout: the gradient must be that of the model from which the samples are drawn.
        network.dropout.eval()
        memory = self.encode(batch)
        with deciding(network):
            step = network.stepper(memory)
            drawn = sample(step, batch.uniform(1, weights.samples, network.config.max_words + 1), weights.temperature)
            captions = [[word for word in caption if word != PAD] for caption in drawn.flatten(0, 1).tolist()]
            rewards = self._rewards(captions, batch)
            if weights.baseline == "greedy" or weights.samples == 1:
                greedy = search(step, [[]] * photos, 1, network.rules, drawn.device)
                written = [caption.words if caption.cut_off else [*caption.words, END] for caption in greedy]
                baseline = self._rewards(written, batch)[:, 0]  # Eq. 10's r(Ŵ)
            else:
                baseline = rewards.mean(-1)  # replaces Eq. 10's r(Ŵ)

        # The samples and the references share one pass.
        steps = max(drawn.shape[-1], batch.targets.shape[-1])
        drawn, references = (F.pad(words, (0, steps - words.shape[-1]), value=PAD) for words in (drawn, batch.targets))
        readout, _ = network(memory, previous_words(torch.cat([drawn, references], 1)))
        sampled = Readout(*(part[:, : weights.samples] for part in readout))
        of_samples = negative_log_likelihood(policy(sampled.log_probabilities, weights.temperature), drawn).sum(-1)
        weight = self.caption_weights(memory, sampled, drawn != PAD)
        losses = {"reward": paper.self_critical_loss(of_samples, rewards, baseline, weight, weights.reinforce)}
        of_references = Readout(*(part[:, weights.samples :] for part in readout))
        kept = self.reference_losses(batch, memory, of_references, references)
        losses |= {name: loss * (1 if name == "distinctive" else weights.anchor) for name, loss in kept.items()}
        return Terms(losses, {"sampled CIDEr": rewards.mean(-1)})

    def _rewards(self, captions: list[list[int]], batch: Batch) -> Tensor:
        """[photos, captions], from each photo's captions in turn."""
        images = [index for index in batch.indices for _ in range(len(captions) // len(batch.indices))]
        scores = to_device(self.corpus.cider(captions, images), batch.targets.device, torch.float32)
        return scores.view(len(batch.indices), -1)
