"""The groups of cases among which findings are sought: by pictures, words, length and the data's own columns.

None depends on a verdict, so that a search among them can be tested by shuffling the verdicts.
"""

import math
import re
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from captioning.core.english.lexicon import CONTENT_TAGS, lemma, look_up
from captioning.core.english.phrases import PICTURE_NOUNS
from captioning.core.errors import InputError
from captioning.core.events import Progress
from captioning.core.example import Example
from captioning.core.pictures import PictureFile
from captioning.core.tokens import tokenize
from captioning.data.scenes.language import has_twin
from captioning.runs.case_pictures import is_rendered
from captioning.runs.columns import Columns, Mask, Rows, mask_of
from captioning.runs.likeness import FEWEST_PICTURES, like_pictures
from captioning.runs.store import Store

GROUP = "group"  # the facet that takes a group's name
LATE_MISTAKE = "a wrong word after word "  # and a number. No search goes through these, but a finding can open them
FEWEST = 5  # cases in a group, and outside it
_MOST_OF_A_KIND = 300  # the largest; each further group makes every finding harder to prove
_QUARTER = 0.25
_MOST_LEVELS = 12  # a column with more distinct numbers is cut at its quartiles
_FEW_PICTURES = 60  # are embedded without being asked for
_OF_PICTURES = "pictures like: "
OF_A_WORD = "says: "
_OF_A_LENGTH = re.compile(r"length: (?P<side>over|up to) (?P<words>\d+) words")

Kind = Literal["pictures", "words", "length", "data"]


class Group(NamedTuple):
    name: str  # as `--where group=` takes it
    kind: Kind
    where: str  # the start of a sentence, as in "Where the caption says “chair”"
    numbers: Rows  # of its cases


class Groups:
    """Of one run. Those of its data and its pictures are worked out once."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._of_pictures: list[Group] | None = None
        self._embedding = threading.Lock()

    def of(self, columns: Columns) -> list[Group]:
        """With those of the pictures, once `look_at_pictures` has found them."""
        return [*self._of_data, *(self._of_pictures or ()), *_of_words(columns), *_of_length(columns)]

    def named(self, name: str, columns: Columns) -> Mask:
        """For each of a model's rows."""
        if name.startswith(LATE_MISTAKE) and (after := name.removeprefix(LATE_MISTAKE)).isdecimal():
            words = columns.words
            return mask_of(words.rows[words.wrong & (words.positions >= int(after))], len(columns.n))
        if length := _OF_A_LENGTH.fullmatch(name):  # the edge may be another model's
            return np.asarray((columns.lengths > int(length["words"])) == (length["side"] == "over"))
        if name.startswith(OF_A_WORD):
            return mask_of(_rows_by_lemma(columns).get(name.removeprefix(OF_A_WORD), []), len(columns.n))
        if name.startswith(_OF_PICTURES):
            self.look_at_pictures(None, Progress())
        for group in (self._of_pictures or ()) if name.startswith(_OF_PICTURES) else self._of_data:
            if group.name == name:
                return mask_of(group.numbers, columns.cases)[columns.n]
        raise InputError(f"This run has no group {name[:80]!r}. Take its name from one of the run's findings.")

    def look_at_pictures(self, wish: bool | None, progress: Progress, *, shows_bar: bool = False) -> int:
        """Returns how many are still to be embedded. Without a `wish`, that is done only if it is quick."""
        from captioning.models import embeddings  # torch is slow to import

        with self._embedding:
            if self._of_pictures is not None or len(self._pictures) < FEWEST_PICTURES:
                return 0
            keys = dict(self._pictures.values())
            vectors = embeddings.stored_vectors(keys)
            missing = {key: picture for key, picture in keys.items() if key not in vectors}
            is_quick = len(missing) <= _FEW_PICTURES and embeddings.is_downloaded()
            if not (is_quick if wish is None else wish):
                return len(missing) or len(keys)
            embeddings.embed(missing, progress, shows_bar=shows_bar)
            vectors |= embeddings.stored_vectors(missing)
            numbers = np.array([n for n, (key, _) in self._pictures.items() if key in vectors], np.int64)
            of_cases = np.array([vectors[self._pictures[n][0]] for n in numbers.tolist()])
            self._of_pictures = []
            for word, further_words, rows in like_pictures(of_cases, *embeddings.names()):
                further = f" (and so like {' or '.join(further_words)})" if further_words else ""
                where = f"In the pictures most like “{word}”{further}"
                name = f"{_OF_PICTURES}{word}, top {len(rows)}"
                self._of_pictures.append(Group(name, "pictures", where, numbers[rows]))
            return 0

    @cached_property
    def _examples(self) -> list[Example]:
        return self._store.examples()

    @cached_property
    def _pictures(self) -> dict[int, tuple[str, PictureFile]]:
        """Each case's first, with its key. Our rendered scenes all look alike, and their contents are known."""
        found = {}
        for n, example in enumerate(self._examples):
            if not is_rendered(example) and (key := self._store.picture_keys(n)[0]) and example.pictures[0].is_file():
                found[n] = key, PictureFile(example.pictures[0], key)
        return found

    @cached_property
    def _of_data(self) -> list[Group]:
        examples = self._examples
        cells: dict[str, dict[int, str]] = defaultdict(dict)
        for n, example in enumerate(examples):
            for column, value in _cells_of(example):
                cells[column][n] = value
        groups = [group for column, values in cells.items() for group in _of_a_column(column, values)]

        labels = _numbers_by_value({instance.name for instance in example.instances or ()} for example in examples)
        for name, found in labels.items():
            groups.append(Group(f"labelled: {name}", "data", f"In photos labelled “{name}”", found))
        if not (labels or examples[0].truth):  # the references then tell what the pictures show
            words = (set(tokenize(" ".join(example.captions))) for example in examples)
            for word, found in _numbers_by_value(set(map(content_lemma, own)) for own in words).items():
                where = f"Where the references say “{word}”"
                groups.append(Group(f"references say: {word}", "data", where, found))
        return groups


def _cells_of(example: Example) -> Iterator[tuple[str, str]]:
    yield from ((column, value) for column, value in example.columns if column.lower() != "credit")
    known = {"split": example.split, "true change": example.change, "changed thing": example.thing}
    if example.shift is not None:
        known["viewpoint shift"] = str(example.shift)
    if not is_rendered(example):
        known["folder"] = example.pictures[0].parent.name
    if example.truth and (thing := example.truth.subject[0]):
        known |= {
            f"{name} of the changed thing": getattr(thing, name) for name in ("size", "color", "material", "shape")
        }
        known["changed thing"] = "one of two twins" if has_twin(example.truth) else ""
    yield from ((column, value) for column, value in known.items() if value)


def _of_a_column(column: str, values: Mapping[int, str]) -> Iterator[Group]:
    numbers = np.array(list(values), np.int64)
    amounts = np.array(list(map(_amount, values.values())))
    if np.isnan(amounts).any() or len(set(values.values())) <= _MOST_LEVELS:
        levels = {value: numbers[rows] for value, rows in _numbers_by_value([each] for each in values.values()).items()}
    else:
        levels = {name: numbers[inside] for name, inside in _ends(amounts)}
    for level, found in levels.items():
        yield Group(f"{column}: {level}", "data", f"Where the {column} is “{level}”", found)


def _amount(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _ends(amounts: NDArray[np.float64]) -> Iterator[tuple[str, Mask]]:
    """The lowest and the highest quarter, and each half."""
    low, middle, high = np.quantile(amounts, [_QUARTER, 0.5, 1 - _QUARTER], method="lower")
    yield from ((f"up to {edge:g}", amounts <= edge) for edge in dict.fromkeys((low, middle)))
    yield from ((f"over {edge:g}", amounts > edge) for edge in dict.fromkeys((middle, high)))


def _of_length(columns: Columns) -> Iterator[Group]:
    for name, inside in _ends(columns.lengths.astype(float)) if len(columns.n) else ():
        yield Group(f"length: {name} words", "length", f"Where the caption has {name} words", columns.n[inside])


def _of_words(columns: Columns) -> Iterator[Group]:
    for word, rows in _largest(_rows_by_lemma(columns)).items():
        yield Group(f"{OF_A_WORD}{word}", "words", f"Where the caption says “{word}”", columns.n[rows])


def _rows_by_lemma(columns: Columns) -> dict[str, Rows]:
    forms = defaultdict(list)
    for word, rows in columns.rows_with_word.items():
        if base := content_lemma(word):
            forms[base].append(rows)
    return {base: np.unique(np.concatenate(rows)) for base, rows in forms.items()}


def content_lemma(word: str) -> str:
    """Empty for a word such as "of" or "image"."""
    is_content = look_up(word).usual_tag in CONTENT_TAGS and not word.startswith("-")  # as the tokenizer's brackets do
    return lemma(word) if is_content and lemma(word) not in PICTURE_NOUNS else ""


def _numbers_by_value(values_of_cases: Iterable[Iterable[str]]) -> dict[str, Rows]:
    numbers = defaultdict(list)
    for n, values in enumerate(values_of_cases):
        for value in filter(None, values):
            numbers[value].append(n)
    return _largest({value: np.array(found) for value, found in numbers.items()})


def _largest(groups: Mapping[str, Rows]) -> dict[str, Rows]:
    names = sorted(groups, key=lambda name: (-len(groups[name]), name))[:_MOST_OF_A_KIND]
    return {name: groups[name] for name in names if len(groups[name]) >= FEWEST}
