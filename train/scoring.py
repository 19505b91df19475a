"""Scores a checkpoint on its held-out splits, and keeps the scores in its metadata."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from accelerate import Accelerator

from captioning.core.checkpoints import (
    Checkpoint,
    CheckpointSource,
    Metadata,
    find_checkpoint,
    save_metadata,
)
from captioning.core.errors import InputError
from captioning.core.events import notify
from captioning.core.example import Example
from captioning.data.selection import select_examples
from captioning.data.trained_on import GENERATED, marks_of
from captioning.judges.metrics import Scores
from captioning.models.backbones.feature_cache import FeatureCache
from captioning.models.backbones.features import reduction_of
from captioning.models.published import names_published, open_checkpoint
from captioning.models.registry import captioner_of
from captioning.runs.evaluation import evaluate
from train.destinations import checksum_of
from train.devices import start_accelerator
from train.features import Features
from train.presets import recipe_of
from train.settings import Options
from train.sources import Gather, Splits, gather, gather_few
from train.wwt.naming import naming_scores, read_labels
from train.wwt.outlines import outline_scores

Examples = Callable[[], list[Example]]

BEFORE_ADAPTING = "val, before adapting"


def score_into(folder: Path | None, checkpoint: Checkpoint, splits: Mapping[str, Examples], features: Features) -> None:
    """Saved after each split, so that a later failure loses nothing."""
    model = captioner_of(checkpoint, features.accelerator.device, features.encode)
    metadata = checkpoint.metadata
    for name, make in splits.items():
        examples = make()
        features.add(examples, together=False)
        scores, _ = evaluate(model, examples, progress=True)
        metadata = _keep(scores, name, checkpoint.name, metadata, folder)


def score_outlines(source: CheckpointSource, folder: Path, options: Options, *, unseen: bool) -> None:
    """`folder` holds photos, their captions.json, and an instances.json with outlines, all in COCO's layout."""
    checkpoint = open_checkpoint(source)
    if checkpoint.metadata.model != "wwt":
        raise InputError(f"{checkpoint.name} reads pairs, and outlines score the words of a photo's caption.")
    examples = _all_of(folder / "captions.json", checkpoint, options, unseen)
    checkpoint = _with_room_for("outlines", examples, checkpoint, options)
    features = _features_of(checkpoint, start_accelerator("auto", options.device))
    features.add(examples, together=False)
    model = captioner_of(checkpoint, features.accelerator.device, features.encode)
    scores = outline_scores(model, examples, folder / "instances.json")
    _keep(scores, "outlines", checkpoint.name, checkpoint.metadata, _folder_for_scores(checkpoint))


def score_names(source: CheckpointSource, labels: Path, options: Options) -> None:
    checkpoint = open_checkpoint(source)
    if checkpoint.metadata.model != "wwt":
        raise InputError(f"{checkpoint.name} reads pairs, and this scores the caption of a photo.")
    examples = read_labels(labels)
    checkpoint = _with_room_for("names", examples, checkpoint, options)
    features = _features_of(checkpoint, start_accelerator("auto", options.device))
    features.add(examples, together=False)
    scores = naming_scores(captioner_of(checkpoint, features.accelerator.device, features.encode), examples)
    _keep(scores, "names", checkpoint.name, checkpoint.metadata, _folder_for_scores(checkpoint))


def score_again(
    source: CheckpointSource, paths: Sequence[Path], also: Sequence[Path], options: Options, *, unseen: bool
) -> None:
    """On the splits of the data that it was trained with, and on the whole of each of `also`. No weight changes."""
    checkpoint = open_checkpoint(source)
    metadata = checkpoint.metadata
    if "settings" not in metadata.training:
        raise InputError(f"{checkpoint.name} does not say how it was trained. Use `python -m captioning evaluate`.")
    accelerator = start_accelerator("auto", options.device)
    is_adapted = BEFORE_ADAPTING in metadata.scores and len(paths) == 1
    gather_as_trained: Gather = gather_few if is_adapted else partial(gather, generate_training=False)
    splits = gather_as_trained(recipe_of(metadata, "data"), paths, options.reading, accelerator)

    is_own_data = _is_own_data(splits, metadata)
    if not (is_own_data or _may_replace_scores(checkpoint, options)):
        raise InputError(
            f"{checkpoint.name} was trained on {' and '.join(metadata.data)}, and its scores would be replaced by "
            "those of other data. Name its own data with --data and any other with --also, or add --replace."
        )
    if is_own_data and "pictures" not in metadata.training:
        marks = marks_of(splits.train) if splits.train else [GENERATED]
        checkpoint = _with_record(checkpoint, "pictures", " ".join(marks))

    # The two scores that `adapt` keeps weigh words by all of the data, and are only comparable with each other.
    val = "val, scored again" if is_adapted else "val"
    wanted: dict[str, Examples] = {val: splits.val.copy, **(splits.tests if options.test else {})}
    for path in also:
        name = path.resolve().name
        if name in ("val", "test", *wanted, *splits.tests):
            name = f"{path.resolve().parent.name}/{name}"
        examples = _all_of(path, checkpoint, options, unseen)
        checkpoint = _with_room_for(name, examples, checkpoint, options)
        wanted[name] = examples.copy
    score_into(_folder_for_scores(checkpoint), checkpoint, wanted, _features_of(checkpoint, accelerator))


def _folder_for_scores(checkpoint: Checkpoint) -> Path | None:
    if not names_published(checkpoint.source):
        return find_checkpoint(checkpoint.source)
    notify(
        f"{checkpoint.name} is on the Hub, so its new scores are only printed. To keep them, score a copy made by "
        "`hf download OWNER/NAME --local-dir FOLDER`."
    )
    return None


def _may_replace_scores(checkpoint: Checkpoint, options: Options) -> bool:
    return options.replace or names_published(checkpoint.source)  # whose record is never written


def _is_own_data(splits: Splits, metadata: Metadata) -> bool:
    """By its pictures where those are known, and otherwise by its name."""
    if splits.train and metadata.trained_on:
        return metadata.trained_on.issuperset(marks_of(splits.train))
    return metadata.data[-len(splits.description) :] == splits.description


def _with_room_for(name: str, examples: list[Example], checkpoint: Checkpoint, options: Options) -> Checkpoint:
    """Records which data the scores of this name are of. Earlier releases kept only the number of its cases."""
    scored = checkpoint.metadata.training.get("scored", {})
    checksum = checksum_of(examples)
    cases = checkpoint.metadata.scores.get(name, {}).get("cases", len(examples))
    is_other_data = scored.get(name, checksum) != checksum or cases != len(examples)
    if is_other_data and not _may_replace_scores(checkpoint, options):
        raise InputError(f"{checkpoint.name} has scores named {name!r} of other data. To replace them, add --replace.")
    return _with_record(checkpoint, "scored", scored | {name: checksum})


def _with_record(checkpoint: Checkpoint, key: str, value: object) -> Checkpoint:
    metadata = checkpoint.metadata
    return replace(checkpoint, metadata=replace(metadata, training=metadata.training | {key: value}))


def _keep(scores: Scores, split: str, name: str, metadata: Metadata, folder: Path | None) -> Metadata:
    scores.values = {measure: round(value, 2) for measure, value in scores.values.items()}
    print(f"\n{name} on {split}", *scores.lines(), sep="\n", flush=True)
    metadata = replace(metadata, scores=metadata.scores | {split: scores.to_dict()})
    if folder:
        save_metadata(metadata, folder)
    return metadata


def _features_of(checkpoint: Checkpoint, accelerator: Accelerator) -> Features:
    cache = FeatureCache(checkpoint.metadata.backbone, reduction_of(checkpoint), accelerator.device)
    return Features(cache, accelerator)


def _all_of(path: Path, checkpoint: Checkpoint, options: Options, unseen: bool) -> list[Example]:
    trained_on = checkpoint.metadata.trained_on if unseen else None
    return select_examples(path, "all", None, options.reading, trained_on=trained_on)[1]
