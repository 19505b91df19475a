"""Scores a checkpoint on its held-out splits, and keeps the scores in its metadata."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from captioning.analysis.evaluation import evaluate
from captioning.backbones.feature_cache import FeatureCache
from captioning.backbones.features import reduction_of
from captioning.core.checkpoints import (
    Checkpoint,
    CheckpointSource,
    Metadata,
    find_checkpoint,
    load_checkpoint,
    save_metadata,
)
from captioning.core.errors import InputError
from captioning.datasets.example import Example
from captioning.datasets.selection import select_examples
from captioning.datasets.trained_on import GENERATED, marks_of
from captioning.models.registry import captioner_of
from captioning.scoring.metrics import Scores
from train.devices import start_accelerator
from train.features import Features
from train.presets import recipe_of
from train.sources import gather
from train.wwt.outlines import outline_scores

Examples = Callable[[], list[Example]]


def score_into(folder: Path, checkpoint: Checkpoint, splits: Mapping[str, Examples], features: Features) -> None:
    """Saved after each split, so that a later failure loses nothing."""
    model = captioner_of(checkpoint, features.accelerator.device, features.encode)
    metadata = checkpoint.metadata
    for name, make in splits.items():
        examples = make()
        features.add(examples, together=False)
        scores, _ = evaluate(model, examples, progress=True)
        metadata = _keep(scores, name, checkpoint.name, metadata, folder)


def score_outlines(source: CheckpointSource, folder: Path, device: str) -> None:
    """`folder` holds photos, their captions.json, and an instances.json with outlines, all in COCO's layout."""
    checkpoint = load_checkpoint(source)
    if checkpoint.metadata.model != "wwt":
        raise InputError(f"{checkpoint.name} reads pairs, and outlines score the words of a photo's caption.")
    examples = _all_of(folder / "captions.json")
    accelerator = start_accelerator("auto", device)
    cache = FeatureCache(checkpoint.metadata.backbone, reduction_of(checkpoint), accelerator.device)
    features = Features(cache, accelerator)
    features.add(examples, together=False)
    model = captioner_of(checkpoint, accelerator.device, features.encode)
    scores = outline_scores(model, examples, folder / "instances.json")
    _keep(scores, "outlines", checkpoint.name, checkpoint.metadata, find_checkpoint(source))


def _keep(scores: Scores, split: str, name: str, metadata: Metadata, folder: Path) -> Metadata:
    scores.values = {measure: round(value, 2) for measure, value in scores.values.items()}
    print(f"\n{name} on {split}", *scores.lines(), sep="\n", flush=True)
    metadata = replace(metadata, scores=metadata.scores | {split: scores.to_dict()})
    save_metadata(metadata, folder)
    return metadata


def score_again(
    source: CheckpointSource, paths: Sequence[Path], also: Sequence[Path], *, test: bool, device: str
) -> None:
    """On the splits of the data that it was trained with, and on the whole of each of `also`. No weight changes."""
    checkpoint = load_checkpoint(source)
    metadata = checkpoint.metadata
    if "settings" not in metadata.training:
        raise InputError(f"{checkpoint.name} does not say how it was trained. Use `python -m captioning evaluate`.")
    recipe = recipe_of(metadata, "data")

    accelerator = start_accelerator("auto", device)
    splits = gather(recipe, paths, accelerator, generate_training=False)
    if "pictures" not in metadata.training:
        marks = marks_of(splits.train) if splits.train else [GENERATED]
        training = metadata.training | {"pictures": " ".join(marks)}
        checkpoint = replace(checkpoint, metadata=replace(metadata, training=training))
    wanted: dict[str, Examples] = {"val": splits.val.copy, **(splits.tests if test else {})}
    wanted |= {path.resolve().name: partial(_all_of, path) for path in also}
    features = Features(FeatureCache(metadata.backbone, reduction_of(checkpoint), accelerator.device), accelerator)
    score_into(find_checkpoint(source), checkpoint, wanted, features)


def _all_of(path: Path) -> list[Example]:
    return select_examples(path, "all", None)[1]
