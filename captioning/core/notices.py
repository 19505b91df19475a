"""What a user should know of how their input was taken, although it is no error."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar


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
