"""Things that a caption only supposes. "A bench, inviting visitors to rest" does not say that anyone is there."""

import re
from collections.abc import Sequence
from itertools import takewhile

from captioning.core.english import wordnet
from captioning.core.english.lexicon import Tag
from captioning.core.english.tagging import Token

_CLAUSE_ENDS = frozenset(". ; : ! ? , while but whereas".split())
_SENTENCE_ENDS = frozenset(". ! ?".split())
# All that follows one of these in its clause is a guess, or lies in the future.
_GUESSING = re.compile(
    r"""\b(?:
          (?:suggest|indicat|impl[iy]|hint)\w* (?<!indicated) | perhaps | possibly | likely | probably | presumably
        | maybe | as[ ](?:if|though) | (?:might|may|could|would)(?![ ](?:also[ ])?be[ ](?:seen|spotted|found))
        | (?:wait\w*|ready|prepar\w*)[ ](?:for|to) | await\w*
    )\b""",
    re.VERBOSE,
)
# Before a person, these tell whom a thing is meant for.
_SERVING = frozenset("for invite allow help assist guide encourage attract welcome accommodate enable".split())
# No picture shows that someone is one of these. Captions infer them from their things.
_UNSEEN_ROLES = frozenset("owner user occupant resident inhabitant consumer".split())
_SOMEONE = ("someone", "somebody")


def is_supposed(tokens: Sequence[Token], span: range) -> bool:
    """`span` is a noun phrase's."""
    earlier, head = tokens[: span.start], tokens[span[-1]]
    if _GUESSING.search(" ".join(token.text for token in _since(_CLAUSE_ENDS, earlier))):
        return True
    following = [token.text for token in tokens[span.stop :]]
    if earlier and earlier[-1].text == "where" and _GUESSING.match(" ".join(following)):
        return True  # "a sofa, where a cat might sleep"
    if not _is_person(head):
        return False
    is_past = head.text in _SOMEONE and following[:1] in (["was"], ["had"])
    return is_past or head.lemma in _UNSEEN_ROLES or _is_served(_since(_SENTENCE_ENDS, earlier), tokens[span.start])


def _is_served(earlier: Sequence[Token], first: Token) -> bool:
    """As in "a bench for people". In "a woman helps children" and "a cake for a boy", they are there."""
    is_particular = first.tag is Tag.NUMBER or first.text in ("a", "an")
    follows_a_person = any(map(_is_person, earlier))
    return bool(earlier) and earlier[-1].lemma in _SERVING and not (is_particular or follows_a_person)


def _since(ends: frozenset[str], tokens: Sequence[Token]) -> Sequence[Token]:
    """The tokens after the last of `ends`."""
    return list(takewhile(lambda token: token.text not in ends, reversed(tokens)))[::-1]


def _is_person(token: Token) -> bool:
    return token.tag is Tag.NOUN and wordnet.is_a(token.lemma, "person")
