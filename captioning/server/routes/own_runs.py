"""Runs from a visitor's own files: what they would hold, and making, copying, downloading and deleting them."""

from fastapi import APIRouter
from fastapi.responses import FileResponse
from pydantic import BaseModel
from typing_extensions import TypedDict

from captioning.core.captioner import Captioner
from captioning.core.errors import InputError
from captioning.core.example import Example
from captioning.core.pictures import Picture
from captioning.figures.viewer import PictureView, picture_view
from captioning.runs.analyze import Plan
from captioning.runs.looking import Wish
from captioning.runs.run import Run
from captioning.server.pairing import Pairing
from captioning.server.questions import MOST_MODELS
from captioning.server.queues import CurrentJob, Job, queued
from captioning.server.registry import Registry
from captioning.server.routes.runs import (
    RunRequest,
)
from captioning.server.uploaded_data import examples_among, predictions_among
from captioning.server.uploads import uploaded

router = APIRouter()


_THUMBNAIL_SIDE = 160


class PlanRequest(BaseModel):
    uploads: list[str]
    pairs: bool
    pairing: Pairing = "neighbours"


class PlannedCase(TypedDict):
    pictures: list[str]  # the files' names
    thumbnails: list[PictureView]  # none where a picture cannot be read
    problem: str  # why not
    references: int


class RunPlan(TypedDict):
    """What a run of some uploads would hold."""

    cases: list[PlannedCase]
    predictions: list[str]  # the names under which they would stand
    notices: list[str]  # what was guessed or passed over in the files


@router.post("/plan_run")
@queued("uploads")
def plan_run(request: PlanRequest, job: CurrentJob) -> RunPlan:
    notices: list[str] = []
    uploads = [uploaded(path) for path in request.uploads]
    with job.registry.visitor_runs.side_by_side(uploads) as files:
        examples = examples_among(files, 2 if request.pairs else 1, request.pairing, notices.append)
        predictions = list(predictions_among(files, notices.append))
        once_each = list(dict.fromkeys(notices))
        return RunPlan(cases=list(map(_planned, examples)), predictions=predictions, notices=once_each)


def _planned(example: Example) -> PlannedCase:
    names = [path.name for path in example.pictures]
    case = PlannedCase(pictures=names, thumbnails=[], problem="", references=len(example.captions))
    try:
        case["thumbnails"] = [picture_view(Picture.of(path), _THUMBNAIL_SIDE) for path in example.pictures]
    except InputError as error:
        case["problem"] = str(error)
    return case


class NewRunRequest(PlanRequest):
    models: list[str]


class NewRun(TypedDict):
    run: str
    title: str
    models: list[str]  # the newest last


def _models_run(registry: Registry, request: NewRunRequest) -> list[Captioner]:
    return [registry.model(name, 2 if request.pairs else 1) for name in request.models[:MOST_MODELS]]


@router.post("/upload_run")
@queued("uploads", needs=_models_run)
def upload_run(request: NewRunRequest, job: CurrentJob) -> NewRun:
    pictures = 2 if request.pairs else 1
    models = {name: job.registry.model(name, pictures) for name in request.models[:MOST_MODELS]}
    files = [uploaded(path) for path in request.uploads]
    may_look = job.registry.checks.may_look(job.visitor, len(files))
    plan = Plan(models, look=None if may_look else False, progress=job.progress)
    name = job.registry.visitor_runs.make(job.visitor, files, pictures, request.pairing, plan)
    return _new_run(job.registry, name)


class PredictionsRequest(RunRequest):
    uploads: list[str]


@router.post("/add_predictions")
@queued("uploads")
def add_predictions(request: PredictionsRequest, job: CurrentJob) -> NewRun:
    """To a copy of the run: a visitor never changes the app's own files."""
    files = [uploaded(path) for path in request.uploads]
    run = job.registry.run(request.run)
    plan = Plan(look=_looking_for_a_copy(job, run), progress=job.progress, shows_bar=False)
    return _new_run(
        job.registry, job.registry.visitor_runs.with_predictions(job.visitor, request.run, run, files, plan)
    )


@router.post("/judge_again")
@queued("uploads")
def judge_again(request: RunRequest, job: CurrentJob) -> NewRun:
    run = job.registry.run(request.run)
    plan = Plan(judge_again=True, look=_looking_for_a_copy(job, run), progress=job.progress, shows_bar=False)
    return _new_run(job.registry, job.registry.visitor_runs.judged_again(job.visitor, request.run, run, plan))


def _looking_for_a_copy(job: Job, run: Run) -> Wish:
    return "as before" if run.about.looking and job.registry.checks.may_look(job.visitor, len(run.ids)) else False


@router.post("/delete_run")
def delete_run(request: RunRequest, job: CurrentJob) -> None:
    if not job.registry.visitor_runs.is_made_by(job.visitor, request.run):
        raise InputError("Only the browser that made a run can delete it.")
    job.registry.visitor_runs.delete(request.run)


@router.get("/runs/{name}", include_in_schema=False)
def download_run(name: str, job: CurrentJob) -> FileResponse:
    return FileResponse(job.registry.visitor_runs.archive(name), filename="caption-lens-run.zip")


def _new_run(registry: Registry, name: str) -> NewRun:
    return NewRun(run=name, title=registry.title_of_run(name), models=registry.run(name).models)
