"""The page's strokes → maps on a model's own grid."""

import numpy as np
from numpy.typing import NDArray

from captioning.core.edits import MAP_EMPTIED
from captioning.core.errors import InputError
from captioning.core.grid import Array, Grid, grid_of, regridded
from captioning.core.wording import counted
from captioning.data.example import Example
from captioning.figures.views.descriptions import TRUE_MAP_PUT_IN
from captioning.judges.pointing import true_map
from captioning.server.requests import WhatIf

_BASES = {"own": (), "true": (TRUE_MAP_PUT_IN,), "empty": (MAP_EMPTIED,)}


def painted_map(what_if: WhatIf, own: Array, example: Example) -> Array:
    """The model's own changed maps, the true ones or empty ones; then the strokes."""
    base = own
    if what_if.base == "empty":
        base = np.zeros_like(own)
    elif what_if.base == "true":
        if not example.boxes:
            raise InputError("The true map of these pictures is not known.")
        base = np.stack([true_map(boxes, grid_of(own)) for boxes in example.boxes])
    covered = painted_share(what_if, grid_of(own))
    paint = _on_the_grid(what_if.paint, what_if, 2, grid_of(own))
    return np.clip(base * (1 - covered) + paint, 0, 1)


def painted_share(what_if: WhatIf, grid: Grid) -> Array:
    """How much of each cell the strokes cover."""
    return _on_the_grid(dict.fromkeys(what_if.paint, 1.0), what_if, 2, grid)


def painting_edits(what_if: WhatIf) -> tuple[str, ...]:
    """Sentences on how `painted_map` differs from the model's own."""
    strokes = len(what_if.paint)
    by_hand = (f"The map was edited by hand in {counted(strokes, 'cell')}.",) if strokes else ()
    return (*_BASES[what_if.base], *by_hand)


def hidden_cells(what_if: WhatIf, pictures: int, grid: Grid) -> NDArray[np.bool_]:
    hidden = _on_the_grid(dict.fromkeys(what_if.hidden, 1.0), what_if, pictures, grid) >= 0.5
    return hidden if pictures == 2 else hidden[0]


def _on_the_grid(strokes: dict[int, float], what_if: WhatIf, pictures: int, grid: Grid) -> Array:
    maps = np.zeros((pictures, *(what_if.grid or grid)), np.float32)
    if not all(0 <= cell < maps.size for cell in strokes):
        raise InputError("A stroke lies outside the picture.")
    maps.flat[list(strokes)] = list(strokes.values())
    return regridded(maps, grid)
