"""A run on disk: one SQLite file of cases and each model's results."""

import json
import sqlite3
import threading
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import astuple, fields
from pathlib import Path
from typing import Any

from captioning.analysis import schema
from captioning.analysis.case_pictures import Keys, compressed_render, is_rendered, rendered_again
from captioning.analysis.records import packed, unpacked
from captioning.analysis.schema import About, Result
from captioning.core.errors import InputError, cause_of
from captioning.core.explanation import Explanation
from captioning.core.pictures import CompressedPicture, Picture, PictureFile
from captioning.core.storage import check_format, replacing
from captioning.datasets.example import Example
from captioning.datasets.manifest import example_from_json, example_to_json

_PUT_RESULT = f"REPLACE INTO results VALUES ({', '.join('?' for _ in fields(Result))})"
_SQLITE_HEADER = b"SQLite format 3\0"


def is_run(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER


class Store:
    """Safe to share between threads. Opening it `writable` upgrades a file of an earlier format."""

    def __init__(self, path: Path, *, writable: bool = False) -> None:
        if not path.is_file():
            raise InputError(f"{path}: no such run.")
        self.path = path
        self._folder = path.resolve().parent  # pictures' paths are relative to it, so a run can move with its data
        self._lock = threading.Lock()
        # A run that was killed has a journal, which only a writer can roll back.
        mode = "rw" if writable or Path(f"{path}-journal").exists() else "ro"
        with self._damage_reported():
            self._db = sqlite3.connect(f"{path.resolve().as_uri()}?mode={mode}", uri=True, check_same_thread=False)
            self._db.execute("PRAGMA temp_store = MEMORY")
            if self.query("PRAGMA application_id") != [(schema.APPLICATION,)]:
                raise InputError(f"{path.name}: not an analysis run.")
            ((version,),) = self.query("PRAGMA user_version")
            check_format(version, schema.FORMAT, path.name)
            self.about = About.model_validate(json.loads(self.query("SELECT json FROM about")[0][0]))
            if version == 1:
                self._open_format_1(writable)

    def _open_format_1(self, writable: bool) -> None:
        schema.upgrade_about(self.about)
        if not writable:
            schema.read_as_upgraded(self._db)
            return
        with self._db:
            schema.upgrade(self._db)
            _write_about(self._db, self.about)

    @staticmethod
    def create(path: Path, about: About, examples: Sequence[Example], keys: Sequence[Keys]) -> None:
        try:
            with replacing(path) as scratch, closing(sqlite3.connect(scratch)) as db, db:
                schema.create_tables(db)
                _write_about(db, about)
                _write_cases(db, path.resolve().parent, examples, keys)
        except sqlite3.OperationalError as error:
            raise InputError(f"{path}: the run cannot be written ({error}).") from error

    def copy_to(self, path: Path) -> None:
        """In today's format, and with its pictures' paths right for the new place."""
        examples = self.examples()
        with replacing(path) as scratch:
            with self._lock, self._damage_reported(), closing(sqlite3.connect(scratch)) as db:
                self._db.backup(db)
            with closing(Store(scratch, writable=True)) as copy:
                copy.move_pictures(examples)

    def move_pictures(self, examples: Sequence[Example]) -> None:
        rows = [(_packed_example(example, self._folder), n) for n, example in enumerate(examples)]
        with self._writing():
            self._db.executemany("UPDATE cases SET example = ? WHERE n = ?", rows)

    def update_cases(self, examples: Sequence[Example], keys: Sequence[Keys]) -> None:
        with self._writing():
            _write_cases(self._db, self._folder, examples, keys)

    def shadow_results(self) -> None:
        with self._writing():
            schema.shadow_results(self._db)

    def save_about(self) -> None:
        with self._writing():
            _write_about(self._db, self.about)

    def add(self, results: Iterable[tuple[Result, Explanation | None]]) -> None:
        """All of them or none."""
        with self._writing():
            for result, seen in results:
                self._db.execute(_PUT_RESULT, astuple(result))
                if seen:
                    record = packed(seen, self.about.models[result.model].concepts)
                    self._db.execute("REPLACE INTO records VALUES (?, ?, ?)", (result.model, result.n, record))

    def query(self, sql: str, *values: object) -> list[Any]:
        with self._lock, self._damage_reported():
            return self._db.execute(sql, values).fetchall()

    def results(self, model: str) -> list[Result]:
        return [Result(*row) for row in self.query("SELECT * FROM results WHERE model = ? ORDER BY n", model)]

    def result(self, model: str, n: int) -> Result:
        rows = self.query("SELECT * FROM results WHERE model = ? AND n = ?", model, n)
        return Result(*rows[0]) if rows else Result(model, n, error="The run has not reached this case.")

    def examples(self) -> list[Example]:
        return [self._unpacked_example(blob) for (blob,) in self.query("SELECT example FROM cases ORDER BY n")]

    def example(self, n: int) -> Example:
        if not (rows := self.query("SELECT example FROM cases WHERE n = ?", n)):
            raise InputError(f"{self.path.name}: there is no case number {n}.")
        return self._unpacked_example(rows[0][0])

    def scenes(self) -> list[int]:
        """A number for each case, which the cases of one scene share."""
        stored = [scene for (scene,) in self.query("SELECT scene FROM cases ORDER BY n")]
        if None not in stored:
            return stored
        numbers: dict[str, int] = {}  # format 1 did not keep them
        return [numbers.setdefault(example.scene, len(numbers)) for example in self.examples()]

    def picture_keys(self, n: int) -> Keys | None:
        """None for a case of format 1."""
        ((keys,),) = self.query("SELECT keys FROM cases WHERE n = ?", n)
        with self._damage_reported():
            return json.loads(keys) if keys else None

    def pictures(self, n: int) -> tuple[Picture, ...]:
        """The very pictures that the case was run on. A file that has been replaced refuses to load."""
        example, keys = self.example(n), self.picture_keys(n)
        if keys is None:
            return rendered_again(example) if is_rendered(example) else tuple(map(PictureFile, example.pictures))
        pictures: list[Picture] = []
        for path, key in zip(example.pictures, keys, strict=True):
            kept = self.query("SELECT content FROM pictures WHERE key = ?", key)
            pictures.append(CompressedPicture(kept[0][0]) if kept else PictureFile(path, key))
        return tuple(pictures)

    def record(self, model: str, n: int) -> Explanation | None:
        """The explanation as it was when the run was made, in half precision; None where the model has no answer."""
        if rows := self.query("SELECT record FROM records WHERE model = ? AND n = ?", model, n):
            with self._damage_reported():
                return unpacked(rows[0][0], self.about.models[model].concepts)
        result = self.result(model, n)  # format 1 kept only the caption of a prediction
        words = tuple(result.caption.split())
        return None if result.error else Explanation(model, words, rivals=((),) * len(words))

    def close(self) -> None:
        self._db.close()

    def _unpacked_example(self, blob: bytes) -> Example:
        with self._damage_reported():
            return example_from_json(json.loads(zlib.decompress(blob)), self._folder)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with self._lock, self._damage_reported(), self._db:
            yield

    @contextmanager
    def _damage_reported(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except sqlite3.OperationalError as error:
            raise InputError(f"{self.path.name}: the run cannot be used ({error}). It was left as it is.") from error
        except (sqlite3.DatabaseError, zlib.error, ValueError, LookupError, TypeError, EOFError) as error:
            cause = cause_of(error)
            raise InputError(f"{self.path.name}: the run is damaged ({cause}). It was left as it is.") from error


def _packed_example(example: Example, folder: Path) -> bytes:
    return zlib.compress(json.dumps(example_to_json(example, folder)).encode())


def _write_about(db: sqlite3.Connection, about: About) -> None:
    db.execute("DELETE FROM about")
    db.execute("INSERT INTO about VALUES (?)", [json.dumps(about.model_dump())])


def _write_cases(db: sqlite3.Connection, folder: Path, examples: Sequence[Example], keys: Sequence[Keys]) -> None:
    scenes: dict[str, int] = {}
    kept = {key for (key,) in db.execute("SELECT key FROM pictures")}
    for n, (example, own_keys) in enumerate(zip(examples, keys, strict=True)):
        scene = scenes.setdefault(example.scene, len(scenes))
        row = (n, example.id, example.change, example.shift, _packed_example(example, folder), json.dumps(own_keys))
        db.execute("REPLACE INTO cases VALUES (?, ?, ?, ?, ?, ?, ?)", (*row, scene))
        for side, key in enumerate(own_keys):
            if is_rendered(example) and key not in kept and example.pictures[side].is_file():
                db.execute("INSERT INTO pictures VALUES (?, ?)", (key, compressed_render(example, side)))
                kept.add(key)
