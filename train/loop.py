"""The one training loop, for every stage, device and number of processes."""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from pathlib import Path

import torch
from accelerate import Accelerator
from accelerate.utils import broadcast_object_list
from torch import Tensor, nn
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from captioning.core.errors import InputError
from train.batches import Batch, Batches
from train.objective import Objective
from train.settings import Schedule
from train.stages import Progress, load_progress, save_progress, snapshot

SECONDS_BETWEEN_SAVES = 60
_STEPS_BETWEEN_LOGS = 20
_STEPS_IN_A_MEAN = 100
# (board, step) → scores. The first is the one by which the best weights are chosen.
Validate = Callable[[SummaryWriter, int], dict[str, float]]


def learning_rate(schedule: Schedule, step: int, steps: int) -> float:
    if not schedule.cosine:
        return schedule.learning_rate
    warm_up = min(1.0, (step + 1) / min(100, max(1, steps / 10)))
    return schedule.learning_rate * warm_up * (0.01 + 0.99 * (1 + math.cos(math.pi * step / steps)) / 2)


def backward(objective: nn.Module, batch: Batch, accelerator: Accelerator) -> dict[str, Tensor]:
    """Leaves the gradient of the whole step's mean loss on the weights. Returns each term's mean, the total first."""
    losses, watched = objective(batch)
    means = {name: values.sum() * batch.share for name, values in (losses | watched).items()}
    total = torch.stack([means[name] for name in losses]).sum()
    accelerator.backward(total)
    values = accelerator.reduce(torch.stack([total, *means.values()]).detach(), "mean")
    return dict(zip(["loss", *means], values, strict=True))


def take_step(
    model: nn.Module, optimizer: torch.optim.Optimizer, batch: Batch, clip: float, accelerator: Accelerator
) -> dict[str, Tensor]:
    """The terms stay on the device: reading one would keep the next step from being queued."""
    optimizer.zero_grad()
    terms = backward(model, batch, accelerator)
    accelerator.clip_grad_norm_(model.parameters(), clip or math.inf)
    optimizer.step()
    return terms


def run_stage(
    name: str, objective: Objective, batches: Batches, validate: Validate | None, folder: Path, accelerator: Accelerator
) -> Progress:
    """Trains, or goes on from `folder`, and leaves the objective with its best validated weights (or its last)."""
    is_main, file = accelerator.is_main_process, folder / "progress.safetensors"
    progress = broadcast_object_list([load_progress(file) if is_main else None])[0]
    if progress.step < batches.steps:
        objective.load_state_dict(progress.weights or objective.state_dict())
        with _tensorboard(folder, first_step=progress.step + 1) if is_main else nullcontext() as board:
            _train(name, objective, batches, validate, progress, file, board, accelerator)
        progress = broadcast_object_list([progress])[0]
    objective.load_state_dict(progress.best)
    assert isinstance(progress, Progress)
    return progress


def _train(
    name: str,
    objective: Objective,
    batches: Batches,
    validate: Validate | None,
    progress: Progress,
    file: Path,
    board: SummaryWriter | None,
    accelerator: Accelerator,
) -> None:
    schedule, steps, is_main = batches.schedule, batches.steps, accelerator.is_main_process
    model, optimizer = accelerator.prepare(objective.train(), optimizer_of(objective, schedule))
    optimizer.load_state_dict({**optimizer.state_dict(), "state": progress.optimizer})
    if accelerator.scaler:  # a new stage starts afresh, or it would matter whether the last one ran in this process
        accelerator.scaler.load_state_dict(progress.scaler or torch.amp.GradScaler().state_dict())
    validations = {math.ceil(steps * (n + 1) / schedule.validations) for n in range(schedule.validations)}
    bar = tqdm(desc=name, total=steps, initial=progress.step, unit="step", disable=not is_main, mininterval=1)
    recent: dict[str, list[float]] = defaultdict(list)
    unread: list[dict[str, Tensor]] = []
    saved_at = time.monotonic()
    try:
        for step, batch in _prefetched(batches, progress.step):
            # Seeded anew at each step, so that dropout does not depend on where a run was interrupted.
            torch.manual_seed(hash((batches.seed, step, accelerator.process_index)) % 2**31)
            for group in optimizer.param_groups:
                group["lr"] = learning_rate(schedule, step, steps)
            unread.append(take_step(model, optimizer, batch, schedule.clip, accelerator))
            progress.step = done = step + 1
            bar.update()
            is_save_due = done in validations or (is_main and time.monotonic() - saved_at > SECONDS_BETWEEN_SAVES)
            if not (is_save_due or done % _STEPS_BETWEEN_LOGS == 0):
                continue
            for term, values in _read(unread, name, done).items():
                recent[term] = (recent[term] + values)[-_STEPS_IN_A_MEAN:]
            unread = []
            if board is None:
                continue
            means = {term: sum(values) / len(values) for term, values in recent.items()}
            bar.set_postfix(loss=f"{means['loss']:.3f}", refresh=False)
            for term, mean in means.items():
                board.add_scalar(f"train/{term}", mean, done)
            if done in validations:
                scores = validate(board, done) if validate else {}
                _keep_if_best(progress, objective, scores)
                progress.history.append({"step": done, **means, **scores})
                for measure, score in scores.items():
                    board.add_scalar(f"val/{measure}", score, done)
                bar.write(f"{name}, step {done}: {_progress_line(means, scores)}")
            if is_save_due:
                finished = done == steps  # then only the best weights are worth their room
                progress.weights = {} if finished else snapshot(objective)
                progress.optimizer = {} if finished else optimizer.state_dict()["state"]
                progress.scaler = accelerator.scaler.state_dict() if accelerator.scaler else {}
                progress.seconds += time.monotonic() - saved_at
                save_progress(progress, file)
                saved_at = time.monotonic()
    finally:
        bar.close()
        accelerator.free_memory()


@contextmanager
def _tensorboard(folder: Path, first_step: int) -> Iterator[SummaryWriter]:
    """On a full disk, the writer's thread would print a traceback. The writer's next call raises that error too."""
    usual = threading.excepthook
    threading.excepthook = lambda failed: None if isinstance(failed.exc_value, OSError) else usual(failed)
    try:
        with SummaryWriter(folder, purge_step=first_step) as board:  # the purge hides a killed run's later steps
            yield board
    except OSError as error:
        if error.errno and not error.filename:
            raise OSError(error.errno, error.strerror, str(folder)) from error
        raise
    finally:
        threading.excepthook = usual


def _progress_line(terms: dict[str, float], scores: dict[str, float]) -> str:
    def listed(values: dict[str, float]) -> str:
        return ", ".join(f"{name} {value:.3g}" for name, value in values.items())

    return f"{listed(terms)}. Greedy captions of the validation data: {listed(scores)}" if scores else listed(terms)


def _read(steps: list[dict[str, Tensor]], stage: str, last_step: int) -> dict[str, list[float]]:
    """Each term's values in these steps. Raises if a loss is not finite."""
    rows = torch.stack([torch.stack(list(terms.values())) for terms in steps]).tolist()
    for step, row in enumerate(rows, last_step - len(rows) + 1):
        terms = dict(zip(steps[0], row, strict=True))
        if not math.isfinite(terms["loss"]):
            spoilt = ", ".join(term for term, value in terms.items() if not math.isfinite(value))
            raise InputError(
                f"{stage}, step {step}: not a finite number: {spoilt}. Nothing from this step on was saved. "
                "Try a lower learning rate, or --set precision=no."
            )
    return {term: [row[column] for row in rows] for column, term in enumerate(steps[0])}


def optimizer_of(objective: Objective, schedule: Schedule) -> torch.optim.Optimizer:
    trained = [parameter for parameter in objective.parameters() if parameter.requires_grad]
    groups = [
        {"params": [p for p in trained if p.ndim > 1], "weight_decay": schedule.weight_decay},
        {"params": [p for p in trained if p.ndim <= 1], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(groups, schedule.learning_rate, betas=(0.9, 0.99), fused=True)


def _keep_if_best(progress: Progress, objective: Objective, scores: dict[str, float]) -> None:
    score = next(iter(scores.values()), 0.0)
    if progress.best_score is None or score >= progress.best_score:
        progress.best_score, progress.best = score, snapshot(objective)


def _prefetched(batches: Batches, start: int) -> Iterator[tuple[int, Batch]]:
    """Reads the next batch from disk while the device works on this one."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(batches.fetch, start)
        for step in range(start, batches.steps):
            fetched, coming = coming.result(), reader.submit(batches.fetch, step + 1)
            yield step, fetched()
