"""Gathers and checks the examples that a recipe trains on."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from captioning.core.errors import InputError
from captioning.core.protocol import KINDS_OF_INPUT
from captioning.datasets.check import check
from captioning.datasets.example import Example
from captioning.datasets.generated import CLOSE_TEST, HELD_OUT_LOOK, MIXED_TRAINING, family_named, scene_examples
from captioning.datasets.layouts import open_dataset
from captioning.datasets.splits import missing_splits, with_made_splits
from train.architectures import ARCHITECTURES
from train.photo_pairs.dataset import PhotoPairs
from train.settings import Recipe

COCO_PHOTOS = Path(__file__).with_name("coco_photos.json")  # the val2014 ids that the shipped checkpoints used
COCO_VALIDATION = Path(__file__).with_name("coco_validation.json")  # the training ids that "more-photos" holds out


@dataclass(frozen=True)
class Splits:
    description: list[str]
    train: list[Example]
    val: list[Example]
    tests: dict[str, Callable[[], list[Example]]]  # not made or read until training is over


def gather(
    recipe: Recipe, paths: Sequence[Path], say: Callable[[str], None], *, generate_training: bool = True
) -> Splits:
    """Paths replace a preset's generated scenes. One folder with both Flickr8k and COCO gives the shipped mix.

    Scoring needs no generated training split, which takes longest to make.
    """
    data = recipe.data
    if data.source == "scenes" and not paths:
        splits = _scenes(recipe, generate_training)
    elif not paths:
        raise InputError("This preset needs a data set: name its folder with --data. See docs/data.md.")
    elif data.source == "photo-pairs" and len(paths) == 1 and find_file(paths[0], "entities.jsonl"):
        splits = _photo_pairs(paths[0], recipe, generate_training)
    else:
        mix = {"photos": _shipped_photos, "more-photos": _more_photos}.get(data.source)
        named = mix(paths[0]) if mix and len(paths) == 1 else None
        splits = _checked(named or {path.resolve().name: _with_splits(path, say) for path in paths}, recipe, say)

    def kept(examples: list[Example]) -> list[Example]:
        examples = [example for example in examples if data.distractors or example.change != "none"]
        groups = set(list(dict.fromkeys(example.group or example.id for example in examples))[: data.limit or None])
        return [example for example in examples if (example.group or example.id) in groups]

    def later(make: Callable[[], list[Example]]) -> Callable[[], list[Example]]:
        return lambda: kept(make())

    tests = {name: later(make) for name, make in splits.tests.items()}
    splits = Splits(splits.description, kept(splits.train), kept(splits.val), tests)
    for name, examples in (("training", splits.train), ("validation", splits.val)):
        if not examples and (generate_training or name == "validation"):
            raise InputError(f"{', '.join(splits.description)}: no usable {name} examples are left.")
    return splits


def _scenes(recipe: Recipe, training: bool) -> Splits:
    def examples(split: str, count: int = recipe.data.held_out) -> list[Example]:
        made = scene_examples(split, count, workers=torch.get_num_threads())
        return made if ARCHITECTURES[recipe.model].pictures == 2 else _as_photos(made, split, count)

    tests = {"test": lambda: examples("test"), HELD_OUT_LOOK: lambda: examples(HELD_OUT_LOOK)}
    if recipe.data.mixed:
        tests[CLOSE_TEST] = lambda: examples(CLOSE_TEST)
    train = examples(MIXED_TRAINING if recipe.data.mixed else "train", recipe.data.scenes) if training else []
    return Splits([f"{recipe.data.scenes} generated scenes"], train, examples("val"), tests)


def _as_photos(pairs: list[Example], split: str, count: int) -> list[Example]:
    """Single scenes, each captioned with its largest things: WWT's tiny preset then needs no data set."""
    paths = {(example.group, path.stem): path for example in pairs for path in example.pictures}
    photos = []
    for name in (f"{split}-{number}" for number in range(count)):
        for view_name, view in family_named(name).views().items():
            things = sorted(view.scene, key=lambda thing: -thing.radius)[:3]
            captions = tuple(f"a {thing.color} {thing.shape} on the floor" for thing in things)
            photos.append(Example(f"{name}-{view_name}", (paths[name, view_name],), captions, split))
    return photos


def photo_pairs_in(folder: Path) -> PhotoPairs:
    entities, named = find_file(folder, "entities.jsonl"), _shipped_photos(folder)
    if not entities or not named:
        raise InputError(f"{folder}: photo pairs need Flickr8k, its entities.jsonl and COCO. See docs/data.md.")
    return PhotoPairs([example for examples in named.values() for example in examples], entities)


def _photo_pairs(folder: Path, recipe: Recipe, training: bool) -> Splits:
    pairs, data = photo_pairs_in(folder), recipe.data
    description = [f"edited pairs from {data.scenes} Flickr8k and COCO photos", "Flickr30k Entities cut-outs"]
    tests = {"test": lambda: pairs.examples("test", data.held_out)}
    train = []
    if data.mixed:
        description[1] = "cut-outs from COCO's boxes"
    if training:
        train = pairs.varied_examples(data.scenes) if data.mixed else pairs.examples("train", data.scenes)
    return Splits(description, train, pairs.examples("val", data.held_out), tests)


def find_file(folder: Path, *names: str) -> Path | None:
    patterns = [depth + name for name in names for depth in ("", "*/", "*/*/")]
    return next((file for pattern in patterns for file in sorted(folder.glob(pattern))), None)


def _shipped_photos(folder: Path) -> dict[str, list[Example]] | None:
    flickr = find_file(folder, "Flickr8k.token.txt")
    official = find_file(folder, "captions_val2014.json")
    coco = [official] if official else [find_file(folder, f"captions_{part}.json") for part in ("train", "val")]
    if not flickr or not all(coco):
        return None
    split_of = {str(key): split for split, keys in json.loads(COCO_PHOTOS.read_bytes()).items() for key in keys}
    photos = [example for file in coco if file for example in open_dataset(file).examples if example.id in split_of]
    return {
        "Flickr8k": [example for example in open_dataset(flickr).examples if example.split],
        "COCO val2014 sample": [replace(example, split=split_of[example.id]) for example in photos],
    }


def _more_photos(folder: Path) -> dict[str, list[Example]] | None:
    """The shipped photos, and those of val2017 with a person in them. Some of COCO's join Flickr8k's validation."""
    if not (named := _shipped_photos(folder)):
        return None
    if file := find_file(folder, "captions_val2017.json"):
        taken = {example.id for examples in named.values() for example in examples}
        named["COCO val2017 sample"] = [
            replace(example, split="train")
            for example in open_dataset(file).examples
            if example.id not in taken and any(instance.name == "person" for instance in example.instances or ())
        ]
    held_out = set(map(str, json.loads(COCO_VALIDATION.read_bytes())))
    return {
        name: [replace(example, split="val") if example.id in held_out else example for example in examples]
        for name, examples in named.items()
    }


def _with_splits(path: Path, say: Callable[[str], None]) -> list[Example]:
    dataset = open_dataset(path)
    say(f"{dataset.name}: {len(dataset.examples)} examples, layout: {dataset.layout}")
    examples = with_made_splits(dataset)
    if missing := missing_splits(dataset):
        say(f"{dataset.name} names no {' or '.join(missing)} split, so a twentieth is set aside for each.")
    if unlisted := len(dataset.examples) - len(examples):
        say(f"{unlisted} examples are in no split, and are left out.")
    return examples


def _checked(named: dict[str, list[Example]], recipe: Recipe, say: Callable[[str], None]) -> Splits:
    for name, examples in named.items():
        if examples and (pictures := len(examples[0].pictures)) != ARCHITECTURES[recipe.model].pictures:
            model = next(model for model, architecture in ARCHITECTURES.items() if architecture.pictures == pictures)
            raise InputError(f"{name} holds {KINDS_OF_INPUT[pictures]}: train it with a {model} preset.")
    source_of = {example.pictures: name for name, examples in named.items() for example in examples}
    findings = check([example for examples in named.values() for example in examples])
    for line in findings.report(most=10):
        say(line)
    splits = defaultdict(list)
    for example in findings.usable:
        name = f"test: {source_of[example.pictures]}" if example.split == "test" and len(named) > 1 else example.split
        splits[name].append(example)
    tests = {name: examples.copy for name, examples in splits.items() if name.startswith("test")}
    return Splits(list(named), splits["train"], splits["val"], tests)
