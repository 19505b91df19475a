"""Chooses the open nouns of "wwt-open" among the common names of visible things, by what SigLIP can tell apart.

`scripts/make_noun_table.py` writes the candidates. No photo has a part in the choice.
"""

import gzip
import json
import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from captioning.core.checkpoints import Noun
from captioning.core.english.wordnet import ancestors_in
from captioning.models.wwt.nouns import phrase_of
from train.text_vectors import text_vectors

_TABLE = Path(__file__).with_name("nouns.json.gz")

_FIXED = (
    # The broadest word for each realm.
    *(Noun(realm, f"{realm}s", realm, "") for realm in ("object", "animal", "plant", "food")),
    # The candidates have no kind of person. Without these, a portrait would be taken for whatever its sitter wears.
    Noun("person", "people", "person", ""),
    Noun("man", "men", "person", "person"),
    Noun("woman", "women", "person", "person"),
    Noun("child", "children", "person", "person"),
    Noun("boy", "boys", "person", "child"),
    Noun("girl", "girls", "person", "child"),
    # COCO's classes that are no candidates. Without them, it would call a suitcase by some rarer name.
    *(
        Noun(name, f"{name}s", "object", "object")
        for name in ("traffic light", "stop sign", "handbag", "suitcase", "baseball glove", "wine glass", "hair drier")
    ),
)

# WordNet's own headings. No one calls a thing by them, and SigLIP finds them in every photo.
_HEADINGS = frozenset(
    """accessory apparatus art article commodity component consumer creation element entity equipment establishment
    facility formation furnishing good goods housing implement ingredient installation institution instrumentality
    instrumentation invertebrate item mammal matter mechanism merchandise module part piece product production
    quadruped structure substance supply system tableware transit transport transportation unit vertebrate ware work
    young""".split()
)
# Each names an animal or a thing, and is far better known as an insult or an obscenity.
_OFFENSIVE = frozenset(
    """ass bitch booby cock coon cracker crapper dike dyke faggot fag fagot hag hooker jackass jenny negro pecker prick
    puss pussy rape shag shitter slit snatch spade spook tit tranny wiener""".split()
)

_LEAST_LITERAL = 0.01
_FEWEST_KIN = 6  # a noun is compared with the nouns under its nearest hypernym that has so many
_NEAREST_KIN = 2
# These are cosines of phrases, after the mean of all phrases is taken out.
_LEAST_KINSHIP = 0.2  # below it, SigLIP takes the word for something else than WordNet does, or does not know it
_LEAST_LIKENESS_TO_BROADER = 0.2  # a sparrow is like a "bird", and not like a "vertebrate"
_ALIVE = 0.15  # in favour of the sense in which a "pheasant" is a bird, and not a meal
_SAME_TO_SIGLIP = 0.9
_RAREST_BROADER = 3.0  # on the Zipf scale: "lizard", but not "passerine"


def choose_nouns(count: int, learned: Collection[str], other_words: Collection[str]) -> tuple[list[Noun], Tensor]:
    """Of the `count` commonest candidates, with their phrases' vectors.

    `learned` holds the learned concepts' words, and `other_words` those that the captions seldom use as nouns.
    """
    entries = _table()["nouns"]
    commonest = sorted(filter(_is_a_name, entries), key=lambda noun: (-_frequency(noun), noun))[:count]
    fixed = [noun.name for noun in _FIXED]
    left_out = {*fixed, *other_words}
    # Of two nouns that are the same to SigLIP, the earlier is kept.
    candidates = sorted((name for name in commonest if name not in left_out), key=lambda name: name not in learned)
    names = [*fixed, *candidates]
    vectors = text_vectors([phrase_of(name) for name in names])["phrases"]
    directions = dict(zip(names, F.normalize(vectors - vectors.mean(0)), strict=True))

    senses = _senses_that_siglip_shares(candidates, directions)
    distinct = [name for name in _distinct([*fixed, *senses], directions) if name in senses]
    named = defaultdict(list)  # each synset's nouns
    for name in distinct:
        named[senses[name]].append(name)

    nouns = list(_FIXED)
    for name in distinct:
        realm = _table()["realms"][senses[name]]
        broader = _broader_than(name, senses[name], named, directions) or (realm if realm in fixed else "")
        nouns.append(Noun(name, entries[name]["plural"], realm, broader))
    row_of = {name: row for row, name in enumerate(names)}
    return nouns, vectors[[row_of[noun.name] for noun in nouns]]


def _is_a_name(noun: str) -> bool:
    return noun.split()[-1] not in _HEADINGS and _OFFENSIVE.isdisjoint(noun.split())


def _frequency(noun: str) -> float:
    """On the Zipf scale, of its uses as a thing's name: a "pull" is seldom a handle."""
    return float(_table()["nouns"][noun]["frequency"] + math.log10(literal_share(noun)))


def literal_share(noun: str) -> float:
    """Of the word's uses, that of those which name a thing."""
    entry = _table()["nouns"].get(noun)
    return max(entry["literal"], _LEAST_LITERAL) if entry else 1


def _senses_that_siglip_shares(names: Sequence[str], directions: Mapping[str, Tensor]) -> dict[str, str]:
    """For each noun, the sense whose kin in WordNet SigLIP finds most like it: a "seal" is like a "sea lion"."""
    under = defaultdict(set)
    for name in names:
        for sense in _table()["nouns"][name]["senses"]:
            for ancestor in _ancestors(sense):
                under[ancestor].add(name)

    def kinship(name: str, sense: str) -> float:
        kin = next((under[each] - {name} for each in _ancestors(sense) if len(under[each]) > _FEWEST_KIN), set())
        return _mean_of_nearest(directions[name], [directions[other] for other in kin])

    senses = {}
    for name in names:
        kinships = {sense: kinship(name, sense) for sense in _table()["nouns"][name]["senses"]}
        if shared := [sense for sense in kinships if kinships[sense] >= _LEAST_KINSHIP]:
            senses[name] = max(shared, key=lambda sense: kinships[sense] + _ALIVE * _is_an_animal(sense))
    return senses


def _is_an_animal(sense: str) -> bool:
    return bool(_table()["realms"][sense] == "animal")


def _mean_of_nearest(direction: Tensor, others: Sequence[Tensor]) -> float:
    return float((torch.stack([*others]) @ direction).topk(_NEAREST_KIN).values.mean()) if others else 0


def _distinct(names: Sequence[str], directions: Mapping[str, Tensor]) -> list[str]:
    """Of nouns that are the same to SigLIP, the first."""
    stacked = torch.stack([directions[name] for name in names])
    likeness_to_earlier = (stacked @ stacked.T).tril(-1).amax(1)
    return [name for name, likeness in zip(names, likeness_to_earlier, strict=True) if likeness < _SAME_TO_SIGLIP]


def _broader_than(name: str, sense: str, named: Mapping[str, Iterable[str]], directions: Mapping[str, Tensor]) -> str:
    """The nearest everyday word that takes it in, or "". That may be a commoner name of the same thing."""
    for synset in _ancestors(sense):
        for other in named.get(synset, ()):
            if other == name:
                break
            is_everyday = synset == sense or _frequency(other) >= _RAREST_BROADER
            if is_everyday and directions[name] @ directions[other] >= _LEAST_LIKENESS_TO_BROADER:
                return other
    return ""


@cache
def _ancestors(synset: str) -> tuple[str, ...]:
    return ancestors_in(_table()["hypernyms"], synset)


@cache
def _table() -> dict[str, Any]:
    table: dict[str, Any] = json.loads(gzip.decompress(_TABLE.read_bytes()))
    return table
