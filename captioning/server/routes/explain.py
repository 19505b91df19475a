"""What the page can ask about one photo or pair: its captions, what-ifs, noise, tests of its maps, and its figure."""

from dataclasses import replace

from fastapi import APIRouter
from pydantic import Field
from typing_extensions import TypedDict

from captioning.core.captioner import Captioner
from captioning.core.case import Case
from captioning.core.errors import InputError
from captioning.core.occlusion import PIXEL_OCCLUSION
from captioning.core.shipped import AUTOMATIC, title_of
from captioning.figures.options import FigureOptions
from captioning.figures.viewer import CaseView, RecordView, case_view, record_view
from captioning.runs.faithfulness import DeletionCurves, can_delete, count_flips, curve_summary, deletion_curves
from captioning.runs.judging import with_answers
from captioning.runs.schema import weights_of
from captioning.server.downloads import Download, exported
from captioning.server.examples import bundled_examples, stored_answer, stored_models
from captioning.server.questions import (
    PICTURE_SIDE,
    CaseRequest,
    MapName,
    Question,
    Subject,
    WhatIf,
    models_asked,
    named_models,
    subject_of,
)
from captioning.server.queues import CurrentJob, queued
from captioning.server.registry import Registry, is_loaded

router = APIRouter()


_MOST_MAPS = 8


def cached_answer(registry: Registry, request: CaseRequest) -> Case | None:
    """None unless the stored answers are to this very question."""
    example_id = request.subject.example
    suited = stored_models(example_id)
    is_plain = request.subject == Subject(example=example_id) and request.what_if == WhatIf()
    if not (suited and is_plain and example_id in bundled_examples()):
        return None
    names = named_models(request.models or [AUTOMATIC], lambda: suited[0])
    if not set(names) <= set(suited):
        return None

    models = {name: registry.model(name) for name in names}
    if any(request.beam not in (None, model.info.beam) for model in models.values()):
        return None
    records = {name: explanation for name, model in models.items() if (explanation := stored_answer(example_id, model))}
    if len(records) < len(models):
        return None
    accepts = {name: model.info.accepts for name, model in models.items()}
    settings = {name: {"weights": weights_of(model.info), "beam": model.info.beam} for name, model in models.items()}
    case = with_answers(subject_of(registry, request), records)
    return replace(case, accepts=accepts, settings={"models": settings})


def _cached_while_loading(registry: Registry, request: CaseRequest) -> Case | None:
    """An example need not wait for a backbone that is on its way, or that could not be downloaded."""
    if not request.subject.example or all(map(is_loaded, models_asked(registry, request))):
        return None
    return cached_answer(registry, request)


def _models_unless_cached(registry: Registry, request: CaseRequest) -> list[Captioner]:
    return [] if _cached_while_loading(registry, request) else models_asked(registry, request)


class Explained(CaseView):
    switched: dict[str, float]  # the what-if's concepts, under the model's own names
    isCached: bool  # stored answers, as a backbone is not yet there


@router.post("/explain")
@queued("models", needs=_models_unless_cached)
def explain(request: CaseRequest, job: CurrentJob) -> Explained:
    side = PICTURE_SIDE if request.pictures else None
    if cached := _cached_while_loading(job.registry, request):
        return Explained(**case_view(cached, side), switched={}, isCached=True)
    question = Question(job.registry, request, job.progress)
    return Explained(**case_view(question.answered(), side), switched=question.switched(), isCached=False)


class Noisy(TypedDict):
    record: RecordView  # under the first draw
    draws: int
    flips: int  # draws whose caption says something else
    rewordings: int


class NoiseReply(TypedDict):
    records: list[Noisy | None]  # None for a model that takes no noise


@router.post("/noise")
@queued("models", needs=models_asked)
def noise(request: CaseRequest, job: CurrentJob) -> NoiseReply:
    """For each model that takes noise: one perturbed record, and how many draws change its caption."""
    question = Question(job.registry, request, job.progress)
    perturbation = request.noise.perturbation()
    records: list[Noisy | None] = []
    for name in question.names:
        if not question.accepts(name, *question.needs(perturbation)):
            records.append(None)
            continue
        query = question.query(name, perturbation)
        flips = count_flips(question.model(name), query, request.noise.draws)
        case = question.case_with({name: question.described(flips.first, query)})
        noisy = Noisy(
            record=record_view(case, name),
            draws=request.noise.draws,
            flips=flips.meaning,
            rewordings=flips.wording,
        )
        records.append(noisy)
    return NoiseReply(records=records)


class MapTest(TypedDict):
    curves: dict[str, DeletionCurves | str]  # by the model's title; a text says why there are none


@router.post("/deletion_test")
@queued("models", needs=models_asked)
def deletion_test(request: CaseRequest, job: CurrentJob) -> MapTest:
    question = Question(job.registry, request, job.progress)
    curves: dict[str, DeletionCurves | str] = {}
    for name, explanation in question.answered().records.items():
        if question.accepts(name, "caption") and can_delete(
            model := question.model(name), explanation, question.plain_query(name).map
        ):
            # A model that could not take the what-if gave its own answer, which is then the one to test.
            query = question.query(name) if explanation.edits else question.plain_query(name)
            found = curve_summary([deletion_curves(model, query, explanation)])
            curves[title_of(name)] = found or "the caption names nothing, so there is no map to test."
        else:
            curves[title_of(name)] = "it cannot be asked again with cells deleted, so its map cannot be tested."
    return MapTest(curves=curves)


class NamedMapsRequest(CaseRequest):
    model: str  # one of those that are shown
    names: list[MapName] = Field(max_length=_MOST_MAPS)


class NamedMaps(TypedDict):
    records: dict[str, RecordView]  # one caption, under each map method that was asked for


@router.post("/named_maps")
@queued("models", needs=models_asked)
def named_maps(request: NamedMapsRequest, job: CurrentJob) -> NamedMaps:
    question = Question(job.registry, request, job.progress)
    name = request.model
    if name not in question.names:
        raise InputError(f"{name[:40]!r} is not among the models that are shown.")
    query = question.query(name) if question.accepts(name, *question.needs()) else question.plain_query(name)
    records = {}
    for method in request.names:
        if method == PIXEL_OCCLUSION and method not in job.registry.maps_of.get(name, ()):
            raise InputError(f"{method} is not offered for {name}.")
        # Hidden cells lie on the grid of the map that is shown, and are hidden in its way.
        if query.hidden is not None and (method == PIXEL_OCCLUSION) != (query.map == PIXEL_OCCLUSION):
            continue
        (explanation,) = question.model(name).run([replace(query, map=method)])
        records[method] = record_view(question.case_with({name: explanation}), name)
    return NamedMaps(records=records)


class FigureRequest(CaseRequest):
    format: str
    is_cached: bool = Field(False, alias="isCached")  # whether the page shows an example's stored answers
    is_checked: bool = Field(False, alias="isChecked")  # and whether it shows a check against the picture
    look: FigureOptions = FigureOptions()

    @property
    def is_noisy(self) -> bool:
        return self.look.view in ("perturbed", "difference")


def _models_for_figure(registry: Registry, request: FigureRequest) -> list[Captioner]:
    is_stored = request.is_cached or (request.subject.run is not None and request.what_if == WhatIf())
    return [] if is_stored and not request.is_noisy else models_asked(registry, request)


@router.post("/figure")
@queued("models", needs=_models_for_figure)
def figure(request: FigureRequest, job: CurrentJob) -> Download:
    case = cached_answer(job.registry, request) if request.is_cached and not request.is_noisy else None
    if case is None:
        perturbation = request.noise.perturbation() if request.is_noisy else None
        case = Question(job.registry, request, job.progress).answered(perturbation)
    if request.is_checked and not request.is_noisy:
        case = job.registry.checks.checked(case, job.visitor)
    return exported([case], request.format, request.look)
