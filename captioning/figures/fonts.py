"""Finds fonts that have a text's letters, and measures text in them."""

import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

from matplotlib import font_manager
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from captioning.core.errors import InputError

POINTS_PER_INCH = 72
_BUNDLED = "DejaVu Sans"  # comes with Matplotlib
_PLACEHOLDERS = "Last Resort"  # a font that has a box for every letter
_TRUETYPE_PROFILE = (1, 0)  # the version of a font's "maxp" table; PostScript outlines have 0.5
_REMEMBERED = 4096  # words or letters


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
