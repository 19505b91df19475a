"""Finds the subjects and the verb of change in any stretch of a caption."""

import re
from collections.abc import Sequence
from dataclasses import replace

from captioning.core.english.lexicon import Tag
from captioning.core.english.phrases import VAGUE_NOUNS, Phrase, parse
from captioning.judges.changes.cues import AFTER, BEFORE, EITHER, Cue, find_cue, find_presence, masked

# These say that nothing *more* changed.
_EXCEPTIONS = re.compile(r"\b(?:else|otherwise|rest|except|besides|apart|other)\b")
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
            is_owned = self.words[phrase.span.start] in ("its", "his", "her", "their")  # "the cat and its shadow"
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
