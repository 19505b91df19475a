"""What the Errors tab is told, about a run or in the playground. The report shows the same summary."""

from collections.abc import Sequence

from typing_extensions import TypedDict

from captioning.core.grid import Grid
from captioning.figures.views.answers import PictureView
from captioning.figures.views.descriptions import TrueBox
from captioning.judges.verdict import Outcome
from captioning.runs.notes import NoteEdit, Notes
from captioning.runs.summary import Summary


class RunModel(TypedDict):
    name: str
    title: str


class OpenedRun(TypedDict):
    earlierIds: list[str]  # under which a browser kept this run's notes in the earlier formats
    title: str
    data: str
    pairs: bool
    models: list[RunModel]
    notices: list[str]
    mayBeJudgedAgain: bool  # its verdicts are not today's
    isOwn: bool  # made on the page
    isDownloadable: bool
    minutesLeft: int | None  # on a public host


class RowMap(TypedDict):
    """The map that best shows what went wrong."""

    grid: Grid
    cells: list[list[float]]  # for each picture, row by row; a word's map is in even shares
    word: str | None  # whose map it is; None for a pair's changed maps


class ComparedCaption(TypedDict):
    title: str
    caption: str
    warnings: list[str]
    outcome: str  # "fixed", "broken" or "unchanged"; empty unless both captions were judged


class Row(TypedDict):
    """A case as the list shows it."""

    id: str
    noteKey: str
    words: list[str]
    warnings: list[str]
    marks: Sequence[bool | None]
    reasons: Sequence[str]
    outcome: Outcome
    reason: str
    mistakes: Sequence[str]
    looked: str
    flat: bool
    reference: str | None  # the first
    CIDEr: float | None
    confidence: float | None
    compared: ComparedCaption | None
    thumbnails: list[PictureView]  # none where the pictures are gone
    map: RowMap | None
    boxes: list[list[TrueBox]]  # around the change, for each picture of a pair; none for a photo


class Ranking(TypedDict):
    summary: Summary
    breakdown: Summary  # of the cases that a click on a kind of mistake chooses among
    overview: Summary  # of the filter without its facets about the verdict, which would make any rate 0 or 100
    chairProtocol: str
    models: int  # how many the run holds now
    page: int  # from 0
    pageSize: int
    rows: list[Row]
    nearby: list[str]  # the ids on this page and on the one to either side, for stepping through the cases
    firstNearby: int  # the first one's place in the ranking


class NewRun(TypedDict):
    run: str
    title: str
    models: list[str]  # the newest last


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


class Done(TypedDict):
    """For a request that only does something."""


class RunNotes(TypedDict):
    notes: Notes


class NoteKey(TypedDict):
    key: str


class ImportedNotes(TypedDict):
    edits: list[NoteEdit]  # for a browser that keeps its own notes to make
    total: int  # in the file
    matching: int  # about this run's cases
    kept: int  # also those about other runs' pictures


class Things(TypedDict):
    things: list[str]


class SweepPoint(TypedDict):
    turn: int  # degrees
    caption: str
    mistake: str
    mass: float  # of the changed maps, in cells


class Sweep(TypedDict):
    points: list[SweepPoint]
