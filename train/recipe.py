"""A recipe is a run's settings, and what the trainer asks of its model: a network, and the stages that train it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar

import torch
from torch import Tensor
from typing_extensions import Self

from captioning.core.captioner import Captioner
from captioning.core.checkpoints import Checkpoint, Metadata
from captioning.core.errors import InputError
from captioning.core.example import Example
from captioning.core.tokens import SPECIAL, Vocabulary, tokenize
from captioning.models.backbones.features import Reduction
from train.batches import Corpus
from train.features import Features
from train.objective import Objective
from train.settings import Schedule, Settings

Network = Any  # the model's own: an nn.Module with `config` and `vocabulary`

CAPTIONS_ONLY = "captions only"
FEWEST_STEPS = 160  # to learn a new wording
_MOST_STEPS = 1500
_PASSES = 10
_SMALL_BATCH = 8
_CAPTIONS = 2  # of each example in a step
_MANY_CAPTIONS = 1000  # among fewer, a word that occurs once is still worth learning


@dataclass(frozen=True)
class Stage:
    name: str
    schedule: Schedule
    objective: Callable[[Network, Corpus], Objective]
    # Beside the seed and the schedule, every setting that decides which weights the stage ends with.
    settings: dict[str, Any]
    is_validated: bool = True  # its best weights are kept, not its last
    seed_offset: int = 0


@dataclass(frozen=True)
class Finishing:
    """What the parts that are fitted after training are fitted from."""

    train: Sequence[Example]
    val: Sequence[Example]
    features: Features
    start: Checkpoint | None
    model_of: Callable[[Checkpoint], Captioner]


class Recipe(Settings, ABC):
    pictures: ClassVar[int]
    to_adapt: ClassVar[str]  # the shipped checkpoint that suits a user's own pictures
    adapting_rate: ClassVar[float]

    @property
    @abstractmethod
    def is_as_printed(self) -> bool:
        """Whether its network is the paper's, with nothing of ours but guesses."""

    @abstractmethod
    def stages(self) -> list[Stage]: ...

    @abstractmethod
    def supervision(self, train: Sequence[Example]) -> str:
        """What it learns from."""

    @abstractmethod
    def _new_network(
        self, train: Sequence[Example], vocabulary: Vocabulary, channels: int, start: Checkpoint | None
    ) -> Network: ...

    @abstractmethod
    def _with_config(self, config: dict[str, Any]) -> Self: ...

    @abstractmethod
    def shape(self) -> dict[str, Any]:
        """The settings without which a checkpoint's weights would mean something else."""

    def build(self, train: Sequence[Example], channels: int, start: Checkpoint | None) -> Network:
        """With fresh weights, or with those of `start`."""
        captions = (tokenize(caption) for example in train for caption in example.captions)
        vocabulary = Vocabulary(start.metadata.vocabulary if start else SPECIAL)
        vocabulary = vocabulary.extended(captions, self.data.min_count)
        if len(vocabulary) < len(SPECIAL) + 2:
            raise InputError(f"Hardly a word occurs {self.data.min_count} times. Try --set data.min_count=1.")
        torch.manual_seed(self.seed)
        return self._new_network(train, vocabulary, channels, start)

    def packed(self, name: str, network: Network, reduction: Reduction | None) -> Checkpoint:
        """In half precision, so that what is validated is what would be saved."""
        tensors = network.state_dict(prefix="network.")
        if reduction:
            tensors |= reduction.state_dict(prefix="reduction.")
        metadata = Metadata(self.model, asdict(network.config), self.data.backbone, list(network.vocabulary.words))
        return Checkpoint(name, metadata, {key: tensor.half().cpu() for key, tensor in tensors.items()})

    def with_untrained_parts(self, checkpoint: Checkpoint, finishing: Finishing) -> Checkpoint:
        """Only a finished checkpoint gets them, since validation is quicker without."""
        return checkpoint

    def shaped_like(self, start: Checkpoint) -> Self:
        """A fine-tuned model keeps the backbone and the shape that it had."""
        metadata = start.metadata
        if metadata.model != self.model:
            raise InputError(f"{start.name} is a {metadata.model} checkpoint, but the preset trains {self.model}.")
        return replace(self._with_config(metadata.config), data=replace(self.data, backbone=metadata.backbone))

    def require_shape_of(self, start: Checkpoint) -> None:
        own = self.shape()
        for name, value in self.shaped_like(start).shape().items():
            if own[name] != value:
                raise InputError(
                    f"The weights of {start.name} were trained with {name}={value}, and do not fit {own[name]}. "
                    "Leave that as it is, or train from scratch."
                )

    def fitted_to(self, train: Sequence[Example], start: Checkpoint) -> Self:
        """For fine-tuning on a few dozen examples, where a preset counts in passes over thousands."""
        steps = _PASSES * (groups_in(train) // _small_batch(train))
        entropy = schedule_of(min(max(steps, FEWEST_STEPS), _MOST_STEPS), self.adapting_rate, train)
        captions = sum(len(example.captions) for example in train)
        data = replace(self.data, min_count=1 if captions < _MANY_CAPTIONS else 2)
        return replace(self, data=data, entropy=replace(entropy, captions=_CAPTIONS), reinforce=Schedule())


def groups_in(examples: Sequence[Example]) -> int:
    return len({example.group or number for number, example in enumerate(examples)})


def schedule_of(steps: int, learning_rate: float, train: Sequence[Example]) -> Schedule:
    """With one validation, so that the last weights are kept, and the held-out examples choose nothing."""
    batch = _small_batch(train)
    steps_in_a_pass = groups_in(train) // batch
    return Schedule(steps / steps_in_a_pass, learning_rate, batch, validations=1)


def _small_batch(train: Sequence[Example]) -> int:
    return min(_SMALL_BATCH, groups_in(train))


def load_into_corners(network: Network, weights: dict[str, Tensor]) -> None:
    """New words and concepts come after the old ones along each axis, and keep their fresh values."""
    own = network.state_dict()
    for name, old in weights.items():
        own[name][tuple(map(slice, old.shape))].copy_(old)


def without(settings: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name not in names}
