"""Finds the pictures that a caption file names."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from captioning.core.errors import InputError

SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff", ".heic", ".heif", ".avif"}
_USUAL_FOLDERS = ("", "images", "Images", "Flicker8k_Dataset", "flickr30k_images", "flickr30k-images")


def pictures_under(folder: Path) -> Iterator[Path]:
    """In name order, without hidden files and folders."""
    for parent, folders, names in os.walk(folder, followlinks=True):
        here = Path(parent).resolve()
        inside = (name for name in folders if not here.is_relative_to((here / name).resolve()))  # no circles
        folders[:] = sorted(name for name in inside if not name.startswith((".", "__MACOSX")))
        for name in sorted(names):
            if not name.startswith(".") and Path(name).suffix.lower() in SUFFIXES:
                yield Path(parent, name)


class PictureFinder:
    """Tries the path as written, then the usual folders, then the bare name anywhere below the root."""

    def __init__(self, caption_file: Path) -> None:
        self.file, folder = caption_file, caption_file.parent
        self.root = folder.parent if folder.name.lower() in ("annotations", "flickr8k_text") else folder

    def __call__(self, name: str) -> Path:
        """A picture that is nowhere keeps its written path, for the data check to list."""
        written = name.strip().replace("\\", "/")
        for candidate in (self.file.parent / written, *(self.root / usual / written for usual in _USUAL_FOLDERS)):
            if os.path.isfile(candidate):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
                return candidate
        found = self._by_name.get(_key(Path(written).name), [])
        found = [path for path in found if _key(path.as_posix()).endswith(_key(written))] or found
        if len(found) > 1 and len({path.read_bytes() for path in found}) > 1:
            raise InputError(f"{self.file.name}: {name} could be {found[0]} or {found[1]}. Give its folder too.")
        return found[0] if found else self.root / written

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        by_name = defaultdict(list)
        for path in pictures_under(self.root):
            by_name[_key(path.name)].append(path)
        return by_name


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
