"""The pictures that a visitor brings to the demo tabs."""

from collections.abc import Sequence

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


class PairOrderRequest(BaseModel):
    names: tuple[str, str]  # the files'


class PairOrder(TypedDict):
    positions: Sequence[int]  # of before, and of after


@router.post("/pair_order")
def pair_order(request: PairOrderRequest) -> PairOrder:
    """By names alone, so that the page can ask while the files are still on their way."""
    return PairOrder(positions=before_first(*request.names))


class OwnPicturesRequest(BaseModel):
    uploads: list[str] = Field(min_length=1, max_length=2)


class OwnPictures(TypedDict):
    uploads: list[str]  # before, then after
    title: str
    thumbnail: str


@router.post("/own_pictures")
@queued("models")
def own_pictures(request: OwnPicturesRequest, job: CurrentJob) -> OwnPictures:
    """Their tile. It reads every picture, so that a file that is refused never gets one."""
    files = [uploaded(path) for path in request.uploads]
    thumbnails = [picture_view(Picture.of(file), _THUMBNAIL_SIDE)["url"] for file in files]
    return OwnPictures(uploads=request.uploads, title=files[-1].name, thumbnail=thumbnails[-1])
