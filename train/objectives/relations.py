"""What captions teach "mvam-relations" beside its words: the thing's attributes, its landmark, and any twin."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from captioning.core.tokens import tokenize
from captioning.core.transfer import sent_like
from captioning.models.mvam.landmarks import ATTRIBUTE_VALUES, RELATIONS
from captioning.models.mvam.relations import Found
from captioning.scenes.claims import read_claim
from captioning.scenes.language import WORDS, Description
from train.objectives.base import SHOWN_IN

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
        sent_like(found.mass, np.stack(rows)) for rows in zip(*said, strict=True)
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
