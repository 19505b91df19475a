"""Names each changed thing, from hundreds of nouns of which training showed the decoder none.

SigLIP looks at a crop around the thing's blob. Its pooling head attends by the changed map, so the name follows the
map. The noun whose phrase agrees best then takes the place of the decoder's "thing".
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from captioning.backbones.backbone import Backbone, shared_backbone, squash
from captioning.backbones.grid import CELLS, GRID
from captioning.backbones.siglip import SigLip
from captioning.backbones.specs import backbone_spec
from captioning.core.decoding import State
from captioning.core.grid import Box
from captioning.core.pictures import Picture
from captioning.core.recent import Recent
from captioning.core.transfer import sent_like
from captioning.core.vocabulary import ARTICLES, CONJUNCTION, START, Vocabulary
from captioning.models.mvam.changes import MOST_CHANGES, Cells, Change
from captioning.models.mvam.network import Decode
from captioning.models.mvam.paper import Readout
from captioning.models.mvam.things import changes_told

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
        self._crops: Recent[_Crop] = Recent(REMEMBERED_CROPS)

    def names(self, pictures: Sequence[Picture], changed: Tensor, changes: Sequence[Change]) -> Tensor:
        """The log probability of each word as each change's name: [changes, words]. `changed` is [2, cells]."""
        chances = torch.zeros(MOST_CHANGES, len(self.vocabulary), device=self.device)
        logits = self.priors.repeat(MOST_CHANGES, 1)
        for number, change in enumerate(changes):
            shown = zip(pictures, changed, change.cells, strict=True)
            views = [self._look(picture, cells, blob) for picture, cells, blob in shown if blob.any()]
            logits[number] += NAME_SHARPNESS * self.vectors @ torch.stack(views).mean(0)
        return chances.index_add_(1, self.words, logits.softmax(-1)).log().clamp(min=_NEVER)

    def _look(self, picture: Picture, changed: Tensor, blob: Cells) -> Tensor:
        """The thing in one picture, as a direction in the phrases' space."""
        backbone = shared_backbone(BACKBONE, self.device)
        assert isinstance(backbone, Backbone) and isinstance(backbone.network, SigLip)
        bounds = _bounds(blob)
        key = f"{picture.key()} {bounds}"
        crop = self._crops.get(key) or self._crops.put(key, _cropped(picture, bounds, backbone))
        weights = _in_the_crop(changed * sent_like(changed, blob), crop.box)
        bias = MAP_POWER * (weights / weights.max() + MAP_FLOOR).log()
        return F.normalize(backbone.network.pooled(crop.cells, bias), dim=-1)


def _bounds(blob: Cells) -> Box:
    """In cells."""
    rows, columns = np.divmod(np.flatnonzero(blob), GRID)
    return float(columns.min()), float(rows.min()), float(columns.max() + 1), float(rows.max() + 1)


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
    return F.grid_sample(cells.view(1, 1, GRID, GRID), grid, padding_mode="border", align_corners=False).flatten()


def as_slots(words: Tensor, nouns: Tensor, vocabulary: Vocabulary, earlier: Tensor | None = None) -> Tensor:
    """Words [..., steps] as the decoder knows them: a noun after an article is "thing", and "an" is "a"."""
    slot, a, an, the = vocabulary.encode([SLOT, *ARTICLES])
    first = torch.full_like(words[..., 0], START) if earlier is None else earlier
    before = torch.cat([first[..., None], words[..., :-1]], -1)
    is_name = torch.isin(words, nouns) & torch.isin(before, sent_like(words, [a, an, the]))
    return words.masked_fill(is_name, slot).masked_fill(words == an, a)


def with_names(decode: Decode, names: Tensor, namer: Namer) -> Decode:
    """Shares the probability of "thing" among the nouns, by `names` [pairs, changes, words]."""
    vocabulary = namer.vocabulary
    slot, a, an, conjunction = vocabulary.encode([SLOT, "a", "an", CONJUNCTION])
    likeliest = [vocabulary.decode(of_a_pair) for of_a_pair in names.argmax(-1).tolist()]
    takes_an = torch.tensor([[_takes_an(noun) for noun in nouns] for nouns in likeliest], device=names.device)
    pairs = torch.arange(len(names), device=names.device).view(-1, 1, 1)

    def named(previous: Tensor, state: State) -> tuple[Readout, State]:
        last_word, last_change = state[-2:] or (None, None)
        readout, state = decode(as_slots(previous, namer.words, vocabulary, last_word), state[:-2])
        told = changes_told(previous, conjunction, last_change)

        unnamed = readout.log_probabilities
        words = torch.logaddexp(unnamed, unnamed[..., slot, None] + names[pairs, told])
        words[..., slot] = _NEVER
        words[..., [a, an]] = torch.where(takes_an[pairs, told, None], words[..., [an, a]], words[..., [a, an]])
        return Readout(words, readout.attention), (*state, previous[..., -1], told[..., -1])

    return named


def _takes_an(noun: str) -> bool:
    return noun[0] in "aeiou"
