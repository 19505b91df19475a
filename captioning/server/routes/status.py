"""What the page asks about the app itself: what it offers, whether it is ready, and how far slow requests are."""

from collections.abc import Sequence
from functools import cache

from fastapi import APIRouter
from pydantic import BaseModel, Field
from typing_extensions import NotRequired, TypedDict

from captioning.core.limits import (
    MAX_BEAM,
    MAX_DRAWS,
    MAX_NOTE_CHARACTERS,
    MAX_UPLOAD_BYTES,
    MAX_UPLOAD_FILES,
    UPLOAD_LIFETIME_SECONDS,
)
from captioning.core.pictures import Picture
from captioning.core.protocol import Perturbation
from captioning.core.shipped import AS_PRINTED, FOR_PHOTO_PAIRS, FOR_PHOTOS, FOR_SCENE_PAIRS, title_of, with_companions
from captioning.figures.styles import BrowserScale, scales_for_browser
from captioning.figures.viewer import picture_view
from captioning.models.backbones.backbone import backbones_loading
from captioning.models.looking.eyes import GIGABYTES, is_downloaded, is_switched_off
from captioning.runs.faithfulness import DRAWS
from captioning.server.examples import bundled_examples
from captioning.server.questions import (
    MOST_MODELS,
)
from captioning.server.queues import CurrentJob

router = APIRouter()


_THUMBNAIL_SIDE = 224


class OfferedExample(TypedDict):
    id: str
    title: str
    credit: str
    pair: bool
    thumbnail: str  # a data URL


class OfferedModel(TypedDict):
    name: str
    title: str
    pictures: list[int]  # how many it reads: 1, 2 or either
    maps: Sequence[str]  # its map methods, where it has a choice; the first is the default
    companion: str | None  # the checkpoint that it is compared with


class Limits(TypedDict):
    minutes: int  # for which a public host keeps an upload
    bytes: int
    files: int
    draws: int
    beam: int
    note: int
    models: int


class Suited(TypedDict):
    """The shipped models for each kind of input, the default first."""

    photos: Sequence[str]
    photoPairs: Sequence[str]
    scenePairs: Sequence[str]


class NoiseDefaults(TypedDict):
    gamma: float
    c: float
    draws: int


class LookingSetup(TypedDict):
    canLook: bool
    gigabytes: float  # that the first look downloads; 0 once they are here


class Setup(TypedDict):
    looking: LookingSetup
    scales: dict[str, BrowserScale]
    examples: list[OfferedExample]
    models: list[OfferedModel]
    runs: list[str]
    keptRuns: list[tuple[str, str]]  # the names and titles of the runs that were made on the page, at home
    suited: Suited
    asPrinted: list[tuple[str, str]]  # each paper's own model, with ours that it is compared with
    noise: NoiseDefaults
    isWarmingUp: bool
    public: bool
    limits: Limits


@router.post("/setup")
def setup(job: CurrentJob) -> Setup:
    models = [
        OfferedModel(
            name=name,
            title=title_of(name),
            pictures=pictures,
            maps=job.registry.maps_of.get(name, ()),
            companion=next(iter(with_companions(name)[1:]), None),
        )
        for name, pictures in job.registry.pictures_of.items()
    ]
    limits = Limits(
        bytes=MAX_UPLOAD_BYTES,
        files=MAX_UPLOAD_FILES,
        draws=MAX_DRAWS,
        beam=MAX_BEAM,
        note=MAX_NOTE_CHARACTERS,
        models=MOST_MODELS,
        minutes=UPLOAD_LIFETIME_SECONDS // 60,
    )
    kept_runs = {} if job.registry.public else job.registry.visitor_runs.labels()
    return Setup(
        looking=LookingSetup(canLook=not is_switched_off(), gigabytes=0 if is_downloaded() else GIGABYTES),
        scales=scales_for_browser(),
        examples=_offered_examples(),
        models=models,
        runs=list(job.registry.runs),
        keptRuns=[(name, label.title) for name, label in kept_runs.items()],
        suited=Suited(photos=FOR_PHOTOS, photoPairs=FOR_PHOTO_PAIRS, scenePairs=FOR_SCENE_PAIRS),
        asPrinted=list(AS_PRINTED.items()),
        noise=NoiseDefaults(gamma=Perturbation.gamma, c=Perturbation.c, draws=DRAWS),
        isWarmingUp=job.registry.is_warming_up,
        public=job.registry.public,
        limits=limits,
    )


@cache
def _offered_examples() -> list[OfferedExample]:
    return [
        OfferedExample(
            id=key,
            title=credited.title,
            credit=credited.credit,
            pair=len(credited.example.pictures) == 2,
            thumbnail=picture_view(Picture.of(credited.example.pictures[-1]), _THUMBNAIL_SIDE)["url"],
        )
        for key, credited in bundled_examples().items()
    ]


class ReadinessRequest(BaseModel):
    jobs: list[str] = []  # the names that the page gave to its unanswered requests


class Backbone(TypedDict):
    name: str
    downloaded: int  # bytes
    size: int  # 0 unless it is being downloaded


class Readiness(TypedDict):
    problem: NotRequired[str]  # why a model could not be got ready; empty if all went well
    isWarmingUp: bool
    backbones: list[Backbone]  # those that are being downloaded or loaded
    jobs: dict[str, tuple[int, int]]  # of the requests that were asked about: steps done, and steps in all
    words: dict[str, tuple[str, ...]]  # of those that are with a slow model, and can be stopped: what it has written


@router.post("/readiness")
def readiness(request: ReadinessRequest, job: CurrentJob) -> Readiness:
    backbones = [
        Backbone(name=name, downloaded=progress.done, size=progress.total if progress.done < progress.total else 0)
        for name, progress in backbones_loading().items()
    ]
    under_way = {name: progress for name in request.jobs if (progress := job.registry.jobs.get(name))}
    jobs = {name: (progress.done, progress.total) for name, progress in under_way.items() if progress.total}
    words = {name: progress.words for name, progress in under_way.items() if progress.words is not None}
    return Readiness(
        isWarmingUp=job.registry.is_warming_up,
        problem=job.registry.warm_up_problem,
        backbones=backbones,
        jobs=jobs,
        words=words,
    )


class StopRequest(BaseModel):
    stopped: str = Field(min_length=1)  # a job's name


class Stopping(TypedDict):
    wasUnderWay: bool


@router.post("/stop")
def stop(request: StopRequest, job: CurrentJob) -> Stopping:
    """A job's name is random, so only the page that began it can stop it."""
    progress = job.registry.jobs.get(request.stopped)
    if progress:
        progress.wants_to_stop = True
    return Stopping(wasUnderWay=progress is not None)
