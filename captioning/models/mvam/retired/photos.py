"""The architecture "mvam-photos". It is frozen, and needs true boxes to learn from.

It adds two things to the scenes' matching. A second opinion corrects the map, because on textured ground a best match
is often poor only as the two grids do not line up. And changed cells are sorted by change type before they are
pooled, because one mean would blend two changed things into a third.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from captioning.core.tokens import Vocabulary
from captioning.models.backbones import CELLS, GRID
from captioning.models.mvam import paper
from captioning.models.mvam.matching import (
    CosineSimilarity,
    Similarity,
    cell_centres,
    full_precision,
)
from captioning.models.mvam.network import (
    HALF_A_PICTURE,
    PLACE_GAIN,
    ChangeNetwork,
    MvamConfig,
    presence_of,
    softened,
    two_layers,
)
from captioning.models.mvam.paper import Matching
from captioning.models.mvam.retired.scenes import (
    Comparison,
    PriorMatcher,
    ViewpointPrior,
)

COMPARED_CHANNELS = 24
NEIGHBOUR_LAYERS = 2
IN_PLACE_REACH = 1.2  # cells around where the camera would put a cell
COSINE_GAIN = 4  # brings a difference of cosines to about the size of a feature

CHANGE_TYPES = ("only here", "moved", "recoloured")
RECOLOURED = CHANGE_TYPES.index("recoloured")
BLOB_REACH = 3  # squared cells over which a neighbour's part in a blob falls by e
FAINT_BLOB = 0.1  # added to a blob's mass, so that an empty one blends to nothing
CLUE_CHANNELS = 32
LOOKS_CHANNELS = 16  # tell a thing's colour


class Refinement(nn.Module):
    """Looks at how a cell differs from its match, and at whether its neighbours differ too."""

    def __init__(self, width: int, channels: int) -> None:
        super().__init__()
        self.appearance = nn.Linear(width, COMPARED_CHANNELS)
        self.compare = nn.Linear(3 * COMPARED_CHANNELS + 3, channels)
        self.neighbours = nn.ModuleList(nn.Conv2d(channels, channels, 3, padding=1) for _ in range(NEIGHBOUR_LAYERS))
        self.correction = nn.Linear(channels, 1)
        nn.init.zeros_(self.correction.weight)  # training starts from the plain matching

    def forward(self, compared: Comparison) -> tuple[Tensor, Tensor]:
        """Evidence [pairs, 2, cells, channels], and what to add to U's logit."""
        own = self.appearance(compared.features.float())
        from_match = _without_light(own - paper.synthesize(compared.selection, own))
        from_place = _without_light(own - paper.synthesize(_in_place(compared.distances), own))
        clues = torch.cat([from_match, from_match.abs(), from_place.abs(), _match_scores(compared)], -1)
        evidence = F.gelu(self.compare(clues))

        grid = evidence.reshape(-1, GRID, GRID, evidence.shape[-1]).permute(0, 3, 1, 2)
        for layer in self.neighbours:
            grid = grid + F.gelu(layer(grid))
        evidence = grid.permute(0, 2, 3, 1).reshape(evidence.shape)
        return evidence, self.correction(evidence)[..., 0]


def _in_place(distances: Tensor) -> Tensor:
    """Like Eq. 2's weights, but from the camera's move alone."""
    nearness = paper.mirrored((1 - distances / IN_PLACE_REACH).clamp_(min=1e-6))
    return nearness.div_(nearness.sum(-1, keepdim=True))


def _without_light(differences: Tensor) -> Tensor:
    """What differs everywhere is the light."""
    return differences - differences.mean(-2, keepdim=True)


def _match_scores(compared: Comparison) -> Tensor:
    """[pairs, 2, cells, 3]: the best match's shortfall, the gain from one elsewhere, and being in view."""
    shortfall = 1 - compared.best
    gain_elsewhere = paper.best_similarity(compared.cosine) - compared.best
    return torch.stack([COSINE_GAIN * shortfall, COSINE_GAIN * gain_elsewhere, compared.in_view], -1)


class PhotoMatcher(PriorMatcher):
    def __init__(self, config: MvamConfig, similarity: Similarity, prior: nn.Module) -> None:
        super().__init__(config, similarity)
        self.refinement = Refinement(similarity.width, config.refinement)
        self.prior = prior
        self.width += config.refinement

    def forward(self, cells: Tensor, pairs: Tensor) -> Matching:
        compared = self.compare(cells, pairs)
        with full_precision(cells):
            evidence, correction = self.refinement(compared)
        unchanged = compared.unchanged(self.unchanged_logits(compared.best) + correction)
        features = torch.cat([compared.features, evidence.to(compared.features.dtype)], -1)
        return Matching(features, compared.selection, unchanged)


class Sorted(NamedTuple):
    """The changed cells of each picture, by change type: [pairs, 2, change types, ...]."""

    mass: Tensor  # their sum of C
    place: Tensor
    looks: Tensor
    names: Tensor  # logits over the vocabulary


class SortingPooling(nn.Module):
    def __init__(self, width: int, hidden: int, words: int, dropout: float) -> None:
        super().__init__()
        self.identity = nn.Linear(width, CLUE_CHANNELS)
        self.clues = nn.Linear(width, CLUE_CHANNELS)
        # Tells a cell's change type, from its own and its match's clues and blob mass, its twin, and the other
        # picture's strongest change. Checkpoints store it under this name.
        self.fate = nn.Sequential(nn.Linear(2 * CLUE_CHANNELS + 4, 64), nn.GELU(), nn.Linear(64, len(CHANGE_TYPES)))
        self.looks = nn.Linear(width, LOOKS_CHANNELS)
        self.name = nn.Sequential(nn.Dropout(dropout), nn.Linear(width, words))
        self.named = nn.Parameter(2 * torch.randn(words, LOOKS_CHANNELS))  # large, or the decoder is slow to notice it
        per_picture = len(CHANGE_TYPES) * (2 * LOOKS_CHANNELS + 4)  # name, looks, place, presence and mass
        self.fuse = two_layers(2 * per_picture, hidden)
        self.summarize = nn.Linear(2 * LOOKS_CHANNELS, hidden)
        self.background = two_layers(per_picture + LOOKS_CHANNELS, hidden)

    def forward(self, matching: Matching, unchanged: Tensor) -> Tensor:
        return self.read(self.sort(matching, unchanged), matching, unchanged)

    def sort(self, matching: Matching, unchanged: Tensor) -> Sorted:
        changed = paper.changed_map(unchanged)
        by_type = (self._change_types(matching, changed) * changed[..., None]).transpose(2, 3)
        mass = by_type.sum(-1)
        weights = by_type / softened(mass)[..., None]  # [pairs, 2, change types, cells]
        things = weights @ matching.features  # replaces Eq. 10
        places = weights @ cell_centres(changed.device) / HALF_A_PICTURE
        return Sorted(mass, places, self.looks(things), self.name(things).float())

    def _change_types(self, matching: Matching, changed: Tensor) -> Tensor:
        """[pairs, 2, cells, change types]. Cells are judged by blob, so that one thing is not shared out."""
        features = matching.features
        centres = cell_centres(features.device)
        nearby = (-torch.cdist(centres, centres).square() / BLOB_REACH).exp()
        blob_mass = (changed @ nearby)[..., None]

        def over_the_blob(values: Tensor) -> Tensor:
            return nearby @ (changed[..., None] * values) / (blob_mass + FAINT_BLOB)

        # A moved thing has a changed twin in the other picture.
        likeness = paper.similarity_of(F.normalize(over_the_blob(self.identity(features)), dim=-1))
        twin_after = (likeness * changed[:, 1, None]).max(2).values
        twin_before = (likeness * changed[:, 0, :, None]).max(1).values
        twins = COSINE_GAIN * torch.stack([twin_after, twin_before], 1)

        # A recoloured thing has a changed cell in its own place there.
        clues = torch.cat([over_the_blob(self.clues(features)), blob_mass.log1p()], -1)
        with full_precision(features):
            opposite = paper.synthesize(matching.selection, clues.float())

        strongest_there = changed.amax(-1, keepdim=True).flip(1).expand_as(changed)
        known = torch.cat([clues, opposite, twins[..., None], strongest_there[..., None]], -1)
        logits: Tensor = self.fate(known)
        return logits.float().softmax(-1)

    def read(self, found: Sorted, matching: Matching, unchanged: Tensor) -> Tensor:
        mass = found.mass[..., None]
        presence = presence_of(mass)
        names = presence * (found.names.softmax(-1) @ self.named)
        things = torch.cat([names, found.looks, PLACE_GAIN * found.place, presence, mass.log1p()], -1).flatten(2)

        # A lone thing's name, whatever its change type, and a new colour also take a short way, learned sooner.
        lone_name = (names * mass).sum((1, 2)) / softened(mass.sum((1, 2)))
        new_colour = found.looks[:, 1, RECOLOURED]
        short_way = torch.cat([lone_name, new_colour], -1)
        h_d = self.fuse(things.flatten(1)) + self.summarize(short_way)  # replaces Eq. 11

        rest = (unchanged[:, :, None] @ matching.features)[:, :, 0] / CELLS
        setting = presence.amax(2) * self.looks(rest)
        h_b = self.background(torch.cat([things, setting], -1))  # replaces Eq. 9
        return torch.cat([h_d[:, None], h_b], 1)  # [pairs, 3, hidden]


def build_photos(config: MvamConfig, channels: int, vocabulary: Vocabulary) -> ChangeNetwork:
    match = PhotoMatcher(config, CosineSimilarity(channels, config.width), ViewpointPrior())
    pool = SortingPooling(match.width, config.hidden, len(vocabulary), config.dropout)
    return ChangeNetwork(config, vocabulary, match, pool)
