"""Trains and scores the rows of a table. Each row is the table's recipe with a few other settings."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np

from captioning.core.checkpoints import Checkpoint
from captioning.core.example import Example
from captioning.judges.metrics import DEFAULT_METRICS, Scores, caption_ciders
from captioning.runs import intervals
from captioning.runs.evaluation import evaluate
from train.destinations import TableFile
from train.recipe import Recipe
from train.settings import Options, with_settings
from train.sources import gather, gather_with_a_test_split
from train.trainer import Trainer

NO_RL = "reinforce.epochs=0"
SEEDS = range(3)  # of a reinforcement stage that is repeated
_PLAIN = "theme_loss.distinctive=0 theme_loss.reward_weight=false"
WWT_VARIANTS = {  # the rows of its Table 1
    "LSTM-ATT": f"{_PLAIN} theme.concept_attention=false theme.spatial_attention=false",
    "LSTM+TATT": f"{_PLAIN} theme.spatial_attention=false",
    "LSTM+RATT": f"{_PLAIN} theme.concept_attention=false",
    "WWT": _PLAIN,
    "WWT+D": "theme_loss.reward_weight=false",
    "WWT+DW": "",
}

R = TypeVar("R", bound=Recipe)


@dataclass
class Bench(Generic[R]):
    """Trains and scores rows. A stage that two rows share is trained once."""

    recipe: R
    paths: Sequence[Path]
    out: Path
    options: Options
    destination: TableFile | None = None

    def __post_init__(self) -> None:
        # Weights are picked on the validation split, so it must not be the one that is scored.
        of_the_data = gather_with_a_test_split if self.options.test else gather
        self.trainer = Trainer(
            self.recipe, self.paths, self.out, options=self.options, gather=of_the_data, destination=self.destination
        )
        self._trained: dict[Recipe, Checkpoint] = {}

    def examples(self) -> list[Example]:
        splits = self.trainer.splits
        examples = next(iter(splits.tests.values()))() if self.options.test else splits.val
        self.trainer.features.add(examples)
        return examples

    def train(self, settings: str) -> Checkpoint:
        return self.train_recipe(with_settings(self.recipe, settings.split()))

    def train_recipe(self, recipe: R) -> Checkpoint:
        if recipe not in self._trained:
            self._trained[recipe] = self.trainer.train("row", recipe)
        return self._trained[recipe]

    def score(self, settings: str, metrics: Sequence[str] = DEFAULT_METRICS, *, thorough: bool = False) -> Scores:
        return self.score_checkpoint(self.train(settings), metrics, thorough=thorough)

    def score_checkpoint(self, checkpoint: Checkpoint, metrics: Sequence[str], *, thorough: bool = False) -> Scores:
        model, examples = self.trainer.model(checkpoint), self.examples()
        return self.with_interval(*evaluate(model, examples, metrics=metrics, thorough=thorough), examples)

    def with_interval(self, scores: Scores, captions: Sequence[str], examples: Sequence[Example]) -> Scores:
        ciders = 100 * caption_ciders(captions, [example.captions for example in examples])
        _, scenes = np.unique([example.scene for example in examples], return_inverse=True)
        if spread := intervals.mean(ciders, scenes):
            scores.values["± CIDEr"] = spread.high - spread.value
        return scores


def markdown(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, ["---"] * len(header), *rows])
