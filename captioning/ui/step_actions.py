"""What the How it works tab can ask. It always follows a model's own answer, without any what-if."""

from dataclasses import replace
from functools import cache

import numpy as np

from captioning.analysis import raf_rounds as raf
from captioning.analysis.cases import Case
from captioning.analysis.run import Run
from captioning.analysis.slices import Filter
from captioning.core.captioner import Captioner
from captioning.core.errors import InputError
from captioning.core.protocol import Query
from captioning.core.shipped import AUTOMATIC, title_of
from captioning.core.tokens import tokenize
from captioning.datasets.example import Example
from captioning.models.steps import steps_for_pair, steps_for_photo
from captioning.scoring.judges import judge_caption
from captioning.ui.case_actions import PICTURE_SIDE
from captioning.ui.registry import BUNDLED_RUN, Registry
from captioning.ui.subjects import subject_of
from captioning.views.replies import CaseView, case_view, pair_cells
from captioning.views.requests import CaseRequest, RafRequest
from captioning.views.step_replies import (
    PairStepsView,
    PhotoStepsView,
    RafDraw,
    RafRound,
    RafView,
    noise_between,
    pair_steps_view,
    photo_steps_view,
)


def pair_steps(registry: Registry, request: CaseRequest) -> PairStepsView:
    case, model = _case_and_model(registry, request, pictures=2)
    if not (steps := steps_for_pair(model, *case.pictures)):
        raise _shows_no_steps(model)
    (seen,) = model.run([Query(case.pictures)])
    return pair_steps_view(_view(replace(case, records={model.name: seen})), steps)


def photo_steps(registry: Registry, request: CaseRequest) -> PhotoStepsView:
    case, model = _case_and_model(registry, request, pictures=1)
    if not (steps := steps_for_photo(model, *case.pictures)):
        raise _shows_no_steps(model)
    seen = model.explain(case.pictures, beam=request.beam)
    return photo_steps_view(_view(replace(case, records={model.name: seen})), seen, steps)


def raf_rounds(registry: Registry, request: RafRequest) -> RafView:
    bundled = registry.run(BUNDLED_RUN)
    if request.mistake is None:
        case, model = _case_and_model(registry, request, pictures=2)
    else:
        case, model = _wrong_case(bundled, request.mistake), registry.model(bundled.models[0])
    if not model.accepts(*raf.NEEDS):
        raise InputError(f"{title_of(model.name)} takes no noise on its map, so RAF cannot be shown on it.")
    if not case.example.captions:
        if not tokenize(request.reference):
            raise InputError("RAF needs a reference: a sentence that says what really changed.")
        case = replace(case, example=replace(case.example, captions=(request.reference,)))

    reward = raf.Reward(case.example.captions, _references_in(bundled))
    rounds = raf.raf_rounds(model, case.pictures, reward, request.noise.perturbation())
    view = _view(replace(case, records={model.name: rounds[0].plain.seen}))
    return RafView(case=view, rounds=[_round_view(played, case.example) for played in rounds])


def _case_and_model(registry: Registry, request: CaseRequest, pictures: int) -> tuple[Case, Captioner]:
    subject = subject_of(registry, request)
    if len(subject.pictures) != pictures:
        raise InputError("These steps need " + ("a pair of pictures." if pictures == 2 else "a single photo."))
    name = request.models[0] if request.models else AUTOMATIC
    return Case(subject.example, subject.pictures), registry.model_for(name, subject.pictures)


def _wrong_case(run: Run, place: int) -> Case:
    wrong = run.slices.ranked(Filter(facets=(("verdict", "wrong"),)))
    shuffled = np.random.default_rng(0).permutation(wrong)  # the worst few are no fair sample
    n = int(shuffled[place % len(shuffled)])
    return Case(run.store.example(n), run.store.pictures(n))


@cache
def _references_in(run: Run) -> list[tuple[str, ...]]:
    return [example.captions for example in run.store.examples()]


def _round_view(played: raf.Round, example: Example) -> RafRound:
    plain = played.plain
    draws = [
        RafDraw(caption=draw.seen.caption, reward=draw.reward, noise=noise_between(plain.changed, draw.changed))
        for draw in played.draws
    ]
    verdict = judge_caption(plain.seen.words, example)
    return RafRound(
        changed=pair_cells(plain.changed),
        words=plain.seen.words,
        marks=verdict.marks,
        outcome=verdict.outcome,
        mistakes=verdict.mistakes,
        reason=verdict.reason,
        reward=plain.reward,
        draws=draws,
    )


def _view(case: Case) -> CaseView:
    return case_view(case, PICTURE_SIDE)


def _shows_no_steps(model: Captioner) -> InputError:
    return InputError(f"{title_of(model.name)} does not show its intermediate values. Choose one of our models.")
