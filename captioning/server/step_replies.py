"""What the How it works tab is told: a model's intermediate values, made small enough to send."""

from collections.abc import Sequence

import numpy as np
from typing_extensions import TypedDict

from captioning.core.explanation import Explanation
from captioning.core.grid import Array
from captioning.core.steps import PairSteps, PhotoSteps
from captioning.figures.views.answers import DETECTED_CONCEPTS, CaseView, Cells, highest, rounded
from captioning.judges.verdict import Outcome

_SHOWN_FEATURES = 64  # of each cell
_SOURCES = 8  # of each cell in Eq. 2; the rest have next to no weight
_COLOUR_CHANNELS = 3
_COLOUR_RANGE = (2, 98)  # percentiles, so that a few odd cells do not wash out the rest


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
    departures: dict[str, str]


class PhotoStepsView(TypedDict):
    case: CaseView
    concepts: int  # that the detector knows
    conceptMaps: Cells  # of the record's `detected`, in even shares
    departures: dict[str, str]


class RafDraw(TypedDict):
    caption: str
    reward: float
    noise: list[list[tuple[int, float]]]  # for each picture, the cells that it moved and by how much


class RafRound(TypedDict):
    changed: Cells
    words: Sequence[str]
    marks: Sequence[bool | None]
    outcome: Outcome
    mistakes: Sequence[str]
    reason: str
    isWhollyChecked: bool  # whether the references settle every word that says something
    remarks: list[str]
    reward: float
    draws: list[RafDraw]  # none in the last, which holds the outcome


class StandInSearch(TypedDict):
    """How a pair was chosen from the bundled run, to stand in for one that does not learn."""

    mistakes: int  # that the run holds
    tried: int
    isPutRight: bool  # if not, none of those that were tried was, and this one gained most
    next: int  # where a search for another would begin


class RafView(TypedDict):
    case: CaseView
    rounds: list[RafRound]  # none while the reference is lacking
    needsReference: bool  # whether that has to come from the visitor
    search: StandInSearch | None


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
        departures={str(step): sentence for step, sentence in steps.departures.items()},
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


def photo_steps_view(case: CaseView, explanation: Explanation, steps: PhotoSteps) -> PhotoStepsView:
    assert explanation.detected is not None
    maps = steps.concept_maps[highest(explanation.detected, DETECTED_CONCEPTS)]
    return PhotoStepsView(
        case=case,
        concepts=len(explanation.detected),
        conceptMaps=rounded(maps * maps.shape[-1], digits=2),
        departures={str(step): sentence for step, sentence in steps.departures.items()},
    )


def noise_between(plain: Array, perturbed: Array) -> list[list[tuple[int, float]]]:
    differences = (perturbed - plain).reshape(2, -1).round(2)
    return [[(int(cell), rounded(moved[cell], digits=2)) for cell in np.flatnonzero(moved)] for moved in differences]
