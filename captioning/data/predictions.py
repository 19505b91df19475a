"""Another model's results: a caption for each picture, to which an entry may add words, probabilities and maps."""

import hashlib
import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice, zip_longest
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from captioning.core.answers import answer_alone, answer_in, taken_off_notice
from captioning.core.captioner import checked_answer
from captioning.core.errors import InputError, counted
from captioning.core.events import Notify, notify
from captioning.core.example import Example
from captioning.core.explanation import Explanation
from captioning.core.pictures import Picture
from captioning.core.tokens import tokenize
from captioning.core.word_pieces import spelt_out
from captioning.data.pictures import coco_number
from captioning.data.prediction_tables import ARRAYS, Entry, read_entries
from captioning.data.reading import (
    NO_OPTIONS,
    Reading,
    ReadOptions,
    clean,
    expecting,
    without_invisibles,
)

_METHOD = "As given in {}."
_PICTURES_MEASURED = 20
_MEASURED_SIDE = 256  # pixels
_SAME_SHAPE = 0.15  # between the logarithms of two aspects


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
        self._entries, self._of_columns, self._counter = read_entries(path, Reading(options, notify))
        with expecting("COCO results", path):
            said = {key: self._explained(key, {}) for key in self._entries}
        self.captions = {key: caption for key, (caption, _) in said.items()}
        self._taken_off = list(dict.fromkeys(kind for _, each in said.values() for kind in each.taken_off or ()))

    @property
    def has_maps(self) -> bool:
        return any("spatial" in entry or "changed" in entry for entry in self._entries.values())

    def keys_by_example(self, examples: Sequence[Example]) -> dict[int, str]:
        """For the position of each example that has an entry, that entry's image_id."""
        positions = match_ids(self._entries, examples, self.path.name)
        if self._counter and (strangers := [key for key in self._entries if key not in positions]) and positions:
            raise InputError(
                f"{self.path.name}: its {self._counter} {strangers[0]!r} is no id of this data, so that column "
                "may only count the rows. If it does name the pictures, say so with "
                f"--column prediction-id={self._counter}."
            )
        return {position: key for key, position in positions.items()}

    def notices(self) -> list[str]:
        of_answers = [taken_off_notice(self.path.name, self._taken_off)] if self._taken_off else []
        empty = [key for key, caption in self.captions.items() if not caption]
        of_empty = f"{self.path.name}: {counted(len(empty), 'empty caption')}, which the judge counts as wrong."
        return [*of_answers, *self._of_columns, *([of_empty] if empty else [])]

    def require_upright_maps(self, examples: Mapping[str, Example]) -> None:
        """`examples` are by image id. A grid may follow the picture's shape or ignore it, but not oppose it."""
        opposed = []
        for key, example in islice(examples.items(), _PICTURES_MEASURED if self.has_maps else 0):
            grid = self.explanation(key, "", len(example.pictures)).grid
            if grid and grid[0] != grid[1] and example.pictures[0].is_file():
                width, height = Picture.of(example.pictures[0]).preview(_MEASURED_SIDE).size
                shape, of_grid = math.log(width / height), math.log(grid[1] / grid[0])
                if abs(shape) > _SAME_SHAPE:
                    opposed.append((abs(shape + of_grid) < _SAME_SHAPE, key, grid, "wide" if shape > 0 else "tall"))
        if opposed and all(is_opposed for is_opposed, *_ in opposed):
            _, key, (rows, columns), shape_in_words = opposed[0]
            raise InputError(
                f"{self.path.name}: its maps look transposed. Those of image {key} have {rows} rows and {columns} "
                f"columns, but the picture is {shape_in_words}. Swap their last two axes; or, if they are right, "
                "resize them to a square."
            )

    def checked_fingerprint(self, pictures: int) -> str:
        """A checksum of everything that is read. Working it out finds any entry that cannot be used."""
        digest = hashlib.sha256(json.dumps(self.captions, sort_keys=True).encode())
        values = 0
        for key in sorted(self._entries):
            if self._entries[key].keys().isdisjoint(("words", *ARRAYS)):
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
        with self._reported(key):
            arrays = {name: self._array(entry[name], name) for name in ARRAYS if name in entry}
        return replace(self._explained(key, arrays, pictures)[1], model=model)

    def _explained(self, key: str, arrays: dict[str, Any], pictures: int = 1) -> tuple[str, Explanation]:
        """The answer as a text to score, and word by word."""
        entry = self._entries[key]
        with self._reported(key):
            words = _words_of(entry, arrays.get("spatial", arrays.get("probabilities")))
            method = _METHOD.format(self.path.name)
            given = Explanation("", words, **arrays, map_method=method, raw=_written(entry))
            explanation = answer_alone(checked_answer(given, pictures))
            if "words" not in entry or "caption" not in entry:
                return explanation.caption, explanation
            caption = " ".join(answer_in([_written(entry)]).words)
            _require_agreement(explanation.words, caption)
            return caption, explanation

    @contextmanager
    def _reported(self, key: str) -> Iterator[None]:
        try:
            yield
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


def _written(entry: Entry) -> str:
    """The caption with its line breaks, by which a chat's turns are told."""
    caption = entry.get("caption")
    return without_invisibles(caption) if isinstance(caption, str) and clean(caption) else clean(caption)


def _words_of(entry: Entry, per_word: Any) -> tuple[str, ...]:
    """Without `words`, they are the caption as written, or its tokens if only those have a value each."""
    if "words" not in entry:
        count = len(per_word) if isinstance(per_word, list) or np.ndim(per_word) else None
        by_spaces = _written(entry).split()
        is_by_tokens = count is not None and len(by_spaces) != count == len(tokenize(_written(entry)))
        return tuple(tokenize(_written(entry)) if is_by_tokens else by_spaces)

    words = entry["words"]
    if not isinstance(words, list) or not all(isinstance(word, str) for word in words):
        raise InputError("words must be a list of words, each of them text.")
    return tuple(words if spelt_out(words) else (" ".join(word.split()) for word in words))


def _require_agreement(words: Sequence[str], caption: str) -> None:
    if list(filter(str.isalnum, "".join(words))) == list(filter(str.isalnum, caption)):
        return  # a tokenizer may not keep the spaces around a mark, as in "t - shirt"
    for in_words, in_caption in zip_longest(_spoken(" ".join(words)), _spoken(caption)):
        if in_words != in_caption:
            first, second = (repr(token) if token else "nothing" for token in (in_words, in_caption))
            raise InputError(f"words has {first} where the caption has {second}. Both must spell the same text.")


def _spoken(text: str) -> list[str]:
    """Its tokens without symbols, such as a chat model's asterisks. The tokenizer writes a bracket as "-lrb-"."""
    return [token for token in tokenize(text) if any(map(str.isalnum, token)) and not token.startswith("-")]


# ── Which example another file means by an id or a file name ──────────────────────────────────────────────────────────

_LONGEST_TAIL = 3  # parts of a path, as in images/test/0.jpg


def match_ids(keys: Iterable[str], examples: Sequence[Example], file_name: str) -> dict[str, int]:
    """For each key that names an example, that example's position.

    A key is an id, or else a picture's file name, with or without its folders and its ending. One of COCO's
    photos also goes by its number.
    """
    by_id = {example.id: position for position, example in enumerate(examples)}
    keys = list(keys)
    by_id = _by_id_or_cocos_number(keys, by_id, examples, file_name)
    by_name = {} if by_id.keys() >= set(keys) else _by_file_name(examples)
    matched: dict[str, int] = {}
    named_by: dict[int, str] = {}
    for key in keys:
        name = key.replace("\\", "/").removeprefix("./")
        by_number = by_name.get(coco_number(PurePosixPath(name).stem), ())
        found = [by_id[key]] if key in by_id else sorted(by_name.get(name, by_number))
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


def _by_id_or_cocos_number(
    keys: Sequence[str], by_id: dict[str, int], examples: Sequence[Example], file_name: str
) -> dict[str, int]:
    """A table may number its rows, so that one photo's id is another's number. The reading that fits more keys wins."""
    by_number = {coco_number(example.pictures[0].stem): n for n, example in enumerate(examples)}
    clashing = [key for key in keys if key in by_id and by_number.get(key, by_id[key]) != by_id[key]]
    clashing = [key for key in clashing if coco_number(examples[by_id[key]].pictures[0].stem) != key]
    if not clashing:
        return by_id
    as_ids, as_numbers = (sum(key in known for key in keys) for known in (by_id, by_number))
    if as_ids == as_numbers:
        raise InputError(
            f"{file_name}: {clashing[0]!r} is the id of one photo and COCO's number of another. Use their file names."
        )
    return by_number if as_numbers > as_ids else by_id


def _by_file_name(examples: Sequence[Example]) -> dict[str, set[int]]:
    by_name = defaultdict(set)
    for position, example in enumerate(examples):
        for path in (PurePosixPath(example.id), *example.pictures):
            tails = ["/".join(path.parts[-length:]) for length in range(1, _LONGEST_TAIL + 1)]
            for name in filter(None, (*tails, path.stem, path.as_posix(), coco_number(path.stem))):
                by_name[name].add(position)
    return by_name
