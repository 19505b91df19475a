"""The matching of "mvam-relations" and "mvam-things": Eq. 3, corrected by what lies where a cell should be.

A cell without a match need not have changed. The other picture may show a nearer thing in its place, or end before it.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from captioning.backbones.grid import CELLS, GRID
from captioning.models.mvam import paper
from captioning.models.mvam.config import ChangeConfig
from captioning.models.mvam.matching import Similarity, ViewpointMatcher, by_pair, full_precision
from captioning.models.mvam.paper import Matching
from captioning.models.mvam.pooling import HALF_A_PICTURE
from captioning.models.mvam.viewpoint import (
    FIRST_LOG_PENALTY,
    FREE_STRAY,
    FURTHEST_STRAY,
    cell_centres,
    confident_matches,
    fit_affine,
    homogeneous,
)

BLEND_SHARPNESS = 8.0  # gentle, so that a match between two cells lands between them
BLEND_REACH = 1.5  # squared cells around a match over which a cell's part in that blend falls by e
WINDOW = 3  # cells across, around a cell's expected place
LOOKS_CHANNELS = 16
COSINE_GAIN = 4.0  # brings a difference of cosines to about the size of a feature
USUAL_COSINE = 0.7
OUTSIDE_LOGIT = 6.0  # added to U's logit for a cell that the other picture does not show


class OcclusionMatcher(ViewpointMatcher):
    def __init__(self, config: ChangeConfig, similarity: Similarity, correction: "Correction") -> None:
        super().__init__(config, similarity)
        self.log_penalty = nn.Parameter(torch.tensor(FIRST_LOG_PENALTY))
        self.correction = correction
        self.width += config.refinement

    def forward(self, cells: Tensor, pairs: Tensor) -> Matching:
        features, keys = self.similarity(self._with_dropout(cells))
        looks = by_pair(self.correction.looks(features), pairs)  # [pairs, 2, cells, channels]
        keys = by_pair(keys, pairs)

        # No gradient passes through the 196 × 196 tables, which would double the cost of a step.
        with full_precision(cells), torch.no_grad():
            cosine = paper.similarity_of(keys)
            expected = expected_places(cosine)  # [pairs, 2, cells, 2]
            distances = torch.cdist(expected[:, 0], cell_centres(cells.device).expand_as(expected[:, 0]))
            strayed = distances.sub_(FREE_STRAY).clamp_(0, FURTHEST_STRAY).square_()
            similarity = cosine - self.log_penalty.exp() * strayed
            selection = paper.selection_of(self.similarity.sharpness * similarity)
            matches = torch.stack([similarity.max(2).indices, similarity.max(1).indices], 1)  # [pairs, 2, cells]
            strays = torch.stack([_along(strayed, matches[:, 0]), _along(strayed.mT, matches[:, 1])], 1)
            anywhere = torch.stack([cosine.amax(2), cosine.amax(1)], 1)
            window = torch.stack([_window(cosine, expected[:, 0]), _window(cosine.mT, expected[:, 1])], 1)

        # Only each cell's best match is computed again, to be learned from.
        best = (keys * _matched(keys, matches)).sum(-1) - self.log_penalty.exp() * strays
        outside = (expected.abs().amax(-1) - HALF_A_PICTURE + 0.5).clamp(0, 1)
        cosines = torch.cat([best[..., None], anywhere[..., None], window], -1)
        evidence, correction = self.correction(looks, cosines, outside, expected)

        logits = self.unchanged_logits(best) + OUTSIDE_LOGIT * outside + correction.float()
        unchanged = torch.sigmoid(self._without_drift(logits[..., None])[..., 0])  # replaces Eq. 3
        described = torch.cat([by_pair(self._without_drift(features), pairs), self._without_drift(evidence)], -1)
        return Matching(described, selection, unchanged)


class Correction(nn.Module):
    """Looks at a cell's neighbours, at its expected place in the other picture, and then at both pictures whole."""

    def __init__(self, width: int, channels: int) -> None:
        super().__init__()
        self.looks = nn.Linear(width, LOOKS_CHANNELS)
        scores = 2 + WINDOW**2  # the best match nearby, the best anywhere, and the window
        geometry = 5  # being outside, the cell's place and its move
        self.compare = nn.Linear(3 * LOOKS_CHANNELS + scores + geometry, channels)
        self.near = nn.Conv2d(channels, channels, 3, padding=1)
        self.across = nn.Linear(channels, channels)
        self.further = nn.Conv2d(channels, channels, 3, padding=1)
        self.overall = nn.Linear(2 * channels, channels)
        self.weigh = nn.Linear(channels, channels)
        self.logit = nn.Linear(channels, 1)
        nn.init.zeros_(self.logit.weight)  # training starts from the plain matching

    def forward(self, looks: Tensor, cosines: Tensor, outside: Tensor, expected: Tensor) -> tuple[Tensor, Tensor]:
        """Evidence [pairs, 2, cells, channels], and what to add to U's logit."""
        centres = cell_centres(looks.device).expand_as(expected)
        in_place = _nearest_cells(expected)
        there = _matched(looks, in_place)
        numbers = [
            COSINE_GAIN * (cosines - USUAL_COSINE),
            outside[..., None],
            centres / HALF_A_PICTURE,
            expected - centres,
        ]
        clues = torch.cat([looks, there, (looks - there).abs(), torch.cat(numbers, -1).to(looks.dtype)], -1)
        evidence = F.gelu(self.compare(clues))
        evidence = evidence + F.gelu(_on_the_grid(self.near, evidence))

        # What hides a cell in the other picture has a match of its own. What took its place has none.
        evidence = evidence + self.across(_matched(evidence, in_place))
        evidence = evidence + F.gelu(_on_the_grid(self.further, evidence))

        # A doubtful cell is likelier to have changed if the other picture has one too, and less so beside a sure one.
        overview = self.overview(evidence)
        overall = self.overall(torch.cat([overview, overview.flip(1)], -1))
        evidence = evidence + F.gelu(self.weigh(evidence) + overall[:, :, None])
        return evidence, self.logit(evidence)[..., 0]

    def overview(self, evidence: Tensor) -> Tensor:
        """Of each picture: [pairs, 2, channels]."""
        return evidence.max(2).values


def expected_places(cosine: Tensor) -> Tensor:
    """Where the camera's move puts each cell in the other picture: [pairs, 2, cells, 2], in cells from the centre."""
    centres = cell_centres(cosine.device)
    anchors, matches, confidence = confident_matches(cosine)
    rows = cosine.gather(1, anchors[..., None].expand(-1, -1, CELLS))  # [pairs, anchors, cells]
    apart = torch.cdist(centres, centres).square()[matches]
    targets = (BLEND_SHARPNESS * rows - apart / BLEND_REACH).softmax(-1) @ centres
    sources = centres[anchors]

    both_ways = fit_affine(torch.cat([sources, targets]), torch.cat([targets, sources]), confidence.repeat(2, 1))
    warps = torch.stack(both_ways.chunk(2), 1)  # [pairs, 2, 3, 2]
    return centres + homogeneous(centres) @ warps


def _along(table: Tensor, columns: Tensor) -> Tensor:
    return table.gather(-1, columns[..., None])[..., 0]


def _matched(values: Tensor, matches: Tensor) -> Tensor:
    """The other picture's values [pairs, 2, cells, channels] at each cell's match."""
    other_picture = torch.arange(2 * len(values), device=values.device).view(-1, 2, 1).flip(1)
    rows = (CELLS * other_picture + matches).flatten()
    return values.flatten(0, 2).index_select(0, rows).view_as(values)


def _window(cosine: Tensor, expected: Tensor) -> Tensor:
    """Each cell's cosines around its expected place [pairs, cells, window²]. They show a move of under a cell."""
    steps = torch.arange(WINDOW, device=cosine.device) - (WINDOW - 1) / 2
    places = expected.reshape(-1, 1, 1, 2) + torch.cartesian_prod(steps, steps)
    tables = cosine.reshape(-1, 1, GRID, GRID)
    sampled = F.grid_sample(tables, places / HALF_A_PICTURE, padding_mode="border", align_corners=False)
    return sampled.view(*expected.shape[:-1], WINDOW**2)


def _nearest_cells(places: Tensor) -> Tensor:
    column, row = (places + HALF_A_PICTURE).long().clamp(0, GRID - 1).unbind(-1)
    return GRID * row + column


def _on_the_grid(layer: nn.Module, cells: Tensor) -> Tensor:
    grid: Tensor = layer(cells.reshape(-1, GRID, GRID, cells.shape[-1]).permute(0, 3, 1, 2))
    return grid.permute(0, 2, 3, 1).reshape(cells.shape)
