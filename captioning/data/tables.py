"""The readers of tables with a row for a photo or a pair: CSV, JSON lines, Parquet and Excel.

Kaggle's files and Hugging Face's are of this kind.
"""

import csv
import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError

from captioning.core.errors import InputError
from captioning.core.example import Example
from captioning.core.scenes import PAIR_CHANGES
from captioning.core.storage import cache_folder, replacing
from captioning.data.flickr import with_mentions
from captioning.data.pictures import SUFFIXES, find_pictures
from captioning.data.reading import (
    PARQUET_SUFFIX,
    WORKBOOK_SUFFIXES,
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
from captioning.data.splits import split_in, split_name, split_of_file, with_named_splits

_OTHER_WORKBOOKS = (".xls", ".xlsb", ".ods", ".numbers")


def read_table(source: Source) -> Found:
    """Takes any file, and says what is amiss with one that is no table."""
    path = source.path
    if path.suffix.lower() in _OTHER_WORKBOOKS:
        raise InputError(f"{path.name}: this kind of workbook cannot be read. Save it as .xlsx or .csv.")
    examples = _examples_in(_tables_in(source), path, source.reading)
    if source.is_json:
        return "JSON lines", with_named_splits(examples, source)
    examples = with_mentions(examples, source.folders_near, source.reading)
    return "table", with_named_splits(examples, source)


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
    "image": "image images filename file imagename imagefile imagepath filepath path picture photo img",
    "before": "before imagebefore beforeimage beforefilename imagea image1",
    "after": "after imageafter afterimage afterfilename imageb image2",
    "caption": "caption captions text comment sentence sentences description reference references conversations",
    "split": "split set subset",
    "change": "change changetype",
    "id": "id imageid",
    "things": "things",
    "boxes": "boxes",
}
ROLES = tuple(_NAMES)
_ROLE_BY_KEY = {name: role for role, names in _NAMES.items() for name in names.split()}
_QUESTIONS = ("prompt", "question", "instruction")  # what a model is asked, which is not what it should say
_ANSWERS = ("output", "response", "answer", "completion")
_MAYBE_CAPTIONS = (*_ANSWERS, "title", "alt", "alttext")
_TRUE = "(?:groundtruth|gt|gold|truth|true|human|ref|reference|target|expected)"
_TEXT = "(?:caption|text|sentence|description|answer|output|label)s?"
_TRUTH = re.compile(rf"(?:groundtruths?|gts?|gold|truth|refs|{_TRUE}{_TEXT}|{_TEXT}{_TRUE})\d*")  # as in gt_caption
_MAYBE_TRUTH = re.compile(r"(?:target|label|answer|ref|expected)s?\d*")  # these may as well hold a class or a number
_HOW_TO_NAME = "call it caption, or name it with --column caption=NAME"
_DIGITS = "0123456789"

Columns = dict[str, list[str]]  # a role → the keys of the columns that have it


def column_key(name: object) -> str:
    """ "File Name", "file_name" and "fileName" are one column."""
    return re.sub(r"[\W_]+", "", str(name).casefold())


def role_of(key: str, named: NamedColumns) -> str:
    """A role that the user gave to one column is no other column's. Only captions may be numbered."""
    for role, names in named.items():
        if key in map(column_key, names):
            return role
    is_numbered_caption = _ROLE_BY_KEY.get(key.rstrip(_DIGITS)) == "caption"
    usual_role = "caption" if is_numbered_caption else _ROLE_BY_KEY.get(key, "")
    return "" if usual_role in named else usual_role


def _is_known(key: str, named: NamedColumns) -> bool:
    return bool(role_of(key, named) or role_of(key, {}) or _TRUTH.fullmatch(key)) or key in (
        *_MAYBE_CAPTIONS,
        *_QUESTIONS,
    )


def _choose_columns(names: Sequence[str], path: Path, reading: Reading) -> Columns:
    """`names` are as the file writes them."""
    named = reading.options.columns
    written = {column_key(name): name for name in names if column_key(name)}
    if absent := [name for of_a_role in named.values() for name in of_a_role if column_key(name) not in written]:
        raise InputError(f"{path.name} has no column {absent[0]!r}. Its columns are {_listed(list(written), written)}.")
    columns = {role: [key for key in written if role_of(key, named) == role] for role in ROLES}
    if "imageid" in columns["id"]:  # beside it, "id" numbers the captions
        columns["id"] = ["imageid"]
    if not (columns["image"] or columns["before"] or columns["after"]):
        columns["image"] = [key for key in written if key == "imageid"]
    if "image" in named:
        columns["before"] = columns["after"] = []
    if "caption" not in named:
        columns["caption"] = _caption_columns(columns["caption"], written, path, named)

    used = {key: role for role, keys in reversed(columns.items()) for key in keys}
    roles = ", ".join(f"{name!r} as {used[key]}" for key, name in written.items() if key in used)
    left = _listed([key for key in written if key not in used], written)
    is_only_credited = [key for key in written if key not in used] == ["credit"]
    reading.record_choice(f"Columns of {path.name}: {roles}." + (f" Left: {left}." if left else ""))
    if left and not (is_only_credited or columns["caption"] or columns["change"] or "caption" in named):
        reading.notify(f"{path.name} has no column called caption. If one of {left} holds them, {_HOW_TO_NAME}.")
    return columns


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
        rivals = [key for key in without_a_role if key not in _QUESTIONS]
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


# ── The rows of a file, each kind through its usual library ───────────────────────────────────────────────────────────

Row = dict[str, Any]  # by column key
_DELIMITERS = ",;\t|"
_TITLE_LINES = 30  # how far down a header is looked for
_ROWS_THAT_SHOW_A_COLUMN = 3
_PARQUET_ROWS = 256  # read at a time, since each may hold a picture
_NO_HEADER = (
    "no header found that names a known column. Name the columns image and caption, or before, after and caption; "
    "or say which they are, as in --column image=NAME --column caption=NAME."
)


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]  # as written
    rows: Iterable[tuple[int, Row]]  # each with its number
    split: str = ""  # that a sheet is named after


def _tables_in(source: Source) -> list[Table]:
    """Only a workbook has more than one."""
    path, suffix = source.path, source.path.suffix.lower()
    if suffix in WORKBOOK_SUFFIXES:
        return _read_workbook(path, source.reading)
    if suffix == PARQUET_SUFFIX:
        return [_read_parquet(path, source.reading)]
    if source.is_json:
        return [_json_table(source.json, path)]
    return [_read_csv(source.text, path, source.reading)]


def _json_table(content: Any, path: Path) -> Table:
    with expecting("table", path):
        keys = {name: column_key(name) for name in {name: None for row in content for name in row}}
        return Table(list(keys), [(n, {keys[name]: row[name] for name in row}) for n, row in enumerate(content, 1)])


def _known_among(cells: Iterable[object], named: NamedColumns) -> int:
    return sum(_is_known(column_key(cell), named) for cell in cells)


def _header_of(cells: Sequence[object], path: Path, named: NamedColumns) -> list[str]:
    header = [column_key(cell) for cell in cells]
    if repeated := [key for key in dict.fromkeys(header) if role_of(key, named) and header.count(key) > 1]:
        raise InputError(f"{path.name}: two columns are called {repeated[0]!r}. Rename or number them.")
    return header


def _is_data(cells: Sequence[str], header: Sequence[str]) -> bool:
    """Files that were joined repeat their header."""
    is_header = len(cells) == len(header) and all(map(str.__eq__, map(column_key, cells), header))
    return any(cell.strip() for cell in cells) and not is_header


def _read_csv(text: str, path: Path, reading: Reading) -> Table:
    """The header is the first of the early lines with the most known columns."""
    lines, named = text.split("\n"), reading.options.columns
    tries = [(start, delimiter) for start in range(len(lines[:_TITLE_LINES])) for delimiter in _DELIMITERS]
    start, delimiter = max(tries, key=lambda each: _known_among(lines[each[0]].split(each[1]), named))
    if not _known_among(lines[start].split(delimiter), named):
        raise InputError(f"{path.name}: {_NO_HEADER}")
    if title := " ".join(" ".join(lines[:start]).split()):
        reading.record_choice(f"Left above the header of {path.name}: {title[:80]!r}.")

    (_, names), *records = _records(lines, start, delimiter, path)
    header = _header_of(names, path, named)
    records = [(line, cells) for line, cells in records if _is_data(cells, header)]
    _require_no_unnamed_column(records, header, path)
    rows = []
    for line, cells in records:
        if any(cell.strip() for cell in cells[len(header) :]):
            if role_of(header[-1], named) != "caption":
                raise InputError(f"{path.name}, line {line}: more cells than columns. Put the caption in quotes.")
            cells = [*cells[: len(header) - 1], f"{delimiter} ".join(cells[len(header) - 1 :])]
        rows.append((line, {key: cell.strip() for key, cell in zip(header, cells, strict=False)}))
    return Table([name.strip() for name in names], rows)


def _require_no_unnamed_column(records: Sequence[tuple[int, list[str]]], header: Sequence[str], path: Path) -> None:
    """Here and there, a further cell comes from a comma in a caption. In every row, it is a column."""
    widths = {len(cells) if cells[-1].strip() else len(header) for _, cells in records}
    if len(records) >= _ROWS_THAT_SHOW_A_COLUMN and len(widths) == 1 and widths.pop() > len(header):
        raise InputError(
            f"{path.name}: every row has more cells than the header has names. "
            "Name every column, or put the captions in quotes."
        )


def _records(lines: Sequence[str], start: int, delimiter: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    """From the header on, the number of each record's first line, and its cells."""
    body = [f"{line}\n" for line in lines[start:]]
    dialect: dict[str, Any] = {"delimiter": delimiter, "skipinitialspace": True}
    if delimiter == "|" and "comment_number" in body[0]:
        # Kaggle's Flickr30k file is not quoted, and one of its rows has spaces for its second bar.
        dialect["quoting"] = csv.QUOTE_NONE
        body = [re.sub(r"^([^|]*\| *\d+) {2,}(?=[^|]*$)", r"\1|", line) for line in body]
    reader = csv.reader(body, **dialect)
    read = 0
    try:
        for cells in reader:
            own_lines = [line for line in body[read : reader.line_num] if line.strip()]
            if len(own_lines) > 1 and _swallows_rows(own_lines, cells, dialect):
                raise csv.Error
            yield start + read + 1, cells
            read = reader.line_num
    except csv.Error:
        raise InputError(
            f"{path.name}, line {start + read + 1}: a quotation mark is not closed, and swallows the rows below."
        ) from None


def _swallows_rows(lines: Sequence[str], cells: Sequence[str], dialect: dict[str, Any]) -> bool:
    """A cell may hold line breaks, if its quotation marks are in order and it holds no other row's picture."""
    try:
        next(csv.reader(lines, **dialect, strict=True))
    except csv.Error:
        return True
    delimiter = dialect["delimiter"]
    inner_lines = [line for cell in cells if "\n" in cell for line in cell.lower().split("\n") if delimiter in line]
    return any(part.strip(' "').endswith(tuple(SUFFIXES)) for line in inner_lines for part in line.split(delimiter))


def _read_workbook(path: Path, reading: Reading) -> list[Table]:
    reading.record_file(path)
    named = reading.options.columns
    sheets = {name: _sheet_table(name, rows, path, named) for name, rows in _cells_of_sheets(path).items()}
    tables = {name: table for name, table in sheets.items() if table}
    if not tables:
        raise InputError(f"{path.name}: {_NO_HEADER}")
    if len(tables) > 1 and not all(table.split for table in tables.values()):
        raise InputError(
            f"{path.name}: the sheets {some_of(list(tables))} could each hold the captions. "
            "Keep one, or call them train, val and test."
        )
    left = some_of([name for name in sheets if name not in tables])
    reading.record_choice(f"Sheets of {path.name}: {some_of(list(tables))}." + (f" Left: {left}." if left else ""))
    return list(tables.values())


def _cells_of_sheets(path: Path) -> dict[str, list[list[str]]]:
    """A formula gives the value that was saved with it."""
    import openpyxl

    sheets = {}
    with path.open("rb") as file:
        try:
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # some writers state them wrongly
                sheets[sheet.title] = [["" if cell is None else str(cell) for cell in row] for row in sheet.values]
        except Exception:  # the archive's, the XML's and the library's own
            raise InputError(f"{path.name}: not a workbook that can be read. Save it again as .xlsx or .csv.") from None
    return sheets


def _sheet_table(name: str, rows: Sequence[list[str]], path: Path, named: NamedColumns) -> Table | None:
    if not any(_known_among(cells, named) for cells in rows[:_TITLE_LINES]):
        return None
    start = max(range(len(rows[:_TITLE_LINES])), key=lambda number: _known_among(rows[number], named))
    header = _header_of(rows[start], path, named)
    roles = {role_of(key, named) for key in header}
    if roles.isdisjoint(("image", "before", "id")):  # a sheet of notes may well say "Description"
        return None
    below = [
        (number, cells) for number, cells in islice(enumerate(rows, 1), start + 1, None) if _is_data(cells, header)
    ]
    return Table(rows[start], [(n, dict(zip(header, cells, strict=False))) for n, cells in below], split_in(name))


def _read_parquet(path: Path, reading: Reading) -> Table:
    import pyarrow
    import pyarrow.parquet

    def damaged() -> InputError:
        return InputError(f"{path.name}: not a Parquet file that can be read. It may be cut short; copy it again.")

    def rows(names: list[str]) -> Iterator[Row]:
        try:
            with pyarrow.parquet.ParquetFile(path) as file:
                for batch in file.iter_batches(_PARQUET_ROWS, columns=names):
                    yield from batch.rename_columns(list(map(column_key, batch.column_names))).to_pylist()
        except (pyarrow.ArrowException, OSError):
            raise damaged() from None

    reading.record_file(path)
    named = reading.options.columns
    try:
        schema = pyarrow.parquet.read_schema(path)
    except (pyarrow.ArrowException, OSError):
        raise damaged() from None
    names = schema.names
    known = [name for name, key in zip(names, _header_of(names, path, named), strict=True) if _is_known(key, named)]
    if not known:
        raise InputError(f"{path.name}: its columns are {some_of(names)}. Call two of them image and caption.")
    plain = [
        field.name for field in schema if not pyarrow.types.is_nested(field.type) and "binary" not in str(field.type)
    ]
    return Table(names, enumerate(rows(list(dict.fromkeys([*known, *plain]))), 1))


# ── From rows to examples ─────────────────────────────────────────────────────────────────────────────────────────────

_Share = Annotated[float, Field(ge=0, le=1)]
_Boxes = tuple[tuple[_Share, _Share, _Share, _Share], ...]
_BOXES = TypeAdapter(tuple[_Boxes, _Boxes])
_MOST_OTHER_COLUMNS = 30
_LONGEST_OTHER_CELL = 300  # characters
_Pictures = tuple[str | Path, ...]  # as written, or unpacked from the table


def _examples_in(tables: Sequence[Table], path: Path, reading: Reading) -> list[Example]:
    """Rows that name the same pictures are one example."""
    split = split_of_file(path)  # for rows that name none
    firsts: dict[tuple[_Pictures, str], Example] = {}
    captions: dict[tuple[_Pictures, str], list[str]] = defaultdict(list)
    for table in tables:
        columns = _choose_columns(table.columns, path, reading)
        others = _other_columns(table, columns)
        with expecting("table", path):
            for number, row in table.rows:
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
        if stored := next(filter(None, (_stored_picture(row.get(key)) for key in columns[role])), None):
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


def _stored_picture(cell: object) -> tuple[str, Path] | None:
    """The name and the file of a picture that lies in the table, as in Hugging Face's Parquet files."""
    content, name = (cell.get("bytes"), cell.get("path")) if isinstance(cell, dict) else (cell, None)
    if not isinstance(content, bytes):
        return None
    digest = hashlib.sha256(content).hexdigest()[:24]
    path = cache_folder() / "unpacked" / digest[:2] / f"{digest}{_suffix_of(name)}"
    if not (path.is_file() and path.stat().st_size == len(content)):
        with replacing(path, durable=False) as scratch:
            scratch.write_bytes(content)
    return str(name or digest), path


def _suffix_of(name: object) -> str:
    suffix = Path(str(name or "")).suffix.lower()
    return suffix if suffix in SUFFIXES else ""
