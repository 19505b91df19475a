"""A name → a model."""

import os
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar, cast

import torch
from typing_extensions import Self

from captioning.core.captioner import Captioner
from captioning.core.checkpoints import Checkpoint, CheckpointSource, damage_reported
from captioning.core.devices import device_named
from captioning.core.errors import InputError
from captioning.core.explanation import ChangeExplanation, ThemeExplanation
from captioning.core.occlusion import PIXEL_OCCLUSION
from captioning.core.protocol import Model
from captioning.core.shipped import FOR_PHOTOS, FOR_SCENE_PAIRS
from captioning.models.backbones.features import Encode
from captioning.models.hf.loading import model_files, names_hf_model
from captioning.models.hf.model import HfModel
from captioning.models.imported import import_model, model_in, names_code
from captioning.models.mvam.model import MvamModel
from captioning.models.published import names_published, open_checkpoint
from captioning.models.wwt.model import WwtModel

ModelSource = CheckpointSource | Model


class _OfOurModel(Captioner):
    _FOR: ClassVar[str]  # what a checkpoint of the other kind does not do

    @classmethod
    def _loaded(cls, checkpoint: CheckpointSource, device: str) -> Self:
        loaded = load_trained(checkpoint, device=device)
        if not isinstance(loaded, cls):
            raise InputError(f"{loaded.name}: this checkpoint does not {cls._FOR}.")
        return loaded


class ChangeCaptioner(_OfOurModel):
    """What `load` returns for an M-VAM checkpoint."""

    _FOR = "describe changes between two pictures"

    @classmethod
    def load(cls, checkpoint: CheckpointSource = FOR_SCENE_PAIRS[0], *, device: str = "cpu") -> Self:
        """`load`, for a checkpoint that must be of this kind."""
        return cls._loaded(checkpoint, device)

    def explain(self, *pictures: Any, before: Any = None, after: Any = None, **edits: Any) -> ChangeExplanation:
        """`Captioner.explain`, where the pictures may also be given by name."""
        if pictures and before is not None:
            raise TypeError("explain() got its first picture twice: by position, and as `before`.")
        named = [picture for picture in (before, after) if picture is not None]
        return cast(ChangeExplanation, super().explain(*pictures, *named, **edits))


class ThemeCaptioner(_OfOurModel):
    """What `load` returns for a WWT checkpoint."""

    _FOR = "caption single photos"

    @classmethod
    def load(cls, checkpoint: CheckpointSource = FOR_PHOTOS[0], *, device: str = "cpu") -> Self:
        """`load`, for a checkpoint that must be of this kind."""
        return cls._loaded(checkpoint, device)

    def explain(self, *pictures: Any, photo: Any = None, **edits: Any) -> ThemeExplanation:
        """`Captioner.explain`, where the photo may also be given by name."""
        named = [] if photo is None else [photo]
        return cast(ThemeExplanation, super().explain(*pictures, *named, **edits))


def load(
    model: ModelSource, *, device: str = "cpu", prompt: str | None = None, map: str = "", max_tokens: int | None = None
) -> Captioner:
    """A shipped name, a checkpoint's folder, "hub:OWNER/NAME" for a published checkpoint, "hf:OWNER/NAME" or a
    transformers model's folder, "package.module:object", or an object with `info` and `run`.

    "package.module:object" runs that module, so give it only for code that you trust. `device` is for what is loaded
    from files. `prompt`, `max_tokens` and `map`, the default map method, are for a transformers model,
    but "pixel-occlusion" is for any.
    """
    return load_all([model], device=device, prompt=prompt, map=map, max_tokens=max_tokens)[0]


def load_all(
    models: Sequence[ModelSource],
    *,
    device: str = "cpu",
    prompt: str | None = None,
    map: str = "",
    max_tokens: int | None = None,
) -> list[Captioner]:
    """`prompt`, `map` and `max_tokens` go to those of the models that take them."""
    occludes = map == PIXEL_OCCLUSION
    own_map = "" if occludes else map
    chosen = {"prompt": prompt is not None, "map": bool(own_map), "limit on tokens": max_tokens is not None}
    if any(chosen.values()) and not any(names_hf_model(model) for model in models):
        setting = next(name for name, is_chosen in chosen.items() if is_chosen)
        raise InputError(f"A {setting} can be chosen only for a transformers model, which is named as hf:OWNER/NAME.")

    def load_hf(source: str) -> Captioner:
        loaded = Captioner(HfModel(model_files(source), device_named(device), prompt, own_map, max_tokens), source)
        if own_map:
            loaded.require_map(own_map)
        return loaded

    loaded = [load_hf(str(model)) if names_hf_model(model) else _load_other(model, device) for model in models]
    return [Captioner(each.model, each.source, occludes=True) for each in loaded] if occludes else loaded


def _load_other(model: ModelSource, device: str) -> Captioner:
    if isinstance(model, Captioner):
        return model
    if not isinstance(model, str | os.PathLike):
        return Captioner(model_in(model, type(model).__name__))
    if isinstance(model, str) and _is_code(model):
        return Captioner(import_model(model), source=model)
    return load_trained(model, device=device)


def _is_code(source: str) -> bool:
    if not names_code(source) or Path(source).exists():
        return False
    # "hub:mine" lacks its owner, unless the user has a module called hub.
    return not names_published(source) or find_spec("hub") is not None


def load_trained(source: CheckpointSource, *, device: str = "cpu") -> Captioner:
    """A checkpoint and nothing else. No code is run, but a published one is downloaded."""
    return captioner_of(open_checkpoint(source), device_named(device))


def captioner_of(checkpoint: Checkpoint, device: torch.device, encode: Encode | None = None) -> Captioner:
    kind = checkpoint.metadata.model
    with damage_reported(checkpoint.name):
        if kind == "mvam":
            return ChangeCaptioner(MvamModel(checkpoint, device, encode), checkpoint.source)
        if kind == "wwt":
            return ThemeCaptioner(WwtModel(checkpoint, device, encode), checkpoint.source)
    raise InputError(f"{checkpoint.name}: this Caption Lens knows no model of the kind {kind!r}. Upgrade it.")
