"""A plain CSV or JSONL of one or two pictures with captions. Kaggle's files and Hugging Face's are of this kind."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from pydantic import Field, TypeAdapter, ValidationError

from captioning.core.errors import InputError
from captioning.datasets.example import Example, split_name
from captioning.datasets.pictures import PictureFinder
from captioning.datasets.text import Row, clean, column_key, expecting, identifier, read_json, read_table
from captioning.scenes.world import CHANGES

_NAMES = {
    "image": "image images filename file imagename imagefile imagepath filepath path picture photo img",
    "before": "before imagebefore beforeimage beforefilename imagea image1",
    "after": "after imageafter afterimage afterfilename imageb image2",
    "caption": "caption captions text comment sentence sentences description reference references",
    "split": "split set subset",
    "change": "change changetype",
    "id": "id",
}
ROLES = {name: role for role, names in _NAMES.items() for name in names.split()}
_Share = Annotated[float, Field(ge=0, le=1)]
_Boxes = tuple[tuple[_Share, _Share, _Share, _Share], ...]
_BOXES = TypeAdapter(tuple[_Boxes, _Boxes])


def read_plain(path: Path, split: str = "") -> list[Example]:
    """Rows that name the same pictures are one example. `split` is for rows that name none."""
    if path.suffix.lower() in (".json", ".jsonl", ".ndjson"):
        with expecting("plain", path):
            rows = [(n, {column_key(k): v for k, v in row.items()}) for n, row in enumerate(read_json(path), 1)]
    else:
        rows = read_table(path, ROLES)
    find = PictureFinder(path)
    examples: dict[tuple[tuple[str, ...], str], Example] = {}
    for line, row in rows:
        with expecting("plain", path):
            names, example = _example(row, f"{path.name}, row {line}", split)
        known = examples.get((names, example.split)) or replace(example, pictures=tuple(map(find, names)), captions=())
        examples[names, example.split] = replace(known, captions=known.captions + example.captions)
    if len({len(names) for names, _ in examples}) > 1:
        raise InputError(f"{path.name}: some rows name one picture and some two. Keep one kind in a file.")
    return list(examples.values())


def _example(row: Row, where: str, split: str) -> tuple[tuple[str, ...], Example]:
    def single(role: str) -> str:
        columns = [name for name in row if ROLES.get(name) == role and row[name] not in (None, "")]
        if len({identifier(row[name]) for name in columns}) > 1:
            raise InputError(f"{where}: {columns[0]} and {columns[1]} could both be the {role} column. Keep one.")
        return identifier(row[columns[0]]) if columns else ""

    names = (single("before"), single("after")) if single("before") or single("after") else (single("image"),)
    if not all(names):
        raise InputError(f"{where}: it names no picture. Each row needs image, or both before and after.")
    columns = [name for name in row if ROLES.get(name.rstrip("0123456789")) == "caption"]
    if len({name.rstrip("0123456789") for name in columns}) > 1:  # "comment" beside "caption" is a remark
        columns = [name for name in columns if name.startswith("caption")]
        if not columns:
            raise InputError(f"{where}: several columns could hold the caption. Call the right one caption.")
    captions = tuple(clean(text) for name in columns for text in _listed(row[name]))
    change = single("change").lower().replace("colour", "color")
    change = {"texture": "material", "distractor": "none"}.get(change, change)
    if change and change not in CHANGES:
        raise InputError(f"{where}: {change!r} is not a kind of change. Use one of: {', '.join(CHANGES)}.")
    split = split_name(single("split"), where) or split
    example = Example(single("id") or " → ".join(names), (), captions, split, change=change)
    return names, _with_what_changed(example, row, where) if len(names) == 2 else example


def _with_what_changed(example: Example, row: Row, where: str) -> Example:
    """From the lists that a line of JSON may hold: `things`, and `boxes` for before and for after."""
    things, boxes = row.get("things"), row.get("boxes")
    if isinstance(things, list) and things:
        first, *others = map(clean, things)
        example = replace(example, thing=first, other_things=tuple(others))
    if not isinstance(boxes, list):
        return example
    try:
        return replace(example, boxes=_BOXES.validate_python(boxes))
    except ValidationError as error:
        raise InputError(
            f"{where}: boxes must be two lists, for before and after, of [left, top, right, bottom] from 0 to 1."
        ) from error


def _listed(value: object) -> Iterable[object]:
    return value if isinstance(value, list) else [value]
