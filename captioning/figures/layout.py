"""What the layouts of photos and of pairs share: the page, the captions and the legend. Lengths are inches."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from captioning.core.case import Case
from captioning.core.errors import InputError
from captioning.core.tokens import with_gaps
from captioning.figures.blocks import Block, Panel, Swatch, Text, beside, stacked
from captioning.figures.options import FigureOptions
from captioning.figures.panels import ShownAnswer
from captioning.figures.styles import RIGHT, SCALES, WRONG, LegendEntry, Scale
from captioning.figures.text import GREY, NORMAL, SMALL, one_line, paragraph, words_in

WIDTHS = {"one": 3.3, "two": 6.9}
PAGE_HEIGHT = 9.0
MARGIN = 0.02  # keeps outlines and letters clear of the edge
PICTURE_GAP = 0.03
CASE_GAP = 0.12
SHORTEST_SIDE = 0.3  # of a legible picture
SMALLEST_SIZE = 0.36  # likewise; a picture's size is the side of a square of the same area
COMFORTABLE_SIZE = 0.55
_CAPTION_ROOM = 0.7  # for the paper's own caption under the figure
_LEGEND_GAP = 0.09
_ROUNDING = 1e-6

PARAGRAPH_GAP = 0.025
_REMARK_COLOR = "#8a4b00"
_LONGEST_REFERENCE = 60  # words

Paragraph = list[Text]

# Of the legend
_BAR_WIDTH = 0.9
_SAMPLE_HEIGHT = 0.1
_LABEL_GAP = 0.05
_ENTRY_GAP = 0.18
_ROW_GAP = 0.03


@dataclass(frozen=True)
class Layout:
    """One way to set the cases, with its legend."""

    block: Block
    columns: int  # of cases
    sizes: Sequence[float]  # of its pictures
    shortest_side: float
    heights: Sequence[float]

    @classmethod
    def of(cls, body: Block, columns: int, options: FigureOptions) -> "Layout":
        pictures = [leaf for _, _, leaf in body.panels()]
        return cls(
            stacked([body, legend_of(body, usable_width(options))], _LEGEND_GAP),
            columns,
            [math.sqrt(max(picture.width * picture.height, 0)) for picture in pictures],
            min(min(picture.width, picture.height) for picture in pictures),
            [picture.height for picture in pictures],
        )

    @property
    def height(self) -> float:
        return self.block.height + 2 * MARGIN

    @property
    def lowest_picture(self) -> float:
        return min(self.heights)

    @property
    def has_one_height(self) -> bool:
        return max(self.heights) - min(self.heights) < _ROUNDING

    @property
    def is_legible(self) -> bool:
        return self.shortest_side >= SHORTEST_SIDE - _ROUNDING and min(self.sizes) >= SMALLEST_SIZE - _ROUNDING


def usable_width(options: FigureOptions) -> float:
    return WIDTHS[options.width] - 2 * MARGIN


def legible_width(aspect: float) -> float:
    """The least, for a picture whose width is `aspect` times its height."""
    return max(SHORTEST_SIDE, SHORTEST_SIDE * aspect, SMALLEST_SIZE * math.sqrt(aspect))


def chosen_columns(count: int, what: str, options: FigureOptions) -> int | None:
    """How many of `count` cases or tiles the user wants side by side. None leaves it open."""
    if options.columns and options.rows and options.columns * options.rows < count:
        raise InputError(
            f"{options.rows} × {options.columns} places cannot hold {count} {what}. Ask for more rows or columns."
        )
    if options.columns:
        return min(options.columns, count)  # empty columns would only shrink the others
    return math.ceil(count / options.rows) if options.rows else None


def fitting(layouts: Sequence[Layout], options: FigureOptions, remedies: Sequence[str]) -> list[Layout]:
    """Those that are legible on a page. If there are none, the error offers `remedies` for a figure too tall."""
    general = []
    if options.columns or options.rows:
        general.append("leave the rows and columns automatic")
    if options.width == "one":
        general.append("use the width of two columns")

    legible = [layout for layout in layouts if layout.is_legible]
    if not legible:
        advice = _one_of(general or ["crop the picture to a less extreme shape"])
        raise InputError(f"The figure's pictures would be too small to read. {advice}")
    on_a_page = [layout for layout in legible if layout.height <= PAGE_HEIGHT]
    if not on_a_page:
        height = math.ceil(10 * min(layout.height for layout in legible)) / 10
        advice = _one_of([*general, *remedies] or ["use a shorter caption"])
        raise InputError(f"The figure would be {height:g} inches tall, and a page has {PAGE_HEIGHT:g}. {advice}")
    return [layout for layout in on_a_page if layout.height <= PAGE_HEIGHT - _CAPTION_ROOM] or on_a_page


def ways_to_shorten(cases: int, models: int, has_reference: bool) -> list[str]:
    ways = {"draw fewer cases": cases > 1, "draw fewer models": models > 1, "leave out the truth": has_reference}
    return [way for way, helps in ways.items() if helps]


def _one_of(remedies: Sequence[str]) -> str:
    *others, last = remedies
    sentence = f"{', '.join(others)}, or {last}." if others else f"{last}."
    return sentence.capitalize()


# Beside a case's pictures: its id, each model's caption with its remarks, and a reference


@dataclass(frozen=True)
class Captions:
    id: Paragraph  # empty unless it is wanted
    reference: Paragraph  # likewise
    answers: dict[str, list[Paragraph]]  # by the model's name: its caption, then its remarks

    @classmethod
    def of(
        cls,
        case: Case,
        options: FigureOptions,
        answers: Mapping[str, ShownAnswer],
        colours: Mapping[str, Mapping[int, str]],
    ) -> "Captions":
        """`colours` stand behind words. They go by the model's name, and then by position."""
        return cls(
            words_in(case.example.id, SMALL, GREY) if options.ids else [],
            _reference(case) if options.truth else [],
            {
                name: _answer(case, name, answer, answer.habit_colours or colours.get(name, {}))
                for name, answer in answers.items()
            },
        )

    def of_model(self, name: str, width: float) -> Block:
        return stacked(paragraph(words, width) for words in self.answers.get(name, []))

    def of_all(self, width: float) -> Block:
        answers = [self.of_model(name, width) for name in self.answers]
        return stacked([*answers, paragraph(self.reference, width)], PARAGRAPH_GAP)


def marked(word: str, is_right: bool | None, size: float = NORMAL) -> Paragraph:
    """A wrong word is bold as well as red, so that it stands out in grey print too."""
    color = {True: RIGHT, False: WRONG, None: "black"}[is_right]
    return words_in(word, size, color, bold=is_right is False)


def _answer(case: Case, name: str, answer: ShownAnswer, colours: Mapping[int, str]) -> list[Paragraph]:
    explanation, options = answer.explanation, answer.options
    verdict = case.assessment(name).verdict
    marks = verdict.marks if options.truth else (None,) * len(explanation.words)
    words = []
    for n in with_gaps(answer.shown_words, len(explanation.words)):
        if n is None:
            words += words_in("…", color=GREY)
        else:
            words += [replace(piece, highlight=colours.get(n, "")) for piece in marked(explanation.words[n], marks[n])]
    caption = words_in(f"{answer.title}:", bold=True) + (words or words_in("(an empty caption)", color=GREY))
    remarks = [words_in(remark, SMALL, _REMARK_COLOR) for remark in explanation.remarks()]
    if options.truth and verdict.outcome == "wrong" and words and False not in marks:  # or it would look right
        return [caption, words_in(verdict.reason, SMALL, WRONG), *remarks]
    return [caption, *remarks]


def _reference(case: Case) -> Paragraph:
    if not case.example.captions:
        return []
    words = words_in(case.example.captions[0], color=GREY)
    if len(words) > _LONGEST_REFERENCE:
        words = words[:_LONGEST_REFERENCE] + words_in("…", color=GREY)
    return words_in("Reference:", color=GREY, bold=True) + words


# The legend. It explains the colours and marks that the figure uses, and no others


def legend_of(body: Block, width: float) -> Block:
    contents = [leaf.content for _, _, leaf in body.leaves()]
    needed = [owned for content in contents if isinstance(content, Panel) for owned in content.legend]
    models = {title for title, _ in needed}
    entries = []
    for text, entry in {entry["text"]: entry for _, entry in needed}.items():
        owners = list(dict.fromkeys(title for title, other in needed if other["text"] == text))
        is_of_all = len(owners) == len(models)
        entries.append(_entry(entry, text if is_of_all else f"{', '.join(owners)}: {text}", width))
    if {content.color for content in contents if isinstance(content, Text)} & {RIGHT, WRONG}:
        key = [*words_in("words:", SMALL, GREY), *marked("right", True, SMALL), *marked("wrong", False, SMALL)]
        entries.append(one_line(key))
    return _flowed(entries, width)


def _entry(entry: LegendEntry, text: str, width: float) -> Block:
    words = [replace(word, name="legend") for word in words_in(text, SMALL, GREY)]
    if not entry["key"]:
        return paragraph(words, width)
    if entry["key"] == "bar":
        sample = _colour_bar(SCALES[entry["scale"]])
    else:
        sample = Block(_SAMPLE_HEIGHT, _SAMPLE_HEIGHT, Swatch(entry))
    return beside([sample, paragraph(words, width - sample.width - _LABEL_GAP)], _LABEL_GAP)


def _colour_bar(scale: Scale) -> Block:
    """The outer ticks are set flush with the bar's ends, so that they stay inside the figure."""
    children = [(0.0, 0.0, Block(_BAR_WIDTH, _SAMPLE_HEIGHT, scale))]
    for n, tick in enumerate(map(_label, scale.ticks)):
        along = n / (len(scale.ticks) - 1)
        children.append((along * (_BAR_WIDTH - tick.width), _SAMPLE_HEIGHT + _ROW_GAP / 2, tick))
    height = max(top + child.height for _, top, child in children)
    return Block(_BAR_WIDTH, height, children=children)


def _label(text: str) -> Block:
    return one_line(words_in(text, SMALL, GREY))


def _flowed(entries: Sequence[Block], width: float) -> Block:
    """Each entry goes in the first row that has room for it."""
    rows: list[list[Block]] = []
    for entry in entries:
        with_room = [row for row in rows if beside([*row, entry], _ENTRY_GAP).width <= width]
        if with_room:
            with_room[0].append(entry)
        else:
            rows.append([entry])
    return stacked((beside(row, _ENTRY_GAP) for row in rows), _ROW_GAP)
