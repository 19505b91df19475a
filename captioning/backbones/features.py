"""Pictures → features, remembered by content so that a what-if never runs the backbone again."""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor, nn

from captioning.backbones.networks import backbone_spec, shared_backbone, squash
from captioning.core.grid import CELLS
from captioning.core.images import PictureSource, load_image

REMEMBERED_PICTURES = 64  # in half precision: 46 MB for the widest backbone that we ship


class Reduction(nn.Module):
    """A fixed linear map to fewer channels. It is fitted before training and stored in the checkpoint."""

    mean: Tensor
    axes: Tensor

    def __init__(self, backbone: str, channels: int) -> None:
        super().__init__()
        self.spec, self.channels = backbone_spec(backbone), channels
        self.register_buffer("mean", torch.zeros(self.spec.channels))
        self.register_buffer("axes", torch.zeros(self.spec.channels, channels))

    def forward(self, features: Tensor) -> Tensor:
        reduced = (features - self.mean.to(features.device)) @ self.axes.to(features.device)
        if self.spec.keeps_summary:
            reduced[..., CELLS, :] = features[..., CELLS, : self.channels]
        return reduced

    def fingerprint(self) -> str:
        stored = torch.cat([self.mean, self.axes.flatten()]).half().cpu()
        return hashlib.blake2b(stored.numpy().tobytes(), digest_size=6).hexdigest()


@dataclass(frozen=True)
class Encoded:
    features: Tensor  # [197, channels]: the cells, then the summary
    size: tuple[int, int] | None = None  # the upright picture's width and height


Encode = Callable[[Sequence[PictureSource]], list[Encoded]]


class Encoder:
    """A backbone with a bounded memory of the last pictures it saw. Safe to share between threads."""

    def __init__(self, backbone: str, device: torch.device) -> None:
        self.backbone, self.device = backbone, device
        self._side = backbone_spec(backbone).side
        self._remembered: OrderedDict[bytes, Encoded] = OrderedDict()
        self._lock = threading.Lock()

    def __call__(self, sources: Sequence[PictureSource]) -> list[Encoded]:
        keys = [_content_key(source) for source in sources]
        with self._lock:
            known = {key: self._remembered[key] for key in keys if key in self._remembered}
        new = {key: source for key, source in zip(keys, sources, strict=True) if key not in known}
        if new:
            # One full-size picture is in memory at a time.
            sizes, squares = zip(*((p.size, squash(p, self._side)) for p in map(load_image, new.values())), strict=True)
            features = shared_backbone(self.backbone, self.device)(squares)
            for key, rows, size in zip(new, features, sizes, strict=True):
                known[key] = Encoded(rows.half(), size)
        with self._lock:
            for key, encoded in known.items():
                self._remembered[key] = encoded
                self._remembered.move_to_end(key)
            while len(self._remembered) > REMEMBERED_PICTURES:
                self._remembered.popitem(last=False)
        return [Encoded(known[key].features.float(), known[key].size) for key in keys]


def _content_key(source: PictureSource) -> bytes:
    digest = hashlib.sha256()
    if isinstance(source, Image.Image):
        picture = load_image(source)  # palette and orientation are part of the content
        digest.update(repr(picture.size).encode())
        digest.update(picture.tobytes())
        return digest.digest()
    try:
        with Path(source).open("rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
    except OSError:
        load_image(source)  # raises the clear message
        raise
    return digest.digest()


_encoders: dict[tuple[str, torch.device], Encoder] = {}


def shared_encoder(backbone: str, device: torch.device) -> Encoder:
    """Models on one backbone share its features: M-VAM and M-VAM + RAF cost one pass together."""
    return _encoders.setdefault((backbone, device), Encoder(backbone, device))
