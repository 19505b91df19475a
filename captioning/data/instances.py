"""COCO's instances files: which things are in each photo, with their boxes and outlines."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from PIL import Image, ImageDraw
from pycocotools import mask as coco_masks

from captioning.core.errors import InputError
from captioning.core.example import Example, Instance
from captioning.core.grid import Array, Box, Grid
from captioning.core.limits import MAX_PIXELS
from captioning.data.caption_files import Content, content_of, json_files_beside
from captioning.data.pictures import is_telling_name
from captioning.data.reading import NO_OPTIONS, Misfit, Reading, ReadOptions, clean, expecting, identifier
from captioning.data.splits import split_in

COCO_CLASSES = tuple(
    name.strip()
    for name in """person, bicycle, car, motorcycle, airplane, bus, train, truck, boat, traffic light, fire hydrant,
    stop sign, parking meter, bench, bird, cat, dog, horse, sheep, cow, elephant, bear, zebra, giraffe, backpack,
    umbrella, handbag, tie, suitcase, frisbee, skis, snowboard, sports ball, kite, baseball bat, baseball glove,
    skateboard, surfboard, tennis racket, bottle, wine glass, cup, fork, knife, spoon, bowl, banana, apple, sandwich,
    orange, broccoli, carrot, hot dog, pizza, donut, cake, chair, couch, potted plant, bed, dining table, toilet, tv,
    laptop, mouse, remote, keyboard, cell phone, microwave, oven, toaster, sink, refrigerator, book, clock, vase,
    scissors, teddy bear, hair drier, toothbrush""".split(",")
)
_LAYOUT = "COCO instances"
_COCO_NAME = re.compile(r"(?:coco_[a-z]+\d{4}_)?(\d+)")  # its editions differ in what stands before the number

Entry = dict[str, Any]  # a photo or an annotation, as the file has it


class _InstancesFile:
    """Its photos, and each one's annotations with their classes."""

    def __init__(self, path: Path, reading: Reading) -> None:
        content = reading.json(path)
        with expecting(_LAYOUT, path):
            class_by_id = {identifier(entry["id"]): _class_name(entry) for entry in content["categories"]}
            self.classes = set(class_by_id.values())
            self.photos: dict[str, Entry] = {identifier(photo["id"]): photo for photo in content["images"]}
            self.annotations: dict[str, list[tuple[str, Entry]]] = defaultdict(list)  # by the photo's id
            for entry in content["annotations"]:
                category = identifier(entry["category_id"])
                if category not in class_by_id:
                    raise Misfit(f"category {category} is not among its categories")
                self.annotations[identifier(entry["image_id"])].append((class_by_id[category], entry))
            self._names = {key: _bare_name(photo.get("file_name") or "") for key, photo in self.photos.items()}
        self._ids_by_name = defaultdict(list)
        for key, name in self._names.items():
            self._ids_by_name[name].append(key)

    def id_of(self, example: Example) -> str | None:
        """What this file calls the example's photo. Each file numbers for itself, so a file name outweighs an id."""
        picture = example.pictures[0]
        name = _bare_name(picture.name)
        if self._names.get(example.id) in (name, ""):
            return example.id
        namesakes = [key for key in self._ids_by_name.get(name, ()) if _may_be(picture, self.photos[key]["file_name"])]
        if namesakes:
            return namesakes[0] if len(namesakes) == 1 else None
        has_only_an_id = picture.stem == example.id and not picture.exists()  # the captions gave no file name
        return example.id if has_only_an_id and example.id in self.photos else None


def with_instances(examples: Sequence[Example], caption_file: Path, reading: Reading) -> list[Example]:
    """Adds the instances that lie beside the captions. A photo that no such file lists keeps None."""
    labelled = list(examples)
    source_of: dict[int, Path] = {}
    for path in _instance_files(caption_file, reading):
        found = _labelled_by(path, examples, reading)
        reading.record_choice(f"Instances: for {len(found)} of {len(examples)} photos, from {path.name}.")
        if not found:
            reading.notify(
                f"{path.name} labels no photo of {caption_file.name}, going by their file names, so it is not used."
            )
        for position, example in found.items():
            if position in source_of and example != labelled[position]:
                raise InputError(
                    f"{source_of[position].name} and {path.name} label {example.pictures[0].name} differently. "
                    f"Keep one of them beside {caption_file.name}."
                )
            labelled[position], source_of[position] = example, path
    return labelled


def _labelled_by(path: Path, examples: Sequence[Example], reading: Reading) -> Mapping[int, Example]:
    """The examples that the file lists, by their positions. It may have found nothing in one."""
    file = _InstancesFile(path, reading)
    unlisted = tuple(name for name in COCO_CLASSES if name not in file.classes)
    labelled = {}
    with expecting(_LAYOUT, path):
        for position, example in enumerate(examples):
            if (key := file.id_of(example)) is not None:
                photo = file.photos[key]
                things = tuple(Instance(name, _box(entry["bbox"], photo)) for name, entry in file.annotations[key])
                labelled[position] = replace(example, instances=things, unlisted_classes=unlisted)
    return labelled


def _instance_files(caption_file: Path, reading: Reading) -> list[Path]:
    """captions_val2014.json has instances_val2014.json. Without such a twin, all but those of other splits."""
    twin = caption_file.with_name(caption_file.name.replace("captions", "instances"))
    if twin != caption_file and twin.suffix == ".json" and twin.is_file():
        return [twin]
    split = split_in(caption_file.stem)
    beside = [path for path in json_files_beside(caption_file) if not split or split_in(path.stem) in (split, "")]
    named = [path for path in beside if path.name.lower().startswith("instances")]
    return named or [path for path in beside if content_of(path, reading.options) is Content.INSTANCES]


def _class_name(category: Entry) -> str:
    return clean(category["name"].replace("_", " ")).lower()


def _bare_name(file_name: str) -> str:
    stem = PureWindowsPath(file_name).stem.casefold()  # this splits at either kind of slash
    numbered = _COCO_NAME.fullmatch(stem)
    return str(int(numbered[1])) if numbered else stem


def _may_be(picture: Path, file_name: str) -> bool:
    """Of two files with one name. Many folders have a 0.jpg."""
    return PureWindowsPath(file_name).parent.name in ("", picture.parent.name) or is_telling_name(picture.stem)


def _size_of(photo: Entry) -> tuple[float, float]:
    if not (photo["width"] > 0 and photo["height"] > 0):
        raise Misfit(f"image {photo['id']} has no size")
    return photo["width"], photo["height"]


def _box(bbox: Sequence[float], photo: Entry) -> Box:
    """COCO gives x, y, width and height in pixels."""
    if len(bbox) != 4 or not all(isinstance(edge, int | float) and math.isfinite(edge) for edge in bbox):
        raise Misfit(f"a bbox of image {photo['id']} is not four numbers: x, y, width and height")
    x, y, width, height = bbox
    photo_width, photo_height = _size_of(photo)
    edges = (x / photo_width, y / photo_height, (x + width) / photo_width, (y + height) / photo_height)
    left, top, right, bottom = (round(min(max(edge, 0.0), 1.0), 4) for edge in edges)
    return left, top, right, bottom


# ── Outlines, as the share of each cell of a grid that a class covers ─────────────────────────────────────────────────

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
    file = _InstancesFile(path, Reading(options))
    keys = {key: key for key in file.photos} if examples is None else {each.id: file.id_of(each) for each in examples}
    outlines: dict[str, dict[str, list[Outline]]] = defaultdict(lambda: defaultdict(list))
    with expecting(_LAYOUT, path):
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
    width, height = _size_of(photo)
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
