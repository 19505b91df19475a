"""What our two models share: a checkpoint's features, decoding, and the words' part of an explanation."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
import torch
from more_itertools import map_reduce
from numpy.typing import NDArray
from torch import Tensor

from captioning.core.checkpoints import Checkpoint
from captioning.core.decoding import Decoded, Rules, Step, padded, previous_words, search
from captioning.core.devices import turn_on
from captioning.core.errors import InputError
from captioning.core.explanation import Explanation, Rival
from captioning.core.grid import Array, Box, Grid
from captioning.core.pictures import Picture
from captioning.core.protocol import ModelInfo, Query
from captioning.core.tokens import END, SPECIAL, START, UNKNOWN, Vocabulary
from captioning.models.backbones.backbone import load_in_the_background
from captioning.models.backbones.features import Encode, Encoded, reduction_of, shared_encoder
from captioning.models.backbones.specs import backbone_spec
from captioning.models.out_of_distribution import STORED_AS, OutOfDistribution

T = TypeVar("T")

RIVALS = 4
_UNFAMILIAR = "This is unlike the pictures that the model learned from, so its caption may be nonsense."

StepName = Literal["similarity", "selection", "maps", "vectors", "naming", "words", "detection", "what"]
Departures = dict[StepName, str]  # a sentence for each step at which an architecture leaves its paper


class Naming(NamedTuple):
    """What SigLIP made of one blob of a changed map."""

    side: int  # 0 is before
    crop: Box
    names: tuple[Rival, ...]  # the likeliest first


@dataclass(frozen=True, eq=False)
class PairSteps:
    """What M-VAM computes on the way to its caption. Cells are numbered row by row; before comes first."""

    grid: Grid
    features: Array  # f [2, cells, width]
    similarity: Array  # E, by looks alone [before's cells, after's cells]
    is_cosine: bool  # or else a dot product, which has no fixed range
    selection: Array  # Eq. 2's weights [2, cells, the other picture's cells]
    vectors: Array  # h_d, h_bb and h_ba [3, hidden]
    vectors_of_empty_map: Array  # the same three, had no cell changed
    departures: Departures
    namings: tuple[Naming, ...] | None = None  # None where the decoder knows the nouns itself


@dataclass(frozen=True, eq=False)
class PhotoSteps:
    """What WWT computes on the way to its caption."""

    grid: Grid
    concept_maps: Array  # where the detector saw each concept [concepts, cells]; each sums to 1
    departures: Departures


class NeuralModel(ABC):
    info: ModelInfo

    def __init__(self, checkpoint: Checkpoint, device: torch.device, encode: Encode | None = None) -> None:
        """`encode` stands in for the backbone and the reduction: training reads features from its cache."""
        self.device = device
        self.vocabulary = Vocabulary(checkpoint.metadata.vocabulary)
        self.out_of_distribution = OutOfDistribution(checkpoint.part(STORED_AS))
        self.encode = encode or self._encode_with_backbone
        self._backbone = checkpoint.metadata.backbone
        self._reduction = reduction_of(checkpoint)
        self.channels = self._reduction.channels if self._reduction else backbone_spec(self._backbone).channels

    def run(self, queries: Sequence[Query]) -> list[Explanation]:
        # That mode saves a tenth of a decoder's time. The tests' simulated GPU lacks it, so a GPU goes without.
        with turn_on(self.device), torch.inference_mode(self.device.type == "cpu"):
            return beam_by_beam(self._explain, queries)

    def start_loading(self) -> Future[Any]:
        """Its backbone may first have to be downloaded. `run` waits for that; a server can wait without a thread."""
        return load_in_the_background(self._backbone, self.device)

    @abstractmethod
    def _explain(self, queries: Sequence[Query]) -> Sequence[Explanation]:
        """Of queries that share a beam."""

    def _encode_with_backbone(self, pictures: Sequence[Picture]) -> list[Encoded]:
        encoded = shared_encoder(self._backbone, self.device)(pictures)
        if not self._reduction:
            return encoded
        return [Encoded(self._reduction(each.features), each.size) for each in encoded]

    def _encode_distinct(self, queries: Sequence[Query]) -> tuple[list[Encoded], Tensor]:
        """Each picture's features once, and where each query's pictures are among them: [queries, 1 or 2]."""
        distinct = {picture.path or picture: picture for query in queries for picture in query.pictures}
        place_of = {identity: place for place, identity in enumerate(distinct)}
        places = [[place_of[picture.path or picture] for picture in query.pictures] for query in queries]
        return self.encode(list(distinct.values())), torch.tensor(places, device=self.device)

    def _unfamiliarity_notices(self, *pictures: Encoded) -> list[str]:
        is_unfamiliar = self.out_of_distribution.is_unfamiliar([picture.features for picture in pictures])
        return [_UNFAMILIAR] if is_unfamiliar else []

    def _decode(
        self, step: Step, queries: Sequence[Query], vocabularies: Sequence[Vocabulary], rules: Rules
    ) -> tuple[list[Decoded], Tensor]:
        """The captions, and the words to feed a network so that it retraces them: [queries, 1, steps]."""
        forced = [own.encode(own.joined(query.forced)) for query, own in zip(queries, vocabularies, strict=True)]
        if all(query.caption for query in queries):
            captions = [Decoded(words, cut_off=False) for words in forced]
        else:
            starts = [[*words, END] if query.caption else words for words, query in zip(forced, queries, strict=True)]
            captions = search(step, starts, queries[0].beam, rules, self.device)
        targets = padded([caption.words for caption in captions], self.device)
        return captions, previous_words(targets)[:, None]

    def _word_fields(
        self, caption: Decoded, query: Query, vocabulary: Vocabulary, log_probabilities: Tensor, notices: Sequence[str]
    ) -> dict[str, Any]:
        """The fields that every explanation has, from one caption's [steps, words]."""
        steps = torch.arange(len(caption.words))
        probabilities = log_probabilities[: len(steps)].exp().cpu()
        own = probabilities[steps, caption.words]

        forced = vocabulary.joined(query.forced)
        notices = list(notices)
        if unknown := [word for word in dict.fromkeys(forced) if word not in vocabulary]:
            notices.append(f"Not in this model's vocabulary, so read as an unknown word: {', '.join(unknown)}.")
        if caption.cut_off:
            notices.append(f"The caption was cut off after {len(steps)} words.")

        # A forced word that the model does not know is shown as it was typed.
        written = vocabulary.decode(caption.words[len(forced) :])
        # The probability and rivals of an entry like "hot dog" go to its first word. The others were then no choice.
        of_words = step_of_each_word(caption, vocabulary)
        is_second = [step == earlier for earlier, step in pairwise([-1, *of_words])]
        rivals = _rivals(probabilities, caption.words, vocabulary)
        return {
            "model": self.info.name,
            "words": (*query.forced, *(word for entry in written for word in entry.split())),
            "probabilities": np.where(is_second, np.float32(1), own[of_words].numpy()),
            "rivals": tuple(() if second else rivals[step] for step, second in zip(of_words, is_second, strict=True)),
            "cut_off": caption.cut_off,
            "notices": tuple(notices),
        }


def step_of_each_word(caption: Decoded, vocabulary: Vocabulary) -> list[int]:
    """The step at which each word was written. The words of an entry like "hot dog" share one."""
    return [step for step, entry in enumerate(vocabulary.decode(caption.words)) for _ in entry.split()]


def _rivals(probabilities: Tensor, words: list[int], vocabulary: Vocabulary) -> tuple[tuple[Rival, ...], ...]:
    others = probabilities.clone()
    others[torch.arange(len(words)), words] = -1
    others[:, [START, UNKNOWN]] = -1
    chances, numbers = others.topk(min(RIVALS, len(vocabulary) - len(SPECIAL)))
    return tuple(
        tuple(map(Rival, vocabulary.decode(of_a_step), their_chances))
        for of_a_step, their_chances in zip(numbers.tolist(), chances.tolist(), strict=True)
    )


@torch.no_grad()
def beam_by_beam(
    explain: Callable[[Sequence[Query]], Sequence[Explanation]], queries: Sequence[Query]
) -> list[Explanation]:
    """One search has one width, so `explain` gets the queries that share a beam."""
    answers: dict[Query, Explanation] = {}
    for alike in map_reduce(queries, lambda query: query.beam).values():
        answers.update(zip(alike, explain(alike), strict=True))
    return [answers[query] for query in queries]


def architecture_named(name: str, architectures: Mapping[str, T]) -> T:
    if name not in architectures:
        raise InputError(f"This Caption Lens knows no architecture {name!r}, only {', '.join(architectures)}.")
    return architectures[name]


def by_cell(maps: NDArray[Any], shape: tuple[int, ...], name: str) -> Tensor:
    """A query's map as a tensor, with its rows and columns joined into cells."""
    if maps.shape != shape:
        raise InputError(f"{name} must have shape {shape}, not {maps.shape}.")
    return torch.tensor(maps).flatten(-2)
