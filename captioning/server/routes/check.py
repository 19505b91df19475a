"""Checking the shown captions against their pictures. It has a queue of its own, so it never holds up a caption."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated

import numpy as np
from fastapi import APIRouter
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from captioning.core.captioner import checked_answer
from captioning.core.case import Case
from captioning.core.english.fluency import MOST_JUDGED_WORDS
from captioning.core.explanation import Explanation
from captioning.figures.viewer import Judged, judged_view
from captioning.judges import judge_for
from captioning.runs.judging import with_answers
from captioning.server.questions import CaseRequest, Share, subject_of
from captioning.server.queues import CurrentJob, QueueName
from captioning.server.registry import Registry

router = APIRouter()

_MOST_CAPTIONS = 12  # a run's case shows all of its models
_Text = Annotated[str, Field(max_length=200)]


class ShownCaption(BaseModel):
    """The page sends the words, so that a slow model is not asked for them again."""

    name: _Text
    words: list[_Text] = Field(max_length=MOST_JUDGED_WORDS)
    probabilities: list[Share] | None = Field(None, max_length=MOST_JUDGED_WORDS)
    prior: list[Share] | None = Field(None, max_length=MOST_JUDGED_WORDS)
    cut_off: bool = Field(False, alias="cutOff")

    def explanation(self) -> Explanation:
        probabilities, prior = (None if each is None else np.array(each) for each in (self.probabilities, self.prior))
        said = Explanation(self.name, tuple(self.words), probabilities, cut_off=self.cut_off, prior=prior)
        return checked_answer(said, pictures=1)


class CheckRequest(CaseRequest):
    captions: list[ShownCaption] = Field(max_length=_MOST_CAPTIONS)


class Checked(TypedDict):
    """By the model's name."""

    verdicts: dict[str, Judged]
    remarks: dict[str, list[str]]
    causes: dict[str, Sequence[str]]


@router.post("/check")
async def check(request: CheckRequest, job: CurrentJob) -> Checked:
    checks = job.registry.checks
    case = await run_in_threadpool(_case_of, job.registry, request)
    queue: QueueName = "stored" if await run_in_threadpool(checks.is_ready, case) else "looking"
    checked = await job.queues.run(queue, [], job.progress, partial(checks.checked, case, job.visitor))
    return Checked(
        verdicts={name: judged_view(checked.assessment(name).verdict) for name in checked.records},
        remarks={name: list(record.notices) for name, record in checked.records.items()},
        causes={name: checked.assessment(name).causes for name in checked.records},
    )


def _case_of(registry: Registry, request: CheckRequest) -> Case:
    said = {each.name: each.explanation() for each in request.captions}
    run = request.subject.run
    return with_answers(
        subject_of(registry, request), said, judge_for() if run is None else registry.run(run).about.judge
    )
