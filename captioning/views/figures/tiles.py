"""A photo's tiles, as in WWT's Fig. 2: a word, its map, and its strongest concept. Lengths are inches."""

import math
import string
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from captioning.analysis.cases import Case
from captioning.core.batching import batches
from captioning.core.errors import InputError
from captioning.core.explanation import Explanation
from captioning.scoring.judges import content_positions
from captioning.views.figure_options import FigureOptions
from captioning.views.figures.blocks import Block, Panel, Text, share, stacked, table
from captioning.views.figures.legend import method_of
from captioning.views.figures.page import COMFORTABLE_SIZE, PICTURE_GAP, legible_width
from captioning.views.figures.panels import edited_cells
from captioning.views.figures.text import GREY, SMALL, one_line, paragraph, widest, words_in
from captioning.views.scales import SCALES

_WIDEST_LABEL = 0.9  # a longer one takes more lines, and does not push the tiles apart
_PUNCTUATION = string.punctuation.replace("'", "")  # the apostrophe is part of a word such as 's
_LABEL_GAP = 0.01
_LABEL_MARGIN = 0.03  # keeps the labels of neighbours apart


@dataclass(frozen=True)
class Tile:
    word: list[Text]
    panel: Panel
    concept: list[Text]  # empty for a model without concepts


@dataclass(frozen=True)
class TileGrid:
    columns: int
    column_width: float
    tile_width: float  # less than the column's where a label needs the room
    is_photo_beside: bool  # whether it leaves a column free for the photo


def check_words(cases: Sequence[Case], options: FigureOptions) -> None:
    if not isinstance(options.words, tuple):
        return
    records = [seen for case in cases for seen in case.records.values() if seen.spatial is not None]
    said = {_plain(word) for seen in records for word in seen.words}
    for word in options.words:
        if _plain(word) not in said:
            raise InputError(f"No caption in the figure has a map for the word {word!r}.")


def tiles_of(seen: Explanation, photo: Panel, options: FigureOptions) -> list[Tile]:
    if seen.spatial is None:
        return []
    cells = edited_cells(seen, 0)
    tiles = []
    for n in _positions(seen.words, options):
        even_shares = seen.spatial[n] * seen.spatial[n].size
        panel = replace(photo, overlay=(even_shares, SCALES["attention"]), cells=cells, method=method_of(seen))
        tiles.append(Tile(words_in(seen.words[n]), panel, _strongest_concept(seen, n)))
    return tiles


def grid_for(models: Sequence[Sequence[Tile]], width: float, height: float, columns: int | None) -> TileGrid:
    """One grid for the tiles of all of a photo's models. They are `height` tall, if that is legible and has room."""
    tiles = [tile for of_a_model in models for tile in of_a_model]
    aspect = tiles[0].panel.aspect
    wanted = max(height * aspect, legible_width(aspect))
    widest_word = _label_room(widest(tile.word + tile.concept) for tile in tiles)
    widest_label = _label_room(one_line(label).width for tile in tiles for label in (tile.word, tile.concept))

    squeezed = min(wanted, COMFORTABLE_SIZE * math.sqrt(aspect))  # tiles shrink this far to save a row
    narrowest = max(squeezed, legible_width(aspect), widest_word)
    places = int((width + PICTURE_GAP) / (narrowest + PICTURE_GAP))  # in one row
    is_photo_beside = places > (columns or 1)
    if columns is None:
        count = max(map(len, models))
        rows = math.ceil(count / max(places - 1, 1))
        columns = math.ceil(count / rows)  # fills the rows evenly
    room = share(width, columns + 1 if is_photo_beside else columns, PICTURE_GAP)
    return TileGrid(columns, min(max(wanted, widest_label), room), min(wanted, room), is_photo_beside)


def laid_out(tiles: Sequence[Tile], grid: TileGrid) -> Block:
    rows = []
    for row in batches(tiles, grid.columns):
        words = [paragraph(tile.word, grid.column_width, centred=True) for tile in row]
        word_height = max(word.height for word in words)
        columns = []
        for tile, word in zip(row, words, strict=True):
            picture = Block(grid.tile_width, grid.tile_width / tile.panel.aspect, tile.panel)
            concept = paragraph(tile.concept, grid.column_width, centred=True)
            columns.append([word.at_bottom(word_height), picture.centred(grid.column_width), concept])
        rows.append(table(columns, PICTURE_GAP, _LABEL_GAP))
    return stacked(rows, PICTURE_GAP)


def _label_room(widths: Iterable[float]) -> float:
    return min(max(widths), _WIDEST_LABEL) + _LABEL_MARGIN


def _positions(words: Sequence[str], options: FigureOptions) -> Sequence[int]:
    everything = range(len(words))
    if options.words is None:
        return content_positions(words) or everything  # a caption that names nothing still has maps to show
    if options.words == "all":
        return everything
    wanted = set(map(_plain, options.words))
    return [n for n in everything if _plain(words[n]) in wanted]


def _plain(word: str) -> str:
    """Another model's word may have capitals and punctuation."""
    shown = " ".join(piece.text for piece in words_in(word.lower()))
    return shown.strip(_PUNCTUATION) or shown


def _strongest_concept(seen: Explanation, position: int) -> list[Text]:
    if seen.concepts is None or not seen.concept_names:
        return []
    strongest = seen.concepts[position].argmax()
    return words_in(f"{seen.concept_names[strongest]} {seen.concepts[position, strongest]:.2f}", SMALL, GREY)
