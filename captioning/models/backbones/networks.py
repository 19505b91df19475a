"""Frozen networks: pixels [pictures, 3, side, side] → rows [pictures, 197, channels], the cells and then a summary."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn

from captioning.models.backbones import GRID

Files = Mapping[str, str]  # a downloaded file's name → its path

THUMBNAIL_SIDE = 4  # pixels that each cell keeps of its own colours
THUMBNAIL_CHANNELS = 3 * THUMBNAIL_SIDE**2
_HALF_A_CELL = 8  # pixels, at a ResNet's third stage
_EARLIER_DINO_LAYERS = (8, 5)


def _rows(grid: Tensor) -> Tensor:
    cells = grid.flatten(2).transpose(1, 2)  # [pictures, 196, channels]
    summary = cells.mean(1, keepdim=True)
    return torch.cat([cells, summary], 1)


def _thumbnails(pixels: Tensor) -> Tensor:
    # Apple's GPUs pool only by a whole factor, and 196 pixels are 3.5 times 56.
    small = F.adaptive_avg_pool2d(pixels.cpu() if pixels.is_mps else pixels, GRID * THUMBNAIL_SIDE).to(pixels.device)
    return F.pixel_unshuffle(small, THUMBNAIL_SIDE)  # [pictures, 48, 14, 14]


class ResNet(nn.Module):
    """The output of one stage of torchvision's ResNet."""

    def __init__(self, files: Files, *, architecture: str, stages: int, dilated: bool = False) -> None:
        """A `dilated` last stage keeps the third's grid, and fills in the cells that its stride would skip."""
        super().__init__()
        resnet = _pretrained_resnet(architecture, files, dilated)
        self.stem = nn.Sequential(resnet.conv1, resnet.relu, resnet.maxpool)
        all_stages = [resnet.layer1, resnet.layer2, resnet.layer3, resnet.layer4]
        self.stages = nn.Sequential(*all_stages[:stages])

    def forward(self, pixels: Tensor) -> Tensor:
        return _rows(self.stages(self.stem(pixels)))


class Hypercolumns(ResNet):
    """Three stages and the pixels, stacked: the third stage alone is weak on colour and on small things."""

    def forward(self, pixels: Tensor) -> Tensor:
        # A ResNet centres each output on its cell's top-left corner. Half a cell of padding moves it to the middle.
        padded = F.pad(pixels, (_HALF_A_CELL, 0, _HALF_A_CELL, 0), mode="replicate")
        first = self.stages[0](self.stem(padded))
        second = self.stages[1](first)
        third = self.stages[2](second)
        on_the_grid = [
            third,
            F.avg_pool2d(second, kernel_size=3, stride=2, padding=1),
            F.avg_pool2d(first, kernel_size=5, stride=4, padding=2),
        ]
        without_padding = [stage[..., 1:, 1:] for stage in on_the_grid]
        return _rows(torch.cat([*without_padding, _thumbnails(pixels)], 1))


class Dino(nn.Module):
    """DINOv2's last layer. Its class token is the summary."""

    def __init__(self, files: Files) -> None:
        super().__init__()
        from transformers import Dinov2Config, Dinov2Model

        config = Dinov2Config.from_json_file(files["config.json"])
        weights = load_file(files["model.safetensors"])
        # Resampled once here; transformers would do it for every batch.
        positions = weights["embeddings.position_embeddings"]
        trained_grid = config.image_size // config.patch_size
        weights["embeddings.position_embeddings"] = _positions_on_our_grid(positions, trained_grid)
        config.image_size = GRID * config.patch_size
        self.model = with_weights(Dinov2Model, config, weights)

    def forward(self, pixels: Tensor) -> Tensor:
        return _class_token_last(self.model(pixels).last_hidden_state)


class DinoLayers(Dino):
    """Three depths and the pixels, stacked: the last layer blurs a small thing into its setting and ignores colour."""

    def forward(self, pixels: Tensor) -> Tensor:
        output = self.model(pixels, output_hidden_states=True)
        width = self.model.config.hidden_size
        earlier = [F.layer_norm(output.hidden_states[layer], [width]) for layer in _EARLIER_DINO_LAYERS]
        layers = _class_token_last(torch.cat([output.last_hidden_state, *earlier], -1))
        return torch.cat([layers, _rows(_thumbnails(pixels))], -1)


class RandomFilters(nn.Module):
    """Fixed random filters beside the pixels. Needs no download: for tests and dry runs."""

    filters: Tensor

    def __init__(self, files: Files) -> None:
        super().__init__()
        filters = torch.randn(16, 3, 4, 4, generator=torch.Generator().manual_seed(0))
        self.register_buffer("filters", filters / 7)  # about the root of a filter's 48 inputs

    def forward(self, pixels: Tensor) -> Tensor:
        responses = F.conv2d(pixels, self.filters, stride=4).relu()
        return _rows(torch.cat([responses, _thumbnails(pixels)], 1))


def with_weights(architecture: Any, config: Any, weights: dict[str, Tensor]) -> Any:
    """A model of transformers."""
    with _without_progress_bars():
        return architecture.from_pretrained(None, config=config, state_dict=weights)


def from_folder(architecture: Any, files: Files, dtype: torch.dtype) -> tuple[Any, Path]:
    """A frozen model of transformers, and the folder that its files lie in."""
    folder = Path(files["config.json"]).parent
    with _without_progress_bars():
        return architecture.from_pretrained(folder, dtype=dtype).eval().requires_grad_(False), folder


@contextmanager
def _without_progress_bars() -> Iterator[None]:
    """Afterwards they are as the user's program had them."""
    from transformers.utils import logging

    had_bars = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        if had_bars:
            logging.enable_progress_bar()


def _class_token_last(tokens: Tensor) -> Tensor:
    return tokens.roll(-1, 1)


def _positions_on_our_grid(positions: Tensor, trained_grid: int) -> Tensor:
    of_class_token, of_cells = positions.tensor_split([1], dim=1)
    grid = of_cells.unflatten(1, (trained_grid, trained_grid)).permute(0, 3, 1, 2)
    grid = F.interpolate(grid, GRID, mode="bicubic")
    return torch.cat([of_class_token, grid.flatten(2).transpose(1, 2)], 1)


def _pretrained_resnet(architecture: str, files: Files, dilated: bool) -> Any:
    from torchvision.models import get_model

    (path,) = files.values()
    weights = load_file(path) if path.endswith(".safetensors") else torch.load(path, weights_only=True)
    with torch.device("meta"):  # no time is spent on first values that the weights replace
        resnet = get_model(architecture, replace_stride_with_dilation=[False, False, dilated])
    resnet.load_state_dict(weights, assign=True)
    _fold_batch_norm(resnet.eval())
    return resnet


def _fold_batch_norm(resnet: nn.Module) -> None:
    for module in list(resnet.modules()):
        children = list(module.named_children())
        for (conv_name, conv), (norm_name, norm) in pairwise(children):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(module, conv_name, nn.utils.fuse_conv_bn_eval(conv, norm))
                setattr(module, norm_name, nn.Identity())
