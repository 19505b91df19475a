"""A fixed linear map to fewer channels. It is fitted before training and stored in the checkpoint."""

import hashlib

import torch
from torch import Tensor, nn

from captioning.backbones.specs import backbone_spec
from captioning.core.checkpoints import Checkpoint


class Reduction(nn.Module):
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
