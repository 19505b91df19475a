"""The matching that the shipped architectures start from: cosines of learned features, under a viewpoint prior."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from captioning.backbones.grid import GRID
from captioning.models.mvam import paper
from captioning.models.mvam.config import ChangeConfig
from captioning.models.mvam.viewpoint import expected_distances


class Similarity(nn.Module):
    """Cells → the features that are pooled, and the keys whose dot products are compared."""

    width: int  # of the features
    sharpness: float  # multiplies the similarity in Eq. 2's softmax
    first_a: float  # Eq. 3's a and b before training, which the paper does not give
    first_b: float


class CosineSimilarity(Similarity):
    """Eq. 1 on frozen features is in the thousands, so its softmax is one-hot and its sigmoid flat. Cosines are not."""

    sharpness = 20.0
    first_a = 14.0  # with b, a cell starts as unchanged from a cosine of 0.5 on
    first_b = -7.0

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.width = width
        self.project = nn.Linear(channels, width)
        self.refine = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )
        self.norm = nn.LayerNorm(width)
        self.key = nn.Linear(width, width // 2)

    def forward(self, cells: Tensor) -> tuple[Tensor, Tensor]:
        features = F.gelu(self.project(cells))
        features = self.norm(features + self.refine(features))
        keys = F.normalize(self.key(features).float(), dim=-1)
        return features, keys


class Comparison(NamedTuple):
    features: Tensor  # [pairs, 2, cells, width]
    cosine: Tensor  # before the prior, without a gradient [pairs, before's cells, after's cells]
    distances: Tensor  # of each match from where the camera would put it, in the same shape
    selection: Tensor  # [pairs, 2, cells, the other picture's cells]
    best: Tensor  # each cell's best similarity under the prior [pairs, 2, cells]
    in_view: Tensor  # how far each cell is in the other picture's view, 0–1 [pairs, 2, cells]

    def unchanged(self, logits: Tensor) -> Tensor:
        """Replaces Eq. 3: a cell that the other picture does not show cannot be said to have changed."""
        changed = paper.changed_map(torch.sigmoid(logits))
        return 1 - changed * self.in_view


class ViewpointMatcher(paper.Matcher):
    def __init__(self, config: ChangeConfig, similarity: Similarity) -> None:
        super().__init__(similarity.width, similarity.first_a, similarity.first_b)
        self.similarity = similarity
        self.config = config

    def _with_dropout(self, cells: Tensor) -> Tensor:
        """The same channels are dropped in every picture, or dropout would be a change."""
        if self.training and self.config.feature_dropout:
            return cells * F.dropout(cells.new_ones(cells.shape[-1]), self.config.feature_dropout)
        return cells

    def _without_drift(self, cells: Tensor) -> Tensor:
        """[..., cells, channels], moved down and right by shares of a cell."""
        grid = cells.unflatten(-2, (GRID, GRID))
        one_back = torch.arange(-1, GRID - 1, device=cells.device).clamp(min=0)
        if self.config.drift_down:
            grid = grid.lerp(grid.index_select(-3, one_back), self.config.drift_down)
        if self.config.drift_right:
            grid = grid.lerp(grid.index_select(-2, one_back), self.config.drift_right)
        return grid.flatten(-3, -2)


def full_precision(like: Tensor) -> torch.autocast:
    """bfloat16 cannot tell a cosine of 0.97 from one of 0.98."""
    return torch.autocast(like.device.type, enabled=False)


def by_pair(per_picture: Tensor, pairs: Tensor) -> Tensor:
    return per_picture.index_select(0, pairs.flatten()).unflatten(0, (-1, 2))


class PriorMatcher(ViewpointMatcher):
    prior: nn.Module  # each architecture adds it last, as saved optimizers know their weights by order

    def compare(self, cells: Tensor, pairs: Tensor) -> Comparison:
        features, keys = self.similarity(self._with_dropout(cells))
        features = by_pair(self._without_drift(features), pairs)

        with full_precision(cells):
            cosine = paper.similarity_of(by_pair(keys, pairs).float())
            distances = expected_distances(cosine.detach())
            similarity, in_view = self.prior(cosine, distances)
            selection = paper.selection_of(self.similarity.sharpness * similarity)
            best = self._without_drift(paper.best_similarity(similarity)[..., None])[..., 0]
        return Comparison(features, cosine.detach(), distances, selection, best, in_view)
