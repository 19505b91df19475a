"""COCO's instances files: the things that are labelled in each photo, with their boxes."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from captioning.core.grid import Box
from captioning.datasets.example import Example, Instance, split_in
from captioning.datasets.options import NO_OPTIONS, ReadOptions
from captioning.datasets.text import expecting, identifier, read_json


def with_instances(examples: Sequence[Example], caption_file: Path, options: ReadOptions) -> list[Example]:
    """Adds the instances that lie beside the captions. A photo that no such file lists keeps None."""
    labelled: dict[str, tuple[Instance, ...]] = {}
    for path in _instance_files(caption_file):
        labelled |= read_instances(path, options)
    return [replace(example, instances=labelled.get(example.id)) for example in examples]


def read_instances(path: Path, options: ReadOptions = NO_OPTIONS) -> dict[str, tuple[Instance, ...]]:
    """A photo's id → its labelled things, of which there may be none."""
    content = read_json(path, options)
    with expecting("COCO instances", path):
        names = {identifier(category["id"]): category["name"].strip().lower() for category in content["categories"]}
        photos = {identifier(photo["id"]): photo for photo in content["images"]}
        found: dict[str, list[Instance]] = {key: [] for key in photos}
        for entry in content["annotations"]:
            key, category = identifier(entry["image_id"]), identifier(entry["category_id"])
            if category not in names:
                raise ValueError(f"category {category} is not among its categories")
            if key in photos:  # a file cut down to some photos may keep the others' annotations
                found[key].append(Instance(names[category], _box(entry["bbox"], photos[key])))
    return {key: tuple(instances) for key, instances in found.items()}


def _instance_files(caption_file: Path) -> list[Path]:
    """captions_val2014.json has instances_val2014.json. Without such a twin, all but those of other splits."""
    files = sorted(path for path in caption_file.parent.glob("instances*.json") if path != caption_file)
    twin = caption_file.with_name(caption_file.name.replace("captions", "instances"))
    if twin in files:
        return [twin]
    split = split_in(caption_file.stem)
    return [path for path in files if not split or split_in(path.stem) in (split, "")]


def _box(bbox: Sequence[float], photo: dict[str, Any]) -> Box:
    """COCO gives x, y, width and height in pixels."""
    x, y, width, height = bbox
    if not (photo["width"] > 0 and photo["height"] > 0):
        raise ValueError(f"image {photo['id']} has no size")
    edges = (x / photo["width"], y / photo["height"], (x + width) / photo["width"], (y + height) / photo["height"])
    left, top, right, bottom = (round(min(max(edge, 0.0), 1.0), 4) for edge in edges)
    return left, top, right, bottom
