"""Teaches the sorting pooling on pairs with one known change. What it learns there also serves pairs with two."""

from collections.abc import Sequence

import torch
from torch import Tensor

from captioning.core.transfer import sent
from captioning.core.vocabulary import Vocabulary
from captioning.datasets.example import Example
from captioning.models.mvam.back_off import UNNAMED
from captioning.models.mvam.photos import CHANGE_TYPES, Sorted
from train.objectives.base import SHOWN_IN

_SORTED_AS = {"drop": "only here", "add": "only here", "move": "moved", "color": "recoloured"}


def sorting_loss(found: Sorted, examples: Sequence[Example], vocabulary: Vocabulary) -> Tensor:
    wanted = torch.zeros(found.mass.shape)  # [pairs, 2, change types]
    for row, example in zip(wanted, examples, strict=True):
        if example.change in _SORTED_AS:
            shown = torch.tensor(SHOWN_IN[example.change])
            row[:, CHANGE_TYPES.index(_SORTED_AS[example.change])] = shown / shown.sum()
    names = sent(vocabulary.encode([example.thing or UNNAMED for example in examples]), found.mass.device)
    shares = (found.mass + 1e-4) / (found.mass + 1e-4).sum(-1, keepdim=True)
    named = found.names.log_softmax(-1)[torch.arange(len(names), device=names.device), ..., names]
    return -(sent(wanted, shares.device) * (shares.log() + named)).sum((1, 2))
