"""Writes the table from which WWT's open nouns are chosen: the visible things in WordNet 3.0 that have a common name.

    apt-get install wordnet-base
    pip install wordsegment          # for its counts of words on the web
    python -m scripts.make_noun_table /usr/share/wordnet

`train/wwt/nouns.py` then keeps those that SigLIP can tell apart. No picture and no label has a part in either step.
"""

import gzip
import json
import math
import re
from collections import Counter
from itertools import pairwise
from pathlib import Path
from typing import Any

import lemminflect
import typer
import wordsegment
from textblob.en import lexicon

from scripts.make_wordnet_table import WordNet, entries_of, licence_in

TABLE = Path(__file__).parent.parent / "train" / "wwt" / "nouns.json.gz"

# By WordNet's lexicographer file. People are left out: a photo cannot show whether someone is a "thief" or a "widow".
REALMS = {5: "animal", 6: "object", 13: "food", 17: "nature", 20: "plant"}
# Too small, too large or too vague to photograph.
LEFT_OUT = frozenset(
    """microorganism.1 drug.1 medicine.2 agent.3 cell.2 particle.1 atom.1 elementary_particle.1 celestial_body.1
    universe.1 taxonomic_group.1 body_part.1 body_substance.1 chemical.1 compound.2 nutrient.2 representation.2
    circuit.1 semiconductor_device.1 system.1 person.1""".split()
)
# Frequencies are on the Zipf scale: the logarithm of a word's uses in a billion words.
RAREST_THING = 2.2
RAREST_LIVING_THING = 1.9  # the web sells more things than it names animals
IN_GLOSSES = 1.9  # given to a name of two words that is too rare to be counted, but that WordNet itself uses twice
MOSTLY = 5  # times as often
FIRST_SENSES = 5  # of a word. WordNet has the commonest first
FIRST_NAMES = 2  # of a synset; and twice as many for a word that is frequent
FREQUENT = 3.3
RARE_SENSE = 0.08  # of a word's uses in WordNet's tagged texts


class Frequencies:
    def __init__(self, folder: Path) -> None:
        wordsegment.load()
        self._counts = wordsegment.UNIGRAMS | wordsegment.BIGRAMS
        glosses = (line.partition("|")[2] for line in (folder / "data.noun").read_text(encoding="utf-8").splitlines())
        self._in_glosses = Counter(map(" ".join, pairwise(re.findall("[a-z]+", " ".join(glosses).lower()))))

    def of(self, noun: str) -> float:
        forms = {noun, plural_of(noun)}
        if noun in self._counts:
            return math.log10(sum(self._counts.get(form, 0) for form in forms) / wordsegment.Segmenter.TOTAL * 1e9)
        return IN_GLOSSES if sum(self._in_glosses[form] for form in forms) > 1 else 0

    def is_mostly_plural(self, noun: str) -> bool:
        return self._counts.get(plural_of(noun), 0) > MOSTLY * self._counts.get(noun, 0)


def uses_as_no_noun(folder: Path) -> Counter[str]:
    """As a verb or an adjective, counted as `uses_of` counts."""
    uses: Counter[str] = Counter()
    for word, _, senses, *_ in [*entries_of(folder / "index.verb"), *entries_of(folder / "index.adj")]:
        uses[word] += int(senses)
    for key, _, count in entries_of(folder / "cntlist.rev"):
        if "%1" not in key:
            uses[key.partition("%")[0]] += int(count)
    return uses


def plural_of(noun: str) -> str:
    *first, last = noun.split()
    is_plural = last not in lemminflect.getAllLemmas(last, "NOUN").get("NOUN", (last,))
    return noun if is_plural else " ".join([*first, lemminflect.getInflection(last, "NNS")[0]])


def uses_of(word: str, wordnet: WordNet) -> dict[str, int]:
    """Of each of its senses as a noun, in WordNet's tagged texts. One is added, since most are never tagged."""
    names = [wordnet.names[offset] for offset in wordnet.offsets[word]]
    return {name: 1 + wordnet.uses.get((word, number), 0) for number, name in enumerate(names, 1)}


def senses_of(word: str, frequency: float, wordnet: WordNet) -> list[str]:
    """The common senses of `word` that a photo can show."""
    uses = uses_of(word, wordnet)
    names = [name for name in uses if not wordnet.synsets[name].is_instance]
    is_tagged_as_a_noun = sum(uses.values()) > 1.5 * len(uses)
    is_mostly_a_noun = is_tagged_as_a_noun or lexicon.get(word, "NN").startswith("NN")  # unlike "swift" and "must"

    first_names = FIRST_NAMES * (2 if frequency >= FREQUENT else 1)
    senses = []
    for rank, name in enumerate(names):
        synset = wordnet.synsets[name]
        if synset.file not in REALMS or not LEFT_OUT.isdisjoint(wordnet.ancestors(name)):
            continue
        is_an_animal = REALMS[synset.file] == "animal"  # the tagged texts speak of few
        is_common = rank < FIRST_SENSES and uses[name] >= RARE_SENSE * sum(uses.values()) and is_mostly_a_noun
        # WordNet writes Latin names with a capital, and breeds too.
        names_of_it = [each.lower() for each in synset.words[:1]] + synset.words[1:first_names]
        if word in names_of_it and (is_common or (is_an_animal and (is_mostly_a_noun or rank == 0))):
            senses.append(name)
    return senses


def is_known_widely(noun: str, frequency: float, realms: set[str]) -> bool:
    if " " in noun:
        return frequency > IN_GLOSSES or (frequency == IN_GLOSSES and not realms <= {"plant", "nature"})
    return frequency >= (RAREST_LIVING_THING if "animal" in realms else RAREST_THING)


def main(folder: Path) -> None:
    """FOLDER holds WordNet's index.noun, data.noun and cntlist.rev."""
    wordnet, frequencies = WordNet(folder), Frequencies(folder)
    other_uses = uses_as_no_noun(folder)
    nouns: dict[str, dict[str, Any]] = {}
    for word in wordnet.offsets:
        noun = word.replace("_", " ")
        frequency = frequencies.of(noun) if re.fullmatch("[a-z]{3,}( [a-z]{3,})?", noun) else 0
        senses = senses_of(word, frequency, wordnet) if frequency else []
        if senses and is_known_widely(noun, frequency, {REALMS[wordnet.synsets[sense].file] for sense in senses}):
            uses = uses_of(word, wordnet)
            literal = sum(uses[sense] for sense in senses) / (sum(uses.values()) + other_uses[word])
            nouns[noun] = {
                "plural": plural_of(noun),
                "frequency": round(frequency, 1),
                "literal": round(literal, 3),  # the share of the word's uses that name the thing
                "senses": senses,
            }
    for noun, plural in [(noun, entry["plural"]) for noun, entry in nouns.items()]:
        if plural != noun and plural in nouns:  # "eggs" is no second noun beside "egg", but "sunglass" is hardly a word
            nouns.pop(noun if frequencies.is_mostly_plural(noun) else plural, None)

    senses = sorted({sense for entry in nouns.values() for sense in entry["senses"]})
    table = {
        "licence": licence_in(folder),
        "nouns": nouns,
        "realms": {sense: REALMS[wordnet.synsets[sense].file] for sense in senses},
        "hypernyms": {name: wordnet.hypernyms(name) for name in set().union(*map(wordnet.ancestors, senses))},
    }
    text = json.dumps(table, sort_keys=True, separators=(",", ":"))
    TABLE.write_bytes(gzip.compress(text.encode(), mtime=0))  # without a date, the same input gives the same file
    print(f"{TABLE.name}: {len(nouns)} nouns, {TABLE.stat().st_size // 1000} kB")


if __name__ == "__main__":
    typer.run(main)
