"""What the Errors tab can ask about a run. The browser gets one page of it at a time."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from captioning.analysis.notes import Notebook, merged, read_notes
from captioning.analysis.run import Run
from captioning.analysis.slices import Filter
from captioning.analysis.table import final_verdict, row_of, table_csv
from captioning.core.errors import InputError
from captioning.core.limits import MAX_CAPTION_FILE_BYTES
from captioning.core.recent import Recent
from captioning.core.shipped import title_of
from captioning.ui.case_actions import PICTURE_SIDE, download, exported
from captioning.ui.registry import Registry
from captioning.ui.subjects import subject_of
from captioning.ui.uploads import uploaded
from captioning.views.figure_options import MAX_CASES
from captioning.views.replies import CaseView, picture_url, stored_view
from captioning.views.report import REPORTED_CASES, report_html
from captioning.views.requests import MOST_MODELS, CaseRequest
from captioning.views.run_requests import (
    ExportRequest,
    ImportNotesRequest,
    NewRunRequest,
    NoteRequest,
    PredictionsRequest,
    RankRequest,
    RunRequest,
)

Reply = Mapping[str, Any]
PAGE = 8
_THUMBNAIL_SIDE = 144
_UNTICKED_IN_A_FIGURE = 3
thumbnails: Recent[list[str]] = Recent(256)


def open_run(registry: Registry, request: RunRequest) -> Reply:
    run = registry.run(request.run)
    return {
        "id": run.about.id,
        "earlierId": run.about.earlier_id,
        "data": run.about.data,
        "pairs": run.about.pairs,
        "models": [{"name": name, "title": title_of(name)} for name in run.models],
        "notices": run.notices(),
        "chairProtocol": run.chair_protocol(),
        "notes": None if registry.public else run.notebook.read(),
    }


def upload_run(registry: Registry, request: NewRunRequest) -> Reply:
    pictures = 2 if request.pairs else 1
    models = {name: registry.model(name, pictures) for name in request.models[:MOST_MODELS]}
    return {"run": registry.visitor_runs.make([uploaded(path) for path in request.uploads], pictures, models)}


def add_predictions(registry: Registry, request: PredictionsRequest) -> Reply:
    """To a copy of the run: a visitor never changes the app's own files."""
    files = [uploaded(path) for path in request.uploads]
    return {"run": registry.visitor_runs.extend(registry.run(request.run), files)}


def rank(registry: Registry, request: RankRequest) -> Reply:
    run, chosen = _chosen(registry, request)
    start = request.page * PAGE
    numbers = run.slices.ranked(chosen)[start : start + PAGE].tolist()
    return {"summary": run.slices.summary(chosen), "page": PAGE, "rows": [_row(run, chosen, n) for n in numbers]}


def _chosen(registry: Registry, request: RankRequest) -> tuple[Run, Filter]:
    run = registry.run(request.run)
    chosen = request.filter.filter(registry.notes(run, request.notes))
    return run, replace(chosen, model=run.slices.model_named(chosen.model))


def _row(run: Run, chosen: Filter, n: int) -> Reply:
    row = row_of(run.store, chosen, n)
    del row["pictures"]  # the server's paths
    verdict = final_verdict(run.store.result(chosen.model, n), run.store.example(n), chosen.notes)
    return row | {
        "references": row["references"][:1],
        "words": row["caption"].split(),
        "marks": verdict.marks,
        "reasons": verdict.reasons,
        "mistakes": verdict.mistakes,
        "thumbnails": _thumbnails(run, n),
    }


def _thumbnails(run: Run, n: int) -> list[str]:
    key = json.dumps(run.store.picture_keys(n) or [str(run.store.path), n])
    if known := thumbnails.get(key):
        return known
    try:
        return thumbnails.put(key, [picture_url(picture, _THUMBNAIL_SIDE) for picture in run.store.pictures(n)])
    except InputError:  # the case says why when it is opened
        return []


def open_case(registry: Registry, request: CaseRequest) -> CaseView:
    return stored_view(subject_of(registry, request), PICTURE_SIDE)


def export_run(registry: Registry, request: ExportRequest) -> Reply:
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


def save_note(registry: Registry, request: NoteRequest) -> Reply:
    return {"notes": _notebook(registry, request).write(request.case, request.note)}


def import_notes(registry: Registry, request: ImportNotesRequest) -> Reply:
    file = uploaded(request.upload)
    if file.stat().st_size > MAX_CAPTION_FILE_BYTES:
        raise InputError(f"{file.name}: more than the limit of {MAX_CAPTION_FILE_BYTES // 10**6} MB for notes.")
    new = read_notes(file)
    notes = merged(request.notes, new) if registry.public else _notebook(registry, request).merge(new)
    return {"notes": notes, "read": len(new)}


def _notebook(registry: Registry, request: RunRequest) -> Notebook:
    if registry.public:
        raise InputError("This host keeps no notes: they stay in your browser.")
    return registry.run(request.run).notebook
