"""Which split an example is in: by a name, by a list or a folder, or else by being set aside here."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from captioning.core.errors import InputError
from captioning.core.example import Example
from captioning.data.reading import Dataset, Source, some_of

SHARDS = (".parquet", ".tar")
_SPLITS = {
    **dict.fromkeys(("train", "training", "restval"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing", "eval", "evaluation"), "test"),  # as Hugging Face has it
}


def split_name(written: str, where: str) -> str:
    """ "train", "val" or "test" for any usual spelling; "" stays ""."""
    name = written.strip().lower()
    if name and name not in _SPLITS:
        raise InputError(f"{where}: {written!r} is not a split. Use train, val or test.")
    return _SPLITS.get(name, "")


def split_of_folder(path: Path, root: Path) -> str:
    """The split that one of the folders between `root` and a picture is called by, or ""."""
    folders = path.parent.relative_to(root).parts if path.is_relative_to(root) else ()
    return next((_SPLITS[name.lower()] for name in folders if name.lower() in _SPLITS), "")


def split_in(file_name: str) -> str:
    """The split that a name like captions_val2014 tells, or ""."""
    return next((_SPLITS[word] for word in re.findall("[a-z]+", file_name.lower()) if word in _SPLITS), "")


def split_of_file(file: Path) -> str:
    """The Hub's numbered shards, as in train/0000.parquet, have it in their folder's name."""
    is_named_by_its_folder = file.stem.lower() == "metadata" or (file.stem.isdecimal() and file.suffix in SHARDS)
    return split_in(file.parent.resolve().name if is_named_by_its_folder else file.stem)


# ── Splits that lists or folders give ─────────────────────────────────────────────────────────────────────────────────

# Flickr8k's and Flickr30k's. The second are not Flickr8k's splits, though Entities brings them into its folder.
_SPLIT_LISTS = (re.compile(r"flickr.*\.(train|dev|test)images\.txt"), re.compile(r"(train|val|dev|test)\.txt"))


def with_named_splits(examples: Sequence[Example], source: Source) -> list[Example]:
    """Where the captions name none, lists beside them may, or else the pictures' folders."""
    if any(example.split for example in examples):
        return list(examples)
    listed = with_listed_splits(examples, source)
    if any(example.split for example in listed):
        return listed
    root = source.root
    splits = [split_of_folder(example.pictures[0], root) for example in examples]
    if len(set(splits) - {""}) < 2:
        return listed
    source.reading.record_choice("The splits are named by the pictures' folders.")
    return [replace(example, split=split) for example, split in zip(examples, splits, strict=True)]


def with_listed_splits(examples: Sequence[Example], source: Source) -> list[Example]:
    """A list gives file names, with or without their ending. A photo in two lists becomes two examples."""
    reading = source.reading
    lists = _split_lists(source.folders_near)
    splits = defaultdict(list)
    for file, split in lists.items():
        lines = reading.text(file, may_be_empty=True).split("\n")
        for name in dict.fromkeys(line.strip().removeprefix("./") for line in lines):
            splits[name].append(split)

    listed = [splits.get(example.id) or splits.get(example.id.rpartition(".")[0] or example.id) for example in examples]
    if lists:
        names = some_of([file.name for file in lists])
        reading.record_choice(f"Split lists: {names}. They name {sum(map(bool, listed))} of {len(examples)} examples.")
    return [
        replace(example, split=split)
        for example, its_splits in zip(examples, listed, strict=True)
        for split in its_splits or [example.split]
    ]


def _split_lists(folders: Sequence[Path]) -> dict[Path, str]:
    files = [sorted(folder.glob("*.[tT][xX][tT]")) for folder in folders]
    for pattern in _SPLIT_LISTS:
        for of_a_folder in files:
            matches = {file: pattern.fullmatch(file.name.lower()) for file in of_a_folder}
            if lists := {file: split_in(match[1]) for file, match in matches.items() if match}:
                return lists
    return {}


# ── Splits that a data set lacks ──────────────────────────────────────────────────────────────────────────────────────
# Training and scoring both make them here, so they agree on what was held out.

_HELD_OUT_PART = 20  # a twentieth for each


def missing_splits(dataset: Dataset) -> list[str]:
    """Data that names its training split is given no test split: its maker chose to have none."""
    present = {example.split for example in dataset.examples}
    wanted = ["val"] if "train" in present else ["val", "test"]
    return [name for name in wanted if name not in present]


def with_made_splits(dataset: Dataset) -> list[Example]:
    """Each example with a split. Examples that share a picture stay together."""
    if {"train", "val"} <= {example.split for example in dataset.examples}:
        return [example for example in dataset.examples if example.split]
    pool = [example for example in dataset.examples if example.split in ("", "train")]
    families = shuffled_families(pool)
    wanted = missing_splits(dataset)
    if len(families) <= len(wanted):
        raise InputError(f"{dataset.name}: too few separate examples to train on and still set some aside.")

    held_out = max(1, len(families) // _HELD_OUT_PART)
    names = [name for name in wanted for _ in range(held_out)]
    names += ["train"] * (len(families) - len(names))
    assigned = [replace(each, split=name) for family, name in zip(families, names, strict=True) for each in family]
    return assigned + [example for example in dataset.examples if example.split in ("val", "test")]


def shuffled_families(examples: Sequence[Example]) -> list[list[Example]]:
    """Examples that share a picture, in an order that follows from their ids alone."""
    families = sorted(_sharing_pictures(examples), key=lambda family: hashlib.sha256(family[0].id.encode()).digest())
    # Those without their pictures go last, so that they do not use up a held-out place.
    return sorted(families, key=lambda family: not all(path.is_file() for path in family[0].pictures))


def _sharing_pictures(examples: Sequence[Example]) -> list[list[Example]]:
    leaders: dict[Path, Path] = {}

    def leader(path: Path) -> Path:
        while leaders.setdefault(path, path) != path:
            leaders[path] = leaders[leaders[path]]
            path = leaders[path]
        return path

    for example in examples:
        leaders[leader(example.pictures[-1])] = leader(example.pictures[0])
    families = defaultdict(list)
    for example in examples:
        families[leader(example.pictures[0])].append(example)
    return list(families.values())
