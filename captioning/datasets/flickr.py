"""Flickr8k and Flickr30k: token files, their split lists, and the Entities boxes."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from captioning.core.errors import InputError
from captioning.core.tokens import tokenize
from captioning.datasets.example import Example, Mention
from captioning.datasets.pictures import PictureFinder
from captioning.datasets.text import clean, expecting, read_json, read_text

TOKEN_LINE = re.compile(r"\s*([^\t#]+\.\w+)#\d+(?:\s+(.*))?$")
PHRASE = re.compile(r"\[/EN#(\d+)/(\S+) ([^\]]*)\]")
_LISTS = {"train": "train", "dev": "val", "test": "test"}


def read_tokens(path: Path) -> list[Example]:
    captions = defaultdict(list)
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if match := TOKEN_LINE.match(line):
            captions[match[1]].append(clean(match[2]))
        elif line.strip() and captions:  # before the first caption, it is a title
            raise InputError(f"{path.name}, line {number}: expected name.jpg#0, a tab and a caption.")
    find = PictureFinder(path)
    return [Example(name, (find(name),), tuple(texts)) for name, texts in captions.items()]


def with_flickr_extras(examples: list[Example], folder: Path) -> list[Example]:
    """Adds the splits and boxes that lie beside the captions. A photo in two lists becomes two examples."""
    splits = defaultdict(list)
    for listed, split in _LISTS.items():
        for file in folder.glob(f"Flickr*.{listed}Images.txt"):
            for name in dict.fromkeys(read_text(file).split()):
                splits[name].append(split)
    entities = folder / "entities.jsonl"
    mentions = {}
    if entities.is_file():
        with expecting("Entities", entities):
            mentions = {photo["image"]: tuple(_mentions(photo)) for photo in read_json(entities)}
    return [
        replace(example, split=split, mentions=mentions.get(example.id, ()))
        for example in examples
        for split in splits.get(example.id, [example.split])
    ]


def _mentions(photo: dict[str, Any]) -> Iterator[Mention]:
    for sentence in photo["sentences"]:
        caption = clean(PHRASE.sub(r"\3", sentence))
        for phrase in PHRASE.finditer(sentence):
            start = len(tokenize(PHRASE.sub(r"\3", sentence[: phrase.start()])))
            if (boxes := photo["boxes"].get(phrase[1])) and (length := len(tokenize(phrase[3]))):
                yield Mention(caption, start, start + length, tuple((x0, y0, x1, y1) for x0, y0, x1, y1 in boxes))
