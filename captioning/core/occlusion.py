"""A map for any model that takes a forced caption: cover part of the picture, and see how far each word falls.

The pixels themselves are covered, so nothing of them reaches the model. It costs a whole pass for each window.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from captioning.core.errors import InputError
from captioning.core.explanation import Explanation, derived_by
from captioning.core.grid import Array
from captioning.core.pictures import DecodedPicture, Picture
from captioning.core.protocol import Query

Mask = NDArray[np.bool_]

PIXEL_OCCLUSION = "pixel-occlusion"
STEPS = 8  # along each side. A window is two steps wide
_OF_A_PAIR = " The words' maps are added up and scaled to a peak of 1, so the values are not probabilities."
_METHOD = derived_by(PIXEL_OCCLUSION, "how far the word's log probability falls when a window is covered with grey")
_GREY = (128, 128, 128)
_LONGEST_SIDE = 1024  # pixels; each window takes a copy of the picture
_LEAST_PROBABILITY = 1e-30


def covered(query: Query) -> Query:
    """The same question with its hidden cells painted over, so that the model need not know of hiding."""
    if query.hidden is None:
        return replace(query, map="", needs_map=False)
    wanted = (STEPS, STEPS) if len(query.pictures) == 1 else (2, STEPS, STEPS)
    if query.hidden.shape != wanted:
        raise InputError(f"hidden has shape {list(query.hidden.shape)}, not {list(wanted)}, which is that of the map.")
    images = [picture.preview(_LONGEST_SIDE) for picture in query.pictures]
    pictures = _painted_over(images, query.hidden.reshape(-1, STEPS, STEPS))
    return replace(query, pictures=pictures, hidden=None, map="", needs_map=False)


def occlusion_cells(forced: Query, words: int, ask: Callable[[Query], Explanation]) -> Array:
    """[words, pictures, rows, columns]: for each cell, the mean fall over the windows that cover it."""
    images = [picture.preview(_LONGEST_SIDE) for picture in forced.pictures]
    masks = np.array(list(windows((len(images), STEPS, STEPS))))
    log_probabilities = []
    for done, mask in enumerate([np.zeros_like(masks[0]), *masks]):
        forced.progress.stop_if_asked()
        forced.progress.reach(done, 1 + len(masks))
        answer = ask(replace(forced, pictures=_painted_over(images, mask)))
        if answer.probabilities is None or len(answer.words) != words:
            raise InputError(
                f"{answer.model} gives no probability for each forced word, which {PIXEL_OCCLUSION} needs."
            )
        log_probabilities.append(np.log(answer.probabilities.clip(min=_LEAST_PROBABILITY)))
    falls = log_probabilities[0] - np.array(log_probabilities[1:])  # [windows, words]
    return np.tensordot(falls.T, masks / masks.sum(0), 1).clip(min=0).astype(np.float32)


def with_cells(explanation: Explanation, cells: Array, method: str = _METHOD) -> Explanation:
    """With maps of [words, pictures, rows, columns] in place of its own."""
    if cells.shape[1] == 1:
        return replace(explanation, spatial=cells[:, 0], map_method=method)
    total = cells.sum(0)
    of_its_own_map = dict.fromkeys(("unchanged", "matches", "drawn", "blobs", "unperturbed"))
    changed = total / total.max() if total.any() else total
    return replace(explanation, changed=changed, map_method=method + _OF_A_PAIR, **of_its_own_map)  # type: ignore[arg-type]


def windows(shape: tuple[int, int, int]) -> Iterator[Mask]:
    """Each is a quarter of a picture's width and height, and overlaps its neighbours by half."""
    pictures, rows, columns = shape
    for picture in range(pictures):
        for down in _spans(rows):
            for across in _spans(columns):
                cells = np.zeros(shape, bool)
                cells[picture, down, across] = True
                yield cells


def _spans(cells: int) -> list[slice]:
    if cells < STEPS:
        return [slice(cell, cell + 1) for cell in range(cells)]
    edges = np.linspace(0, cells, STEPS + 1).round().astype(int)
    return [slice(start, stop) for start, stop in zip(edges[:-2], edges[2:], strict=True)]


def _painted_over(images: Sequence[Image.Image], masks: Mask) -> tuple[Picture, ...]:
    pictures = []
    for image, mask in zip(images, masks, strict=True):
        painted = image.copy()
        painted.paste(_GREY, mask=Image.fromarray(mask).resize(image.size, Image.Resampling.NEAREST))
        pictures.append(DecodedPicture(painted))
    return tuple(pictures)
