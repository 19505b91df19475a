"""A stage's state in one file, replaced whole, from which a killed run goes on to the same weights."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from captioning.core.errors import InputError
from captioning.core.storage import check_format, replacing

FORMAT = 1


@dataclass
class Progress:
    step: int = 0
    seconds: float = 0.0
    best_score: float | None = None
    best: dict[str, Tensor] = field(default_factory=dict)
    weights: dict[str, Tensor] = field(default_factory=dict)
    optimizer: dict[int, dict[str, Tensor]] = field(default_factory=dict)
    scaler: dict[str, Any] = field(default_factory=dict)  # of float16 training
    history: list[dict[str, float]] = field(default_factory=list)  # a row for each validation


_NUMBERS = ("step", "seconds", "best_score", "scaler", "history")


def snapshot(module: torch.nn.Module) -> dict[str, Tensor]:
    return {name: tensor.detach().cpu().clone() for name, tensor in module.state_dict().items()}


def save_progress(progress: Progress, path: Path) -> None:
    tensors = {f"{part}/{name}": t for part in ("best", "weights") for name, t in getattr(progress, part).items()}
    tensors |= {f"{n}/{name}": t for n, state in progress.optimizer.items() for name, t in state.items()}
    numbers = json.dumps({"format": FORMAT, **{name: getattr(progress, name) for name in _NUMBERS}})
    content = safetensors.torch.save({name: t.cpu().contiguous() for name, t in tensors.items()}, {"progress": numbers})
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def load_progress(path: Path) -> Progress:
    if not path.is_file():
        return Progress()
    try:
        with safe_open(path, "pt") as file:
            numbers = json.loads(file.metadata()["progress"])
            check_format(numbers.pop("format"), FORMAT, path)
            progress = Progress(**numbers)
            for key in file.keys():  # noqa: SIM118 (not a dict)
                part, name = key.split("/", 1)
                holder = progress.optimizer.setdefault(int(part), {}) if part.isdigit() else getattr(progress, part)
                holder[name] = file.get_tensor(key).clone()
    except (SafetensorError, KeyError, TypeError, json.JSONDecodeError) as error:
        raise InputError(f"{path}: the saved stage is damaged ({error}). Move it away to train it anew.") from error
    return progress
