"""A run's case as one row of the page's list: its caption, small pictures, and the map to draw on them."""

import json

from captioning.core.errors import InputError
from captioning.core.explanation import Explanation
from captioning.core.grid import Array, grid_of, regridded
from captioning.core.recent import Recent
from captioning.core.shipped import title_of
from captioning.figures.views.answers import PictureView, picture_view
from captioning.figures.views.descriptions import labelled_boxes
from captioning.judges import Verdict, thing_positions
from captioning.runs.judging import final_verdict
from captioning.runs.notes import note_on
from captioning.runs.run import Run
from captioning.runs.slices import Filter
from captioning.server.run_replies import ComparedCaption, Row, RowMap

_PHOTO_SIDE = 320  # pixels
_PAIR_SIDE = 200  # as two share a row
_FINEST_IN_A_ROW = 24  # cells along a side
thumbnails: Recent[list[PictureView]] = Recent(256)


def row_view(run: Run, chosen: Filter, n: int) -> Row:
    """`chosen` names its model."""
    table = run.row(chosen, n)
    example = run.store.example(n)
    verdict = final_verdict(run.store.result(chosen.model, n), note_on(chosen.notes, run.slices.note_keys[n]))
    explanation = run.store.record(chosen.model, n)
    compared = None
    if chosen.against:
        compared = ComparedCaption(
            title=title_of(chosen.against),
            caption=table["compared caption"],
            warnings=table["compared warnings"],
            outcome=table["outcome"],
        )
    return Row(
        id=example.id,
        noteKey=run.slices.note_keys[n],
        warnings=table["warnings"],
        words=table["caption"].split(),
        marks=verdict.marks,
        reasons=verdict.reasons,
        outcome=verdict.outcome,
        reason=verdict.reason,
        mistakes=verdict.mistakes,
        looked=table["looked"],
        flat=table["flat map"],
        reference=example.captions[0] if example.captions else None,
        CIDEr=table["CIDEr"],
        confidence=table["confidence"],
        compared=compared,
        thumbnails=_thumbnails(run, n),
        map=_telling_map(explanation, verdict) if explanation else None,
        boxes=labelled_boxes(example) if run.about.pairs else [[]],
    )


def _thumbnails(run: Run, n: int) -> list[PictureView]:
    picture_keys = run.store.picture_keys(n)
    key = json.dumps([str(run.store.path), n] if None in picture_keys else picture_keys)
    if known := thumbnails.get(key):
        return known
    side = _PAIR_SIDE if run.about.pairs else _PHOTO_SIDE
    try:
        return thumbnails.put(key, [picture_view(picture, side) for picture in run.store.pictures(n)])
    except InputError:  # the case says why when it is opened
        return []


def _telling_map(explanation: Explanation, verdict: Verdict) -> RowMap | None:
    """A pair's changed maps. For a photo, the map of the first wrong word, or else of the first thing named."""
    if explanation.changed is not None:
        return _row_map(explanation.changed, word=None)
    wrong = [position for position, mark in enumerate(verdict.marks) if mark is False]
    positions = wrong or thing_positions(explanation.words)
    if explanation.spatial is None or not positions:
        return None
    attention = explanation.spatial[positions[0]]
    even_shares = attention * attention.size
    return _row_map(even_shares[None], word=explanation.words[positions[0]])


def _row_map(maps: Array, word: str | None) -> RowMap:
    rows, columns = grid_of(maps)
    grid = min(rows, _FINEST_IN_A_ROW), min(columns, _FINEST_IN_A_ROW)
    cells = regridded(maps, grid).reshape(len(maps), -1)
    return RowMap(grid=grid, cells=cells.astype(float).round(2).tolist(), word=word)
