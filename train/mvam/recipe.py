"""M-VAM's recipe: cross-entropy, the same again with distractors weighted, then RAF."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

from torch import nn
from typing_extensions import Self

from captioning.core.checkpoints import Checkpoint
from captioning.core.example import Example
from captioning.core.tokens import Vocabulary, tokenize
from captioning.judges.changes.clauses import reported_kind
from captioning.models.mvam.model import build_network
from captioning.models.mvam.network import ChangeNetwork, MvamConfig
from train.mvam.losses import BalancedCrossEntropy, MvamCrossEntropy, MvamLoss, Raf
from train.mvam.names import name_tensors, own_nouns, unreadable_vectors, with_fitted_priors, with_nouns, with_own_nouns
from train.mvam.nouns import NOUNS
from train.recipe import CAPTIONS_ONLY, Finishing, Recipe, Stage, load_into_corners, without
from train.settings import Schedule

_SHAPE = ("similarity", "viewpoint_prior", "pooling", "refinement", "width", "hidden")


@dataclass(frozen=True, kw_only=True)
class MvamRecipe(Recipe):
    model = "mvam"
    pictures = 2
    to_adapt = "mvam-photo"
    adapting_rate = 2e-3

    balance: Schedule = field(default_factory=Schedule)  # cross-entropy again, with distractors weighted
    change: MvamConfig = field(default_factory=MvamConfig)
    change_loss: MvamLoss = field(default_factory=MvamLoss)

    @property
    def is_as_printed(self) -> bool:
        return self.change.architecture == "mvam-printed"

    def stages(self) -> list[Stage]:
        weights = self.change_loss
        # A stage is not trained again for a setting that only a later one reads.
        of_raf = without(asdict(self.change), "architecture", "caution") | asdict(weights)
        if self.change.architecture in ("mvam-printed", "mvam-subtraction"):  # their settings are "mvam-paper"'s
            of_raf["architecture"] = self.change.architecture
        of_balancing = without(of_raf, "raf", "gamma", "c")
        of_cross_entropy = without(of_balancing, "distractor_weight")
        return [
            Stage("entropy", self.entropy, partial(MvamCrossEntropy, weights=weights), of_cross_entropy),
            Stage("balance", self.balance, partial(BalancedCrossEntropy, weights=weights), of_balancing),
            Stage("raf", self.reinforce, partial(Raf, weights=weights), of_raf, seed_offset=self.reinforce_seed),
        ]

    def supervision(self, train: Sequence[Example]) -> str:
        reads_boxes = self.change_loss.masks or self.change.tells_things
        return "captions and true boxes" if reads_boxes and any(each.boxes for each in train) else CAPTIONS_ONLY

    def _new_network(
        self, train: Sequence[Example], vocabulary: Vocabulary, channels: int, start: Checkpoint | None
    ) -> ChangeNetwork:
        network = build_network(self.change, channels, with_nouns(vocabulary) if self.change.has_names else vocabulary)
        if start and start.metadata.config["pooling"] != self.change.pooling:
            # "mvam-edits" starts as the "mvam-things" that it grows from, with no ear yet for its further clues.
            for name, weights in network.named_parameters():
                if name.endswith(("compare.weight", "link.0.weight")):
                    nn.init.zeros_(weights)
        if start:
            load_into_corners(network, start.part("network"))
        return network

    def with_untrained_parts(self, checkpoint: Checkpoint, finishing: Finishing) -> Checkpoint:
        train, start = finishing.train, finishing.start
        if not self.change.has_names:
            return checkpoint
        vocabulary = Vocabulary(checkpoint.metadata.vocabulary)
        known = start.part("names") if start else {}
        names = with_own_nouns(known or name_tensors(NOUNS, vocabulary), own_nouns(train, vocabulary), vocabulary)
        if self.change.pooling == "edits" and "unreadable" not in names:
            names["unreadable"] = unreadable_vectors()
        named = replace(checkpoint, tensors=checkpoint.tensors | {f"names.{key}": names[key] for key in names})
        # Our own pairs name their things by COCO's classes, which are no more to be preferred than other nouns.
        has_users_names = start and self.data.source != "photo-pairs"
        return with_fitted_priors(named, finishing.model_of(named), train) if has_users_names else named

    def _with_config(self, config: dict[str, Any]) -> Self:
        return replace(self, change=MvamConfig(**config))

    def shape(self) -> dict[str, Any]:
        return {"data.backbone": self.data.backbone} | {f"change.{key}": getattr(self.change, key) for key in _SHAPE}

    def require_shape_of(self, start: Checkpoint) -> None:
        is_growing = (start.metadata.config.get("pooling"), self.change.pooling) == ("things", "edits")
        as_it_was = replace(self, change=replace(self.change, pooling="things")) if is_growing else self
        Recipe.require_shape_of(as_it_was, start)

    def fitted_to(self, train: Sequence[Example], start: Checkpoint) -> Self:
        """The matching stays as it is: a few captions could only spoil it."""
        return replace(
            super().fitted_to(train, start),
            balance=Schedule(),
            change=replace(self.change, no_change=_own_words_for_no_change(train) or self.change.no_change),
            change_loss=replace(self.change_loss, fixed_map=True, words=0, relations=0),
        )


def _own_words_for_no_change(examples: Sequence[Example]) -> str | None:
    """A faint map gets a fixed sentence, which training cannot alter. So the user's commonest takes its place."""
    sentences = Counter(
        " ".join(words)
        for example in examples
        for words in map(tokenize, example.captions)
        if (example.change or reported_kind(words)) == "none"
    )
    return max(sentences, key=sentences.__getitem__, default=None)
