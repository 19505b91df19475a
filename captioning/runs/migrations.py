"""Runs and notes of the earlier formats, brought to today's as they are opened. Nothing else knows of them."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import astuple
from pathlib import Path, PureWindowsPath
from typing import Any

from captioning.core.errors import InputError
from captioning.core.example import Example
from captioning.core.limits import FIRST_TOKEN_LIMIT
from captioning.core.storage import data_folder, format_of
from captioning.judges import Verdict
from captioning.judges.chair import read_synonyms
from captioning.runs import schema
from captioning.runs.case_pictures import absent_key, note_key, picture_keys
from captioning.runs.schema import About, ModelEntry, Result, unpacked_example, warnings_in

# Format 1 held only our own two models, and did not say what they accept. By whether the run is of pairs:
_ACCEPTED_IN_FORMAT_1 = {
    True: ["beam", "caption", "changed", "perturb", "prefix"],
    False: ["beam", "caption", "concepts", "hidden", "prefix"],
}
_FIRST_GENERATOR = 1  # which rendered every scene of format 1
_LOST = "lost"  # in place of the checksum of synonyms whose file is gone


def upgrade(db: sqlite3.Connection, folder: Path) -> None:
    """Inside the caller's transaction. Every stored verdict stays as it was given."""
    if format_of(db) == 3:
        for column in (
            "look TEXT DEFAULT ''",
            "checks TEXT DEFAULT ''",
            "has_prior INTEGER DEFAULT 0",
            "raw TEXT DEFAULT ''",
        ):
            db.execute(f"ALTER TABLE results ADD COLUMN {column}")
        schema.create_tables(db)
    else:
        _upgrade_format_1_or_2(db, folder)
    _note_token_limits(db)


def _note_token_limits(db: sqlite3.Connection) -> None:
    """A transformers model's answers had a fixed limit, which a what-if on them must be given."""
    about = About.model_validate_json(db.execute("SELECT json FROM about").fetchone()[0])
    for entry in about.models.values():
        if entry.source and (entry.source.startswith("hf:") or entry.settings.keys() & {"map", "prompt"}):
            entry.settings["max-tokens"] = str(FIRST_TOKEN_LIMIT)
    schema.write_about(db, about)


def _upgrade_format_1_or_2(db: sqlite3.Connection, folder: Path) -> None:
    about = _upgraded_about(json.loads(db.execute("SELECT json FROM about").fetchone()[0]))
    db.execute("ALTER TABLE cases RENAME TO old_cases")
    db.execute("ALTER TABLE results RENAME TO old_results")
    schema.create_tables(db)
    db.executemany("INSERT INTO cases VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", _upgraded_cases(db, folder))
    db.executemany(schema.PUT_RESULT, map(astuple, _upgraded_results(db)))
    db.execute("DROP TABLE old_cases")
    db.execute("DROP TABLE old_results")
    schema.write_about(db, about)


def _upgraded_about(stored: dict[str, Any]) -> About:
    # Format 2 kept only the path of the synonyms.
    synonyms_path, version = stored.pop("synonyms", ""), stored.pop("judge", 1)
    about = About(**stored)
    fingerprint = ["references", str(version)]
    if synonyms_path:
        with suppress(InputError):
            about.synonyms = read_synonyms(Path(synonyms_path))
        fingerprint.append(about.synonyms.checksum if about.synonyms else _LOST)
    for entry in about.models.values():
        entry.judge, entry.synonyms = "-".join(fingerprint), PureWindowsPath(synonyms_path).name
        if entry.source and "earlier_id" not in stored:  # format 1
            entry.accepts = _ACCEPTED_IN_FORMAT_1[about.pairs]
    return about


def _rows(db: sqlite3.Connection, sql: str) -> list[dict[str, Any]]:
    cursor = db.execute(sql)
    names = [column[0] for column in cursor.description]
    return [dict(zip(names, row, strict=True)) for row in cursor]


def _upgraded_cases(db: sqlite3.Connection, folder: Path) -> Iterator[tuple[object, ...]]:
    scenes: dict[str, int] = {}
    for row in _rows(db, "SELECT * FROM old_cases ORDER BY n"):
        example = unpacked_example(row["example"], folder)
        # Format 1 kept no checksums, so the files as they are now must tell.
        keys = json.loads(row["keys"]) if row.get("keys") else picture_keys(example, _FIRST_GENERATOR)
        scene = scenes.setdefault(example.scene, len(scenes))
        unchanged = (row[column] for column in ("n", "id", "change", "shift", "example"))
        yield (*unchanged, json.dumps(keys), scene, note_key(example, keys), absent_key(example))


def _upgraded_results(db: sqlite3.Connection) -> Iterator[Result]:
    for row in _rows(db, "SELECT * FROM old_results"):
        record = db.execute("SELECT record FROM records WHERE model = ? AND n = ?", (row["model"], row["n"])).fetchone()
        if row["deletion"].startswith("["):  # format 1 kept the bare probabilities
            row["deletion"] = f'{{"probabilities": {row["deletion"]}}}'
        if not (row.get("verdict") or row["error"]):
            row["verdict"] = schema.verdict_json(_format_1_verdict(row))
        row.setdefault("has_map", row["confidence"] is not None)
        for column in ("judged", "mistake", "said"):  # the verdict holds them
            del row[column]
        yield Result(**row, warnings="\n".join(warnings_in(record[0])) if record else "")


def _format_1_verdict(row: Mapping[str, Any]) -> Verdict:
    """It kept the kind of mistake, but neither the wrong words nor a reason."""
    length = len(row["caption"].split())
    found = row["mistake"] or ("no mistake" if row["judged"] else "nothing to judge by")
    return Verdict(
        outcome="wrong" if row["mistake"] else "right" if row["judged"] else "not judged",
        reason=f"An earlier judge found: {found}.",
        marks=(None,) * length,
        reasons=("",) * length,
        mistakes=(row["mistake"],) if row["mistake"] else (),
        said=row["said"],
    )


def format_2_id(examples: Sequence[Example], keys: Sequence[Sequence[str | None]]) -> str:
    return _digest([[example.id, own] for example, own in zip(examples, keys, strict=True)])


def format_1_id(examples: Sequence[Example], entries: Mapping[str, ModelEntry]) -> str:
    cases = [(example.id, example.captions) for example in examples]
    models = [(name, entry.weights, entry.beam) for name, entry in entries.items()]
    return _digest([cases, models])


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]


def earlier_notes_files(about: About) -> list[Path]:
    """Formats 2 and 1 kept a file of notes for each run, named by its id in that format."""
    names = dict.fromkeys(Path(run_id).name for run_id in (about.id, about.earlier_id) if run_id)
    paths = [data_folder() / "notes" / f"{name}.json" for name in names]
    return [path for path in paths if path.exists()]
