"""Splits a change caption into clauses, also where it has lost its punctuation."""

from collections.abc import Iterator, Sequence

from captioning.core.english.lexicon import Tag
from captioning.judges.changes.cues import AFTER, BEFORE, EITHER, find_cue
from captioning.judges.changes.syntax import Syntax

_SENTENCE_ENDS = (".", ";", ":", "!", "?")
_JOINS = (",", "and", "but", "while", "whereas", "then", "plus")
_BREAKS = (*_SENTENCE_ENDS, *_JOINS)
_RELATIVES = ("that", "which", "who")


def clause_spans(caption: Syntax) -> Iterator[range]:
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
