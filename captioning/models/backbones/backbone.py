"""A backbone ready to run, loaded once for all the models and threads that use it."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from captioning.models.backbones.devices import fast_dtype
from captioning.models.backbones.progress import loading
from captioning.models.backbones.specs import BackboneSpec, FusedSpec, backbone_spec
from captioning.models.backbones.weights import intact_files

_building = threading.Lock()  # transformers changes global state while it builds a model


class Backbone:
    def __init__(self, name: str, device: torch.device, dtype: torch.dtype | None = None) -> None:
        spec = backbone_spec(name)
        assert isinstance(spec, BackboneSpec), "a fused backbone is loaded by `shared_backbone`"
        self.spec = spec
        self.device = device
        self.dtype = dtype or fast_dtype(device)
        self._mean = torch.tensor(self.spec.mean, device=device).view(3, 1, 1)
        self._deviation = torch.tensor(self.spec.deviation, device=device).view(3, 1, 1)
        with loading(name):
            files = intact_files(self.spec.weights)
            # Building draws random numbers; a training run must not depend on whether its features were cached.
            with _building, torch.random.fork_rng(devices=[]), torch.inference_mode(False):
                network = self.spec.build(files).eval().requires_grad_(False)
        self.network = network.to(device, self.dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def __call__(self, pictures: Sequence[Image.Image]) -> Tensor:
        """RGB pictures → [pictures, 197, channels]: the cells row by row from the top, then a summary of the whole."""
        squares = np.stack([np.asarray(squash(picture, self.spec.side)) for picture in pictures])
        pixels = torch.from_numpy(squares).to(self.device).permute(0, 3, 1, 2) / 255
        pixels = (pixels - self._mean) / self._deviation
        with torch.no_grad():
            rows: Tensor = self.network(pixels.to(self.dtype))
        assert rows.shape[1] == self.spec.rows
        return rows.float()


class FusedBackbone:
    def __init__(self, spec: FusedSpec, device: torch.device, dtype: torch.dtype) -> None:
        self.spec = spec
        parts = [shared_backbone(part, device, dtype) for part in spec.parts]
        self._parts = [part for part in parts if isinstance(part, Backbone)]

    def __call__(self, pictures: Sequence[Image.Image]) -> Tensor:
        squares = [squash(picture, self.spec.side) for picture in pictures]
        with torch.no_grad():
            return self.spec.fuse([part.network for part in self._parts], [part(squares) for part in self._parts])


AnyBackbone = Backbone | FusedBackbone


def squash(picture: Image.Image, side: int) -> Image.Image:
    """The whole picture as a square: a crop would hide part of it from the maps."""
    return picture.resize((side, side), Image.Resampling.BICUBIC, reducing_gap=3.0)


class StillLoading(Exception):
    """Raised inside `without_waiting`. The caller can free its thread, and try again when `loaded` is done."""

    def __init__(self, loaded: Future[AnyBackbone]) -> None:
        super().__init__("The backbone is still being downloaded or loaded.")
        self.loaded = loaded


_may_wait = ContextVar("may_wait", default=True)
_shared: dict[tuple[str, torch.device, torch.dtype], Future[AnyBackbone]] = {}


@contextmanager
def without_waiting() -> Iterator[None]:
    token = _may_wait.set(False)
    try:
        yield
    finally:
        _may_wait.reset(token)


def shared_backbone(name: str, device: torch.device, dtype: torch.dtype | None = None) -> AnyBackbone:
    """The first caller loads it, and only those who need this very backbone wait for that."""
    mine: Future[AnyBackbone] = Future()
    key = (name, device, dtype or fast_dtype(device))
    loaded = _shared.setdefault(key, mine)
    if loaded is mine:
        mine.set_running_or_notify_cancel()  # so that one waiter who gives up cannot cancel it for the others
        if _may_wait.get():
            _load(*key, mine)
        else:
            threading.Thread(target=_load, args=(*key, mine), daemon=True).start()
    if not (loaded.done() or _may_wait.get()):
        raise StillLoading(loaded)
    return loaded.result()


def _load(name: str, device: torch.device, dtype: torch.dtype, loaded: Future[AnyBackbone]) -> None:
    try:
        spec = backbone_spec(name)
        loaded.set_result(
            FusedBackbone(spec, device, dtype) if isinstance(spec, FusedSpec) else Backbone(name, device, dtype)
        )
    except BaseException as error:  # every waiter gets it from the future
        del _shared[name, device, dtype]  # the next caller tries again
        loaded.set_exception(error)
