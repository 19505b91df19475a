"""What the two captioners share: loading, features, forced words, and the words' part of a record."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, ClassVar, TypeVar

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from captioning.backbones.features import Encode, Encoded, Reduction, shared_encoder
from captioning.backbones.networks import backbone_spec, device_named
from captioning.core.checkpoints import Checkpoint, CheckpointSource, damage_reported, load_checkpoint
from captioning.core.decoding import Decoded, Rules, Step, padded, previous_words, search
from captioning.core.errors import InputError
from captioning.core.explanation import Rival
from captioning.core.images import PictureSource
from captioning.core.limits import MAX_BEAM, MAX_CAPTION_CHARACTERS, MAX_CAPTION_WORDS
from captioning.core.tokens import tokenize
from captioning.core.vocabulary import END, START, UNKNOWN, Vocabulary
from captioning.models.out_of_distribution import Guard

RIVALS = 4
BATCH = 8
T = TypeVar("T")
C = TypeVar("C", bound="Captioner")


@dataclass(frozen=True)
class Forced:
    """Words that the caller puts in the model's mouth."""

    words: tuple[str, ...] = ()
    whole: bool = False

    @classmethod
    def of(cls, caption: str | None, prefix: str | None = None) -> "Forced":
        if caption is not None and prefix is not None:
            raise InputError("Give a whole caption or a prefix, not both.")
        text = caption or prefix or ""
        if len(text) > MAX_CAPTION_CHARACTERS or len(words := tokenize(text)) > MAX_CAPTION_WORDS:
            raise InputError(f"A caption may have {MAX_CAPTION_WORDS} words and {MAX_CAPTION_CHARACTERS} characters.")
        if caption is not None and not words:
            raise InputError("The caption has no words.")
        return cls(tuple(words), whole=caption is not None)


class Captioner:
    """Holds no state of a request, so any number of threads can share one."""

    _MODEL: ClassVar[str]
    _PURPOSE: ClassVar[str]

    def __init__(self, checkpoint: Checkpoint, device: torch.device, encode: Encode | None = None) -> None:
        """`encode` stands in for the backbone and the reduction: training reads features from its cache."""
        if checkpoint.record.model != self._MODEL:
            raise InputError(f"{checkpoint.name}: this checkpoint does not {self._PURPOSE}.")
        self.name, self._record, self._device = checkpoint.name, checkpoint.record, device
        self._source, self._digest = checkpoint.source, checkpoint.digest
        self._vocabulary = Vocabulary(checkpoint.record.vocabulary)
        self._reduction = reduction_of(checkpoint)
        self._channels = self._reduction.channels if self._reduction else backbone_spec(self._record.backbone).channels
        self._guard = Guard(checkpoint.part("guard"))
        self._encode = encode or self._encode_with_backbone

    @classmethod
    def _load(cls: type[C], source: CheckpointSource, device: str) -> C:
        checkpoint = load_checkpoint(source)
        with damage_reported(source):
            return cls(checkpoint, device_named(device))

    def _encode_with_backbone(self, sources: Sequence[PictureSource]) -> list[Encoded]:
        encoded = shared_encoder(self._record.backbone, self._device)(sources)
        return [Encoded(self._reduction(e.features), e.size) for e in encoded] if self._reduction else encoded

    def _encode_distinct(self, sources: Sequence[PictureSource]) -> tuple[list[Encoded], list[int]]:
        """Each object's features once, and where each source is among them."""
        distinct = {id(source): source for source in sources}
        places = {key: place for place, key in enumerate(distinct)}
        return self._encode(list(distinct.values())), [places[id(source)] for source in sources]

    def _strangeness_notices(self, *pictures: Encoded) -> list[str]:
        if not self._guard.is_strange([picture.features for picture in pictures]):
            return []
        return ["This is unlike the pictures that the model learned from, so its caption may be nonsense."]

    def _decode(self, step: Step, forced: Sequence[Forced], beam: int, rules: Rules) -> tuple[list[Decoded], Tensor]:
        """The captions, and the words to feed a network so that it retraces them: [inputs, 1, steps]."""
        if not isinstance(beam, int | np.integer) or not 1 <= beam <= MAX_BEAM:
            raise InputError(f"beam is a whole number from 1 to {MAX_BEAM}, not {beam}.")
        starts = [self._vocabulary.encode(f.words) + [END] * f.whole for f in forced]
        if all(f.whole for f in forced):
            decoded = [Decoded(start[:-1], cut_off=False) for start in starts]
        else:
            decoded = search(step, starts, beam, rules, self._device)
        return decoded, previous_words(padded([caption.words for caption in decoded], self._device))[:, None]

    def _words(self, caption: Decoded, forced: Forced, log_probabilities: Tensor, notices: list[str]) -> dict[str, Any]:
        """The fields of `Explanation`, from one caption's [steps, words]."""
        steps = torch.arange(len(caption.words))
        probabilities = log_probabilities[: len(steps)].exp().cpu()
        own = probabilities[steps, caption.words]
        probabilities[steps, caption.words] = probabilities[:, [START, UNKNOWN]] = -1
        chances, rivals = (part.tolist() for part in probabilities.topk(min(RIVALS, len(self._vocabulary) - 3)))
        if unknown := [word for word in dict.fromkeys(forced.words) if word not in self._vocabulary]:
            notices.append(f"Not in this model's vocabulary, so read as an unknown word: {', '.join(unknown)}.")
        if caption.cut_off:
            notices.append(f"The caption was cut off after {len(steps)} words.")
        return {
            "model": self.name,
            "words": (*forced.words, *self._vocabulary.decode(caption.words[len(forced.words) :])),
            "probabilities": own.numpy(),
            "rivals": tuple(
                tuple(map(Rival, self._vocabulary.decode(words), chance))
                for words, chance in zip(rivals, chances, strict=True)
            ),
            "cut_off": caption.cut_off,
            "notices": tuple(notices),
        }


def reduction_of(checkpoint: Checkpoint) -> Reduction | None:
    if not (state := checkpoint.part("reduction")):
        return None
    reduction = Reduction(checkpoint.record.backbone, state["axes"].shape[1])
    reduction.load_state_dict(state)
    return reduction


def checked_map(values: ArrayLike, shape: tuple[int, ...], name: str) -> Tensor:
    """A caller's map as a tensor of its own, with the last two axes joined."""
    try:
        array = np.array(values, np.float32)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be an array of numbers with shape {shape}.") from None
    if array.shape != shape:
        raise InputError(f"{name} must have shape {shape}, not {array.shape}.")
    if not ((array >= 0) & (array <= 1)).all():
        raise InputError(f"{name} must hold values from 0 to 1.")
    return torch.from_numpy(array).flatten(-2)


def batches(items: Iterable[T], size: int = BATCH) -> Iterator[list[T]]:
    iterator = iter(items)
    while batch := list(islice(iterator, size)):
        yield batch
