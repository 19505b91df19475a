"""A step of every training stage on a CUDA GPU, against the same step on the processor. It downloads nothing.

Each architecture has its preset's sizes and batches, on a few scenes and the random backbone.
"""

import sys
import tempfile
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import NamedTuple

import torch
from torch.profiler import ProfilerActivity, profile

from benchmarks.timing import Rows
from train.batches import Batches
from train.loop import optimizer_of, take_step
from train.presets import preset
from train.settings import Options, with_settings
from train.trainer import Trainer

_PRESETS = ("tiny-mvam", "tiny-wwt", "mvam-relations", "mvam-things", "wwt-grounded")
_DATA = ("source=scenes", "mixed=false", "scenes=24", "held_out=1", "backbone=random", "min_count=1")
_WARM_UP_STEPS, _TIMED_STEPS = 4, 10

Step = Callable[[int], object]


class _Timed(NamedTuple):
    milliseconds: float
    busy_milliseconds: float  # for which a kernel ran
    waits: Counter[str]  # by the line that waited for the GPU


def measure() -> Rows:
    if not torch.cuda.is_available():
        yield "A training step on a GPU", "not measured: there is no CUDA device", ""
        return
    for name in _PRESETS:
        with redirect_stdout(sys.stderr):
            on_cpu = {stage: _milliseconds(step) for stage, step in _steps(name, "cpu", "no")}
            in_bf16 = {stage: _profiled(step) for stage, step in _steps(name, "cuda", "bf16")}
            in_fp16 = {stage: _milliseconds(step) for stage, step in _steps(name, "cuda", "fp16")}
        for stage, timed in in_bf16.items():
            cpu, bf16, fp16 = on_cpu[stage], timed.milliseconds, in_fp16[stage]
            places = ", ".join(f"{count} at {line}" for line, count in timed.waits.items())
            yield (
                f"A step of {name}, {stage}: processor ÷ GPU in bf16",
                f"{cpu / bf16:.1f} ({cpu:.1f} ms ÷ {bf16:.1f} ms; fp16 {fp16:.1f} ms). "
                f"Kernels ran for {timed.busy_milliseconds:.1f} ms. Waits for the GPU: {places or 'none'}",
                "",
            )


def _steps(name: str, device: str, precision: str) -> Iterator[tuple[str, Step]]:
    recipe = with_settings(preset(name), [f"precision={precision}", *(f"data.{setting}" for setting in _DATA)])
    with tempfile.TemporaryDirectory() as scratch:
        trainer = Trainer(recipe, [], Path(scratch), options=Options(device))
    accelerator = trainer.accelerator
    network, corpus = trainer.prepare(recipe)

    def step_of(objective: torch.nn.Module, optimizer: torch.optim.Optimizer, batches: Batches) -> Step:
        model, optimizer = accelerator.prepare(objective.train(), optimizer)
        return lambda number: take_step(model, optimizer, batches(number), batches.schedule.clip, accelerator)

    for stage in recipe.stages():
        if stage.schedule.epochs:
            objective = stage.objective(network, corpus).to(accelerator.device)
            batches = Batches(corpus, stage.schedule, recipe.seed)
            yield stage.name, step_of(objective, optimizer_of(objective, stage.schedule), batches)


def _milliseconds(step: Step) -> float:
    """Steps run back to back, as in training, so that the GPU may work on one while the next is queued."""
    for number in range(_WARM_UP_STEPS):
        step(number)
    torch.cuda.synchronize()
    start = time.perf_counter()
    for number in range(_TIMED_STEPS):
        step(number % _WARM_UP_STEPS)  # a batch of a new shape would first have its kernels chosen
    torch.cuda.synchronize()
    return 1000 * (time.perf_counter() - start) / _TIMED_STEPS


def _profiled(step: Step) -> _Timed:
    milliseconds = _milliseconds(step)
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        step(0)
        torch.cuda.set_sync_debug_mode("default")
    waits = (wait for wait in warned if "called a synchronizing" in str(wait.message))
    with profile(activities=[ProfilerActivity.CUDA]) as profiler:
        step(0)
        torch.cuda.synchronize()
    busy = sum(event.self_device_time_total for event in profiler.key_averages()) / 1000
    return _Timed(milliseconds, busy, Counter(f"{Path(wait.filename).name}:{wait.lineno}" for wait in waits))
