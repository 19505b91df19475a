"""Where a request waits for its turn, and what it is handed when that comes.

Each queue is a small pool of threads. Gradio's own queue serves the API routes, but cannot serve the page: it has one
bound for all its groups, and picks a group by the function, whereas here the model that is asked decides.
"""

import asyncio
import ctypes
import sys
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial, wraps
from typing import Annotated, Any, Literal, TypeVar

from fastapi import Depends, Header, Request
from fastapi.concurrency import run_in_threadpool

from captioning.core.captioner import Captioner
from captioning.core.errors import InputError
from captioning.core.events import Progress
from captioning.server.registry import Registry, start_loading

T = TypeVar("T")
QueueName = Literal["models", "uploads", "stored", "looking", "searching"]

WORKING = 2  # each may hold a decoded 120-megapixel photo
WAITING = 30
# How many requests work and how many wait. Queues share nothing, so long work in one never holds up another.
SIZES: dict[QueueName, tuple[int, int]] = {
    "models": (WORKING, WAITING),
    "uploads": (1, 4),  # runs made from them
    "stored": (WORKING, WAITING),  # lists and stored cases, which need no model
    "looking": (1, 8),  # checks against the picture
    "searching": (WORKING, 8),  # for findings
}
_SIZE_FOR_A_SLOW_MODEL = (1, 8)
BUSY = "The queue is full: too many people are asking at once. Try again in a moment."
_TRIM_SECONDS = 10
_LONGEST_NAME = 64  # of a job or a visitor


class _Queue:
    def __init__(self, working: int, waiting: int) -> None:
        self.places = threading.Semaphore(working + waiting)
        # Not FastAPI's forty threads: each thread that runs a model keeps tens of megabytes of buffers for good.
        self.workers = ThreadPoolExecutor(working)


class Queues:
    def __init__(self) -> None:
        self._shared = {name: _Queue(*size) for name, size in SIZES.items()}
        self._of_slow_models: dict[str, _Queue] = {}
        self._places_while_loading = threading.Semaphore(WAITING)
        self._trimmed_at = time.monotonic()

    async def run(self, name: QueueName, models: Sequence[Captioner], progress: Progress, work: Callable[[], T]) -> T:
        """It first waits for the models' backbones, without a thread. A slow model has a queue of its own."""
        for loading in filter(None, map(start_loading, models)):
            if not loading.done():
                with _taking_a_place(self._places_while_loading):
                    await asyncio.wrap_future(loading)

        queue = self._shared[name]
        if slow := next((model for model in models if model.info.is_slow), None):
            queue = self._of_slow_models.setdefault(slow.name, _Queue(*_SIZE_FOR_A_SLOW_MODEL))
            progress.words = ()  # the page offers to stop it from now on, while it waits too

        def unless_stopped() -> T:
            progress.stop_if_asked()
            return work()

        with _taking_a_place(queue.places):
            result = await asyncio.wrap_future(queue.workers.submit(unless_stopped))
        if time.monotonic() - self._trimmed_at > _TRIM_SECONDS:
            self._trimmed_at = time.monotonic()
            queue.workers.submit(_return_free_memory)
        return result


@contextmanager
def _taking_a_place(places: threading.Semaphore) -> Iterator[None]:
    if not places.acquire(blocking=False):
        raise InputError(BUSY)
    try:
        yield
    finally:
        places.release()


def _return_free_memory() -> None:
    """glibc keeps what a busy minute freed, a tenth of the app's memory, until it is asked to give it back."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


@dataclass(frozen=True)
class Job:
    """One request of the page, with what its handler may use."""

    registry: Registry
    queues: Queues
    progress: Progress
    visitor: str


# The browser makes up both names at random, so no one else can guess them.
_Name = Annotated[str, Header(max_length=_LONGEST_NAME)]


async def _job(http: Request, x_job: _Name = "", x_visitor: _Name = "") -> AsyncIterator[Job]:
    """While the request lasts, the page can ask after it by its job's name, or stop it."""
    registry: Registry = http.state.registry
    registry.jobs[x_job] = progress = Progress()
    try:
        yield Job(registry, http.state.queues, progress, x_visitor)
    finally:
        registry.jobs.pop(x_job, None)


CurrentJob = Annotated[Job, Depends(_job)]
Handler = Callable[[Any, Job], T]
ModelsNeeded = Callable[[Registry, Any], Sequence[Captioner]]  # by a request


def queued(name: QueueName, needs: ModelsNeeded | None = None) -> Callable[[Handler[T]], Handler[Awaitable[T]]]:
    """Makes a handler wait in that queue, and for the models that it `needs`."""

    def decorate(handler: Handler[T]) -> Handler[Awaitable[T]]:
        @wraps(handler)  # FastAPI reads the handler's own types
        async def in_its_turn(request: Any, job: Job) -> T:
            models = await run_in_threadpool(needs, job.registry, request) if needs else []
            return await job.queues.run(name, models, job.progress, partial(handler, request, job))

        return in_its_turn

    return decorate
