"""A name → a model."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

import torch

from captioning.backbones.devices import device_named
from captioning.backbones.features import Encode
from captioning.core.captioner import Captioner
from captioning.core.checkpoints import Checkpoint, CheckpointSource, damage_reported, load_checkpoint
from captioning.core.errors import InputError
from captioning.core.protocol import Model
from captioning.models.hf.files import model_files, names_hf_model
from captioning.models.hf.model import HfModel
from captioning.models.imported import import_model, model_in, names_code
from captioning.models.mvam.model import MvamModel
from captioning.models.wwt.model import WwtModel

ModelSource = CheckpointSource | Model

# By a checkpoint's "model" field.
_LOADERS: dict[str, Callable[[Checkpoint, torch.device, Encode | None], Model]] = {"mvam": MvamModel, "wwt": WwtModel}


def load(model: ModelSource, *, device: str = "cpu", prompt: str | None = None, map: str = "") -> Captioner:
    """A shipped name, a checkpoint's folder, "hf:OWNER/NAME" or a transformers model's folder,
    "package.module:object", or an object with `info` and `run`.

    "package.module:object" runs that module, so give it only for code that you trust. `device` is for what is loaded
    from files. `prompt` and `map`, the default map method, are for a transformers model.
    """
    return load_all([model], device=device, prompt=prompt, map=map)[0]


def load_all(
    models: Sequence[ModelSource], *, device: str = "cpu", prompt: str | None = None, map: str = ""
) -> list[Captioner]:
    """`prompt` and `map` go to those of the models that take them."""
    if (prompt is not None or map) and not any(names_hf_model(model) for model in models):
        setting = "map" if prompt is None else "prompt"
        raise InputError(f"A {setting} can be chosen only for a transformers model, which is named as hf:OWNER/NAME.")
    return [
        _load_hf(str(model), device_named(device), prompt, map) if names_hf_model(model) else _load_other(model, device)
        for model in models
    ]


def _load_hf(source: str, device: torch.device, prompt: str | None, map: str) -> Captioner:
    return Captioner(HfModel(model_files(source), device, prompt, map), source)


def _load_other(model: ModelSource, device: str) -> Captioner:
    if isinstance(model, Captioner):
        return model
    if not isinstance(model, str | os.PathLike):
        return Captioner(model_in(model, type(model).__name__))
    if isinstance(model, str) and names_code(model) and not Path(model).exists():
        return Captioner(import_model(model), source=model)
    return load_trained(model, device=device)


def load_trained(source: CheckpointSource, *, device: str = "cpu") -> Captioner:
    """A checkpoint and nothing else. No code is named, so the source may come from someone else's file."""
    return captioner_of(load_checkpoint(source), device_named(device))


def captioner_of(checkpoint: Checkpoint, device: torch.device, encode: Encode | None = None) -> Captioner:
    kind = checkpoint.metadata.model
    if kind not in _LOADERS:
        raise InputError(f"{checkpoint.name}: this Caption Lens knows no model of the kind {kind!r}. Upgrade it.")
    with damage_reported(checkpoint.name):
        return Captioner(_LOADERS[kind](checkpoint, device, encode), checkpoint.source)
