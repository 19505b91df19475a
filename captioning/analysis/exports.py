"""A run's table as CSV, and cases' arrays with the settings that rebuild them."""

import csv
import io
import json
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from captioning.analysis.cases import Case
from captioning.analysis.notes import Notes
from captioning.analysis.schema import Result
from captioning.analysis.store import Store
from captioning.datasets.example import Example

ARRAYS_FORMAT = 1


def table_row(example: Example, result: Result) -> dict[str, Any]:
    return {
        "id": example.id,
        "model": result.model,
        "caption": result.caption,
        "references": list(example.captions),
        "mistake": result.mistake,
        "change": example.change,
        "said": result.said,
        "looked": result.looked,
        "CIDEr": None if result.cider is None else round(result.cider, 1),
        "confidence": None if result.confidence is None else round(result.confidence, 3),
        "shift": example.shift,
        "flat map": bool(result.flat),
        "pointing": result.pointing,
    }


def table_csv(store: Store, model: str, numbers: Iterable[int], notes: Notes) -> bytes:
    """With a byte-order mark, without which Excel misreads UTF-8."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([*table_row(store.example(0), store.result(model, 0)), "tags", "note"])
    for n in numbers:
        row = table_row(store.example(int(n)), store.result(model, int(n)))
        note = notes.get(row["id"], {"tags": [], "text": ""})
        writer.writerow(map(_as_text, [*row.values(), note["tags"], note["text"]]))
    return text.getvalue().encode("utf-8-sig", "replace")


def _as_text(value: object) -> object:
    """A spreadsheet would run a cell that starts like a formula."""
    value = " | ".join(value) if isinstance(value, list) else value
    is_formula = isinstance(value, str) and (
        value.lstrip().startswith(tuple("=+-@")) or value.startswith(tuple("\t\r"))
    )
    return f"'{value}" if is_formula else value


def arrays_npz(cases: Sequence[Case]) -> bytes:
    """Arrays are named "<case number>/<model>/<field>"; "about" is JSON of the rest. No pickle is needed."""
    arrays: dict[str, Any] = {}
    about = []
    for number, case in enumerate(cases):
        records = {}
        for name, seen in case.records.items():
            own = seen.arrays() | {map_name: found.values for map_name, found in seen.maps.items()}
            arrays |= {f"{number}/{name}/{field}": values for field, values in own.items()}
            records[name] = {field: value for field, value in seen.values().items() if field not in own}
        pictures = [path.name for path in case.example.pictures]
        about.append({"id": case.example.id, "pictures": pictures, "settings": case.settings, "records": records})
    buffer = io.BytesIO()
    arrays["about"] = np.array(json.dumps({"format": ARRAYS_FORMAT, "cases": about}))
    np.savez_compressed(buffer, **arrays)
    return buffer.getvalue()
