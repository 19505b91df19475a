"""Sets words in lines. Nothing is cut: a word that is wider than a line goes on in the next."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace

from captioning.core.tokens import tokenize
from captioning.figures.blocks import Block, Text, stacked
from captioning.figures.fonts import POINTS_PER_INCH, is_wide, width_of

NORMAL = 7.0  # points
SMALL = 6.5
GREY = "#505050"
_LINE_SPACING = 1.22
_ROUNDING = 1e-6  # inches; a word still fits a line of its own width

_BRACKETS = {tokenize(bracket)[0]: bracket for bracket in "()[]{}"}  # as in "-lrb-": "("
_BRACKET_TOKEN = re.compile("|".join(_BRACKETS), re.IGNORECASE)
_JOINS_THE_LAST_WORD = re.compile(r"([)\]}.,;:!?，。、]+”?|n't|'(s|re|ve|ll|d|m))$")


def words_in(sentence: str, size: float = NORMAL, color: str = "black", *, bold: bool = False) -> list[Text]:
    """As a reader knows them: with brackets for the tokenizer's names of them, and no control characters."""
    sentence = _BRACKET_TOKEN.sub(lambda token: _BRACKETS[token[0].lower()], unicodedata.normalize("NFC", sentence))
    words = ("".join(filter(str.isprintable, word)) for word in sentence.split())
    return [Text(word, size, color, bold) for word in words if word]


def widest(words: Sequence[Text]) -> float:
    return max(map(_width, words), default=0)


def paragraph(words: Sequence[Text], width: float, *, centred: bool = False) -> Block:
    lines = [_line(words_of_line) for words_of_line in _wrapped(words, width + _ROUNDING)]
    return stacked(line.centred(width) if centred else line for line in lines)


def one_line(words: Sequence[Text]) -> Block:
    return paragraph(words, float("inf"))


def _wrapped(words: Sequence[Text], width: float) -> Iterator[list[Text]]:
    """Lines of words. A word that follows a space starts with that space."""
    line: list[Text] = []
    used = 0.0
    for group in _unbreakable(words, width):
        needed = sum(map(_width, group))
        if line and used + needed > width:
            yield line
            line, used = [], 0.0
        if not line:
            group[0] = replace(group[0], text=group[0].text.lstrip())
        line += group
        used += sum(map(_width, group))
    if line:
        yield line


def _unbreakable(words: Sequence[Text], width: float) -> Iterator[list[Text]]:
    """The pieces between which a line may end."""
    groups: list[list[Text]] = []
    for word in words:
        if groups and not _has_space_between(groups[-1][-1].text, word.text):
            groups[-1].append(word)
        else:
            groups.append([word])
    for group in groups:
        is_too_wide = sum(map(_width, group)) > width
        is_unspaced_script = any(is_wide(word.text[-1]) for word in group)  # its lines may end after any letter
        group[0] = replace(group[0], text=" " + group[0].text)
        if is_too_wide or is_unspaced_script:
            yield from ([replace(word, text=letter)] for word in group for letter in re.findall(" ?.", word.text))
        else:
            yield group


def _has_space_between(first: str, second: str) -> bool:
    if first.endswith(":"):
        return True  # a bracket that is named after a colon closes nothing
    return first[-1] not in "([{" and not _JOINS_THE_LAST_WORD.match(second)


def _line(words: Sequence[Text]) -> Block:
    """Neighbours that look alike become one text, so that an SVG or a PDF can be searched and edited."""
    height = max(word.size for word in words) * _LINE_SPACING / POINTS_PER_INCH
    runs: list[tuple[float, Text]] = []
    right = 0.0
    for word in words:
        if runs and replace(runs[-1][1], text=word.text) == word:
            left, run = runs.pop()
            runs.append((left, replace(run, text=run.text + word.text)))
        else:
            bare = replace(word, text=word.text.lstrip())
            runs.append((right + _width(word) - _width(bare), bare))
        right += _width(word)
    return Block(right, height, children=[(left, 0, Block(0, height, run)) for left, run in runs])


def _width(word: Text) -> float:
    return width_of(word.text, word.size, word.bold)
