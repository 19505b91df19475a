"""Reinforcement attention fine-tuning: move the map toward perturbations that gave a better caption."""

import torch
from torch import Tensor

from captioning.core.decoding import search
from captioning.core.protocol import Perturbation
from captioning.core.transfer import sent_like
from captioning.core.vocabulary import END
from captioning.models.mvam import paper
from captioning.models.mvam.network import stepper
from train.batches import Batch
from train.objectives.base import Terms, deciding
from train.objectives.change_cross_entropy import BalancedCrossEntropy


class Raf(BalancedCrossEntropy):
    def forward(self, batch: Batch) -> Terms:
        self.network.match.eval()  # the captions that earn the reward must be read through the map that is moved
        matching = self.match(batch)
        losses, watched = self.terms(batch, matching)
        if not self.weights.raf:
            return Terms(losses, watched)

        with deciding(self.network):
            perturbed = self._perturbed(batch, matching.unchanged)
            plain_captions = self._captions(matching, matching.unchanged)
            perturbed_captions = self._captions(matching, perturbed)
        rewards = self.corpus.cider(plain_captions + perturbed_captions, batch.indices * 2)
        plain_rewards, perturbed_rewards = rewards.reshape(2, -1)
        gain = sent_like(perturbed, (perturbed_rewards - plain_rewards).round(9))  # so that rounding is no gain
        losses["raf"] = paper.raf_loss(matching.unchanged, perturbed, gain, self.weights.raf)

        flipped = [plain != other for plain, other in zip(plain_captions, perturbed_captions, strict=True)]
        return Terms(losses, {**watched, "flipped": sent_like(perturbed, flipped), "improved": (gain > 0).float()})

    def _perturbed(self, batch: Batch, unchanged: Tensor) -> Tensor:
        perturbed = []
        for maps, rng in zip(unchanged, batch.generators(1), strict=True):
            perturbation = Perturbation(self.weights.gamma, self.weights.c, seed=int(rng.integers(2**31)))
            perturbed.append(paper.perturb(maps, perturbation)[0])
        return torch.stack(perturbed)

    def _captions(self, matching: paper.Matching, unchanged: Tensor) -> list[list[int]]:
        step = stepper(self.network.decoding(self.network.pool(matching, unchanged), unchanged))
        captions = search(step, [[]] * len(unchanged), 1, self.network.rules, unchanged.device)
        return [[*caption.words, END] for caption in captions]
