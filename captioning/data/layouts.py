"""Opens a data set by offering it to the reader of each layout in turn.

A reader is a function of a `Source`. It returns None if the source is not in its layout, and otherwise the layout's
name and the examples. To add one, write that function and list it in `READERS`.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from captioning.core.errors import InputError
from captioning.core.events import Notify, notify
from captioning.data.caption_files import caption_files
from captioning.data.coco import read_coco, read_karpathy
from captioning.data.flickr import read_entities_download, read_tokens
from captioning.data.instances import with_instances
from captioning.data.manifest import GENERATED_LAYOUT, read_generated
from captioning.data.pairs import read_clevr_change, read_levir, read_spot_the_diff
from captioning.data.photo_folders import read_photo_folder
from captioning.data.pictures import SUFFIXES
from captioning.data.reading import NO_OPTIONS, Dataset, Found, Reading, ReadOptions, Source
from captioning.data.tables import read_captions_by_name, read_shard, read_table


def open_dataset(path: Path, options: ReadOptions = NO_OPTIONS, notify: Notify = notify) -> Dataset:
    """Read a folder or a caption file in any layout of docs/data.md. A folder of bare photos has no captions."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder.")
    if path.is_file() and path.suffix.lower() in SUFFIXES:
        raise InputError(f"{path.name}: this is one picture. Name its folder, or a file of captions.")
    reading = Reading(options, notify)
    layout, examples = _read(Source(path, path if path.is_dir() else path.parent, reading))
    if not examples:
        raise InputError(f"{path}: no captions or pictures were found there.")
    if len({len(example.pictures) for example in examples}) > 1:
        raise InputError(f"{path}: some files list single photos and some pairs. Keep one kind in a folder.")
    return Dataset(path.resolve().name, layout, examples, reading.log)


def _read(source: Source) -> Found:
    layout, examples = next(found for reader in READERS if (found := reader(source)))
    are_photos = bool(examples) and len(examples[0].pictures) == 1
    if are_photos and not source.path.is_dir() and layout != GENERATED_LAYOUT:
        examples = with_instances(examples, source.path, source.reading)
    return layout, examples


def _read_caption_files(source: Source) -> Found | None:
    """A folder is read through the files in it that hold captions, if it has any."""
    files = caption_files(source.path, source.reading.options) if source.path.is_dir() else []
    if not files:
        return None
    layouts, parts = zip(*(_read(replace(source, path=file)) for file in files), strict=True)
    return layouts[0], [example for part in parts for example in part]


# The first reader that takes a source reads it, so the particular stands before the general.
READERS: list[Callable[[Source], Found | None]] = [
    read_clevr_change,
    _read_caption_files,
    read_entities_download,
    read_photo_folder,  # takes any folder
    read_shard,
    read_coco,
    read_levir,
    read_karpathy,
    read_spot_the_diff,
    read_generated,
    read_captions_by_name,
    read_tokens,
    read_table,  # takes any file
]
