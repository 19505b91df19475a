"""A single HTML file of cases, whose word hover works offline. It can be published as a static Space."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from typing_extensions import NotRequired, TypedDict

from captioning.core.errors import InputError, without_folders
from captioning.core.events import Progress
from captioning.figures.styles import BrowserScale
from captioning.figures.viewer import CaseView, PictureView, framed, picture_view, standalone_page, stored_view
from captioning.runs.findings import Finding, can_be_searched
from captioning.runs.notes import Note
from captioning.runs.paper import display_names
from captioning.runs.run import Run
from captioning.runs.slices import Filter
from captioning.runs.summary import Summary, for_strangers
from captioning.runs.typesetting import html_table

REPORTED_CASES = 40
_CASES_IN_A_NOTEBOOK = 3
_LEADING_FINDINGS = 5
_THUMBNAILS = 4  # of a finding
_PICTURE_SIDE = 480
_THUMBNAIL_SIDE = 160


class FindingView(TypedDict):
    name: str
    kind: str
    sentence: str
    cases: int
    against: str  # the other model's name, if it is of a difference
    thumbnails: list[PictureView]


class Findings(TypedDict):
    findings: list[FindingView]
    isSearched: bool  # false where there are too few captions or mistakes
    picturesLeftOut: int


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
    findings: Findings  # of the whole run
    methods: str


class Report(TypedDict):
    cases: list[CaseView]
    notes: list[Note | None]  # for each case
    scales: dict[str, BrowserScale]
    heading: NotRequired[Heading]  # a notebook's view has none


def findings_view(
    run: Run,
    chosen: Filter,
    most: int,
    *,
    names: Mapping[str, str] | None = None,
    pictures: bool | None = None,
    progress: Progress | None = None,
) -> Findings:
    found, left_out = run.findings(chosen, names=names, pictures=pictures, progress=progress)
    views = [
        FindingView(
            name=finding.name,
            kind=finding.kind,
            sentence=finding.sentence,
            cases=len(finding.numbers),
            against=finding.against,
            thumbnails=list(_thumbnails(run, _shown_cases(finding))),
        )
        for finding in found[:most]
    ]
    is_searched = can_be_searched(run.slices.columns(chosen.model, chosen.notes))
    return Findings(findings=views, isSearched=is_searched, picturesLeftOut=left_out)


def _shown_cases(finding: Finding) -> list[int]:
    """Of like pictures, from the whole group: its most typical ones would make it look purer than it is."""
    step = max(len(finding.numbers) // _THUMBNAILS, 1) if finding.kind == "pictures" else 1
    return list(map(int, finding.numbers[::step][:_THUMBNAILS]))


def _thumbnails(run: Run, numbers: Iterable[int]) -> Iterator[PictureView]:
    for n in numbers:
        with suppress(InputError):  # predictions can be judged without their pictures
            yield picture_view(run.store.pictures(n)[-1], _THUMBNAIL_SIDE)


def notebook_view(run: Run) -> str:
    """A table of the models, and the first one's summary, findings and worst cases."""
    table = html_table(run.paper().rows_of_models()) if len(run.models) > 1 else ""
    return table + framed(report_html(run, Filter(notes=run.notes()), _CASES_IN_A_NOTEBOOK).decode(), "Run")


def report_html(run: Run, chosen: Filter, most: int, names: Mapping[str, str] | None = None) -> bytes:
    """The first of the cases that `chosen` lets through. The finding counts those that its picks left out."""
    model = run.slices.model_named(chosen.model)
    titles = display_names(run.models, names)
    models = list(dict.fromkeys([model, *filter(None, [chosen.against]), *run.models]))
    ranked, rated = run.slices.ranked(chosen), chosen.for_a_rate()
    numbers = ranked[:most].tolist()
    cases = [stored_view(run.case(n, models, chosen.notes), _PICTURE_SIDE) for n in numbers]
    for record in (record for case in cases for record in case["records"]):
        record["title"] = titles[record["name"]]
    heading = Heading(
        data=run.about.data,
        model=titles[model],
        against=titles.get(chosen.against, ""),
        others=[titles[name] for name in models if name not in (model, chosen.against)],
        filter=chosen.in_words(),
        notices=list(map(without_folders, run.notices())),
        listed=len(ranked),
        isPicked=chosen.cases is not None,
        scope=rated.in_words(),
        summary=for_strangers(run.slices.summary(rated)),
        chairProtocol=run.chair_protocol(model),
        findings=findings_view(run, chosen, _LEADING_FINDINGS, names=names),
        methods=run.paper(names=names, notes=chosen.notes).methods(),
    )
    notes = [chosen.notes.get(run.slices.note_keys[n]) for n in numbers]
    return standalone_page(cases, notes=notes, heading=heading).encode()
