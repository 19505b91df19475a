"""Reads a change caption as clauses: in each, what changed, how, where, and which way."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from captioning.core.english import wordnet
from captioning.core.english.attributes import MEANINGS
from captioning.core.english.phrases import CACHED_CAPTIONS, VAGUE_NOUNS, Phrase, parse
from captioning.core.verdict import SEVERAL
from captioning.data.scenes.language import RELATIONS
from captioning.judges.changes.cues import Cue
from captioning.judges.changes.splitting import clause_spans
from captioning.judges.changes.syntax import Syntax

_VAGUE_PRONOUNS = ("something", "it")
_PLACES = {
    **{word: ("horizontal", word) for word in ("left", "right", "middle")},
    **dict.fromkeys(("center", "centre"), ("horizontal", "middle")),
    **dict.fromkeys(("top", "upper"), ("vertical", "top")),
    **dict.fromkeys(("bottom", "lower"), ("vertical", "bottom")),
}
_DIRECTIONS = {
    word: ("direction", value)
    for value in ("left", "right", "up", "down", "forward", "backward")
    for word in (value, f"{value}s", f"{value}ward", f"{value}wards")
}
_TOWARDS = ("to", "toward", "towards")
_AFTER_THE_ADVERB_RIGHT = frozenset("next behind by beside above below under now there outside".split())


@dataclass(frozen=True, slots=True)
class Detail:
    """One word's claim, such as ("color", "red"), ("horizontal", "left") or ("new color", "blue")."""

    facet: str
    value: str
    text: str
    positions: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Landmark:
    """A thing that the clause names only to say where its subject is."""

    phrase: Phrase
    details: tuple[Detail, ...]  # its attributes, and the subject's "relation" to it


@dataclass(frozen=True, slots=True)
class Clause:
    kind: str  # one of CHANGES, or "" where none can be read
    allows: tuple[str, ...] = ()  # other kinds of which the words could be true
    verb: tuple[int, ...] = ()  # positions of the words that tell the kind
    thing: str = ""  # the subject's lemma; "" for "something", "the red object" or no subject
    thing_positions: tuple[int, ...] = ()  # empty only where there is no subject
    details: tuple[Detail, ...] = ()
    landmarks: tuple[Landmark, ...] = ()


def read_clauses(words: Sequence[str]) -> tuple[Clause, ...]:
    """Every clause with a change or a subject. In a reference, each may tell of a change."""
    return _read(tuple(words))


def answer_clauses(words: Sequence[str]) -> tuple[Clause, ...]:
    """The clauses that make a caption's answer. A chat model also sets the scene, and says what stayed the same."""
    clauses = read_clauses(words)
    unreadable = [clause for clause in clauses if not clause.kind and clause.verb]  # "was replaced"
    changes = [clause for clause in clauses if clause.kind not in ("", "none")]
    unchanged = [clause for clause in clauses if clause.kind == "none"]
    if certain := [clause for clause in changes if "none" not in clause.allows]:
        return (*certain, *unreadable)
    # What is said to be in the first picture and in the second has neither come nor gone.
    unpaired = [c for c in changes if not any(o.thing == c.thing and o.kind != c.kind for o in changes)]
    descriptions = [replace(clause, kind="", allows=()) for clause in clauses]
    return tuple(unreadable or unchanged or unpaired or descriptions)


def reported_kind(words: Sequence[str]) -> str:
    """One of CHANGES, SEVERAL, or "" where the caption tells no kind that can be read."""
    kinds = [clause.kind for clause in answer_clauses(words) if clause.kind] if parse(words).is_english else []
    if len(kinds) > 1 and kinds[0] != "none":
        return SEVERAL
    return kinds[0] if kinds else ""


@lru_cache(CACHED_CAPTIONS)
def _read(words: tuple[str, ...]) -> tuple[Clause, ...]:
    caption = Syntax(words)
    clauses: list[Clause] = []
    for span in clause_spans(caption):
        for clause in _clauses_in(caption, span):
            if clauses and _is_about_it(caption, clause):
                clause = replace(clause, thing=clauses[-1].thing)
            if (clause.kind or clause.thing_positions) and not any(_restates(clause, other) for other in clauses):
                clauses.append(clause)
    return tuple(clauses)


def _is_about_it(caption: Syntax, clause: Clause) -> bool:
    """Whether the subject is an "it" that stands right before the verb."""
    subject = next((token for token in caption.tokens if token.positions == clause.thing_positions), None)
    if subject is None or not clause.verb:
        return False
    return subject.text == "it" and clause.verb[0] - subject.positions[0] <= 1


def _restates(clause: Clause, earlier: Clause) -> bool:
    """As the second clause of "the cat is gone; it was removed" does."""
    is_same = (clause.kind, clause.allows, clause.thing) == (earlier.kind, earlier.allows, earlier.thing)
    return is_same and bool(clause.thing) and not clause.details


def _clauses_in(caption: Syntax, span: range) -> Iterator[Clause]:
    """One for each subject: "the car and the van are gone" tells of two changes."""
    subjects = caption.subjects(span)
    cue = caption.cue(span, subjects) or Cue("", range(0))
    verb = [index for index in cue.span if caption.words[index] not in MEANINGS]  # not the "red" of "from red to"
    others = [phrase for phrase in caption.things_in(span) if phrase not in subjects]
    relations = {phrase: _relation(caption, phrase) for phrase in others if _is_landmark(phrase, cue)}
    clause = Clause(
        cue.kind,
        cue.allows,
        verb=caption.positions(span if cue.kind == "none" else verb),
        landmarks=tuple(_landmark(caption, phrase, relation) for phrase, relation in relations.items()),
    )

    # Every other word may describe the subject. A landmark's place is the subject's too: "in the left lane".
    taken = {*verb, *relations.values(), *_describing_no_thing(caption)}
    taken |= {index for phrase in relations for index in phrase.span if caption.words[index] not in _PLACES}
    free = [index for index in span if index not in taken]
    if not subjects:
        pronoun = [index for index in span if caption.words[index] in _VAGUE_PRONOUNS][-1:]
        yield replace(clause, thing_positions=caption.positions(pronoun), details=_details(caption, free, cue))
    for subject in subjects:
        own = [index for index in free if not any(index in other.span for other in subjects if other is not subject)]
        noun = subject.things[-1] if subject.things else subject.head
        thing = noun.lemma if subject.things else ""
        yield replace(clause, thing=thing, thing_positions=noun.positions, details=_details(caption, own, cue))


def _is_landmark(phrase: Phrase, cue: Cue) -> bool:
    """A shirt's colour describes its wearer, and "turned into a red cube" tells what the subject became."""
    is_outcome = cue.kind in ("color", "material") and cue.span.stop in phrase.span
    return not is_outcome and not wordnet.is_a(phrase.name, "clothing")


def _relation(caption: Syntax, landmark: Phrase) -> int | None:
    """The index of "left" in "on the left side of the cube", or of "behind"."""
    index = landmark.span.start - 1
    while index > 0 and caption.words[index] in ("of", "side", "hand"):
        index -= 1
    return index if index >= 0 and caption.words[index] in RELATIONS else None


def _landmark(caption: Syntax, phrase: Phrase, relation: int | None) -> Landmark:
    details = [Detail(*MEANINGS[word.text], word.text, word.positions) for word in phrase.attributes]
    if relation is not None:
        word = caption.tokens[relation]
        details.append(Detail("relation", word.text, word.text, word.positions))
    return Landmark(phrase, tuple(details))


def _describing_no_thing(caption: Syntax) -> Iterator[int]:
    """The "small" of "moved a small amount". In "a red colour", the colour is the thing's."""
    for phrase in caption.noun_phrases:
        if not phrase.things and phrase.name not in (*VAGUE_NOUNS, "color", "colour", "material"):
            yield from (index for index in phrase.span if caption.words[index] in MEANINGS)


def _details(caption: Syntax, indexes: Sequence[int], cue: Cue) -> tuple[Detail, ...]:
    claims = ((_claim(caption, index, cue), caption.tokens[index]) for index in indexes)
    return tuple(Detail(*claim, token.text, token.positions) for claim, token in claims if claim)


def _claim(caption: Syntax, index: int, cue: Cue) -> tuple[str, str] | None:
    """The facet and value that one word claims, if any."""
    word = caption.words[index]
    is_after_verb = index >= cue.span.stop
    since_verb = caption.text(range(cue.span.stop, index))
    if word in MEANINGS:
        attribute, value = MEANINGS[word]
        follows_on = not since_verb or since_verb[-1] in ("to", "into", "and", "a", *MEANINGS)
        is_new = attribute == cue.kind and is_after_verb and follows_on  # the "blue" of "changed from red to blue"
        return (f"new {attribute}" if is_new else attribute), value
    if word == "right" and not _AFTER_THE_ADVERB_RIGHT.isdisjoint(caption.words[index + 1 : index + 2]):
        return None
    if word in _DIRECTIONS and cue.kind == "move" and is_after_verb:
        prepositions = [other for other in since_verb if other in (*_TOWARDS, "from", "on", "in", "at")]
        if not prepositions or prepositions[-1] in _TOWARDS:
            return _DIRECTIONS[word]
    return _PLACES.get(word)
