"""A case as the viewer's scripts draw it: rounded, with maps as flat lists, and with only the leading concepts."""

import base64
import html
import io
import json
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from typing_extensions import NotRequired, TypedDict

from captioning.core.case import Case
from captioning.core.english.phrases import content_positions
from captioning.core.errors import InputError, without_folders
from captioning.core.explanation import Explanation
from captioning.core.grid import Array, Grid, regridded
from captioning.core.pictures import Picture
from captioning.core.shipped import DESCRIPTIONS, title_of
from captioning.core.verdict import Outcome, Sighting, Verdict
from captioning.figures.changes import best_matches, choice_at, clauses_of
from captioning.figures.styles import scales_for_browser
from captioning.figures.views import (
    Descriptions,
    TrueBox,
    describe_views,
    labelled_boxes,
    maps_of,
    shown_grid,
    things_named,
)

_CONCEPTS_OF_A_WORD = 5
DETECTED_CONCEPTS = 14

Shares = list[tuple[str, float]]
Cells = list[list[float]]  # a map for each word or picture, row by row

WEB = Path(__file__).parent.parent / "web" / "viewer"
_STYLES = ("base.css", "viewer.css", "report.css")
_PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>Caption Lens report</title><link rel="icon" href="data:,"><style>{css}</style>
<script type="importmap">{imports}</script></head>
<body class="lens"><script type="application/json" id="data">{data}</script>
<script type="module">import "lens/report.js";</script></body></html>
"""


class Concept(TypedDict):
    name: str
    attention: float  # α
    detected: float | None  # T
    pull: float | None  # what is left of T at this word
    firstPull: float | None  # at the first word


class Judged(TypedDict):
    """A verdict. docs/judge.md explains its fields."""

    outcome: Outcome
    label: str
    reason: str
    mistakes: Sequence[str]
    source: str
    marks: Sequence[bool | None]
    reasons: Sequence[str]
    sources: Sequence[str]
    sightings: Sequence[Sighting]
    doubt: float | None
    support: float | None
    cutOff: bool
    wasLookedAt: bool
    mayBeChecked: bool


class RecordView(Judged):
    name: str
    title: str
    description: str  # its title, spelt out
    accepts: list[str]
    caption: str
    raw: str  # all that the model wrote, where that is more
    words: Sequence[str]
    probabilities: list[float] | None
    prior: list[float] | None
    rivals: list[Shares]
    choices: list[tuple[int, str]]  # for each word, where the choice that it belongs to starts, and its words
    edits: Sequence[str]
    remarks: list[str]  # back-offs and notices
    looked: str
    causes: Sequence[str]  # for each word
    flat: bool
    things: list[Sequence[int]]  # the positions of each noun that names one; "hot dog" has two
    contentWords: list[int]
    mapMethod: str
    described: Descriptions
    grid: NotRequired[Grid]
    changed: NotRequired[Cells]
    unchanged: NotRequired[Cells]
    difference: NotRequired[Cells]  # what noise added to `changed`
    spatial: NotRequired[Cells]  # in even shares: 1 everywhere is a flat map
    matches: NotRequired[list[list[int]]]
    attention: NotRequired[list[list[float]]]
    clauses: NotRequired[int]  # how many, where the map shows several changes
    concepts: NotRequired[list[list[Concept]]]  # for each word, those that it attended to most
    detected: NotRequired[Shares]
    pull: NotRequired[list[list[float]]]  # for each word, what is left of each of `detected`


class PictureView(TypedDict):
    url: str  # empty if the picture is gone
    aspect: float  # width ÷ height


class CaseView(TypedDict):
    id: str
    references: Sequence[str]
    change: str
    credit: str
    boxes: list[list[TrueBox]]  # for each picture
    records: list[RecordView]
    pictures: NotRequired[list[PictureView]]
    problem: NotRequired[str]  # why the pictures cannot be shown


def picture_view(picture: Picture, side: int) -> PictureView:
    """Our own decoding of it: browsers show neither HEIC nor TIFF."""
    preview, buffer = picture.preview(side), io.BytesIO()
    preview.save(buffer, "JPEG", quality=88)
    url = "data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode()
    return PictureView(url=url, aspect=preview.width / preview.height)


def case_view(case: Case, side: int | None) -> CaseView:
    """Without `side`, the pictures are left out."""
    example = case.example
    records = [record_view(case, name) for name in case.records]
    view = CaseView(
        id=example.id,
        references=example.captions,
        change=example.change,
        credit=example.credit,
        boxes=labelled_boxes(example),
        records=records,
    )
    if side:
        view["pictures"] = [picture_view(picture, side) for picture in case.pictures]
    return view


def stored_view(case: Case, side: int) -> CaseView:
    """A stored case still opens when its pictures are gone or replaced, and is then drawn on none."""
    try:
        return case_view(case, side)
    except InputError as error:
        view = case_view(case, None)
        view["pictures"] = [PictureView(url="", aspect=1)] * len(case.pictures)
        view["problem"] = without_folders(str(error))
        return view


def judged_view(verdict: Verdict) -> Judged:
    return Judged(
        outcome=verdict.outcome,
        label=verdict.label,
        reason=verdict.all_reasons,
        mistakes=verdict.mistakes,
        source=verdict.source,
        marks=verdict.marks,
        reasons=verdict.reasons,
        sources=verdict.sources,
        sightings=verdict.sightings,
        doubt=verdict.doubt,
        support=verdict.support,
        cutOff=verdict.cut_off,
        wasLookedAt=verdict.was_looked_at,
        mayBeChecked=verdict.may_be_checked,
    )


def record_view(case: Case, name: str) -> RecordView:
    explanation, assessment = case.records[name], case.assessment(name)
    view = RecordView(
        **judged_view(assessment.verdict),
        name=name,
        title=title_of(name),
        description=DESCRIPTIONS.get(name, ""),
        accepts=sorted(case.accepts.get(name, ())),
        caption=explanation.caption,
        raw=explanation.raw or "",
        words=explanation.words,
        probabilities=None if explanation.probabilities is None else rounded(explanation.probabilities),
        prior=None if explanation.prior is None else rounded(explanation.prior),
        rivals=[[(word, round(chance, 4)) for word, chance in rivals] for rivals in explanation.rivals],
        choices=[choice_at(explanation, position) for position in range(len(explanation.words))],
        edits=explanation.edits,
        remarks=explanation.remarks(with_edits=False),
        looked=assessment.looked,
        causes=assessment.causes,
        flat=assessment.has_flat_map,
        things=list(things_named(explanation)),
        contentWords=content_positions(explanation.words),
        mapMethod=explanation.map_method,
        described=describe_views(case, name),
    )
    for map_name, maps in maps_of(explanation).items():
        view["grid"] = shown_grid(maps)
        view[map_name] = pair_cells(maps, digits=2 if map_name == "spatial" else 4)
    if explanation.matches is not None and explanation.grid == view.get("grid"):  # a coarser grid has other cells
        view["matches"] = best_matches(explanation.matches).tolist()
    if clauses := clauses_of(explanation):
        view["clauses"] = len(clauses)
    if explanation.attention is not None:
        view["attention"] = rounded(explanation.attention)
    if explanation.concepts is not None and explanation.concept_names:
        view["concepts"] = _concepts_of_words(explanation, explanation.concepts, explanation.concept_names)
    if explanation.detected is not None and explanation.concept_names:
        leading = highest(explanation.detected, DETECTED_CONCEPTS)
        view["detected"] = [(explanation.concept_names[n], rounded(explanation.detected[n])) for n in leading]
        if explanation.pull is not None:
            view["pull"] = rounded(explanation.pull[:, leading])
    return view


def pair_cells(maps: Array, digits: int = 4) -> Cells:
    """Or those of a photo's words."""
    rows, columns = grid = shown_grid(maps)
    cells: Cells = rounded(regridded(maps, grid).reshape(len(maps), rows * columns), digits)
    return cells


def _concepts_of_words(explanation: Explanation, attention: Array, names: Sequence[str]) -> list[list[Concept]]:
    def concept(word: int, number: int) -> Concept:
        return Concept(
            name=names[number],
            attention=rounded(attention[word, number]),
            detected=None if explanation.detected is None else rounded(explanation.detected[number]),
            pull=None if explanation.pull is None else rounded(explanation.pull[word, number]),
            firstPull=None if explanation.pull is None else rounded(explanation.pull[0, number]),
        )

    return [
        [concept(word, number) for number in highest(of_a_word, _CONCEPTS_OF_A_WORD)]
        for word, of_a_word in enumerate(attention)
    ]


def highest(values: Array, count: int) -> list[int]:
    """The positions of the highest values, from the top down."""
    positions: list[int] = np.argsort(-values, kind="stable")[:count].tolist()
    return positions


def rounded(array: NDArray[Any], digits: int = 4) -> Any:
    return array.astype(float).round(digits).tolist()


# The viewer as one file


def standalone_page(cases: list[CaseView], **of_a_report: object) -> str:
    """The viewer with its scripts, styles and pictures inside. A report adds the other fields of its `Report`."""
    shown = {"cases": cases, "notes": [None] * len(cases), "scales": scales_for_browser(), **of_a_report}
    data = json.dumps(shown, separators=(",", ":")).replace("<", "\\u003c")  # so that no text can close the element
    css = "\n".join((WEB / name).read_text(encoding="utf-8") for name in _STYLES)
    return _PAGE.format(css=css, imports=_import_map(), data=data)


def framed(page: str, title: str) -> str:
    """For a notebook. The frame keeps the page's styles and names apart, and the page then sets its height."""
    return f'<iframe title="{title}" srcdoc="{html.escape(page)}" style="width:100%;height:620px;border:0"></iframe>'


@cache
def _import_map() -> str:
    """The page's own modules, each in a data URL. Such a module has no folder, so it imports the others by name."""
    imports = {}
    for path in sorted(WEB.glob("*.js")):
        source = re.sub(r'from "\./', 'from "lens/', path.read_text(encoding="utf-8"))
        imports[f"lens/{path.name}"] = "data:text/javascript;base64," + base64.b64encode(source.encode()).decode()
    return json.dumps({"imports": imports})
