"""Colour scales, shared by the figures and the page. They are fixed, so that a flat map looks flat."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from matplotlib import colormaps
from typing_extensions import TypedDict

from captioning.core.grid import Array

_FADE = 0.3  # of a scale's length
STEPS = np.linspace(0, 1, 65, dtype=np.float32)
RIGHT, WRONG = "#1d5fd1", "#d1242f"
SPOTLIGHT_LINE = "#ffc83d"
SPOTLIGHT_LEVEL = 0.5  # the middle of a scale: the line is drawn there, and above it nothing is dimmed
SPOTLIGHT_SHADE = 0.75  # how dark a spotlight makes the lowest cells, at full opacity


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
