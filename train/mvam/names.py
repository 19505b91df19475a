"""How "mvam-things" comes to name what changed. The names are a part of the checkpoint that is not trained."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import quantiles

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from captioning.core.captioner import Captioner
from captioning.core.checkpoints import Checkpoint
from captioning.core.decoding import previous_words
from captioning.core.devices import to_device, to_device_of
from captioning.core.english.phrases import is_thing, parse
from captioning.core.example import Example
from captioning.core.tokens import ARTICLES, CONJUNCTION, Vocabulary, tokenize
from captioning.models.mvam.things import SLOT, as_slots
from captioning.runs.inference import ask_all, query_about
from train.batches import Corpus
from train.mvam.nouns import COMMON, NOUNS, PHRASES, UNREADABLE, WORN
from train.text_vectors import text_vectors

_TEMPLATES = ("a photo of a {}", "a blurry close-up photo of the {}")
_COMMON_PRIOR, _WORN_PRIOR = 4.0, -1.0  # added to a noun's logit
_PRIORS = dict.fromkeys(COMMON, _COMMON_PRIOR) | dict.fromkeys(WORN, _WORN_PRIOR)


def with_nouns(vocabulary: Vocabulary) -> Vocabulary:
    return vocabulary.extended([[*NOUNS, *ARTICLES, SLOT]], min_count=1)


def own_nouns(examples: Sequence[Example], vocabulary: Vocabulary) -> list[str]:
    """The things that captions name right after an article, and that are not on our list."""
    known = {word for noun in NOUNS for word in (noun, noun.split()[0])}
    in_use: dict[str, list[str]] = {}  # each such word, with a caption that has it
    for caption in {caption: None for example in examples for caption in example.captions}:
        words = tokenize(caption)
        for article, word in pairwise(words):
            if article in ARTICLES and word not in known and word in vocabulary:
                in_use.setdefault(word, words)
    return [word for word, words in in_use.items() if _names_a_thing(word, words)]


def _names_a_thing(word: str, caption: Sequence[str]) -> bool:
    heads = (phrase.head for phrase in parse(caption).phrases if phrase.head.text == word)
    return any(is_thing(head) for head in heads)


def with_own_nouns(names: dict[str, Tensor], nouns: Sequence[str], vocabulary: Vocabulary) -> dict[str, Tensor]:
    """What a user's captions name is taken to be common in their pictures."""
    listed = set(vocabulary.decode(names["words"].long().tolist()))
    if not (new := [noun for noun in nouns if noun not in listed]):
        return names
    more = name_tensors(new, vocabulary)
    more["priors"] += _COMMON_PRIOR
    return names | {name: torch.cat([names[name].float(), more[name].float()]) for name in more}


def unreadable_vectors() -> Tensor:
    return text_vectors(UNREADABLE)["phrases"].half()


def name_tensors(nouns: Sequence[str], vocabulary: Vocabulary) -> dict[str, Tensor]:
    phrases = [(noun, phrase) for noun in nouns for phrase in PHRASES.get(noun, (noun,))]
    texts = [template.format(phrase) for _, phrase in phrases for template in _TEMPLATES]
    vectors = text_vectors(texts)["phrases"].unflatten(0, (-1, len(_TEMPLATES)))
    # A noun's phrases share its prior.
    priors = [_PRIORS.get(noun, 0) - math.log(len(PHRASES.get(noun, (noun,)))) for noun, _ in phrases]
    return {
        "words": torch.tensor(vocabulary.encode(noun for noun, _ in phrases)),
        "vectors": F.normalize(vectors.mean(1)).half(),
        "priors": torch.tensor(priors).half(),
    }


# ── Slots ─────────────────────────────────────────────────────────────────────────────────────────────────────────────
# The decoder learns its captions with "thing" where the changed thing is named.


class Slots:
    def __init__(self, corpus: Corpus) -> None:
        self._vocabulary = vocabulary = corpus.vocabulary
        self._nouns = vocabulary.encode([*NOUNS, *own_nouns(corpus.examples, vocabulary)])
        self._before_a_name = vocabulary.encode([CONJUNCTION, *(["replaced"] if "replaced" in vocabulary else [])])
        words = [word for references in corpus.references for reference in references for word in reference]
        self._uses = torch.from_numpy(np.bincount(words, minlength=len(vocabulary))).float()

    def __call__(self, words: Tensor) -> tuple[Tensor, Tensor]:
        """What the decoder reads before each step, and what it should write. All are [pairs, captions, steps].

        In "a mug was left on the table", the rarer noun is taken for the name, and the other for part of the wording.
        """
        (slot,) = self._vocabulary.encode([SLOT])
        slotted = as_slots(words, to_device_of(words, self._nouns), self._vocabulary)
        uses = to_device(self._uses, words.device)[words].masked_fill(slotted != slot, torch.inf)
        # What replaced a thing has a name of its own.
        clauses = torch.isin(words, to_device_of(words, self._before_a_name)).cumsum(-1)
        in_its_clause = clauses[..., None] == clauses[..., None, :]
        has_a_rarer = (in_its_clause & (uses[..., None, :] < uses[..., None])).any(-1)
        return previous_words(slotted), torch.where((slotted == slot) & has_a_rarer, words, slotted)


# ── A user's own words ────────────────────────────────────────────────────────────────────────────────────────────────
# A fine-tuned model prefers its user's word for a thing: "kitten", where SigLIP would say "cat".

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
        for explanation, (*_, position) in zip(answers, its_cases, strict=True):
            assert explanation.probabilities is not None
            chances[noun].append(float(explanation.probabilities[position]))
    return chances


def _logit(probability: float) -> float:
    return math.log((probability + _FLOOR) / (1 - probability + _FLOOR))
