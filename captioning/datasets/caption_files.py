"""Finds the files in a folder that hold its captions, and those that were not read."""

import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path, PurePosixPath

from captioning.core.errors import InputError
from captioning.datasets.example import split_in
from captioning.datasets.pictures import SUFFIXES

_TABLES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".parquet", ".xlsx")
_MIGHT_HOLD_CAPTIONS = (
    *_TABLES,
    ".txt",
    ".token",
    ".caption",
    ".xls",
    ".xlsm",
    ".ods",
    ".arrow",
    ".tar",
    ".zip",
    ".gz",
)
_DEPTH = 2  # of folders below the data set's own

# In lower case. The first group with a match gives a folder's caption files.
_PATTERNS = (
    ("levircccaptions.json",),
    ("dataset_*.json",),
    tuple(
        f"{'*/' * depth}metadata{suffix}" for depth in range(_DEPTH + 1) for suffix in (".jsonl", ".csv", ".parquet")
    ),
    ("flickr8k.token.txt", "*_text/flickr8k.token.txt"),  # its download also has the same captions as lemmas
    ("*.token.txt", "*.token", "*_text/*.token.txt", "flickr*.caption.txt"),
    ("captions_*.json", "annotations/captions_*.json"),
    ("annotations/train.json", "annotations/val.json", "annotations/test.json"),
    ("captions.txt", "results.csv", "*_images/results.csv"),
    tuple(f"*{suffix}" for suffix in _TABLES if suffix not in (".parquet", ".xlsx")),
    ("*.parquet", "*.xlsx"),  # beside a table in text, these are taken for its source or its copy
    (*(f"annotations/*{suffix}" for suffix in _TABLES), "data/*.parquet"),
)
_NEVER_CAPTIONS = (
    "instances_*",
    "person_keypoints_*",
    "entities.jsonl",
    "dataset_info*.json",  # these two are Hugging Face's
    "dataset_dict.json",
    "[0-9]*_stats.json",  # and these are img2dataset's, whose captions also lie beside its photos
    "[0-9][0-9][0-9][0-9][0-9].parquet",
)


def caption_files(folder: Path) -> list[Path]:
    """Several are read together only if each is named after a split."""
    candidates = {file: PurePosixPath("/", file.relative_to(folder).as_posix().lower()) for file in _files_in(folder)}
    for patterns in _PATTERNS:
        matching = (file for file, name in candidates.items() if any(name.match(f"/{each}") for each in patterns))
        files = [file for file in matching if not any(map(candidates[file].match, _NEVER_CAPTIONS))]
        if len(files) > 1 and not all(map(split_of_file, files)):
            names = ", ".join(str(file.relative_to(folder)) for file in files)
            raise InputError(f"{folder}: several files could hold the captions ({names}). Name the one you mean.")
        if files:
            return files
    return []


def split_of_file(file: Path) -> str:
    return split_in(file.resolve().parent.name if file.stem.lower() == "metadata" else file.stem)


def unread_files(folder: Path, read: Collection[Path]) -> list[str]:
    """Those near the top that could hold captions or splits, by their paths from the folder."""
    files = (file for file in _files_in(folder, with_sidecars=True) if file not in read)
    return [file.relative_to(folder).as_posix() for file in files]


def _files_in(folder: Path, *, with_sidecars: bool = False) -> list[Path]:
    files = []
    for parent, names in _listings(folder, _DEPTH):
        parts = [os.path.splitext(name) for name in names]  # noqa: PTH122 (a folder may hold 100,000 photos)
        of_pictures = set() if with_sidecars else {stem for stem, suffix in parts if suffix.lower() in SUFFIXES}
        of_text = [stem + suffix for stem, suffix in parts if suffix.lower() in _MIGHT_HOLD_CAPTIONS]
        files += [parent / name for name in of_text if not _is_sidecar(name, of_pictures)]
    return sorted(files)


def _is_sidecar(name: str, picture_stems: Collection[str]) -> bool:
    stem, _, suffix = name.rpartition(".")
    return suffix.lower() in ("txt", "json") and stem in picture_stems


def _listings(folder: Path, depth: int) -> Iterator[tuple[Path, Sequence[str]]]:
    """Each folder with its files' names, without hidden ones and the lock files of office programs."""
    for parent, folders, names in os.walk(folder, followlinks=True):
        is_deepest = len(Path(parent).relative_to(folder).parts) == depth
        folders[:] = [] if is_deepest else [name for name in folders if not name.startswith((".", "__MACOSX"))]
        yield Path(parent), [name for name in names if not name.startswith((".", "~"))]
