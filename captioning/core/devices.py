"""Where a network runs, in which precision, and how threads and values get there."""

import threading
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

import torch
from torch import Tensor

from captioning.core.errors import InputError

T = TypeVar("T")

ONE_THREAD_AT_A_TIME = ("mps",)  # two at once can abort the process (pytorch #197805)
_turn = threading.Condition()  # a lock that its holder may take again, and can give up wholly while it waits
_LOOK_AGAIN_SECONDS = 0.05


def turn_on(device: torch.device) -> AbstractContextManager[object]:
    """All work on a device belongs inside this."""
    return _turn if device.type in ONE_THREAD_AT_A_TIME else nullcontext()


def wait_for(work: Future[T], device: torch.device) -> T:
    """The result of another thread's work on the device. That thread gets its turn even if this one holds it."""
    if device.type in ONE_THREAD_AT_A_TIME:
        with _turn:
            while not work.done():
                _turn.wait(_LOOK_AGAIN_SECONDS)
    return work.result()


def device_named(name: str) -> torch.device:
    try:
        with turn_on(torch.device(name)):
            return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"The device {name!r} cannot be used: {str(error).splitlines()[0]}") from None


def fastest_device() -> torch.device:
    return device_named("cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu")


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
