"""The part of a checkpoint by which "mvam-things" names what changed. Nothing in it is trained."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor

from captioning.core.tokens import tokenize
from captioning.core.vocabulary import ARTICLES, Vocabulary
from captioning.datasets.example import Example
from captioning.models.mvam.naming import SLOT
from captioning.scoring.judges.english.phrases import is_thing, parse
from train.nouns import COMMON, NOUNS, PHRASES, WORN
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
    return {name: torch.cat([names[name].float(), more[name].float()]) for name in names}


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
