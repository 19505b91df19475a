"""How easily RAF's noise changes a caption."""

from dataclasses import replace

from captioning.core.errors import InputError
from captioning.core.limits import MAX_DRAWS
from captioning.models.mvam.captioner import ChangeCaptioner, ChangeExplanation, ChangeQuery
from captioning.models.neural import batches

DRAWS = 32


def count_flips(model: ChangeCaptioner, query: ChangeQuery, draws: int = DRAWS) -> tuple[ChangeExplanation, int]:
    """The perturbed query's record, and how many of `draws` seeds, from its own on, change the greedy caption."""
    if not isinstance(draws, int) or not 1 <= draws <= MAX_DRAWS:
        raise InputError(f"draws is a whole number from 1 to {MAX_DRAWS}, not {draws}.")
    assert query.perturb
    perturbations = [None, *(replace(query.perturb, seed=query.perturb.seed + n) for n in range(draws))]
    queries = (replace(query, perturb=perturbation) for perturbation in perturbations)
    plain, *noisy = (seen for batch in batches(queries, DRAWS + 1) for seen in model._answer(batch))
    return noisy[0], sum(seen.words != plain.words for seen in noisy)
