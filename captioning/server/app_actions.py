"""What the page asks about the app itself."""

from functools import cache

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
from captioning.core.shipped import FOR_PHOTO_PAIRS, FOR_PHOTOS, FOR_SCENE_PAIRS, title_of, with_companions
from captioning.figures.views.answers import picture_view
from captioning.figures.views.scales import scales_for_browser
from captioning.models.backbones.progress import under_way
from captioning.runs.flips import DRAWS
from captioning.server.app_replies import (
    Backbone,
    Limits,
    NoiseDefaults,
    OfferedExample,
    OfferedModel,
    Readiness,
    Setup,
    Stopping,
    Suited,
)
from captioning.server.examples import bundled_examples
from captioning.server.registry import Registry
from captioning.server.requests import MOST_MODELS, NoRequest, ReadinessRequest, StopRequest

_THUMBNAIL_SIDE = 224


def setup(registry: Registry, request: NoRequest) -> Setup:
    models = [
        OfferedModel(
            name=name,
            title=title_of(name),
            pictures=pictures,
            maps=registry.maps_of.get(name, ()),
            companion=next(iter(with_companions(name)[1:]), None),
        )
        for name, pictures in registry.pictures_of.items()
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
    kept_runs = registry.visitor_runs.labels()
    return Setup(
        scales=scales_for_browser(),
        examples=_offered_examples(),
        models=models,
        runs=list(registry.runs),
        keptRuns=[] if registry.public else [(name, label.title) for name, label in kept_runs.items()],
        suited=Suited(photos=FOR_PHOTOS, photoPairs=FOR_PHOTO_PAIRS, scenePairs=FOR_SCENE_PAIRS),
        noise=NoiseDefaults(gamma=Perturbation.gamma, c=Perturbation.c, draws=DRAWS),
        isWarmingUp=registry.is_warming_up,
        public=registry.public,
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


def readiness(registry: Registry, request: ReadinessRequest) -> Readiness:
    backbones = [Backbone(name=each.backbone, downloaded=each.downloaded, size=each.size) for each in under_way()]
    jobs = {job: progress for job in request.jobs if (progress := registry.jobs.get(job))}
    watchers = {job: watcher for job in request.jobs if (watcher := registry.watchers.get(job))}
    words = {job: watcher.words for job, watcher in watchers.items() if watcher.words is not None}
    return Readiness(
        isWarmingUp=registry.is_warming_up,
        problem=registry.warm_up_problem,
        backbones=backbones,
        jobs=jobs,
        words=words,
    )


def stop(registry: Registry, request: StopRequest) -> Stopping:
    """A job's name is random, so only the page that began it can stop it."""
    watcher = registry.watchers.get(request.stopped)
    if watcher:
        watcher.wants_to_stop = True
    return Stopping(wasUnderWay=watcher is not None)
