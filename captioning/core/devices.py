"""Where a network runs, in which precision, and how values get there."""

from typing import Any

import torch
from torch import Tensor

from captioning.core.errors import InputError


def device_named(name: str) -> torch.device:
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"The device {name!r} cannot be used: {str(error).splitlines()[0]}") from None


def fast_dtype(device: torch.device) -> torch.dtype:
    return torch.bfloat16 if has_fast_bfloat16(device) else torch.float32


def has_fast_bfloat16(device: torch.device) -> bool:
    """Elsewhere bfloat16 is emulated, and slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    # Every torch that we support has this, and only the newest have a public way to ask.
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()  # noqa: SLF001


def to_device(values: Any, device: torch.device, dtype: torch.dtype | None = None) -> Tensor:
    """`torch.tensor(values, device=...)` would first wait until a GPU has done all the work that is queued for it."""
    # CUDA takes its own copy of the values at once. Apple's GPUs may read them after they have been freed.
    return torch.as_tensor(values, dtype=dtype).to(device, non_blocking=device.type == "cuda")


def to_device_of(like: Tensor, values: Any) -> Tensor:
    """And in its dtype."""
    return to_device(values, like.device, like.dtype)
