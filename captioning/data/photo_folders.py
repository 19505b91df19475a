"""The reader of a folder of photos. Each may have its captions beside it, one a line: dog.txt or dog.jpg.txt."""

import re
from collections.abc import Iterable
from pathlib import Path

from captioning.core.errors import counted
from captioning.core.events import notify
from captioning.data.reading import NO_OPTIONS, ReadOptions, clean, read_text, record_choice

_NUMBERS = re.compile(r"[\d\s.e+-]+")  # a line of YOLO's labels, which lie in such files too


def sidecar_of(photo: Path) -> Path | None:
    names = (f"{start}{suffix}" for start in (photo.stem, photo.name) for suffix in (".txt", ".TXT"))
    return next(filter(Path.is_file, map(photo.with_name, names)), None)


def read_sidecars(photos: Iterable[Path], options: ReadOptions = NO_OPTIONS) -> dict[Path, tuple[str, ...]]:
    """For each photo that has such a file."""
    captions = {}
    for photo in photos:
        if file := sidecar_of(photo):
            text = read_text(file, options, may_be_empty=True)
            captions[photo] = tuple(filter(None, map(clean, text.split("\n"))))
    lines = [line for of_a_photo in captions.values() for line in of_a_photo]
    if lines and all(map(_NUMBERS.fullmatch, lines)):
        notify("The .txt files beside the photos hold only numbers, so they are not read as captions.")
        return {}
    if captions:
        files = counted(len(captions), "file")
        record_choice(f"Captions: each line of the .txt beside a photo; {len(lines)} in {files}.")
    return captions
