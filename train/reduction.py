"""Fits the fixed PCA that makes a wide backbone's features cheap to cache and to train on."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file, save

from captioning.backbones.backbone import AnyBackbone, shared_backbone
from captioning.backbones.feature_cache import features_folder
from captioning.backbones.grid import CELLS
from captioning.backbones.reduction import Reduction
from captioning.core.images import load_image
from captioning.core.pictures import content_key
from captioning.core.storage import replacing

FITTED_PICTURES = 400


def fit_reduction(
    backbone: str, channels: int, pictures: Sequence[Path], device: torch.device, dtype: torch.dtype | None = None
) -> Reduction:
    """Fitted once and kept: a refit would differ in its last digits, and miss every cached feature."""
    pictures = pictures[:FITTED_PICTURES]
    digest = hashlib.blake2b("".join(map(content_key, pictures)).encode(), digest_size=6).hexdigest()
    # Beside the revisions' folders, where every release looks for it: a refit would orphan unfinished stages.
    file = features_folder(backbone).parent / f"{backbone}-{channels}-{digest}.safetensors"
    if not file.is_file():
        axes = _principal_axes(shared_backbone(backbone, device, dtype), channels, pictures)
        with replacing(file) as scratch:
            scratch.write_bytes(save(axes))
    reduction = Reduction(backbone, channels)
    reduction.load_state_dict(load_file(file))
    return reduction


def _principal_axes(network: AnyBackbone, channels: int, pictures: Sequence[Path]) -> dict[str, torch.Tensor]:
    samples = []
    for start in range(0, len(pictures), 8):
        for cells in network([load_image(path) for path in pictures[start : start + 8]])[:, :CELLS].cpu():
            # The most unusual third of the cells: otherwise the axes would describe floor and sky.
            samples.append(cells[(cells - cells.median(0).values).norm(dim=1).topk(CELLS // 3).indices])
    sample = torch.cat(samples)
    mean, spread = sample.mean(0), sample.std(0)
    spread += 0.1 * spread.mean()  # a dead channel must not be blown up
    variances, axes = torch.linalg.eigh(torch.cov(((sample - mean) / spread).T))
    variances, axes = variances.flip(0)[:channels].clamp(min=1e-4), axes.flip(1)[:, :channels]
    # Half-way whitening: weak axes are raised, but stay below the strong ones. The mean variance is 1.
    scale = variances**-0.25 / variances.sqrt().mean().sqrt()
    # Rounded as a checkpoint stores them, so that the cache holds what the shipped model will see.
    return {"mean": mean.half(), "axes": (axes * scale / spread[:, None]).half().contiguous()}
