"""Scene pairs built to order, and a sweep of the camera around them."""

from typing import cast

from fastapi import APIRouter
from pydantic import BaseModel
from typing_extensions import TypedDict

from captioning.core.captioner import Captioner
from captioning.server.questions import SceneRequest
from captioning.server.queues import CurrentJob, queued
from captioning.server.registry import Registry

router = APIRouter()


class ThingsRequest(BaseModel):
    seed: int


class Things(TypedDict):
    things: list[str]


@router.post("/things")
@queued("models")
def things(request: ThingsRequest, job: CurrentJob) -> Things:
    from captioning.runs.playground import things_in  # numba is slow to import

    return Things(things=things_in(request.seed))


class SweepRequest(BaseModel):
    scene: SceneRequest
    model: str


class SweepPoint(TypedDict):
    turn: int  # degrees
    caption: str
    mistake: str
    mass: float  # of the changed maps, in cells


class Sweep(TypedDict):
    points: list[SweepPoint]


def _model_swept(registry: Registry, request: SweepRequest) -> list[Captioner]:
    return [registry.model(request.model, pictures=2)]


@router.post("/sweep")
@queued("models", needs=_model_swept)
def sweep(request: SweepRequest, job: CurrentJob) -> Sweep:
    from captioning.runs import playground

    spec = playground.SceneSpec(**request.scene.model_dump())
    points = playground.sweep(job.registry.model(request.model, pictures=2), spec, job.progress)
    return Sweep(points=cast(list[SweepPoint], points))
