"""Sends small values to a device without waiting for it."""

from typing import Any

import torch
from torch import Tensor


def to_device(values: Any, device: torch.device, dtype: torch.dtype | None = None) -> Tensor:
    """`torch.tensor(values, device=...)` would first wait until a GPU has done all the work that is queued for it."""
    # CUDA takes its own copy of the values at once. Apple's GPUs may read them after they have been freed.
    return torch.as_tensor(values, dtype=dtype).to(device, non_blocking=device.type == "cuda")


def to_device_of(like: Tensor, values: Any) -> Tensor:
    """And in its dtype."""
    return to_device(values, like.device, like.dtype)
