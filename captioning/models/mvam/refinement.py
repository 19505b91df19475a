"""A second opinion on Eq. 3, for photographs. It needs true boxes to learn from.

On textured ground, a cell's best match is often poor only because the two grids do not line up. This looks at how a
cell differs from its match, and at whether its neighbours differ too.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from captioning.core.grid import GRID

_COMPARED = 24  # channels


class Refinement(nn.Module):
    def __init__(self, width: int, channels: int) -> None:
        super().__init__()
        self.appearance = nn.Linear(width, _COMPARED)
        self.compare = nn.Linear(3 * _COMPARED + 3, channels)
        self.neighbours = nn.ModuleList(nn.Conv2d(channels, channels, 3, padding=1) for _ in range(2))
        self.correction = nn.Linear(channels, 1)
        nn.init.zeros_(self.correction.weight)

    def forward(self, features: Tensor, selection: Tensor, in_place: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
        """Evidence [pairs, 2, cells, channels], and what to add to U's logit.

        `selection` and `in_place` weigh the other picture's cells by likeness and by the camera's move alone.
        `scores` [pairs, 2, cells, 3] is what the matching knows of each cell.
        """
        own = self.appearance(features)
        from_match, from_place = (_centred(own - weights @ own.flip(1)) for weights in (selection, in_place))
        evidence = F.gelu(self.compare(torch.cat([from_match, from_match.abs(), from_place.abs(), scores], -1)))
        grid = evidence.reshape(-1, GRID, GRID, evidence.shape[-1]).permute(0, 3, 1, 2)
        for layer in self.neighbours:
            grid = grid + F.gelu(layer(grid))
        evidence = grid.permute(0, 2, 3, 1).reshape(evidence.shape)
        return evidence, self.correction(evidence)[..., 0]


def _centred(differences: Tensor) -> Tensor:
    """What differs everywhere is the light."""
    return differences - differences.mean(-2, keepdim=True)
