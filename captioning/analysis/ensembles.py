"""Captions decoded by several WWT checkpoints together, as the paper's best scores are."""

from collections.abc import Sequence

import torch

from captioning.analysis.models import BATCH, Model
from captioning.core.decoding import ensemble
from captioning.core.errors import InputError
from captioning.datasets.example import Example
from captioning.models.neural import Forced, batches
from captioning.models.wwt.captioner import ThemeCaptioner


@torch.no_grad()
def ensemble_captions(models: Sequence[Model], examples: Sequence[Example], beam: int) -> list[str]:
    members = [model for model in models if isinstance(model, ThemeCaptioner)]
    if len(members) < len(models) or len({member._vocabulary.words for member in members}) > 1:
        raise InputError("An ensemble takes WWT checkpoints with one vocabulary: train them on the same data.")
    first, captions = members[0], []
    for photos in batches((example.pictures[0] for example in examples), BATCH):
        features = [torch.stack([photo.features for photo in member._encode(photos)]) for member in members]
        step = ensemble([m._network.stepper(m._network.encode(f)) for m, f in zip(members, features, strict=True)])
        decoded, _ = first._decode(step, [Forced()] * len(photos), beam, first._network.rules)
        captions += [" ".join(first._vocabulary.decode(caption.words)) for caption in decoded]
    return captions
