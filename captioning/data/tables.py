"""The readers of data sets in tables, with a row for a photo or a pair: which column is which, and what its cells hold.

Kaggle's files, Hugging Face's and VLMEvalKit's are of this kind. table_files.py gives the rows.
"""

import base64
import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath
from typing import Annotated

from more_itertools import spy
from pydantic import Field, TypeAdapter, ValidationError

from captioning.core.errors import InputError
from captioning.core.example import Example
from captioning.core.scenes import PAIR_CHANGES
from captioning.core.storage import cache_folder, replacing
from captioning.data.flickr import with_mentions
from captioning.data.pictures import SUFFIXES, find_pictures
from captioning.data.reading import (
    Found,
    Misfit,
    NamedColumns,
    Reading,
    Source,
    captions_in,
    clean,
    expecting,
    identifier,
    some_of,
)
from captioning.data.splits import split_name, split_of_file, with_named_splits
from captioning.data.table_files import Row, Table, column_key, tables_in


def read_table(source: Source) -> Found:
    """Takes any file, and says what is amiss with one that is no table."""
    path = source.path
    examples = _examples_in(tables_in(source, _Roles(source.reading.options.columns)), path, source.reading)
    if source.is_json:
        return "JSON lines", with_named_splits(examples, source)
    examples = with_mentions(examples, source.folders_near, source.reading)
    return "table", with_named_splits(examples, source)


def read_shard(source: Source) -> Found | None:
    return ("WebDataset", read_table(source)[1]) if source.path.suffix.lower() == ".tar" else None


def read_captions_by_name(source: Source) -> Found | None:
    """The simplest table: {"cat.jpg": ["A cat."]}."""
    path, content = source.path, source.json
    if not isinstance(content, dict):
        return None
    pictures = find_pictures(content, path, source.reading)
    with expecting("id → captions", path):
        for key, texts in content.items():
            # One caption by itself is taken only for a picture, or any file of settings would read as captions.
            if not isinstance(texts, list) and Path(key).suffix.lower() not in SUFFIXES:
                raise Misfit(f"{key} should hold a list of captions")
        examples = [Example(key, (pictures[key],), tuple(captions_in(texts))) for key, texts in content.items()]
    return "id → captions", with_named_splits(examples, source)


# ── What the columns may be called, and which are read ────────────────────────────────────────────────────────────────

_NAMES = {
    "image": "image images filename file imagename imagefile imagepath filepath path picture photo img jpg png webp",
    "before": "before imagebefore beforeimage beforefilename imagea image1",
    "after": "after imageafter afterimage afterfilename imageb image2",
    "caption": """caption captions text texts txt comment sentence sentences description reference references
        conversations sents""",
    "split": "split set subset",
    "change": "change changetype",
    "id": "id imageid",
    "things": "things",
    "boxes": "boxes",
}
ROLES = tuple(_NAMES)
_ROLE_BY_KEY = {name: role for role, names in _NAMES.items() for name in names.split()}
_QUESTIONS = ("prompt", "question", "instruction")  # what a model is asked, which is not what it should say
_EDITS = (
    "instruction",
    "editinstruction",
    "editprompt",
    "edit",
    "editedpromptlist",
    "prompt",
)  # of a pair, the likeliest first
_NO_TEXT = re.compile(r"\w*(?:id|index|url|path|img|image|images)|height|width|license|date\w*|filename")
_NAMES_OF_A_ROW = ("index", "questionid", "uid", "key")  # for a picture that lies in the table without a name
_EARLIER = re.compile("source|src|orig|input|before|old")
_LATER = re.compile("target|tgt|edit|output|result|after|new")
_ANSWERS = ("output", "response", "answer", "completion")
_MAYBE_CAPTIONS = (*_ANSWERS, "title", "alt", "alttext")
_TRUE = "(?:groundtruth|gt|gold|truth|true|human|ref|reference|target|expected)"
_TEXT = "(?:caption|text|sentence|description|answer|output|label)s?"
_TRUTH = re.compile(rf"(?:groundtruths?|gts?|gold|truth|refs|{_TRUE}{_TEXT}|{_TEXT}{_TRUE})\d*")  # as in gt_caption
_MAYBE_TRUTH = re.compile(r"(?:target|label|answer|ref|expected)s?\d*")  # these may as well hold a class or a number
_HOW_TO_NAME = "call it caption, or name it with --column caption=NAME"
_DIGITS = "0123456789"

Columns = dict[str, list[str]]  # a role → the keys of the columns that have it


def role_of(key: str, named: NamedColumns) -> str:
    """A role that the user gave to one column is no other column's. Only captions may be numbered."""
    for role, names in named.items():
        if key in map(column_key, names):
            return role
    is_numbered_caption = _ROLE_BY_KEY.get(key.rstrip(_DIGITS)) == "caption"
    usual_role = "caption" if is_numbered_caption else _ROLE_BY_KEY.get(key, "")
    return "" if usual_role in named else usual_role


@dataclass(frozen=True)
class _Roles:
    named: NamedColumns
    advice = (
        "Name the columns image and caption, or before, after and caption; "
        "or say which they are, as in --column image=NAME --column caption=NAME."
    )

    def role_of(self, key: str) -> str:
        return role_of(key, self.named)

    def is_known(self, key: str) -> bool:
        is_of_a_text = key in (*_MAYBE_CAPTIONS, *_QUESTIONS, *_EDITS) or _TRUTH.fullmatch(key)
        return bool(self.role_of(key) or role_of(key, {}) or is_of_a_text)

    def names_a_case(self, key: str) -> bool:
        return self.role_of(key) in ("image", "before", "id") or bool(_EARLIER.match(key))


def _choose_columns(names: Sequence[str], first: Row, path: Path, reading: Reading) -> Columns:
    """`names` are as the file writes them, and `first` is its first row."""
    named = reading.options.columns
    written = {column_key(name): name for name in names if column_key(name)}
    if absent := [name for of_a_role in named.values() for name in of_a_role if column_key(name) not in written]:
        raise InputError(f"{path.name} has no column {absent[0]!r}. Its columns are {_listed(list(written), written)}.")
    columns = {role: [key for key in written if role_of(key, named) == role] for role in ROLES}
    if "imageid" in columns["id"]:  # beside it, "id" numbers the captions
        columns["id"] = ["imageid"]
    if not (columns["before"] and columns["after"]) and named.keys().isdisjoint(("image", "before", "after")):
        columns |= _of_an_edit(first, columns, written, path)
    if not (columns["image"] or columns["before"] or columns["after"]):
        columns["image"] = [key for key in written if key == "imageid"]
    if "image" in named:
        columns["before"] = columns["after"] = []
    if "caption" not in named:
        texts = {key: name for key, name in written.items() if key not in (*columns["before"], *columns["after"])}
        if columns["after"]:
            texts = _without_those_of_one_picture(texts)
        edits = [key for key in _EDITS if key in texts and columns["after"] and not _has_other_text(texts, named)]
        columns["caption"] = edits[:1] or _caption_columns(columns["caption"], texts, path, named)

    used = {key: role for role, keys in reversed(columns.items()) for key in keys}
    roles = ", ".join(f"{name!r} as {used[key]}" for key, name in written.items() if key in used)
    left = _listed([key for key in written if key not in used], written)
    is_only_credited = [key for key in written if key not in used] == ["credit"]
    reading.record_choice(f"Columns of {path.name}: {roles}." + (f" Left: {left}." if left else ""))
    if left and not (is_only_credited or columns["caption"] or columns["change"] or "caption" in named):
        reading.notify(f"{path.name} has no column called caption. If one of {left} holds them, {_HOW_TO_NAME}.")
    return columns


def _of_an_edit(first: Row, columns: Columns, written: dict[str, str], path: Path) -> Columns:
    """Sets for image editing call their two pictures by many names, so those are told by what they hold."""
    holding = [key for key in written if "mask" not in key and _is_a_picture(first.get(key))]
    has_its_text = not written.keys().isdisjoint(_EDITS) and not columns["caption"]
    if len(holding) != 2 or len(set(holding) - set(columns["image"])) < (1 if has_its_text else 2):
        return {}
    one, other = sorted(holding)
    if one.rstrip(_DIGITS) != other.rstrip(_DIGITS):  # or else they are numbered
        lateness = [bool(_LATER.search(key)) - bool(_EARLIER.search(key)) for key in (one, other)]
        if lateness[0] == lateness[1]:
            raise InputError(
                f"{path.name}: which of {_listed(holding, written)} is the earlier picture? "
                "Call them before and after, or name them with --column before=NAME --column after=NAME."
            )
        one, other = (one, other) if lateness[0] < lateness[1] else (other, one)
    return {"before": [one], "after": [other], "image": []}


def _is_a_picture(cell: object) -> bool:
    named = cell.get("path") if isinstance(cell, dict) else cell
    return bool(_stored_content(cell)[0]) or (
        isinstance(named, str) and named.strip().lower().endswith(tuple(SUFFIXES))
    )


def _without_those_of_one_picture(texts: dict[str, str]) -> dict[str, str]:
    """A set for editing may describe each picture, as source_caption and target_caption. Neither tells the change."""
    described = [key for key in texts if key.endswith(("caption", "description", "prompt")) and key not in _EDITS]
    if not any(map(_EARLIER.match, described)):
        return texts
    of_one = [key for key in described if _EARLIER.match(key) or _LATER.match(key)]
    return {key: name for key, name in texts.items() if key not in of_one}


def _has_other_text(written: Iterable[str], named: NamedColumns) -> bool:
    """Beside any of these, an instruction may be what a model was asked."""
    return any(role_of(key, named) == "caption" or key in _MAYBE_CAPTIONS or _TRUTH.fullmatch(key) for key in written)


def _caption_columns(keys: list[str], written: dict[str, str], path: Path, named: NamedColumns) -> list[str]:
    """`keys` have a usual name for captions. Where another column could as well hold them, it asks."""
    called_caption = [key for key in keys if key.startswith("caption")]
    called_reference = [key for key in keys if key.startswith("reference")]
    without_a_role = [key for key in written if not role_of(key, named)]
    truths = list(filter(_TRUTH.fullmatch, without_a_role))
    maybe_truths = list(filter(_MAYBE_TRUTH.fullmatch, without_a_role))
    # Beside a column that may be the truth, "caption" may be a model's, and "text" its prompt.
    if called_caption or called_reference:  # beside these, "comment" is a remark and "output" is a model's
        groups = [group for group in (called_caption, called_reference, truths, maybe_truths) if group]
        rivals = [key for group in groups for key in group]
        is_clear = len(groups) == 1
    elif keys or truths:
        answers = [key for key in without_a_role if key in _ANSWERS]  # beside one, "text" may be the question
        rivals = list(dict.fromkeys(keys + truths + maybe_truths + answers))
        is_clear = len({key.rstrip(_DIGITS) for key in rivals}) == 1
    elif any(key in (*_MAYBE_CAPTIONS, *_QUESTIONS) for key in without_a_role):
        rivals = [key for key in without_a_role if key not in _QUESTIONS and not _NO_TEXT.fullmatch(key)]
        is_clear = len(rivals) == 1 and rivals[0] in _MAYBE_CAPTIONS
        rivals = rivals if is_clear else without_a_role
    else:
        return []
    if not is_clear:
        raise InputError(
            f"{path.name}: which column holds the true captions? It could be {_listed(rivals, written)}. "
            f"Keep that one and {_HOW_TO_NAME}. If none does, give --column caption= with no name."
        )
    return rivals


def _listed(keys: Sequence[str], written: dict[str, str]) -> str:
    return some_of([repr(written[key]) for key in keys])


# ── From rows to examples ─────────────────────────────────────────────────────────────────────────────────────────────

_Share = Annotated[float, Field(ge=0, le=1)]
_Boxes = tuple[tuple[_Share, _Share, _Share, _Share], ...]
_BOXES = TypeAdapter(tuple[_Boxes, _Boxes])
_IN_BASE_64 = re.compile(
    r"(?:data:image/\w+;base64,)?(?=/9j/4|/9j/2|iVBORw0KGgo|UklGR|R0lGOD)(?=[\w+/]{60})"
)  # JPEG, PNG, WebP or GIF
_LONGEST_NAME = 100  # bytes, of an unpacked picture's file
_MOST_OTHER_COLUMNS = 30
_LONGEST_OTHER_CELL = 300  # characters
_Pictures = tuple[str | Path, ...]  # as written, or unpacked from the table


def _examples_in(tables: Sequence[Table], path: Path, reading: Reading) -> list[Example]:
    """Rows that name the same pictures are one example."""
    split = split_of_file(path)  # for rows that name none
    firsts: dict[tuple[_Pictures, str], Example] = {}
    captions: dict[tuple[_Pictures, str], list[str]] = defaultdict(list)
    for table in tables:
        firsts_of_it, rows = spy(table.rows)
        columns = _choose_columns(table.columns, firsts_of_it[0][1] if firsts_of_it else {}, path, reading)
        others = _other_columns(table, columns)
        with expecting("table", path):
            for number, row in rows:
                pictures, example = _example(row, columns, f"{path.name}, row {number}", table.split or split)
                if (pictures, example.split) not in firsts:
                    firsts[pictures, example.split] = replace(example, columns=_plain_cells(row, others))
                captions[pictures, example.split] += example.captions
    if len({len(pictures) for pictures, _ in firsts}) > 1:
        raise InputError(f"{path.name}: some rows name one picture and some two. Keep one kind in a file.")

    written = [(name, its_split) for pictures, its_split in firsts for name in pictures if isinstance(name, str)]
    found = _found_by_split(written, path, reading, split)
    examples = []
    for (pictures, its_split), example in firsts.items():
        paths = tuple(found[picture, its_split] if isinstance(picture, str) else picture for picture in pictures)
        examples.append(replace(example, pictures=paths, captions=tuple(captions[pictures, its_split])))
    return examples


def _other_columns(table: Table, columns: Columns) -> dict[str, str]:
    """The names of those without a role, by their keys."""
    used = {"", *(key for keys in columns.values() for key in keys)}
    others = [name for name in table.columns if column_key(name) not in used]
    return {column_key(name): name for name in others[:_MOST_OTHER_COLUMNS]}


def _plain_cells(row: Row, names: dict[str, str]) -> tuple[tuple[str, str], ...]:
    """Those that hold a number or a short text. A run can be sliced by them."""
    cells = ((name, clean(row[key])) for key, name in names.items() if isinstance(row.get(key), str | int | float))
    return tuple((name, text) for name, text in cells if 0 < len(text) <= _LONGEST_OTHER_CELL)


def _found_by_split(
    written: Sequence[tuple[str, str]], path: Path, reading: Reading, file_split: str
) -> dict[tuple[str, str], Path]:
    """For each name and split. A name that several splits use is looked for in each one's own folder."""
    uses = Counter(name for name, _ in set(written))
    searches = defaultdict(list)
    for name, split in written:
        searches[split if uses[name] > 1 else file_split].append((name, split))
    found: dict[tuple[str, str], Path] = {}
    for searched_split, wanted in searches.items():
        paths = find_pictures((name for name, _ in wanted), path, reading, searched_split)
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
        for content, name in (_stored_content(row.get(key)) for key in columns[role]):
            if content:
                beside = (row.get(key) for key in (*columns[role], *_NAMES_OF_A_ROW * (role == "image")))
                plain = (
                    _text_of(cell) for cell in beside if isinstance(cell, str | int) and not _stored_content(cell)[0]
                )
                return _unpacked(content, name or next(filter(None, plain), ""))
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
    cell = cell[0] if isinstance(cell, list) and len(cell) == 1 else cell
    if isinstance(cell, dict) and "path" in cell:
        cell = cell["path"]
    return identifier(cell) if clean(cell) else ""


def _change(written: str, where: str) -> str:
    change = written.lower().replace("colour", "color")
    change = {"texture": "material", "distractor": "none"}.get(change, change)
    if change and change not in PAIR_CHANGES:
        raise InputError(f"{where}: {change!r} is not a kind of change. Use one of: {', '.join(PAIR_CHANGES)}.")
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


def _stored_content(cell: object) -> tuple[bytes, str]:
    """Of a picture that lies in the table, as in Hugging Face's Parquet files: its bytes, and any name that it has."""
    cell = cell[0] if isinstance(cell, list) and len(cell) == 1 else cell
    if isinstance(cell, str) and (start := _IN_BASE_64.match(cell)):
        return base64.b64decode(cell[start.end() :] + "=="), ""
    content, name = (cell.get("bytes"), cell.get("path")) if isinstance(cell, dict) else (cell, None)
    return (content, str(name or "")) if isinstance(content, bytes) else (b"", "")


def _unpacked(content: bytes, name: str) -> tuple[str, Path]:
    """Its name and its file, which keeps that name, as predictions and labels may go by it."""
    digest = hashlib.sha256(content).hexdigest()[:24]
    last_part = re.sub(r"[^\w.-]", "_", PureWindowsPath(name).name).lstrip(".")
    is_usable = Path(last_part).suffix.lower() in SUFFIXES and len(last_part.encode()) <= _LONGEST_NAME
    path = cache_folder() / "unpacked" / digest[:2] / digest / (last_part if is_usable else digest)
    if not (path.is_file() and path.stat().st_size == len(content)):
        with replacing(path, durable=False) as scratch:
            scratch.write_bytes(content)
    return name or digest, path
