"""Puts what the page asks (a subject, models and what-ifs) to each model, as far as that model accepts it."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import Any

from captioning.core.captioner import Captioner
from captioning.core.edits import checked_query, edits_in
from captioning.core.explanation import Explanation
from captioning.core.protocol import ABILITIES, Perturbation, Query
from captioning.core.shipped import AUTOMATIC, TITLES, with_companions
from captioning.figures.cases import Case
from captioning.models.choice import suited_to
from captioning.runs.inference import beam_of
from captioning.server.brush import hidden_cells, painted_map, painted_share, painting_edits
from captioning.server.registry import Registry
from captioning.server.requests import MOST_MODELS, CaseRequest
from captioning.server.subjects import subject_of


def named_models(wanted: Sequence[str], suited: Callable[[], str]) -> list[str]:
    """`AUTOMATIC` stands for the model that suits the pictures, and after the first place for its companion."""
    first = suited() if wanted[0] == AUTOMATIC else wanted[0]

    def companion() -> str:
        return with_companions(first)[-1] if first in TITLES else suited()  # a user's own model has none

    others = [companion() if name == AUTOMATIC else name for name in wanted[1:]]
    return list(dict.fromkeys([first, *others]))


class Question:
    """A case of a run has one source: whatever is not edited is read from its stored records, under its beam."""

    def __init__(self, registry: Registry, request: CaseRequest) -> None:
        self._registry = registry
        self._what_if = request.what_if
        self._map = request.map
        self._run = None if request.subject.run is None else registry.run(request.subject.run)
        self.case = subject_of(registry, request)
        self._own = dict(self.case.records)
        self._unedited = checked_query(self.case.pictures, beam=request.beam)
        if not self._run:
            self.case = self._with_models(request.models[:MOST_MODELS] or [AUTOMATIC])
        self.names = list(self.case.records if self._run else self.case.accepts)

    def _with_models(self, wanted: list[str]) -> Case:
        pictures = self.case.pictures
        names = named_models(wanted, lambda: suited_to(pictures, self._registry.model)[0])
        models = {name: self._registry.model(name, len(pictures)) for name in names}
        settings = {name: self._settings_of(model) for name, model in models.items()}
        accepts = {name: model.info.accepts for name, model in models.items()}
        return replace(self.case, accepts=accepts, settings={"models": settings})

    def _settings_of(self, model: Captioner) -> dict[str, Any]:
        beam = beam_of(model, self._unedited.beam)
        settings = {
            "weights": model.info.weights_checksum or model.info.fingerprint,
            "beam": beam,
            **model.info.settings,
        }
        if self._map and model.info.maps:
            settings["map"] = self._map
        return settings

    def model(self, name: str) -> Captioner:
        return self._registry.model_of_run(self._run, name) if self._run else self._registry.model(name)

    def accepts(self, name: str, *abilities: str) -> bool:
        return set(abilities) <= set(self.case.accepts[name])

    def answered(self, perturb: Perturbation | None = None) -> Case:
        records = {name: self.answer(name, perturb) for name in self.names}
        settings: dict[str, Any] = {"what-if": self._what_if.model_dump(exclude_defaults=True)}
        if perturb:
            settings["perturb"] = asdict(perturb)
        return replace(self.case, records=records, settings=self.case.settings | settings)

    def answer(self, name: str, perturb: Perturbation | None = None) -> Explanation:
        """A model that cannot take the edits gives its own answer, with a notice that says so."""
        needed = self.needs(perturb)
        if not needed:
            return self._own_answer(name)
        if lacking := [ability for ability in needed if not self.accepts(name, ability)]:
            own = self._own_answer(name)
            notice = f"{name} cannot {ABILITIES[lacking[0]]}, so this is its own answer."
            return replace(own, notices=(*own.notices, notice))
        query = self.query(name, perturb)
        return self.described(self.model(name).run([query])[0], query)

    def needs(self, perturb: Perturbation | None = None) -> list[str]:
        """The abilities that the what-if takes."""
        what_if = self._what_if
        used = {
            "caption": what_if.caption is not None,
            "prefix": what_if.prefix,
            "changed": painting_edits(what_if),
            "perturb": perturb,
            "concepts": what_if.concepts,
            "hidden": what_if.hidden,
        }
        return [ability for ability, is_used in used.items() if is_used]

    def query(self, name: str, perturb: Perturbation | None = None) -> Query:
        what_if = self._what_if
        changed = hidden = None
        # A model reads a stored case through the stored map, so that only the edit differs from what is shown.
        reads_stored_map = self._run is not None and self.accepts(name, "changed") and not what_if.hidden
        if (painting_edits(what_if) or reads_stored_map) and (own := self._own_answer(name).changed) is not None:
            changed = painted_map(what_if, own, self.case.example)
        if what_if.hidden and (grid := self._own_answer(name).grid):
            hidden = hidden_cells(what_if, len(self.case.pictures), grid)
        return checked_query(
            self.case.pictures,
            beam=self._beam(name),
            caption=what_if.caption,
            prefix=what_if.prefix,
            changed=changed,
            perturb=perturb,
            concepts=self._concepts_for(name),
            hidden=hidden,
            map=self._map_method(name),
        )

    def switched(self) -> dict[str, float]:
        name = next((name for name in self.names if self.accepts(name, "concepts")), None)
        return self._concepts_for(name) if name else {}

    def _concepts_for(self, name: str) -> dict[str, float]:
        """Under the model's own names. Of two words for one concept, such as "dog" and "Dogs", the later stands."""
        if not self._what_if.concepts:
            return {}
        concept_of = {word: concept for concept, words in self.model(name).info.concepts.items() for word in words}
        typed = {word.strip().lower(): value for word, value in self._what_if.concepts.items()}
        return {concept_of.get(word, word): value for word, value in typed.items()}

    def described(self, explanation: Explanation, query: Query) -> Explanation:
        """The query only holds the finished map. The page knows how it was made."""
        edits = (*painting_edits(self._what_if), *edits_in(replace(query, changed=None)))
        painted = (
            painted_share(self._what_if, explanation.grid) > 0 if self._what_if.paint and explanation.grid else None
        )
        return replace(explanation, edits=edits, painted=painted)

    def _own_answer(self, name: str) -> Explanation:
        if name not in self._own:
            query = replace(self._unedited, beam=self._beam(name), map=self._map_method(name))
            (self._own[name],) = self.model(name).run([query])
        return self._own[name]

    def _map_method(self, name: str) -> str:
        return str(self.case.settings["models"][name].get("map", ""))

    def _beam(self, name: str) -> int:
        return int(self.case.settings["models"][name]["beam"])
