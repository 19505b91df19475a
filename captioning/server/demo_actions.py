"""What the demo tabs ask about the pictures that a visitor brings."""

from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from captioning.core.pictures import Picture
from captioning.figures.views.answers import picture_view
from captioning.server.pairing import before_first
from captioning.server.registry import Registry
from captioning.server.uploads import uploaded

_THUMBNAIL_SIDE = 224


class OwnPicturesRequest(BaseModel):
    uploads: list[str] = Field(min_length=1, max_length=2)
    is_in_order: bool = Field(alias="isInOrder")  # if not, a pair's names say which is before


class OwnPictures(TypedDict):
    uploads: list[str]  # before, then after
    title: str
    thumbnail: str


def own_pictures(registry: Registry, request: OwnPicturesRequest) -> OwnPictures:
    """Reads every picture, so that a file that is refused never gets a tile."""
    uploads = request.uploads
    if len(uploads) == 2 and not request.is_in_order:
        names = [uploaded(path).name for path in uploads]
        uploads = [uploads[position] for position in before_first(*names)]
    files = [uploaded(path) for path in uploads]
    thumbnails = [picture_view(Picture.of(file), _THUMBNAIL_SIDE)["url"] for file in files]
    return OwnPictures(uploads=uploads, title=files[-1].name, thumbnail=thumbnails[-1])
