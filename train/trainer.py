"""A recipe from data to checkpoint: check, features, every stage, scores, metadata."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from accelerate.utils import broadcast_object_list
from PIL import Image
from torch.utils.tensorboard import SummaryWriter

from captioning.core.captioner import Captioner
from captioning.core.checkpoints import Checkpoint
from captioning.core.errors import InputError
from captioning.core.events import notify
from captioning.core.example import Example
from captioning.core.pictures import load_image
from captioning.data.trained_on import marks_of
from captioning.models.backbones.backbone import squash
from captioning.models.backbones.feature_cache import FeatureCache
from captioning.models.backbones.features import Reduction, reduction_of
from captioning.models.backbones.specs import backbone_spec
from captioning.models.out_of_distribution import STORED_AS
from captioning.models.registry import captioner_of
from captioning.runs.evaluation import evaluate
from captioning.runs.inference import explain_examples
from train import sources
from train.batches import Batches, Corpus
from train.destinations import CheckpointFolder, Destination, recorded_name
from train.devices import start_accelerator
from train.features import Features, fit_reduction
from train.loop import run_stage
from train.out_of_distribution import checks_of, fit_checks, inherited_checks
from train.recipe import CAPTIONS_ONLY, Finishing, Network, Recipe
from train.scoring import score_into
from train.settings import DEFAULT_OPTIONS, Options
from train.stages import StageFolders, probe_of

_USUALLY_TOO_LONG = 0.1  # of the captions; the public data sets stay below it


class Trainer:
    """A recipe's data, read and cached once. Recipes with the same `data` can all be trained by it."""

    def __init__(
        self,
        recipe: Recipe,
        paths: Sequence[Path],
        out: Path,
        start: Checkpoint | None = None,
        *,
        options: Options = DEFAULT_OPTIONS,
        gather: sources.Gather = sources.gather,
        destination: Destination | None = None,
    ) -> None:
        if start:
            recipe.require_shape_of(start)
        self.out = out
        self.start = start
        self.accelerator = accelerator = start_accelerator(recipe.precision, options.device)
        with accelerator.local_main_process_first():  # the others then find the scenes in the cache
            self.splits = gather(recipe, paths, options.reading, accelerator)
        if destination:
            destination.set_inputs([*self.splits.train, *self.splits.val] if paths else [], start)
        # Fitted once: machines that share no disk would each get other last digits, and other signs.
        fitted = self._fit_reduction(recipe) if accelerator.is_main_process and not start else None
        self.reduction = reduction_of(start) if start else broadcast_object_list([fitted])[0]
        cache = FeatureCache(recipe.data.backbone, self.reduction, accelerator.device, exact=recipe.precision == "no")
        self.features = Features(cache, accelerator)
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
        dtype = torch.float32 if recipe.precision == "no" else None
        return fit_reduction(data.backbone, data.reduced, list(firsts.values()), self.accelerator.device, dtype)

    def prepare(self, recipe: Recipe) -> tuple[Network, Corpus]:
        """The network before any stage, and the training split in its words."""
        channels = self.features.cache.shape[-1]
        network = recipe.build(self.splits.train, channels, self.start)
        return network, Corpus(self.splits.train, network.vocabulary, self.features, network.config.max_words)

    def train(self, name: str, recipe: Recipe) -> Checkpoint:
        """A stage that was finished before is not run again, and one that was begun goes on."""
        accelerator = self.accelerator
        network, corpus = self.prepare(recipe)
        if len(corpus.groups) < accelerator.num_processes:
            raise InputError("There are fewer training examples than processes.")
        if accelerator.is_main_process:
            _note_long_captions(corpus)

        def validation(board: SummaryWriter, step: int) -> dict[str, float]:
            model = self.model(recipe.packed(name, network, self.reduction))
            return validate(model, self.splits.val, board, step)

        origin, first_origin = self._origins(corpus)
        unlabelled, _ = self._origins(corpus, with_labels=False)
        folders = StageFolders(self.out / "stages", recipe, origin, first_origin, accelerator.print, unlabelled)
        history = {}
        for stage in recipe.stages():
            if not stage.schedule.epochs:
                continue
            seed = recipe.seed + stage.seed_offset
            torch.manual_seed(seed)
            objective = stage.objective(network, corpus)
            folder = None
            if accelerator.is_main_process:
                folder = folders.folder_of(stage, probe_of(objective, corpus, stage.schedule))
            (folder,) = broadcast_object_list([folder])

            objective.to(accelerator.device)
            batches = Batches(corpus, stage.schedule, seed, accelerator.process_index, accelerator.num_processes)
            check = validation if stage.is_validated else None
            progress = run_stage(stage.name, objective, batches, check, folder, accelerator)
            history[stage.name] = {"steps": progress.step, "seconds": round(progress.seconds), "log": progress.history}

        earlier_data = self.start.metadata.data if self.start else []
        if self.start and not history:  # the weights are still those of its stages
            history = self.start.metadata.training.get("stages", {})
        checkpoint = recipe.packed(name, network, self.reduction)
        metadata = replace(
            checkpoint.metadata,
            data=[*(name for name in earlier_data if name not in self.splits.description), *self.splits.description],
            supervision=self._supervision(recipe),
            seed=recipe.seed,
            training={
                "settings": recipe.settings(),
                "from": self.start and recorded_name(self.start),
                "stages": history,
                "pictures": " ".join(sorted(self._trained_on)),
            },
        )
        return replace(checkpoint, metadata=metadata)

    def _supervision(self, recipe: Recipe) -> str:
        """What the starting weights learned from counts too."""
        own = recipe.supervision(self.splits.train)
        return self.start.metadata.supervision if self.start and own == CAPTIONS_ONLY else own

    @cached_property
    def _trained_on(self) -> set[str]:
        return {*marks_of(self.splits.train), *(self.start.metadata.trained_on if self.start else ())}

    def _origins(self, corpus: Corpus, *, with_labels: bool = True) -> tuple[str, str]:
        """A checksum of the data, the features and the starting weights; and what release 0e1fc7a had in its place."""
        training_data = corpus.fingerprint() + self.features.cache.name
        first = hashlib.sha256(training_data.encode())
        first.update(repr([example.id for example in self.splits.val]).encode())

        digest = hashlib.sha256(training_data.encode())
        digest.update(backbone_spec(self.features.cache.backbone).weights.revision.encode())
        digest.update(repr([(example.group, example.change, example.thing) for example in corpus.examples]).encode())
        digest.update(repr([example.instances if with_labels else None for example in corpus.examples]).encode())
        for example in self.splits.val:  # they pick the weights that are kept
            keys = [self.features.key(path) for path in example.pictures]
            digest.update(repr((keys, example.captions, example.change, example.thing, example.boxes)).encode())
        for name, tensor in sorted(self.start.tensors.items()) if self.start else ():
            digest.update(name.encode() + tensor.numpy().tobytes())
        # That release's names for fine-tuning followed the tensors' chance order, so they cannot be found again.
        return digest.hexdigest(), "" if self.start else first.hexdigest()

    def model(self, checkpoint: Checkpoint) -> Captioner:
        return captioner_of(checkpoint, self.accelerator.device, self.features.encode)

    def finished(self, checkpoint: Checkpoint, recipe: Recipe) -> Checkpoint:
        """With the parts that are fitted after training, or not trained at all."""
        start, splits = self.start, self.splits
        if start and recipe.pictures == 1 and start.part(STORED_AS) and self._trained_on <= start.metadata.trained_on:
            checks = checks_of(start)  # those of photos depend on nothing but the photos, which are the same
        else:
            photo_pairs = recipe.data.source == "photo-pairs"
            checks = fit_checks(self.model(checkpoint), splits, self.features, photo_pairs=photo_pairs)
            if start and not checks:
                checks = inherited_checks(start, splits.train, self.features)
        checkpoint = replace(checkpoint, tensors=checkpoint.tensors | checks)
        return recipe.with_untrained_parts(
            checkpoint, Finishing(splits.train, splits.val, self.features, start, self.model)
        )

    def save_and_score(
        self, checkpoint: Checkpoint, recipe: Recipe, destination: CheckpointFolder, *, test: bool
    ) -> None:
        """Saved before it is scored too, so that a failure in scoring loses nothing."""
        if self.accelerator.is_main_process:
            folder = destination.path
            checkpoint = destination.save(self.finished(checkpoint, recipe))
            splits = {"val": self.splits.val.copy, **(self.splits.tests if test else {})}
            score_into(folder, checkpoint, splits, self.features)
            print(f"\nSaved in {folder}. To see it in the app: python app.py --checkpoint {folder}")
        self.accelerator.wait_for_everyone()


def _note_long_captions(corpus: Corpus) -> None:
    lengths = [len(reference) for references in corpus.references for reference in references]
    too_long = sum(length > corpus.max_words for length in lengths)
    if too_long > _USUALLY_TOO_LONG * len(lengths):
        notify(
            f"{too_long} of {len(lengths)} captions are longer than the model's {corpus.max_words} words, and only "
            f"their start is learned. The longest has {max(lengths)}. To learn more, raise max_words with --set."
        )


# ── Validation ────────────────────────────────────────────────────────────────────────────────────────────────────────
# It also shows a few captions and maps in TensorBoard.

_SHOWN = 4
_SIDE = 168
_WATCHED = ("caption right", "CIDEr", "type right", "thing named", "pointing", "own theme dominates")


def validate(model: Captioner, examples: Sequence[Example], board: SummaryWriter, step: int) -> dict[str, float]:
    """Greedy captions. Where the truth is known it ranks checkpoints, as CIDEr also rewards a lucky synonym."""
    scores, _ = evaluate(model, examples, beam=1, metrics=("CIDEr",), thorough=False)
    shown = examples[:_SHOWN]
    for example, explanation in zip(shown, explain_examples(model, shown, beam=1), strict=True):
        if explanation.changed is not None:
            tiles = list(zip(example.pictures, explanation.changed, strict=True))
        else:
            assert explanation.spatial is not None
            tiles = [(example.pictures[0], cells / cells.max()) for cells in explanation.spatial]
        strip = np.hstack([_lit(load_image(path), cells) for path, cells in tiles])
        board.add_image(f"maps/{example.id}", strip, step, dataformats="HWC")
        board.add_text(
            f"captions/{example.id}", f"    {explanation.caption}", step
        )  # indented, so Markdown leaves it be
    return {name: scores.values[name] for name in _WATCHED if name in scores.values}


def _lit(picture: Image.Image, cells: np.typing.NDArray[np.float32]) -> np.typing.NDArray[np.uint8]:
    light = np.kron(0.3 + 0.7 * cells, np.ones((_SIDE // len(cells),) * 2))
    return (np.asarray(squash(picture, _SIDE)) * light[..., None]).astype(np.uint8)
