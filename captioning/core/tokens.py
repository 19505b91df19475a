"""Captions as lower-case words, and words as the numbers that a network reads and writes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise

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
_AROUND_A_WORD = regex.compile(r"^(?:(?!'s\b)[\p{P}`])+|(?:(?!%)[\p{P}`])+$")  # 's and 50% stay whole
_ENDS_A_SENTENCE = regex.compile(r"(?<!^\d+|^(?:Mr|Mrs|Ms|Dr|St|e\.g|i\.e))[.!?。][\p{Pe}\p{Pf}\"*]*$")
_LONGEST_WHOLE = 30  # words; lists and figures show a longer caption in part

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


def bare(word: str) -> str:
    """Without the punctuation around it. Another model's word may end a sentence, or stand in quotes or stars."""
    return word if word in _BRACKETS.values() else _AROUND_A_WORD.sub("", word) or word


def sentence_spans(words: Sequence[str]) -> list[range]:
    """The positions of each sentence's words."""
    ends = [n + 1 for n, word in enumerate(words[:-1]) if _ENDS_A_SENTENCE.search(word)]
    return [range(start, stop) for start, stop in pairwise([0, *ends, len(words)])]


def excerpt(words: Sequence[str], telling: Iterable[int]) -> list[int]:
    """The positions to show: of a long caption, only the sentences that hold a `telling` position, if any does."""
    wanted = set(telling)
    if len(words) <= _LONGEST_WHOLE or not wanted:
        return list(range(len(words)))
    return [position for span in sentence_spans(words) if not wanted.isdisjoint(span) for position in span]


def with_gaps(positions: Sequence[int], length: int) -> list[int | None]:
    """With None wherever words of a caption of that length are left out."""
    shown: list[int | None] = []
    for before, position in pairwise([-1, *positions, length]):
        shown += [None, position] if position > before + 1 else [position]
    return shown[:-1]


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
