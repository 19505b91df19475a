"""Tells whether a model was trained on an example, from short checksums that its checkpoint keeps."""

import hashlib
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from captioning.core.pictures import content_key
from captioning.datasets.example import Example

GENERATED = "generated"  # stands for the whole training split of our scenes and edited pairs
_GENERATED_GROUPS = ("train-", "varied-")
_MARK_LENGTH = 10  # hex digits: among 100,000 training pictures, one stranger in ten million matches
_TELLING_DIGITS = 8  # a name with so many, as in Flickr and COCO, finds a resized copy too; "3.jpg" does not
_COCO_PREFIX = re.compile(r"^COCO_[a-z]+\d{4}_")  # its later editions leave this out


def marks_of(examples: Iterable[Example]) -> list[str]:
    return sorted({mark for example in examples for side in _marks_by_picture(example) for mark in side})


def overlap_notice(name: str, marks: Collection[str], examples: Sequence[Example]) -> str | None:
    """A pair counts when both of its pictures do."""
    if not marks:
        return None
    seen = sum(all(any(mark in marks for mark in side) for side in _marks_by_picture(each)) for each in examples)
    if not seen:
        return None
    return (
        f"{name} was trained on {seen} of these {len(examples)} cases, going by their pictures' content or names, "
        "so its scores here are not those of held-out data. --split test leaves them out."
    )


def _marks_by_picture(example: Example) -> list[list[str]]:
    if example.group.startswith(_GENERATED_GROUPS):
        return [[GENERATED]]
    return [list(_marks(path)) for path in example.pictures]


def _marks(path: Path) -> Iterator[str]:
    name = _COCO_PREFIX.sub("", path.stem)
    if sum(letter.isdigit() for letter in name) >= _TELLING_DIGITS:
        yield hashlib.sha256(name.encode(errors="replace")).hexdigest()[:_MARK_LENGTH]
    with suppress(OSError):  # whoever reads the picture reports it
        yield content_key(path)[:_MARK_LENGTH]
