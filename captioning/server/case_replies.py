"""What the page is told about a case, beyond the view of it."""

from typing_extensions import TypedDict

from captioning.figures.views.answers import CaseView, RecordView
from captioning.runs.summary import DeletionCurves


class Explained(CaseView):
    switched: dict[str, float]  # the what-if's concepts, under the model's own names
    isCached: bool  # stored answers, as a backbone is not yet there


class Noisy(TypedDict):
    record: RecordView  # under the first draw
    draws: int
    flips: int  # draws whose caption says something else
    rewordings: int


class NoiseReply(TypedDict):
    records: list[Noisy | None]  # None for a model that takes no noise


class MapTest(TypedDict):
    curves: dict[str, DeletionCurves | str]  # by the model's title; a text says why there are none


class NamedMaps(TypedDict):
    records: dict[str, RecordView]  # one caption, under each map method that was asked for


class Download(TypedDict):
    name: str
    base64: str
