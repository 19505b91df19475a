"""Holds each shipped recipe's trials on a device to its trial on the processor, and reports as it goes."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np
import torch

from captioning.core.devices import has_fast_bfloat16
from captioning.core.errors import InputError
from captioning.core.example import Example
from captioning.core.explanation import Explanation
from train import presets
from train.devices import AUTOMATIC, PRECISIONS, choose_device, name_of
from train.gpu_check import stand_ins
from train.gpu_check.trials import Stepped, Trial
from train.recipe import Recipe
from train.settings import Schedule, with_settings

# By precision. Even in float32, a GPU's convolutions and LSTMs keep only ten bits of each factor.
TOLERANCES = {
    "losses": {"no": 0.002, "bf16": 0.02, "fp16": 0.005},
    "gradient": {"no": 0.05, "bf16": 0.12, "fp16": 0.05},
    "answers": {"no": 0.03, "bf16": 0.15, "fp16": 0.05},
    "weights": {"no": 0.1, "bf16": 0.1, "fp16": 0.1},  # after resuming. A GPU adds in no fixed order
}
# These follow from which words were drawn, and the least rounding can draw another. They need only be finite.
_DRAWN_LOSSES = {"raf", "reward"}
_DRAWN = {*_DRAWN_LOSSES, "loss", "flipped", "improved", "sampled CIDEr"}

# How much `train run all` has to do, by `data.source`: the groups that it trains on, and the pictures of each.
_PHOTOS = {"flickr8k": 6000, "more-photos": 10_917}
_PICTURES_OF_A_GROUP = {"scenes": 7, "photo-pairs": 7}


@dataclass(frozen=True)
class Size:
    scenes: int  # they give seven photos each
    timed_steps: int
    encoded_at_once: int  # 0 times no backbone
    limits: dict[str, int]  # on the settings whose names end so


FULL = Size(scenes=5, timed_steps=5, encoded_at_once=32, limits={})
SMALL = Size(scenes=1, timed_steps=0, encoded_at_once=0, limits={"batch": 2, "max_words": 4})


@dataclass
class Report:
    failures: list[str] = field(default_factory=list)
    projected_seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))  # by precision

    def row(self, what: str, precision: str, differences: dict[str, float], remark: str = "") -> None:
        """`differences` are by the keys of TOLERANCES."""
        passes = bool(differences) and all(value <= TOLERANCES[key][precision] for key, value in differences.items())
        if not passes:
            self.failures.append(f"{what}, {PRECISIONS[precision]}")
        listed = ", ".join(f"{key} {value:.2%}" for key, value in differences.items())
        print(
            f"| {what} | {PRECISIONS[precision]} | {listed} | {'ok' if passes else 'FAILED'} | {remark} |", flush=True
        )

    @contextmanager
    def going_on(self, what: str, precision: str) -> Iterator[None]:
        """A kernel that raises must not hide what the others do."""
        try:
            yield
        except RuntimeError as error:
            self.row(what, precision, {}, str(error).splitlines()[0])


def gpu_check(device_name: str, size: Size = FULL) -> bool:
    """Whether all is well."""
    start = time.monotonic()
    device = choose_device(device_name)
    if device.type == "cpu" and device_name == AUTOMATIC:
        raise InputError("There is no GPU to check. To try the check on the processor, add --device cpu.")
    precisions = _precisions_of(device)
    print(f"Device: {device} ({name_of(device)}). torch {torch.__version__}.")
    print(f"Precisions that it has: {', '.join(PRECISIONS[precision] for precision in precisions)}.\n")
    print("| What | Precision | Difference from the processor | Result | Time |\n| --- | --- | --- | --- | --- |")

    report = Report()
    with stand_ins.seeded_backbones() as scratch:
        examples = stand_ins.examples_by_pictures(size.scenes)
        recipes = checked_recipes(size)
        for name, recipe in recipes.items():
            check_recipe(name, recipe, examples[recipe.pictures], str(device), precisions, size, report)
        name, recipe = next(iter(recipes.items()))
        for precision in precisions:
            with report.going_on(f"{name}, resumed", precision):
                trial = Trial(recipe, examples[recipe.pictures], str(device), precision)
                drift = trial.drift_of_resuming(scratch / precision)
                report.row(f"{name}, resumed", precision, {"weights": drift})

    if size == FULL:
        times = (f"{seconds / 60:.0f} in {PRECISIONS[key]}" for key, seconds in report.projected_seconds.items())
        print(f"\nProjected minutes of `train run all` on this device: {', '.join(times)}.")
        print("That is its features and its steps. Making the pairs, validating and scoring come on top.")
    passed = "It all ran, but no GPU was checked." if device.type == "cpu" else "Everything agrees with the processor."
    outcome = f"Failed: {'; '.join(report.failures)}." if report.failures else passed
    print(f"\n{outcome} The check took {time.monotonic() - start:.0f} seconds.")
    return not report.failures


def _precisions_of(device: torch.device) -> list[str]:
    return ["no", *["bf16"] * has_fast_bfloat16(device), *["fp16"] * (device.type == "cuda")]


def checked_recipes(size: Size) -> dict[str, Recipe]:
    """Those that `train run all` trains, without any that is only the first stages of another."""
    first_parts = [presets.GROWN_FROM[name] for name in presets.SHIPPED if name in presets.GROWN_FROM]
    recipes = {name: presets.preset(name) for name in (*presets.SHIPPED, *first_parts)}
    unreinforced = [replace(recipe, reinforce=Schedule()) for recipe in recipes.values() if recipe.reinforce.epochs]
    checked = {}
    for name, recipe in recipes.items():
        if recipe not in unreinforced:
            limited = [
                f"{key}={limit}" for end, limit in size.limits.items() for key in recipe.settings() if key.endswith(end)
            ]
            checked[name] = with_settings(stand_ins.on_seeded_backbone(recipe), limited)
    return checked


def check_recipe(
    name: str,
    recipe: Recipe,
    examples: Sequence[Example],
    device: str,
    precisions: Sequence[str],
    size: Size,
    report: Report,
) -> None:
    with report.going_on(f"{name}, features", "no"):
        Trial(recipe, examples, device, "no")  # the device caches them, as it is the faster
    on_the_processor = Trial(recipe, examples, "cpu", "no")
    true_steps = on_the_processor.stepped(timed_steps=0)
    true_answers = on_the_processor.answers()

    for precision in precisions:
        with report.going_on(f"{name}, training", precision):
            for stage, stepped in Trial(recipe, examples, device, precision).stepped(size.timed_steps).items():
                true = true_steps[stage]
                remark = f"{1000 * stepped.seconds:.0f} ms a step (the processor's first: {1000 * true.seconds:.0f} ms)"
                report.row(f"{name}, {stage}", precision, steps_differ_by(stepped, true), remark)
                report.projected_seconds[precision] += stepped.seconds * _steps_in_full(recipe, stage)

        with report.going_on(f"{name}, answers", precision):
            trial = Trial(recipe, examples, device, precision)
            trial.answers()  # its own may part from the processor's at any near tie, so they only have to be found
            answers = trial.answers([answer.caption for answer in true_answers])
            difference = float(np.max(list(map(answers_differ_by, answers, true_answers))))
            encoding = trial.seconds_to_encode(size.encoded_at_once) if size.encoded_at_once else 0
            remark = f"{1000 * encoding:.1f} ms to encode a picture" if encoding else ""
            report.row(f"{name}, answers", precision, {"answers": difference}, remark)
            pictures = _groups_in_full(recipe) * _PICTURES_OF_A_GROUP.get(recipe.data.source, 1)
            report.projected_seconds[precision] += encoding * pictures


def steps_differ_by(found: Stepped, true: Stepped) -> dict[str, float]:
    """The largest difference in a term, as a share of all the terms; and the gradients', as a share of the true one."""
    steady = [term for term in true.losses if term not in _DRAWN]
    largest = max(abs(found.losses[term] - true.losses[term]) for term in steady)
    is_finite = all(map(math.isfinite, found.losses.values())) and found.gradient.isfinite().all()
    differences = {"losses": largest / sum(abs(true.losses[term]) for term in steady) if is_finite else math.nan}
    if _DRAWN_LOSSES.isdisjoint(true.losses):
        differences["gradient"] = ((found.gradient - true.gradient).norm() / true.gradient.norm()).item()
    return differences


def answers_differ_by(found: Explanation, true: Explanation) -> float:
    """The larger of two: the words' mean difference in log probability, and the maps' as a share of their mean."""
    assert found.probabilities is not None and true.probabilities is not None
    tiny = np.finfo(np.float32).tiny
    of_words = np.abs(np.log(found.probabilities + tiny) - np.log(true.probabilities + tiny)).mean()
    own_map, true_map = (next(iter(answer.maps.values())).values for answer in (found, true))
    return float(np.maximum(of_words, np.abs(own_map - true_map).mean() / true_map.mean()))


def _groups_in_full(recipe: Recipe) -> int:
    return _PHOTOS.get(recipe.data.source, recipe.data.scenes + recipe.data.redrawn)


def _steps_in_full(recipe: Recipe, stage_name: str) -> float:
    schedule = next(stage.schedule for stage in recipe.stages() if stage.name == stage_name)
    return schedule.epochs * _groups_in_full(recipe) / schedule.batch
