"""The readers of Flickr8k and Flickr30k: token files, and the phrases and boxes of Flickr30k Entities."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any

from defusedxml import ElementTree

from captioning.core.errors import InputError
from captioning.core.example import Example, Mention
from captioning.core.grid import Box
from captioning.core.tokens import tokenize
from captioning.data.pictures import find_pictures
from captioning.data.reading import PARQUET_SUFFIX, WORKBOOK_SUFFIXES, Found, Reading, Source, clean, expecting
from captioning.data.splits import with_listed_splits, with_named_splits

# Flickr8k-CN adds a language: a.jpg#zhc#0
_TOKEN_LINE = re.compile(r"\s*([^\t#]+\.\w+)(?:#[a-z]+)?#\d+(?:\s+(.*))?$")
_TITLE_LINES = 5  # how far down the first caption is looked for


def read_tokens(source: Source) -> Found | None:
    path, reading = source.path, source.reading
    if source.is_json or path.suffix.lower() in (PARQUET_SUFFIX, *WORKBOOK_SUFFIXES):
        return None
    lines = source.text.split("\n")
    if not any(map(_TOKEN_LINE.match, lines[:_TITLE_LINES])):
        return None
    captions = defaultdict(list)
    for number, line in enumerate(lines, 1):
        if match := _TOKEN_LINE.match(line):
            captions[match[1]].append((match[2] or "").strip())
        elif line.strip() and captions:  # before the first caption, it is a title
            raise InputError(f"{path.name}, line {number}: expected name.jpg#0, a tab and a caption.")
    if all("\t" in text for texts in captions.values() for text in texts):  # a stray tab is no column
        raise InputError(
            f"{path.name}: every line has a third column. Remove it, or add a header that names image and caption."
        )
    pictures = find_pictures(captions, path, reading)
    examples = [Example(name, (pictures[name],), tuple(map(clean, texts))) for name, texts in captions.items()]
    examples = with_mentions(examples, source.folders_near, reading)
    return "Flickr token file", with_named_splits(examples, source)


# ── Flickr30k Entities: as it is downloaded (Annotations/ and Sentences/), or as one entities.jsonl ───────────────────

PHRASE = re.compile(r"\[/EN#(\d+)/(\S+) ([^\]]*)\]")  # its chain, its kind and its words
_DECIMALS = 3  # of a box's edges: half a pixel of a Flickr photo


@dataclass(frozen=True)
class Entities:
    """Of one photo. Phrases that mean the same thing share a chain."""

    size: tuple[int, int] | None = None  # the original's width and height
    boxes: dict[str, list[Box]] = field(default_factory=dict)  # by chain
    sentences: Sequence[str] = ()  # with their phrases marked

    @property
    def captions(self) -> tuple[str, ...]:
        return tuple(clean(PHRASE.sub(r"\3", sentence)) for sentence in self.sentences)

    def mentions(self) -> Iterator[Mention]:
        for sentence, caption in zip(self.sentences, self.captions, strict=True):
            for phrase in PHRASE.finditer(sentence):
                start = len(tokenize(PHRASE.sub(r"\3", sentence[: phrase.start()])))
                if (boxes := self.boxes.get(phrase[1])) and (length := len(tokenize(phrase[3]))):
                    yield Mention(caption, start, start + length, tuple(boxes))


def _is_official_download(folder: Path) -> bool:
    return (folder / "Sentences").is_dir() and (folder / "Annotations").is_dir()


def entities_in(folders: Iterable[Path]) -> Path | None:
    """The first entities.jsonl, or else the first download, that lies in one of the folders or is one."""
    folders = list(folders)
    files = filter(Path.is_file, (folder / "entities.jsonl" for folder in folders))
    return next(files, None) or next(filter(_is_official_download, folders), None)


def read_entities(source: Path, names: Iterable[str], reading: Reading | None = None) -> dict[str, Entities]:
    """For those of the photos' file names that `source` knows."""
    reading = reading or Reading()
    numbers = {name: flickr_number(name) for name in names}
    if source.is_dir():
        known = {file.stem for file in (source / "Sentences").glob("*.txt")}
        return {name: _read_official(source, number, reading) for name, number in numbers.items() if number in known}
    with expecting("Entities", source):
        by_name = {photo["image"]: photo for photo in reading.json(source)}
        by_number = {number: photo for name, photo in by_name.items() if (number := flickr_number(name)).isdecimal()}
        found = {name: by_name.get(name) or by_number.get(number) for name, number in numbers.items()}
        return {name: _from_json(photo) for name, photo in found.items() if photo}


def read_entities_download(source: Source) -> Found | None:
    """As a data set by itself: its sentences are Flickr30k's captions."""
    folder, reading = source.path, source.reading
    if not _is_official_download(folder):
        return None
    files = sorted(file for file in (folder / "Sentences").glob("*.txt") if not file.name.startswith("."))
    photos = {f"{file.stem}.jpg": _read_official(folder, file.stem, reading) for file in files}
    pictures = find_pictures(photos, folder / "Sentences", reading)
    examples = [
        Example(name, (pictures[name],), photo.captions, mentions=tuple(photo.mentions()))
        for name, photo in photos.items()
    ]
    return "Flickr30k Entities", with_listed_splits(examples, source)


def flickr_number(name: str) -> str:
    """Entities' 1000268201 is Flickr8k's 1000268201_693b08cb0e.jpg."""
    return PurePosixPath(name).stem.partition("_")[0]


def _from_json(photo: dict[str, Any]) -> Entities:
    boxes = {chain: [(x0, y0, x1, y1) for x0, y0, x1, y1 in rows] for chain, rows in photo["boxes"].items()}
    size = (photo["size"][0], photo["size"][1]) if "size" in photo else None
    return Entities(size, boxes, list(map(clean, photo["sentences"])))


def _read_official(folder: Path, number: str, reading: Reading) -> Entities:
    lines = reading.text(folder / "Sentences" / f"{number}.txt").split("\n")
    sentences = list(filter(None, map(clean, lines)))
    file = folder / "Annotations" / f"{number}.xml"
    reading.record_file(file)
    try:
        annotation = ElementTree.parse(file).getroot()
    except (OSError, ValueError, ElementTree.ParseError) as error:
        raise InputError(f"{file}: it cannot be read ({getattr(error, 'strerror', error)}).") from None

    boxes = defaultdict(list)
    with expecting("Entities", file):
        width, height = (int(annotation.findtext(f"size/{side}")) for side in ("width", "height"))
        for thing in annotation.iterfind("object[bndbox]"):
            edges = {"xmin": width, "ymin": height, "xmax": width, "ymax": height}
            shares = (int(thing.findtext(f"bndbox/{edge}")) / side for edge, side in edges.items())
            left, top, right, bottom = (round(share, _DECIMALS) for share in shares)
            for chain in thing.iterfind("name"):  # one box may serve several
                boxes[chain.text.strip()].append((left, top, right, bottom))
    return Entities((width, height), dict(boxes), sentences)


def with_mentions(
    examples: Sequence[Example], folders: Sequence[Path], reading: Reading | None = None
) -> list[Example]:
    """Adds the phrases and boxes that lie in one of the folders."""
    reading = reading or Reading()
    source = entities_in(folders)
    if not source:
        return list(examples)
    found = read_entities(source, (example.id for example in examples), reading)
    reading.record_choice(f"Entities' boxes: for {len(found)} of {len(examples)} photos, from {source.resolve().name}.")
    return [replace(each, mentions=tuple(found[each.id].mentions())) if each.id in found else each for each in examples]
