"""What a stage keeps on disk, and how it is found again.

A stage is the same when its lineage is (the data, the stages before it and every setting that picks its weights), and
when its network and loss still behave as they did. Both are kept in its folder's `identity.json`.
"""

import hashlib
import json
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, safe_open
from torch import Tensor

from captioning.core.errors import InputError, cause_of
from captioning.core.storage import check_format, replacing
from train.batches import Batches, Corpus
from train.objective import Objective
from train.recipe import Recipe, Stage
from train.settings import Schedule

# ── Progress ──────────────────────────────────────────────────────────────────────────────────────────────────────────
# A stage's state is one file, replaced whole, from which a killed run goes on to the same weights.

PROGRESS_FORMAT = 1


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
    numbers = json.dumps({"format": PROGRESS_FORMAT, **{name: getattr(progress, name) for name in _NUMBERS}})
    content = safetensors.torch.save({name: t.cpu().contiguous() for name, t in tensors.items()}, {"progress": numbers})
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def load_progress(path: Path) -> Progress:
    if not path.is_file():
        return Progress()
    try:
        with safe_open(path, "pt") as file:
            numbers = json.loads(file.metadata()["progress"])
            check_format(numbers.pop("format"), PROGRESS_FORMAT, path)
            progress = Progress(**numbers)
            for key in file.keys():  # noqa: SIM118 (not a dict)
                part, name = key.split("/", 1)
                holder = progress.optimizer.setdefault(int(part), {}) if part.isdigit() else getattr(progress, part)
                holder[name] = file.get_tensor(key).clone()
    except (SafetensorError, KeyError, TypeError, json.JSONDecodeError) as error:
        raise InputError(f"{path}: the saved stage is damaged ({error}). Move it away to train it anew.") from error
    return progress


# ── The probe ─────────────────────────────────────────────────────────────────────────────────────────────────────────
# It is the objective's loss terms and gradient sizes on one made-up batch. An edit that changes the numbers changes
# the probe. A comment, a renaming or a new release of the same architecture does not.

Probe = dict[str, list[float]]

_GROUPS = 4
_VIEW_NOISE = 0.2  # by which the made-up pictures differ everywhere
_CHANGED_SHARE = 0.02  # of the cells, in which they differ wholly
# Other processors and thread counts round differently, and a gradient sums more roundings than a loss does.
_TOLERANCES = {"losses": 1e-4, "gradients": 2e-3}


def probe_of(objective: Objective, corpus: Corpus, schedule: Schedule) -> Probe:
    """Always on the processor in full precision. The objective is left there, with its weights as they were."""
    batch = Batches(corpus, replace(schedule, batch=_GROUPS), seed=0)(0)
    # Made up, since cached features differ in their last digits each time that they are made again.
    features = _made_up_features(*batch.features.shape)
    batch = replace(batch, features=features, pictures=batch.pictures.cpu(), targets=batch.targets.cpu())

    objective.cpu().train().zero_grad()
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        losses = [term.sum() for term in objective(batch).losses.values()]
        torch.stack(losses).sum().backward()
    gradients = [weights.grad.norm() for weights in objective.parameters() if weights.grad is not None]
    objective.zero_grad()
    # Sorted, so that the order of terms and layers does not count.
    return {"losses": sorted(map(torch.Tensor.item, losses)), "gradients": sorted(map(torch.Tensor.item, gradients))}


def is_same(first: Probe, second: Probe) -> bool:
    for part, tolerance in _TOLERANCES.items():
        if len(first[part]) != len(second[part]):
            return False
        # A value that is tiny beside the largest is mostly rounding.
        largest = max((abs(value) for value in first[part] if math.isfinite(value)), default=0)
        if not np.allclose(first[part], second[part], rtol=tolerance, atol=1e-6 * largest, equal_nan=True):
            return False
    return True


def _made_up_features(pictures: int, rows: int, channels: int) -> torch.Tensor:
    rng = np.random.default_rng(0)
    scene = rng.standard_normal((rows, channels), np.float32)
    own = rng.standard_normal((pictures, rows, channels), np.float32)
    is_changed = rng.random((pictures, rows, 1)) < _CHANGED_SHARE
    return torch.from_numpy(np.where(is_changed, own, scene + _VIEW_NOISE * own))


# ── Folders ───────────────────────────────────────────────────────────────────────────────────────────────────────────

IDENTITY_FORMAT = 1
_IDENTITY = "identity.json"
# Settings that release 0e1fc7a did not have.
_ADDED_SINCE = """absence relations grounded fade doubt cells boxes names fixed_map fixed_concepts no_change
    architecture open_nouns wariness""".split()


class Identity(BaseModel):
    format: int = IDENTITY_FORMAT
    lineage: str
    probe: Probe


class StageFolders:
    """Asked for one recipe's stages in order."""

    def __init__(
        self,
        root: Path,
        recipe: Recipe,
        origin: str,
        first_origin: str,
        say: Callable[[str], None],
        unlabelled_origin: str = "",
    ) -> None:
        """`origin` stands for the data and the starting weights; `first_origin` did so in release 0e1fc7a.

        `unlabelled_origin` is `origin` without the data's labelled things, which earlier releases read only for COCO.
        """
        self._unlabelled_origin = unlabelled_origin
        self._root = root
        self._recipe = recipe
        self._before = origin
        self._first_lineage = first_origin  # empty once a stage is not one of that release's
        self._say = say

    def folder_of(self, stage: Stage, probe: Probe) -> Path:
        identity = Identity(lineage=self._lineage(stage, self._before), probe=probe)
        folder = self._of_the_first_release(stage, identity) or self._own_folder(stage, identity)
        self._before = folder.name
        return folder

    def _lineage(self, stage: Stage, before: str) -> str:
        recipe = self._recipe
        own = [recipe.seed + stage.seed_offset, recipe.precision, asdict(stage.schedule), stage.settings]
        return _digest(json.dumps([before, stage.name, own], sort_keys=True))

    def _own_folder(self, stage: Stage, identity: Identity) -> Path:
        first = self._named(stage, identity.lineage)
        unlabelled = self._named(stage, self._lineage(stage, self._unlabelled_origin))
        if unlabelled.exists() and not first.exists():
            self._say(
                f"{stage.name}: {unlabelled.name} was trained without the instances beside the captions, "
                "so it trains anew. That folder is kept. To go on with it, move the instances file away."
            )
        for attempt in count(1):
            folder = first if attempt == 1 else first.with_name(f"{first.name}-{attempt}")
            if attempt > 1 and not folder.exists():
                self._say(f"{stage.name}: the network or the loss has changed since {first.name}, so it trains anew.")
            if _claim(folder, identity):
                break
        return folder

    def _of_the_first_release(self, stage: Stage, identity: Identity) -> Path | None:
        """Its folders have no identity. The first run that finds one by its old name takes it over."""
        if self._first_lineage and "architecture" not in stage.settings:  # those that name one are all newer
            settings = _first_settings(stage.name, self._recipe.settings())
            self._first_lineage = _digest(repr((self._first_lineage, settings)))
            folder = self._named(stage, self._first_lineage)
            if folder.is_dir() and _claim(folder, identity):
                return folder
        self._first_lineage = ""
        return None

    def _named(self, stage: Stage, lineage: str) -> Path:
        return self._root / f"{self._recipe.model}-{stage.name}-{lineage[:10]}"


def _claim(folder: Path, identity: Identity) -> bool:
    """Whether the folder is this stage's. One that is nobody's becomes so."""
    file = folder / _IDENTITY
    if not file.exists():
        with replacing(file) as scratch:
            scratch.write_text(json.dumps(identity.model_dump()), encoding="utf-8")
        return True
    try:
        fields = json.loads(file.read_bytes())
        check_format(fields["format"], IDENTITY_FORMAT, file)
        stored = Identity.model_validate(fields)
    except (json.JSONDecodeError, ValidationError, KeyError, TypeError) as error:
        raise InputError(f"{file}: damaged ({cause_of(error)}). Move its folder away to train it anew.") from error
    return stored.lineage == identity.lineage and is_same(stored.probe, identity.probe)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _first_settings(stage: str, settings: dict[str, Any]) -> object:
    """What release 0e1fc7a named a stage by. It must stay as it is, so a setting added since must be left out."""
    if stage == "detector":
        schedule = {name.partition(".")[2]: value for name, value in settings.items() if name.startswith("detector.")}
        return settings["seed"], settings["theme.themes"], schedule

    sections = "model seed change change_loss theme theme_loss detector entropy".split()  # in that release's order
    unread = ["hedge", "final_tie_strength", "caution", *_ADDED_SINCE]
    if stage == "entropy":
        unread.append("distractor_weight")
    else:
        sections.append("balance")
    if stage in ("entropy", "balance"):
        unread += ["raf", "gamma", "c", "samples", "temperature", "baseline", "anchor"]
    else:
        sections += ["reinforce", "reinforce_seed"]
    return {
        name: value
        for section in sections
        for name, value in settings.items()
        if name.partition(".")[0] == section and name.rpartition(".")[2] not in unread
    }
