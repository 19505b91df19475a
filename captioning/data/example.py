"""A data set's examples, and the names of its splits."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from captioning.core.errors import InputError
from captioning.core.example import Example
from captioning.data.read_log import ReadLog

_SPLITS = {
    **dict.fromkeys(("train", "training", "restval"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing", "eval", "evaluation"), "test"),  # as Hugging Face has it
}


@dataclass(frozen=True)
class Dataset:
    name: str
    layout: str
    examples: Sequence[Example]
    account: ReadLog = field(default_factory=ReadLog)

    @property
    def is_pairs(self) -> bool:
        return len(self.examples[0].pictures) == 2

    def split(self, name: str) -> list[Example]:
        """The examples of one split; "all" gives every one."""
        chosen = [example for example in self.examples if name in (example.split, "all")]
        if not chosen:
            present = sorted({example.split for example in self.examples} - {""})
            raise InputError(f"{self.name}: there is no {name!r} split. Choose from: {', '.join([*present, 'all'])}.")
        return chosen


def without_empty_captions(example: Example) -> Example:
    """A blank cell is no reference. Scored as one, it would lower CIDEr and shorten BLEU's reference length."""
    return example if all(example.captions) else replace(example, captions=tuple(filter(None, example.captions)))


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
