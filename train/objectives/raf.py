"""Reinforcement attention fine-tuning (Eq. 17–19): move the map toward perturbations that gave a better caption."""

import torch
from torch import Tensor

from captioning.core.decoding import search
from captioning.core.vocabulary import END
from captioning.models.mvam.matching import Matching
from captioning.models.mvam.perturbation import Perturbation, perturbed
from train.batches import Batch
from train.objectives.base import Terms, deciding
from train.objectives.change_cross_entropy import BalancedEntropy


def raf_loss(unchanged: Tensor, perturbed_maps: Tensor, gain: Tensor) -> Tensor:
    """Eq. 18. Û is a constant: were it U + noise, the difference would hold no gradient."""
    return gain.clamp(min=0) * (perturbed_maps.detach() - unchanged).square().sum((1, 2))


class Raf(BalancedEntropy):
    def forward(self, batch: Batch) -> Terms:
        matching = self.match(batch)
        losses, watched = self.terms(batch, matching)
        if not self.weights.raf:
            return Terms(losses, watched)
        with deciding(self.network):
            draws = [
                Perturbation(self.weights.gamma, self.weights.c, int(g.integers(2**31))) for g in batch.generators(1)
            ]
            nudged = torch.stack(
                [perturbed(maps, draw)[0] for maps, draw in zip(matching.unchanged, draws, strict=True)]
            )
            plain, explored = (self._captions(matching, maps) for maps in (matching.unchanged, nudged))
        rewards = self.corpus.cider(plain + explored, batch.indices * 2).reshape(2, -1)
        gain = nudged.new_tensor((rewards[1] - rewards[0]).round(9))
        losses["raf"] = self.weights.raf * raf_loss(matching.unchanged, nudged, gain)  # Eq. 19
        flipped = nudged.new_tensor([a != b for a, b in zip(plain, explored, strict=True)])
        return Terms(losses, {**watched, "flipped": flipped, "improved": (gain > 0).float()})

    def _captions(self, matching: Matching, unchanged: Tensor) -> list[list[int]]:
        step = self.network.stepper(self.network.pool(matching, unchanged))
        captions = search(step, [[]] * len(unchanged), 1, self.network.rules, unchanged.device)
        return [[*caption.words, END] for caption in captions]
