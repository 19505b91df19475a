"""What a researcher adds to a case: tags, a text, and verdicts that overrule the judge's.

A note belongs to the case's pictures, so it shows in every run that holds them. It is never written whole: each edit
changes one field of what is stored, so any number of tabs and commands can write at once.
"""

import hashlib
import json
import math
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import TypeAdapter, ValidationError
from typing_extensions import NotRequired, TypedDict  # pydantic needs these before Python 3.12

from captioning.core.errors import InputError
from captioning.core.limits import MAX_NOTE_CHARACTERS
from captioning.core.storage import check_format, data_folder, format_of, require_whole
from captioning.core.verdict import Outcome
from captioning.data.reading import Reading

FORMAT = 3  # of the database, and of an exported file
_WAIT_SECONDS = 60  # for another writer
_TABLES = (
    "CREATE TABLE notes (key TEXT PRIMARY KEY, note TEXT NOT NULL)",
    # A checksum of each note that was carried over, so that what the user then deletes from it stays deleted.
    "CREATE TABLE carried (checksum TEXT PRIMARY KEY)",
)


class Note(TypedDict):
    tags: list[str]
    text: str
    # By the caption that was judged, so that a verdict never passes to something else that a model says.
    verdicts: NotRequired[dict[str, Outcome]]


class TagEdit(TypedDict):
    field: Literal["tag"]
    tag: str
    present: bool


class TextEdit(TypedDict):
    field: Literal["text"]
    before: str  # the text that its writer saw; empty adds to whatever is there
    after: str


class VerdictEdit(TypedDict):
    field: Literal["verdict"]
    caption: str
    verdict: Outcome | None  # None leaves it to the judge


class NoteEdit(TypedDict):
    key: str  # see `note_key` in case_pictures.py
    change: TagEdit | TextEdit | VerdictEdit


Notes = dict[str, Note]  # by key
KeyedNote = tuple[str, Note]


def note_on(notes: Notes, key: str) -> Note:
    return notes.get(key, Note(tags=[], text=""))


def own_verdict(note: Note, caption: str) -> Outcome | None:
    return note.get("verdicts", {}).get(caption)


def edited(note: Note, change: TagEdit | TextEdit | VerdictEdit) -> Note:
    """The browser does the same to the notes that it keeps, in web/errors/notes.js."""
    tags, text, verdicts = note["tags"], note["text"], dict(note.get("verdicts", {}))
    if change["field"] == "tag":
        tag = change["tag"].strip()
        if not change["present"]:
            tags = [other for other in tags if other != tag]
        elif tag and tag not in tags:
            tags = [*tags, tag]
    elif change["field"] == "text":
        text = _rewritten(text, change["before"], change["after"])
    elif change["verdict"]:
        verdicts[change["caption"]] = change["verdict"]
    else:
        verdicts.pop(change["caption"], None)
    return Note(tags=tags, text=text, verdicts=verdicts) if verdicts else Note(tags=tags, text=text)


def _rewritten(stored: str, before: str, after: str) -> str:
    """The new text, with any lines that were stored meanwhile and that its writer never saw."""
    known = {*before.split("\n"), *after.split("\n")} - {""}
    unseen = "\n".join(line for line in stored.split("\n") if line not in known).strip("\n")
    parts = [after, unseen] if before else [unseen, after]
    return "\n".join(filter(None, parts))


def _length(note: Note) -> int:
    return len(note["text"]) + sum(map(len, note["tags"]))


def merging_edits(ours: Notes, theirs: Iterable[KeyedNote]) -> list[NoteEdit]:
    """The edits that add their notes to ours. Of two verdicts ours stands, and theirs becomes a line of text."""
    merged = dict(ours)
    edits = []
    for key, new in theirs:
        old = note_on(merged, key)
        changes: list[TagEdit | TextEdit | VerdictEdit] = [
            TagEdit(field="tag", tag=tag, present=True) for tag in new["tags"]
        ]
        texts = [new["text"]]
        for caption, verdict in new.get("verdicts", {}).items():
            if own_verdict(old, caption) in (None, verdict):
                changes.append(VerdictEdit(field="verdict", caption=caption, verdict=verdict))
            else:
                texts.append(f"Another note on this case calls “{caption}” {verdict}.")
        old_lines = set(old["text"].split("\n"))
        for text in texts:
            if not old_lines.issuperset(filter(None, text.split("\n"))):
                changes.append(TextEdit(field="text", before="", after=text))
        for change in changes:
            merged[key] = edited(note_on(merged, key), change)
            edits.append(NoteEdit(key=key, change=change))
    return edits


class Notebook:
    """All the notes on this computer, in one SQLite file."""

    def __init__(self) -> None:
        self.path = data_folder() / "notes" / "notes.sqlite"

    def read(self) -> Notes:
        if not self.path.exists():
            return {}
        with self._transaction("DEFERRED") as db:
            return _all_notes(db)

    def edit(self, edits: Sequence[NoteEdit]) -> None:
        """All of them or none."""
        with self._transaction() as db:
            limits = {edit["key"]: max(_length(_stored(db, edit["key"])), MAX_NOTE_CHARACTERS) for edit in edits}
            for edit in edits:
                _apply(db, edit)
            # Two notes that met may be over the limit. They can still be edited, but not made longer.
            if any(_length(_stored(db, key)) > limit for key, limit in limits.items()):
                raise InputError(f"A note may have {MAX_NOTE_CHARACTERS:,} characters.")

    def merge(self, theirs: Iterable[KeyedNote]) -> None:
        with self._transaction() as db:
            _merge(db, theirs)

    def carry_over(self, theirs: Sequence[KeyedNote]) -> None:
        """Merges each note the first time that it is offered, and never again."""
        if not theirs:
            return
        with self._transaction() as db:
            new = []
            for keyed_note in theirs:
                checksum = hashlib.sha256(json.dumps(keyed_note, sort_keys=True).encode()).hexdigest()
                if db.execute("INSERT OR IGNORE INTO carried VALUES (?)", [checksum]).rowcount:
                    new.append(keyed_note)
            _merge(db, new)

    @contextmanager
    def _transaction(self, kind: str = "IMMEDIATE") -> Iterator[sqlite3.Connection]:
        """An immediate one waits until it is the only writer, so what it reads stays true until it ends."""
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=_WAIT_SECONDS, isolation_level=None)) as db:
                self._prepare(db)
                db.execute(f"BEGIN {kind}")
                require_whole(db, self.path)
                yield db
                db.execute("COMMIT")
        except InputError:
            raise
        except (OSError, sqlite3.OperationalError) as error:
            cause = getattr(error, "strerror", error)
            raise InputError(f"{self.path}: the notes cannot be used ({cause}).") from error
        except (sqlite3.DatabaseError, ValueError) as error:
            raise InputError(
                f"{self.path}: the notes are damaged, and were left as they are. "
                "Restore the file from a copy, or move it away to begin new notes."
            ) from error

    def _prepare(self, db: sqlite3.Connection) -> None:
        if not format_of(db):
            db.execute("BEGIN IMMEDIATE")
            if not format_of(db):  # another process may have come first
                for table in _TABLES:
                    db.execute(table)
                db.execute(f"PRAGMA user_version = {FORMAT}")
            db.execute("COMMIT")
        check_format(format_of(db), FORMAT, self.path)


def _all_notes(db: sqlite3.Connection) -> Notes:
    return {key: json.loads(note) for key, note in db.execute("SELECT key, note FROM notes")}


def _stored(db: sqlite3.Connection, key: str) -> Note:
    row = db.execute("SELECT note FROM notes WHERE key = ?", [key]).fetchone()
    note: Note = json.loads(row[0]) if row else Note(tags=[], text="")
    return note


def _apply(db: sqlite3.Connection, edit: NoteEdit) -> None:
    note = edited(_stored(db, edit["key"]), edit["change"])
    if any(note.values()):
        db.execute("REPLACE INTO notes VALUES (?, ?)", [edit["key"], json.dumps(note)])
    else:
        db.execute("DELETE FROM notes WHERE key = ?", [edit["key"]])


def _merge(db: sqlite3.Connection, theirs: Iterable[KeyedNote]) -> None:
    for edit in merging_edits(_all_notes(db), theirs):
        _apply(db, edit)


class ExportedNote(Note):
    pictures: NotRequired[str]  # its key; a file of an earlier format knows a case by its id alone


class NotesFile(NamedTuple):
    """A file of notes, held against one run."""

    notes: list[KeyedNote]  # those whose pictures are known
    matching: int  # how many are about that run's cases
    total: int


_EXPORTED = TypeAdapter(dict[str, ExportedNote])


def read_notes_file(path: Path, key_of_case: Mapping[str, str], *, limit: float = math.inf) -> NotesFile:
    content = Reading().json(path)
    not_notes = InputError(f"{path.name}: this is not a file of notes. Choose one that “Export notes” made.")
    if not (isinstance(content, dict) and content.keys() >= {"format", "notes"}):
        raise not_notes
    check_format(content["format"], FORMAT, path.name)
    try:
        exported = _EXPORTED.validate_python(content["notes"])
    except ValidationError:
        raise not_notes from None

    notes: list[KeyedNote] = []
    for case_id, note in exported.items():
        if _length(note) > limit:
            raise InputError(f"{path.name}: its note on {case_id[:80]} is over the limit of {limit:,} characters.")
        if key := note.pop("pictures", key_of_case.get(case_id)):
            notes.append((key, note))
    own_keys = set(key_of_case.values())
    return NotesFile(notes, matching=sum(key in own_keys for key, _ in notes), total=len(exported))


def notes_json(notes: Notes, key_of_case: Mapping[str, str]) -> bytes:
    """One run's notes, by its cases' ids."""
    exported = {case_id: {**notes[key], "pictures": key} for case_id, key in key_of_case.items() if key in notes}
    return json.dumps({"format": FORMAT, "notes": exported}, indent=1).encode()
