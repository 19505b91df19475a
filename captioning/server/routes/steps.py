"""How it works: a model's intermediate values, made small enough to send. No what-if reaches them."""

from collections.abc import Iterator

import numpy as np
from fastapi import APIRouter
from typing_extensions import TypedDict

from captioning.core.captioner import Captioner
from captioning.core.case import Case
from captioning.core.errors import InputError
from captioning.core.explanation import Explanation
from captioning.core.grid import Array
from captioning.core.protocol import Query
from captioning.core.shipped import AUTOMATIC
from captioning.figures.viewer import DETECTED_CONCEPTS, CaseView, Cells, case_view, highest, rounded
from captioning.models.intermediates import steps_for_pair, steps_for_photo
from captioning.models.neural import Naming, PairSteps, PhotoSteps
from captioning.runs.judging import with_answers
from captioning.server.questions import PICTURE_SIDE, CaseRequest, models_asked, subject_of
from captioning.server.queues import CurrentJob, queued
from captioning.server.registry import Registry

router = APIRouter()


_SHOWN_FEATURES = 64  # of each cell
_SOURCES = 8  # of each cell in Eq. 2; the rest have next to no weight
_COLOUR_CHANNELS = 3
_COLOUR_RANGE = (2, 98)  # percentiles, so that a few odd cells do not wash out the rest


class NamingView(TypedDict):
    side: int
    crop: tuple[float, float, float, float]
    names: list[tuple[str, float]]


class PairStepsView(TypedDict):
    case: CaseView
    width: int  # of a cell's features
    features: list[list[list[float]]]  # the first few, in standard deviations [2, cells, few]
    colours: list[list[tuple[int, int, int]]]  # the three main axes of the features, as RGB [2, cells]
    similarity: list[list[float]]  # [before's cells, after's cells]
    similarityRange: tuple[float, float]
    sources: list[list[list[tuple[int, float]]]]  # Eq. 2's largest weights, each with its cell [2, cells, few]
    subtracted: list[float]  # what plain subtraction leaves of each cell; 1 is as much as of two unrelated cells
    vectors: list[list[float]]  # [3, hidden]
    vectorsOfEmptyMap: list[list[float]]
    namings: list[NamingView] | None
    departures: dict[str, str]


def models_followed(registry: Registry, request: CaseRequest) -> list[Captioner]:
    quick = [name for name in request.models if name not in registry.slow]
    return models_asked(registry, request.model_copy(update={"models": quick}))


@router.post("/pair_steps")
@queued("models", needs=models_followed)
def pair_steps(request: CaseRequest, job: CurrentJob) -> PairStepsView:
    case = bare_case(job.registry, request, pictures=2)
    models = models_in_turn(job.registry, request, case)
    model, steps = next((model, steps) for model in models if (steps := steps_for_pair(model, *case.pictures)))
    (explanation,) = model.run([Query(case.pictures)])
    return pair_steps_view(view_of_answer(case, model, explanation), steps)


def pair_steps_view(case: CaseView, steps: PairSteps) -> PairStepsView:
    features, similarity = steps.features, steps.similarity
    standardized = (features - features.mean()) / (features.std() or 1)
    return PairStepsView(
        case=case,
        width=features.shape[-1],
        features=rounded(standardized[..., :_SHOWN_FEATURES], digits=1),
        colours=_as_colours(features),
        similarity=rounded(similarity, digits=2),
        similarityRange=(0, 1) if steps.is_cosine else (rounded(similarity.min(), 2), rounded(similarity.max(), 2)),
        sources=[[_largest_weights(weights) for weights in of_a_picture] for of_a_picture in steps.selection],
        subtracted=rounded(subtracted(features), digits=2),
        vectors=rounded(steps.vectors, digits=2),
        vectorsOfEmptyMap=rounded(steps.vectors_of_empty_map, digits=2),
        namings=None if steps.namings is None else list(map(_naming_view, steps.namings)),
        departures={str(step): sentence for step, sentence in steps.departures.items()},
    )


def _naming_view(naming: Naming) -> NamingView:
    return NamingView(
        side=naming.side, crop=naming.crop, names=[(name, round(chance, 4)) for name, chance in naming.names]
    )


def subtracted(features: Array) -> Array:
    """[cells]: the length of before − after, over its mean for any cell of before and any cell of after."""
    before, after = features
    lengths = np.stack([np.linalg.norm(cell - after, axis=-1) for cell in before])  # [before's cells, after's cells]
    relative: Array = lengths.diagonal() / (lengths.mean() or 1)
    return relative


def _largest_weights(weights: Array) -> list[tuple[int, float]]:
    return [(cell, rounded(weights[cell], digits=3)) for cell in highest(weights, _SOURCES)]


def _as_colours(features: Array) -> list[list[tuple[int, int, int]]]:
    """Both pictures share the axes, so that like cells get like colours."""
    centred = features - features.mean((0, 1))
    _, _, axes = np.linalg.svd(centred.reshape(-1, centred.shape[-1]), full_matrices=False)
    along_axes = centred @ axes[:_COLOUR_CHANNELS].T
    low, high = np.percentile(along_axes, _COLOUR_RANGE, axis=(0, 1))
    shares = np.clip((along_axes - low) / np.where(high > low, high - low, 1), 0, 1)
    colours: list[list[tuple[int, int, int]]] = (255 * shares).round().astype(int).tolist()
    return colours


class PhotoStepsView(TypedDict):
    case: CaseView
    concepts: int  # that the detector knows
    conceptMaps: Cells  # of the record's `detected`, in even shares
    departures: dict[str, str]


@router.post("/photo_steps")
@queued("models", needs=models_followed)
def photo_steps(request: CaseRequest, job: CurrentJob) -> PhotoStepsView:
    case = bare_case(job.registry, request, pictures=1)
    models = models_in_turn(job.registry, request, case)
    model, steps = next((model, steps) for model in models if (steps := steps_for_photo(model, *case.pictures)))
    explanation = model.explain(case.pictures, beam=request.beam)
    return photo_steps_view(view_of_answer(case, model, explanation), explanation, steps)


def photo_steps_view(case: CaseView, explanation: Explanation, steps: PhotoSteps) -> PhotoStepsView:
    assert explanation.detected is not None
    maps = steps.concept_maps[highest(explanation.detected, DETECTED_CONCEPTS)]
    return PhotoStepsView(
        case=case,
        concepts=len(explanation.detected),
        conceptMaps=rounded(maps * maps.shape[-1], digits=2),
        departures={str(step): sentence for step, sentence in steps.departures.items()},
    )


def bare_case(registry: Registry, request: CaseRequest, pictures: int) -> Case:
    subject = subject_of(registry, request)
    if len(subject.pictures) != pictures:
        raise InputError("These steps need " + ("a pair of pictures." if pictures == 2 else "a single photo."))
    return Case(subject.example, subject.pictures)


def models_in_turn(registry: Registry, request: CaseRequest, case: Case) -> Iterator[Captioner]:
    """The visitor's models, and last the one of ours that suits the pictures, which can always be followed."""
    for name in [*request.models, AUTOMATIC]:
        if name not in registry.slow:  # none of them can be followed, and asking would mean waiting in its queue
            yield registry.model_for(name, case.pictures)


def view_of_answer(case: Case, model: Captioner, explanation: Explanation) -> CaseView:
    return case_view(with_answers(case, {model.name: explanation}), PICTURE_SIDE)
