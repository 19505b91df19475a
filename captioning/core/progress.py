"""Lets long work say how far it is, to whoever in the same thread cares to listen."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[int, int], object]  # is given the steps that are done, and the steps in all

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def report_progress(done: int, total: int) -> None:
    if listener := _listener.get():
        listener(done, total)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
