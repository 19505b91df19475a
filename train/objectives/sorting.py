"""Teaches the sorting pooling on pairs with one known change. What it learns there also serves pairs with two."""

from collections.abc import Sequence

import torch
from torch import Tensor

from captioning.change.hedging import UNNAMED
from captioning.change.sorting import FATES, Sorted
from captioning.datasets.record import Example
from captioning.vocabulary import Vocabulary

# For each kind of change: the fate of the thing, and which of before and after shows it.
_PLACES = {
    "drop": ("only here", [0]),
    "add": ("only here", [1]),
    "move": ("moved", [0, 1]),
    "color": ("recoloured", [0, 1]),
}


def sorting_loss(found: Sorted, examples: Sequence[Example], vocabulary: Vocabulary) -> Tensor:
    wanted = torch.zeros(found.mass.shape)  # [pairs, 2, fates]
    for row, example in zip(wanted, examples, strict=True):
        if example.change in _PLACES:
            fate, sides = _PLACES[example.change]
            row[sides, FATES.index(fate)] = 1 / len(sides)
    names = torch.tensor(
        vocabulary.encode([example.thing or UNNAMED for example in examples]), device=found.mass.device
    )
    shares = (found.mass + 1e-4) / (found.mass + 1e-4).sum(-1, keepdim=True)
    named = found.names.log_softmax(-1)[torch.arange(len(names)), ..., names]
    return -(wanted.to(shares.device) * (shares.log() + named)).sum((1, 2))
