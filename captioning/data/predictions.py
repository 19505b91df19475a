"""Another model's results: COCO's list of {image_id, caption}, where an entry may add words, probabilities and maps."""

import hashlib
import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import zip_longest
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from captioning.core.captioner import checked_answer
from captioning.core.errors import InputError
from captioning.core.events import Notify, notify
from captioning.core.example import Example
from captioning.core.explanation import Explanation
from captioning.core.tokens import tokenize
from captioning.data.reading import NO_OPTIONS, Misfit, Reading, ReadOptions, clean, expecting, identifier

_ARRAYS = ("probabilities", "prior", "spatial", "changed")
_FIELDS = ("image_id", "caption", "words", *_ARRAYS)
_METHOD = "As given in {}."
_NAMED = 5  # fields or ids in one notice


class Predictions:
    """Arrays in files of their own are read only when an entry is asked for, so they need not fit in memory together.

    `locate` turns the path of an .npy, as the file writes it, into the file to read. `most_values` bounds all arrays.
    """

    def __init__(
        self,
        path: Path,
        options: ReadOptions = NO_OPTIONS,
        *,
        locate: Callable[[str], Path] | None = None,
        most_values: float = math.inf,
        notify: Notify = notify,
    ) -> None:
        self.path = path
        self._locate = locate or (lambda written: path.parent / written.replace("\\", "/"))
        self._most_values = most_values
        self._entries = _read_entries(path, Reading(options, notify))
        with expecting("COCO results", path):
            self.captions = {key: _caption_of(entry) for key, entry in self._entries.items()}

    @property
    def has_maps(self) -> bool:
        return any("spatial" in entry or "changed" in entry for entry in self._entries.values())

    def keys_by_example(self, examples: Sequence[Example]) -> dict[int, str]:
        """For the position of each example that has an entry, that entry's image_id."""
        return {position: key for key, position in match_ids(self._entries, examples, self.path.name).items()}

    def notices(self) -> list[str]:
        unused = list(dict.fromkeys(name for entry in self._entries.values() for name in entry if name not in _FIELDS))
        if not unused:
            return []
        names = ", ".join(repr(name[:40]) for name in unused[:_NAMED]) + (", …" if len(unused) > _NAMED else "")
        return [f"{self.path.name}: not used: {names}. The fields that are read are {', '.join(_FIELDS)}."]

    def checked_fingerprint(self, pictures: int) -> str:
        """A checksum of everything that is read. Working it out finds any entry that cannot be used."""
        digest = hashlib.sha256(json.dumps(self.captions, sort_keys=True).encode())
        values = 0
        for key in sorted(self._entries):
            if self._entries[key].keys().isdisjoint(("words", *_ARRAYS)):
                continue
            explanation = self.explanation(key, "", pictures)
            digest.update(json.dumps([key, explanation.words]).encode())
            for array in explanation.arrays().values():
                digest.update(repr(array.shape).encode() + array.tobytes())
                values += array.size
            if values > self._most_values:
                raise InputError(
                    f"{self.path.name}: its maps hold more than {self._most_values:,} values, which is the limit here. "
                    "`python -m captioning analyze` has none."
                )
        return digest.hexdigest()

    def explanation(self, key: str, model: str, pictures: int) -> Explanation:
        entry = self._entries[key]
        try:
            arrays: dict[str, Any] = {name: self._array(entry[name], name) for name in _ARRAYS if name in entry}
            words = _words_of(entry, self.captions[key], arrays.get("spatial", arrays.get("probabilities")))
            explanation = Explanation(model, words, **arrays, map_method=_METHOD.format(self.path.name))
            return checked_answer(explanation, pictures)
        except InputError as error:
            raise InputError(f"{self.path.name}, image {key}: {error}") from None

    def _array(self, given: object, name: str) -> object:
        if not isinstance(given, str):
            return given
        path = self._locate(given)
        try:
            # Mapped, so that a header which claims more than the file holds fails before memory is taken.
            return np.array(np.lib.format.open_memmap(path, "r"))
        except OSError as error:
            raise InputError(f"{name} names {given}, which cannot be read ({error.strerror}).") from None
        except (ValueError, EOFError, OverflowError):
            raise InputError(f"{name} names {given}, which is not an array of numbers from numpy.save.") from None


def _read_entries(path: Path, reading: Reading) -> dict[str, dict[str, Any]]:
    content = reading.json(path)
    if not (isinstance(content, list) or (isinstance(content, dict) and "annotations" in content)):
        raise InputError(
            f'{path.name}: predictions are a list, as in [{{"image_id": "cat.jpg", "caption": "A cat."}}].'
        )
    entries: dict[str, dict[str, Any]] = {}
    with expecting("COCO results", path):
        for written in content["annotations"] if isinstance(content, dict) else content:
            key = identifier(written["image_id"])
            entry = {name: value for name, value in written.items() if value is not None or name == "caption"}
            if _caption_of(entries.setdefault(key, entry)) != _caption_of(entry):
                raise InputError(f"{path.name}: image {key} has several predictions; keep one. Are these references?")
    if not entries:
        raise InputError(f"{path.name}: it holds no predictions.")
    return entries


def _caption_of(entry: dict[str, Any]) -> str:
    if "caption" not in entry and "words" in entry:
        if not isinstance(entry["words"], list):
            raise Misfit("words must be a list of words")
        return clean(" ".join(entry["words"]))
    return clean(entry["caption"])


def _words_of(entry: dict[str, Any], caption: str, per_word: Any) -> tuple[str, ...]:
    """Without `words`, they are the caption as written, or its tokens if only those have a value each."""
    if "words" not in entry:
        count = len(per_word) if isinstance(per_word, list) or np.ndim(per_word) else None
        by_spaces, tokens = caption.split(), tokenize(caption)
        return tuple(tokens if len(by_spaces) != count == len(tokens) else by_spaces)

    words = entry["words"]
    if not isinstance(words, list) or not all(isinstance(word, str) for word in words):
        raise InputError("words must be a list of words, each of them text.")
    for in_words, in_caption in zip_longest(_spoken(" ".join(words)), _spoken(caption)):
        if in_words != in_caption:
            first, second = (repr(token) if token else "nothing" for token in (in_words, in_caption))
            raise InputError(
                f"words has {first} where the caption has {second}. "
                "Join pieces of words, and leave out start and end marks, with their values."
            )
    return tuple(map(clean, words))


def _spoken(text: str) -> list[str]:
    """Its tokens without symbols, such as a chat model's asterisks. The tokenizer writes a bracket as "-lrb-"."""
    return [token for token in tokenize(text) if any(map(str.isalnum, token)) and not token.startswith("-")]


# ── Which example another file means by an id or a file name ──────────────────────────────────────────────────────────

_LONGEST_TAIL = 3  # parts of a path, as in images/test/0.jpg


def match_ids(keys: Iterable[str], examples: Sequence[Example], file_name: str) -> dict[str, int]:
    """For each key that names an example, that example's position.

    A key is an id, or else a picture's file name, with or without its folders and its ending.
    """
    by_id = {example.id: position for position, example in enumerate(examples)}
    keys = list(keys)
    by_name = {} if by_id.keys() >= set(keys) else _by_file_name(examples)
    matched: dict[str, int] = {}
    named_by: dict[int, str] = {}
    for key in keys:
        found = [by_id[key]] if key in by_id else sorted(by_name.get(key.replace("\\", "/").removeprefix("./"), ()))
        if len(found) > 1:
            first, second = (examples[position].id for position in found[:2])
            raise InputError(
                f"{file_name}: {key!r} could be {first} or {second}. Use those ids, or choose one split with --split."
            )
        if not found:
            continue
        position = matched[key] = found[0]
        if named_by.setdefault(position, key) != key:
            raise InputError(f"{file_name}: {named_by[position]!r} and {key!r} are one picture. Keep one prediction.")
    return matched


def _by_file_name(examples: Sequence[Example]) -> dict[str, set[int]]:
    by_name = defaultdict(set)
    for position, example in enumerate(examples):
        for path in (PurePosixPath(example.id), *example.pictures):
            tails = ["/".join(path.parts[-length:]) for length in range(1, _LONGEST_TAIL + 1)]
            for name in (*tails, path.stem, path.as_posix()):
                by_name[name].add(position)
    return by_name
