"""The matching of "mvam-relations", "mvam-things" and "mvam-edits", which replaces Eq. 1–3. It is frozen.

Cells are compared by the cosine of learned features. The surest matches tell how the camera moved, and a match that
strays from that move is marked down. A few layers then correct the map. Distances are in cells.
"""

from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from captioning.core.devices import to_device
from captioning.models.backbones import CELLS, GRID
from captioning.models.mvam import paper
from captioning.models.mvam.network import HALF_A_PICTURE, MvamConfig
from captioning.models.mvam.paper import Matching

# ── Similarity ────────────────────────────────────────────────────────────────────────────────────────────────────────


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


class ViewpointMatcher(paper.Matcher):
    def __init__(self, config: MvamConfig, similarity: Similarity) -> None:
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


# ── The camera's move ─────────────────────────────────────────────────────────────────────────────────────────────────
# Where each cell should be in the other picture, judged from the matches that are beyond doubt.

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


@cache
def cell_centres(device: torch.device) -> Tensor:
    """[196, 2]: x and y in cells, from the picture's centre."""
    steps = torch.arange(GRID, dtype=torch.float32, device=device) - (GRID - 1) / 2
    return torch.cartesian_prod(steps, steps).flip(1)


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
    ridge = torch.diag(to_device(RIDGE, sources.device))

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


# ── The corrected map ─────────────────────────────────────────────────────────────────────────────────────────────────
# A cell without a match need not have changed. The other picture may show a nearer thing in its place, or end
# before it.

BLEND_SHARPNESS = 8.0  # gentle, so that a match between two cells lands between them
BLEND_REACH = 1.5  # squared cells around a match over which a cell's part in that blend falls by e
WINDOW = 3  # cells across, around a cell's expected place
LOOKS_CHANNELS = 16
COSINE_GAIN = 4.0  # brings a difference of cosines to about the size of a feature
USUAL_COSINE = 0.7
OUTSIDE_LOGIT = 6.0  # added to U's logit for a cell that the other picture does not show


class OcclusionMatcher(ViewpointMatcher):
    def __init__(self, config: MvamConfig, similarity: Similarity, correction: "Correction") -> None:
        super().__init__(config, similarity)
        self.log_penalty = nn.Parameter(torch.tensor(FIRST_LOG_PENALTY))
        self.correction = correction
        self.caution = 0.0  # a finished model's is that of its config
        self.width += config.refinement

    def forward(self, cells: Tensor, pairs: Tensor) -> Matching:
        return self.match(cells, pairs)[0]

    def match(
        self, cells: Tensor, pairs: Tensor, places: Tensor | None = None, clues: Tensor | None = None
    ) -> tuple[Matching, Tensor]:
        """With each cell's expected place. "mvam-edits" knows some of those `places`, and has further `clues`."""
        features, keys = self.similarity(self._with_dropout(cells))
        looks = by_pair(self.correction.looks(features), pairs)  # [pairs, 2, cells, channels]
        keys = by_pair(keys, pairs)

        # No gradient passes through the 196 × 196 tables, which would double the cost of a step.
        with full_precision(cells), torch.no_grad():
            cosine = paper.similarity_of(keys)
            expected = expected_places(cosine)  # [pairs, 2, cells, 2]
            if places is not None:
                expected = torch.where(places.isnan(), expected, places)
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
        evidence, correction = self.correction(looks, cosines, outside, expected, clues)

        logits = self.unchanged_logits(best) + OUTSIDE_LOGIT * outside + correction.float() + self.caution
        unchanged = torch.sigmoid(self._without_drift(logits[..., None])[..., 0])  # replaces Eq. 3
        described = torch.cat([by_pair(self._without_drift(features), pairs), self._without_drift(evidence)], -1)
        return Matching(described, selection, unchanged), expected


class Correction(nn.Module):
    """Looks at a cell's neighbours, at its expected place in the other picture, and then at both pictures whole."""

    def __init__(self, width: int, channels: int, further_clues: int = 0) -> None:
        super().__init__()
        self.looks = nn.Linear(width, LOOKS_CHANNELS)
        scores = 2 + WINDOW**2  # the best match nearby, the best anywhere, and the window
        geometry = 5  # being outside, the cell's place and its move
        self.compare = nn.Linear(3 * LOOKS_CHANNELS + scores + geometry + further_clues, channels)
        self.near = nn.Conv2d(channels, channels, 3, padding=1)
        self.across = nn.Linear(channels, channels)
        self.further = nn.Conv2d(channels, channels, 3, padding=1)
        self.overall = nn.Linear(2 * channels, channels)
        self.weigh = nn.Linear(channels, channels)
        self.logit = nn.Linear(channels, 1)
        nn.init.zeros_(self.logit.weight)  # training starts from the plain matching

    def forward(
        self, looks: Tensor, cosines: Tensor, outside: Tensor, expected: Tensor, further: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Evidence [pairs, 2, cells, channels], and what to add to U's logit."""
        centres = cell_centres(looks.device).expand_as(expected)
        in_place = _nearest_cells(expected)
        there = _matched(looks, in_place)
        numbers = [
            COSINE_GAIN * (cosines - USUAL_COSINE),
            outside[..., None],
            centres / HALF_A_PICTURE,
            expected - centres,
            *([] if further is None else [further]),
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
    return sampled(tables, places / HALF_A_PICTURE).view(*expected.shape[:-1], WINDOW**2)


def sampled(maps: Tensor, places: Tensor) -> Tensor:
    """Bilinear, at places from −1 to 1. Beyond the outermost cells' centres, their values hold."""
    outermost = 1 - 1 / GRID  # padding_mode="border" would do the same, but Apple's GPUs lack it before torch 2.10
    return F.grid_sample(maps, places.clamp(-outermost, outermost), align_corners=False)


def _nearest_cells(places: Tensor) -> Tensor:
    column, row = (places + HALF_A_PICTURE).long().clamp(0, GRID - 1).unbind(-1)
    return GRID * row + column


def _on_the_grid(layer: nn.Module, cells: Tensor) -> Tensor:
    grid: Tensor = layer(cells.reshape(-1, GRID, GRID, cells.shape[-1]).permute(0, 3, 1, 2))
    return grid.permute(0, 2, 3, 1).reshape(cells.shape)
