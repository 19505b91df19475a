"""A run as a table: the rows of the CSV, of `to_pandas` and of the page's list."""

import csv
import io
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from captioning.analysis.judging import overruled, verdict_of
from captioning.analysis.notes import Notes, note_on, own_verdict
from captioning.analysis.schema import Result
from captioning.analysis.slices import Filter
from captioning.analysis.store import Store
from captioning.datasets.example import Example
from captioning.scoring.judges import Verdict

_FORMULA_STARTS = tuple("=+-@")


def final_verdict(result: Result, example: Example, notes: Notes) -> Verdict:
    return overruled(verdict_of(result), own_verdict(notes, example.id, result.caption))


def table_row(example: Example, result: Result, notes: Notes, other: Result | None = None) -> dict[str, Any]:
    """`other` is the compared model's result. New columns go last, as programs may count them."""
    verdict = final_verdict(result, example, notes)
    judges_own = verdict_of(result).outcome
    note = note_on(notes, example.id)
    words = result.caption.split()
    row = {
        "id": example.id,
        "model": result.model,
        "caption": result.caption,
        "references": list(example.captions),
        "mistake": verdict.mistake,
        "change": example.change,
        "said": result.said,
        "looked": result.looked if verdict.outcome == judges_own else "",
        "CIDEr": None if result.cider is None else round(result.cider, 1),
        "confidence": None if result.confidence is None else round(result.confidence, 3),
        "shift": example.shift,
        "flat map": bool(result.flat),
        "tags": note["tags"],
        "note": note["text"],
        "verdict": verdict.outcome,
        "reason": verdict.all_reasons,
        "flagged words": [word for word, mark in zip(words, verdict.marks, strict=False) if mark is False],
        "judge's verdict": judges_own,
        "pointing": result.pointing,
        "pictures": [os.path.normpath(path) for path in example.pictures],
    }
    if other:
        theirs = final_verdict(other, example, notes)
        row["compared model"] = other.model
        row["compared caption"] = other.caption
        row["compared verdict"] = theirs.outcome
        row["outcome"] = _outcome(theirs, verdict)
    return row


def _outcome(theirs: Verdict, ours: Verdict) -> str:
    if "not judged" in (theirs.outcome, ours.outcome):
        return ""
    if theirs.outcome == ours.outcome:
        return "unchanged"
    return "fixed" if ours.outcome == "right" else "broken"


def row_of(store: Store, chosen: Filter, n: int) -> dict[str, Any]:
    """`chosen` names its model."""
    other = store.result(chosen.against, n) if chosen.against else None
    return table_row(store.example(n), store.result(chosen.model, n), chosen.notes, other)


def table_csv(store: Store, chosen: Filter, numbers: Iterable[int], *, with_folders: bool = True) -> bytes:
    """With a byte-order mark, without which Excel misreads UTF-8. A visitor is not told the server's folders."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(row_of(store, chosen, 0))
    for n in numbers:
        row = row_of(store, chosen, int(n))
        if not with_folders:
            row["pictures"] = [Path(path).name for path in row["pictures"]]
        writer.writerow(map(_as_text, row.values()))
    return text.getvalue().encode("utf-8-sig", "replace")


def _as_text(value: object) -> object:
    """A spreadsheet would run a cell that starts like a formula."""
    if isinstance(value, list):
        value = " | ".join(value)
    if isinstance(value, str) and (value.lstrip().startswith(_FORMULA_STARTS) or value.startswith(("\t", "\r"))):
        return f"'{value}"
    return value
