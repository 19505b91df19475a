"""The detector, the answering model and SigLIP, behind `core.eyes.Eyes`. Each is loaded at first need."""

import json
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Any, TypeVar

import torch
import torch.nn.functional as F
from cachetools import LRUCache, cachedmethod
from torch import Tensor

from captioning.core.devices import device_named, fast_dtype, fastest_device, turn_on
from captioning.core.errors import InputError
from captioning.core.events import notify
from captioning.core.eyes import Detection, Eyes, Question
from captioning.core.grid import Array
from captioning.core.pictures import Picture
from captioning.core.storage import cache_folder, replacing
from captioning.models.backbones import CELLS
from captioning.models.backbones.backbone import building, shared_backbone, shown_as_loading, squash
from captioning.models.backbones.phrases import phrase_vector
from captioning.models.backbones.weights import HubWeights, intact_files
from captioning.models.looking import answerer, detector

T = TypeVar("T")

WEIGHTS = (detector.WEIGHTS, answerer.WEIGHTS)
GIGABYTES = 1.6  # of both together
SWITCH = "CAPTION_LENS_LOOK"  # 0 turns looking off, for a host without the memory
_REMEMBERED_PICTURES = 8  # 8 MB each


class CannotLook(InputError):
    """All else works without the judge's models."""


def is_switched_off() -> bool:
    return os.environ.get(SWITCH) == "0"


def is_downloaded() -> bool:
    return all(weights.is_cached() for weights in WEIGHTS)


class PretrainedEyes:
    """Any number of threads may share it. They take turns."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self._lock = threading.RLock()
        self._encodings: dict[str, LRUCache[str, Any]] = {
            name: LRUCache(_REMEMBERED_PICTURES) for name in ("proposals", "memory", "summary")
        }

    def load(self) -> None:
        """Raises `CannotLook` if that fails."""
        with self._working():
            _ = self._detector, self._answerer

    def detect(self, picture: Picture, nouns: Sequence[str]) -> list[list[Detection]]:
        with self._working():
            return self._detector.detect(self._proposals(picture), nouns) if nouns else []

    def answer(self, picture: Picture, questions: Sequence[Question]) -> list[list[float]]:
        with self._working():
            return self._answerer.answer(self._memory(picture), questions) if questions else []

    def likeness(self, picture: Picture, sentences: Sequence[str]) -> list[float]:
        with self._working():
            return [float(self._summary(picture) @ phrase_vector(sentence)) for sentence in sentences]

    def noun_vectors(self, nouns: Sequence[str]) -> Array:
        with self._working():
            return self._detector.noun_vectors(nouns).numpy()

    @contextmanager
    def _working(self) -> Iterator[None]:
        with self._lock, turn_on(self.device), torch.no_grad():
            yield

    @cachedmethod(lambda self: self._encodings["proposals"], key=lambda _, picture: picture.key())
    def _proposals(self, picture: Picture) -> detector.Proposals:
        return self._detector.propose(picture.reduced(lambda image: squash(image, detector.SIDE)))

    @cachedmethod(lambda self: self._encodings["memory"], key=lambda _, picture: picture.key())
    def _memory(self, picture: Picture) -> answerer.Memory:
        square = picture.reduced(lambda image: squash(image, answerer.SIDE))
        return self._answerer.read(self._answerer.picture_tokens(square))

    @cachedmethod(lambda self: self._encodings["summary"], key=lambda _, picture: picture.key())
    def _summary(self, picture: Picture) -> Tensor:
        siglip = shared_backbone("siglip-base", self.device)
        square = picture.reduced(lambda image: squash(image, siglip.spec.side))
        return F.normalize(siglip([square])[0, CELLS], dim=-1).cpu()

    @cached_property
    def _detector(self) -> detector.Detector:
        return self._loaded(detector.Detector, detector.WEIGHTS)

    @cached_property
    def _answerer(self) -> answerer.Answerer:
        return self._loaded(answerer.Answerer, answerer.WEIGHTS)

    def _loaded(self, network: Callable[..., T], weights: HubWeights) -> T:
        if is_switched_off():
            raise CannotLook(f"The judge does not look at pictures here, since {SWITCH} is 0.")
        if not weights.is_cached():
            notify(
                f"The judge looks at pictures through two models, of {GIGABYTES} GB together, which are downloaded "
                f"once. {weights.repository} is being fetched now."
            )
        with shown_as_loading(weights.repository) as progress:
            try:
                files = intact_files(weights, progress)
            except InputError as error:
                raise CannotLook(f"The judge cannot look at pictures. {error}") from error
            with building():
                return network(files, self.device, fast_dtype(self.device))


def shared_eyes(device: str | None = None) -> PretrainedEyes:
    """On a GPU if there is one, unless a device is named."""
    return _eyes_on(device_named(device) if device else fastest_device())


@cache
def _eyes_on(device: torch.device) -> PretrainedEyes:
    return PretrainedEyes(device)


class RecordingEyes:
    """Keeps every answer on disk, so that an audit of hours can be stopped, and repeated in a minute."""

    def __init__(self, eyes: Eyes) -> None:
        self._eyes = eyes
        self._folder = cache_folder() / "looks-v1" / "-".join(weights.revision[:8] for weights in WEIGHTS)
        self.noun_vectors = eyes.noun_vectors

    def detect(self, picture: Picture, nouns: Sequence[str]) -> list[list[Detection]]:
        found = self._recorded(self._eyes.detect, picture, nouns)
        return [[Detection(tuple(box), logit) for box, logit in of_a_noun] for of_a_noun in found]

    def answer(self, picture: Picture, questions: Sequence[Question]) -> list[list[float]]:
        return self._recorded(self._eyes.answer, picture, questions)

    def likeness(self, picture: Picture, sentences: Sequence[str]) -> list[float]:
        return self._recorded(self._eyes.likeness, picture, sentences)

    def _recorded(self, ask: Callable[[Picture, Any], list[Any]], picture: Picture, items: Sequence[Any]) -> list[Any]:
        file = self._folder / f"{picture.key()}.{ask.__name__}.json"
        known = json.loads(file.read_bytes()) if file.is_file() else {}
        if new := [item for item in dict.fromkeys(items) if json.dumps(item) not in known]:
            known |= dict(zip(map(json.dumps, new), ask(picture, new), strict=True))
            with replacing(file) as scratch:
                scratch.write_text(json.dumps(known), encoding="utf-8")
        return [known[json.dumps(item)] for item in items]
