"""What one cell of a table may hold beside plain text: a list of captions, a conversation, or a picture itself."""

import ast
import hashlib
import json
import re
from pathlib import Path

from captioning.core.storage import cache_folder, replacing
from captioning.data.pictures import SUFFIXES
from captioning.data.text import clean

_QUOTED = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""")
_LIST = re.compile(rf"\[[\s,]*(?:(?:{_QUOTED.pattern})[\s,]*)*\]")  # NumPy prints one without commas
_ANSWERERS = ("gpt", "assistant")


def captions_in(cell: object) -> list[str]:
    if isinstance(cell, str) and _LIST.fullmatch(cell.strip()):
        cell = [_unquoted(text) for text in _QUOTED.findall(cell)]
    if not isinstance(cell, list):
        return [clean(cell)]
    if cell and all(isinstance(turn, dict) and "from" in turn for turn in cell):  # LLaVA's; later turns are chat
        return [clean(turn["value"]) for turn in cell if turn["from"] in _ANSWERERS][:1]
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


def stored_picture(cell: object) -> tuple[str, Path] | None:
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
