"""CIDEr-D against a fixed corpus, for rewards and for single captions. Equal to pycocoevalcap's, on its 0–10 scale.

Every n-gram is one 64-bit number, so that a whole batch is scored by a few array look-ups.
"""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]
Reals = NDArray[np.float64]
Images = Sequence[Sequence[Sequence[int]]]
_ORDERS = 4
_SIGMA = 6.0
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class _Terms(NamedTuple):
    """One row for each distinct n-gram of each caption."""

    caption: Integers
    order: Integers
    gram: NDArray[np.uint64]
    times: Integers


def _terms(captions: Sequence[Sequence[int]]) -> _Terms:
    lengths = np.fromiter(map(len, captions), np.int64, len(captions))
    words = np.fromiter(chain.from_iterable(captions), np.uint64, int(lengths.sum())) + np.uint64(1)
    owner = np.repeat(np.arange(len(captions)), lengths)
    grams, parts = np.zeros_like(words), []
    for order in range(_ORDERS):
        grams = (grams[: len(words[order:])] + words[order:]) * _MIXER
        grams ^= grams >> np.uint64(29)
        whole = owner[order:] == owner[: len(grams)]
        parts.append((owner[order:][whole], np.full(int(whole.sum()), order), grams[whole]))
    caption, order_of, gram = (np.concatenate(column) for column in zip(*parts, strict=True))
    keys = _joined(gram, caption)
    by_key = np.argsort(keys)  # several times faster than np.unique's stable sort
    starts = np.flatnonzero(np.diff(keys[by_key], prepend=np.uint64(0)))
    first, times = by_key[starts], np.diff(starts, append=len(keys))
    return _Terms(caption[first], order_of[first], gram[first], times)


def _joined(gram: NDArray[np.uint64], owner: Integers) -> NDArray[np.uint64]:
    return gram + owner.astype(np.uint64) * np.uint64(0xD6E8FEB86659FD93)


class _Index:
    """Finds keys among sorted ones. They are evenly spread, so their top bits say nearly where each one is."""

    def __init__(self, keys: NDArray[np.uint64]) -> None:
        bits = max(len(keys).bit_length(), 1)
        self._shift, self._last = np.uint64(64 - bits), len(keys) - 1
        self._keys = np.append(keys, np.iinfo(np.uint64).max)
        self._starts = np.searchsorted(keys, np.arange(2**bits, dtype=np.uint64) << self._shift).astype(np.int32)

    def find(self, wanted: NDArray[np.uint64]) -> tuple[Integers, NDArray[np.bool_]]:
        places = self._starts[wanted >> self._shift].astype(np.int64)
        short = np.flatnonzero(self._keys[places] < wanted)
        while len(short):
            places[short] += 1
            short = short[self._keys[places[short]] < wanted[short]]
        return np.minimum(places, self._last), self._keys[places] == wanted


def _terms_by_image(images: Images) -> tuple[_Terms, NDArray[np.uint64]]:
    """The terms of every reference, sorted by a key that joins n-gram and image; and those keys."""
    terms = _terms([reference for image in images for reference in image])
    image = np.repeat(np.arange(len(images)), [len(image) for image in images])[terms.caption]
    keys = _joined(terms.gram, image)
    order = np.argsort(keys)
    return _Terms._make(column[order] for column in terms), keys[order]


class Cider:
    """`images` holds each image's references, as word numbers. They or `corpus` give the document frequencies."""

    def __init__(self, images: Images, corpus: Images | None = None) -> None:
        self._counts = np.array([len(image) for image in images])
        self._bigrams = np.array([max(len(reference) - 1, 0) for image in images for reference in image])
        terms, keys = _terms_by_image(images)
        distinct, self._starts, self._spans = np.unique(keys, return_index=True, return_counts=True)
        counted, counted_keys = _terms_by_image(corpus) if corpus else (terms, keys)
        once_an_image = np.unique(counted_keys, return_index=True)[1]
        grams, frequency = np.unique(counted.gram[once_an_image], return_counts=True)
        self._keys, self._grams = _Index(distinct), _Index(grams)
        self._rarest = np.log(len(corpus or images))
        self._rarity = self._rarest - np.log(frequency)
        self._reference = terms.caption
        self._weights, self._norms = self._weigh(terms, len(self._bigrams))

    def _weigh(self, terms: _Terms, captions: int) -> tuple[Reals, Reals]:
        """Each term's tf-idf, and the length of each caption's vector at each order."""
        places, known = self._grams.find(terms.gram)
        weights = terms.times * np.where(known, self._rarity[places], self._rarest)
        norms = np.sqrt(np.bincount(terms.caption * _ORDERS + terms.order, weights**2, captions * _ORDERS))
        return weights, np.where(norms > 0, norms, 1.0).reshape(-1, _ORDERS)

    def __call__(self, captions: Sequence[Sequence[int]], images: Sequence[int]) -> Reals:
        """The score of each caption against the references of its image."""
        image = np.asarray(images, np.int64)
        terms = _terms(captions)
        weights, norms = self._weigh(terms, len(captions))
        places, shared = self._keys.find(_joined(terms.gram, image[terms.caption]))
        # One row for each term and each reference of its image that also has it.
        spans = self._spans[places] * shared
        term = np.repeat(np.arange(len(spans)), spans)
        row = np.arange(len(term)) + (self._starts[places] - np.cumsum(spans) + spans)[term]
        caption, order, reference = terms.caption[term], terms.order[term], self._reference[row]
        overlap = np.minimum(weights[term], self._weights[row]) * self._weights[row]
        overlap /= norms[caption, order] * self._norms[reference, order]
        bigrams = np.fromiter((max(len(words) - 1, 0) for words in captions), np.int64, len(captions))
        overlap *= np.exp(-((bigrams[caption] - self._bigrams[reference]) ** 2) / (2 * _SIGMA**2))
        return 10 * np.bincount(caption, overlap, len(captions)) / (_ORDERS * self._counts[image])


class Numbering(dict[str, int]):
    """Gives each new word the next number, so that rare words stay distinct where a vocabulary would merge them."""

    def __missing__(self, word: str) -> int:
        self[word] = len(self)
        return self[word]

    def encode(self, words: Sequence[str]) -> list[int]:
        return [self[word] for word in words]
