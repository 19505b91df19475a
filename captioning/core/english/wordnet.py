"""Which nouns name visible things, and which is a kind of which. `scripts/make_wordnet_table.py` writes the table.

WordNet 3.0 Copyright 2006 by Princeton University. Its licence is stored in the table.
"""

import gzip
import json
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

CACHED_WORDS = 50_000


@lru_cache(CACHED_WORDS)
def senses(noun: str) -> tuple[str, ...]:
    """The synsets of the visible things that a noun's lemma may name; none for "mood" or an unknown word."""
    return tuple(_table()["senses"].get(noun, ()))


@cache
def ancestors(synset: str) -> tuple[str, ...]:
    return ancestors_in(_table()["hypernyms"], synset)


def ancestors_in(hypernyms: Mapping[str, Sequence[str]], synset: str) -> tuple[str, ...]:
    """The synset, then all that it is a kind of, nearest first."""
    found = [synset]
    for name in found:  # the list grows as it is walked
        found += [hypernym for hypernym in hypernyms[name] if hypernym not in found]
    return tuple(found)


@lru_cache(CACHED_WORDS)
def kinds(noun: str) -> frozenset[str]:
    """Every synset that the noun falls under, in any of its senses."""
    return frozenset(ancestor for sense in senses(noun) for ancestor in ancestors(sense))


def is_a(noun: str, other: str) -> bool:
    """Whether `noun` is `other`, a synonym of it, or a kind of it."""
    return noun == other or not kinds(noun).isdisjoint(senses(other))


def may_be_same(noun: str, other: str) -> bool:
    """Whether both can name one thing: "man" and "person" can; "dog" and "cat", or "dog" and "hot dog", cannot."""
    return is_a(noun, other) or is_a(other, noun)


@cache
def _table() -> dict[str, Any]:
    return json.loads(gzip.decompress(files(__package__).joinpath("wordnet.json.gz").read_bytes()))
