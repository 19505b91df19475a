"""What a researcher adds to a run's cases: tags, a text, and verdicts that overrule the judge's."""

import json
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError
from typing_extensions import NotRequired, TypedDict  # pydantic needs these before Python 3.12

from captioning.core.errors import InputError, cause_of
from captioning.core.limits import MAX_NOTE_CHARACTERS
from captioning.core.storage import check_format, replacing
from captioning.datasets.text import expecting, read_json
from captioning.scoring.judges.verdict import Outcome

FORMAT = 2  # 1 had no verdicts, and reads as it is
_writing = threading.Lock()


class Note(TypedDict):
    tags: list[str]
    text: str
    # By the caption that was judged, so that a verdict never passes to what a model says in another run.
    verdicts: NotRequired[dict[str, Outcome]]


Notes = dict[str, Note]  # by case id
_NOTES = TypeAdapter(Notes)


def note_on(notes: Notes, case_id: str) -> Note:
    return notes.get(case_id, Note(tags=[], text=""))


def own_verdict(notes: Notes, case_id: str, caption: str) -> Outcome | None:
    return note_on(notes, case_id).get("verdicts", {}).get(caption)


def tidied(note: Note) -> Note:
    tidy = Note(tags=list(dict.fromkeys(filter(None, map(str.strip, note["tags"])))), text=note["text"])
    if verdicts := note.get("verdicts"):
        tidy["verdicts"] = verdicts
    return tidy


def read_notes(path: Path) -> Notes:
    with expecting("notes", path):
        content = read_json(path)
        check_format(content["format"], FORMAT, path.name)
        stored: Any = content["notes"]
    try:
        return {key: tidied(note) for key, note in _NOTES.validate_python(stored).items()}
    except ValidationError as error:
        raise InputError(f"{path.name}: not in the notes layout ({cause_of(error)}).") from None


def merged(ours: Notes, theirs: Notes) -> Notes:
    """Where both have a note on a case, both texts are kept. Of two verdicts ours stands, and theirs becomes text."""
    notes = dict(ours)
    for key, new in theirs.items():
        old = notes.get(key, new)
        verdicts = new.get("verdicts", {}) | old.get("verdicts", {})
        text = _joined(old["text"], new["text"])
        for caption, outcome in new.get("verdicts", {}).items():
            if verdicts[caption] != outcome:
                text = _joined(text, f"The imported notes call “{caption}” {outcome}.")
        notes[key] = tidied(Note(tags=old["tags"] + new["tags"], text=text, verdicts=verdicts))
    return notes


def _joined(first: str, second: str) -> str:
    longer = max(first, second, key=len)
    return longer if first in longer and second in longer else f"{first}\n\n{second}"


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
        return self._update(lambda notes: notes | {case_id: tidied(note)})

    def merge(self, theirs: Notes) -> Notes:
        return self._update(lambda notes: merged(notes, theirs))

    def _update(self, change: Callable[[Notes], Notes]) -> Notes:
        with _writing:
            notes = {key: note for key, note in change(self.read()).items() if any(note.values())}
            try:
                with replacing(self.path) as scratch:
                    scratch.write_text(json.dumps({"format": FORMAT, "notes": notes}, indent=1), encoding="utf-8")
            except OSError as error:
                raise InputError(f"{self.path}: the notes could not be saved ({error.strerror}).") from error
        return notes
