"""What the Errors tab can ask about a run. The browser gets one page of it at a time."""

from functools import lru_cache

from captioning.analysis.cases import pictures_of, stored_case, title_of
from captioning.analysis.exports import table_csv, table_row
from captioning.analysis.notes import Notebook, Notes, checked_note, merged, read_notes
from captioning.analysis.slices import Filter, Run
from captioning.analysis.verdicts import judge_caption
from captioning.core.errors import InputError
from captioning.core.limits import MAX_CAPTION_FILE_BYTES
from captioning.datasets.example import Example
from captioning.ui.questions import Request
from captioning.ui.registry import Library
from captioning.ui.uploads import uploaded
from captioning.ui.viewer_actions import PICTURE_SIDE, Reply, download, exported
from captioning.views.cases import MAX_CASES
from captioning.views.report import REPORTED_CASES, picture_url, report_html, stored_view

PAGE = 8
_THUMBNAIL = (144, 96)


def open_run(library: Library, request: Request) -> Reply:
    run = library.run(request["run"])
    about = run.store.about
    return {
        "id": about["id"],
        "data": about["data"],
        "pairs": about["pairs"],
        "models": [{"name": name, "title": title_of(name)} for name in run.models],
        "notes": None if library.public else _notebook(library, request).read(),
    }


def upload_run(library: Library, request: Request) -> Reply:
    pairs = bool(request["pairs"])
    models = {name: library.model(name, "mvam" if pairs else "wwt") for name in request["models"][:3]}
    return {"run": library.visitor_runs.make([uploaded(path) for path in request["uploads"]], pairs, models)}


def rank(library: Library, request: Request) -> Reply:
    run, chosen = library.run(request["run"]), _filter(request)
    numbers, start = run.ranked(chosen), max(int(request.get("page", 0)), 0) * PAGE
    return {
        "summary": run.summary(chosen),
        "page": PAGE,
        "rows": [_row(run, chosen, n) for n in numbers[start : start + PAGE].tolist()],
    }


def _row(run: Run, chosen: Filter, n: int) -> Reply:
    example, row = run.store.example(n), table_row(run.store, chosen.model or run.models[0], n)
    words = row["caption"].split()
    return row | {
        "references": row["references"][:1],
        "words": words,
        "marks": judge_caption(words, example).marks,
        "against": run.store.result(chosen.against, n).caption if chosen.against else "",
        "thumbnails": _thumbnails(example),
    }


@lru_cache(256)
def _thumbnails(example: Example) -> list[str]:
    try:
        return [picture_url(source, _THUMBNAIL[0]) for source in pictures_of(example, _THUMBNAIL)]
    except InputError:  # the case says why when it is opened
        return []


def open_case(library: Library, request: Request) -> Reply:
    run = library.run(request["subject"]["run"])
    names = [name for name in request.get("models") or run.models if name in run.models]
    return stored_view(stored_case(run.store, run.number_of(request["subject"]["case"]), names), PICTURE_SIDE)


def export_run(library: Library, request: Request) -> Reply:
    """Of the ticked cases, or else of those that the filter lets through."""
    run, chosen = library.run(request["run"]), _filter(request)
    ticked, notes = [run.number_of(key) for key in request.get("ticked", [])], _notes(request)
    numbers, model = ticked or run.ranked(chosen).tolist(), chosen.model or run.models[0]
    if not numbers:
        raise InputError("No case passes the filter, so there is nothing to export.")
    if request["format"] == "csv":
        return download("table.csv", table_csv(run.store, model, numbers, notes))
    if request["format"] == "html":
        if len(ticked) > REPORTED_CASES:
            raise InputError(
                f"A report from the page holds {REPORTED_CASES} cases. The command line can make a longer one."
            )
        return download("report.html", report_html(run, chosen, numbers[:REPORTED_CASES], notes))
    if len(ticked) > MAX_CASES:
        raise InputError(f"A figure holds {MAX_CASES} cases, and {len(ticked)} are ticked.")
    names = [model, *filter(None, [chosen.against])]
    return exported([stored_case(run.store, n, names) for n in ticked or numbers[:3]], request)


def save_note(library: Library, request: Request) -> Reply:
    return {"notes": _notebook(library, request).write(str(request["case"]), checked_note(request["note"]))}


def import_notes(library: Library, request: Request) -> Reply:
    if (file := uploaded(request["upload"])).stat().st_size > MAX_CAPTION_FILE_BYTES:
        raise InputError(f"{file.name}: more than the limit of {MAX_CAPTION_FILE_BYTES // 10**6} MB for notes.")
    new = read_notes(file)
    return {
        "notes": merged(_notes(request), new) if library.public else _notebook(library, request).merge(new),
        "read": len(new),
    }


def _notebook(library: Library, request: Request) -> Notebook:
    if library.public:
        raise InputError("This host keeps no notes: they stay in your browser.")
    return Notebook(library.run(request["run"]).store.about["id"])


def _notes(request: Request) -> Notes:
    return {key: checked_note(note) for key, note in request.get("notes", {}).items()}


def _filter(request: Request) -> Filter:
    wanted = request.get("filter", {})
    facets = tuple((facet, value) for facet, value in wanted.get("facets", {}).items() if value)
    cases = None if wanted.get("cases") is None else tuple(wanted["cases"])
    return Filter(wanted.get("model", ""), wanted.get("against", ""), str(wanted.get("word", ""))[:200], facets, cases)


ACTIONS = (open_run, upload_run, rank, open_case, export_run, save_note, import_notes)
