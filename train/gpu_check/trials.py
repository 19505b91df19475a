"""One recipe on one device in one precision: its steps' losses and times, its answers, and a stage that is resumed."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stderr, redirect_stdout, suppress
from dataclasses import replace
from io import StringIO
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from captioning.core.example import Example
from captioning.core.explanation import Explanation
from captioning.core.pictures import Picture, load_image
from captioning.models.backbones import GRID
from captioning.models.backbones.backbone import shared_backbone
from captioning.models.backbones.feature_cache import FeatureCache
from captioning.models.backbones.features import Encoded
from captioning.models.registry import captioner_of
from train.batches import Batches, Corpus
from train.devices import start_accelerator
from train.features import Features
from train.gpu_check.stand_ins import seeded_reduction, with_seeded_nouns
from train.loop import optimizer_of, run_stage, take_step
from train.objective import Objective
from train.recipe import Network, Recipe, Stage
from train.settings import with_settings

DTYPES = {"no": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}  # by the setting `precision`
_RESUMED_STEPS = 6
_LOSS_SCALE = 16.0  # in float16. Training starts far higher, and skips the steps that overflow


class Training(NamedTuple):
    stage: str
    objective: Objective
    step: Callable[[], dict[str, Tensor]]  # always on one batch: one of a new shape would first have its kernels chosen


class Stepped(NamedTuple):
    losses: dict[str, float]  # of the first step
    gradient: Tensor  # likewise, of all the weights
    seconds: float  # for a step


class _Stopped(Exception):
    """Stands in for a kill."""


def seconds_of(step: Callable[[], dict[str, Tensor]], steps: int) -> float:
    """Steps run back to back, as in training, so that the GPU may work on one while the next is queued."""
    start = time.perf_counter()
    *_, last = (step() for _ in range(steps))
    last["loss"].item()  # waits for the device
    return (time.perf_counter() - start) / steps


class Trial:
    def __init__(self, recipe: Recipe, examples: Sequence[Example], device: str, precision: str) -> None:
        """The first trial of a backbone caches its features, so that all of them train on the same numbers."""
        self.recipe = recipe
        self.examples = examples
        self.dtype = DTYPES[precision]
        with redirect_stdout(StringIO()):
            self.accelerator = start_accelerator(precision, device)
        self.device = self.accelerator.device
        self.reduction = seeded_reduction(recipe)
        cache = FeatureCache(recipe.data.backbone, self.reduction, self.device, exact=True)
        self.features = Features(cache, self.accelerator)
        with redirect_stderr(StringIO()):
            self.features.add(examples)
        if self.device.type == "cuda":
            self.features.hold_on_device(torch.cuda.mem_get_info(self.device)[0])

    def _untrained(self, recipe: Recipe) -> tuple[Network, Corpus]:
        network = recipe.build(self.examples, self.features.cache.shape[-1], None)
        return network, Corpus(self.examples, network.vocabulary, self.features, network.config.max_words)

    def trainings(self) -> Iterator[Training]:
        """Each stage starts from the seeded weights. There is no dropout, since every device draws its own."""
        dropouts = [f"{name}=0" for name in self.recipe.settings() if name.endswith("dropout")]
        recipe = with_settings(self.recipe, dropouts)
        for stage in recipe.stages():
            if stage.schedule.epochs:
                yield self._training(stage, *self._untrained(recipe))
                self.accelerator.free_memory()

    def _training(self, stage: Stage, network: Network, corpus: Corpus) -> Training:
        accelerator, schedule = self.accelerator, stage.schedule
        objective = stage.objective(network, corpus).to(self.device)
        batches = Batches(corpus, schedule, seed=0)
        model, optimizer = accelerator.prepare(objective.train(), optimizer_of(objective, schedule))
        if accelerator.scaler:
            accelerator.scaler.load_state_dict(torch.amp.GradScaler(init_scale=_LOSS_SCALE).state_dict())
        return Training(
            stage.name, objective, lambda: take_step(model, optimizer, batches(0), schedule.clip, accelerator)
        )

    def stepped(self, timed_steps: int) -> dict[str, Stepped]:
        """By stage. Without further steps to time, the time is the first one's."""
        stages = {}
        for stage, objective, step in self.trainings():
            start = time.perf_counter()
            losses = {term: value.item() for term, value in step().items()}
            seconds = time.perf_counter() - start
            gradients = [weights.grad.cpu().flatten() for weights in objective.parameters() if weights.grad is not None]
            stages[stage] = Stepped(
                losses, torch.cat(gradients), seconds_of(step, timed_steps) if timed_steps else seconds
            )
        return stages

    def seconds_to_encode(self, batch: int) -> float:
        """For one picture of a batch."""
        backbone = shared_backbone(self.recipe.data.backbone, self.device, self.dtype)
        pictures = [load_image(self.examples[0].pictures[0])] * batch
        backbone(pictures).cpu()
        start = time.perf_counter()
        backbone(pictures).cpu()
        return (time.perf_counter() - start) / batch

    def answers(self, captions: Sequence[str] = ()) -> list[Explanation]:
        """To a plain question and to a what-if, from the pixels on. With `captions`, it is made to say those."""
        network, _ = self._untrained(self.recipe)
        checkpoint = self.recipe.packed("seeded", network, self.reduction)
        model = captioner_of(with_seeded_nouns(checkpoint, self.recipe, self.examples), self.device, self._encode)
        blob = np.zeros((GRID, GRID))
        blob[4:8, 5:9] = 1
        what_if = {"changed": np.stack([0 * blob, blob])} if self.recipe.pictures == 2 else {"hidden": blob}
        pictures = self.examples[0].pictures
        if not captions:
            return [model.explain(*pictures), model.explain(*pictures, **what_if)]
        return [model.explain(*pictures, caption=captions[0]), model.explain(*pictures, caption=captions[1], **what_if)]

    def _encode(self, pictures: Sequence[Picture]) -> list[Encoded]:
        backbone = shared_backbone(self.recipe.data.backbone, self.device, self.dtype)
        features = backbone([picture.load() for picture in pictures])
        return [Encoded(rows) for rows in (self.reduction(features) if self.reduction else features)]

    def drift_of_resuming(self, folder: Path) -> float:
        """How far a stage that was stopped ends from one that was not, as a share of how far training moved it."""
        first = torch.nn.utils.parameters_to_vector(self._untrained(self.recipe)[0].parameters())
        whole = self._trained(folder / "whole", stop_at=None)
        with suppress(_Stopped):
            self._trained(folder / "stopped", stop_at=_RESUMED_STEPS)  # its last save is from halfway
        resumed = self._trained(folder / "stopped", stop_at=None)
        return ((resumed - whole).norm() / (whole - first).norm()).item()

    def _trained(self, folder: Path, stop_at: int | None) -> Tensor:
        def validate(_board: object, step: int) -> dict[str, float]:
            if step == stop_at:
                raise _Stopped
            return {}

        network, corpus = self._untrained(self.recipe)
        stage = next(stage for stage in self.recipe.stages() if stage.name == "entropy")
        epochs = _RESUMED_STEPS / Batches(corpus, stage.schedule, seed=0).per_epoch
        batches = Batches(corpus, replace(stage.schedule, epochs=epochs, validations=2), seed=0)
        objective = stage.objective(network, corpus).to(self.device)
        with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
            run_stage(stage.name, objective, batches, validate, folder, self.accelerator)
        return torch.cat([weights.detach().cpu().flatten() for weights in network.parameters()])
