"""Checks what a model or a predictions file gives, so that everything after it can trust an explanation's shapes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from captioning.core.errors import InputError
from captioning.core.explanation import Explanation, Rival
from captioning.core.grid import Array
from captioning.core.limits import MAX_MAP_CELLS

_ROUNDING = 1e-3  # how far a value saved in half precision or as short text may stray
_MAP_FIELDS = {1: "spatial", 2: "changed"}
_Shape = Sequence[int | str]  # a name stands for an axis of any length


def checked_answer(explanation: Explanation, pictures: int) -> Explanation:
    """With tuples for lists, arrays for nested lists, and each word's map scaled to sum to 1."""
    if isinstance(explanation.words, str) or not all(isinstance(word, str) for word in explanation.words):
        raise InputError("words must be a list of words, each of them text.")
    count = len(explanation.words)
    own, other = _MAP_FIELDS[pictures], _MAP_FIELDS[3 - pictures]
    if getattr(explanation, other) is not None:
        raise InputError(f"{other} is not a map of {'a pair' if pictures == 2 else 'one photo'}. Give {own}.")

    checked: dict[str, Any] = {"words": tuple(explanation.words), "rivals": _rivals(explanation.rivals, count)}
    checked["notices"] = (explanation.notices,) if isinstance(explanation.notices, str) else tuple(explanation.notices)
    names = explanation.concept_names
    if names is not None:
        checked["concept_names"] = tuple(names)
    elif explanation.concepts is not None or explanation.detected is not None or explanation.pull is not None:
        raise InputError("pull, concepts and detected need concept_names.")
    concepts = len(names or ())
    shapes: dict[str, _Shape] = {
        "probabilities": [count],
        "changed": [2, "rows", "columns"],
        "attention": [count, 3],
        "concepts": [count, concepts],
        "detected": [concepts],
        "pull": [count, concepts],
    }
    for name, shape in shapes.items():
        if getattr(explanation, name) is not None:
            checked[name] = _shares(_numbers(getattr(explanation, name), name, shape), name)
    if explanation.spatial is not None and count:
        checked["spatial"] = _summing_to_one(_numbers(explanation.spatial, "spatial", [count, "rows", "columns"]))
    else:
        checked["spatial"] = None
    checked |= _beside_the_changed_map(explanation, checked.get("changed"))
    return replace(explanation, **checked)


def _beside_the_changed_map(explanation: Explanation, changed: Array | None) -> dict[str, NDArray[Any]]:
    checked: dict[str, NDArray[Any]] = {}
    kinds = {
        "unchanged": np.float32,
        "unperturbed": np.float32,
        "drawn": np.bool_,
        "matches": np.int64,
        "blobs": np.bool_,
    }
    for name, kind in kinds.items():
        if getattr(explanation, name) is None:
            continue
        if changed is None:
            raise InputError(f"{name} needs a changed map beside it.")
        shapes = {"matches": (*changed.shape, 2), "blobs": (len(explanation.words), *changed.shape)}
        shape = shapes.get(name, changed.shape)
        checked[name] = _numbers(getattr(explanation, name), name, shape).astype(kind, copy=False)
    return checked


def _numbers(values: object, name: str, shape: _Shape) -> Array:
    wanted = f"[{', '.join(map(str, shape))}]"
    try:
        array = np.asarray(values, np.float32)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name} must be numbers of shape {wanted}, in rows of equal length.") from None
    fits = array.ndim == len(shape) and all(
        found > 0 if isinstance(length, str) else found == length
        for found, length in zip(array.shape, shape, strict=True)
    )
    if not fits:
        first_axis = "before and after" if name == "changed" else "one for each word"
        hint = f" The first axis is {first_axis}." if name in ("probabilities", "spatial", "changed") else ""
        raise InputError(f"{name} has shape {list(array.shape)}, not {wanted}.{hint}")
    if array.ndim == 3 and array[0].size > MAX_MAP_CELLS:
        raise InputError(f"{name} has {array[0].size:,} cells in a map. The limit is {MAX_MAP_CELLS:,}.")
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds a value that is missing or not finite.")
    return array


def _shares(array: Array, name: str) -> Array:
    lowest, highest = array.min(initial=0), array.max(initial=1)
    if lowest < -_ROUNDING or highest > 1 + _ROUNDING:
        hint = " For log probabilities, take their exponent." if name == "probabilities" and lowest < 0 else ""
        raise InputError(f"{name} must be from 0 to 1, but holds {lowest if lowest < -_ROUNDING else highest:g}.{hint}")
    return array.clip(0, 1) if lowest < 0 or highest > 1 else array


def _summing_to_one(maps: Array) -> Array:
    if maps.min() < 0:
        raise InputError("spatial has negative values. Clip them at 0, or take their size, whichever you mean.")
    sums = maps.sum((1, 2), keepdims=True)
    if np.abs(sums - 1).max() <= _ROUNDING:
        return maps
    even = np.full_like(maps, 1 / maps[0].size)  # a map of zeros singles out nothing
    return np.divide(maps, sums, out=even, where=sums > 0)


def _rivals(rivals: Sequence[Sequence[tuple[str, float]]], count: int) -> tuple[tuple[Rival, ...], ...]:
    if not rivals:
        return ((),) * count
    if len(rivals) != count:
        raise InputError(f"rivals has {len(rivals)} lists for {count} words.")
    return tuple(tuple(Rival(str(word), float(chance)) for word, chance in of_a_word) for of_a_word in rivals)
