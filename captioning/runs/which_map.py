"""Which map should I believe? Puts each of a model's map methods, and some controls, to the same trials."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from captioning.core.captioner import Captioner, forcing
from captioning.core.english.phrases import parse, thing_positions
from captioning.core.errors import InputError
from captioning.core.example import Example
from captioning.core.explanation import Explanation
from captioning.core.grid import Array, regridded
from captioning.core.occlusion import PIXEL_OCCLUSION
from captioning.core.protocol import Query
from captioning.data.instances import Outline
from captioning.judges import boxes_of
from captioning.judges.pointing import cells_inside, change_pointing, outlined_names, peaks_on, points_at
from captioning.runs import intervals
from captioning.runs.faithfulness import hiding, probabilities_of
from captioning.runs.inference import query_about
from captioning.runs.intervals import Estimate

OWN_MAP = "its own map"  # the one method of a model that has no choice
CENTRE, RANDOM = "the centre cell", "a random map"
# Where always pointing at the centre cannot win.
SMALL, OFF_CENTRE = PARTS = ("small things", "off-centre things")
_SMALL = 0.1  # of the picture
_FINE_GRID = (64, 64)
HIDDEN_SHARE = 0.1  # of the cells
PROTOCOL = (
    "Pointing: the share of the nouns of the model's own captions whose map peaks on their thing; for a pair, of the "
    "changes. Nouns whose place the data does not give are left out. "
    f"Small things cover under {_SMALL:.0%} of the picture, and off-centre ones are not under the centre cell. "
    f"Deletion: by how many points the same word's probability falls when the map's top {HIDDEN_SHARE:.0%} of cells "
    "are hidden from the model. Another word is drawn from the same caption, outside the noun's phrase. "
    "Intervals are 95%, with the picture as the unit of sampling."
)

Outlines = Mapping[str, Sequence[Outline]]  # of one photo, by class


@dataclass(frozen=True)
class Trial:
    """One noun of a photo's caption, or the whole caption of a pair. Both mappings are by the map's name."""

    hits: dict[str, float]  # 1 if its peak is on the thing
    falls: dict[str, float]  # of the probability, when its top cells are hidden; empty if none can be
    parts: tuple[str, ...] = ()  # those of PARTS that its thing belongs to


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
    parts: tuple[str, ...] = ()


def of_another_word(method: str) -> str:
    return f"{method}, of another word"


def try_maps(
    model: Captioner,
    example: Example,
    methods: Sequence[str],
    outlines: Outlines | None,
    seed: int,
    *,
    deletes: bool = True,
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
            advice = ["Try --map pixel-occlusion."] if "caption" in model.info.accepts else []
            raise InputError(" ".join([f"{model.name} gives no map to score.", *(explanation.notices or advice)]))
        if not explanation.words or not (is_pair or any(_located_nouns(explanation, example, outlines))):
            return tried  # before the slower methods

    rng = np.random.default_rng(seed)
    # All the maps are put on one grid, and hidden in one way: the model's own if it has one.
    hiding_method = next((method for method in methods if method != PIXEL_OCCLUSION), PIXEL_OCCLUSION)
    answers = {method: _on_the_grid_of(answers[hiding_method], answer) for method, answer in answers.items()}
    forced = replace(forcing(query, explanation), map="" if hiding_method == OWN_MAP else hiding_method)
    can_hide = (
        deletes and {"caption", "hidden"} <= model.abilities(forced.map) and explanation.probabilities is not None
    )
    for target in _of_a_pair(answers, example) if is_pair else _of_a_photo(answers, example, outlines, rng):
        shape = target.maps[methods[0]].shape
        maps = target.maps | {CENTRE: _nearness_to_the_centre(shape), RANDOM: rng.random(shape, np.float32)}
        hits = {name: float(hit) for name, cells in maps.items() if (hit := target.is_hit(cells)) is not None}
        if hits:
            falls = _falls(model, forced, maps, target.words, np.random.default_rng(seed)) if can_hide else {}
            is_off_centre = not is_pair and not hits[CENTRE]
            tried.trials.append(Trial(hits, falls, (*target.parts, *[OFF_CENTRE] * is_off_centre)))
    return tried


def _on_the_grid_of(other: Explanation, explanation: Explanation) -> Explanation:
    if explanation.grid == other.grid or other.grid is None:
        return explanation
    name, maps = next(iter(explanation.maps.items()))
    return replace(explanation, unchanged=None, **{name: regridded(maps.values, other.grid)})  # type: ignore[arg-type]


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
    for position, is_hit, area in _located_nouns(explanation, example, outlines):
        maps = {method: of_words[position] for method, of_words in spatial.items()}
        if others := _other_words(explanation.words, position):
            other = rng.choice(others)
            maps |= {of_another_word(method): of_words[other] for method, of_words in spatial.items()}
        yield _Target(position, maps, is_hit, (SMALL,) if area < _SMALL else ())


def _located_nouns(
    explanation: Explanation, example: Example, outlines: Outlines | None
) -> Iterator[tuple[int, Callable[[Array], bool], float]]:
    """Each with the share of the picture that its thing covers."""
    if outlines is not None and explanation.grid:
        for position, covered in outlined_names(explanation.words, outlines, explanation.grid):
            yield position, partial(peaks_on, covered=covered), float(covered.mean())
        return
    for position in thing_positions(explanation.words):
        if boxes := boxes_of(explanation.words, position, example):
            yield position, partial(points_at, boxes=boxes), float(cells_inside(boxes, _FINE_GRID).mean())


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
    queries = [forced]
    for cells in maps.values():
        order = np.lexsort((rng.random(cells.size), -cells.ravel()))  # ties, as in a sparse map, are broken at random
        queries.append(hiding(forced, order, cells.shape, max(1, round(HIDDEN_SHARE * cells.size))))
    whole, *hidden = probabilities_of(model, [(query, words) for query in queries])
    return {name: whole - left for name, left in zip(maps, hidden, strict=True)}


@dataclass(frozen=True)
class Row:
    map: str
    pointing: Estimate
    deletion: Estimate | None
    seconds: float | None  # for a picture, once its caption is written; None for a control
    pointing_by_part: dict[str, Estimate] = field(default_factory=dict)


@dataclass(frozen=True)
class Ranking:
    rows: list[Row]  # the methods, best first, and then the controls
    findings: list[str]
    pictures: int
    caption_seconds: float


def rank_maps(cases: Sequence[TriedCase], methods: Sequence[str]) -> Ranking:
    """The best method is the one that points best: deletion favours occlusion, which is made by deleting."""
    ranked = sorted(methods, key=lambda method: -_row(cases, method).pointing.value)
    controls = [*map(of_another_word, ranked), CENTRE, RANDOM]
    rows = [row for name in [*ranked, *controls] if (row := _row(cases, name)).pointing.n]
    best = ranked[0]

    findings = [f"{best} has the highest pointing."] if len(methods) > 1 else []
    for other in [*ranked[1:2], CENTRE, of_another_word(best)]:
        findings += _lead("pointing", other, _estimate(cases, _difference(best, other, lambda trial: trial.hits)))
    findings += _lead("deletion", RANDOM, _estimate(cases, _difference(best, RANDOM, lambda trial: trial.falls)))
    return Ranking(rows, findings, len(cases), float(np.median([case.caption_seconds for case in cases])))


def _row(cases: Sequence[TriedCase], name: str) -> Row:
    pointing = intervals.share(*_values(cases, lambda trial: trial.hits.get(name)))
    seconds = [case.seconds[name] for case in cases if name in case.seconds]
    deletion = _estimate(cases, lambda trial: trial.falls.get(name))
    by_part = {part: intervals.share(*_values(cases, partial(_hit_in, part, name))) for part in PARTS}
    by_part = {part: share for part, share in by_part.items() if share.n}
    return Row(name, pointing, deletion, float(np.median(seconds)) if seconds else None, by_part)


def _hit_in(part: str, name: str, trial: Trial) -> float | None:
    return trial.hits.get(name) if part in trial.parts else None


def _values(cases: Sequence[TriedCase], read: Callable[[Trial], float | None]) -> tuple[list[float], intervals.Scenes]:
    """With the number of each one's picture."""
    found = [(value, n) for n, case in enumerate(cases) for trial in case.trials if (value := read(trial)) is not None]
    return [value for value, _ in found], np.array([n for _, n in found], np.int64)


def _estimate(cases: Sequence[TriedCase], read: Callable[[Trial], float | None]) -> Estimate | None:
    """In points."""
    values, pictures = _values(cases, read)
    if len(values) > 1 and set(values) in ({-1}, {0}, {1}):  # of hits that all agree: a normal interval has no width
        return intervals.paired_share(values, pictures)
    found = intervals.mean(100 * np.array(values), pictures)
    # Over a few trials, a normal interval reaches past what a difference of two shares can be.
    return found and found._replace(low=max(found.low, -100), high=min(found.high, 100))


def _difference(first: str, second: str, of: Callable[[Trial], dict[str, float]]) -> Callable[[Trial], float | None]:
    return lambda trial: of(trial)[first] - of(trial)[second] if second in of(trial) else None


def _lead(test: str, other: str, lead: Estimate | None) -> list[str]:
    if lead is None:
        return []
    verdict = "cannot be told from"
    if lead.low > 0 or lead.high < 0:
        verdict = "beats" if lead.value > 0 else "loses to"
    return [f"By {test} it {verdict} {other}: {lead.value:+.1f} points ({lead.low:+.1f} to {lead.high:+.1f})."]
