"""The backbones by name. A name is frozen once shipped: other weights or another layout get another name."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from torch import Tensor, nn

from captioning.core.errors import InputError
from captioning.models.backbones import GRID
from captioning.models.backbones.networks import (
    THUMBNAIL_CHANNELS,
    Dino,
    DinoLayers,
    Files,
    Hypercolumns,
    RandomFilters,
    ResNet,
)
from captioning.models.backbones.siglip import SIGLIP_CHANNELS, SigLip, fuse_siglip_and_dino
from captioning.models.backbones.weights import HubWeights, NoWeights, TorchvisionWeights, Weights, WeightsOfParts


@dataclass(frozen=True, kw_only=True)
class FeatureShape:
    """What every backbone says of its input and its output."""

    side: int  # pictures are resized whole to side × side
    channels: int
    grid: int = GRID
    # A class token is unlike the cells, so their principal axes would lose what tells a chart from a photo.
    keeps_summary: bool = False

    @property
    def rows(self) -> int:
        """The cells, and then one summary of the whole picture."""
        return self.grid**2 + 1


@dataclass(frozen=True)
class BackboneSpec(FeatureShape):
    build: Callable[[Files], nn.Module]
    weights: Weights
    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)  # ImageNet's
    deviation: tuple[float, float, float] = (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class FusedSpec(FeatureShape):
    """Made of other backbones, which it shares with any model that uses one of them alone."""

    fuse: Callable[[Sequence[nn.Module], Sequence[Tensor]], Tensor]  # the parts' networks and rows → its rows
    parts: tuple[str, ...]
    weights: WeightsOfParts


_RESNET_50 = HubWeights(
    "timm/resnet50.a1_in1k", "767268603ca0cb0bfe326fa87277f19c419566ef", {"model.safetensors": "773525d5821de224"}
)
_DINO_SMALL = HubWeights(
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    {"config.json": "1809f83e3bdb1609", "model.safetensors": "ae1e99fcefd534ed"},
)
_DINO_BASE = HubWeights(
    "facebook/dinov2-base",
    "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
    {"config.json": "f7ff4cfa73d2f706", "model.safetensors": "d73036b56966966d"},
)
_SIGLIP = HubWeights(
    "google/siglip-base-patch16-224",
    "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    {"config.json": "cd85b3d288297228", "model.safetensors": "2c63cb7d1f2e95ba"},
)
SIGLIP_WITH_TOKENIZER = replace(_SIGLIP, checksums={**_SIGLIP.checksums, "tokenizer.json": "c6e405cb7c670d56"})
_HALF = (0.5, 0.5, 0.5)

BACKBONES: dict[str, BackboneSpec | FusedSpec] = {
    "resnet50-hypercolumns": BackboneSpec(
        partial(Hypercolumns, architecture="resnet50", stages=3),
        _RESNET_50,
        side=224,
        channels=1024 + 512 + 256 + THUMBNAIL_CHANNELS,
    ),
    "resnet50": BackboneSpec(partial(ResNet, architecture="resnet50", stages=3), _RESNET_50, side=224, channels=1024),
    "resnet50-last-stage": BackboneSpec(
        partial(ResNet, architecture="resnet50", stages=4, dilated=True), _RESNET_50, side=224, channels=2048
    ),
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
    "siglip-base": BackboneSpec(SigLip, _SIGLIP, side=224, channels=SIGLIP_CHANNELS, mean=_HALF, deviation=_HALF),
    "siglip-dinov2": FusedSpec(
        fuse_siglip_and_dino,
        ("siglip-base", "dinov2-small"),
        WeightsOfParts((_SIGLIP, _DINO_SMALL)),
        side=224,
        channels=SIGLIP_CHANNELS + 384,
    ),
    "random": BackboneSpec(RandomFilters, NoWeights(), side=56, channels=16 + THUMBNAIL_CHANNELS),
}


def backbone_spec(name: str) -> BackboneSpec | FusedSpec:
    if name not in BACKBONES:
        raise InputError(f"Unknown backbone {name!r}. Choose from: {', '.join(BACKBONES)}.")
    return BACKBONES[name]
