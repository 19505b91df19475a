"""Claims whose truth is known, for calibrating and auditing the judge by the picture. docs/judge.md names the files."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from captioning.core.english.attributes import MEANINGS, SHADES_AND_HUES, agreement
from captioning.core.english.phrases import parse
from captioning.core.errors import InputError
from captioning.core.example import Example
from captioning.core.tokens import tokenize
from captioning.data.layouts import open_dataset
from captioning.data.reading import Reading
from captioning.judges.audit import absent_classes, named_labels, with_name_at
from captioning.judges.chair import noun_for
from captioning.judges.picture.claims import MOST_COUNTED, Claim, claims_of, looked_for

_FIELDS = {
    "real-captions": ("mentions", "hallucinated"),
    "repope": ("question", "answer"),
    "sugarcrepe": ("kind", "true", "false"),
    "flickr8k-expert": ("caption", "ratings"),
}
FILES = tuple(_FIELDS)  # each a .jsonl
_USUAL_COMPANIONS = 3  # a swap takes one of so many absent classes, as POPE's hardest questions do
_COLORS = ("black", "white", "red", "orange", "yellow", "green", "blue", "purple", "pink", "brown")
_OFF_CENTRE = 0.15  # of the picture's width, for a thing to be clearly on one side

Row = dict[str, Any]


class Known(NamedTuple):
    photo: Path
    claim: Claim
    is_true: bool
    times: int = 1  # in how many captions it is made


class Swap(NamedTuple):
    photo: Path
    caption: str
    positions: range  # of the absent thing's name


def holds_trials(folder: Path) -> bool:
    return any((folder / f"{name}.jsonl").is_file() for name in FILES)


class Trials:
    """Of one half of the photos. RePOPE's and Flickr8k-Expert's are all kept out of calibration."""

    def __init__(self, folder: Path, *, for_calibration: bool, seed: int = 0, limit: int | None = None) -> None:
        """`limit` keeps so many photos of each file."""
        self._seed = seed
        rows = {name: _rows(folder / f"{name}.jsonl") for name in FILES}
        kept_out = {row["image"].name for name in ("repope", "flickr8k-expert") for row in rows[name]}

        def is_wanted(photo: Path) -> bool:
            is_even = hashlib.sha256(photo.name.encode()).digest()[0] % 2 == 0
            return (is_even and photo.name not in kept_out) == for_calibration

        self.rows: dict[str, list[Row]] = {}
        for name, every in rows.items():
            photos = set([photo for photo in dict.fromkeys(row["image"] for row in every) if is_wanted(photo)][:limit])
            self.rows[name] = [row for row in every if row["image"] in photos]

    def mentions(self) -> list[Known]:
        """Each word for a thing that real models used of a photo, once."""
        times: Counter[tuple[Path, str, bool]] = Counter()
        for row in self.rows["real-captions"]:
            times.update({(row["image"], each[0], each not in row["hallucinated"]) for each in row["mentions"]})
        return [Known(photo, _thing(word), is_true, count) for (photo, word, is_true), count in sorted(times.items())]

    def questions(self) -> list[Known]:
        """RePOPE asks "Is there a teddy bear in the image?"."""
        return [
            Known(row["image"], _thing(" ".join(row["question"].split()[3:-3])), row["answer"] == "yes")
            for row in self.rows["repope"]
        ]

    def false_things(self) -> list[Known]:
        """The things that SugarCrepe adds to a true caption, or puts in another's place. They are of any class."""
        known = []
        for row in self.rows["sugarcrepe"]:
            if row["kind"] in ("add_obj", "replace_obj"):
                true, false = (things_in(row[side]) for side in ("true", "false"))
                known += [Known(row["image"], claim, False) for claim in false if claim not in true]
        return list(dict.fromkeys(known))

    @cached_property
    def _labelled(self) -> list[Example]:
        """Of the data sets in COCO's layout that the photos lie in."""
        above = {row["image"].parent.parent for name in FILES[:3] for row in self.rows[name]}
        folders = [folder for folder in above if any(folder.glob("instances*.json"))]
        examples = (example for folder in sorted(folders) for example in open_dataset(folder).examples)
        return [example for example in examples if example.captions and example.instances]

    @cached_property
    def photos(self) -> list[Example]:
        """Those that people have captioned and labelled."""
        wanted = {row["image"] for name in FILES[:3] for row in self.rows[name]}
        return [example for example in self._labelled if example.pictures[0].resolve() in wanted]

    def swaps(self) -> Iterator[Swap]:
        """In each caption, a labelled thing gives way to an absent one that often occurs with it."""
        together: dict[str, Counter[str]] = defaultdict(Counter)
        for example in self._labelled:
            labels = sorted({instance.name for instance in example.instances or ()})
            for label in labels:
                together[label].update(labels)

        for example, rng in self._seeded():
            absent = set(absent_classes(example))
            for caption in example.captions:
                if named := named_labels(caption, example):
                    label, span = rng.choice(named)
                    companions = [name for name, _ in together[label].most_common() if name in absent]
                    if companions:
                        new = rng.choice(companions[:_USUAL_COMPANIONS])
                        yield Swap(example.pictures[0], *with_name_at(caption, span, new))

    def details(self) -> Iterator[Known]:
        """People's colours and counts, each beside a false one; and sides, from the labelled boxes."""
        for example, rng in self._seeded():
            photo = example.pictures[0]
            claims = (claim for caption in example.captions for claim in claims_of(parse(caption.split())))
            said = list(dict.fromkeys(Claim(claim.kind, claim.noun, value=claim.value) for claim in claims))
            for claim in said:
                if others := _false_values(claim, said, example):
                    yield Known(photo, claim, True)
                    yield Known(photo, Claim(claim.kind, claim.noun, value=rng.choice(others)), False)
            yield from _sides(example)

    def _seeded(self) -> Iterable[tuple[Example, Random]]:
        return ((example, Random(f"{self._seed} {example.id}")) for example in self.photos)


def things_in(caption: str) -> list[Claim]:
    return [claim.of_its_thing() for claim in claims_of(parse(caption.split())) if claim.kind == "thing"]


def _rows(file: Path) -> list[Row]:
    if not file.is_file():
        return []
    reading, fields = Reading(), ("image", *_FIELDS[file.stem])
    content = reading.json(file)
    rows = content if isinstance(content, list) else [content]
    for number, row in enumerate(rows, 1):
        if not (isinstance(row, dict) and row.keys() >= set(fields) and isinstance(row["image"], str)):
            raise InputError(f"{file.name}, entry {number}: it must be a JSON object with {', '.join(fields)}.")
    return [row | {"image": (file.parent / row["image"]).resolve()} for row in rows]


def _thing(name: str) -> Claim:
    return Claim("thing", looked_for(noun_for(name)))


def _false_values(claim: Claim, said: Sequence[Claim], example: Example) -> list[str]:
    if claim.kind == "color":
        words = [word for caption in example.captions for word in tokenize(caption)]
        used = {MEANINGS[word][1] for word in words if word in MEANINGS}
        return [color for color in _COLORS if agreement(color, used, SHADES_AND_HUES) is False]
    if claim.kind == "count":
        counted = {other.value for other in said if (other.kind, other.noun) == ("count", claim.noun)}
        return [str(count) for count in range(2, MOST_COUNTED + 1) if str(count) not in counted]
    return []


def _sides(example: Example) -> Iterator[Known]:
    """Of each class whose things are all on one side."""
    centres = defaultdict(list)
    for instance in example.instances or ():
        centres[instance.name].append((instance.box[0] + instance.box[2]) / 2 - 0.5)
    for name, across in centres.items():
        for side, other, sign in (("left", "right", -1), ("right", "left", 1)):
            if all(sign * centre > _OFF_CENTRE for centre in across):
                yield Known(example.pictures[0], Claim("side", noun_for(name), value=side), True)
                yield Known(example.pictures[0], Claim("side", noun_for(name), value=other), False)
