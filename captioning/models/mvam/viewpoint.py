"""Where each cell should be in the other picture, judged from the matches that are beyond doubt.

Distances are in cells. Every shipped architecture uses this, so its constants are frozen.
"""

import torch
from torch import Tensor, nn

from captioning.backbones.grid import GRID
from captioning.core.transfer import sent

ANCHORS = 48  # the most confident matches, to which the camera's move is fitted
MATCH_SHARPNESS = 20  # a match's odds fall by e for each 1/20 that its cosine lacks of 1
FAR_MATCH_DOUBT = 24  # squared cells over which the odds fall by e: far matches are doubted from the start
NO_MATCH_ODDS = 1e-3  # a rival to every match, so that the best of several poor ones stays doubtful
VOTE_REACH = 4  # squared cells within which two anchors' moves count as the same
TOLERANCES = (3.0, 1.5, 1.0, 0.7)  # each round of the fit trusts a narrower band of matches
# Three things in a row say little about zoom or shear, so the fit pulls those toward none. A shift is nearly free.
RIDGE = (1.0, 1.0, 0.005)
ANCHORS_WEIGHT = 10  # of all anchors together, against the ridge

FREE_STRAY = 0.8  # the grid alone puts a true match up to 0.7 cells off
FURTHEST_STRAY = 4  # the penalty stops growing this far past the free stray
FIRST_LOG_PENALTY = -2.0
# A cell fades out of the other picture's view as its nearest cell there goes from 0.8 to 1.3 cells away.
OUT_OF_VIEW = 1.3
FADE_PER_CELL = 2


def cell_centres(device: torch.device) -> Tensor:
    """[196, 2]: x and y in cells, from the picture's centre."""
    steps = torch.arange(GRID, dtype=torch.float32, device=device) - (GRID - 1) / 2
    return torch.cartesian_prod(steps, steps).flip(1)


@torch.no_grad()
def expected_distances(cosine: Tensor) -> Tensor:
    """[pairs, before's cells, after's cells] → how many cells each match lies from where the camera would put it."""
    centres = cell_centres(cosine.device)
    anchors, matches, confidence = confident_matches(cosine)
    warp = fit_affine(centres[anchors], centres[matches], confidence)
    expected = centres + homogeneous(centres) @ warp
    return torch.cdist(expected, centres.expand_as(expected))


def confident_matches(cosine: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The anchors among before's cells, their matches among after's, and the confidence in each: [pairs, anchors]."""
    centres = cell_centres(cosine.device)
    log_odds = MATCH_SHARPNESS * (cosine - 1) - torch.cdist(centres, centres).square() / FAR_MATCH_DOUBT
    odds = log_odds.clamp_(max=1).exp_()  # a cosine never reaches the clamp; a raw dot product would overflow

    # A match is confident when neither end has a rival: its share of one end's odds times its share of the other's.
    mutual = odds / (odds.sum(1, keepdim=True) + NO_MATCH_ODDS)
    mutual.mul_(odds).div_(odds.sum(2, keepdim=True) + NO_MATCH_ODDS)
    confidence, match = mutual.max(2)
    confidence, anchors = confidence.topk(ANCHORS)
    return anchors, match.gather(1, anchors), confidence


def fit_affine(sources: Tensor, targets: Tensor, confidence: Tensor) -> Tensor:
    """Reweighted least squares for W [pairs, 3, 2] in: target ≈ source + [source, 1] W."""
    design = homogeneous(sources)
    moves = targets - sources
    ridge = torch.diag(sent(RIDGE, sources.device))

    # Start from the move that most anchors share: a moved thing would drag a mean.
    agreement = (-torch.cdist(moves, moves).square() / VOTE_REACH).exp()
    winner = (agreement @ confidence[..., None]).argmax(1, keepdim=True)
    misses = moves - moves.gather(1, winner.expand(-1, 1, 2))

    for tolerance in TOLERANCES:
        weights = confidence / (1 + misses.square().sum(-1) / tolerance**2).square()
        weights = ANCHORS_WEIGHT * weights / (weights.sum(1, keepdim=True) + 1e-6)
        weighted = (design * weights[..., None]).transpose(1, 2)
        # The ridge makes it solvable, and `solve` would wait for a GPU to confirm that.
        warp: Tensor = torch.linalg.solve_ex(weighted @ design + ridge, weighted @ moves).result
        misses = moves - design @ warp
    return warp


def homogeneous(points: Tensor) -> Tensor:
    return torch.cat([points, torch.ones_like(points[..., :1])], -1)


class ViewpointPrior(nn.Module):
    """Lowers the similarity of matches that the camera's move does not explain."""

    def __init__(self) -> None:
        super().__init__()
        self.log_penalty = nn.Parameter(torch.tensor(FIRST_LOG_PENALTY))

    def forward(self, similarity: Tensor, distances: Tensor) -> tuple[Tensor, Tensor]:
        """Also returns how far each cell is in the other picture's view, 0–1: [pairs, 2, cells]."""
        strayed = (distances - FREE_STRAY).clamp_(0, FURTHEST_STRAY).square_()
        nearest = torch.stack([distances.amin(2), distances.amin(1)], 1)
        in_view = (FADE_PER_CELL * (OUT_OF_VIEW - nearest)).clamp(0, 1)
        return similarity - self.log_penalty.exp() * strayed, in_view
