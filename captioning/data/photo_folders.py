"""The reader of a folder of photos. Each may have its captions beside it, one a line: dog.txt or dog.jpg.txt."""

import re
from collections.abc import Iterable
from pathlib import Path

from captioning.core.errors import counted
from captioning.core.example import Example
from captioning.data.caption_files import unread_files
from captioning.data.pictures import pictures_under
from captioning.data.reading import Found, Reading, Source, clean, some_of
from captioning.data.splits import with_named_splits

_PAIR_FOLDERS = {"before", "after"}
_NUMBERS = re.compile(r"[\d\s.e+-]+")  # a line of YOLO's labels, which lie in such files too


def read_photo_folder(source: Source) -> Found | None:
    folder, reading = source.path, source.reading
    if not folder.is_dir():
        return None
    photos = list(pictures_under(folder))
    if {photo.parent.name.lower() for photo in photos} == _PAIR_FOLDERS:
        reading.notify(
            f"{folder}: read as single photos. To pair them, add a table with the columns before, after and caption."
        )
    captions = read_sidecars(photos, reading)
    examples = [Example(photo.relative_to(folder).as_posix(), (photo,), captions.get(photo, ())) for photo in photos]
    if captions:
        return "a .txt beside each photo", with_named_splits(examples, source)
    if unread := unread_files(folder, reading.log.files):
        reading.notify(
            f"{folder}: no captions were read. Passed over: {some_of(unread)}. If one holds them, name that file."
        )
    return "photos", examples


def sidecar_of(photo: Path) -> Path | None:
    names = (f"{start}{suffix}" for start in (photo.stem, photo.name) for suffix in (".txt", ".TXT"))
    return next(filter(Path.is_file, map(photo.with_name, names)), None)


def read_sidecars(photos: Iterable[Path], reading: Reading) -> dict[Path, tuple[str, ...]]:
    """For each photo that has such a file."""
    captions = {}
    for photo in photos:
        if file := sidecar_of(photo):
            text = reading.text(file, may_be_empty=True)
            captions[photo] = tuple(filter(None, map(clean, text.split("\n"))))
    lines = [line for of_a_photo in captions.values() for line in of_a_photo]
    if lines and all(map(_NUMBERS.fullmatch, lines)):
        reading.notify("The .txt files beside the photos hold only numbers, so they are not read as captions.")
        return {}
    if captions:
        files = counted(len(captions), "file")
        reading.record_choice(f"Captions: each line of the .txt beside a photo; {len(lines)} in {files}.")
    return captions
