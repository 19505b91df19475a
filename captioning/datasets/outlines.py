"""The outlines in a COCO instances file, as the share of each cell of a grid that a class covers."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from captioning.core.grid import Array, Grid
from captioning.datasets.options import NO_OPTIONS, ReadOptions
from captioning.datasets.text import expecting, identifier, read_json

Polygon = list[tuple[float, float]]  # x and y, from 0 to 1
_PIXELS_OF_A_CELL = 32  # along each side, while outlines are drawn


def read_outlines(path: Path, options: ReadOptions = NO_OPTIONS) -> dict[str, dict[str, list[Polygon]]]:
    """A photo's id → a class → the outlines of all its things. Crowds, which have masks instead, are left out."""
    content = read_json(path, options)
    outlines: dict[str, dict[str, list[Polygon]]] = defaultdict(lambda: defaultdict(list))
    with expecting("COCO instances", path):
        names = {identifier(category["id"]): category["name"].strip().lower() for category in content["categories"]}
        photos = {identifier(photo["id"]): photo for photo in content["images"]}
        for entry in content["annotations"]:
            key, polygons = identifier(entry["image_id"]), entry.get("segmentation")
            if key not in photos or not isinstance(polygons, list):
                continue
            width, height = photos[key]["width"], photos[key]["height"]
            for numbers in polygons:
                corners = [(x / width, y / height) for x, y in zip(numbers[::2], numbers[1::2], strict=True)]
                outlines[key][names[identifier(entry["category_id"])]].append(corners)
    return {key: dict(of_a_photo) for key, of_a_photo in outlines.items()}


def covered_shares(polygons: Sequence[Polygon], grid: Grid) -> Array:
    """[rows, columns], each from 0 to 1."""
    rows, columns = grid
    width, height = columns * _PIXELS_OF_A_CELL, rows * _PIXELS_OF_A_CELL
    canvas = Image.new("F", (width, height))
    for corners in polygons:
        ImageDraw.Draw(canvas).polygon([(x * width, y * height) for x, y in corners], fill=1)
    return np.asarray(canvas.reduce(_PIXELS_OF_A_CELL), np.float32)
