"""The noun phrases of a caption that name visible things, each with its number and attributes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import takewhile

from captioning.core.english import wordnet
from captioning.core.english.attributes import MEANINGS, number_of
from captioning.core.english.lexicon import CONTENT_TAGS, Tag
from captioning.core.english.supposing import is_supposed
from captioning.core.english.tagging import SINGULAR_DETERMINERS, Token, is_english, tag_words

CACHED_CAPTIONS = 10_000  # references are read again for each model, and in each round of validation
PICTURE_NOUNS = frozenset("image picture photo photograph pic frame shot scene view snapshot".split())
VAGUE_NOUNS = frozenset("thing object item stuff".split())
# WordNet has a visible sense for each, but a caption uses them of the picture, or to say where or how many.
_NOT_THINGS = (
    PICTURE_NOUNS
    | VAGUE_NOUNS
    | frozenset(
        """viewer photographer subject lighting closeup background foreground backdrop setting side left right top
        bottom middle center centre front back rear edge corner end part area place spot row line set piece
        color colour material addition feature element work transportation transit total mix bit preparation
        setup member weather spread""".split()
    )
)
_NEGATIONS = ("no", "without", "not", "nor", "missing")
_IN_A_PREDICATE = (Tag.VERB, Tag.AUXILIARY, Tag.ADVERB, Tag.PREPOSITION)


@dataclass(frozen=True, slots=True, eq=False)  # each is itself alone, which also makes look-ups fast
class Phrase:
    span: range  # of tokens, from its determiner to its head
    head: Token
    modifiers: tuple[Token, ...]  # between those two
    opener: Token | None  # "a", "the", "two"
    attributes: tuple[Token, ...]  # its colours, sizes and materials; also as in "the bus is red"
    things: tuple[Token, ...]  # the nouns that name visible things: both of those in "a pizza box"
    is_negated: bool  # "no people", "without a hat"

    @property
    def name(self) -> str:
        return self.head.lemma

    @property
    def count(self) -> int | None:
        """How many there are said to be, if that is said."""
        if self.opener is None:
            return None
        if self.opener.text in SINGULAR_DETERMINERS:
            return None if self.head.is_plural else 1
        return number_of(self.opener.text) if self.head.is_plural or not self.modifiers else None  # "two story house"

    def values(self, attribute: str) -> set[str]:
        meanings = (MEANINGS[token.text] for token in self.attributes)
        return {value for name, value in meanings if name == attribute}


@dataclass(frozen=True, slots=True)
class Parse:
    tokens: tuple[Token, ...]
    phrases: tuple[Phrase, ...]  # all noun phrases, whatever they name
    shown: tuple[Phrase, ...]  # those that say that some visible thing is there
    is_english: bool


def parse(words: Sequence[str]) -> Parse:
    return _parse(tuple(words))


def parse_references(captions: Sequence[str]) -> list[Parse]:
    """Those that are in English."""
    return [parsed for caption in captions if (parsed := parse(caption.split())).is_english]


def is_thing(token: Token) -> bool:
    return token.tag is Tag.NOUN and token.lemma not in _NOT_THINGS and bool(wordnet.senses(token.lemma))


def thing_positions(words: Sequence[str]) -> list[int]:
    """The nouns that name visible things. Both words of "hot dog" count."""
    things = (thing for phrase in parse(words).phrases for thing in phrase.things)
    return sorted({position for thing in things for position in thing.positions})


def content_positions(words: Sequence[str]) -> list[int]:
    """Nouns, main verbs, adjectives and numbers. In another language, every word that is not punctuation."""
    parsed = parse(words)
    tags = CONTENT_TAGS if parsed.is_english else set(Tag) - {Tag.PUNCTUATION}
    content = (token for token in parsed.tokens if token.tag in tags and token.lemma not in PICTURE_NOUNS)
    return sorted({position for token in content for position in token.positions})


@lru_cache(CACHED_CAPTIONS)
def _parse(words: tuple[str, ...]) -> Parse:
    tokens = _with_colors_as_adjectives(tag_words(words))
    phrases = tuple(_phrases(tokens))
    named = (phrase for phrase in phrases if phrase.things and not phrase.is_negated)
    shown = tuple(phrase for phrase in named if not is_supposed(tokens, phrase.span))
    return Parse(tokens, phrases, shown, is_english(tokens))


def _with_colors_as_adjectives(tokens: Sequence[Token]) -> tuple[Token, ...]:
    """The tagger takes "silver" and "rubber" for nouns. Only "orange" is a thing, and only where it ends a phrase."""
    return tuple(
        replace(token, tag=Tag.ADJECTIVE) if token.text in MEANINGS and not _is_fruit(tokens, index) else token
        for index, token in enumerate(tokens)
    )


def _is_fruit(tokens: Sequence[Token], index: int) -> bool:
    """As in "an orange sitting on a plate", and not in "an orange serving tray"."""
    if tokens[index].text != "orange" or tokens[index].tag is not Tag.NOUN:
        return False
    following = next((token.tag for token in tokens[index + 1 :] if token.tag is not Tag.VERB), None)
    return following not in (Tag.NOUN, Tag.ADJECTIVE)


def _phrases(tokens: Sequence[Token]) -> Iterator[Phrase]:
    floor = 0  # where the last phrase ended
    is_negated = False
    for index, token in enumerate(tokens):
        if token.tag is not Tag.NOUN or _modifies_next(tokens, index):
            continue
        start = index
        while start > floor and _is_modifier(tokens, start - 1):
            start -= 1
        modifiers = tuple(tokens[start:index])
        opener = tokens[start - 1] if start > floor and tokens[start - 1].tag in (Tag.DETERMINER, Tag.NUMBER) else None
        start -= opener is not None
        attributes = tuple(word for word in (*modifiers, *_predicate(tokens, index + 1)) if word.text in MEANINGS)
        is_listed = opener is None and all(word.text in (",", "or") for word in tokens[floor:start])
        is_negated = (is_negated and is_listed) or _is_denied(tokens, start, index)  # "no people, cars or bikes"
        floor = index + 1
        things = tuple(filter(is_thing, modifiers if _is_quantity(tokens, index) else (*modifiers, token)))
        yield Phrase(range(start, floor), token, modifiers, opener, attributes, things, is_negated)


def is_group(noun: str) -> bool:
    return "group.1" in wordnet.kinds(noun)


def _is_quantity(tokens: Sequence[Token], head: int) -> bool:
    """ "A couple of dogs" are no couple, and "a lot of people" no parking lot."""
    is_before_of = head + 1 < len(tokens) and tokens[head + 1].text == "of"
    return is_before_of and (tokens[head].lemma == "lot" or is_group(tokens[head].lemma))


def _is_denied(tokens: Sequence[Token], start: int, head: int) -> bool:
    """As in "no dog", "without a hat" or "the owner is not visible"."""
    after = [token.lemma for token in tokens[head + 1 : head + 4]]
    is_unseen = after[:2] == ["be", "not"] and after[-1] in ("visible", "show", "see", "present")
    has_negation = any(word.text in _NEGATIONS for word in tokens[max(start - 1, 0) : head])
    return is_unseen or has_negation or _follows_a_denied_verb(tokens, start)


def _follows_a_denied_verb(tokens: Sequence[Token], start: int) -> bool:
    """As in "is not holding a ball" or "cannot identify people".

    "Is not holding the ball" grants the ball, and "is not far from a cat" denies only a place.
    """
    if tokens[start].tag is Tag.DETERMINER and tokens[start].text not in ("a", "an", "any"):
        return False
    before = reversed(tokens[:start])
    reaches_the_thing = tokens[start].text == "any"
    for token in takewhile(lambda token: token.tag in _IN_A_PREDICATE, before):
        if token.text in ("not", "never"):
            return reaches_the_thing
        reaches_the_thing |= token.tag in (Tag.VERB, Tag.AUXILIARY)
    return False


def _modifies_next(tokens: Sequence[Token], index: int) -> bool:
    return index + 1 < len(tokens) and tokens[index + 1].tag is Tag.NOUN and not tokens[index].is_plural


def _is_modifier(tokens: Sequence[Token], index: int) -> bool:
    token = tokens[index]
    previous = tokens[index - 1].tag if index else None
    if token.tag is Tag.VERB:  # "a parked car", but not "is parking cars"
        return previous in (Tag.DETERMINER, Tag.NUMBER, Tag.ADJECTIVE)
    if token.text in ("and", ","):  # "a red and white bus"
        earlier = [other for other in tokens[max(index - 2, 0) : index] if other.text != ","]  # "red, white, and blue"
        later = [other for other in tokens[index + 1 : index + 3] if other.text != "and"]
        return bool(earlier and later) and earlier[-1].tag is Tag.ADJECTIVE and later[0].tag is Tag.ADJECTIVE
    return token.tag in (Tag.NOUN, Tag.ADJECTIVE) or token.text == "very"


def _predicate(tokens: Sequence[Token], start: int) -> Sequence[Token]:
    """The adjectives in "… is red and white", unless they open another noun phrase."""
    if start >= len(tokens) or tokens[start].lemma != "be":
        return ()
    stop = start + 1
    while stop < len(tokens) and (tokens[stop].tag is Tag.ADJECTIVE or tokens[stop].text == "and"):
        stop += 1
    return () if stop < len(tokens) and tokens[stop].tag is Tag.NOUN else tokens[start + 1 : stop]
