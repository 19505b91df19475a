"""Backbone features on disk: one file a picture, named by its content, so that any run can resume or share them."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from captioning.core.devices import fast_dtype
from captioning.core.pictures import load_image
from captioning.core.storage import cache_folder, replacing
from captioning.models.backbones.backbone import shared_backbone, squash
from captioning.models.backbones.features import Reduction
from captioning.models.backbones.specs import backbone_spec

FORMAT = 1  # raise it when a backbone's output changes


def features_folder(backbone: str) -> Path:
    """Named by the weights' revision, so that features of other weights are never read."""
    return cache_folder() / f"features-v{FORMAT}" / backbone_spec(backbone).weights.revision[:8]


class FeatureCache:
    """Each file holds raw little-endian float16, [197, channels]."""

    def __init__(
        self, backbone: str, reduction: Reduction | None, device: torch.device, *, exact: bool = False
    ) -> None:
        """An `exact` cache is filled in float32 on any device, and lies apart from the usual one."""
        self.backbone, self.reduction, self.device = backbone, reduction, device
        self.dtype = torch.float32 if exact else fast_dtype(device)
        spec = backbone_spec(backbone)
        self.shape = (spec.rows, reduction.channels if reduction else spec.channels)
        self.name = f"{backbone}-{reduction.fingerprint()}" if reduction else backbone
        self.folder = features_folder(backbone) / (f"{self.name}-float32" if exact else self.name)
        self.bytes_per_picture = math.prod(self.shape) * np.dtype("<f2").itemsize

    def fill(self, paths: Sequence[Path], keys: Sequence[str], *, progress: bool = True) -> None:
        """Run the backbone on the pictures that have no file yet."""
        missing = [(key, path) for key, path in dict(zip(keys, paths, strict=True)).items() if not self._holds(key)]
        if not missing:
            return
        backbone = shared_backbone(self.backbone, self.device, self.dtype)
        size = 8 if self.device.type == "cpu" else 128  # small batches stay in a processor's cache
        bar = tqdm(desc="Features", total=len(missing), unit="picture", disable=not progress)
        with bar, ThreadPoolExecutor(torch.get_num_threads()) as decoders:
            for start in range(0, len(missing), size):
                batch_keys, batch_paths = zip(*missing[start : start + size], strict=True)
                pictures = decoders.map(lambda path: squash(load_image(path), backbone.spec.side), batch_paths)
                features = backbone(list(pictures))
                if self.reduction:
                    features = self.reduction(features)
                for key, rows in zip(batch_keys, features.half().cpu().numpy(), strict=True):
                    rows[~rows.any(-1)] = -0.0  # the same values, but not the zero bytes that mark damage
                    with replacing(self._file(key), durable=False) as scratch:
                        scratch.write_bytes(rows.astype("<f2").tobytes())
                bar.update(len(batch_keys))

    def read(self, keys: Sequence[str]) -> Tensor:
        features = np.empty((len(keys), *self.shape), "<f2")
        for key, rows in zip(keys, features, strict=True):
            with self._file(key).open("rb", buffering=0) as file:
                if file.readinto(rows.data) != self.bytes_per_picture:
                    raise OSError(f"{self._file(key)} changed during the run. Run the same command again.")
            if not rows.view("<u2").max(-1).all():  # a power cut can leave zeros
                self._file(key).unlink()
                raise OSError(f"{self._file(key)} was damaged, and has been removed. Run the same command again.")
        return torch.from_numpy(features)

    def _file(self, key: str) -> Path:
        return self.folder / key[:2] / key

    def _holds(self, key: str) -> bool:
        file = self._file(key)
        return file.is_file() and file.stat().st_size == self.bytes_per_picture  # a power cut can leave a short one
