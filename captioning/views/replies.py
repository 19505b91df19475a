"""A case as the viewer's scripts draw it: rounded, with maps as flat lists, and with only the leading concepts."""

import base64
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from typing_extensions import NotRequired, TypedDict

from captioning.analysis.cases import Case, true_boxes
from captioning.analysis.deletion import has_flat_map
from captioning.analysis.judging import where_it_looked
from captioning.core.errors import InputError
from captioning.core.explanation import Explanation
from captioning.core.grid import Array, Box, Grid, grid_of, regridded
from captioning.core.pictures import Picture
from captioning.core.shipped import title_of
from captioning.datasets.example import Example
from captioning.scoring.judges import content_positions
from captioning.scoring.judges.english.phrases import parse
from captioning.scoring.judges.verdict import Outcome

FINEST_SHOWN = 64  # cells along a side; a finer map is averaged down for the browser, and drawn whole in a figure
_CONCEPTS_OF_A_WORD = 5
_DETECTED_CONCEPTS = 14

Shares = list[tuple[str, float]]
Cells = list[list[float]]  # a map for each word or picture, row by row


class RecordView(TypedDict):
    name: str
    title: str
    accepts: list[str]
    caption: str
    words: Sequence[str]
    probabilities: list[float] | None
    rivals: list[Shares]
    edits: Sequence[str]
    remarks: list[str]  # back-offs and notices
    marks: Sequence[bool | None]
    reasons: Sequence[str]
    outcome: Outcome
    reason: str
    mistakes: Sequence[str]
    looked: str
    flat: bool
    things: list[Sequence[int]]  # the positions of each noun that names one; "hot dog" has two
    contentWords: list[int]
    hidden: NotRequired[list[list[int]]]  # cells, for each picture
    painted: NotRequired[list[list[int]]]
    grid: NotRequired[Grid]
    changed: NotRequired[Cells]
    matches: NotRequired[list[list[int]]]
    drawn: NotRequired[list[list[int]]]
    attention: NotRequired[list[list[float]]]
    spatial: NotRequired[Cells]  # in even shares: 1 everywhere is a flat map
    concepts: NotRequired[list[Shares]]
    detected: NotRequired[Shares]


class PictureView(TypedDict):
    url: str  # empty if the picture is gone
    aspect: float  # width ÷ height


class TrueBox(TypedDict):
    box: Box
    label: str


class CaseView(TypedDict):
    id: str
    references: Sequence[str]
    change: str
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


def picture_url(picture: Picture, side: int) -> str:
    return picture_view(picture, side)["url"]


def case_view(case: Case, side: int | None) -> CaseView:
    """Without `side`, the pictures are left out."""
    example = case.example
    records = [record_view(case, name) for name in case.records]
    view = CaseView(
        id=example.id, references=example.captions, change=example.change, boxes=_true_boxes(example), records=records
    )
    if side:
        view["pictures"] = [picture_view(picture, side) for picture in case.pictures]
    return view


def _true_boxes(example: Example) -> list[list[TrueBox]]:
    names = {instance.box: instance.name for instance in example.instances or ()}
    return [[TrueBox(box=box, label=names.get(box, "")) for box in boxes] for boxes in true_boxes(example)]


def stored_view(case: Case, side: int) -> CaseView:
    """A stored case still opens when its pictures are gone or replaced, and is then drawn on none."""
    try:
        return case_view(case, side)
    except InputError as error:
        view = case_view(case, None)
        view["pictures"] = [PictureView(url="", aspect=1)] * len(case.pictures)
        view["problem"] = str(error)
        return view


def record_view(case: Case, name: str) -> RecordView:
    seen, example, verdict = case.records[name], case.example, case.verdict(name)
    view = RecordView(
        name=name,
        title=title_of(name),
        accepts=sorted(case.accepts.get(name, ())),
        caption=seen.caption,
        words=seen.words,
        probabilities=None if seen.probabilities is None else _rounded(seen.probabilities),
        rivals=[[(word, round(chance, 4)) for word, chance in rivals] for rivals in seen.rivals],
        edits=seen.edits,
        remarks=seen.remarks(with_edits=False),
        marks=verdict.marks,
        reasons=verdict.reasons,
        outcome=verdict.outcome,
        reason=verdict.all_reasons,
        mistakes=verdict.mistakes,
        looked=where_it_looked(verdict, seen, example),
        flat=has_flat_map(seen),
        things=[thing.positions for phrase in parse(seen.words).shown for thing in phrase.things[-1:]],
        contentWords=content_positions(seen.words),
    )
    if seen.changed is not None:
        view["grid"] = _shown_grid(seen.changed)
        view["changed"] = pair_cells(seen.changed)
    if seen.spatial is not None:
        view["grid"] = grid = _shown_grid(seen.spatial)
        even_shares = regridded(seen.spatial, grid) * seen.spatial[0].size
        view["spatial"] = _rounded(even_shares.reshape(len(seen.words), -1), digits=2)
    if seen.grid and seen.grid == view.get("grid"):  # single cells cannot be pointed out on a coarser grid
        _add_single_cells(view, seen, seen.grid)
    if seen.attention is not None:
        view["attention"] = _rounded(seen.attention)
    if seen.concepts is not None and seen.concept_names:
        view["concepts"] = [_leading(row, seen.concept_names, _CONCEPTS_OF_A_WORD) for row in seen.concepts]
    if seen.detected is not None and seen.concept_names:
        view["detected"] = _leading(seen.detected, seen.concept_names, _DETECTED_CONCEPTS)
    return view


def pair_cells(maps: Array) -> Cells:
    cells: Cells = _rounded(regridded(maps, _shown_grid(maps)).reshape(2, -1))
    return cells


def _add_single_cells(view: RecordView, seen: Explanation, grid: Grid) -> None:
    def numbers(masks: NDArray[np.bool_]) -> list[list[int]]:
        return [np.flatnonzero(mask).tolist() for mask in masks.reshape(-1, *grid)]

    if seen.matches is not None:
        rows, columns = seen.matches[..., 0], seen.matches[..., 1]
        view["matches"] = (rows * grid[1] + columns).reshape(2, -1).tolist()
    if seen.drawn is not None:
        view["drawn"] = numbers(seen.drawn)
    if seen.hidden is not None:
        view["hidden"] = numbers(seen.hidden)
    if seen.painted is not None:
        view["painted"] = numbers(seen.painted)


def _shown_grid(maps: Array) -> Grid:
    rows, columns = grid_of(maps)
    return min(rows, FINEST_SHOWN), min(columns, FINEST_SHOWN)


def _leading(values: Array, names: Sequence[str], count: int) -> Shares:
    highest_first = np.argsort(-values, kind="stable")
    return [(names[n], round(float(values[n]), 4)) for n in highest_first[:count]]


def _rounded(array: NDArray[Any], digits: int = 4) -> Any:
    return array.astype(float).round(digits).tolist()
