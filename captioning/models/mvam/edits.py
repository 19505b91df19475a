"""The architecture "mvam-edits". It needs true boxes to learn well.

It is "mvam-things" with two additions:
- The pictures are aligned before their cells are compared (`alignment.py`). That tells where each cell should be in
  the other picture, and gives the layers that correct the map some clues from the pixels.
- Two blobs can be one change *in place*: a thing turned another colour, was replaced, or looks different, or the whole
  picture changed. They are a move only if the thing's place changed by more than the camera's move explains.
"""

from collections.abc import Mapping, Sequence
from itertools import filterfalse, permutations
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from captioning.core.decoding import State
from captioning.core.devices import to_device_of
from captioning.core.grid import Array
from captioning.core.pictures import Picture
from captioning.core.tokens import Vocabulary
from captioning.models.backbones import CELLS, GRID
from captioning.models.mvam import paper, things
from captioning.models.mvam.alignment import CLUES, PLACES
from captioning.models.mvam.matching import CosineSimilarity, OcclusionMatcher, cell_centres, full_precision
from captioning.models.mvam.network import ChangeNetwork, Decode, MvamConfig
from captioning.models.mvam.paper import Matching, Readout
from captioning.models.mvam.things import (
    CLUE_GAIN,
    MOST_BLOBS,
    MOST_CHANGES,
    NAME_SHARPNESS,
    SURE_PEAK,
    Cells,
    Change,
    Namer,
    PhotoCorrection,
    ThingNetwork,
    ThingPooling,
    blobs_of,
    worth_telling,
)

IN_PLACE = ("color", "replace", "altered", "picture")
KINDS = ("add", "drop", "move", *IN_PLACE)  # in the order in which a caption tells them
LINKS = ("unrelated", "move", *IN_PLACE)


def build_edits(config: MvamConfig, channels: int, vocabulary: Vocabulary) -> ChangeNetwork:
    correction = PhotoCorrection(config.width, config.refinement, further_clues=CLUES)
    match = AlignedMatcher(config, CosineSimilarity(channels, config.width), correction)
    return ThingNetwork(config, vocabulary, match, EditPooling(match.width, config.hidden))


class AlignedMatcher(OcclusionMatcher):
    """Its matching's features end in two more channels: each cell's expected place in the other picture."""

    def forward(self, cells: Tensor, pairs: Tensor, alignment: Tensor | None = None) -> Matching:
        """`alignment` is [pairs, 2, cells, PLACES + CLUES]."""
        assert alignment is not None
        places, is_sure, clues = alignment.float().split([PLACES - 1, 1, CLUES], -1)
        matching, expected = self.match(cells, pairs, torch.where(is_sure > 0, places, torch.nan), CLUE_GAIN * clues)
        return matching._replace(features=torch.cat([matching.features, expected.to(matching.features.dtype)], -1))


def _apart(matching: Matching) -> tuple[Matching, Tensor]:
    """The matching as "mvam-things" has it, and the expected places."""
    features, expected = matching.features.tensor_split([-2], dim=-1)
    return matching._replace(features=features), expected.float()


# ── From the map to changes ───────────────────────────────────────────────────────────────────────────────────────────

IN_A_BLOB = 0.2  # of C. Low enough that a person in a drab jumper stays in one piece
NEAR = 1.0  # cells; within about so far of its expected place, a cell lies on another
GEOMETRY_CLUES = 5
LEAST_STEP = 1.0  # cells, of a move
SURE_STEP = 2.0  # from here on it is a move, even if the thing also looks different
WITHIN = 0.6  # of one blob that the other lies on. It has then not moved away
SHARED_PLACE = 0.3  # of each of two blobs that the other lies on, for them to be in one place

# The *balance* of two blobs is the lesser one's mass over the greater one's.
LEAST_BALANCE = 0.1  # for them to be linked at all
LEAST_BALANCE_IN_PLACE = 0.2
# With less of the greatest change's mass, another is not told.
MINOR_SHARE = 0.25
MINOR_IN_PLACE = 0.5  # what stands beside a moved thing is often seen a little differently


class Geometry(NamedTuple):
    """Of each blob of before and each of after: [pairs, before's blobs, after's blobs]."""

    step: Tensor  # in cells, from where the camera's move would put the first to the second
    old_on_new: Tensor  # the share of the first that the second lies on, after that move
    new_on_old: Tensor


@torch.no_grad()
def geometry_of(expected: Tensor, unchanged: Tensor, cells: Tensor) -> Geometry:
    with full_precision(cells):
        changed = cells.float() * paper.changed_map(unchanged.float())[:, :, None]
        weights = changed / (changed.sum(-1, keepdim=True) + 1e-3)  # [pairs, 2, blobs, cells]
        centres = cell_centres(cells.device)
        step = torch.cdist(weights[:, 0] @ expected[:, 0], weights[:, 1] @ centres)
        lands_on = (torch.cdist(expected, centres.expand_as(expected)) < NEAR).float()  # [pairs, 2, cells, cells]
        is_covered = (lands_on @ cells.flip(1).float().mT).clamp(max=1)  # [pairs, 2, cells, the other's blobs]
        shares = weights @ is_covered
    return Geometry(step, shares[:, 0], shares[:, 1].mT)


class EditPooling(ThingPooling):
    kinds = KINDS
    link_kinds = LINKS

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__(width, hidden, further_clues=GEOMETRY_CLUES)

    @torch.no_grad()
    def find(self, matching: Matching, unchanged: Tensor) -> list[list[Change]]:
        changed = paper.changed_map(unchanged).float().cpu().numpy()
        cells = self.blobs(unchanged)
        blobs = cells.bool().cpu().numpy()
        links = self.links(matching, unchanged, cells).softmax(-1).cpu().numpy()
        geometry = np.stack([part.cpu().numpy() for part in geometry_of(_apart(matching)[1], unchanged, cells)], -1)
        return [changes_of(*of_a_pair) for of_a_pair in zip(changed, blobs, links, geometry, strict=True)]

    @staticmethod
    def blobs(unchanged: Tensor) -> Tensor:
        """0 or 1 [pairs, 2, blobs, cells]."""
        changed = paper.changed_map(unchanged.detach()).float().cpu().numpy()
        return to_device_of(
            unchanged, np.array([[blobs_of(picture, IN_A_BLOB) for picture in pair] for pair in changed])
        )

    def links(self, matching: Matching, unchanged: Tensor, cells: Tensor, further: Sequence[Tensor] = ()) -> Tensor:
        matching, expected = _apart(matching)
        step, old_on_new, new_on_old = geometry_of(expected, unchanged, cells)
        sizes = cells.float().sum(-1).sqrt()  # in cells across
        old_size, new_size = sizes[:, 0, :, None], sizes[:, 1, None]
        clues = [
            step.log1p(),
            (step / (1 + (old_size + new_size) / 2)).clamp(max=2) * CLUE_GAIN,
            CLUE_GAIN * old_on_new,
            CLUE_GAIN * new_on_old,
            CLUE_GAIN * old_size * new_size / CELLS,
        ]
        return super().links(matching, unchanged, cells, [clue[..., None] for clue in clues])

    def read(self, changes: things.Changes, matching: Matching, unchanged: Tensor) -> Tensor:
        return super().read(changes, _apart(matching)[0], unchanged)


def changes_of(changed: Array, blobs: Cells, links: Array, geometry: Array) -> list[Change]:
    """`changed` is [2, cells], `blobs` [2, blobs, cells], and the others [before's blobs, after's blobs, ...]."""
    peaks = (blobs * changed[:, None]).max(-1)  # [2, blobs]
    masses = (blobs * changed[:, None]).sum(-1)
    is_sure = peaks >= SURE_PEAK
    is_free = peaks > 0
    nothing = np.zeros_like(blobs[0, 0])
    changes = []

    # The surest links first. A blob has only one.
    for place in links[..., 0].argsort(axis=None, kind="stable"):
        old, new = divmod(int(place), MOST_BLOBS)
        ends = ([0, 1], [old, new])
        if not (is_free[ends].all() and is_sure[ends].any()):
            continue
        balance = masses[ends].min() / masses[ends].max()
        are_both_there = is_sure[ends].all() and balance >= LEAST_BALANCE_IN_PLACE
        kind = _kind_of(links[old, new], Geometry(*geometry[old, new]), are_both_there=bool(are_both_there))
        if kind and balance >= LEAST_BALANCE:
            changes.append(Change(kind, blobs[ends]))
            is_free[ends] = False
    changes += [Change("drop", np.stack([blob, nothing])) for blob in blobs[0, is_free[0] & is_sure[0]]]
    changes += [Change("add", np.stack([nothing, blob])) for blob in blobs[1, is_free[1] & is_sure[1]]]

    told = worth_telling(changes, changed)

    def is_minor(change: Change) -> bool:
        least_share = MINOR_IN_PLACE if change.kind in IN_PLACE else MINOR_SHARE
        return change.mass(changed) < least_share * told[0].mass(changed)

    return sorted(filterfalse(is_minor, told), key=lambda change: KINDS.index(change.kind))


def _kind_of(link: Array, geometry: Geometry, *, are_both_there: bool) -> str:
    """Of the change that joins two blobs, or "" if none does."""
    unrelated, move, *in_place = link
    is_linked = unrelated < 0.5
    is_within = max(geometry.old_on_new, geometry.new_on_old) > WITHIN
    least_step = LEAST_STEP if move > sum(in_place) else SURE_STEP
    if is_linked and geometry.step >= least_step and not is_within:
        return "move"
    share_a_place = min(geometry.old_on_new, geometry.new_on_old) > SHARED_PLACE
    if are_both_there and (is_linked or share_a_place):
        return IN_PLACE[int(np.argmax(in_place))]
    return ""


# ── Names ─────────────────────────────────────────────────────────────────────────────────────────────────────────────
# SigLIP looks at each end of a change by itself. Whether they show one thing is then a matter of their names, which it
# judges far better than a network can that has only seen pasted things.

REPLACED = "replaced"  # after this word, the caption names the successor
SURE_NAME = 0.45
# The *agreement* of two ends is the Bhattacharyya coefficient of their names' probabilities.
SAME_NAME = 0.5
OTHER_NAME = 0.35
ALIKE = 0.72  # the cosine of two crops, from which a thing may have moved whatever they are called
# A thing that came also changes the map of the place that it now covers. With less than this balance, that is all that
# happened: where the covered end has the same name, no sure name, or a sure name of its own.
COVERED_IF_THE_SAME, COVERED_IF_UNNAMED, COVERED_IF_NAMED = 0.2, 0.3, 0.55
WANDERERS = ("person", "car", "dog", "cat")  # these come and go far more often than they replace something
WANDERERS_LEAD = 0.5
# The *lead* of a view is the logit of the phrases for unreadable pictures, over that of all the nouns.
UNREADABLE_CROP, UNREADABLE_PICTURE = 0.5, -2.0
# A look at the whole picture costs a further pass, so it needs a reason: a warning, a vague name or a flat background.
VAGUE_NAME = 0.2
FLAT_SHARE = 0.15  # of the pixels, that have exactly one colour
_PREVIEW_SIDE = 64
_NEVER = -1e4  # a log probability

Viewed = tuple[Change, Tensor]  # with SigLIP's view of each of its ends


class Named(NamedTuple):
    changes: list[Change]
    names: Tensor  # log probabilities [2 × MOST_CHANGES, words], in the order in which a caption tells the things
    is_unreadable: bool


class EditNamer(Namer):
    def __init__(self, tensors: dict[str, Tensor], vocabulary: Vocabulary, device: torch.device) -> None:
        """`tensors` also has the vectors of phrases for what is "unreadable", such as a screenshot."""
        super().__init__(tensors, vocabulary, device)
        self.unreadable = tensors["unreadable"].float().to(device)

    def name(self, pictures: Sequence[Picture], changed: Tensor, found: Sequence[Change], is_strange: bool) -> Named:
        """`is_strange` says that the pair has a warning already."""
        viewed: list[Viewed] = []
        for change in found:
            viewed += self._by_their_names(change, self.views(pictures, changed, change), changed)
        viewed = self._with_moves(viewed)
        if any(change.kind == "move" for change, _ in viewed):
            viewed = list(map(self._as_moved_too, viewed))
        viewed = sorted(viewed[:MOST_CHANGES], key=lambda each: KINDS.index(each[0].kind))
        views = [view for change, own in viewed for view in (own if change.kind == "replace" else [own.mean(0)])]

        is_unreadable = self._is_unreadable(pictures[1], views, is_strange)
        told = torch.zeros(2 * MOST_CHANGES, self.vectors.shape[1], device=self.device)  # a row of 0 names nothing
        if views and not is_unreadable:
            told[: len(views)] = torch.stack(views)
        return Named([change for change, _ in viewed], self.chances(told).log().clamp(min=_NEVER), is_unreadable)

    def _by_their_names(self, change: Change, views: Tensor, changed: Tensor) -> list[Viewed]:
        """What the change is, now that its ends have names. A move of two different things is two changes."""
        if len(views) == 1 or change.kind == "picture":
            return [(change, views)]
        chances = self.chances(views)
        agreement = _agreement(chances)
        is_named = chances.amax(1) > SURE_NAME
        if change.kind == "move":
            are_two = is_named.all() and agreement < OTHER_NAME and views[0] @ views[1] < ALIKE
            return [_one_end(change, views, side) for side in (0, 1)] if are_two else [(change, views)]

        masses = (changed * to_device_of(changed, change.cells)).sum(1)
        if_named_otherwise = COVERED_IF_NAMED if is_named[masses.argmin()] else COVERED_IF_UNNAMED
        if masses.min() / masses.max() < (COVERED_IF_THE_SAME if agreement > SAME_NAME else if_named_otherwise):
            return [_one_end(change, views, int(masses.argmax()))]
        old, new = chances[:, self.vocabulary.encode(WANDERERS)]
        if (new - old).abs().max() > WANDERERS_LEAD:
            return [_one_end(change, views, int((new - old).max() > (old - new).max()))]
        if agreement < OTHER_NAME and is_named.any():
            return [(change._replace(kind="replace"), views)]
        return [(change._replace(kind="altered") if change.kind == "replace" else change, views)]

    def _with_moves(self, viewed: list[Viewed]) -> list[Viewed]:
        """One thing that has gone from here and come there has moved, however it now lies."""
        for gone, come in permutations(viewed, 2):
            if (gone[0].kind, come[0].kind) != ("drop", "add"):
                continue
            views = torch.cat([gone[1], come[1]])
            if _agreement(self.chances(views)) > SAME_NAME and views[0] @ views[1] >= ALIKE:
                others = [each for each in viewed if each is not gone and each is not come]
                return self._with_moves([(Change("move", gone[0].cells | come[0].cells), views), *others])
        return viewed

    def _as_moved_too(self, viewed: Viewed) -> Viewed:
        """Where things were moved about on a bare table, the alignment may have followed one of them."""
        change, views = viewed
        if change.kind != "altered" or _agreement(self.chances(views)) <= SAME_NAME:
            return viewed
        old, new = (np.argwhere(cells.reshape(GRID, GRID)).mean(0) for cells in change.cells)
        return (change._replace(kind="move"), views) if np.linalg.norm(new - old) >= SURE_STEP else viewed

    def _is_unreadable(self, picture: Picture, views: Sequence[Tensor], is_strange: bool) -> bool:
        if views and min(map(self._lead, views)) > UNREADABLE_CROP:
            return True
        is_vague = any(self.chances(view[None]).max() < VAGUE_NAME for view in views)
        if not (is_strange or is_vague or _has_a_flat_background(picture)):
            return False
        whole, _ = self.look(picture, torch.ones(CELLS, device=self.device), np.ones(CELLS, bool))
        return self._lead(whole) > UNREADABLE_PICTURE

    def _lead(self, view: Tensor) -> float:
        return float((NAME_SHARPNESS * self.unreadable @ view).logsumexp(0) - self.logits(view).logsumexp(0))


def _has_a_flat_background(picture: Picture) -> bool:
    pixels = np.asarray(picture.preview(_PREVIEW_SIDE)).reshape(-1, 3)
    _, counts = np.unique(pixels, axis=0, return_counts=True)
    return bool(counts.max() > FLAT_SHARE * len(pixels))


def _agreement(chances: Tensor) -> float:
    return float(chances.prod(0).sqrt().sum())


def _one_end(change: Change, views: Tensor, side: int) -> Viewed:
    """As a thing that is gone, if `side` is before's, or else as one that has come."""
    cells = change.cells.copy()
    cells[1 - side] = False
    return Change("add" if side else "drop", cells), views[side : side + 1]


# ── A change to the whole picture ─────────────────────────────────────────────────────────────────────────────────────
# The backbone's features hardly tell which of the two pictures is the grey one. The pixels do.

FADED, COLORED = "gray", "colorful"


def with_true_fading(decode: Decode, wholes: Mapping[int, Sequence[Picture]], vocabulary: Vocabulary) -> Decode:
    """Gives the probability of both words to the true one. `wholes` has the pairs that changed as a whole, by row."""
    words = vocabulary.encode([FADED, COLORED])
    true_and_false = {
        row: words if _colorfulness(after) < _colorfulness(before) else words[::-1]
        for row, (before, after) in wholes.items()
    }

    def decode_truly(previous: Tensor, state: State) -> tuple[Readout, State]:
        readout, state = decode(previous, state)
        log_probabilities = readout.log_probabilities.clone()
        for row, (true, false) in true_and_false.items():
            own = log_probabilities[row]
            own[..., true] = torch.logaddexp(own[..., true], own[..., false])
            own[..., false] = _NEVER
        return Readout(log_probabilities, readout.attention), state

    return decode_truly


def _colorfulness(picture: Picture) -> float:
    """The mean gap between a pixel's highest and lowest channel."""
    return float(np.ptp(np.asarray(picture.preview(_PREVIEW_SIDE)), axis=-1).mean())
