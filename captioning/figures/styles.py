"""How maps are painted, on the page and in figures: colour scales, styles, and the legends that explain them."""

from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
from matplotlib import colormaps
from typing_extensions import NotRequired, TypedDict

from captioning.core.grid import Array
from captioning.figures.options import Style

_FADE = 0.3  # of a scale's length
STEPS = np.linspace(0, 1, 65, dtype=np.float32)
RIGHT, WRONG = "#1d5fd1", "#d1242f"
SPOTLIGHT_LINE = "#ffc83d"
SPOTLIGHT_LEVEL = 0.5  # the middle of a scale: the line is drawn there, and above it nothing is dimmed
SPOTLIGHT_SHADE = 0.75  # how dark a spotlight makes the lowest cells, at full opacity

MarkKind = Literal["hidden", "painted", "erased", "drawn", "box"]
Paint = Literal["spotlight", "heat", "cells", "line", "off"]  # "line" is a spotlight's line without its shade
Origin = Literal["matched", "edited", "given"]  # of a changed map: by matching cells, by a what-if, or in another way

_LEVEL = f"{SPOTLIGHT_LEVEL:g}"
_TINT, _HEAT_TINT = 0.45, 0.9


@dataclass(frozen=True)
class Scale:
    label: str
    colors: str  # perceptually uniform, and safe for colour-blind readers
    low: float
    high: float
    ticks: tuple[str, ...]  # evenly spaced
    logarithmic: bool = False
    fades: bool = True  # a broad map on a colourful photo needs the rest dimmed instead

    @property
    def is_signed(self) -> bool:
        return self.low < 0

    def rgba(self, positions: Array) -> Array:
        """Colours from 0 to 1. They fade out toward the value 0, so that the picture shows where the map is silent."""
        silent = 0.5 if self.is_signed else 0.0
        rgba = np.asarray(colormaps[self.colors](positions), np.float32)
        rgba[..., 3] = np.clip(np.abs(positions - silent) / _FADE, 0, 1) if self.fades else 1
        return rgba

    def positions(self, values: Array) -> Array:
        """0 at the scale's low end and 1 at its high end."""
        values = np.clip(values, self.low, self.high)
        if self.logarithmic:
            return np.asarray(np.log(values / self.low) / np.log(self.high / self.low), np.float32)
        return np.asarray((values - self.low) / (self.high - self.low), np.float32)


SCALES = {
    "changed": Scale("chance that a cell changed", "inferno", 0, 1, ("0", "0.5", "1")),
    "unchanged": Scale("chance that a cell is unchanged", "viridis", 0, 1, ("0", "0.5", "1")),
    "perturbed": Scale("chance that a cell changed, after the noise", "inferno", 0, 1, ("0", "0.5", "1")),
    "difference": Scale("perturbed minus original", "PuOr_r", -0.3, 0.3, ("≤ −0.3", "0", "≥ +0.3")),
    # Of a map times its number of cells, so that 1 is an even share on any grid.
    "attention": Scale("attention, against an even spread", "inferno", 1, 9, ("≤ 1×", "3×", "≥ 9×"), True, False),
}


class BrowserScale(TypedDict):
    label: str
    colors: list[tuple[int, int, int, int]]  # RGBA, evenly spaced
    low: float
    high: float
    ticks: tuple[str, ...]
    logarithmic: bool
    level: float
    shade: float


@cache
def scales_for_browser() -> dict[str, BrowserScale]:
    return {
        name: BrowserScale(
            label=scale.label,
            colors=(255 * scale.rgba(STEPS)).round().astype(int).tolist(),
            low=scale.low,
            high=scale.high,
            ticks=scale.ticks,
            logarithmic=scale.logarithmic,
            level=SPOTLIGHT_LEVEL,
            shade=SPOTLIGHT_SHADE,
        )
        for name, scale in SCALES.items()
    }


_TIMES = SCALES["attention"].ticks[1]  # the middle of that scale


class LegendEntry(TypedDict):
    key: Literal["", "line", "bar"] | MarkKind  # the sample that stands before the text
    text: str
    colour: NotRequired[str]  # of a line or a mark
    scale: NotRequired[str]  # of a bar


class Look(TypedDict):
    paint: Paint
    legend: list[LegendEntry]
    hint: NotRequired[str]  # small print for a reader who can point and click, or who has the paper at hand
    tint: NotRequired[float]  # how far a layer's own colour covers the picture, at full opacity


Looks = dict[Style, Look]

MARKS: dict[MarkKind, LegendEntry] = {
    "drawn": LegendEntry(key="drawn", text="noise added", colour="#5ee6f5"),
    "painted": LegendEntry(key="painted", text="painted", colour="#ffffff"),
    "erased": LegendEntry(key="erased", text="erased", colour="#ff8fa3"),
    "hidden": LegendEntry(key="hidden", text="hidden", colour="#ffffff"),
    "box": LegendEntry(key="box", text="true box", colour="#7dffb2"),
}
CONCEPT_UNDER_A_TILE = LegendEntry(key="", text="Under a tile: its top concept and weight.")
HABIT_LEGEND = LegendEntry(
    key="", text="Habit: the deeper a word's orange, the more of its probability is left without the picture."
)
_BY_THE_PICTURE, _BY_HABIT = np.array([244, 244, 244]), np.array([255, 150, 50])  # dark text can stand on both
_OFF = Look(paint="off", legend=[LegendEntry(key="", text="The map is off.")], hint="Point at a cell for its value.")


def changed_looks(origin: Origin, method: str) -> Looks:
    if origin == "given":  # another model's map need not be what its caption was read from
        return _looks("changed", f"Inside the line, the changed map is above {_LEVEL}.", "The changed map.", method)
    is_read = "The caption is read through this map."
    if origin == "edited":
        lit = f"Inside the line, the edited map is above {_LEVEL}. {is_read}"
        return _looks("changed", lit, f"The changed map, as it was edited. {is_read}")
    return _looks(
        "changed",
        f"Inside the line, the model found no match in the other picture. {is_read}",
        f"The chance that a cell has no match in the other picture. {is_read}",
        "C, Eq. 4",
    )


def unchanged_looks(origin: Origin) -> Looks:
    if origin != "matched":
        lit = f"Where the picture stays lit, one minus the changed map is above {_LEVEL}."
        return _looks("unchanged", lit, "One minus the changed map.")
    return _looks(
        "unchanged",
        "What stays lit has a match in the other picture, wherever the camera has moved it. What is dimmed has none.",
        "The chance that a cell has a match in the other picture.",
        "U, Eq. 3",
    )


def perturbed_looks() -> Looks:
    lit = f"Inside the line, the changed map is above {_LEVEL} after the noise."
    return _looks("perturbed", lit, "The changed map, after the noise.", "1 − Û, Eq. 17")


def difference_looks() -> Looks:
    """A signed map has no "more" and "less" to light up, so it is always in colours."""
    text = f"What the noise added to the changed map, or took from it: {SCALES['difference'].label}."
    looks = _looks("difference", "", text, "U − Û")
    return looks | {"spotlight": looks["cells"]}


def matches_looks() -> Looks:
    """The same in every style."""
    legend = [
        LegendEntry(key="", text="Cells that found each other share a colour, and threads join a few."),
        _line(f"Inside the line, the changed map is above {_LEVEL}."),
    ]
    look = Look(paint="line", legend=legend, hint="Eq. 1–2")
    return {"spotlight": look, "heat": look, "cells": look, "off": look}


def word_looks(method: str) -> Looks:
    lit = f"Inside the line, a word got over {_TIMES} an even share of attention."
    return _looks("attention", lit, "Where the model looked for a word, against an even share.", method)


def overview_looks() -> Looks:
    low, _, high = SCALES["attention"].ticks
    meaning = "A noun's colour shows where the model looked for it"
    lit = [LegendEntry(key="", text=f"{meaning}: over {_TIMES} an even share.")]
    coloured = [LegendEntry(key="", text=f"{meaning}: clear at {low} an even share, and full at {high}.")]
    hint = "Choose a word or a spot."
    return {
        "spotlight": Look(paint="spotlight", legend=lit, hint=hint, tint=_TINT),
        "heat": Look(paint="heat", legend=coloured, hint=hint, tint=_HEAT_TINT),
        "cells": Look(paint="cells", legend=coloured, hint=hint, tint=_HEAT_TINT),
        "off": _OFF,
    }


def plain_looks() -> Looks:
    look = Look(paint="off", legend=[])
    return {"spotlight": look, "heat": look, "cells": look, "off": look}


def _looks(scale: str, lit: str, coloured: str, hint: str = "") -> Looks:
    """`lit` reads the map as a spotlight, and `coloured` reads it in the colours of its scale."""
    bar = [LegendEntry(key="bar", text=coloured, scale=scale)]
    return {
        "spotlight": Look(paint="spotlight", legend=[_line(lit)], hint=hint),
        "heat": Look(paint="heat", legend=bar, hint=hint),
        "cells": Look(paint="cells", legend=bar, hint=hint),
        "off": _OFF,
    }


def _line(text: str) -> LegendEntry:
    return LegendEntry(key="line", text=text, colour=SPOTLIGHT_LINE)


def habit_colour(habit: float) -> str:
    red, green, blue = (_BY_THE_PICTURE + habit * (_BY_HABIT - _BY_THE_PICTURE)).round().astype(int)
    return f"#{red:02x}{green:02x}{blue:02x}"
