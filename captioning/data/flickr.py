"""Flickr8k and Flickr30k: token files, and the split lists and Entities boxes that lie near them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from captioning.core.errors import InputError
from captioning.core.example import Example
from captioning.data.entities import entities_in, read_entities
from captioning.data.example import split_in
from captioning.data.options import NO_OPTIONS, ReadOptions
from captioning.data.pictures import find_pictures
from captioning.data.read_log import record_choice, some_of
from captioning.data.text import clean, read_text

TOKEN_LINE = re.compile(r"\s*([^\t#]+\.\w+)(?:#[a-z]+)?#\d+(?:\s+(.*))?$")  # Flickr8k-CN adds a language: a.jpg#zhc#0
# Flickr8k's and Flickr30k's. The second are not Flickr8k's splits, though Entities brings them into its folder.
_SPLIT_LISTS = (re.compile(r"flickr.*\.(train|dev|test)images\.txt"), re.compile(r"(train|val|dev|test)\.txt"))


def read_tokens(path: Path, options: ReadOptions) -> list[Example]:
    captions = defaultdict(list)
    for number, line in enumerate(read_text(path, options).split("\n"), 1):
        if match := TOKEN_LINE.match(line):
            captions[match[1]].append((match[2] or "").strip())
        elif line.strip() and captions:  # before the first caption, it is a title
            raise InputError(f"{path.name}, line {number}: expected name.jpg#0, a tab and a caption.")
    if all("\t" in text for texts in captions.values() for text in texts):  # a stray tab is no column
        raise InputError(
            f"{path.name}: every line has a third column. Remove it, or add a header that names image and caption."
        )
    pictures = find_pictures(captions, path)
    return [Example(name, (pictures[name],), tuple(map(clean, texts))) for name, texts in captions.items()]


def with_mentions(
    examples: Sequence[Example], folders: Sequence[Path], options: ReadOptions = NO_OPTIONS
) -> list[Example]:
    source = entities_in(folders)
    found = read_entities(source, (example.id for example in examples), options) if source else {}
    if source:
        record_choice(f"Entities' boxes: for {len(found)} of {len(examples)} photos, from {source.resolve().name}.")
    return [replace(each, mentions=tuple(found[each.id].mentions())) if each.id in found else each for each in examples]


def with_listed_splits(examples: Sequence[Example], folders: Sequence[Path], options: ReadOptions) -> list[Example]:
    """A list gives file names, with or without their ending. A photo in two lists becomes two examples."""
    lists = _split_lists(folders)
    splits = defaultdict(list)
    for file, split in lists.items():
        lines = read_text(file, options, may_be_empty=True).split("\n")
        for name in dict.fromkeys(line.strip().removeprefix("./") for line in lines):
            splits[name].append(split)

    listed = [splits.get(example.id) or splits.get(example.id.rpartition(".")[0] or example.id) for example in examples]
    if lists:
        names = some_of([file.name for file in lists])
        record_choice(f"Split lists: {names}. They name {sum(map(bool, listed))} of {len(examples)} examples.")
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
