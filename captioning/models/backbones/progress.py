"""How far each backbone's download or loading is, for whoever waits on it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from tqdm import tqdm


@dataclass
class Progress:
    backbone: str
    downloaded: int = 0  # bytes of the file that is being fetched
    size: int = 0  # 0 while nothing is


_under_way: dict[str, Progress] = {}
_of_this_thread: ContextVar[Progress | None] = ContextVar("progress", default=None)


def under_way() -> list[Progress]:
    return list(_under_way.copy().values())


@contextmanager
def loading(backbone: str) -> Iterator[None]:
    progress = _under_way[backbone] = Progress(backbone)
    token = _of_this_thread.set(progress)
    try:
        yield
    finally:
        _of_this_thread.reset(token)
        _under_way.pop(backbone, None)


class DownloadBar(tqdm):  # type: ignore[type-arg]
    """The terminal's progress bar, which also reports to `under_way`."""

    def __init__(self, *arguments: Any, name: str = "", **options: Any) -> None:
        super().__init__(*arguments, **options)  # the Hub's client adds a name, which tqdm would refuse
        self._progress = _of_this_thread.get()
        self._downloaded = options.get("initial", 0)  # tqdm counts nothing where it is not shown

    def update(self, n: float | None = 1) -> bool | None:
        self._downloaded += n or 0
        if self._progress and self.total:
            self._progress.downloaded = int(self._downloaded)
            self._progress.size = int(self.total) if self._downloaded < self.total else 0
        return super().update(n or 0)
