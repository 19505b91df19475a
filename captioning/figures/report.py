"""A single HTML file of cases, whose word hover works offline. It can be published as a static Space."""

from typing_extensions import NotRequired, TypedDict

from captioning.core.errors import without_folders
from captioning.core.shipped import title_of
from captioning.figures.styles import BrowserScale
from captioning.figures.viewer import CaseView, standalone_page, stored_view
from captioning.runs.notes import Note
from captioning.runs.run import Run
from captioning.runs.slices import Filter
from captioning.runs.summary import Summary, for_strangers

REPORTED_CASES = 40
_PICTURE_SIDE = 480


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
        summary=for_strangers(run.slices.summary(rated)),
        chairProtocol=run.chair_protocol(model),
    )
    notes = [chosen.notes.get(run.slices.note_keys[n]) for n in numbers]
    return standalone_page(cases, notes=notes, heading=heading).encode()
