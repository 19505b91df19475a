"""Finds COCO's 80 classes in a caption, for CHAIR (Rohrbach et al. 2018): by our synonyms, or by the authors' file."""

import hashlib
import json
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

from captioning.core.english import wordnet
from captioning.core.english.lexicon import look_up
from captioning.core.english.phrases import Parse, Phrase
from captioning.core.english.tagging import Token
from captioning.core.errors import InputError
from captioning.core.example import Example
from captioning.data.instances import COCO_CLASSES
from captioning.data.reading import Reading

# Before another noun these say what kind it is, and name no one: a baby elephant, a passenger train.
_ANIMALS = "bird cat dog horse sheep cow elephant bear zebra giraffe animal cub".split()
_QUALIFIED = {"baby": _ANIMALS, "adult": _ANIMALS, "passenger": ["jet", "train"]}
_NO_OBJECTS = ("train track",)  # the authors read these two words as one name, which is in no class
_LIKENESSES = ("toy", "statue", "figurine", "sculpture", "costume")
# WordNet files these under one of the classes, but COCO's annotators mostly did not.
_SELDOM_LABELLED = frozenset(
    {"desk.1", "counter.1", "coffee_table.1", "console_table.1", "worktable.1", "cookie.1", "pancake.1"}
)


@dataclass(frozen=True)
class ObjectMention:
    text: str
    positions: tuple[int, ...]
    classes: tuple[str, ...]  # any of them makes it true: a "bike" is a bicycle or a motorcycle


@dataclass(frozen=True)
class Synonyms:
    """The content of a file like CHAIR's synonyms.txt, so that a run can keep it."""

    name: str  # the file's
    class_of: dict[str, str]  # by each of a class's names

    @property
    def checksum(self) -> str:
        return hashlib.sha256(json.dumps(self.class_of, sort_keys=True).encode()).hexdigest()


def chair_protocol(synonyms_name: str) -> str:
    whose = f"those of {synonyms_name}" if synonyms_name else "our own, so it is not comparable with a paper's"
    return f"CHAIR is as in Rohrbach et al. 2018; the synonyms are {whose}."


def noun_for(label: str) -> str:
    """A class's name as the WordNet table has it: "skis" → "ski"."""
    name = label.lower().replace("_", " ")
    return name if wordnet.senses(name) else look_up(name).noun or name


@lru_cache(wordnet.CACHED_WORDS)
def classes_of(noun: str) -> tuple[str, ...]:
    """For each sense of a noun, the nearest COCO class above it, or "" where there is none."""
    nearest = []
    for sense in wordnet.senses(noun):
        above = (_class_of_synset().get(ancestor) for ancestor in wordnet.ancestors(sense))
        nearest.append(next(filter(None, above), ""))
    if not _SELDOM_LABELLED.isdisjoint(wordnet.kinds(noun)):
        nearest.append("")
    return tuple(dict.fromkeys(nearest))


def object_mentions(parsed: Parse, synonyms: Synonyms | None) -> list[ObjectMention]:
    """With our synonyms, a mention's classes include "" if the word can also mean a thing that COCO does not label."""
    if synonyms:
        return list(_by_authors_method(parsed, synonyms.class_of))
    return [
        ObjectMention(thing.text, thing.positions, classes)
        for phrase in parsed.shown
        for thing in phrase.things
        if any(classes := classes_of(thing.lemma)) and not _only_qualifies(thing, phrase)
    ]


def unchecked_protocol(examples: Iterable[Example]) -> list[str]:
    """A sentence for the protocol, if the labels do not cover all of COCO's classes."""
    unlisted = {name for example in examples for name in example.unlisted_classes}
    if not unlisted:
        return []
    return [f"The instances do not list {len(unlisted)} of COCO's 80 classes, so CHAIR does not count those."]


def class_of_label(label: str, synonyms: Synonyms | None) -> str:
    """The authors' file may head a class's line with another of its names."""
    return synonyms.class_of.get(label, label) if synonyms else label


def _only_qualifies(thing: Token, phrase: Phrase) -> bool:
    """A "baby elephant" is no person, and a "cat figurine" or a "cat umbrella" no cat. "Pizza slices" are pizza."""
    if thing is phrase.head:
        return False
    is_likeness = any(wordnet.is_a(phrase.name, likeness) for likeness in _LIKENESSES)
    return is_likeness or any(classes_of(phrase.name)) or wordnet.is_a(thing.lemma, "person")


@cache
def _class_of_synset() -> dict[str, str]:
    return {sense: name for name in COCO_CLASSES for sense in wordnet.senses(noun_for(name))}


def _by_authors_method(parsed: Parse, class_of: dict[str, str]) -> Iterator[ObjectMention]:
    """As the paper has it: every word is made singular, two-word names come first, and no tagger is asked."""
    words = [(text, token) for token in parsed.tokens for text in token.text.split()]
    singulars = [_singular(text, class_of) for text, _ in words]
    index = 0
    while index < len(words):
        name, following = singulars[index], " ".join(singulars[index + 1 : index + 2])
        both = f"{name} {following}"
        length = 2 if both in class_of or both in _NO_OBJECTS else 1
        is_qualifier = following in _QUALIFIED.get(name, ())
        is_toilet_seat = name == "seat" and "toilet" in singulars
        found = class_of.get(" ".join(singulars[index : index + length]))
        if found and (length == 2 or not (is_qualifier or is_toilet_seat)):
            named = words[index : index + length]
            positions = tuple(dict.fromkeys(position for _, token in named for position in token.positions))
            yield ObjectMention(" ".join(text for text, _ in named), positions, (found,))
        index += length


def _singular(word: str, listed: Collection[str]) -> str:
    """The form that the file lists, if any is."""
    forms = (word, look_up(word).noun, word.removesuffix("s"))
    return next((form for form in forms if form in listed), look_up(word).noun or word)


def read_synonyms(path: Path) -> Synonyms:
    """Each line is a class and its other names, with commas between them."""
    rows = [[name.strip() for name in line.lower().split(",")] for line in Reading().text(path).splitlines()]
    class_of = {name: row[0] for row in rows for name in row if name}
    if set(COCO_CLASSES).isdisjoint(class_of):
        raise InputError(f"{path.name}: it names none of COCO's classes. Each line should read like: dog, puppy, pup")
    return Synonyms(path.name, class_of)
