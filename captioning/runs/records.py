"""Examples and explanations as a run stores them. An explanation is a line of JSON, then its arrays as .npy."""

import io
import json
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from captioning.core.explanation import BackOff, Explanation, Rival
from captioning.data.example import Example
from captioning.data.manifest import example_from_json, example_to_json

_FINEST_IN_HALF = 64 * 64  # cells; on a finer grid an even share is too small for half precision
_READ_AS = {"f": np.float32, "i": np.int64, "b": np.bool_}  # by a stored type's kind


def packed_example(example: Example, folder: Path) -> bytes:
    return zlib.compress(json.dumps(example_to_json(example, folder)).encode())


def unpacked_example(blob: bytes, folder: Path) -> Example:
    return example_from_json(json.loads(zlib.decompress(blob)), folder)


def packed(explanation: Explanation, concepts: Sequence[str]) -> bytes:
    """`concepts` are the names that the run holds once for the model."""
    arrays = explanation.arrays()
    plain = {name: value for name, value in explanation.values().items() if name not in arrays}
    arrays.pop("unchanged", None)  # it follows from `changed`
    if explanation.concept_names == tuple(concepts):
        del plain["concept_names"]
    plain["rivals"] = [[(word, round(chance, 4)) for word, chance in rivals] for rivals in explanation.rivals]
    buffer = io.BytesIO()
    buffer.write(json.dumps({**plain, "arrays": list(arrays)}).encode() + b"\n")
    for array in arrays.values():
        np.save(buffer, _narrowed(array))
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
        fields.setdefault("concept_names", list(concepts))
    fields |= {name: tuple(value) for name, value in fields.items() if isinstance(value, list)}
    return Explanation(**fields)


def warnings_in(blob: bytes) -> list[str]:
    first_line = io.BytesIO(zlib.decompress(blob)).readline()
    return list(json.loads(first_line).get("notices", ()))


def _narrowed(array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype.kind == "i":
        return array.astype(np.int16)
    is_fine_map = array.ndim == 3 and array[0].size > _FINEST_IN_HALF
    return array if array.dtype.kind == "b" or is_fine_map else array.astype(np.float16)
