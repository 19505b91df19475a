"""Which map should I believe? Puts each of a model's map methods, and some controls, to the same trials."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from captioning.core.captioner import Captioner
from captioning.core.english.phrases import parse
from captioning.core.errors import InputError
from captioning.core.explanation import Explanation
from captioning.core.grid import Array
from captioning.core.protocol import Query
from captioning.data.example import Example
from captioning.data.outlines import Outline
from captioning.judges import boxes_of, thing_positions
from captioning.judges.outlines import outlined_names, peaks_on
from captioning.judges.pointing import change_pointing, points_at
from captioning.runs.inference import query_about

OWN_MAP = "its own map"  # the one method of a model that has no choice
CENTRE, RANDOM = "the centre cell", "a random map"
HIDDEN_SHARE = 0.1  # of the cells

Outlines = Mapping[str, Sequence[Outline]]  # of one photo, by class


@dataclass(frozen=True)
class Trial:
    """One noun of a photo's caption, or the whole caption of a pair. Both mappings are by the map's name."""

    hits: dict[str, float]  # 1 if its peak is on the thing
    falls: dict[str, float]  # of the probability, when its top cells are hidden; empty if none can be


@dataclass
class TriedCase:
    trials: list[Trial] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)  # that each method took, once the caption was written
    caption_seconds: float = 0


@dataclass(frozen=True)
class _Target:
    words: int | slice  # whose probability is read
    maps: dict[str, Array]
    is_hit: Callable[[Array], float | None]


def of_another_word(method: str) -> str:
    return f"{method}, of another word"


def try_maps(
    model: Captioner, example: Example, methods: Sequence[str], outlines: Outlines | None, seed: int
) -> TriedCase:
    """The model's own caption is judged. Without `outlines`, the example's boxes say where its things are."""
    query = query_about(example.pictures)
    is_pair = len(example.pictures) == 2
    tried = TriedCase()
    _, tried.caption_seconds = _timed(model, replace(query, needs_map=False))
    answers: dict[str, Explanation] = {}
    for method in methods:
        explanation, tried.seconds[method] = _timed(model, replace(query, map="" if method == OWN_MAP else method))
        answers[method] = explanation
        if explanation.words and not explanation.grid:
            raise InputError(" ".join([f"{model.name} gives no map to score.", *explanation.notices]))
        if not explanation.words or not (is_pair or any(_located_nouns(explanation, example, outlines))):
            return tried  # before the slower methods

    rng = np.random.default_rng(seed)
    forced = replace(query, caption=explanation.words, typed=explanation.caption, needs_map=False)
    can_hide = model.accepts("caption", "hidden") and explanation.probabilities is not None
    for target in _of_a_pair(answers, example) if is_pair else _of_a_photo(answers, example, outlines, rng):
        shape = target.maps[methods[0]].shape
        maps = target.maps | {CENTRE: _nearness_to_the_centre(shape), RANDOM: rng.random(shape, np.float32)}
        hits = {name: float(hit) for name, cells in maps.items() if (hit := target.is_hit(cells)) is not None}
        if hits:
            tried.trials.append(Trial(hits, _falls(model, forced, maps, target.words, rng) if can_hide else {}))
    return tried


def _timed(model: Captioner, query: Query) -> tuple[Explanation, float]:
    start = time.perf_counter()
    (explanation,) = model.run([query])
    return explanation, time.perf_counter() - start


def _of_a_pair(answers: Mapping[str, Explanation], example: Example) -> Iterator[_Target]:
    maps = {method: explanation.changed for method, explanation in answers.items() if explanation.changed is not None}
    yield _Target(slice(None), maps, partial(change_pointing, boxes=example.boxes))


def _of_a_photo(
    answers: Mapping[str, Explanation], example: Example, outlines: Outlines | None, rng: np.random.Generator
) -> Iterator[_Target]:
    spatial = {
        method: explanation.spatial for method, explanation in answers.items() if explanation.spatial is not None
    }
    explanation = next(iter(answers.values()))
    for position, is_hit in _located_nouns(explanation, example, outlines):
        maps = {method: of_words[position] for method, of_words in spatial.items()}
        if others := _other_words(explanation.words, position):
            other = rng.choice(others)
            maps |= {of_another_word(method): of_words[other] for method, of_words in spatial.items()}
        yield _Target(position, maps, is_hit)


def _located_nouns(
    explanation: Explanation, example: Example, outlines: Outlines | None
) -> Iterator[tuple[int, Callable[[Array], bool]]]:
    if outlines is not None and explanation.grid:
        for position, covered in outlined_names(explanation.words, outlines, explanation.grid):
            yield position, partial(peaks_on, covered=covered)
        return
    for position in thing_positions(explanation.words):
        if boxes := boxes_of(explanation.words, position, example):
            yield position, partial(points_at, boxes=boxes)


def _other_words(words: Sequence[str], position: int) -> list[int]:
    """Those outside the noun's own phrase: in "a brown dog", "brown" rightly looks at the dog too."""
    parsed = parse(words)
    phrases = (
        {place for index in phrase.span for place in parsed.tokens[index].positions} for phrase in parsed.phrases
    )
    own = next((phrase for phrase in phrases if position in phrase), {position})
    return [other for other in range(len(words)) if other not in own]


def _nearness_to_the_centre(shape: tuple[int, ...]) -> Array:
    """Its peak is the cell of `pointing.centre_map`. Deletion needs an order among the others too."""
    rows, columns = np.indices(shape)[-2:]
    distances = np.hypot(rows - shape[-2] // 2, columns - shape[-1] // 2)
    nearness: Array = (1 / (1 + distances)).astype(np.float32)
    return nearness


def _falls(
    model: Captioner, forced: Query, maps: Mapping[str, Array], words: int | slice, rng: np.random.Generator
) -> dict[str, float]:
    answers = model.run([forced, *(replace(forced, hidden=_top_cells(cells, rng)) for cells in maps.values())])
    whole, *hidden = (
        float(explanation.probabilities[words].mean())
        for explanation in answers
        if explanation.probabilities is not None
    )
    return {name: whole - left for name, left in zip(maps, hidden, strict=True)}


def _top_cells(cells: Array, rng: np.random.Generator) -> NDArray[np.bool_]:
    """Ties, such as the zeros of a sparse map, are broken at random."""
    order = np.lexsort((rng.random(cells.size), -cells.ravel()))
    top = np.zeros(cells.shape, bool)
    top.flat[order[: max(1, round(HIDDEN_SHARE * cells.size))]] = True
    return top
