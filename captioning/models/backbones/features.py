"""Pictures → features, remembered by content so that a what-if never runs the backbone again."""

import hashlib
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from cachetools import LRUCache
from torch import Tensor, nn

from captioning.core.checkpoints import Checkpoint
from captioning.core.pictures import Picture
from captioning.models.backbones.backbone import shared_backbone, squash
from captioning.models.backbones.specs import backbone_spec

REMEMBERED_PICTURES = 64  # in half precision: 46 MB for the widest backbone that we ship


@dataclass(frozen=True)
class Encoded:
    features: Tensor  # [197, channels]: the cells, then the summary
    size: tuple[int, int] | None = None  # the upright picture's width and height


Encode = Callable[[Sequence[Picture]], list[Encoded]]


class Encoder:
    """A backbone with a bounded memory of the last pictures it saw. Safe to share between threads."""

    def __init__(self, backbone: str, device: torch.device) -> None:
        self.backbone = backbone
        self.device = device
        self._side = backbone_spec(backbone).side
        self._remembered: LRUCache[str, Encoded] = LRUCache(REMEMBERED_PICTURES)
        self._lock = threading.Lock()

    def __call__(self, pictures: Sequence[Picture]) -> list[Encoded]:
        keys = [picture.key() for picture in pictures]
        with self._lock:
            known = {key: self._remembered[key] for key in keys if key in self._remembered}
        new = {key: picture for key, picture in zip(keys, pictures, strict=True) if key not in known}
        known.update(zip(new, self._encode(list(new.values())), strict=True))
        with self._lock:
            self._remembered.update(known)
        return [Encoded(known[key].features.float(), known[key].size) for key in keys]

    def _encode(self, pictures: Sequence[Picture]) -> list[Encoded]:
        if not pictures:
            return []
        sizes, squares = [], []
        for picture in pictures:
            size, square = picture.reduced(lambda image: (image.size, squash(image, self._side)))
            sizes.append(size)
            squares.append(square)
        features = shared_backbone(self.backbone, self.device)(squares)
        return [Encoded(rows.half(), size) for rows, size in zip(features, sizes, strict=True)]


_encoders: dict[tuple[str, torch.device], Encoder] = {}


def shared_encoder(backbone: str, device: torch.device) -> Encoder:
    """Models on one backbone share its features: M-VAM and M-VAM + RAF cost one pass together."""
    return _encoders.setdefault((backbone, device), Encoder(backbone, device))


class Reduction(nn.Module):
    """A fixed linear map to fewer channels. It is fitted before training and stored in the checkpoint."""

    mean: Tensor
    axes: Tensor

    def __init__(self, backbone: str, channels: int) -> None:
        super().__init__()
        self.spec = backbone_spec(backbone)
        self.channels = channels
        self.register_buffer("mean", torch.zeros(self.spec.channels))
        self.register_buffer("axes", torch.zeros(self.spec.channels, channels))

    def forward(self, features: Tensor) -> Tensor:
        centred = features - self.mean.to(features.device)
        reduced = centred @ self.axes.to(features.device)
        if self.spec.keeps_summary:
            reduced[..., -1, :] = features[..., -1, : self.channels]
        return reduced

    def fingerprint(self) -> str:
        stored = torch.cat([self.mean, self.axes.flatten()]).half().cpu()
        return hashlib.blake2b(stored.numpy().tobytes(), digest_size=6).hexdigest()


def reduction_of(checkpoint: Checkpoint) -> Reduction | None:
    if not (state := checkpoint.part("reduction")):
        return None
    reduction = Reduction(checkpoint.metadata.backbone, state["axes"].shape[1])
    reduction.load_state_dict(state)
    return reduction
