"""Spot-the-Diff and LEVIR-CC."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from captioning.core.example import Example
from captioning.data.cells import captions_in
from captioning.data.coco import sentences_of
from captioning.data.example import split_in, split_name
from captioning.data.pictures import root_of
from captioning.data.text import expecting, identifier


def read_spot_the_diff(path: Path, content: list[dict[str, Any]]) -> list[Example]:
    sentences: dict[str, list[str]] = defaultdict(list)
    with expecting("Spot-the-Diff", path):
        for entry in content:  # an id comes once for each person who described it
            sentences[identifier(entry["img_id"])] += captions_in(entry["sentences"])
    folder = root_of(path) / "resized_images"
    return [
        Example(key, (folder / f"{key}.png", folder / f"{key}_2.png"), tuple(texts), split_in(path.stem))
        for key, texts in sentences.items()
    ]


def read_levir(path: Path, content: dict[str, Any]) -> list[Example]:
    with expecting("LEVIR-CC", path):
        return [
            Example(
                image["filename"],
                tuple(path.parent / "images" / image["split"] / side / image["filename"] for side in "AB"),
                sentences_of(image),
                split_name(image["split"], path.name),
            )
            for image in content["images"]
        ]
