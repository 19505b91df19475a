"""A plain CSV or JSONL of one or two pictures with captions. Kaggle's files and Hugging Face's are of this kind."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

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
    return names, Example(single("id") or " → ".join(names), (), captions, split, change=change)


def _listed(value: object) -> Iterable[object]:
    return value if isinstance(value, list) else [value]
