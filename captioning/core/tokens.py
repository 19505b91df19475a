"""Captions as lower-case words, and words as the numbers that a network reads and writes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import regex  # unlike re, it counts vowel signs and accents as parts of a word

_OTHER_PUNCTUATION = "–—…。，、！？；：「」『』।॥،؛؟۔"
_JOINERS = "\u200c\u200d"  # they stand inside words of Persian and Indic scripts, and only shape the letters
_PLAIN = str.maketrans(
    {"’": "'", "‘": "`", "“": '"', "”": '"'} | dict.fromkeys(_OTHER_PUNCTUATION, " ") | dict.fromkeys(_JOINERS, "")
)
# The Java tokenizer's brackets survive pycocoevalcap's punctuation filter, because it lower-cases them first.
_BRACKETS = {"(": "-lrb-", ")": "-rrb-", "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"}
_CONTRACTION = re.compile(r"(?<=\w)(n't|'(?:s|re|ve|ll|d|m))\b")
_FUSED = re.compile(r"\b(can(?=not\b)|gon(?=na\b)|wan(?=na\b)|got(?=ta\b))")
_TOKEN = regex.compile(
    r"""
      <[a-z]+>
    | (?:[a-z]\.){2,}(?!\w) | (?:mr|mrs|ms|dr|st|mt|jr|sr|vs|etc|inc|co|ave|ft|bros|blvd|rd)\.(?!\w)
    | n't\b | '(?:s|re|ve|ll|d|m|em|\d0s)\b | 'n\b'?
    | \d+(?:[.,:]\d+)+(?:-\w+)*
    | [a-z]{1,2}&[a-z]{1,2}\b
    | (?:[odl]'(?=\w\w))?\w+(?:[-/]\w+|\.[a-z]\w*)*
    | [?!]{2,}
    | [^\w\s'"`.,:;?!-]
    """,
    regex.VERBOSE,
)

START, END, UNKNOWN = 0, 1, 2
PAD = START  # never a target, so it can mark the places after a caption's end
SPECIAL = ("<start>", "<end>", "<unk>")
END_WORD = SPECIAL[END]
ARTICLES = ("a", "an", "the")
CONJUNCTION = "and"  # joins the clauses of a change caption
_LONGEST_ENTRY = 3  # words, as in "pair of scissors"

# A caption that stops on one of these has stopped mid-phrase.
DANGLING = frozenset(
    "a an the and or of with in on at to into onto from for is are while his her their its that as".split()
)


def tokenize(caption: str) -> list[str]:
    """Split as pycocoevalcap's Java tokenizer (Penn Treebank) splits it."""
    text = unicodedata.normalize("NFC", caption).lower().translate(_PLAIN)
    text = _FUSED.sub(r"\1 ", _CONTRACTION.sub(r" \1", text))
    return [_BRACKETS.get(token, token) for token in _TOKEN.findall(text) if token.isprintable()]


class Vocabulary:
    def __init__(self, words: Sequence[str] = SPECIAL) -> None:
        self.words = tuple(words)
        self._numbers = {word: number for number, word in enumerate(self.words)}

    def __len__(self) -> int:
        return len(self.words)

    def __contains__(self, word: str) -> bool:
        return word in self._numbers and word not in SPECIAL

    def extended(self, captions: Iterable[Sequence[str]], min_count: int) -> "Vocabulary":
        """With the captions' frequent new words at the end, so that the old ones keep their numbers."""
        counts = Counter(word for caption in captions for word in caption if word not in self._numbers)
        frequent = [word for word, count in counts.items() if count >= min_count]
        return Vocabulary([*self.words, *sorted(frequent, key=lambda word: (-counts[word], word))])

    def joined(self, words: Iterable[str]) -> list[str]:
        """With several words made one wherever the vocabulary has them as one entry, as it may have "hot dog"."""
        entries: list[str] = []
        for word in words:
            entries.append(word)
            for count in range(min(_LONGEST_ENTRY, len(entries)), 1, -1):
                if (entry := " ".join(entries[-count:])) in self._numbers:
                    entries[-count:] = [entry]
                    break
        return entries

    def encode(self, words: Iterable[str]) -> list[int]:
        return [self._numbers[word] if word in self else UNKNOWN for word in words]

    def decode(self, numbers: Iterable[int]) -> list[str]:
        return [self.words[number] for number in numbers]
