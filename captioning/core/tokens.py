"""Captions → lower-case words, split as pycocoevalcap's Java tokenizer (Penn Treebank) splits them."""

import re
import unicodedata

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


def tokenize(caption: str) -> list[str]:
    text = unicodedata.normalize("NFC", caption).lower().translate(_PLAIN)
    text = _FUSED.sub(r"\1 ", _CONTRACTION.sub(r" \1", text))
    return [_BRACKETS.get(token, token) for token in _TOKEN.findall(text) if token.isprintable()]
