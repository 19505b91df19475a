"""The rows of a table's file, each kind through its usual library: CSV, JSON, Parquet, Excel and WebDataset's tar.

Data sets and predictions are both read through this. They differ only in the columns that they know.
"""

import csv
import json
import re
import tarfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path, PurePosixPath
from typing import Any, Protocol

from more_itertools import spy

from captioning.core.errors import InputError, cause_of
from captioning.core.limits import MAX_UPLOAD_BYTES
from captioning.data.pictures import SUFFIXES
from captioning.data.reading import PARQUET_SUFFIX, WORKBOOK_SUFFIXES, Reading, Source, expecting, some_of
from captioning.data.splits import split_in

csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_UPLOAD_BYTES))  # VLMEvalKit puts whole pictures in cells

Row = dict[str, Any]  # by column key
_DELIMITERS = ",;\t|"
_TITLE_LINES = 30  # how far down a header is looked for
_ROWS_THAT_SHOW_A_COLUMN = 3
_PARQUET_ROWS = 256  # read at a time, since each may hold a picture
_OTHER_WORKBOOKS = (".xls", ".xlsb", ".ods", ".numbers")
_LOGGED = "logs"  # the key under which older versions of lmms-eval list their samples


class Roles(Protocol):
    """The columns that a reader knows, by which a header is found."""

    @property
    def advice(self) -> str:
        """How to name the columns, as a sentence."""

    def role_of(self, key: str) -> str: ...

    def is_known(self, key: str) -> bool: ...

    def names_a_case(self, key: str) -> bool: ...


def column_key(name: object) -> str:
    """ "File Name", "file_name" and "fileName" are one column."""
    return re.sub(r"[\W_]+", "", str(name).casefold())


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]  # as written
    rows: Iterable[tuple[int, Row]]  # each with its number
    split: str = ""  # that a sheet is named after


def tables_in(source: Source, roles: Roles) -> list[Table]:
    """Only a workbook has more than one."""
    path, suffix = source.path, source.path.suffix.lower()
    if suffix in _OTHER_WORKBOOKS:
        raise InputError(f"{path.name}: this kind of workbook cannot be read. Save it as .xlsx or .csv.")
    if suffix in WORKBOOK_SUFFIXES:
        return _read_workbook(path, source.reading, roles)
    if suffix == PARQUET_SUFFIX:
        return [_read_parquet(path, source.reading, roles)]
    if suffix == ".tar":
        return [_read_tar(path, source.reading)]
    if source.is_json:
        return [json_table(source.json[_LOGGED] if source.has_key(_LOGGED) else source.json, path)]
    return [_read_csv(source.text, path, source.reading, roles)]


def _no_header(path: Path, roles: Roles) -> InputError:
    return InputError(f"{path.name}: no header found that names a known column. {roles.advice}")


def json_table(content: Any, path: Path) -> Table:
    with expecting("table", path):
        keys = {name: column_key(name) for name in {name: None for row in content for name in row}}
        return Table(list(keys), [(n, {keys[name]: row[name] for name in row}) for n, row in enumerate(content, 1)])


def _known_among(cells: Iterable[object], roles: Roles) -> int:
    return sum(roles.is_known(column_key(cell)) for cell in cells)


def _header_of(cells: Sequence[object], path: Path, roles: Roles) -> list[str]:
    header = [column_key(cell) for cell in cells]
    if repeated := [key for key in dict.fromkeys(header) if roles.role_of(key) and header.count(key) > 1]:
        raise InputError(f"{path.name}: two columns are called {repeated[0]!r}. Rename or number them.")
    return header


def _is_data(cells: Sequence[str], header: Sequence[str]) -> bool:
    """Files that were joined repeat their header."""
    is_header = len(cells) == len(header) and all(map(str.__eq__, map(column_key, cells), header))
    return any(cell.strip() for cell in cells) and not is_header


def _read_csv(text: str, path: Path, reading: Reading, roles: Roles) -> Table:
    """The header is the first of the early lines with the most known columns."""
    lines = text.split("\n")
    tries = [(start, delimiter) for start in range(len(lines[:_TITLE_LINES])) for delimiter in _DELIMITERS]
    start, delimiter = max(tries, key=lambda each: _known_among(lines[each[0]].split(each[1]), roles))
    if not _known_among(lines[start].split(delimiter), roles):
        raise _no_header(path, roles)
    if title := " ".join(" ".join(lines[:start]).split()):
        reading.record_choice(f"Left above the header of {path.name}: {title[:80]!r}.")

    (_, names), *records = _records(lines, start, delimiter, path)
    header = _header_of(names, path, roles)
    records = [(line, cells) for line, cells in records if _is_data(cells, header)]
    _require_no_unnamed_column(records, header, path)
    rows = []
    for line, cells in records:
        if any(cell.strip() for cell in cells[len(header) :]):
            if roles.role_of(header[-1]) != "caption":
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


def _read_workbook(path: Path, reading: Reading, roles: Roles) -> list[Table]:
    reading.record_file(path)
    sheets = {name: _sheet_table(name, rows, path, roles) for name, rows in _cells_of_sheets(path).items()}
    tables = {name: table for name, table in sheets.items() if table}
    if not tables:
        raise _no_header(path, roles)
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


def _sheet_table(name: str, rows: Sequence[list[str]], path: Path, roles: Roles) -> Table | None:
    if not any(_known_among(cells, roles) for cells in rows[:_TITLE_LINES]):
        return None
    start = max(range(len(rows[:_TITLE_LINES])), key=lambda number: _known_among(rows[number], roles))
    header = _header_of(rows[start], path, roles)
    if not any(map(roles.names_a_case, header)):  # a sheet of notes may well say "Description"
        return None
    below = [
        (number, cells) for number, cells in islice(enumerate(rows, 1), start + 1, None) if _is_data(cells, header)
    ]
    return Table(rows[start], [(n, dict(zip(header, cells, strict=False))) for n, cells in below], split_in(name))


def _read_parquet(path: Path, reading: Reading, roles: Roles) -> Table:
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
    try:
        schema = pyarrow.parquet.read_schema(path)
    except (pyarrow.ArrowException, OSError):
        raise damaged() from None
    names = schema.names
    known = [name for name, key in zip(names, _header_of(names, path, roles), strict=True) if roles.is_known(key)]
    if not known:
        raise InputError(f"{path.name}: its columns are {some_of(names)}. {roles.advice}")
    # Other lists may be large, such as embeddings. A record or bytes may be a picture.
    others = [field.name for field in schema if "list<" not in str(field.type) and "mask" not in field.name.lower()]
    return Table(names, enumerate(rows(list(dict.fromkeys([*known, *others]))), 1))


def _read_tar(path: Path, reading: Reading) -> Table:
    """In WebDataset's shards, neighbouring files with one name are a sample. Nothing is unpacked under its own path."""

    def sample_of(member: tarfile.TarInfo) -> str:
        name = PurePosixPath(member.name)
        return (name.parent / name.name.partition(".")[0]).as_posix()

    def row_of(archive: tarfile.TarFile, members: Iterable[tarfile.TarInfo]) -> Row:
        row: Row = {}
        pictures: Row = {}
        of_json = None
        for member in members:
            suffix, file = PurePosixPath(member.name).suffix.lower(), archive.extractfile(member)
            if file and suffix in SUFFIXES:
                part = column_key(PurePosixPath(member.name).stem.partition(".")[2])  # as in 7.input.jpg
                pictures.setdefault(part or "image", {"bytes": file.read(), "path": member.name.removeprefix("./")})
            elif file and suffix in (".txt", ".caption"):
                row["caption"] = file.read().decode("utf-8-sig").splitlines()
            elif file and suffix == ".json" and isinstance(content := json.load(file), dict):
                of_json = content.get("caption") or content.get("captions") or content.get("text")
        row = ({"image": pictures.popitem()[1]} if len(pictures) == 1 else pictures) | row
        return {"caption": of_json} | row if row else row

    def rows() -> Iterator[Row]:
        try:
            with tarfile.open(path) as archive:
                files = (
                    each for each in archive if each.isfile() and not PurePosixPath(each.name).name.startswith(".")
                )
                yield from filter(None, (row_of(archive, members) for _, members in groupby(files, sample_of)))
        except (tarfile.TarError, EOFError, ValueError) as error:
            raise InputError(f"{path.name}: not a WebDataset shard that can be read ({cause_of(error)}).") from None

    reading.record_file(path)
    first, every = spy(rows())
    pictures = [key for key in (first[0] if first else ()) if key != "caption"]
    return Table([*(pictures or ["image"]), "caption"], enumerate(every, 1))
