"""What the How it works tab can ask. It always follows a model's own answer, without any what-if."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, lru_cache

import numpy as np

from captioning.core.captioner import Captioner
from captioning.core.errors import InputError
from captioning.core.explanation import Explanation
from captioning.core.protocol import Perturbation, Query
from captioning.core.shipped import AUTOMATIC
from captioning.core.tokens import tokenize
from captioning.data.example import Example
from captioning.figures.cases import Case
from captioning.figures.views.answers import CaseView, case_view, pair_cells
from captioning.judges import content_positions, judge_caption
from captioning.models.steps import steps_for_pair, steps_for_photo
from captioning.runs import raf_rounds as raf
from captioning.runs.run import Run
from captioning.runs.slices import Filter
from captioning.server.case_actions import PICTURE_SIDE
from captioning.server.registry import BUNDLED_RUN, Registry
from captioning.server.requests import CaseRequest, RafRequest
from captioning.server.step_replies import (
    PairStepsView,
    PhotoStepsView,
    RafDraw,
    RafRound,
    RafView,
    StandInSearch,
    noise_between,
    pair_steps_view,
    photo_steps_view,
)
from captioning.server.subjects import subject_of

_MOST_TRIED = 12  # pairs in one search for a stand-in; each takes about a second
_REMEMBERED_SEARCHES = 8


def pair_steps(registry: Registry, request: CaseRequest) -> PairStepsView:
    case = _case(registry, request, pictures=2)
    models = _models_in_turn(registry, request, case)
    model, steps = next((model, steps) for model in models if (steps := steps_for_pair(model, *case.pictures)))
    (explanation,) = model.run([Query(case.pictures)])
    return pair_steps_view(_view(case, model, explanation), steps)


def photo_steps(registry: Registry, request: CaseRequest) -> PhotoStepsView:
    case = _case(registry, request, pictures=1)
    models = _models_in_turn(registry, request, case)
    model, steps = next((model, steps) for model in models if (steps := steps_for_photo(model, *case.pictures)))
    explanation = model.explain(case.pictures, beam=request.beam)
    return photo_steps_view(_view(case, model, explanation), explanation, steps)


def raf_rounds(registry: Registry, request: RafRequest) -> RafView:
    """A pair without a reference has no reward, so it comes back with its caption and no rounds."""
    bundled, noise = registry.run(BUNDLED_RUN), request.noise.perturbation()
    if request.mistake is not None:
        return _stand_in(bundled, registry.model(bundled.models[0]), request.mistake, noise)

    case = _case(registry, request, pictures=2)
    model = next(model for model in _models_in_turn(registry, request, case) if model.accepts(*raf.NEEDS))
    needs_reference = not case.example.captions
    if needs_reference and not tokenize(request.reference):
        (explanation,) = model.run([Query(case.pictures)])
        return RafView(case=_view(case, model, explanation), rounds=[], needsReference=True, search=None)
    if needs_reference:
        case = replace(case, example=replace(case.example, captions=(request.reference,)))
    view = _played(case, model, bundled, noise)
    view["needsReference"] = needs_reference
    return view


def _case(registry: Registry, request: CaseRequest, pictures: int) -> Case:
    subject = subject_of(registry, request)
    if len(subject.pictures) != pictures:
        raise InputError("These steps need " + ("a pair of pictures." if pictures == 2 else "a single photo."))
    return Case(subject.example, subject.pictures)


def _models_in_turn(registry: Registry, request: CaseRequest, case: Case) -> Iterator[Captioner]:
    """The visitor's models, and last the one of ours that suits the pictures, which can always be followed."""
    for name in [*request.models, AUTOMATIC]:
        if name not in registry.slow:  # none of them can be followed, and asking would mean waiting in its queue
            yield registry.model_for(name, case.pictures)


@lru_cache(_REMEMBERED_SEARCHES)
def _stand_in(run: Run, model: Captioner, start: int, noise: Perturbation) -> RafView:
    """The first of the run's mistakes, from `start` on, that this noise puts right; or else the best gainer."""
    wrong = run.slices.ranked(Filter(facets=(("verdict", "wrong"),)))
    shuffled = np.random.default_rng(0).permutation(wrong).tolist()  # the worst few are no fair sample
    tried: dict[int, RafView] = {}
    for place in range(start, start + min(_MOST_TRIED, len(shuffled))):
        number = shuffled[place % len(shuffled)]
        tried[place] = _played(Case(run.store.example(number), run.store.pictures(number)), model, run, noise)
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


def _played(case: Case, model: Captioner, corpus: Run, noise: Perturbation) -> RafView:
    reward = raf.Reward(case.example.captions, _references_in(corpus))
    rounds = raf.raf_rounds(model, case.pictures, reward, noise)
    return RafView(
        case=_view(case, model, rounds[0].plain.explanation),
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
    verdict = judge_caption(words, example)
    return RafRound(
        changed=pair_cells(plain.changed),
        words=words,
        marks=verdict.marks,
        outcome=verdict.outcome,
        mistakes=verdict.mistakes,
        reason=verdict.reason,
        isWhollyChecked=all(verdict.marks[position] is not None for position in content_positions(words)),
        remarks=plain.explanation.remarks(with_edits=False),
        reward=plain.reward,
        draws=draws,
    )


def _view(case: Case, model: Captioner, explanation: Explanation) -> CaseView:
    return case_view(replace(case, records={model.name: explanation}), PICTURE_SIDE)
