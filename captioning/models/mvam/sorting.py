"""Pooling for pairs with several changes, where one mean would blend two things into a third."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from captioning.core.grid import GRID
from captioning.models.mvam.matching import Matching
from captioning.models.mvam.pooling import two_layers
from captioning.models.mvam.viewpoint import cell_centres

FATES = ("only here", "moved", "recoloured")
_LOOKS = 16  # channels that tell a thing's colour


class Sorted(NamedTuple):
    """The changed cells of each picture, sorted by what became of them: [pairs, 2, fates, ...]."""

    mass: Tensor  # their sum of C
    place: Tensor
    looks: Tensor
    names: Tensor  # logits over the vocabulary


class SortingPooling(nn.Module):
    """As in `WeightedPooling`, everything is read through the changed map."""

    def __init__(self, width: int, hidden: int, words: int, dropout: float) -> None:
        super().__init__()
        self.identity = nn.Linear(width, 32)
        self.clues = nn.Linear(width, 32)
        self.fate = nn.Sequential(nn.Linear(2 * 32 + 4, 64), nn.GELU(), nn.Linear(64, len(FATES)))
        self.looks = nn.Linear(width, _LOOKS)
        self.name = nn.Sequential(nn.Dropout(dropout), nn.Linear(width, words))
        self.named = nn.Parameter(2 * torch.randn(words, _LOOKS))  # large, or the decoder is slow to notice it
        per_picture = len(FATES) * (2 * _LOOKS + 4)
        self.fuse = two_layers(2 * per_picture, hidden)
        self.summarize = nn.Linear(2 * _LOOKS, hidden)
        self.background = two_layers(per_picture + _LOOKS, hidden)

    def sort(self, matching: Matching, unchanged: Tensor) -> Sorted:
        features, changed = matching.features, 1 - unchanged  # Eq. 4
        centres = cell_centres(features.device)
        # Cells are judged by blob, so that one thing is not shared out between fates.
        nearby = (-torch.cdist(centres, centres).square() / 3).exp()
        amount = changed @ nearby

        def blended(values: Tensor) -> Tensor:
            return nearby @ (changed[..., None] * values) / (amount[..., None] + 0.1)

        identity = F.normalize(blended(self.identity(features)), dim=-1)
        likeness = identity[:, 0] @ identity[:, 1].transpose(1, 2)
        twins = [(likeness * changed[:, 1, None]).max(2).values, (likeness * changed[:, 0, :, None]).max(1).values]
        clues = torch.cat([blended(self.clues(features)), amount.log1p()[..., None]], -1)
        with torch.autocast(features.device.type, enabled=False):
            opposite = matching.selection @ clues.flip(1).float()  # Eq. 2
        elsewhere = changed.amax(-1, keepdim=True).flip(1).expand_as(changed)
        known = torch.cat([clues, opposite, 4 * torch.stack(twins, 1)[..., None], elsewhere[..., None]], -1)
        weights = (self.fate(known).float().softmax(-1) * changed[..., None]).transpose(2, 3)
        mass = weights.sum(-1)
        weights = weights / (mass[..., None] + 0.5)  # [pairs, 2, fates, cells]; a faint map stays faint
        things = weights @ features  # Eq. 10
        return Sorted(mass, weights @ centres / (GRID / 2), self.looks(things), self.name(things).float())

    def read(self, found: Sorted, matching: Matching, unchanged: Tensor) -> Tensor:
        mass = found.mass[..., None]
        presence = mass / (mass + 0.5)
        names = presence * (found.names.softmax(-1) @ self.named)
        things = torch.cat([names, found.looks, 3 * found.place, presence, mass.log1p()], -1).flatten(2)
        setting = presence.amax(2) * self.looks((unchanged[:, :, None] @ matching.features)[:, :, 0] / GRID**2)  # Eq. 9
        # A lone thing's name, whatever its fate, and a new colour also take a short way, which is learned sooner.
        overall = torch.cat([(names * mass).sum((1, 2)) / (mass.sum((1, 2)) + 0.5), found.looks[:, 1, -1]], -1)
        h_d = self.fuse(things.flatten(1)) + self.summarize(overall)  # Eq. 11
        return torch.cat([h_d[:, None], self.background(torch.cat([things, setting], -1))], 1)  # [pairs, 3, hidden]

    def forward(self, matching: Matching, unchanged: Tensor) -> Tensor:
        return self.read(self.sort(matching, unchanged), matching, unchanged)
