"""A recipe from data to checkpoint: check, features, every stage, scores, record."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch

from captioning.analysis.evaluation import evaluate
from captioning.analysis.models import Model, model_of
from captioning.backbones.feature_cache import FeatureCache
from captioning.backbones.features import Reduction
from captioning.backbones.networks import backbone_spec
from captioning.core.checkpoints import Checkpoint, save_checkpoint
from captioning.core.errors import InputError
from captioning.models.mvam.network import ChangeNetwork
from captioning.models.neural import reduction_of
from captioning.scoring.metrics import DEFAULT_METRICS, Scores
from train.batches import Batches, Corpus
from train.devices import start_accelerator
from train.features import Features
from train.loop import run_stage
from train.networks import build_network, packed
from train.objectives.base import Objective
from train.objectives.change_cross_entropy import BalancedEntropy, ChangeEntropy
from train.objectives.detection import Detection
from train.objectives.raf import Raf
from train.objectives.self_critical import SelfCritical
from train.objectives.theme_cross_entropy import ThemeEntropy
from train.out_of_distribution import fit_guard
from train.reduction import fit_reduction
from train.settings import Recipe, Schedule
from train.sources import gather
from train.validation import validate

# A stage is not trained again for a setting that only matters after it: in balancing, reinforcement or decoding.
_LATER_SETTINGS = (
    ("balance", ("distractor_weight",)),
    ("reinforce", ("raf", "gamma", "c", "samples", "temperature", "baseline", "anchor")),
    ("", ("hedge", "final_tie_strength", "caution")),
)


class Workshop:
    """A recipe's data, read and cached once. Recipes with the same `data` can all be trained in it."""

    def __init__(self, recipe: Recipe, paths: Sequence[Path], out: Path, start: Checkpoint | None = None) -> None:
        self.out, self.start = out, start
        self.accelerator = accelerator = start_accelerator(recipe.precision)
        with accelerator.local_main_process_first():  # the others then find the scenes and the PCA in the cache
            self.splits = gather(recipe, paths, accelerator.print)
            self.reduction = reduction_of(start) if start else self._fit_reduction(recipe)
        self.features = Features(FeatureCache(recipe.data.backbone, self.reduction, accelerator.device), accelerator)
        self.features.add([*self.splits.train, *self.splits.val])
        if accelerator.device.type == "cuda":
            self.features.hold_on_device(torch.cuda.mem_get_info(accelerator.device)[0])

    def _fit_reduction(self, recipe: Recipe) -> Reduction | None:
        data = recipe.data
        if not 0 < data.reduced < backbone_spec(data.backbone).channels:
            return None
        firsts: dict[str, Path] = {}
        for example in self.splits.train:
            firsts.setdefault(example.group or example.id, example.pictures[0])
        return fit_reduction(data.backbone, data.reduced, list(firsts.values()), self.accelerator.device)

    def train(self, name: str, recipe: Recipe) -> Checkpoint:
        """Each stage lives in a folder named by all that led to it, so finished stages are found and not run again."""
        accelerator = self.accelerator
        network = build_network(recipe, self.splits.train, self.features.cache.channels, self.start)
        corpus = Corpus(self.splits.train, network.vocabulary, self.features, network.config.max_words)
        if len(corpus.groups) < accelerator.num_processes:
            raise InputError("There are fewer training examples than processes.")
        network.to(accelerator.device)
        stages: list[tuple[str, Schedule, Any]]
        if isinstance(network, ChangeNetwork):
            weights: Any = recipe.change_loss
            stages = [
                ("entropy", recipe.entropy, ChangeEntropy),
                ("balance", recipe.balance, BalancedEntropy),
                ("raf", recipe.reinforce, Raf),
            ]
        else:
            weights = recipe.theme_loss
            stages = [
                ("detector", recipe.detector, Detection),
                ("entropy", recipe.entropy, ThemeEntropy),
                ("self-critical", recipe.reinforce, SelfCritical),
            ]

        def check(board: Any, step: int) -> dict[str, float]:
            return validate(self.model(packed(name, recipe, network, self.reduction)), self.splits.val, board, step)

        lineage, history = self._origin(corpus), {}
        for stage, schedule, kind in stages:
            if not schedule.epochs:
                continue
            lineage = hashlib.sha256(repr((lineage, _settings_of(stage, recipe))).encode()).hexdigest()
            seed = recipe.seed + recipe.reinforce_seed * (schedule is recipe.reinforce)
            torch.manual_seed(seed)
            objective: Objective = kind(network, corpus, weights).to(accelerator.device)
            batches = Batches(corpus, schedule, seed, accelerator.process_index, accelerator.num_processes)
            folder = self.out / "stages" / f"{recipe.model}-{stage}-{lineage[:10]}"
            progress = run_stage(stage, objective, batches, None if kind is Detection else check, folder, accelerator)
            history[stage] = {"steps": progress.step, "seconds": round(progress.seconds), "log": progress.history}

        checkpoint = packed(name, recipe, network, self.reduction)
        record = replace(
            checkpoint.record,
            data=[*(self.start.record.data if self.start else ()), *self.splits.description],
            supervision="captions and true boxes" if recipe.model == "mvam" and weights.masks else "captions only",
            seed=recipe.seed,
            training={"settings": recipe.settings(), "from": self.start and self.start.name, "stages": history},
        )
        return replace(checkpoint, record=record)

    def _origin(self, corpus: Corpus) -> str:
        digest = hashlib.sha256((corpus.fingerprint() + self.features.cache.folder.name).encode())
        digest.update(repr([example.id for example in self.splits.val]).encode())
        for tensor in self.start.tensors.values() if self.start else ():
            digest.update(tensor.numpy().tobytes())
        return digest.hexdigest()

    def model(self, checkpoint: Checkpoint) -> Model:
        return model_of(checkpoint, self.accelerator.device, self.features.encode)

    def score(self, checkpoint: Checkpoint, split: str, metrics: Collection[str] = DEFAULT_METRICS) -> Scores:
        examples = self.splits.val if split == "val" else self.splits.tests[split]()
        self.features.add(examples, together=False)
        return evaluate(self.model(checkpoint), examples, metrics=metrics, progress=True)[0]

    def publish(self, checkpoint: Checkpoint, command: str, *, test: bool) -> None:
        """Saved before it is scored too, so that a failure in scoring loses nothing."""
        if self.accelerator.is_main_process:
            folder, record = self.out / checkpoint.name, replace(checkpoint.record, command=command)
            splits, photo_pairs = self.splits, record.training["settings"]["data.source"] == "photo-pairs"
            guard = fit_guard(self.model(checkpoint), splits.train, splits.val, self.features, photo_pairs=photo_pairs)
            checkpoint = replace(checkpoint, tensors=checkpoint.tensors | guard)
            save_checkpoint(replace(checkpoint, record=record), folder)
            results = {}
            for split in ["val", *(self.splits.tests if test else ())]:
                scores = self.score(checkpoint, split)
                scores.values = {measure: round(value, 2) for measure, value in scores.values.items()}
                print(f"\n{checkpoint.name} on {split}", *scores.lines(), sep="\n")
                results[split] = scores.to_dict()
            save_checkpoint(replace(checkpoint, record=replace(record, scores=results)), folder)
            print(f"\nSaved in {folder}. To see it in the app: python app.py --checkpoint {folder}")
        self.accelerator.wait_for_everyone()


def _settings_of(stage: str, recipe: Recipe) -> object:
    if stage == "detector":
        return recipe.seed, recipe.theme.themes, asdict(recipe.detector)
    later = _LATER_SETTINGS[{"entropy": 0, "balance": 1}.get(stage, 2) :]
    sections = ("data.", "precision", *(section for section, _ in later if section))
    keys = [key for _, names in later for key in names]
    settings = recipe.settings().items()
    return {
        name: value for name, value in settings if not name.startswith(sections) and name.rpartition(".")[2] not in keys
    }
