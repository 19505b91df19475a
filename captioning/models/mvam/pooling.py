"""Maps and features → the three vectors that the decoder reads (Eq. 5–6, 9–11): h_d, h_bb and h_ba."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from captioning.core.grid import GRID
from captioning.models.mvam.matching import Matching
from captioning.models.mvam.viewpoint import cell_centres

_GLANCES = 2  # at the unchanged things: enough for a neighbour and a twin


class MeanPooling(nn.Module):
    """As printed. The means of whole pictures are added, so a change reaches the decoder whatever the map says."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.fuse = nn.Linear(2 * width, hidden)
        self.background = nn.Linear(width, hidden)  # not in the paper, but Eq. 13 adds h_b to a hidden state

    def forward(self, matching: Matching, unchanged: Tensor) -> Tensor:
        features, unchanged = matching.features, unchanged[..., None]
        synthesized = matching.selection @ features.flip(1)  # Eq. 2
        background = synthesized * unchanged  # Eq. 5
        difference = (features - synthesized) * (1 - unchanged)  # Eq. 4, 6
        whole = features.mean(2)
        h_b = background.mean(2) + whole  # Eq. 9
        h_d = difference.mean(2) + whole - whole.flip(1)  # Eq. 10
        fused = self.fuse(h_d.flip(1).flatten(1))  # Eq. 11
        return torch.cat([fused[:, None], self.background(h_b)], 1)  # [pairs, 3, hidden]


class WeightedPooling(nn.Module):
    """Everything is read through the changed map, so an empty map gives the same vectors for every pair."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.fuse = two_layers(2 * (2 * width + 3), hidden)
        self.interest = nn.Parameter(torch.zeros(_GLANCES, width))
        self.likeness = nn.Linear(width, _GLANCES * width, bias=False)
        self.nearness = nn.Sequential(nn.Linear(3, 16), nn.GELU(), nn.Linear(16, _GLANCES))
        self.background = two_layers(_GLANCES * (width + 3) + width + 1, hidden)

    def forward(self, matching: Matching, unchanged: Tensor) -> Tensor:
        features, changed = matching.features, 1 - unchanged  # Eq. 4
        mass = changed.sum(-1, keepdim=True)
        weights = (changed / (mass + 0.5))[:, :, None]  # [pairs, 2, 1, cells]; a faint map stays faint
        presence = mass / (mass + 0.5)
        centres = cell_centres(features.device) / (GRID / 2)
        thing, place = (weights @ features)[:, :, 0], (weights @ centres)[:, :, 0]

        # The unchanged cells matter for what they say about the change: what stands beside it, and what looks like it.
        offsets = centres - (place / (presence + 1e-4))[:, :, None]
        offsets = 3 * torch.cat([offsets, offsets.detach().norm(dim=-1, keepdim=True)], -1)  # [pairs, 2, cells, 3]
        wanted = self.likeness(thing).unflatten(-1, (_GLANCES, -1)) / features.shape[-1] ** 0.5 + self.interest
        logits = wanted @ features.transpose(2, 3) + self.nearness(offsets).transpose(2, 3)
        glances = logits.float().softmax(-1) * (unchanged * presence)[:, :, None]  # [pairs, 2, glances, cells]

        # Pooling first and synthesizing second gives the same sums as Eq. 2, 5 and 6, at a fraction of the cost.
        with torch.autocast(features.device.type, enabled=False):
            sources = torch.cat([weights, glances], 2) @ matching.selection
        synthesized = sources @ features.flip(1)  # Eq. 2
        difference = thing - synthesized[:, :, 0]  # Eq. 6
        h_d = self.fuse(torch.cat([difference, thing, 3 * place, mass.log1p()], -1).flatten(1))  # Eq. 10, 11
        around = torch.cat([synthesized[:, :, 1:], glances @ offsets], -1).flatten(2)  # Eq. 5
        likeness = (F.normalize(thing, dim=-1)[:, :, None] @ F.normalize(features, dim=-1).transpose(2, 3))[:, :, 0]
        twin = 10 * presence * (likeness * unchanged * (offsets[..., 2] > 0.8)).amax(-1, keepdim=True).square()
        h_b = self.background(torch.cat([around, thing, twin], -1))  # Eq. 9
        return torch.cat([h_d[:, None], h_b], 1)  # [pairs, 3, hidden]


def two_layers(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(inputs, 2 * outputs), nn.GELU(), nn.Linear(2 * outputs, outputs), nn.LayerNorm(outputs)
    )
