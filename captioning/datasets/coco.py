"""COCO's caption files, and Karpathy's splits."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from captioning.datasets.example import Example, split_in, split_name
from captioning.datasets.instances import with_instances
from captioning.datasets.pictures import PictureFinder
from captioning.datasets.text import clean, expecting, identifier


def read_coco(path: Path, content: dict[str, Any]) -> list[Example]:
    find, split = PictureFinder(path), split_in(path.stem)
    with expecting("COCO", path):
        captions = captions_by_image(content["annotations"])
        names = {identifier(image["id"]): image.get("file_name") for image in content.get("images", ())}
        examples = [
            Example(key, (find(name) if name else find.root / f"{key}.jpg",), tuple(captions.get(key, ())), split)
            for key, name in (dict.fromkeys(captions) | names).items()
        ]
    return with_instances(examples, path)


def read_karpathy(path: Path, content: dict[str, Any]) -> list[Example]:
    find = PictureFinder(path)
    with expecting("Karpathy", path):
        examples = [
            Example(
                identifier(image.get("cocoid", image["filename"])),
                (find(str(Path(image.get("filepath", ""), image["filename"]))),),
                sentences_of(image),
                split_name(image["split"], path.name),
            )
            for image in content["images"]
        ]
    return with_instances(examples, path)


def sentences_of(image: dict[str, Any]) -> tuple[str, ...]:
    return tuple(clean(sentence.get("raw") or " ".join(sentence["tokens"])) for sentence in image["sentences"])


def captions_by_image(entries: list[dict[str, Any]]) -> dict[str, list[str]]:
    captions = defaultdict(list)
    for entry in entries:
        captions[identifier(entry["image_id"])].append(clean(entry["caption"]))
    return dict(captions)
