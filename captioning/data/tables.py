"""Reads the rows of CSV, JSON lines, Parquet and Excel files, each through its usual library."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from captioning.core.errors import InputError
from captioning.data.columns import NamedColumns, column_key, is_known, role_of
from captioning.data.example import split_in
from captioning.data.options import NO_OPTIONS, ReadOptions
from captioning.data.pictures import SUFFIXES
from captioning.data.read_log import record_choice, record_file, some_of
from captioning.data.text import JSON_SUFFIXES, expecting, read_json, read_text

Row = dict[str, Any]  # by column key
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
PARQUET_SUFFIX = ".parquet"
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


def read_tables(path: Path, options: ReadOptions = NO_OPTIONS) -> list[Table]:
    """Only a workbook has more than one."""
    suffix = path.suffix.lower()
    if suffix in WORKBOOK_SUFFIXES:
        return _read_workbook(path, options.columns)
    if suffix == PARQUET_SUFFIX:
        return [_read_parquet(path, options.columns)]
    if suffix in JSON_SUFFIXES:
        return [json_table(read_json(path, options), path)]
    return [_read_csv(path, options)]


def json_table(content: Any, path: Path) -> Table:
    with expecting("table", path):
        keys = {name: column_key(name) for name in {name: None for row in content for name in row}}
        return Table(list(keys), [(n, {keys[name]: row[name] for name in row}) for n, row in enumerate(content, 1)])


def _known_among(cells: Iterable[object], named: NamedColumns) -> int:
    return sum(is_known(column_key(cell), named) for cell in cells)


def _header_of(cells: Sequence[object], path: Path, named: NamedColumns) -> list[str]:
    header = [column_key(cell) for cell in cells]
    if repeated := [key for key in dict.fromkeys(header) if role_of(key, named) and header.count(key) > 1]:
        raise InputError(f"{path.name}: two columns are called {repeated[0]!r}. Rename or number them.")
    return header


def _is_data(cells: Sequence[str], header: Sequence[str]) -> bool:
    """Files that were joined repeat their header."""
    is_header = len(cells) == len(header) and all(map(str.__eq__, map(column_key, cells), header))
    return any(cell.strip() for cell in cells) and not is_header


def _read_csv(path: Path, options: ReadOptions) -> Table:
    """The header is the first of the early lines with the most known columns."""
    lines, named = read_text(path, options).split("\n"), options.columns
    tries = [(start, delimiter) for start in range(len(lines[:_TITLE_LINES])) for delimiter in _DELIMITERS]
    start, delimiter = max(tries, key=lambda each: _known_among(lines[each[0]].split(each[1]), named))
    if not _known_among(lines[start].split(delimiter), named):
        raise InputError(f"{path.name}: {_NO_HEADER}")
    if title := " ".join(" ".join(lines[:start]).split()):
        record_choice(f"Left above the header of {path.name}: {title[:80]!r}.")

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


def _read_workbook(path: Path, named: NamedColumns) -> list[Table]:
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
    record_choice(f"Sheets of {path.name}: {some_of(list(tables))}." + (f" Left: {left}." if left else ""))
    return list(tables.values())


def _cells_of_sheets(path: Path) -> dict[str, list[list[str]]]:
    """A formula gives the value that was saved with it."""
    import openpyxl

    record_file(path)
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


def _read_parquet(path: Path, named: NamedColumns) -> Table:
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

    record_file(path)
    try:
        names = pyarrow.parquet.read_schema(path).names
    except (pyarrow.ArrowException, OSError):
        raise damaged() from None
    known = [name for name, key in zip(names, _header_of(names, path, named), strict=True) if is_known(key, named)]
    if not known:
        raise InputError(f"{path.name}: its columns are {some_of(names)}. Call two of them image and caption.")
    return Table(names, enumerate(rows(known), 1))
