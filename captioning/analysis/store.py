"""A run on disk: one SQLite file of cases and each model's results. docs/analysis.md gives the format."""

import io
import json
import sqlite3
import threading
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from captioning.analysis.models import Seen
from captioning.core.errors import InputError
from captioning.core.explanation import Rival
from captioning.core.storage import check_format, replacing
from captioning.datasets.example import Example
from captioning.datasets.manifest import example_from_json, example_to_json
from captioning.models.mvam.captioner import ChangeExplanation
from captioning.models.wwt.captioner import ThemeExplanation

FORMAT = 1
_APPLICATION = 0x434C454E  # "CLEN", so that another program's database is not mistaken for a run
_SCHEMA = f"""
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {FORMAT};
CREATE TABLE about (json TEXT);
CREATE TABLE cases (n INTEGER PRIMARY KEY, id TEXT, change TEXT, shift REAL, example BLOB);
CREATE TABLE results (
    model TEXT, n INTEGER, caption TEXT, cider REAL, confidence REAL, judged INTEGER, mistake TEXT, said TEXT,
    looked TEXT, flat INTEGER, deletion TEXT, error TEXT, PRIMARY KEY (model, n)
) WITHOUT ROWID;
CREATE TABLE records (model TEXT, n INTEGER, record BLOB, PRIMARY KEY (model, n));
"""


@dataclass(frozen=True)
class Result:
    """One model on one case."""

    model: str
    n: int
    caption: str = ""
    cider: float | None = None  # ×100
    confidence: float | None = None  # the mean word probability
    judged: bool = False  # whether there was any truth to judge it by
    mistake: str = ""
    said: str = ""
    looked: str = ""
    flat: bool = False
    deletion: str = ""  # JSON [maps][top, random][counts], for the cases that have curves
    error: str = ""  # why there is no caption


class Store:
    """Safe to share between threads. Only `add` writes."""

    def __init__(self, path: Path, *, writable: bool = False) -> None:
        if not path.is_file():
            raise InputError(f"{path}: no such run.")
        self.path, self._lock = path, threading.Lock()
        # A run that was killed has a journal, which only a writer can roll back.
        mode = "rw" if writable or Path(f"{path}-journal").exists() else "ro"
        with self._damage_reported():
            self._db = sqlite3.connect(f"{path.resolve().as_uri()}?mode={mode}", uri=True, check_same_thread=False)
            if self.query("PRAGMA application_id") != [(_APPLICATION,)]:
                raise InputError(f"{path.name}: not an analysis run.")
            check_format(self.query("PRAGMA user_version")[0][0], FORMAT, path.name)
            self.about: dict[str, Any] = json.loads(self.query("SELECT json FROM about")[0][0])

    @classmethod
    def create(cls, path: Path, about: dict[str, Any], examples: Sequence[Example]) -> None:
        folder = path.resolve().parent  # paths are relative, so that a run can move with its data
        rows = (
            (n, e.id, e.change, e.shift, zlib.compress(json.dumps(example_to_json(e, folder)).encode()))
            for n, e in enumerate(examples)
        )
        with replacing(path) as scratch, closing(sqlite3.connect(scratch)) as db, db:
            db.executescript(_SCHEMA)
            db.execute("INSERT INTO about VALUES (?)", [json.dumps(about)])
            db.executemany("INSERT INTO cases VALUES (?, ?, ?, ?, ?)", rows)

    @contextmanager
    def _damage_reported(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except sqlite3.OperationalError as error:
            raise InputError(f"{self.path.name}: the run cannot be used ({error}). It was left as it is.") from error
        except (sqlite3.DatabaseError, zlib.error, ValueError, LookupError, TypeError, EOFError) as error:
            raise InputError(f"{self.path.name}: the run is damaged ({error}). It was left as it is.") from error

    def query(self, sql: str, *values: object) -> list[Any]:
        with self._lock, self._damage_reported():
            return self._db.execute(sql, values).fetchall()

    def add(self, results: Iterable[tuple[Result, Seen | None]]) -> None:
        """All of them or none."""
        with self._lock, self._damage_reported(), self._db:
            for result, seen in results:
                self._db.execute(f"REPLACE INTO results VALUES ({','.join('?' * 12)})", list(vars(result).values()))
                if seen:
                    self._db.execute("REPLACE INTO records VALUES (?, ?, ?)", (result.model, result.n, _packed(seen)))

    def results(self, model: str) -> list[Result]:
        return [Result(*row) for row in self.query("SELECT * FROM results WHERE model = ? ORDER BY n", model)]

    def result(self, model: str, n: int) -> Result:
        rows = self.query("SELECT * FROM results WHERE model = ? AND n = ?", model, n)
        return Result(*rows[0]) if rows else Result(model, n, error="The run has not reached this case.")

    def example(self, n: int) -> Example:
        if not (rows := self.query("SELECT example FROM cases WHERE n = ?", n)):
            raise InputError(f"{self.path.name}: there is no case number {n}.")
        with self._damage_reported():
            return example_from_json(json.loads(zlib.decompress(rows[0][0])), self.path.resolve().parent)

    def record(self, model: str, n: int) -> Seen | None:
        """The explanation as it was when the run was made, in half precision."""
        rows = self.query("SELECT record FROM records WHERE model = ? AND n = ?", model, n)
        with self._damage_reported():
            return _unpacked(rows[0][0], self.about["models"][model].get("concepts", ())) if rows else None

    def close(self) -> None:
        self._db.close()


def _packed(seen: Seen) -> bytes:
    """A line of JSON and then the arrays that it names, as .npy; all compressed."""
    plain = {name: getattr(seen, name) for name in ("model", "words", "cut_off", "notices")}
    plain["rivals"] = [[(word, round(chance, 4)) for word, chance in rivals] for rivals in seen.rivals]
    arrays = {
        f.name: a for f in fields(seen) if isinstance(a := getattr(seen, f.name), np.ndarray) and f.name != "unchanged"
    }
    buffer = io.BytesIO()
    buffer.write(json.dumps({**plain, "arrays": list(arrays)}).encode() + b"\n")
    for array in arrays.values():
        np.save(buffer, array.astype({"f": np.float16, "i": np.int8, "b": bool}[array.dtype.kind]))
    return zlib.compress(buffer.getvalue())


def _unpacked(blob: bytes, concepts: Sequence[str]) -> Seen:
    buffer = io.BytesIO(zlib.decompress(blob))
    found = json.loads(buffer.readline())
    for name in found.pop("arrays"):
        array = np.load(buffer)
        found[name] = array.astype({"f": np.float32, "i": np.int64, "b": bool}[array.dtype.kind])
    found["rivals"] = [tuple(Rival(*rival) for rival in rivals) for rivals in found["rivals"]]
    found |= {name: tuple(found[name]) for name in ("words", "notices", "rivals")}
    if "changed" in found:
        return ChangeExplanation(**found, unchanged=1 - found["changed"])
    return ThemeExplanation(**found, concept_names=tuple(concepts))
