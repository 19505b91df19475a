"""Chooses the device and precision, and sets the processor up for training."""

import ctypes
import os
import platform
from datetime import timedelta

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs, PartialState
from accelerate.state import AcceleratorState

from captioning.backbones.devices import has_fast_bfloat16

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from glibc's malloc.h


def start_accelerator(precision: str) -> Accelerator:
    has_gpu = torch.cuda.is_available() or torch.backends.mps.is_available()
    on_cpu = not has_gpu or os.environ.get("ACCELERATE_USE_CPU", "").lower() in ("1", "true")
    # The other processes wait while the first renders, checks or scores, which can take hours.
    device = PartialState(cpu=on_cpu, timeout=timedelta(hours=24)).device
    if precision == "auto":
        precision = "bf16" if has_fast_bfloat16(device) else "fp16" if device.type == "cuda" else "no"
    if on_cpu:
        _tune_processor()
    # It would refuse a second run in this process with another precision, and has no public way to start afresh.
    AcceleratorState._reset_state()  # noqa: SLF001
    unused = DistributedDataParallelKwargs(find_unused_parameters=True)  # a variant leaves some weights out
    return Accelerator(cpu=on_cpu, mixed_precision=precision, kwargs_handlers=[unused])


def _tune_processor() -> None:
    # A sharp softmax is full of denormal numbers, on which arithmetic is many times slower.
    torch.set_flush_denormal(True)
    if platform.libc_ver()[0] == "glibc":
        # By default every large tensor is mapped and zeroed anew by the kernel: a third of a step's time.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**30)
