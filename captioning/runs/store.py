"""A run on disk: one SQLite file of cases and each model's results.

Every write is a transaction that begins by reading what the file holds now, so several commands can add to one run.
"""

import json
import sqlite3
import threading
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any

from captioning.core.errors import InputError, cause_of
from captioning.core.example import Example
from captioning.core.explanation import Explanation
from captioning.core.pictures import CompressedPicture, Picture, PictureFile
from captioning.core.storage import check_format, format_of, link_or_copy, require_whole
from captioning.runs import migrations, schema
from captioning.runs.case_pictures import (
    Keys,
    absent_key,
    compressed_render,
    is_rendered,
    note_key,
    rendered_again,
)
from captioning.runs.schema import About, Result, packed, packed_example, unpacked, unpacked_example

_SQLITE_HEADER = b"SQLite format 3\0"
_WAIT_SECONDS = 3600  # for another writer, which may be judging a whole run again


def is_run(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER


class Store:
    """Safe to share between threads. Open one with `reading` or `writing`."""

    about: About

    def __init__(self, path: Path, *, is_writing: bool = False) -> None:
        self.path = path
        self._folder = path.resolve().parent  # pictures' paths are relative to it, so a run can move with its data
        self._lock = threading.RLock()
        self._is_checked = False
        self._is_writing = is_writing
        with self.damage_reported():
            self._db = _connect(path)

    @classmethod
    def reading(cls, path: Path) -> "Store":
        """The file is left as it is: one of an earlier format is upgraded in a temporary copy."""
        if not path.is_file():
            raise InputError(f"{path}: no such run.")
        store = cls(path)
        with store.damage_reported():
            store._db.execute("BEGIN")
            version = store._checked_format()
            store._db.execute("COMMIT")
            if version < schema.FORMAT:
                store._upgrade_a_copy()
            store._db.execute("PRAGMA query_only = ON")
            store._read_about()
        return store

    @classmethod
    @contextmanager
    def writing(cls, path: Path) -> Iterator["Store"]:
        """Nothing is written but inside `transaction`."""
        path.parent.mkdir(parents=True, exist_ok=True)
        is_new = not path.exists()
        with closing(cls(path, is_writing=True)) as store:
            try:
                yield store
            except InputError:
                if is_new:
                    store.delete_if_empty()
                raise

    def delete_if_empty(self) -> None:
        """A run whose first transaction failed, as on a full disk. The lock shows that no one else is filling it."""
        with suppress(sqlite3.Error, OSError):
            self._db.execute("PRAGMA journal_mode = MEMORY")  # taking the lock must need no room on the disk
            self._db.execute("BEGIN IMMEDIATE")
            if not self.path.stat().st_size:
                self.path.unlink()

    @contextmanager
    def transaction(self, if_new: About | None = None) -> Iterator[None]:
        """All of it or none, with the upgrade of an earlier format and any change to `about`."""
        with self._lock:
            with self.damage_reported():
                self._db.execute("BEGIN IMMEDIATE")
            try:
                with self.damage_reported():
                    self._prepare_for_writing(if_new)
                before = self.about.model_copy(deep=True)
                yield
                with self.damage_reported():
                    if self.about != before:
                        schema.write_about(self._db, self.about)
                    self._db.execute("COMMIT")
            finally:
                self._db.rollback()

    def _prepare_for_writing(self, if_new: About | None) -> None:
        if if_new and not self.query("SELECT * FROM sqlite_master"):
            schema.create_tables(self._db)
            schema.write_about(self._db, if_new)
        elif not self._is_checked:
            version = self._checked_format()
            if (found := self.query("PRAGMA quick_check(1)")[0][0]) != "ok":
                raise sqlite3.DatabaseError(found)
            if version < schema.FORMAT:
                migrations.upgrade(self._db, self._folder)
        self._is_checked = True
        self._read_about()

    def _checked_format(self) -> int:
        if self.query("PRAGMA application_id") != [(schema.APPLICATION,)]:
            raise InputError(f"{self.path.name}: not an analysis run.")
        require_whole(self._db, self.path)
        version = format_of(self._db)
        check_format(version, schema.FORMAT, self.path.name)
        return version

    def _upgrade_a_copy(self) -> None:
        with closing(self._db) as original:
            self._db = _connect("")  # SQLite deletes a nameless database when it is closed
            original.backup(self._db)
        self._db.execute("BEGIN")
        if format_of(self._db) < schema.FORMAT:  # a writer may just have upgraded the file
            migrations.upgrade(self._db, self._folder)
        self._db.execute("COMMIT")

    def _read_about(self) -> None:
        self.about = About.model_validate(json.loads(self.query("SELECT json FROM about")[0][0]))

    def copy_to(self, path: Path, *, pictures_folder: Path | None = None) -> None:
        """To a new file, with its pictures' paths right for that place. They can be brought along, into a folder."""
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            raise InputError(
                f"{path.name} exists, and was left as it is. Name a new file, or add to that run itself."
            ) from None
        try:
            examples = self.examples()
            if pictures_folder:
                examples = _brought_along(examples, pictures_folder)
            with self._lock, self.damage_reported(), closing(_connect(path)) as copy:
                self._db.backup(copy)
                copy.execute("BEGIN")
                for n, example in enumerate(examples):
                    stored = packed_example(example, path.resolve().parent)
                    copy.execute("UPDATE cases SET example = ? WHERE n = ?", (stored, n))
                copy.execute("COMMIT")
        except BaseException:
            path.unlink()
            raise

    def put_cases(self, examples: Sequence[Example], keys: Sequence[Keys]) -> None:
        scenes: dict[str, int] = {}
        kept = {key for (key,) in self.query("SELECT key FROM pictures")}
        stored = {n: pair for n, *pair in self.query("SELECT n, note_key, former_note_key FROM cases")}
        for n, (example, own_keys) in enumerate(zip(examples, keys, strict=True)):
            key = note_key(example, own_keys)
            # A note that was written while a picture was missing or broken must reach the mended one.
            stored_key, former_key = stored.get(n, (key, absent_key(example)))
            self.query(
                "REPLACE INTO cases VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                *(n, example.id, example.change, example.shift, packed_example(example, self._folder)),
                json.dumps(own_keys),
                scenes.setdefault(example.scene, len(scenes)),
                key,
                former_key if key == stored_key else stored_key,
            )
            for side, own_key in enumerate(own_keys):
                if is_rendered(example) and own_key not in kept and example.pictures[side].is_file():
                    self.query("INSERT INTO pictures VALUES (?, ?)", own_key, compressed_render(example, side))
                    kept.add(own_key)

    def put_result(self, result: Result, explanation: Explanation | None = None) -> None:
        self.query(schema.PUT_RESULT, *astuple(result))
        if explanation:
            record = packed(explanation, self.about.models[result.model].concepts)
            self.query("REPLACE INTO records VALUES (?, ?, ?)", result.model, result.n, record)

    def forget_answers(self, model: str) -> None:
        self.query("DELETE FROM results WHERE model = ?", model)
        self.query("DELETE FROM records WHERE model = ?", model)

    def query(self, sql: str, *values: object) -> list[Any]:
        with self._lock, self.damage_reported():
            return self._db.execute(sql, values).fetchall()

    def results(self, model: str) -> list[Result]:
        return [Result(*row) for row in self.query("SELECT * FROM results WHERE model = ? ORDER BY n", model)]

    def result(self, model: str, n: int) -> Result:
        rows = self.query("SELECT * FROM results WHERE model = ? AND n = ?", model, n)
        return Result(*rows[0]) if rows else Result(model, n, error="The run has not reached this case.")

    def answered(self, model: str) -> set[int]:
        """The numbers of the cases on which the model has a caption."""
        return {n for (n,) in self.query("SELECT n FROM results WHERE model = ? AND error = ''", model)}

    def not_looked_at(self, model: str) -> set[int]:
        return {n for (n,) in self.query("SELECT n FROM results WHERE model = ? AND error = '' AND look = ''", model)}

    def examples(self) -> list[Example]:
        with self.damage_reported():
            blobs = self.query("SELECT example FROM cases ORDER BY n")
            return [unpacked_example(blob, self._folder) for (blob,) in blobs]

    def example(self, n: int) -> Example:
        if not (rows := self.query("SELECT example FROM cases WHERE n = ?", n)):
            raise InputError(f"{self.path.name}: there is no case number {n}.")
        with self.damage_reported():
            return unpacked_example(rows[0][0], self._folder)

    def picture_keys(self, n: int) -> Keys:
        with self.damage_reported():
            keys: Keys = json.loads(self.query("SELECT keys FROM cases WHERE n = ?", n)[0][0])
        return keys

    def pictures(self, n: int) -> tuple[Picture, ...]:
        """The very pictures that the case was run on. A file that has been replaced refuses to load."""
        example, keys = self.example(n), self.picture_keys(n)
        if not is_rendered(example):
            return tuple(map(PictureFile, example.pictures, keys))
        kept = [row for key in keys for row in self.query("SELECT content FROM pictures WHERE key = ?", key)]
        if len(kept) < len(keys):
            return rendered_again(example)
        return tuple(CompressedPicture(content) for (content,) in kept)

    def record(self, model: str, n: int) -> Explanation | None:
        """The explanation as it was when the run was made, in half precision; None where the model has no answer."""
        if rows := self.query("SELECT record FROM records WHERE model = ? AND n = ?", model, n):
            with self.damage_reported():
                return unpacked(rows[0][0], self.about.models[model].concepts)
        result = self.result(model, n)  # a prediction may have nothing stored but its caption
        words = tuple(result.caption.split())
        return None if result.error else Explanation(model, words, rivals=((),) * len(words))

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def damage_reported(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except sqlite3.OperationalError as error:
            failed = "written" if self._is_writing else "used"
            raise InputError(
                f"{self.path.name}: the run cannot be {failed} ({error}). It was left as it is."
            ) from error
        except (sqlite3.DatabaseError, zlib.error, ValueError, LookupError, TypeError, EOFError) as error:
            raise InputError(
                f"{self.path.name}: the run is damaged ({cause_of(error)}), and was left as it is. Restore it from a "
                "copy, or make it again under another name: your notes are kept apart, and will show there."
            ) from error


def _connect(path: Path | str) -> sqlite3.Connection:
    """Never read-only, as a killed writer leaves a journal that the next reader must roll back."""
    return sqlite3.connect(path, timeout=_WAIT_SECONDS, isolation_level=None, check_same_thread=False)


def _brought_along(examples: Iterable[Example], folder: Path) -> list[Example]:
    """Each picture keeps its name, in a numbered folder for the one that it came from."""
    places: dict[Path, Path] = {}
    moved = []
    for example in examples:
        pictures = []
        for picture in example.pictures:
            place = places.setdefault(picture.parent, folder.resolve() / str(len(places))) / picture.name
            if picture.is_file() and not is_rendered(example) and not place.exists():
                place.parent.mkdir(parents=True, exist_ok=True)
                link_or_copy(picture, place)
            pictures.append(place)
        moved.append(replace(example, pictures=tuple(pictures)))
    return moved
