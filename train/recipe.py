"""What the trainer asks of a kind of model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import torch
from torch import Tensor

from captioning.backbones.features import Reduction
from captioning.core.checkpoints import Checkpoint, Metadata
from captioning.core.errors import InputError
from captioning.core.tokens import tokenize
from captioning.core.vocabulary import SPECIAL, Vocabulary
from captioning.datasets.example import Example
from captioning.models.mvam.network import ChangeNetwork
from captioning.models.wwt.network import PhotoNetwork
from train.batches import Corpus
from train.objective import Objective
from train.settings import Recipe, Schedule

Network = ChangeNetwork | PhotoNetwork


@dataclass(frozen=True)
class Stage:
    name: str
    schedule: Schedule
    objective: Callable[[Any, Corpus], Objective]  # of the network
    # Beside the seed and the schedule, every setting that decides which weights the stage ends with.
    settings: dict[str, Any]
    is_validated: bool = True  # its best weights are kept, not its last
    seed_offset: int = 0


class Architecture(ABC):
    pictures: int

    @abstractmethod
    def stages(self, recipe: Recipe) -> list[Stage]: ...

    @abstractmethod
    def _with_config_of(self, recipe: Recipe, start: Metadata) -> Recipe: ...

    @abstractmethod
    def _new_network(
        self, recipe: Recipe, examples: Sequence[Example], vocabulary: Vocabulary, channels: int, start: Metadata | None
    ) -> Network: ...

    def supervision(self, recipe: Recipe) -> str:
        return "captions only"

    def concepts_of(self, network: Any) -> dict[str, list[str]]:
        return {}

    def untrained_parts(
        self, metadata: Metadata, train: Sequence[Example], start: Checkpoint | None
    ) -> dict[str, Tensor]:
        """Tensors that only a finished checkpoint gets, since validation is quicker without them."""
        return {}

    def shaped_like(self, recipe: Recipe, start: Checkpoint) -> Recipe:
        """A fine-tuned model keeps the backbone and the shape that it had."""
        metadata = start.metadata
        if metadata.model != recipe.model:
            raise InputError(f"{start.name} is a {metadata.model} checkpoint, but the preset trains {recipe.model}.")
        recipe = replace(recipe, data=replace(recipe.data, backbone=metadata.backbone))
        return self._with_config_of(recipe, metadata)

    def build(self, recipe: Recipe, examples: Sequence[Example], channels: int, start: Checkpoint | None) -> Network:
        """With fresh weights, or with those of `start`."""
        captions = (tokenize(caption) for example in examples for caption in example.captions)
        vocabulary = Vocabulary(start.metadata.vocabulary if start else SPECIAL)
        vocabulary = vocabulary.extended(captions, recipe.data.min_count)
        if len(vocabulary) < len(SPECIAL) + 2:
            raise InputError(f"Hardly a word occurs {recipe.data.min_count} times. Try --set data.min_count=1.")
        torch.manual_seed(recipe.seed)
        network = self._new_network(recipe, examples, vocabulary, channels, start.metadata if start else None)
        if start:
            self._carry_over(network, start)
        return network

    def _carry_over(self, network: Any, start: Checkpoint) -> None:
        load_into_corners(network, start.part("network"))

    def packed(self, name: str, recipe: Recipe, network: Network, reduction: Reduction | None) -> Checkpoint:
        """In half precision, so that what is validated is what would be saved."""
        tensors = network.state_dict(prefix="network.")
        if reduction:
            tensors |= reduction.state_dict(prefix="reduction.")
        metadata = Metadata(
            model=recipe.model,
            config=asdict(network.config),
            backbone=recipe.data.backbone,
            vocabulary=list(network.vocabulary.words),
            themes=self.concepts_of(network),
        )
        return Checkpoint(name, metadata, {key: tensor.half().cpu() for key, tensor in tensors.items()})


def load_into_corners(network: Network, weights: dict[str, Tensor]) -> None:
    """New words and themes come after the old ones along each axis, and keep their fresh values."""
    own = network.state_dict()
    for name, old in weights.items():
        own[name][tuple(map(slice, old.shape))].copy_(old)


def without(settings: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name not in names}
