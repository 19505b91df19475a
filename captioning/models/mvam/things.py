"""The architecture "mvam-things", of the checkpoint `mvam-photo`. It is frozen, and needs true boxes to learn well.

The changed map is parted into up to three changes (`changes.py`). Each has three vectors of its own, and the decoder
moves on to the next one's at every "and". It writes "thing" for a name, which `naming.py` then fills in.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from captioning.backbones.grid import CELLS
from captioning.core.transfer import sent
from captioning.models.mvam import paper
from captioning.models.mvam.changes import KINDS, LINKS, MOST_CHANGES, SURE_PEAK, Change, blobs_of, changes_of
from captioning.models.mvam.matching import full_precision
from captioning.models.mvam.occlusion import Correction
from captioning.models.mvam.paper import Matching
from captioning.models.mvam.pooling import HALF_A_PICTURE, PLACE_GAIN, presence_of, two_layers
from captioning.models.mvam.viewpoint import cell_centres

IDENTITY_CHANNELS = 48
LINK_WIDTH = 96
LOOKS_CHANNELS = 16  # tell a thing's colour
CLUE_GAIN = 4.0  # brings a share, or a flag, to about the size of a feature
_LEAST_MASS = 1e-3


class PhotoCorrection(Correction):
    def overview(self, evidence: Tensor) -> Tensor:
        """Half is a mean: under a far viewpoint every match is poor, and that is no change."""
        for_peaks, for_means = evidence.chunk(2, -1)
        return torch.cat([for_peaks.max(2).values, for_means.mean(2)], -1)


class Changes(NamedTuple):
    """Rows that no change fills are 0."""

    cells: Tensor  # 0 or 1 [pairs, 2, changes, cells]
    kinds: Tensor  # one-hot [pairs, changes, KINDS]

    @staticmethod
    def of(of_each_pair: Sequence[Sequence[Change]], device: torch.device) -> "Changes":
        cells = np.zeros((len(of_each_pair), 2, MOST_CHANGES, CELLS), np.float32)
        kinds = np.zeros((len(of_each_pair), MOST_CHANGES, len(KINDS)), np.float32)
        for pair, changes in enumerate(of_each_pair):
            for number, change in enumerate(changes):
                cells[pair, :, number] = change.cells
                kinds[pair, number, KINDS.index(change.kind)] = 1
        return Changes(sent(cells, device), sent(kinds, device))


class _Blobs(NamedTuple):
    """[pairs, 2, blobs, ...]"""

    weights: Tensor  # each cell's part; they add up to 1
    mass: Tensor  # the sum of C
    features: Tensor
    place: Tensor  # x and y, from −1 to 1


def _pooled(matching: Matching, unchanged: Tensor, cells: Tensor) -> _Blobs:
    changed = cells * paper.changed_map(unchanged)[:, :, None]
    mass = changed.sum(-1, keepdim=True)
    weights = changed / (mass + _LEAST_MASS)
    with full_precision(weights):
        place = weights @ cell_centres(weights.device) / HALF_A_PICTURE
    return _Blobs(weights, mass, weights @ matching.features, place)  # replaces Eq. 10


class ThingPooling(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.identity = nn.Linear(width, IDENTITY_CHANNELS)
        clues = 2 * IDENTITY_CHANNELS + 6  # with a cosine, the distance, the overlap, both masses and the crowd
        self.link = nn.Sequential(nn.Linear(clues, LINK_WIDTH), nn.GELU(), nn.Linear(LINK_WIDTH, len(LINKS)))
        self.looks = nn.Linear(width, LOOKS_CHANNELS)
        of_a_picture = LOOKS_CHANNELS + 3  # with its place and its presence
        self.fuse = two_layers(2 * of_a_picture + len(KINDS) + 3, hidden)  # with its step, and whether one follows
        self.background = two_layers(2 * width, hidden)

    def forward(self, matching: Matching, unchanged: Tensor) -> Tensor:
        return self.read(Changes.of(self.find(matching, unchanged), unchanged.device), matching, unchanged)

    @torch.no_grad()
    def find(self, matching: Matching, unchanged: Tensor) -> list[list[Change]]:
        """Each pair's changes. Every sure blob of the map is in one, unless greater ones hide it or crowd it out."""
        changed = paper.changed_map(unchanged).cpu().numpy()
        blobs = np.array([[blobs_of(picture) for picture in pair] for pair in changed])
        links = self.links(matching, unchanged, torch.from_numpy(blobs).to(unchanged)).softmax(-1).cpu().numpy()
        return [changes_of(*of_a_pair) for of_a_pair in zip(changed, blobs, links, strict=True)]

    def links(self, matching: Matching, unchanged: Tensor, cells: Tensor) -> Tensor:
        """Logits [pairs, before's blobs, after's blobs, LINKS], of blobs' `cells` [pairs, 2, blobs, cells]."""
        blobs = _pooled(matching, unchanged, cells)
        old, new = _every_two(self.identity(blobs.features).float())
        old_place, new_place = _every_two(blobs.place.detach())
        old_mass, new_mass = _every_two(blobs.mass.detach().log1p())

        # A recoloured thing stands where the camera's move would put it.
        with full_precision(cells):
            in_place = blobs.weights[:, 0].detach() @ matching.selection[:, 0] @ cells[:, 1].mT
        # Two lone blobs are likelier to be one thing than two among many are.
        crowd = (blobs.mass > SURE_PEAK).sum((1, 2, 3)).view(-1, 1, 1, 1).expand_as(old_mass)

        clues = [
            (old - new).abs(),
            old * new,
            CLUE_GAIN * F.cosine_similarity(old, new, dim=-1)[..., None],
            PLACE_GAIN * (old_place - new_place).norm(dim=-1, keepdim=True),
            CLUE_GAIN * in_place[..., None],
            old_mass,
            new_mass,
            crowd,
        ]
        logits: Tensor = self.link(torch.cat(clues, -1))
        return logits.float()

    def read(self, changes: Changes, matching: Matching, unchanged: Tensor) -> Tensor:
        """Each change's three vectors in turn: [pairs, changes × 3, hidden]."""
        things = _pooled(matching, unchanged, changes.cells)
        presence = presence_of(things.mass)
        before, after = torch.cat([self.looks(things.features), PLACE_GAIN * things.place, presence], -1).unbind(1)
        is_shown_twice = changes.cells.amax(-1, keepdim=True).amin(1)
        step = PLACE_GAIN * is_shown_twice * (things.place[:, 1] - things.place[:, 0])
        is_followed = F.pad(changes.kinds.amax(-1, keepdim=True)[:, 1:], (0, 0, 0, 1))
        flags = CLUE_GAIN * torch.cat([changes.kinds, is_followed], -1)
        h_d = self.fuse(torch.cat([before, after, step, flags], -1))  # replaces Eq. 11

        setting = presence * (unchanged[:, :, None] @ matching.features) / CELLS  # replaces Eq. 5
        h_b = self.background(torch.cat([things.features, setting], -1))  # replaces Eq. 9
        return torch.cat([h_d[:, :, None], h_b.transpose(1, 2)], 2).flatten(1, 2)


def _every_two(values: Tensor) -> tuple[Tensor, Tensor]:
    """[pairs, 2, blobs, n] → before's and after's, each [pairs, before's blobs, after's blobs, n]."""
    blobs = values.shape[2]
    return values[:, 0, :, None].expand(-1, -1, blobs, -1), values[:, 1, None].expand(-1, blobs, -1, -1)


def changes_told(previous: Tensor, conjunction: int, earlier: Tensor | None) -> Tensor:
    """Which change is being told at each step [pairs, captions, steps]. `earlier` is that of the step before."""
    told = (previous == conjunction).cumsum(-1)
    return (told if earlier is None else told + earlier[..., None]).clamp(max=MOST_CHANGES - 1)
