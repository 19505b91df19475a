"""When two runs are the same: a run is known by its cases' ids and pictures, and each model by its fingerprint."""

import hashlib
import json
from collections.abc import Mapping, Sequence

from captioning.analysis.case_pictures import Keys, picture_keys
from captioning.analysis.schema import ModelEntry
from captioning.analysis.store import Store
from captioning.core.errors import InputError
from captioning.datasets.example import Example

_LEFT = "It was left as it is; name another file."


def run_id(examples: Sequence[Example], keys: Sequence[Keys]) -> str:
    return _digest([[example.id, own] for example, own in zip(examples, keys, strict=True)])


def format_1_id(examples: Sequence[Example], entries: Mapping[str, ModelEntry]) -> str:
    """Notes that were written on the same run in format 1 are kept under this."""
    cases = [(example.id, example.captions) for example in examples]
    models = [(name, entry.weights, entry.beam) for name, entry in entries.items()]
    return _digest([cases, models])


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]


def require_same_cases(store: Store, examples: Sequence[Example], keys: Sequence[Keys]) -> list[Keys]:
    """The keys to store. A picture that is missing now keeps the key that it had."""
    stored, name = store.examples(), store.path.name
    if [(old.id, old.captions) for old in stored] != [(new.id, new.captions) for new in examples]:
        raise InputError(f"{name} is a run of other data: {store.about.data}, with {len(stored)} cases. {_LEFT}")

    # A picture that no model could read may be mended.
    asked = [model for model, entry in store.about.models.items() if entry.source is not None]
    results = [result for model in asked for result in store.results(model)]
    unreadable = {result.n for result in results if result.error} - {result.n for result in results if not result.error}

    merged, replaced = [], []
    for n, (old, new, new_keys) in enumerate(zip(stored, examples, keys, strict=True)):
        old_keys = store.picture_keys(n) or picture_keys(old)  # format 1 kept none: the old files must tell
        sides = list(zip(old_keys, new_keys, strict=True))
        merged.append([now or then for then, now in sides])
        if n not in unreadable:
            replaced += [
                path for path, (then, now) in zip(new.pictures, sides, strict=True) if then and now and then != now
            ]
    if replaced:
        more = f", nor are {len(replaced) - 1} more" if len(replaced) > 1 else ""
        raise InputError(
            f"{name} is a run of other pictures: {replaced[0]} is not the one that it holds{more}. {_LEFT}"
        )
    return merged


def require_same_models(store: Store, entries: Mapping[str, ModelEntry]) -> None:
    for name, entry in entries.items():
        held = store.about.models.get(name, entry)
        if held.weights != entry.weights:
            remedy = "Rename the predictions file." if entry.source is None else "Name another file."
            raise InputError(
                f"{store.path.name} holds other answers under the name {name}, and was left as it is. {remedy}"
            )
        if held.beam != entry.beam:
            raise InputError(f"{store.path.name} holds the answers of {name} with a beam of {held.beam}. {_LEFT}")
