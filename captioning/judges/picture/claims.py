"""What a caption claims that a look at the photo can check: that a thing is there, its colour, count and side."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from captioning.core.english import wordnet
from captioning.core.english.attributes import MEANINGS
from captioning.core.english.lexicon import Tag
from captioning.core.english.phrases import PICTURE_NOUNS, Parse, Phrase
from captioning.core.english.tagging import Token
from captioning.judges.chair import classes_of

Kind = Literal["thing", "color", "count", "side"]

OTHER_THING = "other thing"
MOST_COUNTED = 5  # neither model counts further
_OUTSIDE_THE_PICTURE = ("camera", "sun")  # "looks at the camera", "sits in the sun"
COME_IN_PAIRS = ("glasses", "sunglasses", "goggles", "shorts", "pants", "jeans", "trousers")
_PICTURE = "|".join(PICTURE_NOUNS)
# Not "to the left of the car", which is a relation, nor "on the left side of the road".
_ON_A_SIDE = re.compile(
    rf"(?:on|to|towards?|at|in|near) the (?:far |top |bottom |upper |lower )?(?P<side>left|right)"
    rf"(?: hand)?(?: side| edge| corner)?(?: of the (?:{_PICTURE})\b|(?= [.,;]| and\b| while\b| is\b| are\b|$))"
)
_BETWEEN_A_THING_AND_ITS_PLACE = (Tag.VERB, Tag.AUXILIARY, Tag.ADVERB, Tag.ADJECTIVE)


@dataclass(frozen=True)
class Claim:
    kind: Kind
    noun: str  # in the singular
    positions: tuple[int, ...] = ()  # of the words that make the claim
    value: str = ""  # the colour, the count or the side

    def of_its_thing(self) -> "Claim":
        return Claim("thing", self.noun)

    @property
    def scale(self) -> str:
        """By which its clues are weighed. Real models' mistakes are only labelled for COCO's classes."""
        classes = classes_of(self.noun) or classes_of(self.noun.split()[-1])  # one for each sense
        is_of_coco = bool(classes) and all(classes)
        return OTHER_THING if self.kind == "thing" and not is_of_coco else self.kind


def claims_of(caption: Parse) -> list[Claim]:
    """Each thing's own claim comes before those about it."""
    return [claim for phrase in caption.shown if _can_be_looked_for(phrase) for claim in _claims_in(phrase, caption)]


def looked_for(noun: str) -> str:
    """A look does not tell whether someone is a mother or a tourist, and we do not let it guess their gender."""
    senses = wordnet.senses(noun)
    return "person" if senses and "person.1" in wordnet.ancestors(senses[0]) else noun


def _can_be_looked_for(phrase: Phrase) -> bool:
    """A "train ride" need not show a train. A hand or a face is there whenever its owner is."""
    is_outside = phrase.name in _OUTSIDE_THE_PICTURE and phrase.opener is not None and phrase.opener.text == "the"
    return phrase.head in phrase.things and "body_part.1" not in wordnet.kinds(phrase.name) and not is_outside


def _name_of(phrase: Phrase) -> str:
    """In the singular, with both words of "pizza box" or "wet suit"."""
    head = phrase.head
    if head.text in COME_IN_PAIRS:
        return head.text
    name = head.lemma if head.is_plural else head.text
    before = phrase.modifiers[-1:]
    return " ".join(
        [*(word.text for word in before if word in phrase.things or wordnet.senses(word.text + name)), name]
    )


def _claims_in(phrase: Phrase, caption: Parse) -> Iterator[Claim]:
    is_person = looked_for(phrase.name) == "person"
    named = [phrase.head] if is_person else phrase.things[-2:]  # both words of "pizza box"
    noun = "person" if is_person else _name_of(phrase)
    yield Claim("thing", noun, tuple(position for word in named for position in word.positions))

    if not is_person:  # "a black man" is no colour, and "a man in red" no attribute
        for word in phrase.attributes:
            attribute, value = MEANINGS[word.text]
            if attribute == "color":
                yield Claim("color", noun, word.positions, value)
    # "Two men" may be among five people, and a count of "two other cars" is only of a part.
    is_all_of_them = phrase.name in ("person", "people") or not is_person
    brought_in = [other for other in caption.shown if other.opener and other.opener.text != "the"]
    is_only_mention = sum(looked_for(other.name) == looked_for(phrase.name) for other in brought_in) == 1
    if phrase.opener and 1 < (phrase.count or 0) <= MOST_COUNTED and is_all_of_them and is_only_mention:
        yield Claim("count", noun, phrase.opener.positions, str(phrase.count))
    if side := _side_of(phrase, caption):
        yield Claim("side", noun, side.positions, side.text)


def _side_of(phrase: Phrase, caption: Parse) -> Token | None:
    """The "left" of "a bus is parked on the left", or of "on the left, there is a bus"."""
    tokens = caption.tokens
    after = phrase.span.stop
    while after < len(tokens) and tokens[after].tag in _BETWEEN_A_THING_AND_ITS_PLACE:
        after += 1
    is_a_landmark = phrase.span.start > 0 and tokens[phrase.span.start - 1].tag is Tag.PREPOSITION
    if not is_a_landmark and (side := _side_at(tokens[after:])):
        return side

    ends = (index for index in range(phrase.span.start) if tokens[index].text in (".", "!", "?"))
    start = max(ends, default=-1) + 1
    is_first = not any(start <= other.span.start < phrase.span.start for other in caption.shown)
    return _side_at(tokens[start : phrase.span.start]) if is_first else None


def _side_at(tokens: Sequence[Token]) -> Token | None:
    found = _ON_A_SIDE.match(" ".join(token.text for token in tokens))
    return next(token for token in tokens if token.text == found["side"]) if found else None
