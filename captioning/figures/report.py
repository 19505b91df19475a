"""A single HTML file of cases, whose word hover works offline. It can be published as a static Space."""

import base64
import json
import re
from functools import cache
from pathlib import Path

from typing_extensions import NotRequired, TypedDict

from captioning.core.errors import without_folders
from captioning.core.shipped import title_of
from captioning.figures.views.answers import CaseView, stored_view
from captioning.figures.views.scales import BrowserScale, scales_for_browser
from captioning.runs.notes import Note
from captioning.runs.run import Run
from captioning.runs.slices import Filter
from captioning.runs.summary import Summary, summary_of

WEB = Path(__file__).parent.parent / "web" / "viewer"
STYLES = ("base.css", "viewer.css")
REPORTED_CASES = 40
_PICTURE_SIDE = 480
_PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>Caption Lens report</title><link rel="icon" href="data:,"><style>{css}</style>
<script type="importmap">{imports}</script></head>
<body class="lens"><script type="application/json" id="data">{data}</script>
<script type="module">import "lens/report.js";</script></body></html>
"""


class Heading(TypedDict):
    data: str
    model: str
    against: str
    others: list[str]  # models that are shown and not counted
    filter: list[str]
    notices: list[str]
    listed: int  # the cases that pass the filter
    isPicked: bool  # by hand, so in the order of their picking
    scope: list[str]  # how the cases of `summary` were chosen
    summary: Summary
    chairProtocol: str


class Report(TypedDict):
    cases: list[CaseView]
    notes: list[Note | None]  # for each case
    scales: dict[str, BrowserScale]
    heading: NotRequired[Heading]  # a notebook's view has none


def standalone_page(cases: list[CaseView], notes: list[Note | None], heading: Heading | None = None) -> str:
    """The viewer with its scripts, styles and pictures inside."""
    report = Report(cases=cases, notes=notes, scales=scales_for_browser())
    if heading:
        report["heading"] = heading
    data = json.dumps(report, separators=(",", ":")).replace("<", "\\u003c")  # so that no text can close the element
    css = "\n".join((WEB / name).read_text(encoding="utf-8") for name in (*STYLES, "report.css"))
    return _PAGE.format(css=css, imports=_import_map(), data=data)


@cache
def _import_map() -> str:
    """The page's own modules, each in a data URL. Such a module has no folder, so it imports the others by name."""
    imports = {}
    for path in sorted(WEB.glob("*.js")):
        source = re.sub(r'from "\./', 'from "lens/', path.read_text(encoding="utf-8"))
        imports[f"lens/{path.name}"] = "data:text/javascript;base64," + base64.b64encode(source.encode()).decode()
    return json.dumps({"imports": imports})


def report_html(run: Run, chosen: Filter, most: int) -> bytes:
    """The first of the cases that `chosen` lets through. The finding counts those that its picks left out."""
    model = run.slices.model_named(chosen.model)
    names = list(dict.fromkeys([model, *filter(None, [chosen.against]), *run.models]))
    ranked, rated = run.slices.ranked(chosen), chosen.for_a_rate()
    numbers = ranked[:most].tolist()
    cases = [stored_view(run.case(n, names, chosen.notes), _PICTURE_SIDE) for n in numbers]
    heading = Heading(
        data=run.about.data,
        model=title_of(model),
        against=title_of(chosen.against),
        others=[title_of(name) for name in names if name not in (model, chosen.against)],
        filter=chosen.in_words(),
        notices=list(map(without_folders, run.notices())),
        listed=len(ranked),
        isPicked=chosen.cases is not None,
        scope=rated.in_words(),
        summary=summary_of(run, rated),
        chairProtocol=run.chair_protocol(model),
    )
    return standalone_page(cases, [chosen.notes.get(run.slices.note_keys[n]) for n in numbers], heading).encode()
