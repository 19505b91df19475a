"""Checks that an input is of the kind that a model knows. `train/out_of_distribution.py` fits their numbers."""

from collections.abc import Sequence

import torch
from torch import Tensor

from captioning.models.backbones import CELLS

STORED_AS = "guard"  # the part of a checkpoint that holds the numbers
UNFAMILIAR = 1.0  # the whitening is scaled so that the limit lies here


class OutOfDistribution:
    """A checkpoint without the numbers for a check never fails it."""

    def __init__(self, tensors: dict[str, Tensor]) -> None:
        self.tensors = tensors

    def is_unfamiliar(self, pictures: Sequence[Tensor]) -> bool:
        return self.unfamiliarity(pictures) > UNFAMILIAR

    def unfamiliarity(self, pictures: Sequence[Tensor]) -> float:
        """The summaries' mean Mahalanobis distance from the training pictures'."""
        return float(self.unfamiliarities(_summaries(pictures)).mean())

    def unfamiliarities(self, summaries: Tensor) -> Tensor:
        if "whitening" not in self.tensors:
            return torch.zeros(len(summaries))
        distances: Tensor = ((summaries - self.tensors["mean"]) @ self.tensors["whitening"]).norm(dim=1)
        return distances

    def likeness_to_renders(self, pictures: Sequence[Tensor]) -> float:
        """A cosine with our generated scenes, as a model that learned from photos sees them."""
        if "scenes" not in self.tensors:
            return 0.0
        return float(summary_likeness(_summaries(pictures), self.tensors["scenes"], self.tensors["mean"]).mean())

    def is_elsewhere(self, before: Tensor, after: Tensor, changed: Tensor) -> bool:
        """Whether more changed, or the summaries differ more, than between two views of one place."""
        if "mass" not in self.tensors:
            return False
        likeness = summary_likeness(before[CELLS].cpu(), after[CELLS].cpu(), self.tensors["mean"])
        return bool(changed.sum().cpu() > self.tensors["mass"] or likeness < self.tensors["likeness"])

    def is_far_view(self, before: Tensor, after: Tensor, matches: Tensor) -> bool:
        """Whether even the best matches are poorer than between two shots that the model learned to compare."""
        if "agreement" not in self.tensors:
            return False
        return bool(agreement(before, after, matches) < self.tensors["agreement"])


def agreement(before: Tensor, after: Tensor, matches: Tensor) -> Tensor:
    """The mean cosine of each cell's features with its match's. `matches` [2, cells] indexes the other picture."""
    own = torch.cat([before[:CELLS], after[:CELLS]])
    matched = torch.cat([after[matches[0]], before[matches[1]]])
    return torch.cosine_similarity(own, matched).mean().cpu()


def summary_likeness(before: Tensor, after: Tensor, mean: Tensor) -> Tensor:
    return torch.cosine_similarity(before - mean, after - mean, dim=-1)


def _summaries(pictures: Sequence[Tensor]) -> Tensor:
    return torch.stack([features[CELLS] for features in pictures]).cpu()
