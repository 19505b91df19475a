"""Which columns of a predictions file name the picture and hold the caption, as the usual tools write them."""

import ast
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from captioning.core.errors import InputError
from captioning.data.reading import NamedColumns, Reading, Source, as_a_list, expecting, identifier, some_of
from captioning.data.table_files import Row, Table, column_key, json_table, tables_in

PREDICTION_ROLES = _CAPTION, _ID = ("prediction", "prediction-id")
ARRAYS = ("probabilities", "prior", "spatial", "changed")

# The first that a file has is taken. The last few may only count its rows.
_COUNTERS = ("questionid", "id", "uid", "index", "key")
_IDS = (
    "imageid",
    "filename",
    "imagepath",
    "imagefile",
    "imagename",
    "image",
    "images",
    "imgid",
    "img",
    "file",
    "path",
    *_COUNTERS,
)
# The first group of which a file has any is taken. VLMEvalKit's "answer" is the truth, and LLaVA's "text" is not.
_OF_A_MODEL = """prediction predictions pred predicted predictedcaption predcaption filteredresps generated
    generatedtext generatedcaption generation hypothesis candidate output modeloutput response modelresponse
    completion"""
_CAPTIONS = (("caption", *_OF_A_MODEL.split()), ("text", "answer", "description"))
# Beside "caption" or "text", a column such as blip_caption may be the prediction, and those the truth.
_PERHAPS_OF_A_MODEL = re.compile(
    r"(?!raw|gt|gold|ground|true|human|ref|target|expected)\w+(?:caption|answer|output|response|prediction)s?"
    r"|predict|results?|hyp"
)
_GENERATED = "generated_text"  # the key under which a pipeline of transformers gives its answer
_GAP_IN_AN_ARRAY = re.compile(r"(?<=[\d.\]])\s+(?=[-\d\[])")  # NumPy prints one without commas
_BARE_POINT = re.compile(r"(?<=\d)\.(?!\d)")  # and 1.0 as "1."
_NOT_A_LITERAL = (ValueError, SyntaxError, RecursionError, MemoryError)
_LONGEST_ID = 1000  # characters; a longer cell is a whole picture
_LIST_IN_A_CELL = re.compile(r"\s*\[.*\]\s*", re.DOTALL)

Entry = dict[str, Any]  # "caption" as it was written, and any of "words" and ARRAYS


class Entries(NamedTuple):
    by_id: dict[str, Entry]
    notices: list[str]
    counter: str  # the column of ids, if it may only count the rows


@dataclass(frozen=True)
class _Roles:
    named: NamedColumns
    advice = (
        "Name the columns image_id and caption, "
        f"or say which they are, as in --column {_ID}=NAME --column {_CAPTION}=NAME."
    )

    def role_of(self, key: str) -> str:
        if key in self.keys_for(_ID) or (key in _IDS and _ID not in self.named):
            return "id"
        is_usual = any(key in group for group in _CAPTIONS) or _PERHAPS_OF_A_MODEL.fullmatch(key)
        return "caption" if (is_usual and _CAPTION not in self.named) or key in self.keys_for(_CAPTION) else ""

    def is_known(self, key: str) -> bool:
        return bool(self.role_of(key)) or key in ("words", "doc", *ARRAYS)

    def names_a_case(self, key: str) -> bool:
        return self.role_of(key) == "id"

    def keys_for(self, role: str) -> list[str]:
        return list(map(column_key, self.named.get(role, ())))


def read_entries(path: Path, reading: Reading) -> Entries:
    source, roles = Source(path, path.parent, reading), _Roles(reading.options.prediction_columns)
    if not path.is_file():
        raise InputError(f"{path}: no such file. Predictions are one file.")
    if source.has_key("annotations"):
        tables = [json_table(source.json["annotations"], path)]
    elif source.is_json and not (isinstance(source.json, list) or source.has_key("logs")):
        raise InputError(
            f'{path.name}: predictions are a list, as in [{{"image_id": "cat.jpg", "caption": "A cat."}}].'
        )
    else:
        tables = tables_in(source, roles)

    entries = Entries({}, [], "")
    with expecting("COCO results", path):
        for table in tables:
            entries = _with_table(entries, table, roles, path)
    if not entries.by_id:
        raise InputError(f"{path.name}: it holds no predictions.")
    return entries


def _with_table(entries: Entries, table: Table, roles: _Roles, path: Path) -> Entries:
    rows = {number: _with_its_document(row) for number, row in table.rows}
    if not rows:
        return entries
    written = {column_key(name): name for name in table.columns if column_key(name)}
    id_key, caption_key = (
        _id_column(next(iter(rows.values())), written, roles, path),
        _caption_column(written, roles, path),
    )
    for number, row in rows.items():
        where = f"{path.name}, row {number}"
        entry = {
            name: _parsed(row[name], name, where) for name in ("words", *ARRAYS) if row.get(name) not in (None, "")
        }
        if caption_key in row:
            entry["caption"] = _one_text(row[caption_key])
        elif "words" not in entry:
            raise InputError(f"{where}: this entry has no {written[caption_key]!r}.")
        key = identifier(_name_in(row[id_key]))
        earlier = entries.by_id.setdefault(key, entry)
        if earlier is not entry and any(earlier.get(name) != entry.get(name) for name in ("caption", "words")):
            raise InputError(f"{path.name}: image {key} has several predictions; keep one. Are these references?")
    unused = [name for key, name in written.items() if key not in (id_key, caption_key, "doc", "words", *ARRAYS)]
    counter = written.get(id_key, id_key) if id_key in _COUNTERS and _ID not in roles.named else ""
    notices = [*entries.notices, *_on_columns(unused, written, id_key, caption_key, path)]
    if counter and not unused and list(entries.by_id) == list(map(str, range(1, 1 + len(rows)))):
        notices.append(f"{path.name}: its {counter} counts from 1, and is taken to name the pictures.")
    return Entries(entries.by_id, notices, counter)


def _on_columns(unused: Sequence[str], written: dict[str, str], id_key: str, caption_key: str, path: Path) -> list[str]:
    if not unused:
        return []
    picture = repr(written[id_key]) if id_key in written else "the one in each sample's record"
    read = f"The caption is {written.get(caption_key, 'words')!r}, and the picture is {picture}."
    further = f"The other fields that are read are words, {', '.join(ARRAYS)}."
    return [f"{path.name}: not used: {some_of([repr(name[:40]) for name in unused])}. {read} {further}"]


def _with_its_document(row: Row) -> Row:
    """lmms-eval keeps the picture's name inside `doc`, and in newer versions only inside each metric's record."""
    records = [row["doc"]] if isinstance(row.get("doc"), dict) else []
    if "filteredresps" in row:
        records += [cell for cell in row.values() if isinstance(cell, dict)]
    for record in records:
        if ids := {key: value for name, value in record.items() if (key := column_key(name)) in _IDS}:
            return ids | row
    return row


def _id_column(first: Row, written: dict[str, str], roles: _Roles, path: Path) -> str:
    for key in roles.keys_for(_ID) or _IDS:
        name = _name_in(first.get(key))
        if isinstance(name, str | int | float) and 0 < len(str(name)) <= _LONGEST_ID:
            return key
    if "imageid" in written and _ID not in roles.named:
        return "imageid"  # its first cell is at fault, which is said when that is read
    raise InputError(
        f"{path.name}: no column names the picture. It has {_listed(list(written), written)}. {roles.advice}"
    )


def _caption_column(written: dict[str, str], roles: _Roles, path: Path) -> str:
    perhaps = [] if _CAPTION in roles.named else list(filter(_PERHAPS_OF_A_MODEL.fullmatch, written))
    for group in [roles.keys_for(_CAPTION)] if _CAPTION in roles.named else (*_CAPTIONS, perhaps):
        found = [key for key in written if key in group]
        if found and found[0] not in _OF_A_MODEL.split():
            found = list(dict.fromkeys([*found, *perhaps]))
        if len(found) > 1:
            raise InputError(
                f"{path.name}: which column holds the model's captions? It could be {_listed(found, written)}. "
                f"Keep one, or name it with --column {_CAPTION}=NAME."
            )
        if found:
            return found[0]
    if "words" in written and _CAPTION not in roles.named:
        return "caption"
    raise InputError(
        f"{path.name}: no column holds a caption. It has {_listed(list(written), written)}. {roles.advice}"
    )


def _listed(keys: Sequence[str], written: dict[str, str]) -> str:
    return some_of([repr(written[key]) for key in keys])


def _name_in(cell: object) -> object:
    """Hugging Face writes a picture as a record with its path."""
    cell = _only_item(cell)
    return cell.get("path") if isinstance(cell, dict) else cell


def _only_item(cell: object) -> object:
    while isinstance(cell, list) and len(cell) == 1:
        cell = cell[0]
    return cell


def _one_text(cell: object) -> object:
    """Tools that can draw several answers put even one in a list."""
    if isinstance(cell, str) and _LIST_IN_A_CELL.fullmatch(cell) and _GENERATED in cell:
        with suppress(*_NOT_A_LITERAL):
            cell = ast.literal_eval(cell.strip())
    item = _only_item(as_a_list(cell))
    if isinstance(item, dict) and _GENERATED in item:
        return item[_GENERATED]
    return cell if isinstance(item, list) else item


def _parsed(cell: object, name: str, where: str) -> object:
    """A spreadsheet holds a list as text."""
    if not (isinstance(cell, str) and _LIST_IN_A_CELL.fullmatch(cell)):
        return cell
    if name == "words":
        return as_a_list(cell)
    try:
        return json.loads(_BARE_POINT.sub("", _GAP_IN_AN_ARRAY.sub(",", cell)))
    except (ValueError, RecursionError):
        raise InputError(f"{where}: {name} must be a list of numbers, written in full.") from None
