"""Tags and notes on a run's cases: {"format": 1, "notes": {case id: {"tags": [...], "text": "..."}}}."""

import json
import os
import threading
from pathlib import Path
from typing import Any

from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from captioning.core.errors import InputError
from captioning.core.limits import MAX_NOTE_CHARACTERS
from captioning.core.storage import check_format, replacing
from captioning.datasets.text import expecting, read_json

FORMAT = 1
_writing = threading.Lock()


class Note(TypedDict):
    tags: list[str]
    text: str


Notes = dict[str, Note]


def checked_note(note: Any) -> Note:
    tags, text = note["tags"], note["text"]
    if not (isinstance(text, str) and isinstance(tags, list) and all(isinstance(tag, str) for tag in tags)):
        raise TypeError("a note is a text and a list of tags")
    return {"tags": list(dict.fromkeys(filter(None, map(str.strip, tags)))), "text": text}


def read_notes(path: Path) -> Notes:
    with expecting("notes", path):
        content = read_json(path)
        check_format(content["format"], FORMAT, path.name)
        return {key: checked_note(note) for key, note in content["notes"].items()}


def merged(ours: Notes, theirs: Notes) -> Notes:
    """Where both have a note on a case, both texts are kept."""
    notes = dict(ours)
    for key, new in theirs.items():
        old = notes.get(key, new)
        longer = max(old["text"], new["text"], key=len)
        text = longer if old["text"] in longer and new["text"] in longer else f"{old['text']}\n\n{new['text']}"
        notes[key] = {"tags": list(dict.fromkeys(old["tags"] + new["tags"])), "text": text}
    return notes


class Notebook:
    """A run's notes on this computer. They are kept by its pictures, so they follow a renamed or a remade run."""

    def __init__(self, run_id: str, earlier_id: str = "") -> None:
        """Until the first note is saved, those that format 1 kept for the same run, under `earlier_id`, are read."""
        data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share")
        folder = data / "caption-lens" / "notes"
        self.path = folder / f"{Path(run_id).name}.json"
        self._earlier_path = folder / f"{Path(earlier_id or run_id).name}.json"

    def read(self) -> Notes:
        return next((read_notes(path) for path in (self.path, self._earlier_path) if path.exists()), {})

    def write(self, case_id: str, note: Note) -> Notes:
        """An empty note is removed."""
        if len(note["text"]) + sum(map(len, note["tags"])) > MAX_NOTE_CHARACTERS:
            raise InputError(f"A note may have {MAX_NOTE_CHARACTERS:,} characters.")
        with _writing:
            return self._save({k: n for k, n in (self.read() | {case_id: note}).items() if n["text"] or n["tags"]})

    def merge(self, notes: Notes) -> Notes:
        with _writing:
            return self._save(merged(self.read(), notes))

    def _save(self, notes: Notes) -> Notes:
        try:
            with replacing(self.path) as scratch:
                scratch.write_text(json.dumps({"format": FORMAT, "notes": notes}, indent=1), encoding="utf-8")
        except OSError as error:
            raise InputError(f"{self.path}: the notes could not be saved ({error.strerror}).") from error
        return notes
