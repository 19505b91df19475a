"""What work tells its user on the way: how far it is, and how it took their input."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from captioning.core.errors import InputError


class Stopped(InputError):
    def __init__(self) -> None:
        super().__init__("Stopped.")


@dataclass
class Progress:
    """Whoever starts the work hands one in. The work writes to it, and any other thread may read it or ask to stop."""

    done: int = 0
    total: int = 0  # 0 while that is not known
    words: tuple[str, ...] | None = None  # what a slow model has written so far; None if no such model is asked
    wants_to_stop: bool = False

    def reach(self, done: int, total: int) -> None:
        self.done, self.total = done, total

    def stop_if_asked(self) -> None:
        if self.wants_to_stop:
            raise Stopped


Notify = Callable[[str], None]


class InputNotice(UserWarning):
    """A file was read, but something in it was guessed or passed over."""


def _warn(notice: str) -> None:
    warnings.warn(notice, InputNotice, stacklevel=3)


_listener: ContextVar[Callable[[str], None]] = ContextVar("listener", default=_warn)


def notify(notice: str) -> None:
    _listener.get()(notice)


@contextmanager
def notices_to(listener: Callable[[str], None]) -> Iterator[None]:
    """In this thread alone, and each notice once: one file may be read several times."""
    heard = set()

    def once(notice: str) -> None:
        if notice not in heard:
            heard.add(notice)
            listener(notice)

    token = _listener.set(once)
    try:
        yield
    finally:
        _listener.reset(token)
