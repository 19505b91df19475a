"""A question about one photo or pair: what the page sends, the pictures that it names, and each model's answer.

A request names things that the app offers. It never holds a server's path or code.
"""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from random import Random
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from captioning.core.captioner import MAP_EMPTIED, Captioner, checked_query, edits_in
from captioning.core.case import Case
from captioning.core.errors import InputError, counted
from captioning.core.events import Progress
from captioning.core.example import Example
from captioning.core.explanation import Explanation
from captioning.core.grid import Array, Grid, grid_of, regridded
from captioning.core.pictures import Picture
from captioning.core.protocol import ABILITIES, Perturbation, Query
from captioning.core.scenes import REVERSED, Change
from captioning.core.shipped import (
    AUTOMATIC,
    FOR_PHOTO_PAIRS,
    FOR_PHOTOS,
    FOR_SCENE_PAIRS,
    TITLES,
    with_companions,
)
from captioning.data.scenes.language import describe
from captioning.figures.views import FINEST_SHOWN, TRUE_MAP_PUT_IN
from captioning.judges import judge_for
from captioning.judges.pointing import true_map
from captioning.models.choice import suited_to
from captioning.runs.faithfulness import DRAWS
from captioning.runs.inference import beam_of
from captioning.runs.judging import with_answers
from captioning.runs.notes import Notes
from captioning.runs.schema import weights_of
from captioning.server.examples import bundled_examples, stored_models
from captioning.server.registry import Registry
from captioning.server.uploads import uploaded

PICTURE_SIDE = 800

MOST_MODELS = 4  # in one request

Share = Annotated[float, Field(ge=0, le=1)]
MapName = Annotated[str, Field(max_length=64)]
Side = Annotated[int, Field(ge=1, le=FINEST_SHOWN)]


class SceneRequest(BaseModel):
    seed: int = 0
    kind: str = "move"
    thing: int = 0
    turn: float = 8
    tilt: float = 0


class Subject(BaseModel):
    """One of: uploads, a scene to render, a case of a run, or an example."""

    uploads: list[str] | None = None
    scene: SceneRequest | None = None
    run: str | None = None
    case: str = ""
    example: str = ""
    swapped: bool = False


class WhatIf(BaseModel):
    """Cells are numbered row by row on the brush's `grid`, through before and then through after."""

    grid: tuple[Side, Side] | None = None  # the model's own if not given
    base: Literal["own", "true", "empty"] = "own"  # the changed map that is painted on
    paint: dict[int, Share] = {}
    hidden: list[int] = []
    concepts: dict[str, float] = {}
    caption: str | None = None
    prefix: str | None = None


class Noise(BaseModel):
    gamma: float = Perturbation.gamma
    c: float = Perturbation.c
    seed: int = 0
    draws: int = DRAWS

    def perturbation(self) -> Perturbation:
        return Perturbation(self.gamma, self.c, self.seed)


class WithNotes(BaseModel):
    notes: Notes = {}  # those in the browser; only a public host reads them


class CaseRequest(WithNotes):
    subject: Subject
    models: list[str] = []
    beam: int | None = None
    map: MapName = ""  # the map method, for the models that have a choice
    what_if: WhatIf = Field(WhatIf(), alias="whatIf")
    noise: Noise = Noise()
    pictures: bool = False  # whether the reply should hold them


def subject_of(registry: Registry, request: CaseRequest) -> Case:
    """Only a run's case comes with records."""
    subject = request.subject
    if subject.run is not None:
        run = registry.run(subject.run)
        names = [name for name in request.models if name in run.models]
        return run.case(run.slices.number_of(subject.case), names, registry.notes(run, request.notes))

    if subject.uploads is not None:
        if len(subject.uploads) not in (1, 2):
            raise InputError("Give one photo, or a before and an after picture.")
        case = Case.of([Picture.of(uploaded(path)) for path in subject.uploads])
    elif subject.scene is not None:
        from captioning.runs.playground import SceneSpec, build  # numba is slow to import

        case = build(SceneSpec(**subject.scene.model_dump()))
    elif subject.example in bundled_examples():
        example = bundled_examples()[subject.example].example
        case = Case(example, tuple(map(Picture.of, example.pictures)))
    else:
        raise InputError(f"There is no example {subject.example[:40]!r}.")
    return Case(_swapped(case.example), case.pictures[::-1]) if subject.swapped else case


def _swapped(example: Example) -> Example:
    pictures = example.pictures[::-1]
    if not (truth := example.truth):
        return Example(example.id, pictures)
    kind = REVERSED.get(truth.kind, truth.kind)
    truth = Change(kind, truth.after, truth.before, truth.camera_after, truth.camera_before)
    captions = tuple(describe(truth, Random(0), 1))
    return Example(example.id, pictures, captions, change=kind, boxes=truth.boxes(), truth=truth)


def named_models(wanted: Sequence[str], suited: Callable[[], str]) -> list[str]:
    """`AUTOMATIC` stands for the model that suits the pictures, and after the first place for its companion."""
    first = suited() if wanted[0] == AUTOMATIC else wanted[0]

    def companion() -> str:
        return with_companions(first)[-1] if first in TITLES else suited()  # a user's own model has none

    others = [companion() if name == AUTOMATIC else name for name in wanted[1:]]
    return list(dict.fromkeys([first, *others]))


def models_asked(registry: Registry, request: CaseRequest) -> list[Captioner]:
    """Those that may be needed for an answer, so that the request can wait for them before it takes a thread."""
    subject = request.subject
    if subject.run is not None:
        run, models = registry.run(subject.run), []
        for name in [name for name in request.models if name in run.models] or run.models:
            with suppress(InputError):  # its stored answer may be all that is wanted
                models.append(registry.model_of_run(run, name))
        return models

    names = request.models[:MOST_MODELS] or [AUTOMATIC]
    if AUTOMATIC in names:
        names = [*names, *_likely_choices(subject)]
    return [registry.model(name) for name in names if name in registry.pictures_of]


def _likely_choices(subject: Subject) -> Sequence[str]:
    if subject.uploads is not None:
        return automatic_choices(len(subject.uploads))
    return FOR_SCENE_PAIRS[:1] if subject.scene else stored_models(subject.example)[:1]


def automatic_choices(pictures: int) -> Sequence[str]:
    """Choosing between the two change models takes both of them."""
    return FOR_PHOTOS[:1] if pictures == 1 else (FOR_SCENE_PAIRS[0], FOR_PHOTO_PAIRS[0])


class Question:
    """A case of a run has one source: whatever is not edited is read from its stored records, under its beam."""

    def __init__(self, registry: Registry, request: CaseRequest, progress: Progress) -> None:
        self._registry = registry
        self._what_if = request.what_if
        self._map = request.map
        self._run = None if request.subject.run is None else registry.run(request.subject.run)
        self.case = subject_of(registry, request)
        self._own = dict(self.case.records)
        self._unedited = replace(checked_query(self.case.pictures, beam=request.beam), progress=progress)
        if not self._run:
            self.case = self._with_models(request.models[:MOST_MODELS] or [AUTOMATIC])
        self.names = list(self.case.records if self._run else self.case.accepts)

    def _with_models(self, wanted: list[str]) -> Case:
        pictures = self.case.pictures
        names = named_models(wanted, lambda: suited_to(pictures, self._registry.model)[0])
        models = {name: self._registry.model(name, len(pictures)) for name in names}
        settings = {name: self._settings_of(model) for name, model in models.items()}
        accepts: dict[str, Collection[str]] = {
            name: model.abilities(settings[name].get("map", "")) for name, model in models.items()
        }
        return replace(self.case, accepts=accepts, settings={"models": settings})

    def _settings_of(self, model: Captioner) -> dict[str, Any]:
        beam = beam_of(model, self._unedited.beam)
        settings = {
            "weights": weights_of(model.info),
            "beam": beam,
            **model.info.settings,
        }
        offered = [name.partition(":")[0] for name in self._registry.maps_of.get(model.name, ())]
        if self._map and self._map.partition(":")[0] in offered:
            settings["map"] = self._map
        return settings

    def model(self, name: str) -> Captioner:
        return self._registry.model_of_run(self._run, name) if self._run else self._registry.model(name)

    def accepts(self, name: str, *abilities: str) -> bool:
        return set(abilities) <= set(self.case.accepts[name])

    def answered(self, perturb: Perturbation | None = None) -> Case:
        records = {name: self._with_prior(name, self.answer(name, perturb)) for name in self.names}
        settings: dict[str, Any] = {"what-if": self._what_if.model_dump(exclude_defaults=True)}
        if perturb:
            settings["perturb"] = asdict(perturb)
        return replace(self.case_with(records), settings=self.case.settings | settings)

    def _with_prior(self, name: str, explanation: Explanation) -> Explanation:
        """A run's own answer stays as it was stored, so that it needs no model."""
        if not self.accepts(name, "caption") or (self._run and not explanation.edits):
            return explanation
        return self.model(name).with_priors([explanation], len(self.case.pictures), self._unedited.progress)[0]

    def case_with(self, answers: dict[str, Explanation]) -> Case:
        return with_answers(self.case, answers, self._run.about.judge if self._run else judge_for())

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
        query = checked_query(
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
        return replace(query, progress=self._unedited.progress)

    def plain_query(self, name: str) -> Query:
        """Without any what-if, for a model that cannot take it."""
        return Query(self.case.pictures, map=self._map_method(name), progress=self._unedited.progress)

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


_BASES = {"own": (), "true": (TRUE_MAP_PUT_IN,), "empty": (MAP_EMPTIED,)}


def painted_map(what_if: WhatIf, own: Array, example: Example) -> Array:
    """The model's own changed maps, the true ones or empty ones; then the strokes."""
    base = own
    if what_if.base == "empty":
        base = np.zeros_like(own)
    elif what_if.base == "true":
        if not example.boxes:
            raise InputError("The true map of these pictures is not known.")
        base = np.stack([true_map(boxes, grid_of(own)) for boxes in example.boxes])
    covered = painted_share(what_if, grid_of(own))
    paint = _on_the_grid(what_if.paint, what_if, 2, grid_of(own))
    return np.clip(base * (1 - covered) + paint, 0, 1)


def painted_share(what_if: WhatIf, grid: Grid) -> Array:
    """How much of each cell the strokes cover."""
    return _on_the_grid(dict.fromkeys(what_if.paint, 1.0), what_if, 2, grid)


def painting_edits(what_if: WhatIf) -> tuple[str, ...]:
    """Sentences on how `painted_map` differs from the model's own."""
    strokes = len(what_if.paint)
    by_hand = (f"The map was edited by hand in {counted(strokes, 'cell')}.",) if strokes else ()
    return (*_BASES[what_if.base], *by_hand)


def hidden_cells(what_if: WhatIf, pictures: int, grid: Grid) -> NDArray[np.bool_]:
    hidden = _on_the_grid(dict.fromkeys(what_if.hidden, 1.0), what_if, pictures, grid) >= 0.5
    return hidden if pictures == 2 else hidden[0]


def _on_the_grid(strokes: dict[int, float], what_if: WhatIf, pictures: int, grid: Grid) -> Array:
    maps = np.zeros((pictures, *(what_if.grid or grid)), np.float32)
    if not all(0 <= cell < maps.size for cell in strokes):
        raise InputError("A stroke lies outside the picture.")
    maps.flat[list(strokes)] = list(strokes.values())
    return regridded(maps, grid)
