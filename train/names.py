"""The part of a checkpoint by which "mvam-things" names what changed. Nothing in it is trained."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from captioning.core.vocabulary import Vocabulary
from captioning.models.mvam.naming import ARTICLES, SLOT
from train.nouns import COMMON, NOUNS, PHRASES, WORN
from train.text_vectors import text_vectors

_TEMPLATES = ("a photo of a {}", "a blurry close-up photo of the {}")
_PRIORS = dict.fromkeys(COMMON, 4.0) | dict.fromkeys(WORN, -1.0)  # added to a noun's logit


def with_nouns(vocabulary: Vocabulary) -> Vocabulary:
    return vocabulary.extended([[*NOUNS, *ARTICLES, SLOT]], min_count=1)


def name_tensors(vocabulary: Vocabulary) -> dict[str, Tensor]:
    phrases = [(noun, phrase) for noun in NOUNS for phrase in PHRASES.get(noun, (noun,))]
    texts = [template.format(phrase) for _, phrase in phrases for template in _TEMPLATES]
    vectors = text_vectors(texts)["phrases"].unflatten(0, (-1, len(_TEMPLATES)))
    # A noun's phrases share its prior.
    priors = [_PRIORS.get(noun, 0) - math.log(len(PHRASES.get(noun, (noun,)))) for noun, _ in phrases]
    return {
        "names.words": torch.tensor(vocabulary.encode(noun for noun, _ in phrases)),
        "names.vectors": F.normalize(vectors.mean(1)).half(),
        "names.priors": torch.tensor(priors).half(),
    }
