"""What a word can be, out of context: TextBlob's tagger gives its usual tag, and LemmInflect its lemmas."""

import threading
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache

from captioning.core.english import wordnet


class Tag(Enum):
    NOUN = auto()
    VERB = auto()
    ADJECTIVE = auto()
    ADVERB = auto()
    DETERMINER = auto()
    NUMBER = auto()
    PREPOSITION = auto()
    CONJUNCTION = auto()
    PRONOUN = auto()
    AUXILIARY = auto()
    PUNCTUATION = auto()


CONTENT_TAGS = (Tag.NOUN, Tag.VERB, Tag.ADJECTIVE, Tag.NUMBER)
# By the first two letters of a Penn Treebank tag. Any other is read as an adverb, which the judge passes over.
_PENN_TAGS = {
    "NN": Tag.NOUN,
    "FW": Tag.NOUN,
    "VB": Tag.VERB,
    "JJ": Tag.ADJECTIVE,
    "DT": Tag.DETERMINER,
    "PO": Tag.DETERMINER,
    "CD": Tag.NUMBER,
    "IN": Tag.PREPOSITION,
    "TO": Tag.PREPOSITION,
    "CC": Tag.CONJUNCTION,
    "PR": Tag.PRONOUN,
    "WP": Tag.PRONOUN,
    "WD": Tag.PRONOUN,
    "EX": Tag.PRONOUN,
    "MD": Tag.AUXILIARY,
}
SIDES = ("left", "right")
_AUXILIARIES = ("be", "have", "do")
# The tagger learned from newspapers, where these are used otherwise.
_CAPTION_TAGS = {
    **dict.fromkeys(SIDES, Tag.ADJECTIVE),
    **dict.fromkeys(("something", "anything", "nothing", "everything", "that", "i", "others"), Tag.PRONOUN),
    **dict.fromkeys(("down", "up", "next", "past", "opposite", "alongside", "atop"), Tag.PREPOSITION),
    **dict.fromkeys(("pedestrian", "individual", "male", "female", "convertible"), Tag.NOUN),
    **dict.fromkeys(("while", "whilst", "whereas", "although"), Tag.CONJUNCTION),
}
# The commonest words of neighbouring languages, which English dictionaries list too.
_FOREIGN = frozenset(
    "un une el la le les los las de del des du en dos con sur par die der das den im di il e y".split()
)
_PLURALS = ("people", "police", "cattle")
_LOADING = threading.Lock()  # both libraries read their files at first use, and neither guards that


@dataclass(frozen=True, slots=True)
class Entry:
    usual_tag: Tag
    noun: str  # the lemma as a noun; "" if it cannot be one
    verb: str  # likewise as a verb
    is_plural: bool  # if a noun
    is_english: bool


@lru_cache(wordnet.CACHED_WORDS)
def look_up(word: str) -> Entry:
    """`word` is in lower case."""
    if not any(map(str.isalnum, word)):
        return Entry(Tag.PUNCTUATION, "", "", is_plural=False, is_english=False)
    with _LOADING:
        import lemminflect  # these two take a second to import
        from textblob.en import lexicon, parser

        ((_, penn_tag),) = parser.find_tags([word])
        lemmas = lemminflect.getAllLemmas(word)
        is_listed = word in lexicon

    tag = Tag.DETERMINER if penn_tag == "PRP$" else _PENN_TAGS.get(penn_tag[:2], Tag.ADVERB)
    tag = Tag.NUMBER if word.isdecimal() else _CAPTION_TAGS.get(word, tag)  # it learned from tweets that "2" is "to"
    verb = lemmas.get("VERB", lemmas.get("AUX", ("",)))[0]
    if verb in _AUXILIARIES:
        tag = Tag.AUXILIARY
    noun = _noun_lemma(word, lemmas.get("NOUN", ()))
    is_function_word = is_listed and tag not in (*CONTENT_TAGS, Tag.ADVERB)
    is_known = bool(lemmas or noun or is_function_word or tag is Tag.NUMBER or word == "not")
    is_english = is_known and word not in _FOREIGN
    if noun and not lemmas and not is_listed:  # the tagger only guessed, by the word's ending
        tag = Tag.NOUN
    if tag is Tag.ADJECTIVE and list(lemmas) == ["NOUN"] and wordnet.senses(noun):  # "sandal"
        tag = Tag.NOUN
    if not noun and not lemmas and tag is Tag.NOUN:
        noun = word
    return Entry(tag, noun, verb, is_plural=noun not in ("", word) or word in _PLURALS, is_english=is_english)


def lemma(word: str) -> str:
    """The dictionary form of a word in its usual use: "Dogs," → "dog", "ran" → "run"."""
    word = word.lower().strip(""" .,;:!?"'()*""")
    entry = look_up(word)
    if entry.usual_tag in (Tag.VERB, Tag.AUXILIARY):
        return entry.verb or entry.noun or word
    return (entry.noun or entry.verb or word) if entry.usual_tag is Tag.NOUN else word


def plural_of(noun: str) -> str:
    *first, last = noun.split()
    if last == "person":  # and not "persons"
        return " ".join([*first, "people"])
    with _LOADING:
        import lemminflect

        return " ".join([*first, lemminflect.getInflection(last, "NNS")[0]])


def _noun_lemma(word: str, lemmas: tuple[str, ...]) -> str:
    """LemmInflect lacks newer nouns such as "snowboarders". WordNet has their singulars."""
    guesses = lemmas or (word.removesuffix("s"), word.removesuffix("es"), word)
    return next((guess for guess in guesses if wordnet.senses(guess)), lemmas[0] if lemmas else "")
