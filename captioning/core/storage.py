"""Where things are kept on disk, and how to write them so that a crash damages nothing."""

import os
import shutil
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from captioning.core.errors import InputError

_PACKAGE = Path(__file__).parent.parent
# A wheel installs the repository's assets/ inside the package.
ASSETS = _PACKAGE / "assets" if (_PACKAGE / "assets").is_dir() else _PACKAGE.parent / "assets"


def cache_folder() -> Path:
    """Holds only what can be made again: rendered scenes and features."""
    if chosen := os.environ.get("CAPTION_LENS_CACHE"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "caption-lens"


def data_folder() -> Path:
    """Holds what cannot be made again: notes, and runs made from uploads."""
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share") / "caption-lens"


def format_of(db: sqlite3.Connection) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    return version


def require_whole(db: sqlite3.Connection, path: Path) -> None:
    """SQLite fills a last page that was cut short with zeros, and would go on to write beside them."""
    (pages,), (page_bytes,) = (db.execute(f"PRAGMA {name}").fetchone() for name in ("page_count", "page_size"))
    if (missing := pages * page_bytes - path.stat().st_size) > 0:
        raise sqlite3.DatabaseError(f"its last {missing:,} bytes are missing")


def link_or_copy(source: Path, target: Path) -> None:
    try:
        target.hardlink_to(source.resolve())
    except OSError:  # another drive, or one without links
        shutil.copyfile(source, target)


def check_format(found: object, newest: int, name: object) -> None:
    if type(found) is not int or found < 1:
        raise InputError(f"{name}: the file is damaged: {found!r} is not a format version.")
    if found > newest:
        raise InputError(f"{name}: saved in format {found}, but this Caption Lens reads up to {newest}. Upgrade it.")


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block succeeds.

    `durable=False` skips the flush to disk, for caches of many small files.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}.partial{path.suffix}")
    try:
        yield scratch
        if durable:
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
        scratch.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(scratch)):  # a full disk names no file
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        scratch.unlink(missing_ok=True)
