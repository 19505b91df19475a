"""Makes the splits that a data set lacks. Training and scoring both use this, so they agree on what was held out."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from captioning.core.errors import InputError
from captioning.core.example import Example
from captioning.data.example import Dataset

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
