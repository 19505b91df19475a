"""Gives each example an id of its own, and finds the example that another file means by an id or a file name."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from captioning.core.errors import InputError
from captioning.core.example import Example

_LONGEST_TAIL = 3  # parts of a path, as in images/test/0.jpg


def with_unique_ids(examples: Sequence[Example]) -> list[Example]:
    """An id that two splits share gets its split in front, as "test/0.jpg". Any other clash gets a number."""
    distinct: dict[object, Example] = {}
    for example in examples:  # one example may be listed in two splits
        distinct.setdefault((example.id, example.pictures, example.captions), example)
    splits_of = defaultdict(set)
    for example in distinct.values():
        splits_of[example.id].add(example.split)

    uses: Counter[str] = Counter()
    unique = []
    for example in distinct.values():
        name = f"{example.split}/{example.id}" if example.split and len(splits_of[example.id]) > 1 else example.id
        uses[name] += 1
        name = name if uses[name] == 1 else f"{name} ({uses[name]})"
        unique.append(example if name == example.id else replace(example, id=name))
    return unique


def match_ids(keys: Iterable[str], examples: Sequence[Example], file_name: str) -> dict[str, int]:
    """For each key that names an example, that example's position.

    A key is an id, or else a picture's file name, with or without its folders and its ending.
    """
    by_id = {example.id: position for position, example in enumerate(examples)}
    keys = list(keys)
    by_name = {} if by_id.keys() >= set(keys) else _by_file_name(examples)
    matched: dict[str, int] = {}
    named_by: dict[int, str] = {}
    for key in keys:
        found = [by_id[key]] if key in by_id else sorted(by_name.get(key.replace("\\", "/").removeprefix("./"), ()))
        if len(found) > 1:
            first, second = (examples[position].id for position in found[:2])
            raise InputError(
                f"{file_name}: {key!r} could be {first} or {second}. Use those ids, or choose one split with --split."
            )
        if not found:
            continue
        position = matched[key] = found[0]
        if named_by.setdefault(position, key) != key:
            raise InputError(f"{file_name}: {named_by[position]!r} and {key!r} are one picture. Keep one prediction.")
    return matched


def _by_file_name(examples: Sequence[Example]) -> dict[str, set[int]]:
    by_name = defaultdict(set)
    for position, example in enumerate(examples):
        for path in (PurePosixPath(example.id), *example.pictures):
            tails = ["/".join(path.parts[-length:]) for length in range(1, _LONGEST_TAIL + 1)]
            for name in (*tails, path.stem, path.as_posix()):
                by_name[name].add(position)
    return by_name
