"""What the readers used of a data set, and what they left. The data check prints it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

_NAMED = 6  # items of one list


@dataclass
class ReadLog:
    files: dict[Path, None] = field(default_factory=dict)  # those that were read, in order
    choices: list[str] = field(default_factory=list)  # a sentence on each choice of columns, sheets or splits


_current: ContextVar[ReadLog | None] = ContextVar("account", default=None)


@contextmanager
def keeping_account() -> Iterator[ReadLog]:
    account = ReadLog()
    token = _current.set(account)
    try:
        yield account
    finally:
        _current.reset(token)


def record_file(path: Path) -> None:
    if account := _current.get():
        account.files[path] = None


def record_choice(sentence: str) -> None:
    if account := _current.get():
        account.choices.append(sentence)


def some_of(names: Sequence[str]) -> str:
    rest = len(names) - _NAMED
    return ", ".join(names[:_NAMED]) + (f" and {rest} more" if rest > 0 else "")
