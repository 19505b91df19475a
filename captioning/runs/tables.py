"""A run as a table: the rows of the CSV, of `to_pandas` and of the page's list."""

import csv
import io
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from captioning.core.example import Example
from captioning.judges import Verdict
from captioning.runs.case_pictures import is_rendered
from captioning.runs.judging import final_verdict
from captioning.runs.notes import Note
from captioning.runs.schema import Result

_FORMULA_STARTS = tuple("=+-@")


def table_row(example: Example, result: Result, note: Note, other: Result | None = None) -> dict[str, Any]:
    """`other` is the compared model's result."""
    verdict = final_verdict(result, note)
    judges_own = result.judges_verdict().outcome
    words = result.caption.split()
    row = {
        "id": example.id,
        "model": result.model,
        "caption": result.caption,
        "warnings": result.warnings.splitlines(),
        "references": list(example.captions),
        "verdict": verdict.outcome,
        "mistake": verdict.mistake,
        "flagged words": [word for word, mark in zip(words, verdict.marks, strict=False) if mark is False],
        "reason": verdict.all_reasons,
        "source": verdict.source,
        "all checked": verdict.is_complete,
        "cut off": verdict.cut_off,
        "doubt": verdict.doubt,
        "support": verdict.support,
        "judge's verdict": judges_own,
        "tags": note["tags"],
        "note": note["text"],
        "change": example.change,
        "said": verdict.said,
        "shift": example.shift,
        "looked": result.looked if verdict.outcome == judges_own else "",
        "pointing": result.pointing,
        "flat map": bool(result.flat) if result.has_map else None,
        "CIDEr": None if result.cider is None else round(result.cider, 1),
        "confidence": None if result.confidence is None else round(result.confidence, 3),
        # A rendered scene is inside the run, and has no file of its own.
        "pictures": [] if is_rendered(example) else [os.path.normpath(path) for path in example.pictures],
    }
    if other:
        theirs = final_verdict(other, note)
        row["compared model"] = other.model
        row["compared caption"] = other.caption
        row["compared warnings"] = other.warnings.splitlines()
        row["compared verdict"] = theirs.outcome
        row["outcome"] = _outcome(theirs, verdict)
    return row


def _outcome(theirs: Verdict, ours: Verdict) -> str:
    if "not judged" in (theirs.outcome, ours.outcome) or theirs.was_looked_at != ours.was_looked_at:
        return ""
    if theirs.outcome == ours.outcome:
        return "unchanged"
    return "fixed" if ours.outcome == "right" else "broken"


def table_csv(columns: Iterable[str], rows: Iterable[dict[str, Any]], *, with_folders: bool = True) -> bytes:
    """With a byte-order mark, without which Excel misreads UTF-8. A visitor is not told the server's folders."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    for row in rows:
        if not with_folders:
            row = row | {"pictures": [Path(path).name for path in row["pictures"]]}
        writer.writerow(map(_as_text, row.values()))
    return text.getvalue().encode("utf-8-sig", "replace")


def _as_text(value: object) -> object:
    """A spreadsheet would run a cell that starts like a formula."""
    if isinstance(value, list):
        value = " | ".join(value)
    if isinstance(value, str) and (value.lstrip().startswith(_FORMULA_STARTS) or value.startswith(("\t", "\r"))):
        return f"'{value}"
    return value
