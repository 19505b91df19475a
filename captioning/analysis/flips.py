"""How easily noise on its map changes a model's caption."""

from dataclasses import replace

from captioning.analysis.asking import ask_all
from captioning.core.captioner import Captioner
from captioning.core.errors import InputError
from captioning.core.explanation import Explanation
from captioning.core.limits import MAX_DRAWS
from captioning.core.protocol import Query

DRAWS = 32


def count_flips(model: Captioner, query: Query, draws: int = DRAWS) -> tuple[Explanation, int]:
    """The perturbed query's explanation, and how many of `draws` seeds, from its own on, change the caption."""
    if not 1 <= draws <= MAX_DRAWS:
        raise InputError(f"draws is a whole number from 1 to {MAX_DRAWS}, not {draws}.")
    first = query.perturb
    assert first
    perturbations = [None, *(replace(first, seed=first.seed + n) for n in range(draws))]
    queries = (replace(query, perturb=perturbation) for perturbation in perturbations)
    plain, *noisy = ask_all(model, queries, batch=DRAWS + 1)
    return noisy[0], sum(seen.words != plain.words for seen in noisy)
