"""Lays out photos as WWT's Fig. 2 does: each with its captions, and a tile for each word. Lengths are inches."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from statistics import median

from more_itertools import chunked

from captioning.core.case import Case
from captioning.core.errors import InputError
from captioning.core.explanation import Explanation
from captioning.figures.blocks import Block, Panel, Text, beside, fitted, share, stacked, table
from captioning.figures.layout import (
    CASE_GAP,
    COMFORTABLE_SIZE,
    PARAGRAPH_GAP,
    PICTURE_GAP,
    Captions,
    Layout,
    chosen_columns,
    fitting,
    legible_width,
    usable_width,
    ways_to_shorten,
)
from captioning.figures.options import FigureOptions
from captioning.figures.panels import ShownAnswer, answers_of, plain_panels, plain_word
from captioning.figures.text import GREY, SMALL, one_line, paragraph, widest, words_in
from captioning.figures.views import telling_words

_TILE_HEIGHTS = (2.2, 1.8, 1.5, 1.3, 1.1, 0.95, 0.8, 0.7, 0.6, 0.52, 0.46, 0.4, 0.35, 0.3)  # those that are tried
# The narrowest that a case is made, unless the user asks for more columns.
_NARROWEST_WITH_TILES = 3.2
_NARROWEST_TEXT = 1.5
_MODEL_GAP = 0.05
_LARGE_VIEW_SIZE = 1.8  # that labels need; a picture's size is the side of a square of the same area
_LARGE_VIEW_TILES = 3  # where room is short, it is so many tiles tall
_VIEW_AMONG_CASES = 2.5  # tiles
_ALONE_IN_ITS_ROW = 1.6  # with its tiles under it, it may be so many times its size tall

# Of tiles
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


@dataclass(frozen=True)
class _LargeView:
    """The overview, or the pinned word."""

    title: list[Text]
    panel: Panel
    remark: list[Text]

    def fitted(self, width: float, height: float) -> Block:
        picture = fitted(self.panel, width, height - one_line(self.title).height)
        return stacked([paragraph(self.title, picture.width, centred=True), picture])


@dataclass(frozen=True)
class _Photo:
    panel: Panel
    tiles: dict[str, list[Tile]]  # by the model's name; perhaps none
    views: dict[str, _LargeView]  # likewise
    captions: Captions


def photos_layout(cases: Sequence[Case], options: FigureOptions) -> Block:
    check_words(cases, options)
    photos = [_photo_of(case, options) for case in cases]
    answers = [tiles for photo in photos for tiles in photo.tiles.values()]
    most_tiles = max(map(len, answers), default=0)
    tile_columns = chosen_columns(most_tiles, "tiles", options) if len(cases) == 1 and most_tiles else None

    def layout_of(columns: int, height: float) -> Layout:
        width = share(usable_width(options), columns, CASE_GAP)
        cards = [_card(photo, width, height, tile_columns, may_grow=len(cases) == 1) for photo in photos]
        if columns > 1:
            cards = [card.widened(width) for card in cards]
        body = stacked((beside(row, CASE_GAP) for row in chunked(cards, columns)), CASE_GAP)
        return Layout.of(body, columns, options)

    # A case with many tiles is held lower than the others. They then all take its height.
    layouts = []
    for columns, height in product(_case_columns(len(cases), most_tiles > 0, options), _TILE_HEIGHTS):
        layout = layout_of(columns, height)
        is_uneven = len(cases) > 1 and not layout.has_one_height
        layouts.append(layout_of(columns, layout.lowest_picture) if is_uneven else layout)

    models = max(len(case.records) for case in cases)
    remedies = ways_to_shorten(len(cases), models, any(photo.captions.reference for photo in photos))
    if most_tiles > 1:
        remedies.append("choose fewer words")
    possible = fitting(layouts, options, remedies)
    if any(photo.views for photo in photos):  # then the large pictures matter most
        largest = max(max(layout.sizes) for layout in possible)
        possible = [layout for layout in possible if math.isclose(max(layout.sizes), largest)]
    return max(possible, key=_merit).block


def _photo_of(case: Case, options: FigureOptions) -> _Photo:
    answers = answers_of(case, options)
    (panel,) = plain_panels(case, answers, options)
    views, colours = {}, {}
    for name, answer in answers.items():
        view = answer.chosen_view()
        if options.view == "overview" or answer.pinned is not None:
            title, remark = words_in(view.get("title", "")), words_in(answer.remark(view), SMALL, GREY)
            views[name] = _LargeView(title, answer.panels(view)[0], remark)
            colours[name] = answer.word_colours(view)
    tiles = {name: tiles_of(answer) for name, answer in answers.items()}
    return _Photo(panel, tiles, views, Captions.of(case, options, answers, colours))


def _case_columns(cases: int, has_tiles: bool, options: FigureOptions) -> Sequence[int]:
    """The numbers of cases side by side that are worth trying."""
    if cases == 1:
        return [1]
    if chosen := chosen_columns(cases, "cases", options):
        return [chosen]
    narrowest = _NARROWEST_WITH_TILES if has_tiles else _NARROWEST_TEXT
    return range(1, min(cases, int(usable_width(options) / narrowest)) + 1)


def _merit(layout: Layout) -> tuple[float, float]:
    """First, pictures that are easy to read. Then the largest pictures for the space that the figure takes."""
    size = median(layout.sizes)
    return min(size, COMFORTABLE_SIZE), size / layout.height


def _card(photo: _Photo, width: float, height: float, tile_columns: int | None, *, may_grow: bool) -> Block:
    """One case: each model's caption over its tiles, with the photo at the start of the first.

    Unless it `may_grow`, the photo's size follows from `height` alone, so that several cases agree.
    """
    if photo.views:
        return _card_with_views(photo, width, height, tile_columns, may_grow=may_grow)
    if not any(photo.tiles.values()):
        return _card_without_tiles(photo, width, height)
    grid = grid_for(list(photo.tiles.values()), width, height, tile_columns, with_photo=True)
    tiles = {name: laid_out(of_a_model, grid) for name, of_a_model in photo.tiles.items() if of_a_model}
    above = Block()
    if grid.is_photo_beside:
        tiles = _with_photo_beside(tiles, photo.panel, grid, width, may_grow=may_grow)
    else:
        above = Block(grid.tile_width, grid.tile_width / photo.panel.aspect, photo.panel)

    answers = []
    for name in photo.tiles:
        answers.append(stacked([photo.captions.of_model(name, width), tiles.get(name, Block())], PARAGRAPH_GAP))
    head = [paragraph(photo.captions.id, width), above, paragraph(photo.captions.reference, width)]
    return stacked([*head, stacked(answers, _MODEL_GAP)], PARAGRAPH_GAP)


def _card_with_views(photo: _Photo, width: float, height: float, tile_columns: int | None, *, may_grow: bool) -> Block:
    """As on the page: each model's caption, over a large picture with its view and then its tiles."""
    size = min(_LARGE_VIEW_SIZE, _LARGE_VIEW_TILES * height)
    answers = []
    for name, tiles in photo.tiles.items():
        view = photo.views.get(name, _LargeView([], photo.panel, []))
        pictures = (
            _beside_its_tiles(view, tiles, width, size, tile_columns)
            if may_grow
            else _level_with_its_tiles(view, tiles, width, height)
        )
        if pictures is None:
            pictures = view.fitted(width, _ALONE_IN_ITS_ROW * size)
            if tiles:
                grid = laid_out(tiles, grid_for([tiles], width, height, tile_columns, with_photo=False))
                pictures = stacked([pictures.centred(width), grid.centred(width)], PICTURE_GAP)
        parts = [photo.captions.of_model(name, width), pictures, paragraph(view.remark, width)]
        answers.append(stacked(parts, _MODEL_GAP))
    head = [paragraph(photo.captions.id, width), paragraph(photo.captions.reference, width)]
    return stacked([*head, stacked(answers, CASE_GAP)], PARAGRAPH_GAP)


def _beside_its_tiles(
    view: _LargeView, tiles: list[Tile], width: float, size: float, columns: int | None
) -> Block | None:
    """The lowest way to set them that fills the width and gives the picture its `size`, if there is one."""
    ways = []
    for grid in grids_beside(tiles, width - CASE_GAP, columns) if tiles else ():
        of_tiles = laid_out(tiles, grid)
        picture = view.fitted(width - CASE_GAP - of_tiles.width, of_tiles.height)
        if math.sqrt(picture.width * picture.height) >= size:
            ways.append(beside([picture, of_tiles], CASE_GAP))
    return min(ways, key=lambda way: way.height, default=None)


def _level_with_its_tiles(view: _LargeView, tiles: list[Tile], width: float, height: float) -> Block:
    """Among several cases, the view is a fixed number of tiles tall."""
    picture = view.fitted(width, _VIEW_AMONG_CASES * height + one_line(view.title).height)
    room = width - picture.width - CASE_GAP
    if not tiles:
        return picture
    if room < max(height * view.panel.aspect, legible_width(view.panel.aspect), _WIDEST_LABEL):
        return stacked(
            [picture, laid_out(tiles, grid_for([tiles], width, height, None, with_photo=False))], PICTURE_GAP
        )
    return beside([picture, laid_out(tiles, grid_for([tiles], room, height, None, with_photo=False))], CASE_GAP)


def _with_photo_beside(
    tiles: dict[str, Block], panel: Panel, grid: TileGrid, width: float, *, may_grow: bool
) -> dict[str, Block]:
    """The photo starts level with the first tile. Beside several rows of tiles it grows, if it has room."""
    first, *others = tiles
    places = tiles[first].panels()
    top = places[0][1]
    _, last_top, last = places[-1]
    room = width - grid.columns * (grid.column_width + PICTURE_GAP)
    picture = fitted(panel, room, last_top + last.height - top if may_grow else last.height)

    indented = {first: beside([picture.at_bottom(top + picture.height), tiles[first]], PICTURE_GAP)}
    for name in others:
        indented[name] = beside([Block(picture.width), tiles[name]], PICTURE_GAP)
    return indented


def _card_without_tiles(photo: _Photo, width: float, height: float) -> Block:
    aspect = photo.panel.aspect
    picture = fitted(photo.panel, width, max(height, legible_width(aspect) / aspect))
    rest = width - picture.width - CASE_GAP
    if rest >= _NARROWEST_TEXT:
        card = beside([picture, photo.captions.of_all(rest)], CASE_GAP)
    else:
        card = stacked([picture, photo.captions.of_all(width)], PARAGRAPH_GAP)
    return stacked([paragraph(photo.captions.id, width), card], PARAGRAPH_GAP)


# Tiles: a word, its map, and its strongest concept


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


def tiles_of(answer: ShownAnswer) -> list[Tile]:
    explanation = answer.explanation
    if explanation.spatial is None:
        return []
    return [
        Tile(words_in(answer.view_of_word(n)["title"]), answer.tile(n), _strongest_concept(explanation, n))
        for n in _positions(answer)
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
    for row in chunked(tiles, grid.columns):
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


def _positions(answer: ShownAnswer) -> Sequence[int]:
    explanation, options = answer.explanation, answer.options
    words = explanation.words
    everything = range(len(words))
    if options.words is None:
        shown = answer.shown_words
        if len(shown) == len(words):
            return telling_words(explanation)
        return sorted({*answer.wrong_words, *set(shown).intersection(telling_words(explanation))})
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
