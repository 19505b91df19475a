"""The backbones by name. A name is frozen once shipped: other weights or another layout get another name."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from torch import nn

from captioning.backbones.grid import GRID
from captioning.backbones.networks import (
    THUMBNAIL_CHANNELS,
    Dino,
    DinoLayers,
    Files,
    Hypercolumns,
    RandomFilters,
    ResNet,
)
from captioning.backbones.weights import HubWeights, NoWeights, TorchvisionWeights, Weights
from captioning.core.errors import InputError


@dataclass(frozen=True)
class BackboneSpec:
    build: Callable[[Files], nn.Module]
    weights: Weights
    side: int  # pictures are resized whole to side × side
    channels: int
    grid: int = GRID
    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)  # ImageNet's
    deviation: tuple[float, float, float] = (0.229, 0.224, 0.225)
    # A class token is unlike the cells, so their principal axes would lose what tells a chart from a photo.
    keeps_summary: bool = False

    @property
    def rows(self) -> int:
        """The cells, and then one summary of the whole picture."""
        return self.grid**2 + 1


_DINO_FILES = ("config.json", "model.safetensors")
_RESNET_50 = HubWeights("timm/resnet50.a1_in1k", "767268603ca0cb0bfe326fa87277f19c419566ef", ("model.safetensors",))
_DINO_SMALL = HubWeights("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056", _DINO_FILES)
_DINO_BASE = HubWeights("facebook/dinov2-base", "f9e44c814b77203eaa57a6bdbbd535f21ede1415", _DINO_FILES)

BACKBONES = {
    "resnet50-hypercolumns": BackboneSpec(
        partial(Hypercolumns, architecture="resnet50", stages=3),
        _RESNET_50,
        side=224,
        channels=1024 + 512 + 256 + THUMBNAIL_CHANNELS,
    ),
    "resnet50": BackboneSpec(partial(ResNet, architecture="resnet50", stages=3), _RESNET_50, side=224, channels=1024),
    "resnet101": BackboneSpec(
        partial(ResNet, architecture="resnet101", stages=3),
        TorchvisionWeights("resnet101", "63fe2227"),
        side=224,
        channels=1024,
    ),
    "resnet152": BackboneSpec(
        partial(ResNet, architecture="resnet152", stages=4),
        TorchvisionWeights("resnet152", "394f9c45"),
        side=448,
        channels=2048,
    ),
    "dinov2-small": BackboneSpec(Dino, _DINO_SMALL, side=196, channels=384),
    "dinov2-small-layers": BackboneSpec(
        DinoLayers, _DINO_SMALL, side=196, channels=3 * 384 + THUMBNAIL_CHANNELS, keeps_summary=True
    ),
    "dinov2-base": BackboneSpec(Dino, _DINO_BASE, side=196, channels=768),
    "random": BackboneSpec(RandomFilters, NoWeights(), side=56, channels=16 + THUMBNAIL_CHANNELS),
}


def backbone_spec(name: str) -> BackboneSpec:
    if name not in BACKBONES:
        raise InputError(f"Unknown backbone {name!r}. Choose from: {', '.join(BACKBONES)}.")
    return BACKBONES[name]
