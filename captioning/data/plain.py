"""A plain table of one or two pictures with captions. Kaggle's files and Hugging Face's are of this kind."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from pydantic import Field, TypeAdapter, ValidationError

from captioning.core.errors import InputError
from captioning.core.example import Example
from captioning.core.scenes import CHANGES
from captioning.data.cells import captions_in, stored_picture
from captioning.data.columns import Columns, choose_columns
from captioning.data.example import split_name
from captioning.data.options import ReadOptions
from captioning.data.pictures import find_pictures
from captioning.data.tables import Row, Table
from captioning.data.text import clean, expecting, identifier

_Share = Annotated[float, Field(ge=0, le=1)]
_Boxes = tuple[tuple[_Share, _Share, _Share, _Share], ...]
_BOXES = TypeAdapter(tuple[_Boxes, _Boxes])
_Pictures = tuple[str | Path, ...]  # as written, or unpacked from the table


def read_plain(path: Path, tables: Sequence[Table], split: str, options: ReadOptions) -> list[Example]:
    """Rows that name the same pictures are one example. `split` is for rows that name none."""
    firsts: dict[tuple[_Pictures, str], Example] = {}
    captions: dict[tuple[_Pictures, str], list[str]] = defaultdict(list)
    for table in tables:
        columns = choose_columns(table.columns, path, options.columns)
        with expecting("table", path):
            for number, row in table.rows:
                pictures, example = _example(row, columns, f"{path.name}, row {number}", table.split or split)
                firsts.setdefault((pictures, example.split), example)
                captions[pictures, example.split] += example.captions
    if len({len(pictures) for pictures, _ in firsts}) > 1:
        raise InputError(f"{path.name}: some rows name one picture and some two. Keep one kind in a file.")

    written = [(name, its_split) for pictures, its_split in firsts for name in pictures if isinstance(name, str)]
    found = _found_by_split(written, path, split)
    examples = []
    for (pictures, its_split), example in firsts.items():
        paths = tuple(found[picture, its_split] if isinstance(picture, str) else picture for picture in pictures)
        examples.append(replace(example, pictures=paths, captions=tuple(captions[pictures, its_split])))
    return examples


def _found_by_split(written: Sequence[tuple[str, str]], path: Path, file_split: str) -> dict[tuple[str, str], Path]:
    """For each name and split. A name that several splits use is looked for in each one's own folder."""
    uses = Counter(name for name, _ in set(written))
    searches = defaultdict(list)
    for name, split in written:
        searches[split if uses[name] > 1 else file_split].append((name, split))
    found: dict[tuple[str, str], Path] = {}
    for searched_split, wanted in searches.items():
        paths = find_pictures((name for name, _ in wanted), path, searched_split)
        found |= {(name, split): paths[name] for name, split in wanted}
    return found


def _example(row: Row, columns: Columns, where: str, split: str) -> tuple[_Pictures, Example]:
    def single(role: str) -> str:
        values = {key: _text_of(row.get(key)) for key in columns[role]}
        filled = [key for key, value in values.items() if value]
        if len({values[key] for key in filled}) > 1:
            raise InputError(f"{where}: {filled[0]} and {filled[1]} could both be the {role} column. Keep one.")
        return values[filled[0]] if filled else ""

    def picture(role: str) -> tuple[str, str | Path]:
        if stored := next(filter(None, (stored_picture(row.get(key)) for key in columns[role])), None):
            return stored
        name = single(role)
        return name, name

    shown = [picture("before"), picture("after")]
    names, pictures = zip(*(shown if any(name for name, _ in shown) else [picture("image")]), strict=True)
    if not all(names):
        raise InputError(f"{where}: it names no picture. Each row needs image, or both before and after.")
    captions = tuple(text for key in columns["caption"] if key in row for text in captions_in(row[key]))
    split = split_name(single("split"), where) or split
    example = Example(single("id") or " → ".join(names), (), captions, split, change=_change(single("change"), where))
    return pictures, _with_what_changed(example, row, columns, where) if len(names) == 2 else example


def _text_of(cell: object) -> str:
    """Hugging Face writes a picture that is not in the table as its path, with no bytes."""
    if isinstance(cell, dict) and "path" in cell:
        cell = cell["path"]
    return identifier(cell) if clean(cell) else ""


def _change(written: str, where: str) -> str:
    change = written.lower().replace("colour", "color")
    change = {"texture": "material", "distractor": "none"}.get(change, change)
    if change and change not in CHANGES:
        raise InputError(f"{where}: {change!r} is not a kind of change. Use one of: {', '.join(CHANGES)}.")
    return change


def _with_what_changed(example: Example, row: Row, columns: Columns, where: str) -> Example:
    """From the lists that a line of JSON may hold: `things`, and `boxes` for before and for after."""
    things, boxes = (next(map(row.get, columns[role]), None) for role in ("things", "boxes"))
    if things and (names := list(filter(None, captions_in(things)))):
        example = replace(example, thing=names[0], other_things=tuple(names[1:]))
    if not isinstance(boxes, list):
        return example
    try:
        return replace(example, boxes=_BOXES.validate_python(boxes))
    except ValidationError as error:
        raise InputError(
            f"{where}: boxes must be two lists, for before and after, of [left, top, right, bottom] from 0 to 1."
        ) from error
