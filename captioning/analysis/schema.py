"""What a run's SQLite file holds, and how one of format 1 is read and upgraded. docs/analysis.md describes it."""

import sqlite3
from dataclasses import dataclass

from pydantic import BaseModel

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
    "cases": {"keys": "NULL"},
    "results": {"has_map": "confidence IS NOT NULL", "pointing": "NULL"},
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
    accepts: list[str] = []
    concepts: list[str] = []
    notices: list[str] = []


class About(BaseModel):
    id: str  # notes are kept under it
    earlier_id: str = ""  # what format 1 would have called the same run
    data: str
    pairs: bool
    models: dict[str, ModelEntry]


@dataclass(frozen=True)
class Result:
    """One model on one case. The fields are the columns of `results`, in order."""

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
    has_map: bool = False
    pointing: float | None = None  # the share of its things with a known box on which the maps peak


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
    db.execute("PRAGMA temp_store = MEMORY")
    db.execute(f"CREATE TEMP TABLE {_NEW_TABLE}")
    for table, columns in _NEW_COLUMNS.items():
        added = ", ".join(f"{value} AS {column}" for column, value in columns.items())
        db.execute(f"CREATE TEMP VIEW {table} AS SELECT *, {added} FROM main.{table}")


def upgrade_about(about: About) -> None:
    for entry in about.models.values():
        if entry.source:
            entry.accepts = _ACCEPTED_IN_FORMAT_1[about.pairs]
