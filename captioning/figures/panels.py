"""Turns the description of a view into panels."""

import string
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from PIL import Image

from captioning.core.case import Case
from captioning.core.errors import InputError
from captioning.core.explanation import Explanation
from captioning.core.grid import Array, grid_of, regridded
from captioning.core.tokens import excerpt
from captioning.figures.blocks import Mask, Overlay, Panel
from captioning.figures.options import FigureOptions
from captioning.figures.styles import MARKS, SCALES, Look
from captioning.figures.text import words_in
from captioning.figures.views import (
    Descriptions,
    Layer,
    MapName,
    MarkedCells,
    ViewDescription,
    describe_views,
    labelled_boxes,
    maps_of,
    view_named,
)

_PICTURE_SIDE = 1400  # pixels; enough for print at any size that a layout gives a picture
_PUNCTUATION = string.punctuation.replace("'", "")  # the apostrophe is part of a word such as 's


@dataclass(frozen=True, eq=False)
class ShownAnswer:
    """One model's part of a case, as the options want it drawn."""

    title: str
    explanation: Explanation
    described: Descriptions
    pictures: Sequence[Image.Image]
    options: FigureOptions
    pinned: int | None  # the position of a word
    wrong_words: Sequence[int]
    is_one_of_several: bool

    def chosen_view(self) -> ViewDescription:
        return view_named(self.described, self.options.view, self.pinned)

    def remark(self, view: ViewDescription) -> str:
        return "" if self._is_off(view) else view.get("remark", "")

    def word_colours(self, view: ViewDescription) -> dict[int, str]:
        return {} if self._is_off(view) else dict(view.get("wordColours", ()))

    @property
    def habit_colours(self) -> dict[int, str]:
        """Empty unless the words are to be shaded so."""
        shading = self.described.get("habit")
        return dict(shading["wordColours"]) if shading and self.options.habit else {}

    @property
    def shown_words(self) -> list[int]:
        """Of a long caption, the sentences with a wrong word or one that was asked for.

        If no word is wrong, all of it; but beside other captions, its first sentence.
        """
        words, chosen = self.explanation.words, self.options.words
        if self.options.whole or chosen == "all" or self.options.view == "overview":
            return list(range(len(words)))
        named = set(map(plain_word, chosen or ()))
        asked_for = [n for n, word in enumerate(words) if n == self.pinned or plain_word(word) in named]
        telling = self.wrong_words or ([0] if self.is_one_of_several and self.options.truth else [])
        return excerpt(words, [*telling, *asked_for] if telling else [])

    def panels(self, view: ViewDescription) -> list[Panel]:
        """One for each picture."""
        marks = self.described["marks"]
        boxes = view.get("boxes") if self.options.boxes else None
        labels = None if self._is_off(view) else view.get("labels")
        entries = [*self._look(view)["legend"], *(mark["legend"] for mark in marks)]
        if self.habit_colours:
            entries.append(self.described["habit"]["legend"])
        if boxes:
            entries.append(self.described["boxLegend"])
        return [
            Panel(
                picture,
                overlay,
                marks=[(mark["legend"], _mask(mark, side)) for mark in marks if mark["cells"][side]],
                boxes=boxes[side] if boxes else (),
                labels=labels[side] if labels else (),
                legend=[(self.title, entry) for entry in entries],
            )
            for side, (picture, overlay) in enumerate(zip(self.pictures, self._overlays(view), strict=True))
        ]

    def view_of_word(self, position: int) -> ViewDescription:
        return view_named(self.described, self.described["usual"], position)

    def tile(self, position: int) -> Panel:
        """It is too small for a box's name."""
        (panel,) = self.panels(self.view_of_word(position))
        of_tiles = [(self.title, entry) for entry in self.described["tileLegend"]]
        return replace(panel, boxes=[{**box, "label": ""} for box in panel.boxes], legend=[*panel.legend, *of_tiles])

    def _look(self, view: ViewDescription) -> Look:
        return self.described["looks"][view["looks"]][self.options.drawn_style]

    def _is_off(self, view: ViewDescription) -> bool:
        return self._look(view)["paint"] == "off"

    def _overlays(self, view: ViewDescription) -> Sequence[Overlay | None]:
        if self._is_off(view):
            return [None] * len(self.pictures)
        scale = SCALES[view["scale"]]
        sides = [
            [(scale.positions(self._values(layer, side)), layer.get("colour", "")) for layer in view["layers"]]
            for side in range(len(self.pictures))
        ]
        peak = max(float(positions.max()) for layers in sides for positions, _ in layers)
        dots, threads = view.get("dots", ()), view.get("threads", ())
        return [
            Overlay(layers, scale, self._look(view), peak, side, dots, threads) for side, layers in enumerate(sides)
        ]

    def _values(self, layer: Layer, side: int) -> Array:
        values: Array = self._maps[layer["map"]][layer["planes"][side]]
        if "only" not in layer:
            return values
        return values * regridded(_mask(layer["only"], side).astype(np.float32), grid_of(values))

    @cached_property
    def _maps(self) -> dict[MapName, Array]:
        return maps_of(self.explanation)


def answers_of(case: Case, options: FigureOptions) -> dict[str, ShownAnswer]:
    """By the model's name."""
    pictures = [picture.preview(_PICTURE_SIDE) for picture in case.pictures]
    return {
        name: ShownAnswer(
            options.title_of(name),
            explanation,
            describe_views(case, name, options.title_of(name)),
            pictures,
            options,
            _pinned(case, name, options),
            list(case.assessment(name).verdict.wrong_words) if options.truth else [],
            is_one_of_several=len(case.records) > 1,
        )
        for name, explanation in case.records.items()
    }


def plain_panels(case: Case, answers: dict[str, ShownAnswer], options: FigureOptions) -> list[Panel]:
    """One for each picture, with no map. An edit of a model that has no map to show it on is shown here."""
    pictures = next((answer.pictures for answer in answers.values()), None)
    pictures = pictures or [picture.preview(_PICTURE_SIDE) for picture in case.pictures]
    mapless = [answer for answer in answers.values() if not answer.explanation.maps]
    of_mapless = [answer.panels(answer.described["views"]["plain"]) for answer in mapless]
    panels = []
    for side, picture in enumerate(pictures):
        boxes = labelled_boxes(case.example)[side] if options.boxes else ()
        marks = [mark for own in of_mapless for mark in own[side].marks]
        legend = [owned for own in of_mapless for owned in own[side].legend]
        legend += [(answer.title, MARKS["box"]) for answer in answers.values() if boxes]
        panels.append(Panel(picture, marks=marks, boxes=boxes, legend=legend))
    return panels


def check_views(cases: Sequence[Case], options: FigureOptions) -> None:
    """Where only some answers lack what is asked for, those show their usual view."""
    answers = [(case, name) for case in cases for name in case.records]
    if options.view == "overview" and len(cases[0].pictures) == 2:
        raise InputError("The overview is a view of a photo, and these are pairs.")
    if options.view == "matches" and all(case.records[name].matches is None for case, name in answers):
        raise InputError("No model in the figure says which cells it matched, so there are no matches to draw.")
    if options.habit and all(case.records[name].prior is None for case, name in answers):
        raise InputError("No answer in the figure has a prior to shade its words by. Ask for it with prior=True.")
    if options.pin is not None and all(_pinned(case, name, options) is None for case, name in answers):
        raise InputError(f"No caption in the figure has the word {options.pin!r} to pin.")


def plain_word(word: str) -> str:
    """Another model's word may have capitals and punctuation."""
    shown = " ".join(piece.text for piece in words_in(word.lower()))
    return shown.strip(_PUNCTUATION) or shown


def _pinned(case: Case, name: str, options: FigureOptions) -> int | None:
    """A word that is said twice is pinned where it first stands."""
    words, pin = case.records[name].words, options.pin
    if pin is None or options.pin_model not in (None, name):
        return None
    if isinstance(pin, int):
        return pin if pin < len(words) else None
    return next((position for position, word in enumerate(words) if plain_word(word) == plain_word(pin)), None)


def _mask(marked: MarkedCells, side: int) -> Mask:
    mask = np.zeros(marked["grid"], bool)
    mask.flat[marked["cells"][side]] = True
    return mask
