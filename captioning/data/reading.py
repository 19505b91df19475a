"""What all readers share: the user's options, the read log, and the reading of text, JSON and captions."""

import ast
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import chardet

from captioning.core.errors import InputError
from captioning.core.events import Notify, notify
from captioning.core.example import Example

NamedColumns = Mapping[str, Sequence[str]]  # a role → the columns that the user named for it, as typed
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
PARQUET_SUFFIX = ".parquet"
_NAMED = 6  # items of one list
_FOLDERS_OF_CAPTIONS = ("annotations", "flickr8k_text")


@dataclass(frozen=True)
class ReadOptions:
    """What a user says about their files, where the files cannot say it themselves."""

    encoding: str | None = None  # of the text files that are not in UTF-8
    columns: NamedColumns = field(default_factory=dict)  # of a data set
    prediction_columns: NamedColumns = field(default_factory=dict)


NO_OPTIONS = ReadOptions()


@dataclass
class ReadLog:
    """What the readers used of a data set. The data check prints it."""

    files: dict[Path, None] = field(default_factory=dict)  # those that were read, in order
    choices: list[str] = field(default_factory=list)  # a sentence on each choice of columns, sheets or splits


@dataclass(frozen=True)
class Reading:
    """One pass over a user's files. It opens them, keeps the log, and tells the user what was guessed."""

    options: ReadOptions = NO_OPTIONS
    notify: Notify = notify
    log: ReadLog = field(default_factory=ReadLog)

    def text(self, path: Path, *, may_be_empty: bool = False) -> str:
        try:
            content = path.read_bytes()
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}.") from None
        self.record_file(path)
        text = _decoded(content, path, self).lstrip("\ufeff").rstrip("\x1a").replace("\0", "")
        if not (text.strip() or may_be_empty):
            raise InputError(f"{path.name}: the file is empty.")
        return _FENCE.sub("", text.replace("\r\n", "\n").replace("\r", "\n"))

    def json(self, path: Path) -> Any:
        return parse_json(self.text(path), path)

    def record_file(self, path: Path) -> None:
        self.log.files[path] = None

    def record_choice(self, sentence: str) -> None:
        self.log.choices.append(sentence)


@dataclass(frozen=True)
class Source:
    """A file or a folder, as it is offered to each reader in turn."""

    path: Path
    opened: Path  # the folder that the user named, or else the file's own
    reading: Reading

    @property
    def is_json(self) -> bool:
        return self.path.suffix.lower() in JSON_SUFFIXES and not self.path.is_dir()

    @cached_property
    def text(self) -> str:
        """Read once for all readers."""
        return self.reading.text(self.path)

    @cached_property
    def json(self) -> Any:
        """Parsed once for all readers. None if it is no JSON file."""
        return self.reading.json(self.path) if self.is_json else None

    def has_key(self, key: str) -> bool:
        """Whether it is a JSON object with that key."""
        return isinstance(self.json, dict) and key in self.json

    def has_rows_with(self, *keys: str) -> bool:
        """Whether it is a JSON list, and the first entry has those keys."""
        first = self.json[0] if isinstance(self.json, list) and self.json else None
        return isinstance(first, dict) and all(key in first for key in keys)

    @property
    def root(self) -> Path:
        return self.path if self.path.is_dir() else root_of(self.path)

    @property
    def folders_near(self) -> list[Path]:
        """Where Flickr's split lists and boxes may have been unpacked."""
        if self.path.is_dir():
            return [self.path]
        folders = dict.fromkeys([self.path.parent, self.root, self.opened])
        return [*folders, *(inner for folder in folders for inner in sorted(folder.glob("*[eE]ntities*/")))]


Found = tuple[str, list[Example]]  # what a reader returns: its layout's name, and the examples


@dataclass(frozen=True)
class Dataset:
    name: str
    layout: str
    examples: Sequence[Example]
    log: ReadLog = field(default_factory=ReadLog)

    @property
    def is_pairs(self) -> bool:
        return len(self.examples[0].pictures) == 2

    def split(self, name: str) -> list[Example]:
        """The examples of one split; "all" gives every one."""
        chosen = [example for example in self.examples if name in (example.split, "all")]
        if not chosen:
            present = sorted({example.split for example in self.examples} - {""})
            raise InputError(f"{self.name}: there is no {name!r} split. Choose from: {', '.join([*present, 'all'])}.")
        return chosen


def root_of(caption_file: Path) -> Path:
    """The folder below which its pictures are looked for."""
    folder = caption_file.parent
    if folder.resolve().name.lower() not in _FOLDERS_OF_CAPTIONS:
        return folder
    return folder.parent if folder.name.lower() in _FOLDERS_OF_CAPTIONS else folder.resolve().parent


def some_of(names: Sequence[str]) -> str:
    rest = len(names) - _NAMED
    return ", ".join(names[:_NAMED]) + (f" and {rest} more" if rest > 0 else "")


# ── Text and JSON, however people and Windows saved them ──────────────────────────────────────────────────────────────

_EVIDENT = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32")  # the last three have a byte-order mark
_ADVICE = "Save it as UTF-8, or name its encoding with --encoding."
_FENCE = re.compile(r"\A```\w*$|^```\s*\Z", re.MULTILINE)  # around text copied from a chat or a README
_BEYOND_ASCII = re.compile(r"[^\x00-\x7f]")
_EXCERPT = 20  # characters on either side


def _decoded(content: bytes, path: Path, reading: Reading) -> str:
    """A named encoding takes the place of a guess. Files in UTF-8 beside the others still read as such."""
    named = reading.options.encoding
    found = chardet.detect(
        content,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        max_bytes=len(content) + 1,
        compat_names=False,
    )
    encoding = found["encoding"] if found["encoding"] in _EVIDENT else named or found["encoding"]
    if encoding is None:
        raise InputError(f"{path.name}: this is not text ({found['mime_type']}). Unpack it, or save it as CSV.")
    try:
        text = content.decode(encoding)
    except UnicodeError:
        raise InputError(f"{path.name}: this is not text in {encoding}. {_ADVICE}") from None
    if encoding not in _EVIDENT and not named:
        guess = f"its encoding was guessed to be {encoding}, giving {_excerpt(text)!r}"
        reading.notify(f"{path.name}: {guess}. Garbled? {_ADVICE}")
    return text


def _excerpt(text: str) -> str:
    found = _BEYOND_ASCII.search(text)
    place = found.start() if found else 0
    return " ".join(text[max(0, place - _EXCERPT) : place + _EXCERPT].split())


def parse_json(text: str, path: Path) -> Any:
    """A file of JSON lines reads as the list of them."""
    values, end = [], 0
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


# ── Files that do not fit their layout ────────────────────────────────────────────────────────────────────────────────

_SHAPES = {
    "COCO": '{"images": [{"id": 1, "file_name": "a.jpg"}], "annotations": [{"image_id": 1, "caption": "A cat."}]}',
    "COCO results": '[{"image_id": "a.jpg", "caption": "A cat."}]',
    "COCO instances": '{"images": [{"id": 1, "width": 640, "height": 480}], "categories": [{"id": 1, "name": "cat"}], '
    '"annotations": [{"image_id": 1, "category_id": 1, "bbox": [0, 0, 64, 48]}]}',
    "Karpathy": '{"images": [{"filename": "a.jpg", "split": "val", "sentences": [{"raw": "A cat."}]}]}',
    "table": '{"image": "a.jpg", "caption": "A cat."}, for each row',
    "id → captions": '{"a.jpg": ["A cat."]}',
}


class Misfit(TypeError):
    """Something in a file is not as its layout has it. The message is for the user, and `expecting` names the file."""


@contextmanager
def expecting(layout: str, path: Path) -> Iterator[None]:
    """Turns a missing key or a wrong type into a sentence about the file, in which Python's own words have no part."""
    advice = f" It should read like {_SHAPES[layout]}." if layout in _SHAPES else ""
    try:
        yield
    except InputError:
        raise
    except Misfit as misfit:
        raise InputError(f"{path.name}: not in the {layout} layout: {misfit}.{advice}") from None
    except KeyError as error:
        raise InputError(f"{path.name}: an entry has no {error}, which the {layout} layout needs.{advice}") from None
    except (TypeError, ValueError, AttributeError, IndexError, ArithmeticError):
        raise InputError(f"{path.name}: not in the {layout} layout: a value is of the wrong kind.{advice}") from None


# ── Captions and ids ──────────────────────────────────────────────────────────────────────────────────────────────────

_INVISIBLE = re.compile(r"\x00|\x1b\[[\d;]*m")  # the padding of fixed-width exports, and a terminal's colours
_MISSING_VALUES = {"nan", "NaN", "<NA>", "#N/A", "null", "NULL"}  # as pandas, spreadsheets and databases write them
_QUOTED = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""")
_LIST = re.compile(rf"\[[\s,]*(?:(?:{_QUOTED.pattern})[\s,]*)*\]")  # NumPy prints one without commas
_ANSWERERS = ("gpt", "assistant")


def _in_words(value: object) -> str:
    return "null" if value is None else "a list" if isinstance(value, list) else "a record"


def without_invisibles(text: str) -> str:
    return _INVISIBLE.sub("", text)


def clean(caption: object) -> str:
    """One line with single spaces: a stray line break makes the Java tools lose their place."""
    if not isinstance(caption, str | int | float | None):
        raise Misfit(f"a caption must be text, not {_in_words(caption)}")
    text = " ".join(without_invisibles(str(caption)).split())
    return "" if caption is None or text in _MISSING_VALUES else text


def identifier(value: object) -> str:
    """7, 7.0 and "7" are one id."""
    if not isinstance(value, str | int | float):
        raise Misfit(f"an id must be text or a number, not {_in_words(value)}")
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value).strip()


def as_a_list(cell: object) -> object:
    """A list of texts that a spreadsheet holds as one text is a list again. Anything else stays as it is."""
    if isinstance(cell, str) and _LIST.fullmatch(cell.strip()):
        return [_unquoted(text) for text in _QUOTED.findall(cell)]
    return cell


def captions_in(cell: object) -> list[str]:
    cell = as_a_list(cell)
    if not isinstance(cell, list):
        return [clean(cell)]
    if cell and all(isinstance(turn, dict) and "from" in turn for turn in cell):  # LLaVA's; later turns are chat
        return [clean(turn["value"]) for turn in cell if turn["from"] in _ANSWERERS][:1]
    if cell and isinstance(cell[0], dict) and "assistant" in cell[0]:  # the Cauldron's
        return [clean(cell[0]["assistant"])]
    return list(map(clean, cell))


def _unquoted(text: str) -> object:
    """As JSON or as Python wrote it."""
    try:
        return json.loads(text, strict=False)
    except json.JSONDecodeError:
        pass
    try:
        return ast.literal_eval(text)
    except (SyntaxError, ValueError):
        return text[1:-1]
