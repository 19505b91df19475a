"""Where each cell should be in the other picture, judged from the matches that are beyond doubt."""

import torch
from torch import Tensor

from captioning.core.grid import GRID

_ANCHORS = 48
_TOLERANCES = (3.0, 1.5, 1.0, 0.7)  # in cells; each round of the fit trusts a narrower band of matches


def cell_centres(device: torch.device) -> Tensor:
    """[196, 2]: x and y in cells, from the picture's centre."""
    steps = torch.arange(GRID, dtype=torch.float32, device=device) - (GRID - 1) / 2
    return torch.cartesian_prod(steps, steps).flip(1)


@torch.no_grad()
def expected_distances(cosine: Tensor) -> Tensor:
    """[pairs, before's cells, after's cells] → how many cells each match lies from where the camera would put it."""
    centres = cell_centres(cosine.device)
    # A match is confident when neither end has a rival. Far matches are doubted a little from the start.
    odds = (20 * (cosine - 1) - torch.cdist(centres, centres).square() / 24).exp()
    mutual = (odds / (odds.sum(1, keepdim=True) + 1e-3)).mul_(odds).div_(odds.sum(2, keepdim=True) + 1e-3)
    confidence, match = mutual.max(2)
    confidence, anchors = confidence.topk(_ANCHORS)
    warp = fit_affine(centres[anchors], centres[match.gather(1, anchors)], confidence)
    expected = centres + _homogeneous(centres) @ warp
    return torch.cdist(expected, centres.expand_as(expected))


def fit_affine(sources: Tensor, targets: Tensor, confidence: Tensor) -> Tensor:
    """Reweighted least squares for W [pairs, 3, 2] in: target ≈ source + [source, 1] W."""
    design, moves = _homogeneous(sources), targets - sources
    # Three things in a row say little about zoom or shear, so those are pulled toward none.
    ridge = torch.diag(torch.tensor([1.0, 1.0, 0.005], device=sources.device))
    # Start from the move that most anchors share: a moved thing would drag a mean.
    votes = (-torch.cdist(moves, moves).square() / 4).exp() @ confidence[..., None]
    misses = moves - moves.gather(1, votes.argmax(1, keepdim=True).expand(-1, 1, 2))
    for tolerance in _TOLERANCES:
        weights = confidence / (1 + misses.square().sum(-1) / tolerance**2).square()
        weighted = (design * (10 * weights / (weights.sum(1, keepdim=True) + 1e-6))[..., None]).transpose(1, 2)
        warp: Tensor = torch.linalg.solve(weighted @ design + ridge, weighted @ moves)
        misses = moves - design @ warp
    return warp


def _homogeneous(points: Tensor) -> Tensor:
    return torch.cat([points, torch.ones_like(points[..., :1])], -1)
