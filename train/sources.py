"""Gathers and checks the examples that a recipe trains on."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from accelerate import Accelerator

from captioning.cli.reporting import printable
from captioning.core.errors import InputError, counted
from captioning.core.example import Example
from captioning.core.protocol import KINDS_OF_INPUT
from captioning.data.check import check, counted_by_split, what_was_read
from captioning.data.generated import CLOSE_TEST, HELD_OUT_LOOK, MIXED_TRAINING, family_named, scene_examples
from captioning.data.layouts import open_dataset
from captioning.data.reading import Dataset, ReadOptions
from captioning.data.splits import missing_splits, shuffled_families, with_made_splits
from train.devices import workers_for_one_process
from train.pairs.dataset import PhotoPairs
from train.presets import RECIPES
from train.public_data import FLICKR, Named, PublicData
from train.recipe import Recipe

_HELD_OUT_OF_FEW = 5  # a fifth

Say = Callable[[str], None]


@dataclass(frozen=True)
class Splits:
    description: list[str]
    train: list[Example]
    val: list[Example]
    tests: dict[str, Callable[[], list[Example]]]  # not made or read until training is over


Gather = Callable[[Recipe, Sequence[Path], ReadOptions, Accelerator], Splits]


def gather(
    recipe: Recipe,
    paths: Sequence[Path],
    reading: ReadOptions,
    accelerator: Accelerator,
    *,
    generate_training: bool = True,
) -> Splits:
    """Paths replace a preset's generated scenes. One folder with both Flickr8k and COCO gives the shipped mix.

    Scoring needs no generated training split, which takes longest to make.
    """
    data, say = recipe.data, accelerator.print
    public = PublicData(paths[0]) if len(paths) == 1 else None
    if data.source == "scenes" and not paths:
        splits = _scenes(recipe, generate_training)
    elif not paths:
        raise InputError("This preset needs a data set: name its folder with --data. See docs/data.md.")
    elif public and data.source == "photo-pairs" and (public.has_both_captions or public.entities):
        splits = _photo_pairs(photo_pairs_in(public, accelerator), recipe, generate_training)
    elif public and public.has_both_captions and data.source == "flickr8k":
        splits = _checked({FLICKR: public.photos[FLICKR]}, recipe, say)
    elif public and public.has_both_captions and data.source in ("photos", "more-photos"):
        splits = _checked(public.photos if data.source == "photos" else public.more_photos, recipe, say)
    else:
        splits = _checked(_users_files(paths, reading, say), recipe, say)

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


def gather_with_a_test_split(
    recipe: Recipe, paths: Sequence[Path], reading: ReadOptions, accelerator: Accelerator
) -> Splits:
    """Where the data has none, as COCO has none with captions, half of the validation split becomes it."""
    splits = gather(recipe, paths, reading, accelerator)
    if splits.tests:
        return splits
    families = shuffled_families(splits.val)
    if len(families) < 2:
        raise InputError("There is no test split, and too little validation data to make one. Add --no-test.")
    val, test = (list(chain.from_iterable(families[half::2])) for half in (0, 1))
    accelerator.print(
        f"There is no test split, so {len(val)} val examples pick the weights and {len(test)} are scored."
    )
    return replace(splits, val=val, tests={"test": [replace(example, split="test") for example in test].copy})


def gather_few(recipe: Recipe, paths: Sequence[Path], reading: ReadOptions, accelerator: Accelerator) -> Splits:
    """With too few examples for a test split. Without a validation split, a fifth of the usable ones is set aside."""
    (path,) = paths
    dataset = _opened(path, reading, accelerator.print)
    examples = [replace(example, split=example.split or "train") for example in dataset.examples]
    splits = _checked({dataset.name: examples}, recipe, accelerator.print)
    if splits.train and splits.val:
        return splits
    families = shuffled_families(splits.train)
    if len(families) < 2:
        raise InputError(f"{dataset.name}: too few usable examples to learn from some and set others aside.")
    held_out = max(1, round(len(families) / _HELD_OUT_OF_FEW))
    val, train = (list(chain.from_iterable(part)) for part in (families[:held_out], families[held_out:]))
    accelerator.print(f"To learn from: {len(train)}. Set aside, to judge the result by: {len(val)}.")
    return replace(splits, train=train, val=[replace(example, split="val") for example in val])


def check_public_data(folder: Path, accelerator: Accelerator) -> None:
    """Raises whatever would stop one of the shipped recipes later."""
    public = PublicData(folder)
    public.require_everything(public.more_photos)
    usable = _usable(public.more_photos, accelerator.print)
    if absent := {"train", "val", "test"} - {example.split for example in usable}:
        raise InputError(f"Nothing was trained. {folder} has no usable {' or '.join(sorted(absent))} photos.")
    photo_pairs_in(public, accelerator, usable).require_boxes()


def _scenes(recipe: Recipe, training: bool) -> Splits:
    def examples(split: str, count: int = recipe.data.held_out) -> list[Example]:
        made = scene_examples(split, count, workers=workers_for_one_process())
        return made if recipe.pictures == 2 else _as_photos(made, split, count)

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


def photo_pairs_in(public: PublicData, accelerator: Accelerator, usable: Sequence[Example] = ()) -> PhotoPairs:
    """`usable` spares a second check of the photos."""
    public.require_everything(public.photos)
    assert public.entities
    whole = {example.pictures for example in usable or _usable(public.photos, accelerator.print)}
    photos = [example for examples in public.photos.values() for example in examples if example.pictures in whole]
    return PhotoPairs(photos, public.entities, accelerator.device)


def _photo_pairs(pairs: PhotoPairs, recipe: Recipe, training: bool) -> Splits:
    data = recipe.data
    description = [f"edited pairs from {data.scenes} Flickr8k and COCO photos", "Flickr30k Entities cut-outs"]
    tests = {"test": lambda: pairs.examples("test", data.held_out)}
    train = []
    if data.mixed:
        description[1] = "cut-outs from COCO's boxes"
    if training:
        train = pairs.varied_examples(data.scenes) if data.mixed else pairs.examples("train", data.scenes)
    val = pairs.examples("val", data.held_out)
    if data.redrawn:
        description.append(f"pairs from {data.redrawn} photos with changes in place")
        train += pairs.redrawn_examples(data.redrawn) if training else []
        val += pairs.blended_examples("val", data.held_out)
        tests["test, in place"] = lambda: pairs.blended_examples("test", data.held_out)
    return Splits(description, train, val, tests)


def _users_files(paths: Sequence[Path], reading: ReadOptions, say: Say) -> Named:
    """By their last names, since a checkpoint is shared and its maker's paths are not."""
    named: Named = {}
    for path in paths:
        name = path.resolve().name
        if name in named:  # or birds/photos and cars/photos would be scored as one
            name = f"{name} ({len(named) + 1})"
        named[name] = _with_splits(_opened(path, reading, say), say)
    return named


def _opened(path: Path, reading: ReadOptions, say: Say) -> Dataset:
    dataset = open_dataset(path, reading)
    for line in what_was_read(dataset, path):
        say(printable(line))
    return dataset


def _with_splits(dataset: Dataset, say: Say) -> list[Example]:
    examples = with_made_splits(dataset)
    if missing := missing_splits(dataset):
        say(f"{dataset.name} names no {' or '.join(missing)} split, so a twentieth is set aside for each.")
    if unlisted := len(dataset.examples) - len(examples):
        say(f"In no split, so left out: {counted(unlisted, 'example')}.")
    return examples


def _checked(named: Named, recipe: Recipe, say: Say) -> Splits:
    for name, examples in named.items():
        if examples and (pictures := len(examples[0].pictures)) != recipe.pictures:
            model = next(other.model for other in RECIPES.values() if other.pictures == pictures)
            raise InputError(f"{name} holds {KINDS_OF_INPUT[pictures]}, and needs a {model} checkpoint or preset.")
    source_of = {example.pictures: name for name, examples in named.items() for example in examples}
    splits = defaultdict(list)
    for example in _usable(named, say):
        name = f"test: {source_of[example.pictures]}" if example.split == "test" and len(named) > 1 else example.split
        splits[name].append(example)
    tests = {name: examples.copy for name, examples in splits.items() if name.startswith("test")}
    return Splits(list(named), splits["train"], splits["val"], tests)


def _usable(named: Named, say: Say) -> list[Example]:
    findings = check([example for examples in named.values() for example in examples])
    for line in (*findings.report(most=10), f"Usable: {counted_by_split(findings.usable)}."):
        say(printable(line))
    return findings.usable
