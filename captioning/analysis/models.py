"""Either model, behind the few calls that an analysis needs."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, partial

import torch

from captioning.backbones.features import Encode
from captioning.backbones.networks import device_named
from captioning.core.checkpoints import Checkpoint, CheckpointSource, damage_reported, load_checkpoint
from captioning.core.errors import InputError
from captioning.core.images import PictureError, PictureSource
from captioning.datasets.example import Example
from captioning.models.mvam.captioner import ChangeCaptioner, ChangeExplanation, ChangeQuery
from captioning.models.mvam.choice import AUTOMATIC, choose_model, with_companion
from captioning.models.neural import Forced, batches
from captioning.models.wwt.captioner import DEFAULT_BEAM, ThemeCaptioner, ThemeExplanation, ThemeQuery

Model = ChangeCaptioner | ThemeCaptioner
Seen = ChangeExplanation | ThemeExplanation
BATCH = 24


def model_of(checkpoint: Checkpoint, device: torch.device, encode: Encode | None = None) -> Model:
    kind = ThemeCaptioner if checkpoint.record.model == "wwt" else ChangeCaptioner
    with damage_reported(checkpoint.name):
        return kind(checkpoint, device, encode)


def load_model(source: CheckpointSource, device: str = "cpu") -> Model:
    return model_of(load_checkpoint(source), device_named(device))


def our_models_for(examples: Sequence[Example], device: str) -> list[str]:
    """The shipped checkpoints that suit the first example whose pictures can be read."""
    if len(examples[0].pictures) == 1:
        return ["wwt-rl", "wwt"]
    load = cache(partial(ChangeCaptioner.load, device=device))
    for example in examples:
        with suppress(PictureError):  # the run lists it
            return with_companion(choose_model(AUTOMATIC, load, *example.pictures).name)
    return with_companion("mvam-raf")


def default_beam(model: Model) -> int:
    return DEFAULT_BEAM if isinstance(model, ThemeCaptioner) else 1


def require_fit(model: Model, pictures: int, data: str) -> None:
    if pictures != (wanted := 1 if isinstance(model, ThemeCaptioner) else 2):
        kinds = {1: "single photos", 2: "pairs of pictures"}
        raise InputError(f"{model.name} reads {kinds[wanted]}, but {data} holds {kinds[pictures]}.")


def explain_all(
    model: Model,
    inputs: Sequence[Sequence[PictureSource]],
    beam: int | None = None,
    forced: Sequence[Forced] | None = None,
) -> Iterator[Seen]:
    beam = beam or default_beam(model)
    for batch in batches(zip(inputs, forced or [Forced()] * len(inputs), strict=True), BATCH):
        if isinstance(model, ThemeCaptioner):
            yield from model._answer([ThemeQuery(pictures[0], forced=words) for pictures, words in batch], beam)
        else:
            yield from model._answer([ChangeQuery(p[0], p[1], forced=words) for p, words in batch], beam)
