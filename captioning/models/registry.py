"""A name → a model."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import cast

import torch
from numpy.typing import ArrayLike

from captioning.backbones.devices import device_named
from captioning.backbones.features import Encode
from captioning.core.captioner import Captioner
from captioning.core.checkpoints import Checkpoint, CheckpointSource, damage_reported, load_checkpoint
from captioning.core.errors import InputError
from captioning.core.explanation import ChangeExplanation, ThemeExplanation
from captioning.core.images import PictureSource
from captioning.core.protocol import Model, Perturbation
from captioning.core.shipped import FOR_PHOTOS, FOR_SCENE_PAIRS
from captioning.models.hf.files import model_files, names_hf_model
from captioning.models.hf.model import HfModel
from captioning.models.imported import import_model, model_in, names_code
from captioning.models.mvam.model import MvamModel
from captioning.models.wwt.model import DEFAULT_BEAM, WwtModel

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


class ChangeCaptioner(Captioner):
    @classmethod
    def load(cls, checkpoint: CheckpointSource = FOR_SCENE_PAIRS[0], *, device: str = "cpu") -> "ChangeCaptioner":
        """`checkpoint` is "mvam-raf", "mvam", "mvam-photo" or a checkpoint's folder."""
        loaded = load_trained(checkpoint, device=device)
        if loaded.info.pictures != 2:
            raise InputError(f"{loaded.name}: this checkpoint does not describe changes between two pictures.")
        return cls(loaded.model, loaded.source)

    def explain(  # type: ignore[override]
        self,
        before: PictureSource,
        after: PictureSource,
        *,
        changed: ArrayLike | None = None,
        perturb: Perturbation | None = None,
        caption: str | None = None,
        prefix: str | None = None,
        beam: int = 1,
    ) -> ChangeExplanation:
        """Caption a pair of paths, PIL images or NumPy arrays.

        `changed` [2, 14, 14] replaces the model's changed maps, and `perturb` then adds RAF's noise.
        `caption` forces the whole caption and `prefix` its start.
        """
        explanation = super().explain(
            before, after, changed=changed, perturb=perturb, caption=caption, prefix=prefix, beam=beam
        )
        return cast(ChangeExplanation, explanation)

    def explain_many(
        self, inputs: Iterable[tuple[PictureSource, PictureSource]], *, beam: int | None = 1
    ) -> Iterator[ChangeExplanation]:
        """`explain` for each (before, after), in order and in batches."""
        return cast(Iterator[ChangeExplanation], super().explain_many(inputs, beam=beam))


class ThemeCaptioner(Captioner):
    @classmethod
    def load(cls, checkpoint: CheckpointSource = FOR_PHOTOS[0], *, device: str = "cpu") -> "ThemeCaptioner":
        """`checkpoint` is "wwt-rl", "wwt" or a checkpoint's folder."""
        loaded = load_trained(checkpoint, device=device)
        if loaded.info.pictures != 1:
            raise InputError(f"{loaded.name}: this checkpoint does not caption single photos.")
        return cls(loaded.model, loaded.source)

    def explain(  # type: ignore[override]
        self,
        photo: PictureSource,
        *,
        beam: int = DEFAULT_BEAM,
        concepts: Mapping[str, float] | None = None,
        hidden: ArrayLike | None = None,
        caption: str | None = None,
        prefix: str | None = None,
    ) -> ThemeExplanation:
        """Caption a path, a PIL image or a NumPy array.

        `concepts` overwrites T, by a concept's name or any of its words. `hidden` [14, 14] is true for cells that
        neither the attention nor the detector may use. `caption` forces the whole caption and `prefix` its start.
        """
        explanation = super().explain(
            photo, beam=beam, concepts=concepts, hidden=hidden, caption=caption, prefix=prefix
        )
        return cast(ThemeExplanation, explanation)

    def explain_many(
        self, inputs: Iterable[PictureSource], *, beam: int | None = DEFAULT_BEAM
    ) -> Iterator[ThemeExplanation]:
        """`explain` for each photo, in order and in batches."""
        return cast(Iterator[ThemeExplanation], super().explain_many(inputs, beam=beam))
