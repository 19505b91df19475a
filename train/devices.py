"""Chooses the device and precision, says which they are, and sets the processor up for training."""

import ctypes
import os
import platform
import shutil
import warnings
from datetime import timedelta

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs, PartialState
from accelerate.state import AcceleratorState

from captioning.core.devices import device_named, has_fast_bfloat16
from captioning.core.errors import InputError, counted
from captioning.core.events import notify

AUTOMATIC = "auto"
PRECISIONS = {"no": "float32", "bf16": "bfloat16", "fp16": "float16"}
_OTHER_BUILD = "Install a build of torch for it from https://pytorch.org/get-started/locally/; CUDA 12.6 suits most."
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from glibc's malloc.h


def start_accelerator(precision: str, device: str = AUTOMATIC) -> Accelerator:
    chosen = choose_device(device)
    on_cpu = chosen.type == "cpu"
    # It would keep an earlier run's device and precision in this process, and has no public way to start afresh.
    AcceleratorState._reset_state(reset_partial_state=not _is_one_of_several())  # noqa: SLF001
    # The other processes wait while the first renders, checks or scores, which can take hours.
    state = PartialState(cpu=on_cpu, timeout=timedelta(hours=24))
    if not _is_one_of_several():  # otherwise each takes the GPU of its rank
        state.device = chosen
    if precision == "auto":
        precision = "bf16" if has_fast_bfloat16(state.device) else "fp16" if chosen.type == "cuda" else "no"
    if on_cpu:
        _tune_processor()
    unused = DistributedDataParallelKwargs(find_unused_parameters=True)  # a variant leaves some weights out
    accelerator = Accelerator(cpu=on_cpu, mixed_precision=precision, kwargs_handlers=[unused])
    accelerator.print(_described(accelerator), flush=True)
    return accelerator


def choose_device(name: str) -> torch.device:
    """Left to itself, it goes on with the processor where a GPU cannot be used, and says why."""
    if name == AUTOMATIC and os.environ.get("ACCELERATE_USE_CPU", "").lower() in ("1", "true"):
        return torch.device("cpu")
    if name != AUTOMATIC:
        if name.startswith("cuda") and (problem := _why_no_cuda()):
            raise InputError(f"The device {name!r} cannot be used: {problem}")
        return device_named(name)
    if torch.backends.mps.is_available():
        return torch.device("mps")
    if not (problem := _why_no_cuda()):
        return device_named("cuda")
    if shutil.which("nvidia-smi") or torch.cuda.device_count():
        notify(f"The processor is used, although this machine has an NVIDIA driver: {problem}")
    return torch.device("cpu")


def _why_no_cuda() -> str:
    """Empty where it works."""
    if torch.version.cuda is None and torch.version.hip is None:
        return f"torch {torch.__version__} was built without CUDA. {_OTHER_BUILD}"
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return "CUDA_VISIBLE_DEVICES hides every GPU."
    with warnings.catch_warnings(record=True) as complaints:  # torch tells of an old driver only in a warning
        warnings.simplefilter("always")
        try:
            if torch.cuda.is_available():
                torch.ones(1, device="cuda").add(1).item()  # a GPU that is too old fails only at its first kernel
                return ""
            cause = str(complaints[0].message) if complaints else "it finds no GPU"
        except RuntimeError as error:
            cause = str(error)
    first_sentence = cause.strip().splitlines()[0].partition(". ")[0]
    return f"torch {torch.__version__}, built for CUDA {torch.version.cuda}, says: {first_sentence}. {_OTHER_BUILD}"


def name_of(device: torch.device) -> str:
    detail = {"cpu": counted(torch.get_num_threads(), "thread"), "mps": "Apple's GPU"}.get(device.type)
    return detail or torch.cuda.get_device_name(device)


def _described(accelerator: Accelerator) -> str:
    device = accelerator.device
    processes = f" Processes: {accelerator.num_processes}." * (accelerator.num_processes > 1)
    return f"Device: {device} ({name_of(device)}). Precision: {PRECISIONS[accelerator.mixed_precision]}.{processes}"


def _is_one_of_several() -> bool:
    return "LOCAL_RANK" in os.environ


def workers_for_one_process() -> int:
    """torchrun gives each process one thread, but the others only wait while the first prepares the data."""
    if not _is_one_of_several():
        return torch.get_num_threads()
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _tune_processor() -> None:
    # A sharp softmax is full of denormal numbers, on which arithmetic is many times slower.
    torch.set_flush_denormal(True)
    if platform.libc_ver()[0] == "glibc":
        # By default every large tensor is mapped and zeroed anew by the kernel: a third of a step's time.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**30)
