"""Frozen networks that turn pictures into a 14×14 grid of features."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn

from captioning.core.errors import InputError
from captioning.core.grid import CELLS, GRID

_MEAN = torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1)
_STD = torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1)


def _rows(grid: Tensor) -> Tensor:
    cells = grid.flatten(2).transpose(1, 2)  # [pictures, 196, channels]
    return torch.cat([cells, cells.mean(1, keepdim=True)], 1)


def _thumbnails(pixels: Tensor) -> Tensor:
    """Each cell's own colours, as 4×4 pixels."""
    return F.pixel_unshuffle(F.adaptive_avg_pool2d(pixels, GRID * 4), 4)  # [pictures, 48, 14, 14]


class _ResNet(nn.Module):
    """The output of one stage of torchvision's ResNet."""

    def __init__(self, resnet: Any, stages: int) -> None:
        super().__init__()
        _fold_batch_norm(resnet.eval())
        self.stem = nn.Sequential(resnet.conv1, resnet.relu, resnet.maxpool)
        self.stages = nn.Sequential(*[resnet.layer1, resnet.layer2, resnet.layer3, resnet.layer4][:stages])

    def forward(self, pixels: Tensor) -> Tensor:
        return _rows(self.stages(self.stem(pixels)))


class _Hypercolumns(_ResNet):
    """Three stages and the pixels, stacked: the third stage alone is weak on colour and on small things."""

    def forward(self, pixels: Tensor) -> Tensor:
        # A ResNet centres each output on its cell's top-left corner. Half a cell of padding moves it to the middle.
        first = self.stages[0](self.stem(F.pad(pixels, (8, 0, 8, 0), mode="replicate")))
        second = self.stages[1](first)
        third = self.stages[2](second)
        stages = [third, F.avg_pool2d(second, 3, 2, 1), F.avg_pool2d(first, 5, 4, 2)]
        return _rows(torch.cat([*(stage[..., 1:, 1:] for stage in stages), _thumbnails(pixels)], 1))


class _Dino(nn.Module):
    def __init__(self, repository: str) -> None:
        super().__init__()
        from safetensors.torch import load_file
        from transformers import Dinov2Config, Dinov2Model
        from transformers.utils.logging import disable_progress_bar

        disable_progress_bar()
        config = Dinov2Config.from_json_file(_hub_file(repository, "config.json"))
        weights = load_file(_hub_file(repository, "model.safetensors"))
        # Resampled once here; transformers would do it for every batch.
        summary, cells = weights["embeddings.position_embeddings"].tensor_split([1], dim=1)
        side = config.image_size // config.patch_size
        cells = F.interpolate(cells.unflatten(1, (side, side)).permute(0, 3, 1, 2), GRID, mode="bicubic")
        weights["embeddings.position_embeddings"] = torch.cat([summary, cells.flatten(2).transpose(1, 2)], 1)
        config.image_size = GRID * config.patch_size
        self.model = Dinov2Model.from_pretrained(None, config=config, state_dict=weights)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.model(pixels).last_hidden_state.roll(-1, 1)  # the class token goes last


class _DinoLayers(_Dino):
    """Three depths and the pixels, stacked: the last layer blurs a small thing into its setting and ignores colour."""

    def forward(self, pixels: Tensor) -> Tensor:
        output = self.model(pixels, output_hidden_states=True)
        earlier = [F.layer_norm(output.hidden_states[n], [self.model.config.hidden_size]) for n in (8, 5)]
        layers = torch.cat([output.last_hidden_state, *earlier], -1).roll(-1, 1)
        return torch.cat([layers, _rows(_thumbnails(pixels))], -1)


class _Random(nn.Module):
    """Fixed random filters beside the pixels. Needs no download: for tests and dry runs."""

    filters: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("filters", torch.randn(16, 3, 4, 4, generator=torch.Generator().manual_seed(0)) / 7)

    def forward(self, pixels: Tensor) -> Tensor:
        return _rows(torch.cat([F.conv2d(pixels, self.filters, stride=4).relu(), _thumbnails(pixels)], 1))


def _fold_batch_norm(resnet: nn.Module) -> None:
    for module in list(resnet.modules()):
        children = list(module.named_children())
        for (conv_name, conv), (norm_name, norm) in pairwise(children):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(module, conv_name, nn.utils.fuse_conv_bn_eval(conv, norm))
                setattr(module, norm_name, nn.Identity())


def _hub_file(repository: str, name: str) -> str:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    # The cache comes first, so that nothing waits on the network after the first download.
    if isinstance(cached := try_to_load_from_cache(repository, name), str):
        return cached
    try:
        return hf_hub_download(repository, name)
    except Exception as error:  # the client raises network, HTTP and file errors alike
        raise InputError(
            f"The backbone {repository} is not on this computer and could not be downloaded "
            f"({type(error).__name__}). Connect to the internet and try again, or run "
            f"`hf download {repository}` on a connected computer and copy its ~/.cache/huggingface folder here."
        ) from error


def _resnet50(kind: type[_ResNet]) -> nn.Module:
    from safetensors.torch import load_file
    from torchvision.models import resnet50

    weights = load_file(_hub_file("timm/resnet50.a1_in1k", "model.safetensors"))
    with torch.device("meta"):
        resnet = resnet50()
    resnet.load_state_dict(weights, assign=True)
    return kind(resnet, stages=3)


def _torchvision_resnet(name: str, stages: int) -> nn.Module:
    from torchvision.models import get_model

    try:
        resnet = get_model(name, weights="IMAGENET1K_V1")
    except OSError as error:
        raise InputError(
            f"The weights of {name} could not be downloaded ({error}). Connect to the internet and try again, "
            "or copy ~/.cache/torch from a computer that has them."
        ) from error
    return _ResNet(resnet, stages)


@dataclass(frozen=True)
class BackboneSpec:
    side: int  # pictures are resized whole to side × side
    channels: int
    build: Callable[[], nn.Module]
    # A class token is unlike the cells, so their principal axes would lose what tells a chart from a photo.
    keeps_summary: bool = False


BACKBONES = {
    "resnet50-hypercolumns": BackboneSpec(224, 1024 + 512 + 256 + 48, partial(_resnet50, _Hypercolumns)),
    "resnet50": BackboneSpec(224, 1024, partial(_resnet50, _ResNet)),
    "resnet101": BackboneSpec(224, 1024, partial(_torchvision_resnet, "resnet101", 3)),
    "resnet152": BackboneSpec(448, 2048, partial(_torchvision_resnet, "resnet152", 4)),
    "dinov2-small": BackboneSpec(196, 384, partial(_Dino, "facebook/dinov2-small")),
    "dinov2-small-layers": BackboneSpec(196, 3 * 384 + 48, partial(_DinoLayers, "facebook/dinov2-small"), True),
    "dinov2-base": BackboneSpec(196, 768, partial(_Dino, "facebook/dinov2-base")),
    "random": BackboneSpec(56, 64, _Random),
}


def backbone_spec(name: str) -> BackboneSpec:
    if name not in BACKBONES:
        raise InputError(f"Unknown backbone {name!r}. Choose from: {', '.join(BACKBONES)}.")
    return BACKBONES[name]


def device_named(name: str) -> torch.device:
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"The device {name!r} cannot be used: {str(error).splitlines()[0]}") from None


def has_fast_bfloat16(device: torch.device) -> bool:
    """Elsewhere bfloat16 is emulated, and slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


class Backbone:
    def __init__(self, name: str, device: torch.device, dtype: torch.dtype | None = None) -> None:
        self.spec = backbone_spec(name)
        self.device = device
        self.dtype = dtype or (torch.bfloat16 if has_fast_bfloat16(device) else torch.float32)
        # Building draws random numbers; a training run must not depend on whether its features were cached.
        with torch.random.fork_rng(devices=[]), torch.inference_mode(False):
            network = self.spec.build().eval().requires_grad_(False)
        self.network = network.to(device, self.dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def __call__(self, pictures: Sequence[Image.Image]) -> Tensor:
        """RGB pictures → [pictures, 197, channels]: the cells row by row from the top, then a summary of the whole."""
        resized = np.stack([np.asarray(squash(picture, self.spec.side)) for picture in pictures])
        pixels = (torch.from_numpy(resized).permute(0, 3, 1, 2) / 255 - _MEAN) / _STD
        with torch.no_grad():
            rows: Tensor = self.network(pixels.to(self.device, self.dtype))
        assert rows.shape[1] == CELLS + 1
        return rows.float()


def squash(picture: Image.Image, side: int) -> Image.Image:
    """The whole picture as a square: a crop would hide part of it from the maps."""
    return picture.resize((side, side), Image.Resampling.BICUBIC, reducing_gap=3.0)


_loading = threading.Lock()
_load = cache(Backbone)


def shared_backbone(name: str, device: torch.device) -> Backbone:
    """One copy for all the models that use it."""
    with _loading:
        return _load(name, device)
