"""Makes a fine-tuned "mvam-things" prefer its user's word for a thing: "kitten", where SigLIP would say "cat"."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import quantiles

from captioning.analysis.asking import ask_all, query_about
from captioning.core.captioner import Captioner
from captioning.core.checkpoints import Checkpoint
from captioning.core.tokens import tokenize
from captioning.core.vocabulary import ARTICLES, Vocabulary
from captioning.datasets.example import Example

_CASES_OF_A_NOUN = 8  # each costs a pass of SigLIP
_WANTED = 0.8  # the probability that a noun should have in three of four of its cases
_GREATEST_RISE = 8.0  # of a logit. More would give the name to things that look nothing like it
_FLOOR = 1e-6


def with_fitted_priors(checkpoint: Checkpoint, model: Captioner, train: Sequence[Example]) -> Checkpoint:
    """`model` is that of `checkpoint`."""
    names = checkpoint.part("names")
    noun_of_a_phrase = Vocabulary(checkpoint.metadata.vocabulary).decode(names["words"].long().tolist())
    priors = names["priors"].float()
    for noun, chances in _chances_of_nouns(model, train, set(noun_of_a_phrase)).items():
        low = quantiles(chances, method="inclusive")[0] if len(chances) > 1 else chances[0]
        rise = min(max(_logit(_WANTED) - _logit(low), 0), _GREATEST_RISE)
        priors[[row for row, each in enumerate(noun_of_a_phrase) if each == noun]] += rise
    return replace(checkpoint, tensors=checkpoint.tensors | {"names.priors": priors.half()})


def _chances_of_nouns(model: Captioner, examples: Sequence[Example], nouns: set[str]) -> dict[str, list[float]]:
    """How probable the model finds each noun where a caption has it."""
    cases: dict[str, list[tuple[Example, tuple[str, ...], int]]] = defaultdict(list)
    for example in examples:
        words = tuple(tokenize(example.captions[0]))
        for position, (article, word) in enumerate(pairwise(words), 1):
            if article in ARTICLES and word in nouns and len(cases[word]) < _CASES_OF_A_NOUN:
                cases[word].append((example, words, position))

    chances: dict[str, list[float]] = defaultdict(list)
    for noun, its_cases in cases.items():
        answers = ask_all(model, (query_about(example.pictures, caption=words) for example, words, _ in its_cases))
        for seen, (*_, position) in zip(answers, its_cases, strict=True):
            assert seen.probabilities is not None
            chances[noun].append(float(seen.probabilities[position]))
    return chances


def _logit(probability: float) -> float:
    return math.log((probability + _FLOOR) / (1 - probability + _FLOOR))
