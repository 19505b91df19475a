"""What the Errors tab can ask about a run. The browser gets one page of it at a time."""

import math
import time
from dataclasses import replace

import numpy as np

from captioning.core.errors import InputError
from captioning.core.limits import MAX_CAPTION_FILE_BYTES, MAX_NOTE_CHARACTERS, UPLOAD_LIFETIME_SECONDS
from captioning.core.shipped import title_of
from captioning.figures.options import MAX_CASES
from captioning.figures.report import REPORTED_CASES, report_html
from captioning.figures.views.answers import CaseView, stored_view
from captioning.runs.notes import Notebook, merging_edits, notes_json, read_notes_file
from captioning.runs.run import Run
from captioning.runs.slices import Filter
from captioning.runs.summary import summary_of
from captioning.server.case_actions import PICTURE_SIDE, download, exported
from captioning.server.case_replies import Download
from captioning.server.registry import Registry
from captioning.server.requests import CaseRequest
from captioning.server.run_replies import Done, ImportedNotes, NoteKey, OpenedRun, Ranking, RunModel, RunNotes
from captioning.server.run_requests import (
    EditNotesRequest,
    ExportRequest,
    FilterRequest,
    ImportNotesRequest,
    NoteKeyRequest,
    RankRequest,
    RunRequest,
)
from captioning.server.run_rows import row_view
from captioning.server.subjects import subject_of
from captioning.server.uploads import uploaded
from captioning.server.visitor_runs import Label

PAGE = 12  # cases
_UNTICKED_IN_A_FIGURE = 3


def open_run(registry: Registry, request: RunRequest) -> OpenedRun:
    run = registry.run(request.run)
    label = None if request.run in registry.runs else registry.visitor_runs.label(request.run)
    return OpenedRun(
        earlierIds=list(filter(None, [run.about.id, run.about.earlier_id])),
        title=registry.title_of_run(request.run),
        data=run.about.data,
        pairs=run.about.pairs,
        models=[RunModel(name=name, title=title_of(name)) for name in run.models],
        notices=run.notices(),
        mayBeJudgedAgain=bool(run.about.judged_otherwise()),
        isOwn=label is not None,
        isDownloadable=label is not None and label.has_pictures,
        minutesLeft=_minutes_left(label) if label and registry.public else None,
    )


def _minutes_left(label: Label) -> int:
    return max(math.ceil((label.made + UPLOAD_LIFETIME_SECONDS - time.time()) / 60), 1)


def rank(registry: Registry, request: RankRequest) -> Ranking:
    run, chosen = _chosen(registry, request)
    numbers = run.slices.ranked(chosen)
    last_page = max(len(numbers) - 1, 0) // PAGE
    page = min(request.page, last_page)
    if request.around is not None and request.around in run.ids:
        places = np.flatnonzero(numbers == run.slices.number_of(request.around))
        page = int(places[0]) // PAGE if len(places) else page

    start = page * PAGE
    first_nearby = max(start - PAGE, 0)
    summary = summary_of(run, chosen)
    across, rated = chosen.across_verdicts(), chosen.for_a_rate()
    breakdown = summary if across == chosen else summary_of(run, across)
    return Ranking(
        summary=summary,
        breakdown=breakdown,
        overview=breakdown if rated == across else summary_of(run, rated),
        chairProtocol=run.chair_protocol(chosen.model),
        models=len(run.models),
        page=page,
        pageSize=PAGE,
        rows=[row_view(run, chosen, n) for n in numbers[start : start + PAGE].tolist()],
        nearby=[run.ids[n] for n in numbers[first_nearby : start + 2 * PAGE]],
        firstNearby=first_nearby,
    )


def _chosen(registry: Registry, request: FilterRequest) -> tuple[Run, Filter]:
    run = registry.run(request.run)
    chosen = request.filter.filter(registry.notes(run, request.notes))
    return run, replace(chosen, model=run.slices.model_named(chosen.model))


def open_case(registry: Registry, request: CaseRequest) -> CaseView:
    return stored_view(subject_of(registry, request), PICTURE_SIDE)


def export_run(registry: Registry, request: ExportRequest) -> Download:
    """Of the ticked cases, in the order of their ticking, or else of those that the filter lets through."""
    run, chosen = _chosen(registry, request)
    if request.format == "notes":
        return download("notes.json", notes_json(chosen.notes, run.note_keys))
    ticked = [run.slices.number_of(key) for key in request.ticked]
    if ticked:  # a case stays ticked when the filter moves on, so the filter says nothing about these
        chosen = Filter(chosen.model, chosen.against, cases=tuple(run.ids[n] for n in ticked), notes=chosen.notes)
    numbers = ticked or run.slices.ranked(chosen).tolist()
    if not numbers:
        raise InputError("No case passes the filter, so there is nothing to export.")
    if request.format == "csv":
        is_own_data = not registry.public and request.run in registry.runs
        return download("table.csv", run.csv(chosen, numbers, with_folders=is_own_data))
    if request.format == "html":
        if len(ticked) > REPORTED_CASES:
            raise InputError(
                f"A report from the page holds {REPORTED_CASES} cases. The command line can make a longer one."
            )
        return download("report.html", report_html(run, chosen, REPORTED_CASES))
    if len(ticked) > MAX_CASES:
        raise InputError(f"A figure holds {MAX_CASES} cases, and {len(ticked)} are ticked.")
    names = [chosen.model, run.slices.model_named(chosen.against)] if chosen.against else [chosen.model]
    cases = [run.case(n, names, chosen.notes) for n in ticked or numbers[:_UNTICKED_IN_A_FIGURE]]
    return exported(cases, request.format, request.look)


def note_key(registry: Registry, request: NoteKeyRequest) -> NoteKey:
    run = registry.run(request.run)
    return NoteKey(key=run.slices.note_keys[run.slices.number_of(request.case)])


def read_notes(registry: Registry, request: RunRequest) -> RunNotes:
    return RunNotes(notes=registry.notes(registry.run(request.run), {}))


def edit_notes(registry: Registry, request: EditNotesRequest) -> Done:
    if registry.public:
        raise InputError("This host keeps no notes: they stay in your browser.")
    Notebook().edit(request.edits)
    return Done()


def import_notes(registry: Registry, request: ImportNotesRequest) -> ImportedNotes:
    """A public host keeps none, so it tells the browser which edits to make."""
    file = uploaded(request.upload)
    if file.stat().st_size > MAX_CAPTION_FILE_BYTES:
        raise InputError(f"{file.name}: more than the limit of {MAX_CAPTION_FILE_BYTES // 10**6} MB for notes.")
    run = registry.run(request.run)
    found = read_notes_file(file, run.note_keys, limit=MAX_NOTE_CHARACTERS if registry.public else math.inf)
    if registry.public:
        edits = merging_edits(request.notes, found.notes)
    else:
        run.notebook.merge(found.notes)
        edits = []
    return ImportedNotes(edits=edits, total=found.total, matching=found.matching, kept=len(found.notes))
