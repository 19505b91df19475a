"""The front of any model. It checks questions and answers, and writes the edits into each explanation."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from cachetools import LRUCache
from more_itertools import chunked
from numpy.typing import ArrayLike, NDArray

from captioning.core.answers import answer_alone
from captioning.core.errors import InputError
from captioning.core.events import Progress
from captioning.core.explanation import Explanation, Rival
from captioning.core.grid import Array
from captioning.core.limits import MAX_BEAM, MAX_CAPTION_CHARACTERS, MAX_CAPTION_WORDS, MAX_MAP_CELLS
from captioning.core.occlusion import PIXEL_OCCLUSION, covered, occlusion_cells, with_cells
from captioning.core.pictures import Picture, PictureSource
from captioning.core.prior import GREY
from captioning.core.protocol import ABILITIES, KINDS_OF_INPUT, Model, ModelInfo, Perturbation, Query
from captioning.core.tokens import tokenize

BATCH = 8
_OCCLUSIONS_KEPT = 16

MAP_REPLACED = "The changed map was replaced."
MAP_EMPTIED = "The changed map was emptied."

_ROUNDING = 1e-3  # how far a value saved in half precision or as short text may stray
_MAP_FIELDS = {1: "spatial", 2: "changed"}
_Shape = Sequence[int | str]  # a name stands for an axis of any length


class Captioner:
    """Any number of threads can share one."""

    def __init__(self, model: Model, source: str = "", *, occludes: bool = False) -> None:
        """If it `occludes`, pixel occlusion is its default map."""
        self.model = model
        self.source = source  # what `load` was given, where it was loaded
        self.name = model.info.name
        self._occludes = occludes
        self._occlusions: LRUCache[str, Array] = LRUCache(_OCCLUSIONS_KEPT)
        self._lock = threading.Lock()
        if occludes:
            self.require_map(PIXEL_OCCLUSION)

    @property
    def info(self) -> ModelInfo:
        own = self.model.info
        if not self._occludes:
            return own
        return replace(
            own,
            fingerprint=f"{own.fingerprint}+{PIXEL_OCCLUSION}",
            accepts=self.abilities(),
            maps=(PIXEL_OCCLUSION, *own.maps),
            is_slow=True,
            settings={**own.settings, "map": PIXEL_OCCLUSION},
        )

    @property
    def maps(self) -> tuple[str, ...]:
        """The methods that can be asked for by name."""
        for_any_model = [PIXEL_OCCLUSION] if "caption" in self.model.info.accepts else []
        return tuple(dict.fromkeys([*self.info.maps, *for_any_model]))

    def require_map(self, name: str) -> None:
        """What follows a colon, as in "attention:10-19", is a setting for the model to read."""
        if name == PIXEL_OCCLUSION and "caption" not in self.model.info.accepts:
            raise InputError(f"{self.name} cannot {ABILITIES['caption']}, which {PIXEL_OCCLUSION} needs.")
        own = (offered.partition(":")[0] for offered in self.model.info.maps)
        if name != PIXEL_OCCLUSION and name.partition(":")[0] not in own:
            choice = f"Choose from: {', '.join(self.maps)}." if self.maps else "It has no choice of maps."
            raise InputError(f"{self.name} has no map {name[:40]!r}. {choice}")

    def abilities(self, map: str = "") -> frozenset[str]:
        """Under that map method. Covering pixels hides cells from any model, but no map of its own can be edited."""
        own = frozenset(self.model.info.accepts)
        return own - {"changed", "perturb"} | {"hidden"} if self._is_occlusion(map) else own

    def accepts(self, *abilities: str) -> bool:
        return self.abilities().issuperset(abilities)

    def _is_occlusion(self, map: str) -> bool:
        return map == PIXEL_OCCLUSION or (self._occludes and not map)

    def require_pictures(self, count: int, given: str) -> None:
        if not self.info.reads(count):
            found = KINDS_OF_INPUT.get(count, f"{count} pictures")
            raise InputError(f"{self.name} reads {KINDS_OF_INPUT[self.info.pictures]}, but {given} holds {found}.")

    def run(self, queries: Sequence[Query]) -> list[Explanation]:
        queries = [self._accepted(query) for query in queries]
        asked = [covered(query) if self._is_occlusion(query.map) else query for query in queries]
        explanations = []
        for query, as_asked, explanation in zip(queries, asked, self._answers(asked), strict=True):
            if self._is_occlusion(query.map) and query.needs_map and explanation.words:
                mapped = with_cells(explanation, self._occlusion(as_asked, explanation))
                explanation = checked_answer(mapped, len(query.pictures))
            hidden = query.hidden if query.hidden is not None and query.hidden.any() else None
            explanations.append(replace(explanation, edits=edits_in(query), hidden=hidden))
        return explanations

    def _answers(self, queries: Sequence[Query]) -> list[Explanation]:
        answers = list(self.model.run(queries)) if queries else []
        if len(answers) != len(queries) or not all(isinstance(answer, Explanation) for answer in answers):
            raise InputError(f"{self.name}: run must return one Explanation for each query.")
        explanations = []
        for answer, query in zip(answers, queries, strict=True):
            try:
                explanation = checked_answer(answer, len(query.pictures))
            except InputError as error:
                raise InputError(f"{self.name} gave an answer that cannot be used: {error}") from None
            explanations.append(replace(_answer_to(query, explanation), model=self.name))
        return explanations

    def _occlusion(self, query: Query, explanation: Explanation) -> Array:
        """Remembered, since a page asks about one answer several times."""
        key = repr(([picture.key() for picture in query.pictures], explanation.words, dict(query.concepts)))
        with self._lock:
            cells = self._occlusions.get(key)
        if cells is None:
            forced = forcing(query, explanation)
            cells = occlusion_cells(forced, len(explanation.words), lambda trial: self._answers([trial])[0])
        with self._lock:
            return self._occlusions.setdefault(key, cells)

    def explain(
        self,
        *pictures: Any,
        beam: int | None = None,
        caption: str | None = None,
        prefix: str | None = None,
        changed: ArrayLike | None = None,
        perturb: Perturbation | None = None,
        concepts: Mapping[str, float] | None = None,
        hidden: ArrayLike | None = None,
        maps: Sequence[str] = (),
        prior: bool = False,
    ) -> Explanation:
        """Caption a photo, or a before and an after picture: paths, PIL images or NumPy arrays.

        `caption` forces the whole caption and `prefix` its start. `changed` replaces a pair's changed maps, and
        `perturb` then adds noise to them. `concepts` overwrites detected concepts, by name. `hidden` is true for
        the cells that the model must not use. `info.accepts` says which of these the model takes.

        `maps` names some of the model's. Each is then in the explanation's `maps`, and the first is its main one.
        `prior` adds each word's probability without the picture.
        """
        if prior and not self.accepts("caption"):
            raise InputError(f"{self.name} cannot {ABILITIES['caption']}, so it has no prior.")
        query = checked_query(
            self._pictures_in(pictures[0]) if len(pictures) == 1 else pictures,
            beam=beam,
            caption=caption,
            prefix=prefix,
            changed=changed,
            perturb=perturb,
            concepts=concepts,
            hidden=hidden,
        )
        names = [maps] if isinstance(maps, str) else list(maps)
        explanation = self._with_named_maps(query, names) if names else self.explain_queries([query])[0]
        return self.with_priors([explanation], len(query.pictures))[0] if prior else explanation

    def with_priors(
        self, explanations: Sequence[Explanation], pictures: int, progress: Progress | None = None
    ) -> list[Explanation]:
        """Of its own answers. One stays as it is if the model takes no forced caption, or gives no probabilities."""
        blind = Query((GREY,) * pictures, progress=progress or Progress())
        asked = [
            each for each in explanations if self.accepts("caption") and each.words and each.probabilities is not None
        ]
        answers = self.run([forcing(blind, explanation) for explanation in asked])
        priors = {
            explanation: answer.probabilities
            for explanation, answer in zip(asked, answers, strict=True)
            if len(answer.words) == len(explanation.words)
        }
        return [replace(each, prior=priors[each]) if each in priors else each for each in explanations]

    def _with_named_maps(self, query: Query, names: Sequence[str]) -> Explanation:
        answers = self.explain_queries([replace(query, map=name) for name in names])
        named = {
            name: next(iter(explanation.maps.values()))
            for name, explanation in zip(names, answers, strict=True)
            if explanation.maps
        }
        return replace(answers[0], named_maps=named)

    def explain_many(self, inputs: Iterable[Any], *, beam: int | None = None) -> Iterator[Explanation]:
        """`explain` for each photo or each (before, after), in order and in batches."""
        for batch in chunked(inputs, BATCH):
            yield from self.explain_queries([checked_query(self._pictures_in(one), beam=beam) for one in batch])

    def explain_queries(self, queries: Sequence[Query]) -> list[Explanation]:
        """`run`, where each explanation also keeps its pictures, so that it can be drawn."""
        return [
            replace(explanation, pictures=tuple(picture.kept() for picture in query.pictures))
            for explanation, query in zip(self.run(queries), queries, strict=True)
        ]

    def _pictures_in(self, given: Any) -> Sequence[PictureSource]:
        """One input: a picture, or a pair as a tuple, a list or an array of two."""
        is_stacked_pair = self.info.reads(2) and isinstance(given, np.ndarray) and given.shape[:1] == (2,)
        return list(given) if isinstance(given, tuple | list) or is_stacked_pair else [given]

    def _accepted(self, query: Query) -> Query:
        self.require_pictures(len(query.pictures), "the call")
        if query.map:
            self.require_map(query.map)
        for ability in query.needs():
            if ability not in self.abilities(query.map):
                raise InputError(f"{self.name} cannot {ABILITIES[ability]}.")
        return query if query.beam else replace(query, beam=self.model.info.beam)

    def __repr__(self) -> str:
        accepts = ", ".join(ability for ability in ABILITIES if self.accepts(ability)) or "no edits"
        reads = " and ".join(kind for count, kind in KINDS_OF_INPUT.items() if self.info.reads(count))
        return f"<{type(self).__name__} {self.name}: reads {reads}; accepts {accepts}>"


# The caller's what-ifs: checked on their way into a query, and put into words for its explanation


def checked_query(
    pictures: Iterable[PictureSource | Picture],
    *,
    beam: int | None = None,
    caption: str | None = None,
    prefix: str | None = None,
    changed: ArrayLike | None = None,
    perturb: Perturbation | None = None,
    concepts: Mapping[str, float] | None = None,
    hidden: ArrayLike | None = None,
    map: str = "",
) -> Query:
    if caption is not None and prefix is not None:
        raise InputError("Give a whole caption or a prefix, not both.")
    words = _forced_words(caption or "")
    if caption is not None and not words:
        raise InputError("The caption has no words.")
    hidden_cells = None if hidden is None else _callers_map(hidden, "hidden") > 0.5
    return Query(
        tuple(Picture.of(picture) for picture in pictures),
        beam=0 if beam is None else checked_beam(beam),
        caption=words,
        prefix=_forced_words(prefix or ""),
        changed=None if changed is None else _callers_map(changed, "changed"),
        perturb=perturb,
        concepts=_concept_values(concepts or {}),
        hidden=hidden_cells,
        map=map,
        typed=caption or prefix or "",
    )


def _answer_to(query: Query, explanation: Explanation) -> Explanation:
    """A caption that was forced is all answer, though a model may still give it back in pieces."""
    if query.caption and len(explanation.words) <= len(query.caption):
        return replace(explanation, raw=None)
    return answer_alone(explanation)


def forcing(query: Query, explanation: Explanation) -> Query:
    """The query with an answer forced, so that the same words' probabilities can be read again."""
    return replace(query, caption=explanation.words, prefix=(), typed=explanation.caption, needs_map=False)


def checked_beam(beam: int) -> int:
    if not isinstance(beam, int | np.integer) or not 1 <= beam <= MAX_BEAM:
        raise InputError(f"beam is a whole number from 1 to {MAX_BEAM}, not {beam!r}.")
    return int(beam)


def edits_in(query: Query) -> tuple[str, ...]:
    """A sentence for each thing that the query forces, paints, hides or perturbs."""
    edits = []
    if query.changed is not None:
        edits.append(MAP_REPLACED if query.changed.any() else MAP_EMPTIED)
    if noise := query.perturb:
        edits.append(f"Noise was added to the map (γ {noise.gamma:g}, c {noise.c:g}, seed {noise.seed}).")
    if query.hidden is not None and query.hidden.any():
        edits.append(f"{query.hidden.sum()} of {query.hidden.size} cells were hidden.")
    for name, value in query.concepts.items():
        edits.append(f"The concept “{name}” was set to {value:g}.")
    if query.caption:
        edits.append("The whole caption was forced.")
    if query.prefix:
        edits.append(f"The start “{' '.join(query.prefix)}” was forced.")
    return tuple(edits)


def _forced_words(text: str) -> tuple[str, ...]:
    if len(text) > MAX_CAPTION_CHARACTERS or len(words := tokenize(text)) > MAX_CAPTION_WORDS:
        raise InputError(f"A caption may have {MAX_CAPTION_WORDS} words and {MAX_CAPTION_CHARACTERS} characters.")
    return tuple(words)


def _callers_map(values: ArrayLike, name: str) -> Array:
    """A copy of the caller's map. Only the model can tell whether its shape is right."""
    try:
        array = np.array(values, np.float32)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be an array of numbers, shaped like the model's map.") from None
    if not ((array >= 0) & (array <= 1)).all():
        raise InputError(f"{name} must hold values from 0 to 1.")
    return array


def _concept_values(concepts: Mapping[str, float]) -> dict[str, float]:
    values: dict[str, float] = {}
    for name, value in concepts.items():
        word = str(name).strip().lower()
        if not isinstance(value, Real) or not 0 <= float(value) <= 1:
            raise InputError(f"The concept {word[:40]!r} needs a value from 0 to 1, not {value!r}.")
        values[word] = float(value)
    return values


# What a model or a predictions file gives: checked, so that all later code can trust an explanation's shapes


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
        "prior": [count],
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
        array = np.asarray(_off_the_device(values), np.float32)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name} must be numbers of shape {wanted}, in rows of equal length.") from None
    fits = array.ndim == len(shape) and all(
        found > 0 if isinstance(length, str) else found == length
        for found, length in zip(array.shape, shape, strict=True)
    )
    if not fits:
        first_axis = "before and after" if name == "changed" else "one for each word"
        hint = f" The first axis is {first_axis}." if name in ("probabilities", "prior", "spatial", "changed") else ""
        raise InputError(f"{name} has shape {list(array.shape)}, not {wanted}.{hint}")
    if array.ndim == 3 and array[0].size > MAX_MAP_CELLS:
        raise InputError(f"{name} has {array[0].size:,} cells in a map. The limit is {MAX_MAP_CELLS:,}.")
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds a value that is missing or not finite.")
    return array


def _off_the_device(values: Any) -> Any:
    """A tensor, or a list of them, may have a gradient, lie on a GPU, or be of a type that NumPy lacks."""
    if isinstance(values, list | tuple) and values and hasattr(values[0], "detach"):
        return list(map(_off_the_device, values))
    return values.detach().cpu().float().numpy() if hasattr(values, "detach") else values


def _shares(array: Array, name: str) -> Array:
    lowest, highest = array.min(initial=0), array.max(initial=1)
    if lowest < -_ROUNDING or highest > 1 + _ROUNDING:
        hint = (
            " For log probabilities, take their exponent." if name in ("probabilities", "prior") and lowest < 0 else ""
        )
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
