"""Lays out photos, each with its captions and tiles. Lengths are inches."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from statistics import median

from captioning.analysis.cases import Case
from captioning.core.batching import batches
from captioning.views.figure_options import FigureOptions
from captioning.views.figures.blocks import Block, Panel, beside, fitted, share, stacked
from captioning.views.figures.captions import PARAGRAPH_GAP, Captions
from captioning.views.figures.page import (
    CASE_GAP,
    COMFORTABLE_SIZE,
    PICTURE_GAP,
    Layout,
    chosen_columns,
    fitting,
    legible_width,
    usable_width,
    ways_to_shorten,
)
from captioning.views.figures.panels import plain_panels
from captioning.views.figures.text import paragraph
from captioning.views.figures.tiles import Tile, TileGrid, check_words, grid_for, laid_out, tiles_of

_TILE_HEIGHTS = (1.5, 1.3, 1.1, 0.95, 0.8, 0.7, 0.6, 0.52, 0.46, 0.4, 0.35, 0.3)  # those that are tried
# The narrowest that a case is made, unless the user asks for more columns.
_NARROWEST_WITH_TILES = 3.2
_NARROWEST_TEXT = 1.5
_MODEL_GAP = 0.05
_CONCEPT_NOTE = "under a tile: top concept, weight"


@dataclass(frozen=True)
class _Photo:
    panel: Panel
    tiles: dict[str, list[Tile]]  # by the model's name; perhaps none
    captions: Captions


def photos_layout(cases: Sequence[Case], options: FigureOptions) -> Block:
    check_words(cases, options)
    photos = [_photo_of(case, options) for case in cases]
    answers = [tiles for photo in photos for tiles in photo.tiles.values()]
    most_tiles = max(map(len, answers), default=0)
    tile_columns = chosen_columns(most_tiles, "tiles", options) if len(cases) == 1 else None
    notes = [_CONCEPT_NOTE] if any(tile.concept for tiles in answers for tile in tiles) else []

    layouts = []
    for columns, height in product(_case_columns(len(cases), most_tiles > 0, options), _TILE_HEIGHTS):
        width = share(usable_width(options), columns, CASE_GAP)
        cards = [_card(photo, width, height, tile_columns) for photo in photos]
        if columns > 1:
            cards = [card.widened(width) for card in cards]
        body = stacked((beside(row, CASE_GAP) for row in batches(cards, columns)), CASE_GAP)
        layouts.append(Layout.of(body, columns, options, notes))

    models = max(len(case.records) for case in cases)
    remedies = ways_to_shorten(len(cases), models, any(photo.captions.reference for photo in photos))
    if most_tiles > 1:
        remedies.append("choose fewer words")
    return max(fitting(layouts, options, remedies), key=_merit).block


def _photo_of(case: Case, options: FigureOptions) -> _Photo:
    (panel,) = plain_panels(case, options)
    tiles = {name: tiles_of(seen, panel, options) for name, seen in case.records.items()}
    return _Photo(panel, tiles, Captions.of(case, options))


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


def _card(photo: _Photo, width: float, height: float, tile_columns: int | None) -> Block:
    """One case: each model's caption over its tiles, with the photo at the start of the first."""
    if not any(photo.tiles.values()):
        return _card_without_tiles(photo, width, height)
    grid = grid_for(list(photo.tiles.values()), width, height, tile_columns)
    tiles = {name: laid_out(of_a_model, grid) for name, of_a_model in photo.tiles.items() if of_a_model}
    above = Block()
    if grid.is_photo_beside:
        tiles = _with_photo_beside(tiles, photo.panel, grid, width)
    else:
        above = Block(grid.tile_width, grid.tile_width / photo.panel.aspect, photo.panel)

    answers = []
    for name in photo.tiles:
        answers.append(stacked([photo.captions.of_model(name, width), tiles.get(name, Block())], PARAGRAPH_GAP))
    head = [paragraph(photo.captions.id, width), above, paragraph(photo.captions.reference, width)]
    return stacked([*head, stacked(answers, _MODEL_GAP)], PARAGRAPH_GAP)


def _with_photo_beside(tiles: dict[str, Block], panel: Panel, grid: TileGrid, width: float) -> dict[str, Block]:
    """The photo starts level with the first tile. Beside several rows of tiles it grows, if it has room."""
    first, *others = tiles
    places = tiles[first].panels()
    top = places[0][1]
    _, last_top, last = places[-1]
    room = width - grid.columns * (grid.column_width + PICTURE_GAP)
    picture = fitted(panel, room, last_top + last.height - top)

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
