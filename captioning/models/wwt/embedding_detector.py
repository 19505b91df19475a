"""The concept detector of "wwt-grounded". It is frozen.

Cells and concepts meet in one narrow space, so that what is learned of where one concept lies helps all the others.
"""

import math

import torch
from torch import Tensor, nn

from captioning.backbones.grid import CELLS

FIRST_BIAS = -4.0  # a photo has about one concept in fifty
FIRST_WEIGHT_OF_CELLS = 0.3


class EmbeddingDetector(nn.Module):
    def __init__(self, channels: int, themes: int, size: int) -> None:
        super().__init__()
        self.of_cells = nn.Linear(channels, size, bias=False)
        self.where = nn.Linear(size, themes, bias=False)
        self.of_summary = nn.Linear(channels, size, bias=False)
        self.what = nn.Linear(size, themes, bias=False)
        self.weight_of_cells = nn.Parameter(torch.tensor(FIRST_WEIGHT_OF_CELLS))
        self.bias = nn.Parameter(torch.full((themes,), FIRST_BIAS))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The logits of each theme's map, [photos, themes, cells], and of T, [photos, themes]."""
        cell_scores = (self.where.weight @ self.of_cells(features)[:, :CELLS].mT).float()
        by_summary = self.what(self.of_summary(features[:, CELLS])).float()
        # No gradient: the cells answer to a loss of their own, or the summary would relieve them of finding anything.
        by_cells = self.weight_of_cells * pooled(cell_scores.detach())
        return cell_scores, by_summary + by_cells + self.bias


def pooled(cell_scores: Tensor) -> Tensor:
    """A smooth maximum over the cells: a photo has a concept if any of them does."""
    return cell_scores.logsumexp(-1) - math.log(CELLS)
