"""What is written beside a case's pictures: its id, each model's caption with its remarks, and a reference."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from captioning.core.case import Case
from captioning.core.shipped import title_of
from captioning.figures.blocks import Block, Text, stacked
from captioning.figures.options import FigureOptions
from captioning.figures.text import GREY, NORMAL, SMALL, paragraph, words_in
from captioning.figures.views.scales import RIGHT, WRONG

PARAGRAPH_GAP = 0.025  # inches
_REMARK_COLOR = "#8a4b00"
_LONGEST_REFERENCE = 60  # words

Paragraph = list[Text]


@dataclass(frozen=True)
class Captions:
    id: Paragraph  # empty unless it is wanted
    reference: Paragraph  # likewise
    answers: dict[str, list[Paragraph]]  # by the model's name: its caption, then its remarks

    @classmethod
    def of(cls, case: Case, options: FigureOptions, colours: Mapping[str, Mapping[int, str]]) -> "Captions":
        """`colours` stand behind words. They go by the model's name, and then by position."""
        return cls(
            words_in(case.example.id, SMALL, GREY) if options.ids else [],
            _reference(case) if options.truth else [],
            {name: _answer(case, name, options, colours.get(name, {})) for name in case.records},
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


def _answer(case: Case, name: str, options: FigureOptions, colours: Mapping[int, str]) -> list[Paragraph]:
    explanation = case.records[name]
    marks = case.assessment(name).verdict.marks if options.truth else (None,) * len(explanation.words)
    words = [
        replace(piece, highlight=colours.get(position, ""))
        for position, (word, mark) in enumerate(zip(explanation.words, marks, strict=True))
        for piece in marked(word, mark)
    ]
    caption = words_in(f"{title_of(name)}:", bold=True) + (words or words_in("(an empty caption)", color=GREY))
    return [caption, *(words_in(remark, SMALL, _REMARK_COLOR) for remark in explanation.remarks())]


def _reference(case: Case) -> Paragraph:
    if not case.example.captions:
        return []
    words = words_in(case.example.captions[0], color=GREY)
    if len(words) > _LONGEST_REFERENCE:
        words = words[:_LONGEST_REFERENCE] + words_in("…", color=GREY)
    return words_in("Reference:", color=GREY, bold=True) + words
