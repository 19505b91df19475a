"""RAF, made small enough to watch: one pair's changed map learns from rewarded noise, and the weights stay fixed.

It asks a model only to take a map and noise, so it works on any model that accepts "changed" and "perturb".
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from captioning.core.captioner import Captioner
from captioning.core.errors import InputError
from captioning.core.events import Progress
from captioning.core.explanation import Explanation
from captioning.core.grid import Array
from captioning.core.pictures import Picture
from captioning.core.protocol import Perturbation, Query
from captioning.core.tokens import tokenize
from captioning.judges.cider import Cider, Numbering, Reals

NEEDS = ("changed", "perturb")
ROUNDS = 10
DRAWS = 16  # in a round
_PRINTED_SCALE = 100  # papers, and our tables, print CIDEr times 100
_REWARD_DIGITS = 6  # so that a rounding error is no gain


class Reward:
    """CIDEr-D against one pair's references. `corpus` holds other pairs' references, which say what words are rare."""

    def __init__(self, references: Sequence[str], corpus: Iterable[Sequence[str]]) -> None:
        self._numbering = Numbering()
        own = self._encoded(references)
        self._cider = Cider([own], [own, *map(self._encoded, corpus)])

    def _encoded(self, captions: Iterable[str]) -> list[list[int]]:
        return [self._numbering.encode(tokenize(caption)) for caption in captions]

    def __call__(self, captions: Sequence[str]) -> Reals:
        scores = self._cider(self._encoded(captions), [0] * len(captions))
        return (_PRINTED_SCALE * scores).round(_REWARD_DIGITS)


class Attempt(NamedTuple):
    explanation: Explanation
    changed: Array  # the map that its caption was read from [2, rows, columns]
    reward: float


class Round(NamedTuple):
    plain: Attempt  # without noise
    draws: list[Attempt]


def raf_rounds(
    model: Captioner, pictures: Sequence[Picture], reward: Reward, noise: Perturbation, progress: Progress
) -> list[Round]:
    """`ROUNDS` rounds from the model's own map, and one more without draws, which holds the outcome.

    Each value of `noise.seed` gives draws of its own.
    """
    query = Query(tuple(pictures), beam=1)  # RAF's captions are greedy
    rounds = []
    for number in range(ROUNDS):
        progress.reach(number, ROUNDS)
        first_seed = (noise.seed * ROUNDS + number) * DRAWS
        noisy = [replace(query, perturb=replace(noise, seed=first_seed + n)) for n in range(DRAWS)]
        plain, *draws = _attempts(model, [query, *noisy], reward)
        rounds.append(Round(plain, draws))
        query = replace(query, changed=next_map(rounds[-1]))
    (outcome,) = _attempts(model, [query], reward)
    return [*rounds, Round(outcome, [])]


def next_map(played: Round) -> Array:
    """The map at which Eq. 18, summed over the draws, is least: their mean, each weighted by its gain in reward."""
    gains = np.array([max(draw.reward - played.plain.reward, 0) for draw in played.draws])
    if not gains.any():
        return played.plain.changed
    maps = np.stack([draw.changed for draw in played.draws])
    mean: Array = np.average(maps, axis=0, weights=gains).astype(np.float32)
    return mean


def _attempts(model: Captioner, queries: Sequence[Query], reward: Reward) -> list[Attempt]:
    answers = model.run(queries)
    rewards = reward([explanation.caption for explanation in answers])
    attempts = []
    for explanation, its_reward in zip(answers, rewards.tolist(), strict=True):
        if explanation.changed is None:
            raise InputError(f"{model.name} gives no changed map, so RAF has nothing to move.")
        attempts.append(Attempt(explanation, explanation.changed, its_reward))
    return attempts
