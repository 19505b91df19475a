"""Where a network runs, and in which precision."""

import torch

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
