"""Where a step of each training stage waits for a CUDA GPU, on the seeded stand-ins of `train gpu-check`."""

import warnings
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import torch
from torch.profiler import ProfilerActivity, profile

from benchmarks.timing import Rows
from train.gpu_check import stand_ins
from train.gpu_check.check import FULL, checked_recipes
from train.gpu_check.trials import Trial, seconds_of


def measure() -> Rows:
    if not torch.cuda.is_available():
        yield "A training step on a GPU", "not measured: there is no CUDA device", ""
        return
    with stand_ins.seeded_backbones():
        examples = stand_ins.examples_by_pictures(FULL.scenes)
        for name, recipe in checked_recipes(FULL).items():
            for stage, _, step in Trial(recipe, examples[recipe.pictures], "cuda", "bf16").trainings():
                step()
                share = _busy_seconds(step) / seconds_of(step, FULL.timed_steps)
                places = ", ".join(f"{count} at {line}" for line, count in _waits(step).items())
                yield f"{name}, {stage}: kernels' time ÷ a step", f"{share:.2f}. Waits: {places or 'none'}", ""


def _busy_seconds(step: Callable[[], object]) -> float:
    with profile(activities=[ProfilerActivity.CUDA]) as profiler:
        step()
        torch.cuda.synchronize()
    return float(sum(event.self_device_time_total for event in profiler.key_averages())) / 1e6


def _waits(step: Callable[[], object]) -> Counter[str]:
    """By the line that waited for the GPU."""
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        step()
        torch.cuda.set_sync_debug_mode("default")
    waits = (wait for wait in warned if "called a synchronizing" in str(wait.message))
    return Counter(f"{Path(wait.filename).name}:{wait.lineno}" for wait in waits)
