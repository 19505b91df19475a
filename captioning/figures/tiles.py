"""A photo's tiles, as in WWT's Fig. 2: a word, its map, and its strongest concept. Lengths are inches."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from captioning.core.batching import batches
from captioning.core.case import Case
from captioning.core.errors import InputError
from captioning.core.explanation import Explanation
from captioning.figures.blocks import Block, Panel, Text, share, stacked, table
from captioning.figures.options import FigureOptions
from captioning.figures.page import COMFORTABLE_SIZE, PICTURE_GAP, legible_width
from captioning.figures.panels import Answer, plain_word
from captioning.figures.text import GREY, SMALL, one_line, paragraph, widest, words_in
from captioning.figures.views.descriptions import telling_words

_WIDEST_LABEL = 0.9  # a longer one takes more lines, and does not push the tiles apart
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


def words_with_maps(cases: Sequence[Case], words: Sequence[str]) -> tuple[str, ...]:
    """Those of the words for which some caption has a map."""
    mapped = [answer for case in cases for answer in case.records.values() if answer.spatial is not None]
    said = {plain_word(word) for explanation in mapped for word in explanation.words}
    return tuple(word for word in words if plain_word(word) in said)


def check_words(cases: Sequence[Case], options: FigureOptions) -> None:
    if not isinstance(options.words, tuple):
        return
    mapped = words_with_maps(cases, options.words)
    for word in options.words:
        if word not in mapped:
            raise InputError(f"No caption in the figure has a map for the word {word!r}.")


def tiles_of(answer: Answer) -> list[Tile]:
    explanation = answer.explanation
    if explanation.spatial is None:
        return []
    return [
        Tile(words_in(answer.view_of_word(n)["title"]), answer.tile(n), _strongest_concept(explanation, n))
        for n in _positions(explanation.words, answer.options)
    ]


def grid_for(
    models: Sequence[Sequence[Tile]], width: float, height: float, columns: int | None, *, with_photo: bool
) -> TileGrid:
    """One grid for the tiles of all of a photo's models. They are `height` tall, if that is legible and has room."""
    tiles = [tile for of_a_model in models for tile in of_a_model]
    aspect = tiles[0].panel.aspect
    wanted = max(height * aspect, legible_width(aspect))
    widest_word = _label_room(widest(tile.word + tile.concept) for tile in tiles)
    widest_label = _label_room(one_line(label).width for tile in tiles for label in (tile.word, tile.concept))

    squeezed = min(wanted, COMFORTABLE_SIZE * math.sqrt(aspect))  # tiles shrink this far to save a row
    narrowest = max(squeezed, legible_width(aspect), widest_word)
    places = int((width + PICTURE_GAP) / (narrowest + PICTURE_GAP))  # in one row
    is_photo_beside = with_photo and places > (columns or 1)
    if columns is None:
        count = max(map(len, models))
        rows = math.ceil(count / max(places - with_photo, 1))
        columns = math.ceil(count / rows)  # fills the rows evenly
    room = share(width, columns + 1 if is_photo_beside else columns, PICTURE_GAP)
    return TileGrid(columns, min(max(wanted, widest_label), room), min(wanted, room), is_photo_beside)


def grids_beside(tiles: Sequence[Tile], width: float, chosen_columns: int | None) -> Iterator[TileGrid]:
    """The legible grids that fill `width` together with a photo that is as tall as they are."""
    aspect = tiles[0].panel.aspect
    label_height = one_line(tiles[0].word).height + one_line(tiles[0].concept).height + PICTURE_GAP
    narrowest = max(legible_width(aspect), _label_room(widest(tile.word + tile.concept) for tile in tiles))
    evenly_filled = {math.ceil(len(tiles) / rows) for rows in range(1, len(tiles) + 1)}
    for columns in [chosen_columns] if chosen_columns else sorted(evenly_filled):
        rows = math.ceil(len(tiles) / columns)
        # The photo is as wide as one tile for each row, and a little wider for the rows' labels.
        tile_width = (width - columns * PICTURE_GAP - rows * label_height * aspect) / (rows + columns)
        if tile_width >= narrowest:
            yield TileGrid(columns, tile_width, tile_width, is_photo_beside=True)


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
        return telling_words(words)
    if options.words == "all":
        return everything
    wanted = set(map(plain_word, options.words))
    return [n for n in everything if plain_word(words[n]) in wanted]


def _strongest_concept(explanation: Explanation, position: int) -> list[Text]:
    if explanation.concepts is None or not explanation.concept_names:
        return []
    strongest = explanation.concepts[position].argmax()
    return words_in(
        f"{explanation.concept_names[strongest]} {explanation.concepts[position, strongest]:.2f}", SMALL, GREY
    )
