"""Sets words in lines, in fonts that have their letters. A word that is wider than a line goes on in the next."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from matplotlib import font_manager
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from captioning.core.errors import InputError
from captioning.core.tokens import tokenize
from captioning.figures.blocks import Block, Text, stacked

NORMAL = 7.0  # points
SMALL = 6.5
GREY = "#505050"
_LINE_SPACING = 1.22
_ROUNDING = 1e-6  # inches; a word still fits a line of its own width

_BRACKETS = {tokenize(bracket)[0]: bracket for bracket in "()[]{}"}  # as in "-lrb-": "("
_BRACKET_TOKEN = re.compile("|".join(_BRACKETS), re.IGNORECASE)
_JOINS_THE_LAST_WORD = re.compile(r"([)\]}.,;:!?，。、]+”?|n't|'(s|re|ve|ll|d|m))$")

POINTS_PER_INCH = 72
_BUNDLED = "DejaVu Sans"  # comes with Matplotlib
_PLACEHOLDERS = "Last Resort"  # a font that has a box for every letter
_TRUETYPE_PROFILE = (1, 0)  # the version of a font's "maxp" table; PostScript outlines have 0.5
_REMEMBERED = 4096  # words or letters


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


# Fonts


def font_for(text: str, size: float, bold: bool) -> FontProperties:
    """Matplotlib takes each letter from the first family that has it."""
    fallbacks = sorted({_family_with(letter, bold) for letter in text} - {_BUNDLED})
    # The generic family gives an SVG's reader, who may lack ours, something like it.
    return FontProperties(family=[_BUNDLED, *fallbacks, "sans-serif"], size=size, weight=_weight(bold))


@lru_cache(_REMEMBERED)
def width_of(text: str, size: float, bold: bool) -> float:
    """In inches."""
    points, _, _ = text_to_path.get_text_width_height_descent(text, font_for(text, size, bold), ismath=False)
    return float(points) / POINTS_PER_INCH


def is_wide(letter: str) -> bool:
    """Whether it is Chinese, Japanese or Korean."""
    return unicodedata.east_asian_width(letter) in "WF" and unicodedata.category(letter) != "So"


@lru_cache(_REMEMBERED)
def _family_with(letter: str, bold: bool) -> str:
    for family in _families(letter):
        # Another file of the same family may be the one that Matplotlib picks.
        if _has(font_manager.findfont(FontProperties(family=[family], weight=_weight(bold))), letter):
            return family
    raise InputError(
        f"No installed font has the character “{letter}” (U+{ord(letter):04X}), so the figure cannot be drawn. "
        f"Install {_font_to_install(letter)}."
    )


def _families(letter: str) -> Iterator[str]:
    yield _BUNDLED
    _add_new_fonts()
    entries = [entry for entry in font_manager.fontManager.ttflist if not entry.name.startswith(_PLACEHOLDERS)]
    entries = [entry for entry in entries if _has(entry.fname, letter)]
    # Matplotlib embeds only TrueType outlines properly in a PDF. A sans-serif face suits the other text best.
    entries.sort(key=lambda entry: (not _is_truetype(entry.fname), "Sans" not in entry.name, entry.name))
    yield from (entry.name for entry in entries)


def _add_new_fonts() -> None:
    """Matplotlib lists the fonts once and stores the list, so it misses those that were installed since."""
    known = {entry.fname for entry in font_manager.fontManager.ttflist}
    for file in set(font_manager.findSystemFonts()) - known:
        with suppress(OSError, RuntimeError, ValueError):  # such as a font of colour bitmaps
            font_manager.fontManager.addfont(file)


def _has(file: str, letter: str) -> bool:
    try:
        return bool(font_manager.get_font(file).get_char_index(ord(letter)))
    except (OSError, RuntimeError):  # the font has been removed
        return False


def _is_truetype(file: str) -> bool:
    profile = font_manager.get_font(file).get_sfnt_table("maxp")
    return profile is not None and profile["version"] == _TRUETYPE_PROFILE


def _font_to_install(letter: str) -> str:
    if is_wide(letter):
        return "WenQuanYi Micro Hei (on Debian and Ubuntu: apt install fonts-wqy-microhei)"
    if unicodedata.category(letter) == "So":
        return "Symbola (on Debian and Ubuntu: apt install fonts-symbola)"
    return "Noto Sans for its script (on Debian and Ubuntu: apt install fonts-noto-core)"


def _weight(bold: bool) -> str:
    return "bold" if bold else "normal"
