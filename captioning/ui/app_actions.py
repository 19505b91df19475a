"""What the page asks about the app itself."""

from captioning.backbones.progress import under_way
from captioning.core.limits import MAX_BEAM, MAX_DRAWS, MAX_NOTE_CHARACTERS, MAX_UPLOAD_BYTES, MAX_UPLOAD_FILES
from captioning.core.pictures import Picture
from captioning.core.shipped import DESCRIPTIONS, title_of, with_companions
from captioning.ui.examples import bundled_examples
from captioning.ui.registry import Registry
from captioning.views.app_replies import Backbone, Limits, OfferedExample, OfferedModel, Readiness, Setup
from captioning.views.replies import picture_url
from captioning.views.requests import MOST_MODELS, NoRequest
from captioning.views.scales import scales_for_browser
from functools import cache

_THUMBNAIL_SIDE = 224


def setup(registry: Registry, request: NoRequest) -> Setup:
    models = [
        OfferedModel(
            name=name,
            title=title_of(name),
            description=DESCRIPTIONS.get(name, ""),
            pairs=pictures == 2,
            hasCompanion=len(with_companions(name)) > 1,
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
    )
    return Setup(
        scales=scales_for_browser(),
        examples=_offered_examples(),
        models=models,
        runs=list(registry.runs),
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
            thumbnail=picture_url(Picture.of(credited.example.pictures[-1]), _THUMBNAIL_SIDE),
        )
        for key, credited in bundled_examples().items()
    ]


def readiness(registry: Registry, request: NoRequest) -> Readiness:
    backbones = [Backbone(name=each.backbone, downloaded=each.downloaded, size=each.size) for each in under_way()]
    return Readiness(isWarmingUp=registry.is_warming_up, backbones=backbones)
