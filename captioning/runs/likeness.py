"""Groups of like pictures, each named in words, after Domino (Eyuboglu et al., 2022).

Domino fits its groups to the mistakes, and names them afterwards. Here each group is the pictures that are most like
one word, so the name is exact, and no group depends on a verdict.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from captioning.core.grid import Array

_SHARES = (0.01, 0.025, 0.05, 0.1, 0.2)  # of the pictures, in a word's groups
_FEWEST = 10  # pictures in a group; a smaller one could seldom be told from chance
FEWEST_PICTURES = 2 * _FEWEST
_WORDS = 100  # that are tried: those that most often fit one of the pictures
_VOTES = 10  # of each picture
_MOST_VOTERS = 2000
_SHARPNESS = 100.0  # SigLIP's, on a cosine; the words' priors are on its scale
_FURTHER_WORDS = 2


class Likeness(NamedTuple):
    word: str
    further_words: list[str]  # that fit the group too
    rows: NDArray[np.int64]  # of the pictures, the most like it first


def like_pictures(vectors: Array, words: Sequence[str], of_words: Array, priors: Array) -> Iterator[Likeness]:
    if len(vectors) < FEWEST_PICTURES:
        return
    sizes = [size for share in _SHARES if (size := round(share * len(vectors))) >= _FEWEST] or [_FEWEST]
    voters = vectors[:: max(1, len(vectors) // _MOST_VOTERS)]
    favourites = np.argsort(-(_SHARPNESS * voters @ of_words.T + priors))[:, :_VOTES]
    votes = np.bincount(favourites.ravel(), minlength=len(words))
    tried = np.argsort(-votes, kind="stable")[: min(_WORDS, np.count_nonzero(votes))]

    likenesses = (vectors - vectors.mean(0)) @ of_words[tried].T  # [pictures, tried words]
    for column, word in enumerate(tried):
        order = np.argsort(-likenesses[:, column], kind="stable")
        for size in sizes:
            fitting = tried[np.argsort(-likenesses[order[:size]].mean(0))]
            further = [words[other] for other in fitting if other != word][:_FURTHER_WORDS]
            yield Likeness(words[word], further, order[:size])
