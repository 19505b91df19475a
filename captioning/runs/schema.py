"""What a run's SQLite file holds. docs/analysis.md describes it, and migrations.py reads the earlier formats."""

import io
import json
import sqlite3
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, TypeAdapter

from captioning.core.example import Example
from captioning.core.explanation import BackOff, Explanation, Rival
from captioning.core.protocol import ModelInfo
from captioning.data.manifest import example_from_json, example_to_json
from captioning.judges import Judge, Verdict, judge_for
from captioning.judges.chair import Synonyms
from captioning.judges.picture.judge import PictureJudge

FORMAT = 4
APPLICATION = 0x434C454E  # "CLEN", so that another program's database is not mistaken for a run

TABLES = {
    "about": "(json TEXT)",
    "cases": """(
        n INTEGER PRIMARY KEY, id TEXT, change TEXT, shift REAL, example BLOB, keys TEXT, scene INTEGER,
        note_key TEXT, former_note_key TEXT
    )""",
    "results": """(
        model TEXT, n INTEGER, caption TEXT, cider REAL, confidence REAL, looked TEXT, flat INTEGER, deletion TEXT,
        error TEXT, has_map INTEGER, pointing REAL, verdict TEXT, warnings TEXT, look TEXT,
        checks TEXT, has_prior INTEGER, raw TEXT,
        PRIMARY KEY (model, n)
    ) WITHOUT ROWID""",
    "records": "(model TEXT, n INTEGER, record BLOB, PRIMARY KEY (model, n))",
    "pictures": "(key TEXT PRIMARY KEY, content BLOB)",
}
_FINEST_IN_HALF = 64 * 64  # cells; on a finer grid an even share is too small for half precision
_READ_AS = {"f": np.float32, "i": np.int64, "b": np.bool_}  # by a stored type's kind
_VERDICT = TypeAdapter(Verdict)

Looking = Literal["", "unreferenced", "all"]  # the cases at whose pictures the judge looks


def looks_at(example: Example, looking: Looking) -> bool:
    """Of our own scenes, everything is known."""
    return bool(looking) and not example.truth and (looking == "all" or not example.captions)


class ModelEntry(BaseModel):
    """A model or a predictions file whose answers the run holds."""

    weights: str  # a checksum of a checkpoint's weights; for any other model, its fingerprint
    fingerprint: str = ""  # with its settings too; the earlier formats did not keep it
    file_checksum: str = ""  # of a predictions file's bytes
    judge: str = ""  # the fingerprint of the one that gave all of its verdicts
    synonyms: str = ""  # the name of that judge's file; empty for our own
    source: str | None = None  # what it was loaded from; predictions have none
    beam: int | None = None
    settings: dict[str, str] = {}  # such as its prompt
    accepts: list[str] = []
    concepts: list[str] = []
    notices: list[str] = []
    taken_off: list[str] = []  # what a model that was asked wrote besides its answers

    def is_of(self, weights: str, fingerprint: str) -> bool:
        return self.fingerprint == fingerprint if self.fingerprint else self.weights == weights

    def is_of_model(self, info: ModelInfo) -> bool:
        return self.is_of(weights_of(info), str(info.fingerprint))


def weights_of(info: ModelInfo) -> str:
    return info.weights_checksum or str(info.fingerprint)


class About(BaseModel):
    id: str  # from its cases' ids and pictures; format 2 kept the notes under it
    earlier_id: str = ""  # under which format 1 kept them
    data: str
    pairs: bool
    models: dict[str, ModelEntry] = {}
    unchecked: list[str] = []  # a sentence, if the data's labels leave out some of CHAIR's classes
    synonyms: Synonyms | None = None  # CHAIR's own, where they were given
    looking: Looking = ""
    looked_by: str = ""  # the fingerprint of the judge that has looked

    @property
    def judge(self) -> Judge:
        """Who would give a new verdict."""
        return judge_for(self.synonyms)

    def sign(self, model: str) -> None:
        """Records that all of the model's verdicts are now those of `judge`."""
        self.models[model].judge = self.judge.fingerprint
        self.models[model].synonyms = self.synonyms.name if self.synonyms else ""

    def judged_otherwise(self) -> list[str]:
        """The models whose verdicts are not those that the run would give today."""
        today = self.judge.fingerprint
        return [name for name, entry in self.models.items() if entry.judge != today or self.has_earlier_looks]

    @property
    def has_earlier_looks(self) -> bool:
        return self.looked_by not in ("", PictureJudge.fingerprint)


@dataclass(frozen=True)
class Result:
    """One model on one case. The fields are the columns of `results`, in order."""

    model: str
    n: int
    caption: str = ""
    cider: float | None = None  # ×100
    confidence: float | None = None  # the mean word probability
    looked: str = ""
    flat: bool = False
    deletion: str = ""  # JSON of its deletion curves, if it has any
    error: str = ""  # why there is no caption
    has_map: bool = False
    pointing: float | None = None  # the share of its things with a known box on which the maps peak
    verdict: str = ""  # JSON of all that the judge said
    warnings: str = ""  # what the model said of its input, one sentence to a line
    look: str = ""  # JSON of what the judge by the picture said, which `verdict` takes in
    checks: str = ""  # JSON of the words that the judge checked; see word_checks.py
    has_prior: bool = False
    raw: str = ""  # all that the model wrote, where that is more than the caption

    def judges_verdict(self) -> Verdict:
        if not self.verdict:
            return Verdict("not judged", self.error, (), ())
        return verdict_of_json(self.verdict)


PUT_RESULT = f"REPLACE INTO results VALUES ({', '.join('?' for _ in fields(Result))})"


def verdict_json(verdict: Verdict) -> str:
    return _VERDICT.dump_json(verdict, exclude_defaults=True).decode()


def verdict_of_json(text: str | bytes) -> Verdict:
    return _VERDICT.validate_json(text)


def create_tables(db: sqlite3.Connection) -> None:
    """Those that are not there yet."""
    for name, columns in TABLES.items():
        db.execute(f"CREATE TABLE IF NOT EXISTS {name} {columns}")
    db.execute(f"PRAGMA application_id = {APPLICATION}")
    db.execute(f"PRAGMA user_version = {FORMAT}")


def write_about(db: sqlite3.Connection, about: About) -> None:
    db.execute("DELETE FROM about")
    db.execute("INSERT INTO about VALUES (?)", [json.dumps(about.model_dump())])


def packed_example(example: Example, folder: Path) -> bytes:
    return zlib.compress(json.dumps(example_to_json(example, folder)).encode())


def unpacked_example(blob: bytes, folder: Path) -> Example:
    return example_from_json(json.loads(zlib.decompress(blob)), folder)


def packed(explanation: Explanation, concepts: Sequence[str]) -> bytes:
    """A line of JSON, then the arrays that it names as .npy, all compressed.

    `concepts` are the names that the run holds once for the model.
    """
    arrays = explanation.arrays()
    plain = {name: value for name, value in explanation.values().items() if name not in arrays}
    arrays.pop("unchanged", None)  # it follows from `changed`
    if explanation.concept_names == tuple(concepts):
        del plain["concept_names"]
    elif concepts and (explanation.concept_names or ())[: len(concepts)] == tuple(concepts):
        plain["further_concepts"] = plain.pop("concept_names")[len(concepts) :]  # this photo's open nouns
    plain["rivals"] = [[(word, round(chance, 4)) for word, chance in rivals] for rivals in explanation.rivals]
    buffer = io.BytesIO()
    buffer.write(json.dumps({**plain, "arrays": list(arrays)}).encode() + b"\n")
    for name, array in arrays.items():
        np.save(buffer, _narrowed(name, array))
    return zlib.compress(buffer.getvalue())


def unpacked(blob: bytes, concepts: Sequence[str]) -> Explanation:
    buffer = io.BytesIO(zlib.decompress(blob))
    fields = json.loads(buffer.readline())
    for name in fields.pop("arrays"):
        array = np.load(buffer)
        fields[name] = array.astype(_READ_AS[array.dtype.kind])
    fields["rivals"] = [tuple(Rival(*rival) for rival in rivals) for rivals in fields["rivals"]]
    fields["back_offs"] = [BackOff(*back_off) for back_off in fields.get("back_offs", ())]
    if fields.keys() & {"concepts", "detected", "pull"}:
        fields.setdefault("concept_names", [*concepts, *fields.pop("further_concepts", ())])
    fields |= {name: tuple(value) for name, value in fields.items() if isinstance(value, list)}
    return Explanation(**fields)


def warnings_in(blob: bytes) -> list[str]:
    first_line = io.BytesIO(zlib.decompress(blob)).readline()
    return list(json.loads(first_line).get("notices", ()))


def _narrowed(name: str, array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype.kind == "i":
        return array.astype(np.int16)
    is_fine_map = array.ndim == 3 and array[0].size > _FINEST_IN_HALF
    is_of_words = name in ("probabilities", "prior")  # one is divided by the other, however small both are
    return array if array.dtype.kind == "b" or is_fine_map or is_of_words else array.astype(np.float16)
