"""Lets a slow model show its words as they come, and be stopped, by whoever started the work in this thread."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from captioning.core.errors import InputError


class Stopped(InputError):
    def __init__(self) -> None:
        super().__init__("Stopped.")


@dataclass
class Watcher:
    """The working thread writes `words`, and any other may set `wants_to_stop`."""

    words: tuple[str, ...] | None = None  # None until the work comes to a slow model
    wants_to_stop: bool = False


_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


@contextmanager
def watched(watcher: Watcher) -> Iterator[None]:
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def show_words(words: Sequence[str]) -> None:
    if watcher := _watcher.get():
        watcher.words = tuple(words)


def stop_if_asked() -> None:
    if (watcher := _watcher.get()) and watcher.wants_to_stop:
        raise Stopped
