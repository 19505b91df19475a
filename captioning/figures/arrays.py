"""Cases' arrays, with the settings that rebuild them."""

import io
import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from captioning.core.case import Case

ARRAYS_FORMAT = 1


def arrays_npz(cases: Sequence[Case]) -> bytes:
    """Arrays are named "<case number>/<model>/<field>"; "about" is JSON of the rest. No pickle is needed."""
    arrays: dict[str, Any] = {}
    about = []
    for number, case in enumerate(cases):
        records = {}
        for name, explanation in case.records.items():
            own = explanation.arrays() | {map_name: found.values for map_name, found in explanation.maps.items()}
            arrays |= {f"{number}/{name}/{field}": values for field, values in own.items()}
            records[name] = {field: value for field, value in explanation.values().items() if field not in own}
        pictures = [path.name for path in case.example.pictures]
        about.append({"id": case.example.id, "pictures": pictures, "settings": case.settings, "records": records})
    buffer = io.BytesIO()
    arrays["about"] = np.array(json.dumps({"format": ARRAYS_FORMAT, "cases": about}))
    np.savez_compressed(buffer, **arrays)
    return buffer.getvalue()
