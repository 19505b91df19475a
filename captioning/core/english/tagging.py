"""A caption's words, as any model shows them → tokens with a part of speech and a lemma."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from captioning.core.english import wordnet
from captioning.core.english.lexicon import CONTENT_TAGS, Tag, look_up

SINGULAR_DETERMINERS = ("a", "an", "one", "another", "each", "every", "this")
_PIECE = re.compile(
    r"""
      <[^<>\s]+> | \[unk\]
    | \b(?:ca|wo)(?=n't) | \w+(?=n't) | n't | '(?:s|re|ve|ll|d|m)\b
    | \w+-(?:like|shaped|themed|free|friendly)\b  # "puppy-like" names no puppy
    | \w+ | [.,;:!?]
    """,
    re.VERBOSE,
)
_BRACKET = re.compile(r"-[lr][rsc]b-|[()]")
_UNKNOWN_WORDS = ("<unk>", "[unk]")
_SPELT_OUT = {
    "n't": "not",
    "ca": "can",
    "wo": "will",
    "'re": "are",
    "'ve": "have",
    "'ll": "will",
    "'d": "had",
    "'m": "am",
}
# Data sets that strip punctuation leave "isn t" and "isnt".
_STRIPPED_NEGATION = re.compile(r"(is|are|was|were|has|have|does|do|did)nt?")
_OPENS_A_NOUN_PHRASE = (Tag.DETERMINER, Tag.ADJECTIVE, Tag.NUMBER)
_BEFORE_A_VERB = (Tag.NOUN, Tag.PRONOUN, Tag.AUXILIARY)
# The tagger takes these for adjectives. So it does "delicious" and "cozy", which are nouns too, but never in a caption.
_ALSO_THINGS = frozenset(
    """orange remote net platter urinal plain stable liquid feline canine concrete cooler cherry tabby key lighter
    cleaner""".split()
)
FRAMED_PICTURE = "framed picture"  # the lemma of a picture that is a thing in the picture
_WHAT_A_FRAMED_PICTURE_DOES = re.compile(
    r"""(?:(?:on|in)[ ]the[ ](?:left|right|middle)[ ])?(?:
          (?:is[ ])?(?:hang\w*|hung) | on[ ](?:the|a)[ ]wall | moved | changed[ ]its[ ]location
        | (?:has[ ]been|was)[ ](?:added|newly|removed|replaced) | has[ ](?:appeared|disappeared|moved)
        | is[ ](?:gone|no[ ]longer[ ]there|in[ ]a[ ]different|missing(?![ ](?:an?|the)\b))
    )\b""",
    re.VERBOSE,
)
_ENGLISH_SHARE = 0.5  # other languages borrow words: "un chat sur une table" reaches 0.4


@dataclass(frozen=True, slots=True)
class Token:
    text: str  # in lower case; a compound such as "hot dogs" is one token
    positions: tuple[int, ...]  # among the caption's words
    tag: Tag
    lemma: str
    is_plural: bool = False


def tag_words(words: Sequence[str]) -> tuple[Token, ...]:
    pieces = list(_pieces(words))
    texts = [text for text, _ in pieces]
    tokens: list[Token] = []
    index = 0
    while index < len(pieces):
        pair = pieces[index : index + 2]
        if compound := _compound(pair, tokens) or _proper_name(pair, words):
            tokens.append(compound)
            index += 2
        else:
            following = texts[index + 1] if index + 1 < len(texts) else "."
            tokens.append(_token(*pieces[index], tokens, following))
            index += 1
    return tuple(_with_framed_pictures(list(_with_adjectives_as_nouns(tokens))))


def is_english(tokens: Sequence[Token]) -> bool:
    words = [word for token in tokens if token.tag is not Tag.PUNCTUATION for word in token.text.split()]
    words = [word for word in words if not word[0].isdigit()] or words  # "1st" and "747" speak for no language
    return sum(look_up(word).is_english for word in words) > _ENGLISH_SHARE * len(words)


def _pieces(words: Sequence[str]) -> Iterator[tuple[str, int]]:
    """Lower-case words and punctuation, each with the position of the word that holds it."""
    previous = ""
    for position, word in enumerate(words):
        for piece in _split(word):
            if stripped := _STRIPPED_NEGATION.fullmatch(piece):
                yield from ((stripped[1], position), ("not", position))
            elif piece == "cannot":
                yield from (("can", position), ("not", position))
            elif piece in ("'s", "s") and previous in ("there", "it", "that", "he", "she", "here"):
                yield "is", position
            elif piece in _UNKNOWN_WORDS:
                yield "something", position
            elif not piece.startswith("<") and not (piece == "t" and _STRIPPED_NEGATION.fullmatch(previous)):
                yield _SPELT_OUT.get(piece, piece), position
            previous = piece


@lru_cache(wordnet.CACHED_WORDS)
def _split(word: str) -> tuple[str, ...]:
    """A bracket counts as a comma."""
    plain = unicodedata.normalize("NFKC", word).lower().replace("’", "'")
    return tuple(_PIECE.findall(_BRACKET.sub(",", plain)))


def _compound(pair: Sequence[tuple[str, int]], before: Sequence[Token]) -> Token | None:
    if len(pair) < 2:
        return None
    (first, first_position), (second, second_position) = pair
    entry = look_up(second)
    name = f"{first} {entry.noun or second}"
    if name == FRAMED_PICTURE:  # it is read later, with its other wordings
        return None
    if not wordnet.senses(name) or (entry.is_plural and entry.verb and _is_one_thing(before)):  # "a bus stops"
        return None
    expects_a_verb = bool(before) and (before[-1].tag in _BEFORE_A_VERB or before[-1].text == "to")
    if expects_a_verb and look_up(first).usual_tag is Tag.VERB:  # "a man drinking water"
        return None
    positions = tuple(dict.fromkeys((first_position, second_position)))
    return Token(f"{first} {second}", positions, Tag.NOUN, name, entry.is_plural)


def _proper_name(pair: Sequence[tuple[str, int]], words: Sequence[str]) -> Token | None:
    """Two capitalised nouns within a sentence in lower case: a "Burger King" is no king, and no burger."""
    positions = tuple(position for _, position in pair)
    if len(set(positions)) < 2 or positions[0] == 0 or words[positions[0] - 1].endswith((".", ":")):
        return None
    if not all(words[at].istitle() and look_up(text).usual_tag is Tag.NOUN for text, at in pair):
        return None
    if not any(word.islower() and look_up(word).usual_tag in CONTENT_TAGS for word in words):  # A Title Has Only These
        return None
    name = " ".join(text for text, _ in pair)
    return Token(name, positions, Tag.NOUN, name)


def _token(text: str, position: int, before: Sequence[Token], following: str) -> Token:
    entry = look_up(text)
    tag = entry.usual_tag
    if tag in (Tag.NOUN, Tag.VERB):
        if entry.noun and entry.verb:
            tag = _noun_or_verb(text, before, following)
        elif entry.noun or entry.verb:
            tag = Tag.NOUN if entry.noun else Tag.VERB
        else:
            tag = Tag.ADJECTIVE
    elif text == "can" and before and before[-1].tag in (*_OPENS_A_NOUN_PHRASE, Tag.NOUN):
        tag = Tag.AUXILIARY if following in ("be", "not", "no", "now", "also") else Tag.NOUN
    if tag is Tag.NOUN:
        return Token(text, (position,), tag, entry.noun or text, entry.is_plural)
    return Token(text, (position,), tag, (entry.verb or text) if tag in (Tag.VERB, Tag.AUXILIARY) else text)


def _noun_or_verb(text: str, before: Sequence[Token], following: str) -> Tag:
    """For a word that can be either, such as "skis", "park" or "building"."""
    entry = look_up(text)
    previous = before[-1] if before else None
    takes_an_object = look_up(following).usual_tag is Tag.DETERMINER and following != "'s"
    is_participle = text != entry.verb and not text.endswith("s")
    if previous is None or previous.tag in _OPENS_A_NOUN_PHRASE:
        is_modifier = is_participle and look_up(following).usual_tag is Tag.NOUN  # "a sleeping cat"
        return Tag.VERB if is_modifier and entry.usual_tag is Tag.VERB else Tag.NOUN
    if is_participle:
        is_action = takes_an_object or previous.tag is Tag.AUXILIARY or _is_person(previous)
        return Tag.VERB if is_action else entry.usual_tag
    is_visible = bool(wordnet.senses(entry.noun))
    if previous.text == "that" and is_visible and not entry.is_plural and not takes_an_object:  # "that truck is gone"
        return Tag.NOUN
    if previous.text in ("and", "or", ",") and is_visible and not takes_an_object:  # "a toilet and sink"
        is_listed = len(before) > 1 and before[-2].tag in (Tag.NOUN, Tag.PUNCTUATION)
        has_verb = any(token.tag is Tag.VERB and token.text.endswith("s") for token in before)
        if is_listed and not (has_verb and entry.is_plural):  # but "wears a hat and skis"
            return Tag.NOUN
    if previous.tag is Tag.PRONOUN or (previous.text == "to" and takes_an_object):
        return Tag.VERB
    if previous.tag is Tag.NOUN:
        agrees = previous.is_plural == (text == entry.verb)  # "men ski", "a man skis"
        if agrees and (takes_an_object or _is_person(previous) or previous.is_plural or _is_one_thing(before)):
            return Tag.VERB
        return entry.usual_tag if agrees else Tag.NOUN
    if previous.tag in (Tag.PREPOSITION, Tag.VERB) and previous.text != "to":
        return Tag.NOUN
    return Tag.VERB if takes_an_object else entry.usual_tag


def _is_person(token: Token) -> bool:
    return wordnet.is_a(token.lemma, "person")


def _is_one_thing(before: Sequence[Token]) -> bool:
    """Whether the noun phrase that is being read began with "a" or the like, so that no plural can end it."""
    for token in reversed(before):
        if token.text in ("few", "couple", "dozen"):
            return False
        if token.tag not in (Tag.NOUN, Tag.ADJECTIVE):
            return token.text in SINGULAR_DETERMINERS
    return False


def _with_adjectives_as_nouns(tokens: Sequence[Token]) -> Iterator[Token]:
    """ "An orange" and "a remote" end their phrases; in "an orange and white cat" the phrase goes on."""
    for index, token in enumerate(tokens):
        if token.tag is Tag.ADJECTIVE and token.text in _ALSO_THINGS:
            after = [other.tag for other in tokens[index + 1 : index + 3]]
            is_listed = after[1:] == [Tag.ADJECTIVE] and after[0] in (Tag.CONJUNCTION, Tag.PUNCTUATION)
            goes_on = is_listed or after[:1] in ([Tag.NOUN], [Tag.ADJECTIVE])
            if not goes_on and _follows_a_determiner(tokens[:index]):
                token = replace(token, tag=Tag.NOUN)
        yield token


def _with_framed_pictures(tokens: Sequence[Token]) -> Iterator[Token]:
    """ "The photograph shows a dog" tells of the picture itself. "A photograph hangs on the wall" names a thing."""
    for index, token in enumerate(tokens):
        if token.lemma in ("photograph", "photo", "picture"):
            following = " ".join(other.text for other in tokens[index + 1 : index + 8])
            is_framed = index > 0 and tokens[index - 1].text == "framed"
            if is_framed or _WHAT_A_FRAMED_PICTURE_DOES.match(following):
                token = replace(token, tag=Tag.NOUN, lemma=FRAMED_PICTURE)
        yield token


def _follows_a_determiner(before: Sequence[Token]) -> bool:
    opener = next((token for token in reversed(before) if token.tag is not Tag.ADJECTIVE), None)
    return opener is not None and opener.tag in (Tag.DETERMINER, Tag.NUMBER, Tag.NOUN)
