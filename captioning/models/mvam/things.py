"""The architecture "mvam-things", of the checkpoint `mvam-photo`. It is frozen, and needs true boxes to learn well.

The changed map is parted into up to three changes. Each has three vectors of its own, and the decoder moves on to the
next one's at every "and". It writes "thing" for a name, which SigLIP then fills in. Its matching is in `matching.py`;
what it says of a faint map, and of a doubtful name, is in `network.py`.
"""

import threading
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from cachetools import LRUCache, cached
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor, nn

from captioning.core.decoding import State
from captioning.core.devices import to_device, to_device_of
from captioning.core.grid import Array, Box
from captioning.core.pictures import Picture
from captioning.core.tokens import ARTICLES, CONJUNCTION, START, Vocabulary
from captioning.models.backbones import CELLS, GRID
from captioning.models.backbones.backbone import Backbone, shared_backbone, squash
from captioning.models.backbones.siglip import SigLip
from captioning.models.backbones.specs import backbone_spec
from captioning.models.mvam import paper
from captioning.models.mvam.matching import (
    Correction,
    CosineSimilarity,
    OcclusionMatcher,
    cell_centres,
    full_precision,
    sampled,
)
from captioning.models.mvam.network import (
    HALF_A_PICTURE,
    PLACE_GAIN,
    ChangeNetwork,
    Decode,
    GatedNetwork,
    MvamConfig,
    presence_of,
    two_layers,
)
from captioning.models.mvam.paper import Matching, Readout


def build_things(config: MvamConfig, channels: int, vocabulary: Vocabulary) -> ChangeNetwork:
    similarity = CosineSimilarity(channels, config.width)
    match = OcclusionMatcher(config, similarity, PhotoCorrection(config.width, config.refinement))
    return ThingNetwork(config, vocabulary, match, ThingPooling(match.width, config.hidden))


class PhotoCorrection(Correction):
    def overview(self, evidence: Tensor) -> Tensor:
        """Half is a mean: under a far viewpoint every match is poor, and that is no change."""
        for_peaks, for_means = evidence.chunk(2, -1)
        return torch.cat([for_peaks.max(2).values, for_means.mean(2)], -1)


# ── From the map to changes ───────────────────────────────────────────────────────────────────────────────────────────
# Each picture's changed map is parted into blobs, and the two pictures' blobs are joined into changes.

KINDS = ("add", "drop", "move", "color")  # in the order in which a caption tells them
LINKS = ("unrelated", "move", "color")  # what a blob of before and a blob of after can be to each other
MOST_CHANGES = 3
MOST_BLOBS = 4  # in each picture

IN_A_BLOB = 0.25  # of C. Neighbouring cells above it are one blob
SURE_PEAK = 0.5  # a fainter blob can only be the other end of a sure one
MINOR_SHARE = 0.15  # a change with less of the greatest one's mass is taken for a shred of it, or for noise
HIDDEN_SHARE = 0.6  # with less of its mass, a blob in an added or dropped thing's place was only behind that

Cells = NDArray[np.bool_]


class Change(NamedTuple):
    kind: str
    cells: Cells  # [2, cells]; empty in a picture that does not show the thing

    def mass(self, changed: Array) -> float:
        """In the picture where it has more."""
        return float((self.cells * changed).sum(1).max())

    def lies_at(self, other: "Change") -> bool:
        """Whether half of its cells are among the other's, or next to them."""
        own, others = (np.argwhere(change.cells.any(0).reshape(GRID, GRID)) for change in (self, other))
        steps = np.abs(own[:, None] - others).max(-1).min(-1)
        return bool((steps <= 1).mean() >= 0.5)


def blobs_of(changed: Array, least: float) -> Cells:
    """One picture's C [cells] → its heaviest blobs [MOST_BLOBS, cells]. Rows that are left over are empty."""
    unvisited = {divmod(int(cell), GRID) for cell in np.flatnonzero(changed > least)}
    blobs = []
    while unvisited:
        blob = np.zeros((GRID, GRID), bool)
        frontier = {min(unvisited)}
        while frontier:
            unvisited -= frontier
            blob[tuple(zip(*frontier, strict=True))] = True
            around = {(y + down, x + across) for y, x in frontier for down in (-1, 0, 1) for across in (-1, 0, 1)}
            frontier = around & unvisited
        blobs.append(blob.flatten())
    blobs.sort(key=lambda blob: -changed[blob].sum())
    return np.stack([*blobs, *np.zeros((MOST_BLOBS, GRID * GRID), bool)][:MOST_BLOBS])


def changes_of(changed: Array, blobs: Cells, links: Array) -> list[Change]:
    """`changed` is [2, cells], `blobs` [2, blobs, cells] and `links` [before's blobs, after's blobs, LINKS]."""
    peaks = (blobs * changed[:, None]).max(-1)  # [2, blobs]
    is_sure = peaks >= SURE_PEAK
    is_free = peaks > 0
    nothing = np.zeros_like(blobs[0, 0])
    changes = []

    # The surest links first. A blob has only one.
    unrelated = links[..., 0]
    for place in unrelated.argsort(axis=None, kind="stable"):
        old, new = divmod(int(place), MOST_BLOBS)
        is_possible = is_free[0, old] and is_free[1, new] and (is_sure[0, old] or is_sure[1, new])
        if is_possible and unrelated[old, new] < 0.5:
            kind = LINKS[1 + links[old, new, 1:].argmax()]
            changes.append(Change(kind, np.stack([blobs[0, old], blobs[1, new]])))
            is_free[0, old] = is_free[1, new] = False
    changes += [Change("drop", np.stack([blob, nothing])) for blob in blobs[0, is_free[0] & is_sure[0]]]
    changes += [Change("add", np.stack([nothing, blob])) for blob in blobs[1, is_free[1] & is_sure[1]]]

    return sorted(worth_telling(changes, changed), key=lambda change: KINDS.index(change.kind))


def worth_telling(changes: Sequence[Change], changed: Array) -> list[Change]:
    """The greatest few, without what was only behind another."""

    def hides(front: Change, back: Change) -> bool:
        are_opposite = {front.kind, back.kind} == {"add", "drop"}
        return are_opposite and back.mass(changed) < HIDDEN_SHARE * front.mass(changed) and back.lies_at(front)

    shown = [change for change in changes if not any(hides(other, change) for other in changes)]
    shown.sort(key=lambda change: change.mass(changed), reverse=True)
    return [change for change in shown[:MOST_CHANGES] if change.mass(changed) >= MINOR_SHARE * shown[0].mass(changed)]


# ── Three vectors for each change ─────────────────────────────────────────────────────────────────────────────────────

IDENTITY_CHANNELS = 48
LINK_WIDTH = 96
LOOKS_CHANNELS = 16  # tell a thing's colour
CLUE_GAIN = 4.0  # brings a share, or a flag, to about the size of a feature
_LEAST_MASS = 1e-3


class Changes(NamedTuple):
    """Rows that no change fills are 0."""

    cells: Tensor  # 0 or 1 [pairs, 2, changes, cells]
    kinds: Tensor  # one-hot [pairs, changes, KINDS]

    @staticmethod
    def of(of_each_pair: Sequence[Sequence[Change]], names: Sequence[str], device: torch.device) -> "Changes":
        """`names` are those of the kinds."""
        cells = np.zeros((len(of_each_pair), 2, MOST_CHANGES, CELLS), np.float32)
        kinds = np.zeros((len(of_each_pair), MOST_CHANGES, len(names)), np.float32)
        for pair, changes in enumerate(of_each_pair):
            for number, change in enumerate(changes):
                cells[pair, :, number] = change.cells
                kinds[pair, number, names.index(change.kind)] = 1
        return Changes(to_device(cells, device), to_device(kinds, device))


class _Blobs(NamedTuple):
    """[pairs, 2, blobs, ...]"""

    weights: Tensor  # each cell's part; they add up to 1
    mass: Tensor  # the sum of C
    features: Tensor
    place: Tensor  # x and y, from −1 to 1


def _pooled(matching: Matching, unchanged: Tensor, cells: Tensor) -> _Blobs:
    changed = cells * paper.changed_map(unchanged)[:, :, None]
    mass = changed.sum(-1, keepdim=True)
    weights = changed / (mass + _LEAST_MASS)
    with full_precision(weights):
        place = weights @ cell_centres(weights.device) / HALF_A_PICTURE
    return _Blobs(weights, mass, weights @ matching.features, place)  # replaces Eq. 10


class ThingPooling(nn.Module):
    kinds: Sequence[str] = KINDS
    link_kinds: Sequence[str] = LINKS

    def __init__(self, width: int, hidden: int, further_clues: int = 0) -> None:
        super().__init__()
        self.identity = nn.Linear(width, IDENTITY_CHANNELS)
        clues = 2 * IDENTITY_CHANNELS + 6  # with a cosine, the distance, the overlap, both masses and the crowd
        self.link = nn.Sequential(
            nn.Linear(clues + further_clues, LINK_WIDTH), nn.GELU(), nn.Linear(LINK_WIDTH, len(self.link_kinds))
        )
        self.looks = nn.Linear(width, LOOKS_CHANNELS)
        of_a_picture = LOOKS_CHANNELS + 3  # with its place and its presence
        self.fuse = two_layers(2 * of_a_picture + len(self.kinds) + 3, hidden)  # with its step, and whether one follows
        self.background = two_layers(2 * width, hidden)

    def forward(self, matching: Matching, unchanged: Tensor) -> Tensor:
        return self.read(Changes.of(self.find(matching, unchanged), self.kinds, unchanged.device), matching, unchanged)

    @torch.no_grad()
    def find(self, matching: Matching, unchanged: Tensor) -> list[list[Change]]:
        """Each pair's changes. Every sure blob of the map is in one, unless greater ones hide it or crowd it out."""
        changed = paper.changed_map(unchanged).cpu().numpy()
        blobs = np.array([[blobs_of(picture, IN_A_BLOB) for picture in pair] for pair in changed])
        links = self.links(matching, unchanged, torch.from_numpy(blobs).to(unchanged)).softmax(-1).cpu().numpy()
        return [changes_of(*of_a_pair) for of_a_pair in zip(changed, blobs, links, strict=True)]

    def links(self, matching: Matching, unchanged: Tensor, cells: Tensor, further: Sequence[Tensor] = ()) -> Tensor:
        """Logits [pairs, before's blobs, after's blobs, LINKS], of blobs' `cells` [pairs, 2, blobs, cells]."""
        blobs = _pooled(matching, unchanged, cells)
        old, new = _every_two(self.identity(blobs.features).float())
        old_place, new_place = _every_two(blobs.place.detach())
        old_mass, new_mass = _every_two(blobs.mass.detach().log1p())

        # A recoloured thing stands where the camera's move would put it.
        with full_precision(cells):
            in_place = blobs.weights[:, 0].detach() @ matching.selection[:, 0] @ cells[:, 1].mT
        # Two lone blobs are likelier to be one thing than two among many. One counts from the mass of a sure cell.
        crowd = (blobs.mass > SURE_PEAK).sum((1, 2, 3)).view(-1, 1, 1, 1).expand_as(old_mass)

        clues = [
            (old - new).abs(),
            old * new,
            CLUE_GAIN * F.cosine_similarity(old, new, dim=-1)[..., None],
            PLACE_GAIN * (old_place - new_place).norm(dim=-1, keepdim=True),
            CLUE_GAIN * in_place[..., None],
            old_mass,
            new_mass,
            crowd,
            *further,
        ]
        logits: Tensor = self.link(torch.cat(clues, -1))
        return logits.float()

    def read(self, changes: Changes, matching: Matching, unchanged: Tensor) -> Tensor:
        """Each change's three vectors in turn: [pairs, changes × 3, hidden]."""
        things = _pooled(matching, unchanged, changes.cells)
        presence = presence_of(things.mass)
        before, after = torch.cat([self.looks(things.features), PLACE_GAIN * things.place, presence], -1).unbind(1)
        is_shown_twice = changes.cells.amax(-1, keepdim=True).amin(1)
        step = PLACE_GAIN * is_shown_twice * (things.place[:, 1] - things.place[:, 0])
        is_followed = F.pad(changes.kinds.amax(-1, keepdim=True)[:, 1:], (0, 0, 0, 1))
        own_kinds, further_kinds = changes.kinds.tensor_split([len(KINDS)], dim=-1)
        flags = CLUE_GAIN * torch.cat([own_kinds, is_followed, further_kinds], -1)
        h_d = self.fuse(torch.cat([before, after, step, flags], -1))  # replaces Eq. 11

        setting = presence * (unchanged[:, :, None] @ matching.features) / CELLS  # replaces Eq. 5
        h_b = self.background(torch.cat([things.features, setting], -1))  # replaces Eq. 9
        return torch.cat([h_d[:, :, None], h_b.transpose(1, 2)], 2).flatten(1, 2)


def _every_two(values: Tensor) -> tuple[Tensor, Tensor]:
    """[pairs, 2, blobs, n] → before's and after's, each [pairs, before's blobs, after's blobs, n]."""
    blobs = values.shape[2]
    return values[:, 0, :, None].expand(-1, -1, blobs, -1), values[:, 1, None].expand(-1, blobs, -1, -1)


def changes_told(previous: Tensor, conjunction: int, earlier: Tensor | None) -> Tensor:
    """Which change is being told at each step [pairs, captions, steps]. `earlier` is that of the step before."""
    told = (previous == conjunction).cumsum(-1)
    return (told if earlier is None else told + earlier[..., None]).clamp(max=MOST_CHANGES - 1)


class ThingNetwork(GatedNetwork):
    pool: ThingPooling

    def __init__(self, config: MvamConfig, vocabulary: Vocabulary, match: paper.Matcher, pool: nn.Module) -> None:
        super().__init__(config, vocabulary.extended([[CONJUNCTION]], min_count=1), match, pool)
        (self.conjunction,) = self.vocabulary.encode([CONJUNCTION])

    def write(self, memory: Tensor, previous: Tensor, state: State = ()) -> tuple[paper.Readout, State]:
        """Word by word, since each caption may have reached another change."""
        pairs, captions = previous.shape[:2]
        of_each_change = memory.unflatten(1, (-1, 3))
        told = changes_told(previous, self.conjunction, state[-1] if state else None)
        rows = torch.arange(pairs, device=memory.device)[:, None]
        of_lstms = tuple(part.flatten(0, 1)[:, None] for part in state[:-1])

        readouts = []
        for word, change in zip(previous.unbind(-1), told.unbind(-1), strict=True):
            vectors = of_each_change[rows, change].flatten(0, 1)
            readout, of_lstms = self.decoder(vectors, word.reshape(-1, 1, 1), of_lstms)
            readouts.append(readout)

        def by_caption(values: Tensor) -> Tensor:
            return values[:, 0].unflatten(0, (pairs, captions))

        joined = paper.Readout(*(by_caption(torch.cat(parts, 2)) for parts in zip(*readouts, strict=True)))
        return joined, (*map(by_caption, of_lstms), told[..., -1])


# ── Names ─────────────────────────────────────────────────────────────────────────────────────────────────────────────
# SigLIP looks at a crop around a thing's blob. Its pooling head attends by the changed map, so the name follows the
# map. Of hundreds of nouns, none of which the decoder learned, the one that agrees best takes the place of "thing".

BACKBONE = "siglip-base"
SLOT = "thing"

MARGIN = 0.75  # cells around a blob: a map covers a thing's middle better than its rim
LEAST_ASPECT = 0.6  # a narrower crop is widened, or squashing it to a square would deform the thing
MAP_POWER = 0.5  # of C in the pooling head's attention
MAP_FLOOR = 0.05  # what lies around the thing still counts a little
NAME_SHARPNESS = 100.0  # on the cosine of a crop and a phrase; about SigLIP's own
REMEMBERED_CROPS = 64  # 19 MB
_NEVER = -1e4


class _Crop(NamedTuple):
    box: Box
    cells: Tensor  # SigLIP's [cells, channels], in half precision


class Namer:
    def __init__(self, tensors: dict[str, Tensor], vocabulary: Vocabulary, device: torch.device) -> None:
        """A row of `tensors` for each phrase: its noun in "words", and its "vectors" and "priors"."""
        self.device = device
        self.vocabulary = vocabulary
        self.words = tensors["words"].long().to(device)
        self.vectors = tensors["vectors"].float().to(device)
        self.priors = tensors["priors"].float().to(device)

    def names(self, pictures: Sequence[Picture], changed: Tensor, changes: Sequence[Change]) -> Tensor:
        """The log probability of each word as each change's name: [changes, words]. `changed` is [2, cells]."""
        views = torch.zeros(MOST_CHANGES, self.vectors.shape[1], device=self.device)
        for number, change in enumerate(changes):
            views[number] = self.views(pictures, changed, change).mean(0)
        return self.chances(views).log().clamp(min=_NEVER)

    def logits(self, views: Tensor) -> Tensor:
        """[views, phrases]"""
        return self.priors + NAME_SHARPNESS * views @ self.vectors.T

    def chances(self, views: Tensor) -> Tensor:
        """[views, words]"""
        chances = torch.zeros(len(views), len(self.vocabulary), device=self.device)
        return chances.index_add_(1, self.words, self.logits(views).softmax(-1))

    def views(self, pictures: Sequence[Picture], changed: Tensor, change: Change) -> Tensor:
        """A row for each picture that shows the thing."""
        shown = zip(pictures, changed, change.cells, strict=True)
        return torch.stack([self.look(picture, cells, blob)[0] for picture, cells, blob in shown if blob.any()])

    def look(self, picture: Picture, changed: Tensor, blob: Cells) -> tuple[Tensor, Box]:
        """The thing in one picture, as a direction in the phrases' space; and the crop that it was seen in."""
        backbone = shared_backbone(BACKBONE, self.device)
        assert isinstance(backbone, Backbone) and isinstance(backbone.network, SigLip)
        crop = _cropped(picture, _bounds(blob), backbone)
        weights = _in_the_crop(changed * to_device_of(changed, blob), crop.box)
        bias = MAP_POWER * (weights / weights.max() + MAP_FLOOR).log()
        return F.normalize(backbone.network.head(crop.cells, bias).float(), dim=-1), crop.box


def _bounds(blob: Cells) -> Box:
    """In cells."""
    rows, columns = np.divmod(np.flatnonzero(blob), GRID)
    return float(columns.min()), float(rows.min()), float(columns.max() + 1), float(rows.max() + 1)


def _key_of_a_crop(picture: Picture, bounds: Box, backbone: Backbone) -> tuple[object, ...]:
    return picture.key(), bounds, backbone.device, backbone.dtype


@cached(LRUCache(REMEMBERED_CROPS), key=_key_of_a_crop, lock=threading.Lock())
def _cropped(picture: Picture, bounds: Box, backbone: Backbone) -> _Crop:
    box, image = picture.reduced(lambda whole: _cut_around(bounds, whole))
    return _Crop(box, backbone([image])[0, :CELLS].half())


def _cut_around(bounds: Box, image: Image.Image) -> tuple[Box, Image.Image]:
    size = np.array(image.size)
    start, end = np.reshape(bounds, (2, 2)) * size / GRID
    extent = end - start + 2 * MARGIN * size / GRID
    extent = np.minimum(np.maximum(extent, LEAST_ASPECT * extent.max()), size)
    corner = ((start + end - extent) / 2).clip(0, size - extent)
    pixels = np.concatenate([np.floor(corner), np.ceil(corner + extent).clip(max=size)])
    left, top, right, bottom = (pixels / np.tile(size, 2)).tolist()
    return (left, top, right, bottom), squash(image.crop(tuple(pixels.tolist())), backbone_spec(BACKBONE).side)


def _in_the_crop(cells: Tensor, box: Box) -> Tensor:
    """A map of the whole picture, at the middle of each of the crop's cells."""
    left, top, right, bottom = box
    middles = (torch.arange(GRID, device=cells.device) + 0.5) / GRID
    places = torch.cartesian_prod(top + middles * (bottom - top), left + middles * (right - left)).flip(1)
    grid = 2 * places.view(1, 1, CELLS, 2) - 1
    return sampled(cells.view(1, 1, GRID, GRID), grid).flatten()


def as_slots(words: Tensor, nouns: Tensor, vocabulary: Vocabulary, earlier: Tensor | None = None) -> Tensor:
    """Words [..., steps] as the decoder knows them: a noun after an article is "thing", and "an" is "a"."""
    slot, a, an, the = vocabulary.encode([SLOT, *ARTICLES])
    first = torch.full_like(words[..., 0], START) if earlier is None else earlier
    before = torch.cat([first[..., None], words[..., :-1]], -1)
    is_name = torch.isin(words, nouns) & torch.isin(before, to_device_of(words, [a, an, the]))
    return words.masked_fill(is_name, slot).masked_fill(words == an, a)


def with_names(decode: Decode, names: Tensor, namer: Namer, next_name_at: Sequence[str] = (CONJUNCTION,)) -> Decode:
    """Shares the probability of "thing" among the nouns, by `names` [pairs, things in the order of telling, words]."""
    vocabulary = namer.vocabulary
    slot, a, an = vocabulary.encode([SLOT, "a", "an"])
    turning_words = to_device(vocabulary.encode(next_name_at), names.device)
    likeliest = [vocabulary.decode(of_a_pair) for of_a_pair in names.argmax(-1).tolist()]
    takes_an = torch.tensor([[_takes_an(noun) for noun in nouns] for nouns in likeliest], device=names.device)
    pairs = torch.arange(len(names), device=names.device).view(-1, 1, 1)

    def named(previous: Tensor, state: State) -> tuple[Readout, State]:
        # Each decoder that wraps another puts its own state behind that one's: here the last word and its change.
        last_word, last_change = state[-2:] or (None, None)
        readout, state = decode(as_slots(previous, namer.words, vocabulary, last_word), state[:-2])
        told = torch.isin(previous, turning_words).cumsum(-1)
        told = (told if last_change is None else told + last_change[..., None]).clamp(max=names.shape[1] - 1)

        unnamed = readout.log_probabilities
        words = torch.logaddexp(unnamed, unnamed[..., slot, None] + names[pairs, told])
        words[..., slot] = _NEVER
        words[..., [a, an]] = torch.where(takes_an[pairs, told, None], words[..., [an, a]], words[..., [a, an]])
        return Readout(words, readout.attention), (*state, previous[..., -1], told[..., -1])

    return named


def _takes_an(noun: str) -> bool:
    return noun[0] in "aeiou"
