"""The readers of COCO's caption files, and of Karpathy's splits."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from captioning.core.errors import InputError, counted
from captioning.core.example import Example
from captioning.data.caption_files import holds_instances
from captioning.data.pictures import find_pictures
from captioning.data.reading import Found, Reading, Source, clean, expecting, identifier
from captioning.data.splits import split_in, split_name


def read_coco(source: Source) -> Found | None:
    if not source.has_key("annotations"):
        return None
    path, content = source.path, source.json
    if holds_instances(content):
        raise InputError(f"{path.name}: it holds labelled things, not captions. Name the captions that lie beside it.")
    split = split_in(path.stem)
    with expecting("COCO", path):
        captions = _captions_by_image(content["annotations"], path, source.reading)
        listed = {identifier(image["id"]): image.get("file_name") for image in content.get("images", ())}
        names = {key: name or f"{key}.jpg" for key, name in (dict.fromkeys(captions) | listed).items()}
        pictures = find_pictures(names.values(), path, source.reading, split)
        examples = [Example(key, (pictures[name],), tuple(captions.get(key, ())), split) for key, name in names.items()]
    return "COCO", examples


def read_karpathy(source: Source) -> Found | None:
    if not source.has_key("images"):
        return None
    path, content = source.path, source.json
    with expecting("Karpathy", path):
        names = [str(Path(image.get("filepath", ""), image["filename"])) for image in content["images"]]
        pictures = find_pictures(names, path, source.reading)
        return "Karpathy", [
            Example(
                identifier(image.get("cocoid", image["filename"])),
                (pictures[name],),
                sentences_of(image),
                split_name(image["split"], path.name),
            )
            for image, name in zip(content["images"], names, strict=True)
        ]


def sentences_of(image: dict[str, Any]) -> tuple[str, ...]:
    return tuple(clean(sentence.get("raw") or " ".join(sentence.get("tokens", ()))) for sentence in image["sentences"])


def _captions_by_image(entries: list[dict[str, Any]], path: Path, reading: Reading) -> dict[str, list[str]]:
    """VizWiz marks spam as rejected, and its stock sentence for a poor picture as precanned. Its scorer drops both."""
    kept = [entry for entry in entries if not (entry.get("is_rejected") or entry.get("is_precanned"))]
    if marked := len(entries) - len(kept):
        reading.notify(f"{path.name}: marked is_rejected or is_precanned, so left out: {counted(marked, 'caption')}.")
    captions = defaultdict(list)
    for entry in kept:
        captions[identifier(entry["image_id"])].append(clean(entry["caption"]))
    return dict(captions)
