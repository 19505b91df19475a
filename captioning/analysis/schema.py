"""What a run's SQLite file holds, and how one of format 1 is read and upgraded. docs/analysis.md describes it."""

import sqlite3
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from captioning.scoring.judges.photos.chair import Synonyms, read_synonyms

FORMAT = 2
APPLICATION = 0x434C454E  # "CLEN", so that another program's database is not mistaken for a run

_FORMAT_1 = f"""
PRAGMA application_id = {APPLICATION};
CREATE TABLE about (json TEXT);
CREATE TABLE cases (n INTEGER PRIMARY KEY, id TEXT, change TEXT, shift REAL, example BLOB);
CREATE TABLE results (
    model TEXT, n INTEGER, caption TEXT, cider REAL, confidence REAL, judged INTEGER, mistake TEXT, said TEXT,
    looked TEXT, flat INTEGER, deletion TEXT, error TEXT, PRIMARY KEY (model, n)
) WITHOUT ROWID;
CREATE TABLE records (model TEXT, n INTEGER, record BLOB, PRIMARY KEY (model, n));
"""
# What format 2 adds. Each column comes with its value in a row of format 1.
_NEW_TABLE = "pictures (key TEXT PRIMARY KEY, content BLOB)"
_NEW_COLUMNS = {
    "cases": {"keys": "NULL", "scene": "NULL"},
    "results": {"has_map": "confidence IS NOT NULL", "pointing": "NULL", "verdict": "''"},
}
# Format 1 held only our own two models, and did not say what they accept. By whether the run is of pairs:
_ACCEPTED_IN_FORMAT_1 = {
    True: ["beam", "caption", "changed", "perturb", "prefix"],
    False: ["beam", "caption", "concepts", "hidden", "prefix"],
}


class ModelEntry(BaseModel):
    """A model or a predictions file whose answers the run holds."""

    weights: str  # its fingerprint
    source: str | None = None  # what it was loaded from; predictions have none
    beam: int | None = None
    settings: dict[str, str] = {}  # such as its prompt
    accepts: list[str] = []
    concepts: list[str] = []
    notices: list[str] = []


class About(BaseModel):
    id: str  # notes are kept under it
    earlier_id: str = ""  # what format 1 would have called the same run
    data: str
    pairs: bool
    models: dict[str, ModelEntry]
    judge: int = 1  # the version that gave the verdicts
    synonyms: str = ""  # the path of CHAIR's own list, where it was given

    def synonyms_file(self) -> Synonyms | None:
        return read_synonyms(Path(self.synonyms)) if self.synonyms and Path(self.synonyms).is_file() else None


@dataclass(frozen=True)
class Result:
    """One model on one case. The fields are the columns of `results`, in order."""

    model: str
    n: int
    caption: str = ""
    cider: float | None = None  # ×100
    confidence: float | None = None  # the mean word probability
    judged: bool = False  # whether it was found right or wrong
    mistake: str = ""
    said: str = ""
    looked: str = ""
    flat: bool = False
    deletion: str = ""  # JSON of its deletion curves, if it has any
    error: str = ""  # why there is no caption
    has_map: bool = False
    pointing: float | None = None  # the share of its things with a known box on which the maps peak
    verdict: str = ""  # JSON of all that the judge said


def create_tables(db: sqlite3.Connection) -> None:
    db.executescript(_FORMAT_1)
    upgrade(db)


def upgrade(db: sqlite3.Connection) -> None:
    """From format 1, in the file. The caller commits, so that it happens whole or not at all."""
    db.execute("BEGIN")
    db.execute(f"CREATE TABLE {_NEW_TABLE}")
    for table, columns in _NEW_COLUMNS.items():
        for column, value in columns.items():
            db.execute(f"ALTER TABLE {table} ADD COLUMN {column}")
            db.execute(f"UPDATE {table} SET {column} = {value}")
    db.execute(f"PRAGMA user_version = {FORMAT}")


def read_as_upgraded(db: sqlite3.Connection) -> None:
    """Makes a file of format 1 answer queries as format 2 does, and leaves it as it is."""
    db.execute(f"CREATE TEMP TABLE {_NEW_TABLE}")
    for table, columns in _NEW_COLUMNS.items():
        added = ", ".join(f"{value} AS {column}" for column, value in columns.items())
        db.execute(f"CREATE TEMP VIEW {table} AS SELECT *, {added} FROM main.{table}")


def shadow_results(db: sqlite3.Connection) -> None:
    """From now on `results` is a copy in memory, which can be judged again while the file stays as it is."""
    db.execute("CREATE TEMP TABLE shadow AS SELECT * FROM results")
    db.execute("DROP VIEW IF EXISTS temp.results")
    db.execute("ALTER TABLE temp.shadow RENAME TO results")
    db.execute("CREATE UNIQUE INDEX temp.by_model_and_case ON results (model, n)")


def upgrade_about(about: About) -> None:
    for entry in about.models.values():
        if entry.source:
            entry.accepts = _ACCEPTED_IN_FORMAT_1[about.pairs]
