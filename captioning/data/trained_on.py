"""Tells whether a model was trained on an example, from short checksums that its checkpoint keeps."""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from captioning.core.errors import InputError
from captioning.core.example import Example
from captioning.core.pictures import content_key
from captioning.data.pictures import is_telling_name, without_coco_prefix

GENERATED = "generated"  # stands for the whole training split of our scenes and edited pairs
_GENERATED_GROUPS = ("train-", "varied-")
_MARK_LENGTH = 10  # hex digits: among 100,000 training pictures, one stranger in ten million matches


def marks_of(examples: Iterable[Example]) -> list[str]:
    return sorted({mark for example in examples for side in _marks_by_picture(example) for mark in side})


def overlap_notice(name: str, marks: Collection[str], examples: Sequence[Example]) -> str | None:
    if not marks:
        return None
    overlap = sum(_was_trained_on(example, marks) for example in examples)
    if not overlap:
        return None
    return (
        f"{name} was trained on {overlap} of these {len(examples)} cases, going by their pictures' content or names, "
        "so its scores here are not those of held-out data. --unseen leaves them out."
    )


def unseen_among(examples: Iterable[Example], marks: Collection[str]) -> Iterator[Example]:
    """Lazily, since it reads each picture's file."""
    if not marks:
        raise InputError(
            "--unseen needs a model that records what it was trained on, as our checkpoints do, and none here does. "
            "Leave it out, and choose held-out data with --split."
        )
    return (example for example in examples if not _was_trained_on(example, marks))


def _was_trained_on(example: Example, marks: Collection[str]) -> bool:
    """A pair counts when both of its pictures do."""
    return all(any(mark in marks for mark in of_a_picture) for of_a_picture in _marks_by_picture(example))


def _marks_by_picture(example: Example) -> list[list[str]]:
    if example.group.startswith(_GENERATED_GROUPS):
        return [[GENERATED]]
    return [list(_marks(path)) for path in example.pictures]


def _marks(path: Path) -> Iterator[str]:
    if is_telling_name(path.stem):  # which finds a resized copy too
        name = without_coco_prefix(path.stem)
        yield hashlib.sha256(name.encode(errors="replace")).hexdigest()[:_MARK_LENGTH]
    with suppress(OSError):  # whoever reads the picture reports it
        yield content_key(path)[:_MARK_LENGTH]
