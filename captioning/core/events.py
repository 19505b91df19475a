"""What work tells its user on the way: how far it is, and how it took their input."""

import warnings
from collections.abc import Callable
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


def notify(notice: str) -> None:
    """A warning, which the command line prints as a note. The page hands the readers a `Notify` of its own."""
    warnings.warn(notice, InputNotice, stacklevel=2)
