"""Finds the files in a folder that hold its captions, by name and by content, and those that were not read."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from enum import Enum, auto
from pathlib import Path, PurePosixPath

from captioning.core.errors import InputError
from captioning.data.pictures import SUFFIXES, pictures_under
from captioning.data.reading import JSON_SUFFIXES, NO_OPTIONS, Reading, ReadOptions, parse_json
from captioning.data.splits import SHARDS, split_of_file
from captioning.data.table_files import column_key
from captioning.data.tables import role_of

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
_ONLY_OF_PREDICTIONS = {"probabilities", "spatial", "changed"}
_OF_EVALUATION_TOOLS = ("answer_id", "filtered_resps")  # keys that LLaVA's scripts and lmms-eval write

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
    tuple(f"data/{split}.json{lines}" for split in ("train", "val", "valid", "test") for lines in ("", "l")),
)
# Shards hold their own pictures, so these count only in a folder that has none.
_PATTERNS_OF_SHARDS = (("*/*.parquet",), ("*/*/*.parquet",), ("*.tar",), ("*/*.tar",))
_NEVER_CAPTIONS = (
    "instances_*",  # spares reading a large file to learn so
    "person_keypoints_*",
    "entities.jsonl",
    "dataset_info*.json",  # these two are Hugging Face's
    "dataset_dict.json",
    "[0-9]*_stats.json",  # and these are img2dataset's, whose captions also lie beside its photos
    "[0-9][0-9][0-9][0-9][0-9].parquet",
)


class Content(Enum):
    INSTANCES = auto()
    PREDICTIONS = auto()
    OTHER = auto()  # which may be captions


def content_of(file: Path, options: ReadOptions = NO_OPTIONS) -> Content:
    """A file that cannot be read is OTHER, so that whoever takes it for captions reports the cause."""
    if file.suffix.lower() not in JSON_SUFFIXES:
        return Content.OTHER
    try:
        text = Reading(options, notify=lambda _: None).text(file)  # a look at a file is no use of it
        if any(f'"{key}":' in text for key in _OF_EVALUATION_TOOLS):
            return Content.PREDICTIONS
        content = parse_json(text, file) if '"image_id"' in text or '"categories"' in text else None
    except InputError:
        return Content.OTHER
    if holds_instances(content):
        return Content.INSTANCES
    return Content.PREDICTIONS if _holds_predictions(content) else Content.OTHER


def holds_instances(content: object) -> bool:
    if not (isinstance(content, dict) and "categories" in content and isinstance(content.get("annotations"), list)):
        return False
    entries = [entry for entry in content["annotations"] if isinstance(entry, dict)]
    return bool(content["categories"]) and all("category_id" in entry and "caption" not in entry for entry in entries)


def _holds_predictions(content: object) -> bool:
    """COCO's results name no file, and give each image one caption. References give most images several."""
    if not (isinstance(content, list) and content and all(isinstance(entry, dict) for entry in content)):
        return False
    first = content[0]
    if "image_id" not in first:
        return False
    if not _ONLY_OF_PREDICTIONS.isdisjoint(first):
        return True
    roles = {name: role_of(column_key(name), {}) for name in first}
    if not {"image", "before", "after"}.isdisjoint(roles.values()):
        return False
    caption_keys = [name for name, role in roles.items() if role == "caption"]
    if any(isinstance(first[key], list) for key in caption_keys):
        return False
    captions = {(str(entry.get("image_id")), str([entry.get(key) for key in caption_keys])) for entry in content}
    return len(captions) == len({image for image, _ in captions})


def json_files_beside(caption_file: Path) -> list[Path]:
    """Without those that belong to one picture, and without COCO's keypoints, which label only people."""
    files = _files_in(caption_file.parent, depth=0)
    others = [file for file in files if file.suffix.lower() == ".json" and file.name != caption_file.name]
    return [file for file in others if not file.name.startswith("person_keypoints_")]


def caption_files(folder: Path, options: ReadOptions) -> list[Path]:
    candidates = {file: PurePosixPath("/", file.relative_to(folder).as_posix().lower()) for file in _files_in(folder)}
    has_pictures = any(pictures_under(folder))
    for patterns in _PATTERNS if has_pictures else (*_PATTERNS, *_PATTERNS_OF_SHARDS):
        matching = (file for file, name in candidates.items() if any(name.match(f"/{each}") for each in patterns))
        files = [file for file in matching if not any(map(candidates[file].match, _NEVER_CAPTIONS))]
        files = [file for file in files if content_of(file, options) is Content.OTHER]
        if len(files) > 1 and not _belong_together(files):
            names = ", ".join(str(file.relative_to(folder)) for file in files)
            raise InputError(f"{folder}: several files could hold the captions ({names}). Name the one you mean.")
        if files:
            return files
    return []


def _belong_together(files: Sequence[Path]) -> bool:
    """If each is named after a split, or they are numbered shards. Two of the Hub's configurations do not."""
    if not all(file.suffix.lower() in SHARDS for file in files):
        return all(map(split_of_file, files))
    families = {(split_of_file(file), file.parent, re.sub(r"\d+", "", file.name)) for file in files}
    is_one_for_each_split = len(families) == len({split for split, *_ in families})
    in_one_folder = len({file.parent for file in files}) == 1
    return len(families) == 1 or (all(map(split_of_file, files)) and (is_one_for_each_split or in_one_folder))


def unread_files(folder: Path, read: Collection[Path]) -> list[str]:
    """Those near the top that could hold captions or splits, by their paths from the folder."""
    files = (file for file in _files_in(folder, with_sidecars=True) if file not in read)
    return [file.relative_to(folder).as_posix() for file in files]


def _files_in(folder: Path, *, depth: int = _DEPTH, with_sidecars: bool = False) -> list[Path]:
    files = []
    for parent, names in _listings(folder, depth):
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
