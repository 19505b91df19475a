"""Lets a few requests work at once and a few more wait. The rest are told so at once."""

import asyncio
import ctypes
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, TypeVar

from captioning.core.errors import InputError
from captioning.models.backbones.backbone import StillLoading, without_waiting

T = TypeVar("T")
Lane = Literal["models", "runs", "page"]

WORKING = 2  # each may hold a decoded 120-megapixel photo
WAITING = 30
# How many requests work and how many wait. Lanes share nothing, so long work in one never holds up another.
LANES: dict[Lane, tuple[int, int]] = {
    "models": (WORKING, WAITING),
    "runs": (1, 4),  # made from uploads
    "page": (2, WAITING),  # lists, stored cases and notes, which need no model
}
_LANE_OF_A_SLOW_MODEL = (1, 8)
BUSY = "The queue is full: too many people are asking at once. Try again in a moment."
_TRIM_SECONDS = 10


_is_in_a_shared_lane = ContextVar("is_in_a_shared_lane", default=False)


class _NeedsSlowModel(Exception):
    """Holds the model's name."""


def move_to_the_lane_of(slow_model: str) -> None:
    """The task starts again there, unless it is in such a lane already."""
    if _is_in_a_shared_lane.get():
        raise _NeedsSlowModel(slow_model)


class _Queue:
    def __init__(self, working: int, waiting: int) -> None:
        self.places = threading.Semaphore(working + waiting)
        # Not the server's forty threads: each thread that runs a model keeps tens of megabytes of buffers for good.
        self.workers = ThreadPoolExecutor(working)


class RequestLimiter:
    def __init__(self, lanes: dict[Lane, tuple[int, int]] = LANES) -> None:
        self._shared = {lane: _Queue(*sizes) for lane, sizes in lanes.items()}
        self._of_slow_models: dict[str, _Queue] = {}
        self._places_for_loading = threading.Semaphore(WAITING)
        self._trimmed_at = time.monotonic()

    async def run(self, lane: Lane, task: Callable[[], T]) -> T:
        """A task that needs a backbone which is still loading leaves its lane, and starts again when that is there."""
        queue = self._shared[lane]
        while True:
            try:
                with _taking_a_place(queue.places):
                    is_shared = queue is self._shared[lane]
                    return await asyncio.wrap_future(queue.workers.submit(_without_waiting, task, is_shared))
            except StillLoading as backbone:
                with _taking_a_place(self._places_for_loading):
                    await asyncio.wrap_future(backbone.loaded)
            except _NeedsSlowModel as model:
                queue = self._of_slow_models.setdefault(str(model), _Queue(*_LANE_OF_A_SLOW_MODEL))
            finally:
                if time.monotonic() - self._trimmed_at > _TRIM_SECONDS:
                    self._trimmed_at = time.monotonic()
                    queue.workers.submit(_return_free_memory)


@contextmanager
def _taking_a_place(places: threading.Semaphore) -> Iterator[None]:
    if not places.acquire(blocking=False):
        raise InputError(BUSY)
    try:
        yield
    finally:
        places.release()


def _without_waiting(task: Callable[[], T], is_in_a_shared_lane: bool) -> T:
    _is_in_a_shared_lane.set(is_in_a_shared_lane)
    with without_waiting():
        return task()


def _return_free_memory() -> None:
    """glibc keeps what a busy minute freed, a tenth of the app's memory, until it is asked to give it back."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
