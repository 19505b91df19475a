"""Lets a few requests work at once and a few more wait. The rest are told so at once."""

import ctypes
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from captioning.core.errors import InputError

WORKING = 2  # each may hold a decoded 120-megapixel photo
WAITING = 30  # fewer than the server's threads, so that a refusal always finds one
BUSY = "The queue is full: too many people are asking at once. Try again in a moment."
_TRIM_SECONDS = 10
T = TypeVar("T")


class Gate:
    def __init__(self, working: int = WORKING, waiting: int = WAITING) -> None:
        self._admitted = threading.Semaphore(working + waiting)
        # Not the server's forty threads: each thread that runs a model keeps tens of megabytes of buffers for good.
        self._workers = ThreadPoolExecutor(working)
        self._trimmed_at = time.monotonic()

    def run(self, task: Callable[[], T]) -> T:
        if not self._admitted.acquire(blocking=False):
            raise InputError(BUSY)
        try:
            return self._workers.submit(task).result()
        finally:
            self._admitted.release()
            if time.monotonic() - self._trimmed_at > _TRIM_SECONDS:
                self._trimmed_at = time.monotonic()
                self._workers.submit(_return_free_memory)


def _return_free_memory() -> None:
    """glibc keeps what a busy minute freed, a tenth of the app's memory, until it is asked to give it back."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
