"""A run's features, by picture path: read from the disk cache, or held on a GPU that has room for them."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import torch
from accelerate import Accelerator
from safetensors.torch import load_file, save
from torch import Tensor

from captioning.core.devices import to_device
from captioning.core.example import Example
from captioning.core.pictures import Picture, content_key, load_image
from captioning.core.storage import replacing
from captioning.models.backbones import CELLS
from captioning.models.backbones.backbone import AnyBackbone, shared_backbone
from captioning.models.backbones.feature_cache import FeatureCache, features_folder
from captioning.models.backbones.features import Encoded, Reduction


class Features:
    def __init__(self, cache: FeatureCache, accelerator: Accelerator) -> None:
        self.cache, self.accelerator = cache, accelerator
        self._keys: dict[Path, str] = {}
        self._rows: dict[Path, int] = {}
        self._held = torch.empty(0)

    def add(self, examples: Iterable[Example], *, together: bool = True) -> None:
        """Caches the examples' features. If `together`, every process must call it, and each does a share."""
        paths = [path for path in dict.fromkeys(p for e in examples for p in e.pictures) if path not in self._keys]
        self._keys |= {path: content_key(path) for path in paths}
        keys, accelerator = [self._keys[path] for path in paths], self.accelerator
        if together and accelerator.num_processes > 1:
            mine = slice(accelerator.process_index, None, accelerator.num_processes)
            self.cache.fill(paths[mine], keys[mine], progress=accelerator.is_main_process)
            accelerator.wait_for_everyone()
        self.cache.fill(paths, keys)  # finds work only alone, or on machines that share no disk

    def hold_on_device(self, free_bytes: int) -> None:
        """If they take at most half of the free memory; the rest is for the model's activations."""
        paths = list(self._keys)
        if len(paths) * self.cache.bytes_per_picture > free_bytes / 2:
            return
        held = torch.empty(len(paths), *self.cache.shape, dtype=torch.half, device=self.accelerator.device)
        for start in range(0, len(paths), 256):
            held[start : start + 256] = self.read(paths[start : start + 256])
        self._held, self._rows = held, {path: row for row, path in enumerate(paths)}

    def key(self, path: Path) -> str:
        return self._keys[path]

    def read(self, paths: Sequence[Path]) -> Tensor:
        """Half precision [pictures, 197, channels], on the device."""
        return self.fetch(paths)()

    def fetch(self, paths: Sequence[Path]) -> Callable[[], Tensor]:
        """Reads the disk, in any thread. What it returns uses the device, which on a Mac only one thread may."""
        if all(path in self._rows for path in paths):
            rows = [self._rows[path] for path in paths]
            return lambda: self._held[to_device(rows, self._held.device)]
        from_disk = self.cache.read([self._keys[path] for path in paths])
        return lambda: from_disk.to(self.accelerator.device)

    def encode(self, pictures: Sequence[Picture]) -> list[Encoded]:
        """Stands in for a captioner's backbone."""
        return [Encoded(rows) for rows in self.read([picture.path for picture in pictures if picture.path]).float()]


# ── The reduction ─────────────────────────────────────────────────────────────────────────────────────────────────────
# A fixed PCA makes a wide backbone's features cheap to cache and to train on.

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
