"""What each architecture's pooling learns, beside the words."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from captioning.core.devices import to_device, to_device_of
from captioning.core.example import Example
from captioning.core.scenes import WORDS
from captioning.core.tokens import CONJUNCTION, Vocabulary, tokenize
from captioning.data.scenes.claims import kind_of, read_claim
from captioning.data.scenes.language import Description
from captioning.judges.pointing import true_map
from captioning.models.backbones import CELLS, GRID
from captioning.models.mvam.edits import IN_PLACE, EditPooling
from captioning.models.mvam.network import UNNAMED
from captioning.models.mvam.paper import Matching, changed_map
from captioning.models.mvam.relations import ATTRIBUTE_VALUES, RELATIONS, Found
from captioning.models.mvam.retired.photos import CHANGE_TYPES, Sorted
from captioning.models.mvam.things import MOST_CHANGES, Change, Changes, ThingPooling

# Which of before and after shows the thing, for each verb of a caption.
SHOWN_IN = {"color": (1, 1), "material": (1, 1), "move": (1, 1), "drop": (1, 0), "add": (0, 1)} | dict.fromkeys(
    IN_PLACE, (1, 1)
)


# ── mvam-relations ────────────────────────────────────────────────────────────────────────────────────────────────────
# Captions teach it the thing's attributes, its landmark, and any twin.

_VALUES = [(attribute, value) for attribute in ATTRIBUTE_VALUES for value in WORDS[attribute]]
_OTHER_RELATION = -1e4  # a log probability that rules a relation out
_OF_EACH_CELL = 0.5  # the weight of naming the thing from single cells, against naming it from their mean


class Said(NamedTuple):
    """What one pair's captions say of each picture. Rows of 0 and 1, which are all 0 where they say nothing."""

    thing: NDArray[np.bool_]  # [2, values]
    landmark: NDArray[np.bool_]  # [2, values]
    relation: NDArray[np.bool_]  # [2, relations]
    is_subject: NDArray[np.bool_]  # [2]: the picture in which the thing's name must fit
    has_twin: NDArray[np.bool_]  # [2]


def read_captions(captions: Sequence[str]) -> Said:
    claims = [read_claim(tokenize(caption)) for caption in captions]
    kind = claims[0].kind
    shown = np.array(SHOWN_IN.get(kind, (0, 0)), bool)
    is_subject = shown & (kind != "add", kind == "add")

    old: Description = dict(named for claim in claims for named in claim.subject.values())
    new = old | dict(named for claim in claims for named in claim.outcome.values())
    thing = shown[:, None] & [_row(old.items()), _row(new.items())]

    placed = [claim for claim in claims if claim.relation]
    landmark = _row(placed[0].landmark.values() if placed else ())
    relation = [bool(placed and placed[0].relation and placed[0].relation[1] == name) for name in RELATIONS]
    # Any thing is placed by a neighbour now and then. Only one with a twin is so in every caption.
    has_twin = is_subject & (len(placed) == len(claims))
    return Said(thing, is_subject[:, None] & landmark, is_subject[:, None] & relation, is_subject, has_twin)


def relation_losses(found: Found, said: Sequence[Said]) -> tuple[Found, dict[str, Tensor]]:
    """Also returns `found` with the landmarks that the captions mean, so the decoder learns to read them out."""
    thing, landmark, relation, is_subject, has_twin = (
        to_device_of(found.mass, np.stack(rows)) for rows in zip(*said, strict=True)
    )
    neighbours = found.neighbours
    of_the_mean = (found.name * thing).sum(-1)
    of_each_cell = (found.weights.detach() * (neighbours.attributes * thing[:, :, None]).sum(-1)).sum(-1)
    twin = F.binary_cross_entropy_with_logits(neighbours.twin, has_twin, reduction="none")

    # No caption says which cell its landmark is, so every cell counts by how well the name fits it.
    is_placed = relation.amax(-1, keepdim=True)
    name_fits = (neighbours.attributes * landmark[:, :, None]).sum(-1, keepdim=True)  # [pairs, 2, cells, 1]
    ruled_out = _OTHER_RELATION * (is_placed - relation)[:, :, None]  # [pairs, 2, 1, relations]
    joint = neighbours.landmarks + name_fits + ruled_out
    likelihood = joint.flatten(2).logsumexp(-1)  # 0 where no caption names a landmark
    meant = neighbours._replace(landmarks=joint - likelihood[..., None, None])

    losses = {
        "attributes": -(of_the_mean + _OF_EACH_CELL * of_each_cell).sum(-1),
        "twin": (is_subject * twin).sum(-1),
        "landmark": -likelihood.sum(-1),
    }
    return found._replace(neighbours=meant), losses


def _row(named: Iterable[tuple[str, str]]) -> list[bool]:
    said = set(named)
    return [value in said for value in _VALUES]


# ── mvam-things ───────────────────────────────────────────────────────────────────────────────────────────────────────
# True boxes teach it which cells each clause tells of, and which blobs are one thing.


def kind_of_a_clause(words: Sequence[str]) -> str:
    """By the verbs of our own pairs' captions."""
    if "replaced" in words:
        return "replace"
    if list(words[-2:]) == ["looks", "different"]:
        return "altered"
    return "picture" if list(words[:3]) == ["the", "whole", "picture"] else kind_of(words)


def true_changes(example: Example, known_kinds: Sequence[str]) -> list[Change] | None:
    """The first caption's clauses take the boxes in turn. None where they do not come out even."""
    if not example.boxes:
        return None
    clauses = " ".join(tokenize(example.captions[0])).split(f" {CONJUNCTION} ")
    kinds = [kind for clause in clauses if (kind := kind_of_a_clause(clause.split())) != "none"]
    if len(kinds) > MOST_CHANGES or not set(kinds) <= set(known_kinds):
        return None
    if [len(boxes) for boxes in example.boxes] != [sum(SHOWN_IN[kind][side] for kind in kinds) for side in (0, 1)]:
        return None

    unused = [iter(boxes) for boxes in example.boxes]
    changes = []
    for kind in kinds:
        cells = np.zeros((2, CELLS), bool)
        for side in np.flatnonzero(SHOWN_IN[kind]):
            cells[side] = true_map([next(unused[side])], (GRID, GRID)).flatten()
        changes.append(Change(kind, cells))
    return changes


def read_as_told(pool: ThingPooling, matching: Matching, examples: Sequence[Example]) -> tuple[Tensor, Tensor]:
    """The decoder's vectors, and each pair's loss on its links. A pair without boxes gets the map's own changes."""
    unchanged = matching.unchanged
    known = [true_changes(example, pool.kinds) for example in examples]
    found = pool.find(matching, unchanged) if None in known else [[]] * len(known)
    told = [own if true is None else true for true, own in zip(known, found, strict=True)]
    changes = Changes.of(told, pool.kinds, unchanged.device)

    # A change that both pictures show links its two blobs. Any other two are unrelated.
    own_link = changes.kinds @ to_device_of(
        changes.kinds, [pool.link_kinds.index(kind) if kind in pool.link_kinds else 0 for kind in pool.kinds]
    )
    logits = pool.links(matching, unchanged, changes.cells)
    errors = F.cross_entropy(logits.movedim(-1, 1), torch.diag_embed(own_link).long(), reduction="none")
    in_before, in_after = changes.cells.amax(-1).unbind(1)
    is_known = to_device_of(errors, [true is not None for true in known])
    loss = is_known * (errors * in_before[:, :, None] * in_after[:, None]).sum((1, 2))
    if isinstance(pool, EditPooling):
        loss = loss + is_known * _loss_on_own_blobs(pool, matching, changes, own_link)
    return pool.read(changes, matching, unchanged), loss


def _loss_on_own_blobs(pool: EditPooling, matching: Matching, true: Changes, true_links: Tensor) -> Tensor:
    """The map's own blobs are no boxes, and some are only shreds. A change links the heaviest blob at each end."""
    unchanged = matching.unchanged
    blobs = pool.blobs(unchanged)  # [pairs, 2, blobs, cells]
    with torch.no_grad():
        masses = (blobs * changed_map(unchanged)[:, :, None]) @ true.cells.mT  # [pairs, 2, blobs, changes]
        is_its_end = ((masses == masses.amax(2, keepdim=True)) & (masses > 0)).float()
        links = (is_its_end[:, 0, :, None] * is_its_end[:, 1, None] * true_links[:, None, None]).amax(-1)
    errors = F.cross_entropy(pool.links(matching, unchanged, blobs).movedim(-1, 1), links.long(), reduction="none")
    in_before, in_after = blobs.amax(-1).unbind(1)
    return (errors * in_before[:, :, None] * in_after[:, None]).sum((1, 2))


# ── mvam-photos ───────────────────────────────────────────────────────────────────────────────────────────────────────
# It learns on pairs with one known change. What it learns there also serves pairs with two.

_SORTED_AS = {"drop": "only here", "add": "only here", "move": "moved", "color": "recoloured"}


def sorting_loss(found: Sorted, examples: Sequence[Example], vocabulary: Vocabulary) -> Tensor:
    wanted = torch.zeros(found.mass.shape)  # [pairs, 2, change types]
    for row, example in zip(wanted, examples, strict=True):
        if example.change in _SORTED_AS:
            shown = torch.tensor(SHOWN_IN[example.change])
            row[:, CHANGE_TYPES.index(_SORTED_AS[example.change])] = shown / shown.sum()
    names = to_device(vocabulary.encode([example.thing or UNNAMED for example in examples]), found.mass.device)
    shares = (found.mass + 1e-4) / (found.mass + 1e-4).sum(-1, keepdim=True)
    named = found.names.log_softmax(-1)[torch.arange(len(names), device=names.device), ..., names]
    return -(to_device(wanted, shares.device) * (shares.log() + named)).sum((1, 2))
