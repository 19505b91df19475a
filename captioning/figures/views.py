"""Describes every view of an answer: its maps, rings, labels, marks and legend.

The page, the report and the notebook get this description in their JSON, and a figure gets it from here. All of them
only draw it. It names its maps and does not hold them, so that the views of one map share its numbers.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from more_itertools import consecutive_groups
from numpy.typing import NDArray
from typing_extensions import NotRequired, TypedDict

from captioning.core.captioner import MAP_EMPTIED, MAP_REPLACED
from captioning.core.case import Case
from captioning.core.english.phrases import content_positions, parse
from captioning.core.errors import counted
from captioning.core.example import Example, true_boxes
from captioning.core.explanation import AROUND_THE_MAP, DERIVED, Explanation
from captioning.core.grid import Array, Box, Grid, grid_of, regridded
from captioning.core.prior import habit_of
from captioning.core.shipped import title_of
from captioning.core.tokens import bare
from captioning.core.verdict import WordBoxes
from captioning.figures.changes import ClauseCells, Match, clauses_of, mutual_matches, striking_matches
from captioning.figures.styles import (
    CONCEPT_UNDER_A_TILE,
    HABIT_LEGEND,
    MARKS,
    SCALES,
    SPOTLIGHT_LEVEL,
    LegendEntry,
    Looks,
    MarkKind,
    Origin,
    changed_looks,
    difference_looks,
    habit_colour,
    matches_looks,
    overview_looks,
    perturbed_looks,
    plain_looks,
    unchanged_looks,
    word_looks,
)

FINEST_SHOWN = 64  # cells along a side; a finer map is averaged down for the browser, and drawn whole in a figure
TRUE_MAP_PUT_IN = "The true map was put in."
_LONG_CAPTION = 30  # words; in a longer one only the nouns get tiles
# Light enough for dark text to stand on. The first six are after Okabe and Ito's colours for colour-blind readers.
_NOUN_COLOURS = (
    *("#ffc83d", "#66ccff", "#ff96c8", "#5ae0aa", "#ff965a", "#c4aaff"),
    *("#c8f05a", "#f4f4f4", "#ff7b7b", "#8fa3ff", "#d9b38c", "#9ff5f0"),
)

MapName = Literal["changed", "unchanged", "difference", "spatial"]

# The size of a label on the smallest picture that is meant to bear one.
LABEL_HEIGHT = 0.1
_LETTER_WIDTH = 0.027
_PADDING = 0.05

Point = tuple[float, float]


class MarkedCells(TypedDict):
    grid: Grid
    cells: list[list[int]]  # for each picture; they are numbered row by row


class Layer(TypedDict):
    """One map over the pictures. Its ring is the line along which it crosses its scale's level."""

    map: MapName
    planes: list[int]  # for each picture, which of that name's maps
    only: NotRequired[MarkedCells]  # all other cells count as 0
    colour: NotRequired[str]  # in place of the scale's colours


class Label(TypedDict):
    """At shares of the picture's width and height. `label_box` says how it lies around that place."""

    text: str
    x: float
    y: float
    colour: NotRequired[str]


class TrueBox(TypedDict):
    box: Box
    label: str
    colour: NotRequired[str]


class Mark(MarkedCells):
    """Cells that a what-if touched."""

    legend: LegendEntry  # its key is the kind of mark


class ViewDescription(TypedDict):
    looks: str  # a key of `Descriptions.looks`
    layers: list[Layer]  # where several are high, the highest shows
    scale: NotRequired[str]  # of its layers
    title: NotRequired[str]  # of a photo's view
    word: NotRequired[int]  # the position of the one word that it is of
    boxes: NotRequired[list[list[TrueBox]]]  # for each picture
    dots: NotRequired[list[Match]]
    threads: NotRequired[list[Match]]
    # These three speak of the map, so they go when it is off.
    labels: NotRequired[list[list[Label]]]  # for each picture
    wordColours: NotRequired[list[tuple[int, str]]]  # by position in the caption
    remark: NotRequired[str]  # what is true of this one answer; a legend is true of any


class Shading(TypedDict):
    """Of the caption's words. It takes the place of a view's `wordColours`."""

    wordColours: list[tuple[int, str]]
    legend: LegendEntry


class Descriptions(TypedDict):
    views: dict[str, ViewDescription]  # "plain", the names that a figure's `view` takes, and those in `ofWords`
    usual: str  # the view that stands in for any that this answer lacks
    ofWords: list[str]  # for each word, the view that takes the usual one's place while it is pinned
    looks: dict[str, Looks]
    marks: list[Mark]  # in every view
    boxLegend: LegendEntry
    tiles: list[int]  # the positions of the words that get a tile on the page
    tileLegend: list[LegendEntry]
    habit: NotRequired[Shading]  # where the answer has a prior


def maps_of(explanation: Explanation) -> dict[MapName, Array]:
    """What layers refer to. Attention is in even shares: 1 everywhere is a flat map, on any grid."""
    found = explanation.maps
    of_a_pair: tuple[MapName, ...] = ("changed", "unchanged", "difference")
    maps = {name: found[name].values for name in of_a_pair if name in found}
    if explanation.spatial is not None:
        rows, columns = grid_of(explanation.spatial)
        maps["spatial"] = explanation.spatial * (rows * columns)
    return maps


def shown_grid(maps: Array) -> Grid:
    rows, columns = grid_of(maps)
    return min(rows, FINEST_SHOWN), min(columns, FINEST_SHOWN)


def describe_views(case: Case, name: str, title: str = "") -> Descriptions:
    explanation = case.records[name]
    plain = ViewDescription(looks="plain", layers=[])
    _add_boxes(plain, labelled_boxes(case.example))
    described = Descriptions(
        views={"plain": plain},
        usual="plain",
        ofWords=["plain"] * len(explanation.words),
        looks={"plain": plain_looks()},
        marks=_marks(explanation),
        boxLegend=MARKS["box"],
        tiles=[],
        tileLegend=[],
    )
    if explanation.changed is not None:
        _describe_pair(described, case, explanation, explanation.changed)
    elif len(case.pictures) == 1:
        _describe_photo(described, case.example, explanation, case.assessment(name).word_boxes)
    if explanation.prior is not None and explanation.probabilities is not None:
        colours = map(habit_colour, habit_of(explanation.probabilities, explanation.prior).tolist())
        described["habit"] = Shading(wordColours=list(enumerate(colours)), legend=HABIT_LEGEND)
    if explanation.map_method.startswith(DERIVED):
        _say_that_maps_are_derived(described, title or title_of(name), explanation.map_method)
    if explanation.map_method.endswith(AROUND_THE_MAP):
        _say_that_the_map_is_bypassed(described, title or title_of(name))
    return described


def view_named(described: Descriptions, name: str, pinned: int | None = None) -> ViewDescription:
    """`pinned` is the position of a word."""
    shown = name if name in described["views"] else described["usual"]
    if pinned is not None and shown == described["usual"]:
        shown = described["ofWords"][pinned]
    return described["views"][shown]


def telling_words(explanation: Explanation) -> list[int]:
    """The positions of those that are most worth a tile. A caption that names nothing still has maps to show."""
    words = explanation.words
    nouns = [noun.mentions[0][-1] for noun in _nouns(explanation)] if len(words) > _LONG_CAPTION else []
    return nouns or content_positions(words) or list(range(len(words)))


def labelled_boxes(example: Example) -> list[list[TrueBox]]:
    """For each picture."""
    return [_labelled(boxes, example) for boxes in true_boxes(example)]


def _small_print(explanation: Explanation) -> str:
    """How its maps were made, unless the legend itself says so."""
    return "" if explanation.map_method.startswith(DERIVED) else explanation.map_method


def _say_that_maps_are_derived(described: Descriptions, title: str, method: str) -> None:
    """A reader must not take a derived map for one that the caption was read from. Its scale names the method."""
    name = method.removeprefix(DERIVED).partition(":")[0].removeprefix(" by ")  # older runs' sentences have none

    def named(entry: LegendEntry) -> LegendEntry:
        text = entry["text"].replace(" of attention", " of its map")
        return {**entry, "text": f"{name}: {text}"} if name and entry["key"] else entry

    whole = LegendEntry(key="", text=f"Maps of {title}. {method}")
    for looks in described["looks"].values():
        _rewrite_legends(looks, lambda legend: [*map(named, legend), whole])


def _say_that_the_map_is_bypassed(described: Descriptions, title: str) -> None:
    """A reader would otherwise expect a dark or an emptied map to mean "no change"."""
    entry = LegendEntry(key="", text=f"In {title}, {AROUND_THE_MAP}")
    _rewrite_legends(described["looks"][described["usual"]], lambda legend: [*legend, entry])


def _rewrite_legends(looks: Looks, rewrite: Callable[[list[LegendEntry]], list[LegendEntry]]) -> None:
    """Of the styles that show a map. Each look is replaced and not changed, since some are shared."""
    for style, look in looks.items():
        if look["paint"] != "off":
            looks[style] = {**look, "legend": rewrite(look["legend"])}


# Pairs


def _describe_pair(described: Descriptions, case: Case, explanation: Explanation, changed: Array) -> None:
    views, looks = described["views"], described["looks"]
    boxes = labelled_boxes(case.example)

    def add(name: str, its_looks: Looks, map_name: MapName, scale: str) -> ViewDescription:
        looks[name] = its_looks
        views[name] = ViewDescription(looks=name, layers=[Layer(map=map_name, planes=[0, 1])], scale=scale)
        _add_boxes(views[name], boxes)
        return views[name]

    origin = _origin(explanation)
    if explanation.unperturbed is None:
        usual = "changed"
        whole = add(usual, changed_looks(origin, _small_print(explanation)), "changed", "changed")
    else:
        usual = "perturbed"
        whole = add(usual, perturbed_looks(), "changed", "perturbed")
        add("difference", difference_looks(), "difference", "difference")
    add("unchanged", unchanged_looks(origin), "unchanged", "unchanged")
    described["usual"] = usual
    described["ofWords"] = [usual] * len(explanation.words)
    if not (changed > SPOTLIGHT_LEVEL).any():
        whole["remark"] = f"No cell of the changed map is above {SPOTLIGHT_LEVEL:g}."

    if grid_of(changed) != shown_grid(changed):  # single cells cannot be shown on a coarser grid
        return
    if explanation.matches is not None:
        view = add("matches", matches_looks(), "changed", "changed")
        view["dots"] = mutual_matches(explanation.matches, changed)
        view["threads"] = striking_matches(view["dots"], case.pictures[0], grid_of(changed))
        view["remark"] = f"{counted(len(view['dots']), 'cell')} found each other."
    if clauses := clauses_of(explanation):
        _describe_clauses(described, explanation.words, clauses)


def _origin(explanation: Explanation) -> Origin:
    is_replaced = {MAP_REPLACED, MAP_EMPTIED, TRUE_MAP_PUT_IN} & set(explanation.edits)
    if is_replaced or explanation.painted is not None:
        return "edited"
    return "given" if explanation.matches is None else "matched"


def _describe_clauses(described: Descriptions, words: Sequence[str], clauses: Sequence[ClauseCells]) -> None:
    """Each told change bears its thing's name, and each clause has a view of its own cells alone."""
    whole = described["views"][described["usual"]]
    before, after = (_clause_labels(clauses, side) for side in (0, 1))
    for n, clause in enumerate(clauses):
        said = " ".join(words[position] for position in clause.positions)
        name = f"clause {n}"
        described["views"][name] = {
            **whole,
            "layers": [Layer(map="changed", planes=[0, 1], only=_marked(clause.cells))],
            "labels": [[labels[n]] if n in labels else [] for labels in (before, after)],
            "remark": f"Only the cells that “{said}” was read from.",
        }
        for position in clause.positions:
            described["ofWords"][position] = name
    whole["labels"] = [list(before.values()), list(after.values())]
    whole["remark"] = "Only the labelled rings are in the caption."


def _clause_labels(clauses: Sequence[ClauseCells], side: int) -> dict[int, Label]:
    """By the clause's number. Each stands over or under its cells, and covers no change if that can be helped."""
    changes = {n: _box_around(clause.cells[side]) for n, clause in enumerate(clauses) if clause.cells[side].any()}
    labels = {}
    taken: list[Box] = []
    for n, (left, top, right, bottom) in changes.items():
        name = clauses[n].names[side]
        middle = (left + right) / 2
        heights = (top - LABEL_HEIGHT / 2, bottom + LABEL_HEIGHT / 2)
        wishes = [(x, y) for x in (middle, left, right) for y in heights]
        on_its_cells = (middle, (top + bottom) / 2)
        place = (
            free_place(name, wishes, [*taken, *changes.values()])
            or free_place(name, [*wishes, on_its_cells], taken)
            or on_its_cells
        )
        taken.append(label_box(name, place))
        labels[n] = Label(text=name, x=place[0], y=place[1])
    return labels


def _box_around(cells: NDArray[np.bool_]) -> Box:
    height, width = cells.shape
    rows, columns = (indices.tolist() for indices in np.nonzero(cells))
    return min(columns) / width, min(rows) / height, (max(columns) + 1) / width, (max(rows) + 1) / height


# Photos


@dataclass(frozen=True)
class _Noun:
    name: str
    mentions: list[Sequence[int]]  # the positions of each; "hot dog" has two, and its map is that of the last


def _describe_photo(described: Descriptions, example: Example, explanation: Explanation, word_boxes: WordBoxes) -> None:
    words, views = explanation.words, described["views"]
    spatial = maps_of(explanation).get("spatial")
    has_boxes = "boxes" in views["plain"]
    if not words or (spatial is None and not has_boxes):
        return
    for position, word in enumerate(words):
        view = ViewDescription(looks="plain", layers=[], title=bare(word), word=position)
        if spatial is not None:
            view.update({"looks": "word", "layers": [Layer(map="spatial", planes=[position])], "scale": "attention"})
        if has_boxes:
            _add_boxes(view, [_labelled(word_boxes.get(position, ()), example)])
        described["ofWords"][position] = f"word {position}"
        views[f"word {position}"] = view
    if spatial is None:
        return

    described["looks"]["word"] = word_looks(_small_print(explanation))
    described["tiles"] = telling_words(explanation) if len(words) > _LONG_CAPTION else list(range(len(words)))
    if explanation.concepts is not None and explanation.concept_names:
        described["tileLegend"] = [CONCEPT_UNDER_A_TILE]
    described["usual"] = "overview"
    if nouns := _nouns(explanation):
        described["looks"]["overview"] = overview_looks()
        views["overview"] = _overview(nouns, regridded(spatial, shown_grid(spatial)), word_boxes)
    else:
        sharpest = max(telling_words(explanation), key=lambda position: spatial[position].max())
        views["overview"] = views[f"word {sharpest}"]


def things_named(explanation: Explanation) -> dict[tuple[int, ...], str]:
    """The words' positions and the lemma of each thing that a caption names, in its order."""
    words, open_words = explanation.words, explanation.open_words or ()
    parsed = (phrase.things[-1] for phrase in parse(words).shown)
    things = {thing.positions: thing.lemma for thing in parsed if set(thing.positions).isdisjoint(open_words)}
    for positions in map(tuple, consecutive_groups(open_words)):
        things[positions] = " ".join(words[position] for position in positions)
    return dict(sorted(things.items()))


def _nouns(explanation: Explanation) -> list[_Noun]:
    """Each thing once, however often it is named."""
    nouns: dict[str, _Noun] = {}
    for positions, lemma in things_named(explanation).items():
        name = bare(" ".join(explanation.words[position] for position in positions))
        nouns.setdefault(lemma, _Noun(name, [])).mentions.append(positions)
    return list(nouns.values())


def _overview(nouns: Sequence[_Noun], spatial: Array, word_boxes: WordBoxes) -> ViewDescription:
    """Each noun and its region in one colour. A cell belongs to the mention whose map is highest there."""
    scale = SCALES["attention"]

    def strength(noun: _Noun) -> float:
        return max(float(spatial[mention[-1]].max()) for mention in noun.mentions)

    strongest = sorted(nouns, key=strength, reverse=True)[: len(_NOUN_COLOURS)]
    coloured = [noun for noun in nouns if noun in strongest]
    planes = np.array([mention[-1] for noun in coloured for mention in noun.mentions])
    owners = planes[spatial[planes].argmax(0)]
    highest = spatial[planes].max(0)

    view = ViewDescription(looks="overview", layers=[], scale="attention", labels=[[]], wordColours=[])
    view["title"] = "Every noun" if len(coloured) == len(nouns) else f"{len(coloured)} of {len(nouns)} nouns"
    boxes: dict[Box, TrueBox] = {}
    taken: list[Box] = []
    without_region = []
    for noun, colour in zip(coloured, _NOUN_COLOURS, strict=False):
        for mention in noun.mentions:
            view["wordColours"] += [(position, colour) for position in mention]
            cells = _marked((owners == mention[-1]) & (highest > scale.low))
            view["layers"].append(Layer(map="spatial", planes=[mention[-1]], only=cells, colour=colour))
        for box in word_boxes.get(noun.mentions[0][-1], ()):
            boxes.setdefault(box, TrueBox(box=box, label="", colour=colour))

        own = np.where(np.isin(owners, [mention[-1] for mention in noun.mentions]), highest, 0)
        if scale.positions(own).max() <= SPOTLIGHT_LEVEL:
            without_region.append(f"“{noun.name}”")
        elif place := free_place(noun.name, _around_the_peak(own), taken):  # else its colour alone names it
            taken.append(label_box(noun.name, place))
            view["labels"][0].append(Label(text=noun.name, x=place[0], y=place[1], colour=colour))
    _add_boxes(view, [list(boxes.values())])

    remarks = []
    if len(coloured) < len(nouns):
        remarks.append(f"Of {len(nouns)} nouns, the {len(coloured)} with the sharpest maps have a colour.")
    if without_region:
        remarks.append(f"No region of its own: {', '.join(without_region)}.")
    if remarks:
        view["remark"] = " ".join(remarks)
    return view


def _around_the_peak(values: Array) -> list[Point]:
    rows, columns = grid_of(values)
    row, column = divmod(int(values.argmax()), columns)
    return [((column + 0.5) / columns, (row + 0.5) / rows + steps * LABEL_HEIGHT) for steps in (0, 1, -1)]


# True boxes and what-ifs


def _add_boxes(view: ViewDescription, boxes: list[list[TrueBox]]) -> None:
    if any(boxes):
        view["boxes"] = boxes


def _labelled(boxes: Sequence[Box], example: Example) -> list[TrueBox]:
    """A class is named once, in the corner of the first of its boxes that has room."""
    names = {instance.box: instance.name for instance in example.instances or ()}
    named = set()
    taken: list[Box] = []
    labelled = []
    for box in boxes:
        name = names.get(box, "")
        corner = (box[0], box[1] + LABEL_HEIGHT / 2)
        place = free_place(name, [corner], taken) if name and name not in named else None
        if place:
            named.add(name)
            taken.append(label_box(name, place))
        labelled.append(TrueBox(box=box, label=name if place else ""))
    return labelled


def _marks(explanation: Explanation) -> list[Mark]:
    masks: dict[MarkKind, NDArray[np.bool_] | None] = {"drawn": explanation.drawn}
    brushed = explanation.changed if explanation.unperturbed is None else explanation.unperturbed
    if explanation.painted is not None and brushed is not None:
        masks["painted"] = explanation.painted & (brushed > SPOTLIGHT_LEVEL)
        masks["erased"] = explanation.painted & (brushed <= SPOTLIGHT_LEVEL)
    masks["hidden"] = explanation.hidden
    return [
        Mark(**_marked(mask), legend=MARKS[kind]) for kind, mask in masks.items() if mask is not None and mask.any()
    ]


def _marked(masks: NDArray[np.bool_]) -> MarkedCells:
    rows, columns = grid_of(masks)
    cells = [np.flatnonzero(mask).tolist() for mask in masks.reshape(-1, rows, columns)]
    return MarkedCells(grid=(rows, columns), cells=cells)


# Places for labels, clear of each other. Lengths are shares of the picture's width and height


def label_box(text: str, place: Point) -> Box:
    """A label is shifted left by as much of its own width as it lies across the picture, so it never pokes out."""
    x, y = place
    width = _PADDING + _LETTER_WIDTH * len(text)
    left = x * (1 - width)
    return left, y - LABEL_HEIGHT / 2, left + width, y + LABEL_HEIGHT / 2


def free_place(text: str, wishes: Iterable[Point], taken: Sequence[Box]) -> Point | None:
    """The first of the wishes at which the label covers nothing that is taken."""
    for x, y in wishes:
        inside = min(max(y, LABEL_HEIGHT / 2), 1 - LABEL_HEIGHT / 2)
        box = label_box(text, (x, inside))
        if not any(_overlap(box, other) for other in taken):
            return round(x, 3), round(inside, 3)
    return None


def _overlap(first: Box, second: Box) -> bool:
    slack = 0.002  # boxes that only touch do not overlap
    across = min(first[2], second[2]) - max(first[0], second[0])
    down = min(first[3], second[3]) - max(first[1], second[1])
    return across > slack and down > slack
