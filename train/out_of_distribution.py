"""Fits the numbers behind a checkpoint's warnings, so that at most about one ordinary input in a hundred gets each."""

from collections.abc import Sequence

import torch
from more_itertools import chunked
from torch import Tensor

from captioning.core.captioner import Captioner
from captioning.core.checkpoints import Checkpoint
from captioning.core.events import notify
from captioning.core.example import Example
from captioning.data.generated import scene_examples
from captioning.models.backbones import CELLS, GRID
from captioning.models.out_of_distribution import STORED_AS, OutOfDistribution, agreement, summary_likeness
from captioning.runs.inference import explain_examples
from train.features import Features
from train.sources import Splits
from train.wwt.first_weights import BACKBONE as FUSED_BACKBONE

_FITTED = 6000
_FEWEST = 200  # with fewer validation pictures, a 99th percentile is noise
_SCENES = 20
_AXES = 192
_ORDINARY = 0.99
_MOST_UNFAMILIAR = 0.1  # of a user's examples, for the warnings of the model that they adapt to be kept
_MARGIN = 1.15  # visitors' ordinary photos are more varied than a data set's; charts and scans lie further out still
_PHOTO_PAIR_MARGIN = 1.22  # pasted things make the pairs more alike than plain photos are


def fit_checks(model: Captioner, splits: Splits, features: Features, *, photo_pairs: bool) -> dict[str, Tensor]:
    train, val = splits.train, splits.val
    known, held_out = (_summaries(examples, features) for examples in (train, val))
    if min(len(known), len(held_out)) < _FEWEST:
        return {}
    # The validation pictures may be of one source only, so the end of the training set helps to set the limit.
    kept = len(known) * 9 // 10
    known, held_out = known[:kept], torch.cat([held_out, known[kept:]])
    mean = known.mean(0)
    variances, axes = torch.linalg.eigh(torch.cov((known - mean).T))
    # The weakest axes are those along which the training pictures never vary, so they tell the most.
    whitening = axes / (variances.clamp(min=0) + 0.01 * variances.mean()).sqrt()
    # The fused backbone keeps every axis: its weakest are SigLIP's, to which a blank picture looks ordinary.
    if features.cache.backbone != FUSED_BACKBONE:
        whitening = whitening[:, :_AXES]
    margin = _PHOTO_PAIR_MARGIN if photo_pairs else _MARGIN
    whitening /= ((held_out - mean) @ whitening).norm(dim=1).quantile(_ORDINARY) * margin
    tensors = {"mean": mean, "whitening": whitening}
    if len(val[0].pictures) == 2:
        masses, likenesses, agreements = _pair_measures(model, val[:_FITTED], features, mean).unbind(1)
        tensors["mass"] = masses.quantile(_ORDINARY)
        # Real second viewpoints differ more than ours, and unrelated pictures score near 0.
        tensors["likeness"] = likenesses.quantile(1 - _ORDINARY) - 0.25
        if photo_pairs:
            tensors["agreement"] = agreements.quantile((1 - _ORDINARY) / 2)
            tensors["scenes"] = _scene_summary(features)
    return {f"{STORED_AS}.{name}": tensor.half() for name, tensor in tensors.items()}


def inherited_checks(start: Checkpoint, train: Sequence[Example], features: Features) -> dict[str, Tensor]:
    """For data that is too few to fit checks to. Those of `start` still hold if they find it ordinary."""
    checks = OutOfDistribution(start.part(STORED_AS))
    unfamiliar = sum(checks.is_unfamiliar(features.read(example.pictures).float().unbind()) for example in train)
    if unfamiliar <= _MOST_UNFAMILIAR * len(train):
        return checks_of(start)
    notify(
        f"The new model will not warn of unusual pictures. {start.name} would warn of {unfamiliar} of these "
        f"{len(train)} examples, and new limits need {_FEWEST} validation pictures."
    )
    return {}


def checks_of(checkpoint: Checkpoint) -> dict[str, Tensor]:
    return {f"{STORED_AS}.{name}": tensor.half() for name, tensor in checkpoint.part(STORED_AS).items()}


def _pair_measures(model: Captioner, examples: Sequence[Example], features: Features, mean: Tensor) -> Tensor:
    """[pairs, 3]: ΣC, the likeness of the summaries, and the agreement of the matches."""
    rows = []
    for example, explanation in zip(examples, explain_examples(model, examples), strict=True):
        assert explanation.changed is not None and explanation.matches is not None
        before, after = features.read(example.pictures).float().cpu()
        likeness = summary_likeness(before[CELLS], after[CELLS], mean)
        matches = torch.from_numpy(explanation.matches @ (GRID, 1)).flatten(1)
        rows.append([float(explanation.changed.sum()), float(likeness), float(agreement(before, after, matches))])
    return torch.tensor(rows)


def _scene_summary(features: Features) -> Tensor:
    """What our scenes look like to a photo model, for the choice of model."""
    scenes = [example for example in scene_examples("train", _SCENES, workers=1) if example.change == "none"]
    features.add(scenes, together=False)
    return _summaries(scenes, features).mean(0)


def _summaries(examples: Sequence[Example], features: Features) -> Tensor:
    paths = list(dict.fromkeys(path for example in examples for path in example.pictures))
    paths = paths[:: -(-len(paths) // _FITTED)]
    return torch.cat([features.read(batch)[:, CELLS].float().cpu() for batch in chunked(paths, 128)])
