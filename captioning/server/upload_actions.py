"""Runs from a visitor's own files: what they would hold, and the making of them."""

from captioning.core.errors import InputError
from captioning.core.notices import notices_to
from captioning.core.pictures import Picture
from captioning.data.example import Example
from captioning.figures.views.answers import picture_view
from captioning.server.registry import Registry
from captioning.server.requests import MOST_MODELS
from captioning.server.run_replies import Done, NewRun, PlannedCase, RunPlan
from captioning.server.run_requests import NewRunRequest, PlanRequest, PredictionsRequest, RunRequest
from captioning.server.uploaded_data import examples_among, predictions_among
from captioning.server.uploads import uploaded

_THUMBNAIL_SIDE = 160


def plan_run(registry: Registry, request: PlanRequest) -> RunPlan:
    notices: list[str] = []
    uploads = [uploaded(path) for path in request.uploads]
    with registry.visitor_runs.side_by_side(uploads) as files, notices_to(notices.append):
        examples = examples_among(files, 2 if request.pairs else 1, request.pairing)
        predictions = list(predictions_among(files))
        return RunPlan(cases=list(map(_planned, examples)), predictions=predictions, notices=notices)


def upload_run(registry: Registry, request: NewRunRequest) -> NewRun:
    pictures = 2 if request.pairs else 1
    models = {name: registry.model(name, pictures) for name in request.models[:MOST_MODELS]}
    files = [uploaded(path) for path in request.uploads]
    with notices_to(lambda _: None):  # the plan has shown them
        return _new_run(registry, registry.visitor_runs.make(files, pictures, request.pairing, models))


def add_predictions(registry: Registry, request: PredictionsRequest) -> NewRun:
    """To a copy of the run: a visitor never changes the app's own files."""
    files = [uploaded(path) for path in request.uploads]
    return _new_run(registry, registry.visitor_runs.with_predictions(request.run, registry.run(request.run), files))


def judge_again(registry: Registry, request: RunRequest) -> NewRun:
    return _new_run(registry, registry.visitor_runs.judged_again(request.run, registry.run(request.run)))


def delete_run(registry: Registry, request: RunRequest) -> Done:
    registry.visitor_runs.delete(request.run)
    return Done()


def _new_run(registry: Registry, name: str) -> NewRun:
    return NewRun(run=name, title=registry.title_of_run(name), models=registry.run(name).models)


def _planned(example: Example) -> PlannedCase:
    names = [path.name for path in example.pictures]
    case = PlannedCase(pictures=names, thumbnails=[], problem="", references=len(example.captions))
    try:
        case["thumbnails"] = [picture_view(Picture.of(path), _THUMBNAIL_SIDE) for path in example.pictures]
    except InputError as error:
        case["problem"] = str(error)
    return case
