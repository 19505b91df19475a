"""Reads a change caption as clauses: in each, what changed, how, where, and which way."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from captioning.core.english import wordnet
from captioning.core.english.attributes import MEANINGS
from captioning.core.english.lexicon import Tag
from captioning.core.english.phrases import CACHED_CAPTIONS, VAGUE_NOUNS, Phrase, parse
from captioning.core.verdict import SEVERAL
from captioning.data.scenes.language import RELATIONS
from captioning.judges.changes.cues import AFTER, BEFORE, EITHER, Cue, find_cue, find_presence, masked

# ── The subjects and the verb of change, in any stretch of a caption ──────────────────────────────────────────────────

# These say that nothing *more* changed.
_EXCEPTIONS = re.compile(r"\b(?:else|otherwise|rest|except|besides|apart|other)\b")
_POSSESSIVES = ("its", "his", "her", "their")
_LISTING = re.compile(r"(?:and|,|, and)(?: an? \w+ of)?")  # "the car and a group of people"
# After one of these, "of" leads to a landmark: "in front of the car".
_WHEREABOUTS = "left right front behind middle center centre top bottom side corner edge end out instead".split()


class Syntax:
    """A caption's tokens and noun phrases. A span is a range of tokens."""

    def __init__(self, words: Sequence[str]) -> None:
        parsed = parse(words)
        self.tokens = parsed.tokens
        self.words = masked(parsed.tokens)
        self.noun_phrases = parsed.phrases
        self.things = [phrase for phrase in parsed.phrases if self._may_change(phrase)]

    def text(self, span: range) -> list[str]:
        return self.words[span.start : span.stop]

    def positions(self, indexes: Sequence[int]) -> tuple[int, ...]:
        """Of the caption's words that hold these tokens."""
        words = (self.tokens[index] for index in indexes if self.tokens[index].tag is not Tag.PUNCTUATION)
        return tuple(dict.fromkeys(position for word in words for position in word.positions))

    def things_in(self, span: range) -> list[Phrase]:
        return [phrase for phrase in self.things if phrase.span[-1] in span]

    def subjects(self, span: range) -> list[Phrase]:
        """The first thing that no preposition governs, and those joined to it by "and"."""
        free = [phrase for phrase in self.things_in(span) if not self.is_governed(phrase)]
        if "something" in self.text(range(span.start, free[0].span.start if free else span.stop)):
            return []
        subjects = free[:1]
        for phrase in free[1:]:
            link = self.text(range(subjects[-1].span.stop, phrase.span.start))
            is_owned = self.words[phrase.span.start] in _POSSESSIVES  # "the cat and its shadow"
            if _LISTING.fullmatch(" ".join(link)) and not is_owned:
                subjects.append(phrase)
        return subjects

    def cue(self, span: range, subjects: Sequence[Phrase]) -> Cue | None:
        words = self.text(span)
        cue = find_cue(words)
        if cue and cue.kind == "none" and _EXCEPTIONS.search(" ".join(words)):
            return None
        if cue is None and subjects:
            opener = subjects[0].opener
            cue = find_presence(words, is_definite=opener is not None and opener.text == "the")
        return cue and replace(cue, span=span[cue.span.start : cue.span.stop])

    def is_governed(self, phrase: Phrase) -> bool:
        """Whether a preposition makes it a landmark. "A group of people" is still about the people."""
        before = phrase.span.start - 1
        if before < 0 or self.tokens[before].tag is not Tag.PREPOSITION or self.words[before] in ("like", "if", "than"):
            return False
        return self.words[before] != "of" or before == 0 or self.words[before - 1] in _WHEREABOUTS

    def _may_change(self, phrase: Phrase) -> bool:
        """Whether it names a thing, however vaguely. "The left hand side" and "the second picture" do not."""
        if phrase.name == "side" or self.words[phrase.span[-1]] in (BEFORE, AFTER, EITHER):
            return False
        return bool(phrase.things) or phrase.name in VAGUE_NOUNS


# ── Splitting a caption into clauses, also where it has lost its punctuation ──────────────────────────────────────────

_SENTENCE_ENDS = (".", ";", ":", "!", "?")
_JOINS = (",", "and", "but", "while", "whereas", "then", "plus")
_BREAKS = (*_SENTENCE_ENDS, *_JOINS)
_RELATIVES = ("that", "which", "who")


def _clause_spans(caption: Syntax) -> Iterator[range]:
    """A clause ends with its sentence, or at an "and" that has a subject and a verb on each side."""
    start = 0
    for index, word in enumerate(caption.words):
        before = range(start, index)
        if word in _SENTENCE_ENDS or (word in _JOINS and _is_clause(caption, before) and _opens(caption, index + 1)):
            yield before
            start = index + 1
        elif before and _runs_on(caption, before) and _is_clause(caption, before):
            yield before
            start = index
    yield range(start, len(caption.words))


def _is_clause(caption: Syntax, span: range) -> bool:
    """Whether the span has a subject and a verb, unlike the "it looks like the dog" before "and the cat"."""
    subjects = caption.subjects(span)
    cue = caption.cue(span, subjects)
    if cue and cue.span:
        if subjects or cue.kind == "none" or "something" in caption.text(span):
            return True
        # A subject that names no known thing still makes a clause, though one that cannot be judged.
        lead = range(span.start, cue.span.start)
        nouns = [phrase for phrase in caption.noun_phrases if phrase.opener and phrase.span.start in lead]
        return not all(map(caption.is_governed, nouns))
    if not subjects or any(word in _RELATIVES for word in caption.text(span)):
        return False
    for index in span:
        token = caption.tokens[index]
        is_finite = token.tag in (Tag.AUXILIARY, Tag.VERB) and not token.text.endswith(("ing", "ed", "en"))
        presents = caption.words[index - 1] in ("there", BEFORE, AFTER, EITHER)  # "there is", "the image shows"
        if is_finite and (index > subjects[0].span.start or presents):
            return True
    return False


def _opens(caption: Syntax, start: int) -> bool:
    """Whether the rest of the sentence has a subject of its own."""
    span = _until(caption, start, _SENTENCE_ENDS)
    # A picture's name straight after a thing starts the next sentence: "and a cat the second image shows".
    stops = (phrase.span.stop for phrase in caption.things_in(span[:-1]))
    span = range(start, next((stop for stop in stops if caption.words[stop] in (BEFORE, AFTER)), span.stop))
    if not span or caption.tokens[start].tag in (Tag.AUXILIARY, Tag.VERB):
        return False
    return caption.words[start] not in ("not", "it", "they", "he", "she", "now", *_JOINS) and _is_clause(caption, span)


def _runs_on(caption: Syntax, before: range) -> bool:
    """Whether a new sentence follows with no full stop."""
    return _starts_a_change(caption, before.stop) or _turns_to_other_picture(caption, before)


def _starts_a_change(caption: Syntax, index: int) -> bool:
    """As in "a dog was added the man was removed"."""
    previous = caption.tokens[index - 1]
    takes_an_object = previous.tag is Tag.VERB and previous.text.endswith("ing") and previous.text != "missing"
    if (
        takes_an_object
        or previous.tag in (Tag.PREPOSITION, Tag.CONJUNCTION, Tag.AUXILIARY)
        or previous.text in _RELATIVES
    ):
        return False
    is_subject = (
        caption.words[index] in ("everything", "nothing", "something")
        or caption.words[index : index + 2] in (["there", "is"], ["there", "are"])
        or any(phrase.opener and phrase.span.start == index for phrase in caption.things)
    )
    cue = find_cue(caption.text(_until(caption, index, _BREAKS))) if is_subject else None
    return cue is not None and bool(cue.kind) and not cue.allows


def _turns_to_other_picture(caption: Syntax, before: range) -> bool:
    """As in "the first image shows a cat the second image shows a dog"."""
    picture = next((word for word in caption.words[before.stop : before.stop + 2] if word != "in"), "")
    if picture not in (BEFORE, AFTER) or caption.words[before[-1]] == picture:
        return False
    other = AFTER if picture == BEFORE else BEFORE
    is_complete = other in caption.text(before) and caption.tokens[before[-1]].tag in (Tag.NOUN, Tag.ADJECTIVE)
    return is_complete and _is_clause(caption, _until(caption, before.stop, _BREAKS))


def _until(caption: Syntax, start: int, ends: Sequence[str]) -> range:
    stops = (index for index in range(start, len(caption.words)) if caption.words[index] in ends)
    return range(start, next(stops, len(caption.words)))


# ── What a clause says ────────────────────────────────────────────────────────────────────────────────────────────────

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
_MEASURES = ("foot", "yard", "meter", "step", "lane", "block")
_FORMS_OF_BE = frozenset("is are was were been be".split())
_DONE_TO_A_THING = frozenset(
    """added placed inserted introduced built removed deleted erased demolished moved moves shifted relocated
    repositioned pushed replaced replaces took takes taken""".split()
)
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
    kind: str  # one of PAIR_CHANGES, or "" where none can be read
    allows: tuple[str, ...] = ()  # other kinds of which the words could be true
    verb: tuple[int, ...] = ()  # positions of the words that tell the kind
    thing: str = ""  # the subject's lemma; "" for "something", "the red object" or no subject
    thing_positions: tuple[int, ...] = ()  # empty only where there is no subject
    details: tuple[Detail, ...] = ()
    landmarks: tuple[Landmark, ...] = ()
    successor: str = ""  # the lemma of what replaced the subject
    successor_positions: tuple[int, ...] = ()


def read_clauses(words: Sequence[str]) -> tuple[Clause, ...]:
    """Every clause with a verb of change or a subject. In a reference, each may tell of a change."""
    return _read(tuple(words))


def answer_clauses(words: Sequence[str]) -> tuple[Clause, ...]:
    """The clauses that make a caption's answer. A chat model also sets the scene, and says what stayed the same."""
    clauses = read_clauses(words)
    unreadable = [clause for clause in clauses if not clause.kind and clause.verb]  # "has changed"
    changes = [clause for clause in clauses if clause.kind not in ("", "none")]
    unchanged = [clause for clause in clauses if clause.kind == "none"]
    if certain := [clause for clause in changes if "none" not in clause.allows]:
        return (*certain, *unreadable)
    # What is said to be in the first picture and in the second has neither come nor gone.
    unpaired = [c for c in changes if not any(o.thing == c.thing and o.kind != c.kind for o in changes)]
    descriptions = [replace(clause, kind="", allows=()) for clause in clauses]
    return tuple(unreadable or unchanged or unpaired or descriptions)


def reported_kind(words: Sequence[str]) -> str:
    """One of PAIR_CHANGES, SEVERAL, or "" where the caption tells no kind that can be read."""
    kinds = [clause.kind for clause in answer_clauses(words) if clause.kind] if parse(words).is_english else []
    if len(kinds) > 1 and kinds[0] != "none":
        return SEVERAL
    return kinds[0] if kinds else ""


@lru_cache(CACHED_CAPTIONS)
def _read(words: tuple[str, ...]) -> tuple[Clause, ...]:
    caption = Syntax(words)
    clauses: list[Clause] = []
    for span in _clause_spans(caption):
        for clause in _clauses_in(caption, span):
            if clauses and _is_about_it(caption, clause):
                clause = replace(clause, thing=clauses[-1].thing)
            if (clause.kind or clause.verb or clause.thing_positions) and not any(
                _restates(clause, other) for other in clauses
            ):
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
    subjects, successor, actor = _roles(caption, span, subjects, cue)
    verb = [index for index in cue.span if caption.words[index] not in MEANINGS]  # not the "red" of "from red to"
    others = [phrase for phrase in caption.things_in(span) if phrase not in (*subjects, successor, actor)]
    relations = {phrase: _relation(caption, phrase) for phrase in others if _is_landmark(phrase, cue)}
    clause = Clause(
        cue.kind,
        cue.allows,
        verb=caption.positions(span if cue.kind == "none" else verb),
        landmarks=tuple(_landmark(caption, phrase, relation) for phrase, relation in relations.items()),
        successor=successor.things[-1].lemma if successor and successor.things else "",
        successor_positions=successor.head.positions if successor else (),
    )

    # Every other word may describe the subject. A landmark's place is the subject's too: "in the left lane".
    taken = {*verb, *relations.values(), *_describing_no_thing(caption), *(successor.span if successor else ())}
    taken |= set(actor.span if actor else ())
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


def _roles(
    caption: Syntax, span: range, subjects: list[Phrase], cue: Cue
) -> tuple[list[Phrase], Phrase | None, Phrase | None]:
    """What changed, what took its place, and who did it. In "someone removed the cube", the cube changed."""
    after_the_verb = next((phrase for phrase in caption.things_in(span) if phrase.span.start == cue.span.stop), None)
    verb = caption.text(cue.span)
    is_passive = not _FORMS_OF_BE.isdisjoint(verb) or verb[-1:] in (["by"], ["with"], ["for"], ["to"])
    if after_the_verb is None or not subjects or after_the_verb in subjects:
        return subjects, None, None
    if cue.kind == "replace" and is_passive:
        return subjects, after_the_verb, None
    is_its_own = caption.words[cue.span.stop] in _POSSESSIVES or after_the_verb.name in _MEASURES  # "moved a few feet"
    if is_passive or is_its_own or _DONE_TO_A_THING.isdisjoint(verb):
        return subjects, None, None
    objects = caption.subjects(range(cue.span.stop, span.stop)) or [after_the_verb]
    if cue.kind != "replace":
        return objects, None, subjects[0]
    # "Someone replaced the cube with a ball", or "a ball replaced the cube".
    instead = next((p for p in caption.things_in(span) if caption.words[p.span.start - 1] in ("with", "by")), None)
    return (objects, instead, subjects[0]) if instead else (objects, subjects[0], None)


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
