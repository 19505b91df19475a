"""The outlines in a COCO instances file, as the share of each cell of a grid that a class covers."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from pycocotools import mask as coco_masks

from captioning.core.errors import InputError
from captioning.core.example import Example
from captioning.core.grid import Array, Grid
from captioning.core.limits import MAX_PIXELS
from captioning.data.instances import LAYOUT, Entry, InstancesFile, size_of
from captioning.data.options import NO_OPTIONS, ReadOptions
from captioning.data.text import Misfit, expecting

_PIXELS_OF_A_CELL = 32  # along each side, while outlines are drawn


@dataclass(frozen=True)
class Mask:
    """Run-length encoded. It is decoded only when it is drawn, since a file may hold very many."""

    encoded: Entry  # as pycocotools takes it
    where: str  # for a message


Polygon = list[tuple[float, float]]  # x and y, from 0 to 1
Outline = Polygon | Mask


def read_outlines(
    path: Path, examples: Sequence[Example] | None = None, options: ReadOptions = NO_OPTIONS
) -> dict[str, dict[str, list[Outline]]]:
    """An example's id → a class → the outlines of all its things. Without `examples`, the ids are the file's own."""
    file = InstancesFile(path, options)
    keys = {key: key for key in file.photos} if examples is None else {each.id: file.id_of(each) for each in examples}
    outlines: dict[str, dict[str, list[Outline]]] = defaultdict(lambda: defaultdict(list))
    with expecting(LAYOUT, path):
        for example_id, key in keys.items():
            if key is None:
                continue
            for name, entry in file.annotations[key]:
                if segmentation := entry.get("segmentation"):
                    outlines[example_id][name] += _outlines_of(segmentation, file.photos[key], path)
    return {key: dict(of_a_photo) for key, of_a_photo in outlines.items()}


def _outlines_of(segmentation: Entry | list[list[float]], photo: Entry, path: Path) -> Sequence[Outline]:
    if isinstance(segmentation, dict):
        return [_mask(segmentation, photo, path)]
    width, height = size_of(photo)
    return [[(x / width, y / height) for x, y in zip(row[::2], row[1::2], strict=True)] for row in segmentation]


def _mask(segmentation: Entry, photo: Entry, path: Path) -> Mask:
    """A crowd's run lengths are a list. Tools that segment write them compressed, as text."""
    height, width = segmentation["size"]
    runs = segmentation["counts"]
    is_compressed = isinstance(runs, str)
    if not 0 < height * width <= MAX_PIXELS or not (is_compressed or sum(runs) == height * width):
        raise Misfit(f"a mask of image {photo['id']} does not fit its size")
    encoded = segmentation if is_compressed else coco_masks.frPyObjects(segmentation, height, width)
    return Mask(encoded, f"{path.name}, image {photo['id']}")


def covered_shares(outlines: Sequence[Outline], grid: Grid) -> Array:
    """[rows, columns], each from 0 to 1."""
    rows, columns = grid
    width, height = columns * _PIXELS_OF_A_CELL, rows * _PIXELS_OF_A_CELL
    canvas = Image.new("F", (width, height))
    for outline in outlines:
        if isinstance(outline, Mask):
            canvas.paste(1, mask=_decoded(outline).resize(canvas.size, Image.Resampling.NEAREST))
        else:
            ImageDraw.Draw(canvas).polygon([(x * width, y * height) for x, y in outline], fill=1)
    return np.asarray(canvas.reduce(_PIXELS_OF_A_CELL), np.float32)


def _decoded(mask: Mask) -> Image.Image:
    try:
        return Image.fromarray(coco_masks.decode(mask.encoded).astype(bool))
    except ValueError:
        raise InputError(f"{mask.where}: a mask's counts do not fit its size.") from None
