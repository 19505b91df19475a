"""The readers of the public data sets of changes: Spot-the-Diff, LEVIR-CC and CLEVR-Change."""

import json
from collections import defaultdict
from pathlib import Path
from random import Random
from typing import Any

from tqdm import tqdm

from captioning.core.errors import InputError
from captioning.core.example import Example
from captioning.core.grid import Box
from captioning.core.scenes import CHANGES, PICTURE_SIZE
from captioning.core.storage import replacing
from captioning.data.coco import sentences_of
from captioning.data.reading import Found, Source, captions_in, expecting, identifier
from captioning.data.scenes.language import describe
from captioning.data.splits import split_in, split_name


def read_spot_the_diff(source: Source) -> Found | None:
    if not source.has_rows_with("img_id", "sentences"):
        return None
    path = source.path
    sentences: dict[str, list[str]] = defaultdict(list)
    with expecting("Spot-the-Diff", path):
        for entry in source.json:  # an id comes once for each person who described it
            sentences[identifier(entry["img_id"])] += captions_in(entry["sentences"])
    folder = source.root / "resized_images"
    return "Spot-the-Diff", [
        Example(key, (folder / f"{key}.png", folder / f"{key}_2.png"), tuple(texts), split_in(path.stem))
        for key, texts in sentences.items()
    ]


def read_levir(source: Source) -> Found | None:
    """Its file is like Karpathy's, so its name or its folders have to tell."""
    path = source.path
    if not source.has_key("images"):
        return None
    if not ("levir" in path.name.lower() or any(path.parent.glob("images/*/A"))):
        return None
    with expecting("LEVIR-CC", path):
        return "LEVIR-CC", [
            Example(
                image["filename"],
                tuple(path.parent / "images" / image["split"] / side / image["filename"] for side in "AB"),
                sentences_of(image),
                split_name(image["split"], path.name),
            )
            for image in source.json["images"]
        ]


# ── CLEVR-Change, in whose layout our own scenes can be written too ───────────────────────────────────────────────────

_THEIR_KINDS = {"material": "texture"}
_WIDTH, _HEIGHT = PICTURE_SIZE


def _pictures(folder: Path, number: int) -> tuple[Path, Path, Path]:
    return (
        folder / "images" / f"CLEVR_default_{number:06d}.png",
        folder / "sc_images" / f"CLEVR_semantic_{number:06d}.png",
        folder / "nsc_images" / f"CLEVR_nonsemantic_{number:06d}.png",
    )


def read_clevr_change(source: Source) -> Found | None:
    """The scenes that have a before picture or a caption; each gives a change and a distractor."""
    folder, reading = source.path, source.reading
    if not (folder / "sc_images").is_dir():
        return None

    def optional(name: str) -> dict[str, Any]:
        with expecting("CLEVR-Change", folder / name):
            return dict(reading.json(folder / name).items()) if (folder / name).is_file() else {}

    changes, no_changes = optional("change_captions.json"), optional("no_change_captions.json")
    boxes = optional("change_captions_with_bbox.json")
    ours = {theirs: kind for kind, theirs in _THEIR_KINDS.items()}
    examples = []
    with expecting("CLEVR-Change", folder):
        kinds = {name: ours.get(kind, kind) for kind, names in optional("type_mapping.json").items() for name in names}
        splits: dict[int, list[str]] = {}
        for split, numbers in optional("splits.json").items():
            for number in numbers:
                splits.setdefault(int(number), []).append(split_name(split, "splits.json"))
        names = {*changes, *(path.name for path in (folder / "images").glob("CLEVR_default_*.png"))}
        for number in sorted(int(Path(name).stem.rpartition("_")[2]) for name in names):
            before, after, again = _pictures(folder, number)
            key, found = f"{number:06d}.png", boxes.get(str(number))
            where = tuple(_from_pixels(found[f"bbox_{side}"]) for side in ("before", "after")) if found else ()
            said, unsaid = (tuple(captions_in(texts.get(before.name, []))) for texts in (changes, no_changes))
            for split in splits.get(number, [""]):
                examples.append(Example(key, (before, after), said, split, key, kinds.get(key, ""), boxes=where))
                if again.parent.is_dir():
                    examples.append(Example(f"{key}_n", (before, again), unsaid, split, key, "none"))
    return "CLEVR-Change", examples


def write_clevr_change(folder: Path, scenes: int, seed: int = 0) -> None:
    """The five kinds of change take turns. Every block of fifty scenes is split 40 / 5 / 5."""
    from captioning.data.scenes.render import render  # numba is slow to import
    from captioning.data.scenes.sampling import change_between, sample_family

    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder}: it exists and is not an empty folder. Name a new one.")
    names = ("change_captions", "no_change_captions", "change_captions_with_bbox", "splits", "type_mapping")
    files: dict[str, dict[str, Any]] = {name: {} for name in names}
    for number in tqdm(range(scenes), "Scenes", unit="scene"):
        family, rng = sample_family(f"export-{seed}-{number}"), Random(f"export-{seed}-{number}")
        kind, paths = CHANGES[number % 5], _pictures(folder, number)
        for view, path in zip((family.original, family.edits[kind], family.edits["none"]), paths, strict=True):
            with replacing(path, durable=False) as scratch:
                render(view.scene, view.camera, view.look).convert("RGBA").save(scratch)
        change, distractor = (change_between(k, family.original, family.edits[k]) for k in (kind, "none"))
        files["change_captions"][paths[0].name] = describe(change, rng)
        files["no_change_captions"][paths[0].name] = describe(distractor, rng)
        before, after = map(_to_pixels, change.boxes())
        files["change_captions_with_bbox"][str(number)] = {"bbox_before": before, "bbox_after": after}
        files["splits"].setdefault({1: "val", 2: "test"}.get(number // 5 % 10, "train"), []).append(number)
        files["type_mapping"].setdefault(_THEIR_KINDS.get(kind, kind), []).append(f"{number:06d}.png")
    for name, content in files.items():
        with replacing(folder / f"{name}.json") as scratch:
            scratch.write_text(json.dumps(content), encoding="utf-8")


def _from_pixels(box: list[float] | None) -> tuple[Box, ...]:
    if not box:
        return ()
    x, y, width, height = box
    return ((x / _WIDTH, y / _HEIGHT, (x + width) / _WIDTH, (y + height) / _HEIGHT),)


def _to_pixels(boxes: tuple[Box, ...]) -> list[int] | None:
    if not boxes:
        return None
    left, top, right, bottom = (round(edge * side) for edge, side in zip(boxes[0], PICTURE_SIZE * 2, strict=True))
    return [left, top, right - left, bottom - top]
