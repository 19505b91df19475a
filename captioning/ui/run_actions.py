"""What the Errors tab can ask about a run. The browser gets one page of it at a time."""

from dataclasses import replace

import numpy as np

from captioning.analysis.notes import Notebook, merged, read_notes
from captioning.analysis.run import Run
from captioning.analysis.slices import Filter
from captioning.analysis.table import table_csv
from captioning.core.errors import InputError
from captioning.core.limits import MAX_CAPTION_FILE_BYTES
from captioning.core.shipped import title_of
from captioning.ui.case_actions import PICTURE_SIDE, download, exported
from captioning.ui.registry import Registry
from captioning.ui.subjects import subject_of
from captioning.ui.uploads import uploaded
from captioning.views.case_replies import Download
from captioning.views.figure_options import MAX_CASES
from captioning.views.replies import CaseView, stored_view
from captioning.views.report import REPORTED_CASES, report_html
from captioning.views.requests import CaseRequest
from captioning.views.run_replies import ImportedNotes, OpenedRun, Ranking, RunModel, SavedNotes, summary_of
from captioning.views.run_requests import (
    ExportRequest,
    FilterRequest,
    ImportNotesRequest,
    NoteRequest,
    RankRequest,
    RunRequest,
)
from captioning.views.run_rows import row_view

PAGE = 12  # cases
_UNTICKED_IN_A_FIGURE = 3
_ABOUT_THE_VERDICT = ("verdict", "mistake", "hallucinated", "looked", "outcome")


def open_run(registry: Registry, request: RunRequest) -> OpenedRun:
    run = registry.run(request.run)
    return OpenedRun(
        id=run.about.id,
        earlierId=run.about.earlier_id,
        title=registry.title_of_run(request.run),
        data=run.about.data,
        pairs=run.about.pairs,
        models=[RunModel(name=name, title=title_of(name)) for name in run.models],
        notices=run.notices(),
        chairProtocol=run.chair_protocol(),
        notes=None if registry.public else run.notebook.read(),
    )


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
    broad = replace(chosen, facets=tuple(facet for facet in chosen.facets if facet[0] not in _ABOUT_THE_VERDICT))
    return Ranking(
        summary=summary,
        overview=summary if broad.facets == chosen.facets else summary_of(run, replace(broad, sample=0)),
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
    ticked = [run.slices.number_of(key) for key in request.ticked]
    if ticked:  # a case stays ticked when the filter moves on, so the filter says nothing about these
        chosen = Filter(chosen.model, chosen.against, cases=tuple(request.ticked), notes=chosen.notes)
    numbers = ticked or run.slices.ranked(chosen).tolist()
    if not numbers:
        raise InputError("No case passes the filter, so there is nothing to export.")
    if request.format == "csv":
        is_own_data = not registry.public and request.run in registry.runs
        return download("table.csv", table_csv(run.store, chosen, numbers, with_folders=is_own_data))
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


def save_note(registry: Registry, request: NoteRequest) -> SavedNotes:
    return SavedNotes(notes=_notebook(registry, request).write(request.case, request.note))


def import_notes(registry: Registry, request: ImportNotesRequest) -> ImportedNotes:
    file = uploaded(request.upload)
    if file.stat().st_size > MAX_CAPTION_FILE_BYTES:
        raise InputError(f"{file.name}: more than the limit of {MAX_CAPTION_FILE_BYTES // 10**6} MB for notes.")
    new = read_notes(file)
    notes = merged(request.notes, new) if registry.public else _notebook(registry, request).merge(new)
    return ImportedNotes(notes=notes, read=len(new))


def _notebook(registry: Registry, request: RunRequest) -> Notebook:
    if registry.public:
        raise InputError("This host keeps no notes: they stay in your browser.")
    return registry.run(request.run).notebook
