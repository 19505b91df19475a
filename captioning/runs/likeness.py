"""Groups of like pictures, each named in words, after Domino (Eyuboglu et al., 2022).

Domino fits its groups to the mistakes, and names them afterwards. Here each group is the pictures that are most like
one word, so no group depends on a verdict. A group is dropped unless its word fits most of its pictures.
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
_FITTING = 0.02  # of all the words: those that a picture prefers are said to fit it
_MOST = 2 / 3  # of a group's pictures
_AT_ONCE = 1000  # pictures; bounds the memory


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
    fits = _fits(vectors, of_words, priors, tried)
    for column, word in enumerate(tried):
        order = np.argsort(-likenesses[:, column], kind="stable")
        for rows in (order[:size] for size in sizes):
            fits_most = fits[rows].mean(0) >= _MOST
            if fits_most[column]:
                others = [each for each in np.argsort(-likenesses[rows].mean(0)) if fits_most[each] and each != column]
                yield Likeness(words[word], [words[tried[each]] for each in others[:_FURTHER_WORDS]], rows)


def _fits(vectors: Array, of_words: Array, priors: Array, tried: NDArray[np.int64]) -> NDArray[np.bool_]:
    """[pictures, tried words]"""
    fits = []
    for start in range(0, len(vectors), _AT_ONCE):
        logits = _SHARPNESS * vectors[start : start + _AT_ONCE] @ of_words.T + priors
        fits.append(logits[:, tried] >= np.quantile(logits, 1 - _FITTING, axis=1, keepdims=True))
    return np.concatenate(fits)
