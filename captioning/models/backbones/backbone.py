"""A backbone ready to run, loaded once for all the models and threads that use it."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from captioning.core.devices import fast_dtype, to_device, turn_on, wait_for
from captioning.core.events import Progress
from captioning.models.backbones.packing import pack_linear_layers
from captioning.models.backbones.specs import BackboneSpec, FusedSpec, backbone_spec
from captioning.models.backbones.weights import intact_files

_building = threading.Lock()  # transformers changes global state while it builds a model


@contextmanager
def building() -> Iterator[None]:
    """Building draws random numbers; a training run must not depend on whether its features were cached."""
    with _building, torch.random.fork_rng(devices=[]), torch.inference_mode(False):
        yield


class Backbone:
    @torch.inference_mode(False)  # it is shared, so its weights must not depend on who first asked for it
    def __init__(
        self, name: str, device: torch.device, dtype: torch.dtype | None = None, progress: Progress | None = None
    ) -> None:
        spec = backbone_spec(name)
        assert isinstance(spec, BackboneSpec), "a fused backbone is loaded by `shared_backbone`"
        self.spec = spec
        self.device = device
        self.dtype = dtype or fast_dtype(device)
        files = intact_files(self.spec.weights, progress)
        with building():
            network = self.spec.build(files).eval().requires_grad_(False)
        with turn_on(device):
            self.network = network.to(device, self.dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        pack_linear_layers(self.network, device, self.dtype)

    def __call__(self, pictures: Sequence[Image.Image]) -> Tensor:
        """RGB pictures → [pictures, 197, channels]: the cells row by row from the top, then a summary of the whole."""
        with turn_on(self.device):
            pixels = normalised(pictures, self.spec.side, self.spec.mean, self.spec.deviation, self.device)
            with torch.no_grad():
                rows: Tensor = self.network(pixels.to(self.dtype))
            assert rows.shape[1] == self.spec.rows
            return rows.float()


class FusedBackbone:
    def __init__(self, spec: FusedSpec, device: torch.device, dtype: torch.dtype) -> None:
        self.spec = spec
        self.device = device
        parts = [shared_backbone(part, device, dtype) for part in spec.parts]
        self._parts = [part for part in parts if isinstance(part, Backbone)]

    def __call__(self, pictures: Sequence[Image.Image]) -> Tensor:
        squares = [squash(picture, self.spec.side) for picture in pictures]
        with turn_on(self.device), torch.no_grad():
            return self.spec.fuse([part.network for part in self._parts], [part(squares) for part in self._parts])


AnyBackbone = Backbone | FusedBackbone


def squash(picture: Image.Image, side: int) -> Image.Image:
    """The whole picture as a square: a crop would hide part of it from the maps."""
    return picture.resize((side, side), Image.Resampling.BICUBIC, reducing_gap=3.0)


def normalised(
    pictures: Sequence[Image.Image], side: int, mean: Sequence[float], deviation: Sequence[float], device: torch.device
) -> Tensor:
    """[pictures, 3, side, side]"""
    squares = np.stack([np.asarray(squash(picture, side)) for picture in pictures])
    pixels = torch.from_numpy(squares).to(device).permute(0, 3, 1, 2) / 255
    return (pixels - to_device(mean, device).view(3, 1, 1)) / to_device(deviation, device).view(3, 1, 1)


_shared: dict[tuple[str, torch.device, torch.dtype], Future[AnyBackbone]] = {}
_loading: dict[str, Progress] = {}  # by the backbone's name, in bytes of the file that is being downloaded


def shared_backbone(name: str, device: torch.device, dtype: torch.dtype | None = None) -> AnyBackbone:
    """The first caller loads it, and only those who need this very backbone wait for that."""
    loaded, load = _claim(name, device, dtype or fast_dtype(device))
    if load:
        load()
    return wait_for(loaded, device)


def load_in_the_background(name: str, device: torch.device) -> Future[AnyBackbone]:
    loaded, load = _claim(name, device, fast_dtype(device))
    if load:
        threading.Thread(target=load, daemon=True).start()
    return loaded


def forget_backbones() -> None:
    """Each is loaded again when it is next asked for."""
    _shared.clear()


def backbones_loading() -> dict[str, Progress]:
    return _loading.copy()


@contextmanager
def shown_as_loading(name: str) -> Iterator[Progress]:
    progress = _loading[name] = Progress()
    try:
        yield progress
    finally:
        _loading.pop(name, None)


def _claim(
    name: str, device: torch.device, dtype: torch.dtype
) -> tuple[Future[AnyBackbone], Callable[[], None] | None]:
    """The backbone's future; and for the first caller alone, the work that fulfils it."""
    mine: Future[AnyBackbone] = Future()
    loaded = _shared.setdefault((name, device, dtype), mine)
    if loaded is not mine:
        return loaded, None
    mine.set_running_or_notify_cancel()  # so that one waiter who gives up cannot cancel it for the others
    return mine, partial(_load, name, device, dtype, mine)


def _load(name: str, device: torch.device, dtype: torch.dtype, loaded: Future[AnyBackbone]) -> None:
    try:
        spec = backbone_spec(name)
        if isinstance(spec, FusedSpec):
            loaded.set_result(FusedBackbone(spec, device, dtype))
        else:
            with shown_as_loading(name) as progress:
                loaded.set_result(Backbone(name, device, dtype, progress))
    except BaseException as error:  # every waiter gets it from the future
        del _shared[name, device, dtype]  # the next caller tries again
        loaded.set_exception(error)
