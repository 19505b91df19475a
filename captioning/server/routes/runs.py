"""What the Errors tab can ask about a run. The browser gets one page of it at a time."""

import json
import math
import threading
import time
from dataclasses import replace

import numpy as np
from cachetools import LRUCache, cached
from fastapi import APIRouter
from pydantic import BaseModel, Field, NonNegativeInt
from typing_extensions import TypedDict

from captioning.core.english.phrases import thing_positions
from captioning.core.errors import InputError
from captioning.core.explanation import Explanation
from captioning.core.grid import Array, Grid, grid_of, regridded
from captioning.core.limits import UPLOAD_LIFETIME_SECONDS
from captioning.core.shipped import title_of
from captioning.figures.options import MAX_CASES, FigureOptions
from captioning.figures.report import REPORTED_CASES, Findings, findings_view, report_html
from captioning.figures.viewer import CaseView, Judged, PictureView, judged_view, picture_view, stored_view
from captioning.figures.views import TrueBox, labelled_boxes
from captioning.judges import Verdict
from captioning.runs.judging import final_verdict
from captioning.runs.notes import Notes, note_on, notes_json
from captioning.runs.run import Run
from captioning.runs.slices import Filter
from captioning.runs.summary import Summary, for_strangers
from captioning.runs.tables import shown_words
from captioning.runs.typesetting import FORMATS
from captioning.server.downloads import Download, download, exported
from captioning.server.questions import PICTURE_SIDE, CaseRequest, WithNotes, subject_of
from captioning.server.queues import CurrentJob, queued
from captioning.server.registry import Registry
from captioning.server.visitor_runs import Label

router = APIRouter()


PAGE = 12  # cases
_UNTICKED_IN_A_FIGURE = 3
_MOST_FINDINGS = 20


_LONGEST_SEARCH = 200  # characters

_PHOTO_SIDE = 320  # pixels
_PAIR_SIDE = 200  # as two share a row
_FINEST_IN_A_ROW = 24  # cells along a side
thumbnails: LRUCache[str, list[PictureView]] = LRUCache(256)


class RunRequest(WithNotes):
    run: str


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


@router.post("/open_run")
def open_run(request: RunRequest, job: CurrentJob) -> OpenedRun:
    run = job.registry.run(request.run)
    label = None if request.run in job.registry.runs else job.registry.visitor_runs.label(request.run)
    return OpenedRun(
        earlierIds=list(filter(None, [run.about.id, run.about.earlier_id])),
        title=job.registry.title_of_run(request.run),
        data=run.about.data,
        pairs=run.about.pairs,
        models=[RunModel(name=name, title=title_of(name)) for name in run.models],
        notices=run.notices(),
        mayBeJudgedAgain=bool(run.about.judged_otherwise()),
        isOwn=label is not None,
        isDownloadable=label is not None and label.has_pictures,
        minutesLeft=_minutes_left(label) if label and job.registry.public else None,
    )


def _minutes_left(label: Label) -> int:
    return max(math.ceil((label.made + UPLOAD_LIFETIME_SECONDS - time.time()) / 60), 1)


class WantedCases(BaseModel):
    model: str = ""
    against: str = ""
    word: str = ""
    facets: dict[str, str] = {}
    sample: NonNegativeInt = 0
    seed: NonNegativeInt = 0
    drawn_from: list[str] | None = Field(default=None, alias="drawnFrom")

    def filter(self, notes: Notes) -> Filter:
        facets = tuple((facet, value) for facet, value in self.facets.items() if value)
        return Filter(
            self.model,
            self.against,
            search=self.word[:_LONGEST_SEARCH],
            facets=facets,
            sample=self.sample,
            seed=self.seed,
            drawn_from=None if self.drawn_from is None else tuple(self.drawn_from),
            notes=notes,
        )


class FilterRequest(RunRequest):
    filter: WantedCases = WantedCases()


class RankRequest(FilterRequest):
    page: NonNegativeInt = 0
    around: str | None = None  # a case; if it passes the filter, its page is given instead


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


class Row(Judged):
    """A case as the list shows it."""

    id: str
    noteKey: str
    words: list[str]
    shownWords: list[int | None]  # their positions; None stands for a gap
    warnings: list[str]
    looked: str
    causes: list[str]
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
    isPickedByVerdict: bool  # so the shares in `summary` say nothing of the model
    chairProtocol: str
    models: int  # how many the run holds now
    page: int  # from 0
    pageSize: int
    rows: list[Row]
    nearby: list[str]  # the ids on this page and on the one to either side, for stepping through the cases
    firstNearby: int  # the first one's place in the ranking


@router.post("/rank")
@queued("stored")
def rank(request: RankRequest, job: CurrentJob) -> Ranking:
    run, chosen = _chosen(job.registry, request)
    numbers = run.slices.ranked(chosen)
    last_page = max(len(numbers) - 1, 0) // PAGE
    page = min(request.page, last_page)
    if request.around is not None and request.around in run.ids:
        places = np.flatnonzero(numbers == run.slices.number_of(request.around))
        page = int(places[0]) // PAGE if len(places) else page

    start = page * PAGE
    first_nearby = max(start - PAGE, 0)
    summary = _summary(run, chosen)
    across, rated = chosen.across_verdicts(), chosen.for_a_rate()
    breakdown = summary if across == chosen else _summary(run, across)
    return Ranking(
        summary=summary,
        breakdown=breakdown,
        overview=breakdown if rated == across else _summary(run, rated),
        isPickedByVerdict=chosen.picks_by_verdict(),
        chairProtocol=run.chair_protocol(chosen.model),
        models=len(run.models),
        page=page,
        pageSize=PAGE,
        rows=[row_view(run, chosen, n) for n in numbers[start : start + PAGE].tolist()],
        nearby=[run.ids[n] for n in numbers[first_nearby : start + 2 * PAGE]],
        firstNearby=first_nearby,
    )


def _summary(run: Run, chosen: Filter) -> Summary:
    return for_strangers(run.slices.summary(chosen))


def _chosen(registry: Registry, request: FilterRequest) -> tuple[Run, Filter]:
    run = registry.run(request.run)
    chosen = request.filter.filter(registry.notes(run, request.notes))
    return run, replace(chosen, model=run.slices.model_named(chosen.model))


def row_view(run: Run, chosen: Filter, n: int) -> Row:
    """`chosen` names its model."""
    table = run.row(chosen, n)
    example = run.store.example(n)
    verdict = final_verdict(run.store.result(chosen.model, n), note_on(chosen.notes, run.slices.note_keys[n]))
    explanation = run.store.record(chosen.model, n)
    compared = None
    if chosen.against:
        compared = ComparedCaption(
            title=title_of(chosen.against),
            caption=run.row(Filter(chosen.against, notes=chosen.notes), n)["excerpt"],
            warnings=table["compared warnings"],
            outcome=table["outcome"],
        )
    return Row(
        **judged_view(verdict),
        id=example.id,
        noteKey=run.slices.note_keys[n],
        warnings=table["warnings"],
        words=table["caption"].split(),
        shownWords=shown_words(table["caption"].split(), verdict),
        looked=table["looked"],
        causes=table["causes"],
        flat=bool(table["flat map"]),
        reference=example.captions[0] if example.captions else None,
        CIDEr=None if run.slices.columns(chosen.model, {}).are_long else table["CIDEr"],
        confidence=table["confidence"],
        compared=compared,
        thumbnails=_thumbnails(run, n),
        map=_telling_map(explanation, verdict) if explanation else None,
        boxes=labelled_boxes(example) if run.about.pairs else [[]],
    )


def _key_of_pictures(run: Run, n: int) -> str:
    picture_keys = run.store.picture_keys(n)
    return json.dumps([str(run.store.path), n] if None in picture_keys else picture_keys)


@cached(thumbnails, key=_key_of_pictures, lock=threading.Lock())
def _small_pictures(run: Run, n: int) -> list[PictureView]:
    side = _PAIR_SIDE if run.about.pairs else _PHOTO_SIDE
    return [picture_view(picture, side) for picture in run.store.pictures(n)]


def _thumbnails(run: Run, n: int) -> list[PictureView]:
    try:
        return _small_pictures(run, n)
    except InputError:  # the case says why when it is opened
        return []


def _telling_map(explanation: Explanation, verdict: Verdict) -> RowMap | None:
    """A pair's changed maps. For a photo, the map of the first wrong word in the row, or else of its first thing."""
    if explanation.changed is not None:
        return _row_map(explanation.changed, word=None)
    shown = shown_words(explanation.words, verdict)
    positions = [n for n in verdict.wrong_words or thing_positions(explanation.words) if n in shown]
    if explanation.spatial is None or not positions:
        return None
    attention = explanation.spatial[positions[0]]
    even_shares = attention * attention.size
    return _row_map(even_shares[None], word=explanation.words[positions[0]])


def _row_map(maps: Array, word: str | None) -> RowMap:
    rows, columns = grid_of(maps)
    grid = min(rows, _FINEST_IN_A_ROW), min(columns, _FINEST_IN_A_ROW)
    cells = regridded(maps, grid).reshape(len(maps), -1)
    return RowMap(grid=grid, cells=cells.astype(float).round(2).tolist(), word=word)


class FindingsRequest(RunRequest):
    model: str = ""
    against: str = ""
    embeds: bool = False  # the pictures, however long that takes


@router.post("/findings")
@queued("searching")
def findings(request: FindingsRequest, job: CurrentJob) -> Findings:
    run = job.registry.run(request.run)
    chosen = Filter(request.model, request.against, notes=job.registry.notes(run, request.notes))
    return findings_view(run, chosen, _MOST_FINDINGS, pictures=request.embeds or None, progress=job.progress)


class TableRequest(RunRequest):
    format: str
    against: str = ""
    names: dict[str, str] = Field({})


@router.post("/export_table")
@queued("stored")
def export_table(request: TableRequest, job: CurrentJob) -> Download:
    """Of all the models on the whole run. The format "methods" gives that paragraph alone."""
    run = job.registry.run(request.run)
    names = {model: name for model, name in request.names.items() if model in run.models}
    paper = run.paper(request.against, names, job.registry.notes(run, request.notes))
    if request.format == "methods":
        return download("methods.txt", f"{paper.methods()}\n".encode())
    table = paper.table(request.format)
    return download(f"models{FORMATS[request.format]}", table.encode())


@router.post("/open_case")
@queued("stored")
def open_case(request: CaseRequest, job: CurrentJob) -> CaseView:
    return stored_view(subject_of(job.registry, request), PICTURE_SIDE)


class ExportRequest(FilterRequest):
    format: str
    ticked: list[str] = Field([])
    look: FigureOptions = FigureOptions()


@router.post("/export_run")
@queued("models")
def export_run(request: ExportRequest, job: CurrentJob) -> Download:
    """Of the ticked cases, in the order of their ticking, or else of those that the filter lets through."""
    run, chosen = _chosen(job.registry, request)
    if request.format == "notes":
        return download("notes.json", notes_json(chosen.notes, run.note_keys))
    ticked = [run.slices.number_of(key) for key in request.ticked]
    if ticked:  # a case stays ticked when the filter moves on, so the filter says nothing about these
        chosen = Filter(chosen.model, chosen.against, cases=tuple(run.ids[n] for n in ticked), notes=chosen.notes)
    numbers = ticked or run.slices.ranked(chosen).tolist()
    if not numbers:
        raise InputError("No case passes the filter, so there is nothing to export.")
    if request.format == "csv":
        is_own_data = not job.registry.public and request.run in job.registry.runs
        return download("table.csv", run.csv(chosen, numbers, with_folders=is_own_data))
    if request.format == "html":
        if len(ticked) > REPORTED_CASES:
            raise InputError(
                f"A report from the page holds {REPORTED_CASES} cases. The command line can make a longer one."
            )
        return download("report.html", report_html(run, chosen, REPORTED_CASES, request.look.names))
    if len(ticked) > MAX_CASES:
        raise InputError(f"A figure holds {MAX_CASES} cases, and {len(ticked)} are ticked.")
    names = [chosen.model, run.slices.model_named(chosen.against)] if chosen.against else [chosen.model]
    cases = [run.case(n, names, chosen.notes) for n in ticked or numbers[:_UNTICKED_IN_A_FIGURE]]
    return exported(cases, request.format, request.look)
