"""The front of any model. It checks questions and answers, and writes the edits into each explanation."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from captioning.core.answers import checked_answer
from captioning.core.batching import batches
from captioning.core.edits import checked_query, edits_in
from captioning.core.errors import InputError
from captioning.core.explanation import Explanation
from captioning.core.images import PictureSource
from captioning.core.protocol import ABILITIES, KINDS_OF_INPUT, Model, ModelInfo, Perturbation, Query

BATCH = 8


class Captioner:
    """Holds no state of a request, so any number of threads can share one."""

    def __init__(self, model: Model, source: str = "") -> None:
        self.model = model
        self.source = source  # what `load` was given, where it was loaded
        self.name = model.info.name

    @property
    def info(self) -> ModelInfo:
        return self.model.info

    def accepts(self, *abilities: str) -> bool:
        return all(ability in self.info.accepts for ability in abilities)

    def require_pictures(self, count: int, given: str) -> None:
        if not self.info.reads(count):
            found = KINDS_OF_INPUT.get(count, f"{count} pictures")
            raise InputError(f"{self.name} reads {KINDS_OF_INPUT[self.info.pictures]}, but {given} holds {found}.")

    def run(self, queries: Sequence[Query]) -> list[Explanation]:
        queries = [self._accepted(query) for query in queries]
        answers = list(self.model.run(queries)) if queries else []
        if len(answers) != len(queries) or not all(isinstance(answer, Explanation) for answer in answers):
            raise InputError(f"{self.name}: run must return one Explanation for each query.")
        return [self._recorded(answer, query) for answer, query in zip(answers, queries, strict=True)]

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
    ) -> Explanation:
        """Caption a photo, or a before and an after picture: paths, PIL images or NumPy arrays.

        `caption` forces the whole caption and `prefix` its start. `changed` replaces a pair's changed maps, and
        `perturb` then adds noise to them. `concepts` overwrites detected concepts, by name. `hidden` is true for
        the cells that the model must not use. `info.accepts` says which of these the model takes.

        `maps` names some of `info.maps`. Each is then in the explanation's `maps`, and the first is its main one.
        """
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
        if not maps:
            return self.explain_queries([query])[0]
        names = [maps] if isinstance(maps, str) else list(maps)
        answers = self.explain_queries([replace(query, map=name) for name in names])
        named = {
            name: next(iter(explanation.maps.values()))
            for name, explanation in zip(names, answers, strict=True)
            if explanation.maps
        }
        return replace(answers[0], named_maps=named)

    def explain_many(self, inputs: Iterable[Any], *, beam: int | None = None) -> Iterator[Explanation]:
        """`explain` for each photo or each (before, after), in order and in batches."""
        for batch in batches(inputs, BATCH):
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
        for ability in query.needs():
            if not self.accepts(ability):
                raise InputError(f"{self.name} cannot {ABILITIES[ability]}.")
        if query.map:
            self.info.require_map(query.map)
        return query if query.beam else replace(query, beam=self.info.beam)

    def _recorded(self, answer: Explanation, query: Query) -> Explanation:
        try:
            explanation = checked_answer(answer, len(query.pictures))
        except InputError as error:
            raise InputError(f"{self.name} gave an answer that cannot be used: {error}") from None
        hidden = query.hidden if query.hidden is not None and query.hidden.any() else None
        return replace(explanation, model=self.name, edits=edits_in(query), hidden=hidden)

    def __repr__(self) -> str:
        accepts = ", ".join(ability for ability in ABILITIES if self.accepts(ability)) or "no edits"
        reads = " and ".join(kind for count, kind in KINDS_OF_INPUT.items() if self.info.reads(count))
        return f"<{type(self).__name__} {self.name}: reads {reads}; accepts {accepts}>"
