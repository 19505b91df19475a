"""The mirrored matching cell (Eq. 1–4, 7–8): which cells of each picture have a match in the other."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from captioning.core.grid import CELLS, GRID
from captioning.models.mvam.config import ChangeConfig
from captioning.models.mvam.refinement import Refinement
from captioning.models.mvam.viewpoint import expected_distances


class Matching(NamedTuple):
    """Axis 1 is the picture: before, after."""

    features: Tensor  # f [pairs, 2, cells, width]
    selection: Tensor  # Eq. 2's softmax [pairs, 2, cells, the other picture's cells]
    unchanged: Tensor  # U [pairs, 2, cells]


class DotSimilarity(nn.Module):
    """Eq. 1 as printed, on the backbone's own features."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.width = channels
        self.sharpness = 1.0
        self.threshold = (1 / channels, 0.0)  # first values of Eq. 3's a and b, which the paper does not give

    def forward(self, cells: Tensor) -> tuple[Tensor, Tensor]:
        return cells, cells


class CosineSimilarity(nn.Module):
    """Learned features, and unit-length keys whose dot product is a cosine."""

    def __init__(self, channels: int, config: ChangeConfig) -> None:
        super().__init__()
        self.width = width = config.width
        self.sharpness = 20.0
        self.threshold = (14.0, -7.0)
        self.project = nn.Linear(channels, width)
        self.refine = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )
        self.norm = nn.LayerNorm(width)
        self.key = nn.Linear(width, width // 2)

    def forward(self, cells: Tensor) -> tuple[Tensor, Tensor]:
        features = F.gelu(self.project(cells))
        features = self.norm(features + self.refine(features))
        return features, F.normalize(self.key(features).float(), dim=-1)


class ViewpointPrior(nn.Module):
    """Lowers the similarity of matches that the camera's move does not explain."""

    def __init__(self) -> None:
        super().__init__()
        self.log_penalty = nn.Parameter(torch.tensor(-2.0))

    def forward(self, similarity: Tensor, distances: Tensor) -> tuple[Tensor, Tensor]:
        """Also returns how far each cell is in the other picture's view, 0–1: [pairs, 2, cells]."""
        nearest = torch.stack([distances.amin(2), distances.amin(1)], 1)
        strayed = (distances - 0.8).clamp_(0, 4).square_()  # the grid alone puts a true match up to 0.7 cells off
        return similarity - self.log_penalty.exp() * strayed, (2.6 - 2 * nearest).clamp(0, 1)


class Matcher(nn.Module):
    def __init__(self, channels: int, config: ChangeConfig) -> None:
        super().__init__()
        self.similarity = (
            CosineSimilarity(channels, config) if config.similarity == "cosine" else DotSimilarity(channels)
        )
        self.refinement = Refinement(self.similarity.width, config.refinement) if config.refinement else None
        self.width = self.similarity.width + config.refinement
        self.feature_dropout = config.feature_dropout
        self.drift = (config.drift_down, config.drift_right)
        self.prior = ViewpointPrior() if config.viewpoint_prior else None
        # Eq. 3's a and b are learned as multiples of their first values, so that Adam's steps suit their size.
        self.gain = nn.Parameter(torch.zeros(()))
        self.offset = nn.Parameter(torch.zeros(()))

    def forward(self, cells: Tensor, pairs: Tensor) -> Matching:
        """`cells` is [pictures, cells, channels]; `pairs` [pairs, 2] indexes it, so a shared picture is read once."""
        if self.training and self.feature_dropout:  # the same channels in every picture, or it would be a change
            cells = cells * F.dropout(cells.new_ones(cells.shape[-1]), self.feature_dropout)
        features, keys = self.similarity(cells)
        features, keys = _by_pair(_moved(features, self.drift), pairs), _by_pair(keys, pairs)
        with torch.autocast(cells.device.type, enabled=False):  # bfloat16 cannot tell 0.97 from 0.98
            before, after = keys.float().unbind(1)
            similarity = before @ after.transpose(1, 2)  # Eq. 1
            free, in_view = similarity.detach(), similarity.new_ones(len(pairs), 2, CELLS)
            distances = expected_distances(free) if self.prior or self.refinement else free
            if self.prior:
                similarity, in_view = self.prior(similarity, distances)
            selection = _mirrored(self.similarity.sharpness * similarity).softmax(-1)  # Eq. 2, 7, 8
            best = torch.stack([similarity.max(2).values, similarity.max(1).values], 1)
            best = _moved(best[..., None], self.drift)[..., 0]
            a, b = self.similarity.threshold
            # With a > 0, the largest sigmoid is that of the largest similarity.
            logits = self.gain.exp() * (a * best + b + self.offset)
            if self.refinement:
                in_place = _mirrored((1 - distances / 1.2).clamp_(min=1e-6))
                anywhere = torch.stack([free.amax(2), free.amax(1)], 1)
                scores = torch.stack([4 * (1 - best), 4 * (anywhere - best), in_view], -1)
                evidence, correction = self.refinement(
                    features.float(), selection, in_place.div_(in_place.sum(-1, keepdim=True)), scores
                )
                features, logits = torch.cat([features, evidence.to(features.dtype)], -1), logits + correction
            unchanged = torch.sigmoid(logits)  # Eq. 3
        return Matching(features, selection, 1 - (1 - unchanged) * in_view)


def _mirrored(scores: Tensor) -> Tensor:
    return torch.stack([scores, scores.transpose(1, 2)], 1)


def _moved(cells: Tensor, drift: tuple[float, float]) -> Tensor:
    """[..., cells, channels], moved down and right by shares of a cell."""
    grid, before = cells.unflatten(-2, (GRID, GRID)), torch.arange(-1, GRID - 1, device=cells.device).clamp(min=0)
    for axis, share in zip((-3, -2), drift, strict=True):
        grid = grid.lerp(grid.index_select(axis, before), share) if share else grid
    return grid.flatten(-3, -2)


def _by_pair(per_picture: Tensor, pairs: Tensor) -> Tensor:
    return per_picture.index_select(0, pairs.flatten()).unflatten(0, (-1, 2))
