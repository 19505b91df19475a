"""Lets a few requests work at once and a few more wait. The rest are told so at once."""

import asyncio
import ctypes
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Literal, TypeVar

from captioning.backbones.backbone import StillLoading, without_waiting
from captioning.core.errors import InputError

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
BUSY = "The queue is full: too many people are asking at once. Try again in a moment."
_TRIM_SECONDS = 10


class RequestLimiter:
    def __init__(self, lanes: dict[Lane, tuple[int, int]] = LANES) -> None:
        self._places = {lane: threading.Semaphore(working + waiting) for lane, (working, waiting) in lanes.items()}
        self._places_for_loading = threading.Semaphore(WAITING)
        # Not the server's forty threads: each thread that runs a model keeps tens of megabytes of buffers for good.
        self._workers = {lane: ThreadPoolExecutor(working) for lane, (working, _) in lanes.items()}
        self._trimmed_at = time.monotonic()

    async def run(self, lane: Lane, task: Callable[[], T]) -> T:
        """A task that needs a backbone which is still loading leaves its lane, and starts again when that is there."""
        while True:
            try:
                with _taking_a_place(self._places[lane]):
                    return await asyncio.wrap_future(self._workers[lane].submit(_without_waiting, task))
            except StillLoading as backbone:
                with _taking_a_place(self._places_for_loading):
                    await asyncio.wrap_future(backbone.loaded)
            finally:
                if time.monotonic() - self._trimmed_at > _TRIM_SECONDS:
                    self._trimmed_at = time.monotonic()
                    self._workers[lane].submit(_return_free_memory)


@contextmanager
def _taking_a_place(places: threading.Semaphore) -> Iterator[None]:
    if not places.acquire(blocking=False):
        raise InputError(BUSY)
    try:
        yield
    finally:
        places.release()


def _without_waiting(task: Callable[[], T]) -> T:
    with without_waiting():
        return task()


def _return_free_memory() -> None:
    """glibc keeps what a busy minute freed, a tenth of the app's memory, until it is asked to give it back."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
