"""The pictures that a visitor brings to the demo tabs."""

from fastapi import APIRouter
from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from captioning.core.pictures import Picture
from captioning.figures.viewer import PictureView, picture_view
from captioning.server.pairing import before_first
from captioning.server.questions import (
    PICTURE_SIDE,
)
from captioning.server.queues import CurrentJob, queued
from captioning.server.uploads import uploaded

router = APIRouter()


_THUMBNAIL_SIDE = 224


class UploadRequest(BaseModel):
    upload: str


@router.post("/preview")
@queued("models")
def preview(request: UploadRequest, job: CurrentJob) -> PictureView:
    return picture_view(Picture.of(uploaded(request.upload)), PICTURE_SIDE)


class OwnPicturesRequest(BaseModel):
    uploads: list[str] = Field(min_length=1, max_length=2)
    is_in_order: bool = Field(alias="isInOrder")  # if not, a pair's names say which is before


class OwnPictures(TypedDict):
    uploads: list[str]  # before, then after
    title: str
    thumbnail: str


@router.post("/own_pictures")
@queued("models")
def own_pictures(request: OwnPicturesRequest, job: CurrentJob) -> OwnPictures:
    """Reads every picture, so that a file that is refused never gets a tile."""
    uploads = request.uploads
    if len(uploads) == 2 and not request.is_in_order:
        names = [uploaded(path).name for path in uploads]
        uploads = [uploads[position] for position in before_first(*names)]
    files = [uploaded(path) for path in uploads]
    thumbnails = [picture_view(Picture.of(file), _THUMBNAIL_SIDE)["url"] for file in files]
    return OwnPictures(uploads=uploads, title=files[-1].name, thumbnail=thumbnails[-1])
