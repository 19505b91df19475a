"""How it works: RAF, played on one pair."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from cachetools import LRUCache, cached
from fastapi import APIRouter
from pydantic import Field, NonNegativeInt
from typing_extensions import TypedDict

from captioning.core.captioner import Captioner
from captioning.core.case import Case
from captioning.core.events import Progress
from captioning.core.example import Example
from captioning.core.grid import Array
from captioning.core.limits import MAX_CAPTION_CHARACTERS
from captioning.core.protocol import Perturbation, Query
from captioning.core.tokens import tokenize
from captioning.figures.viewer import CaseView, Cells, Judged, judged_view, pair_cells, rounded
from captioning.judges import judge_for
from captioning.runs import raf_rounds as raf
from captioning.runs.run import Run
from captioning.runs.slices import Filter
from captioning.server.questions import (
    CaseRequest,
)
from captioning.server.queues import CurrentJob, queued
from captioning.server.registry import BUNDLED_SCENES
from captioning.server.routes.steps import (
    bare_case,
    models_followed,
    models_in_turn,
    view_of_answer,
)

router = APIRouter()


_MOST_TRIED = 12  # pairs in one search for a stand-in; each takes about a second
_REMEMBERED_SEARCHES = 8


class RafRequest(CaseRequest):
    reference: str = Field("", max_length=MAX_CAPTION_CHARACTERS)  # the visitor's own, for a pair that has none
    mistake: NonNegativeInt | None = None  # in place of the subject: so far down the bundled run's wrong cases


class RafDraw(TypedDict):
    caption: str
    reward: float
    noise: list[list[tuple[int, float]]]  # for each picture, the cells that it moved and by how much


class RafRound(Judged):
    changed: Cells
    words: Sequence[str]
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


@router.post("/raf_rounds")
@queued("models", needs=models_followed)
def raf_rounds(request: RafRequest, job: CurrentJob) -> RafView:
    """A pair without a reference has no reward, so it comes back with its caption and no rounds."""
    bundled, noise = job.registry.run(BUNDLED_SCENES), request.noise.perturbation()
    if request.mistake is not None:
        return _stand_in(bundled, job.registry.model(bundled.models[0]), request.mistake, noise, job.progress)

    case = bare_case(job.registry, request, pictures=2)
    model = next(model for model in models_in_turn(job.registry, request, case) if model.accepts(*raf.NEEDS))
    needs_reference = not case.example.captions
    if needs_reference and not tokenize(request.reference):
        (explanation,) = model.run([Query(case.pictures)])
        return RafView(case=view_of_answer(case, model, explanation), rounds=[], needsReference=True, search=None)
    if needs_reference:
        case = replace(case, example=replace(case.example, captions=(request.reference,)))
    view = _played(case, model, bundled, noise, job.progress)
    view["needsReference"] = needs_reference
    return view


@cached(LRUCache(_REMEMBERED_SEARCHES), key=lambda *search: search[:-1], lock=threading.Lock())  # not by `progress`
def _stand_in(run: Run, model: Captioner, start: int, noise: Perturbation, progress: Progress) -> RafView:
    """The first of the run's mistakes, from `start` on, that this noise puts right; or else the best gainer."""
    wrong = run.slices.ranked(Filter(facets=(("verdict", "wrong"),)))
    shuffled = np.random.default_rng(0).permutation(wrong).tolist()  # the worst few are no fair sample
    tried: dict[int, RafView] = {}
    for place in range(start, start + min(_MOST_TRIED, len(shuffled))):
        number = shuffled[place % len(shuffled)]
        tried[place] = _played(Case(run.store.example(number), run.store.pictures(number)), model, run, noise, progress)
        if _is_put_right(tried[place]):
            break
    else:
        place = max(tried, key=lambda each: _gain(tried[each]))
    view = tried[place]
    view["search"] = StandInSearch(
        mistakes=len(shuffled), tried=len(tried), isPutRight=_is_put_right(view), next=start + len(tried)
    )
    return view


def _gain(view: RafView) -> float:
    return view["rounds"][-1]["reward"] - view["rounds"][0]["reward"]


def _is_put_right(view: RafView) -> bool:
    first, *_, last = view["rounds"]
    return first["outcome"] == "wrong" and last["outcome"] == "right" and _gain(view) > 0


def _played(case: Case, model: Captioner, corpus: Run, noise: Perturbation, progress: Progress) -> RafView:
    reward = raf.Reward(case.example.captions, _references_in(corpus))
    rounds = raf.raf_rounds(model, case.pictures, reward, noise, progress)
    return RafView(
        case=view_of_answer(case, model, rounds[0].plain.explanation),
        rounds=[_round_view(played, case.example) for played in rounds],
        needsReference=False,
        search=None,
    )


@cache
def _references_in(run: Run) -> list[tuple[str, ...]]:
    return [example.captions for example in run.store.examples()]


def _round_view(played: raf.Round, example: Example) -> RafRound:
    plain = played.plain
    draws = [
        RafDraw(caption=draw.explanation.caption, reward=draw.reward, noise=noise_between(plain.changed, draw.changed))
        for draw in played.draws
    ]
    words = plain.explanation.words
    return RafRound(
        **judged_view(judge_for()(words, example)),
        changed=pair_cells(plain.changed),
        words=words,
        remarks=plain.explanation.remarks(with_edits=False),
        reward=plain.reward,
        draws=draws,
    )


def noise_between(plain: Array, perturbed: Array) -> list[list[tuple[int, float]]]:
    differences = (perturbed - plain).reshape(2, -1).round(2)
    return [[(int(cell), rounded(moved[cell], digits=2)) for cell in np.flatnonzero(moved)] for moved in differences]
