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
    outcome: str
    reason: str
    mistakes: Sequence[str]
    looked: str
    flat: bool
    grid: NotRequired[Grid]
    changed: NotRequired[Cells]
    matches: NotRequired[list[list[int]]]
    drawn: NotRequired[list[list[int]]]
    attention: NotRequired[list[list[float]]]
    spatial: NotRequired[Cells]  # in even shares: 1 everywhere is a flat map
    concepts: NotRequired[list[Shares]]
    detected: NotRequired[Shares]


class CaseView(TypedDict):
    id: str
    references: Sequence[str]
    change: str
    boxes: Sequence[Sequence[Box]]
    records: list[RecordView]
    pictures: NotRequired[list[str]]
    problem: NotRequired[str]  # why the pictures cannot be shown


def picture_url(picture: Picture, side: int) -> str:
    """Our own decoding of it: browsers show neither HEIC nor TIFF."""
    buffer = io.BytesIO()
    picture.preview(side).save(buffer, "JPEG", quality=88)
    return "data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode()


def case_view(case: Case, side: int | None) -> CaseView:
    """Without `side`, the pictures are left out."""
    example = case.example
    records = [record_view(case, name) for name in case.records]
    view = CaseView(
        id=example.id, references=example.captions, change=example.change, boxes=true_boxes(example), records=records
    )
    if side:
        view["pictures"] = [picture_url(picture, side) for picture in case.pictures]
    return view


def stored_view(case: Case, side: int) -> CaseView:
    """A stored case still opens when its pictures are gone or replaced, and is then drawn on none."""
    try:
        return case_view(case, side)
    except InputError as error:
        view = case_view(case, None)
        view["pictures"] = [""] * len(case.pictures)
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
    )
    if seen.changed is not None:
        _add_pair_maps(view, seen, seen.changed)
    if seen.spatial is not None:
        view["grid"] = grid = _shown_grid(seen.spatial)
        even_shares = regridded(seen.spatial, grid) * seen.spatial[0].size
        view["spatial"] = _rounded(even_shares.reshape(len(seen.words), -1), digits=2)
    if seen.attention is not None:
        view["attention"] = _rounded(seen.attention)
    if seen.concepts is not None and seen.concept_names:
        view["concepts"] = [_leading(row, seen.concept_names, _CONCEPTS_OF_A_WORD) for row in seen.concepts]
    if seen.detected is not None and seen.concept_names:
        view["detected"] = _leading(seen.detected, seen.concept_names, _DETECTED_CONCEPTS)
    return view


def _add_pair_maps(view: RecordView, seen: Explanation, changed: Array) -> None:
    view["grid"] = grid = _shown_grid(changed)
    view["changed"] = _rounded(regridded(changed, grid).reshape(2, -1))
    if grid != seen.grid:  # single cells cannot be pointed out on a coarser grid
        return
    if seen.matches is not None:
        rows, columns = seen.matches[..., 0], seen.matches[..., 1]
        view["matches"] = (rows * grid[1] + columns).reshape(2, -1).tolist()
    if seen.drawn is not None:
        view["drawn"] = [np.flatnonzero(drawn).tolist() for drawn in seen.drawn]


def _shown_grid(maps: Array) -> Grid:
    rows, columns = grid_of(maps)
    return min(rows, FINEST_SHOWN), min(columns, FINEST_SHOWN)


def _leading(values: Array, names: Sequence[str], count: int) -> Shares:
    highest_first = np.argsort(-values, kind="stable")
    return [(names[n], round(float(values[n]), 4)) for n in highest_first[:count]]


def _rounded(array: NDArray[Any], digits: int = 4) -> Any:
    return array.astype(float).round(digits).tolist()
