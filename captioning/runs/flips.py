"""How easily noise on its map changes what a model says."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from captioning.core.captioner import Captioner
from captioning.core.errors import InputError
from captioning.core.explanation import Explanation
from captioning.core.limits import MAX_DRAWS
from captioning.core.protocol import Query
from captioning.data.example import Example
from captioning.judges import judge_caption
from captioning.runs.inference import ask_all

DRAWS = 32


class Flips(NamedTuple):
    first: Explanation  # under the first draw
    meaning: int  # draws whose caption says something else
    wording: int  # draws whose caption says the same in other words


def count_flips(model: Captioner, query: Query, draws: int = DRAWS) -> Flips:
    """Over `draws` seeds, from that of the query's perturbation on."""
    if not 1 <= draws <= MAX_DRAWS:
        raise InputError(f"draws is a whole number from 1 to {MAX_DRAWS}, not {draws}.")
    first = query.perturb
    assert first
    perturbations = [None, *(replace(first, seed=first.seed + n) for n in range(draws))]
    queries = (replace(query, perturb=perturbation) for perturbation in perturbations)
    plain, *noisy = ask_all(model, queries, batch=DRAWS + 1)
    others = Counter(explanation.words for explanation in noisy if explanation.words != plain.words)
    reworded = sum(count for words, count in others.items() if mean_the_same(words, plain.words))
    return Flips(noisy[0], meaning=others.total() - reworded, wording=reworded)


def mean_the_same(first: Sequence[str], second: Sequence[str]) -> bool:
    """Whether each change caption is right when the other is its only reference. One may give more detail."""

    def is_right(words: Sequence[str], reference: Sequence[str]) -> bool:
        pair = Example("", (Path("before"), Path("after")), (" ".join(reference),))
        return judge_caption(words, pair).outcome == "right"

    return is_right(first, second) and is_right(second, first)
