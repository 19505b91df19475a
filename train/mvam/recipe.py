"""M-VAM: cross-entropy, the same again with distractors weighted, then RAF."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial

from torch import Tensor

from captioning.core.checkpoints import Checkpoint, Metadata
from captioning.core.vocabulary import Vocabulary
from captioning.datasets.example import Example
from captioning.models.mvam.model import build_network
from captioning.models.mvam.network import ChangeNetwork, MvamConfig
from train.mvam.losses import BalancedCrossEntropy, MvamCrossEntropy, Raf
from train.mvam.names import name_tensors, own_nouns, with_nouns, with_own_nouns
from train.mvam.nouns import NOUNS
from train.recipe import Architecture, Stage, without
from train.settings import Recipe


class Mvam(Architecture):
    pictures = 2

    def stages(self, recipe: Recipe) -> list[Stage]:
        weights = recipe.change_loss
        # A stage is not trained again for a setting that only a later one reads.
        of_raf = without(asdict(recipe.change), "architecture") | asdict(weights)
        of_balancing = without(of_raf, "raf", "gamma", "c")
        of_cross_entropy = without(of_balancing, "distractor_weight")
        return [
            Stage("entropy", recipe.entropy, partial(MvamCrossEntropy, weights=weights), of_cross_entropy),
            Stage("balance", recipe.balance, partial(BalancedCrossEntropy, weights=weights), of_balancing),
            Stage("raf", recipe.reinforce, partial(Raf, weights=weights), of_raf, seed_offset=recipe.reinforce_seed),
        ]

    def supervision(self, recipe: Recipe) -> str:
        return "captions and true boxes" if recipe.change_loss.masks else "captions only"

    def _with_config_of(self, recipe: Recipe, start: Metadata) -> Recipe:
        return replace(recipe, change=MvamConfig(**start.config))

    def _new_network(
        self, recipe: Recipe, examples: Sequence[Example], vocabulary: Vocabulary, channels: int, start: Metadata | None
    ) -> ChangeNetwork:
        return build_network(recipe.change, channels, with_nouns(vocabulary) if recipe.change.has_names else vocabulary)

    def untrained_parts(
        self, metadata: Metadata, train: Sequence[Example], start: Checkpoint | None
    ) -> dict[str, Tensor]:
        if not MvamConfig(**metadata.config).has_names:
            return {}
        vocabulary = Vocabulary(metadata.vocabulary)
        known = start.part("names") if start else {}
        names = with_own_nouns(known or name_tensors(NOUNS, vocabulary), own_nouns(train, vocabulary), vocabulary)
        return {f"names.{name}": tensor for name, tensor in names.items()}
