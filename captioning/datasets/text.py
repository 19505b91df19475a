"""Reads text, JSON and tables however people, Windows and spreadsheets saved them."""

import codecs
import csv
import io
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from captioning.core.errors import InputError

Row = dict[str, Any]
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_FENCE = re.compile(r"\A```\w*$|^```\s*\Z", re.MULTILINE)  # around text copied from a chat or a README
_DELIMITERS = ",;\t|"
_TITLE_LINES = 30  # how far down a header is looked for


def read_text(path: Path) -> str:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
        raise InputError(f"{path.name}: this is a workbook or an archive. Save it as CSV, or unpack it.")
    encodings = [name for mark, name in _MARKS if content.startswith(mark)]
    if 4 * content[:64].count(0) > len(content[:64]):
        encodings.append("utf-16-be" if content[:64:2].count(0) > content[1:64:2].count(0) else "utf-16-le")
    for encoding in encodings[:1] or ["utf-8", "cp1252"]:
        try:
            text = content.decode(encoding).lstrip("\ufeff").rstrip("\x1a").replace("\0", "")
        except UnicodeDecodeError:
            continue
        if not text.strip():
            raise InputError(f"{path.name}: the file is empty.")
        return _FENCE.sub("", text.replace("\r\n", "\n").replace("\r", "\n"))
    raise InputError(f"{path.name}: not text in an encoding that can be told. Save it as UTF-8.")


def read_json(path: Path) -> Any:
    """A file of JSON lines reads as the list of them."""
    text, values, end = read_text(path), [], 0
    decoder, gap = json.JSONDecoder(strict=False), re.compile(r"[\s\ufeff]*")
    while (end := gap.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        try:
            value, end = decoder.raw_decode(text, end)
        except json.JSONDecodeError as error:
            raise InputError(f"{path.name}, line {error.lineno}: not valid JSON ({error.msg}).") from None
        except (RecursionError, ValueError):
            raise InputError(f"{path.name}: the JSON is nested too deeply, or holds an endless number.") from None
        values.append(value)
    is_lines = len(values) != 1 or (path.suffix.lower() in (".jsonl", ".ndjson") and isinstance(values[0], dict))
    return values if is_lines else values[0]


@contextmanager
def expecting(layout: str, path: Path) -> Iterator[None]:
    """Turns a missing key or a wrong type into a message about the file."""
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{path.name}: an entry has no {error}, which the {layout} layout needs.") from None
    except (TypeError, ValueError, AttributeError, IndexError, OverflowError) as error:
        raise InputError(f"{path.name}: not in the {layout} layout ({error}).") from None


def column_key(name: str) -> str:
    """ "File Name", "file_name" and "fileName" are one column."""
    return re.sub(r"[\W_]+", "", name.casefold())


def read_table(path: Path, known: Mapping[str, str]) -> list[tuple[int, Row]]:
    """Line numbers and rows. The header is the early line with the most `known` columns, which map to their roles."""
    lines = read_text(path).split("\n")
    headers = [
        (sum(column_key(cell).rstrip("0123456789") in known for cell in line.split(delimiter)), -number, -rank)
        for number, line in enumerate(lines[:_TITLE_LINES])
        for rank, delimiter in enumerate(_DELIMITERS)
    ]
    found, start, rank = max(headers)
    if not found:
        raise InputError(
            f"{path.name}: no header found. Name the columns image and caption, or before, after, caption."
        )
    start, delimiter = -start, _DELIMITERS[-rank]
    body = "\n".join(lines[start:])
    # Kaggle's Flickr30k file is not quoted: a caption may open with a quotation mark that never closes.
    is_kaggle = delimiter == "|" and "comment_number" in lines[start]
    if is_kaggle:  # and one of its rows has spaces for its second bar
        body = re.sub(r"(?m)^([^|\n]*\| *\d+) {2,}(?=[^|\n]*$)", r"\1|", body)
    quoting: Any = csv.QUOTE_NONE if is_kaggle else csv.QUOTE_MINIMAL
    reader = csv.reader(io.StringIO(body), delimiter=delimiter, skipinitialspace=True, quoting=quoting, strict=False)
    try:
        lines_of_cells = [(start + reader.line_num, cells) for cells in reader]
    except csv.Error as error:
        raise InputError(
            f"{path.name}, line {start + reader.line_num}: {error}. Is a quotation mark unclosed?"
        ) from None
    return list(_rows(path, lines_of_cells, delimiter, known))


def _rows(
    path: Path, lines_of_cells: list[tuple[int, list[str]]], delimiter: str, known: Mapping[str, str]
) -> Iterator[tuple[int, Row]]:
    header = [column_key(cell) for cell in lines_of_cells[0][1]]
    if repeated := [name for name in header if name in known and header.count(name) > 1]:
        raise InputError(f"{path.name}: two columns are called {repeated[0]!r}. Rename or number them.")
    for line, cells in lines_of_cells[1:]:
        if not any(cell.strip() for cell in cells) or [column_key(cell) for cell in cells] == header:
            continue
        if any(re.search(rf"\n[^\n]*\.(?:jpe?g|png)\"?{re.escape(delimiter)}", cell, re.I) for cell in cells):
            raise InputError(f"{path.name}, before line {line}: a quotation mark is not closed, and swallows rows.")
        if any(cell.strip() for cell in cells[len(header) :]):
            if known.get(header[-1]) != "caption":
                raise InputError(f"{path.name}, line {line}: more cells than columns. Put the caption in quotes.")
            cells = [*cells[: len(header) - 1], f"{delimiter} ".join(cells[len(header) - 1 :])]
        yield line, {name: cell.strip() for name, cell in zip(header, cells, strict=False)}


def clean(caption: object) -> str:
    """One line with single spaces: a stray line break makes the Java tools lose their place."""
    if not isinstance(caption, str | int | float | None):
        raise TypeError(f"a caption must be text, not {type(caption).__name__}")
    return "" if caption is None else " ".join(str(caption).split())


def identifier(value: object) -> str:
    """7, 7.0 and "7" are one id."""
    if not isinstance(value, str | int | float):
        raise TypeError(f"an id must be text or a number, not {type(value).__name__}")
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value).strip()
