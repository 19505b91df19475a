"""Colours, sizes, materials, genders and numbers: the words for each, and when two of them contradict each other."""

from collections.abc import Collection

from captioning.core.english import wordnet
from captioning.core.scenes import WORDS

_SYNONYMS: dict[str, dict[str, tuple[str, ...]]] = {
    "color": {
        "black": (),
        "white": ("cream", "ivory"),
        "gray": ("grey", "charcoal"),
        "silver": (),
        "red": ("maroon", "crimson", "burgundy", "scarlet", "reddish"),
        "orange": (),
        "yellow": ("gold",),
        "green": (),
        "cyan": ("teal", "turquoise", "aqua"),
        "blue": ("navy",),
        "purple": ("violet", "lavender"),
        "pink": ("magenta",),
        "brown": (),
        "tan": ("beige", "khaki", "golden"),
    },
    "size": {"small": (*WORDS["size"]["small"], "little"), "large": (*WORDS["size"]["large"], "huge", "giant")},
    "material": {"rubber": (*WORDS["material"]["rubber"], "matt"), "metal": (*WORDS["material"]["metal"], "glossy")},
}
# A word → the attribute and value that it names.
MEANINGS = {
    word: (attribute, value)
    for attribute, values in _SYNONYMS.items()
    for value, synonyms in values.items()
    for word in (value, *synonyms)
}
# People who look at one thing often choose either of these.
SHADES = frozenset(
    frozenset(pair.split("/"))
    for pair in "black/gray gray/silver gray/white silver/white white/tan brown/tan yellow/tan orange/tan".split()
)
# Likewise, but only in a photo: a change of colour is often from one of these to the other.
SHADES_AND_HUES = SHADES | {
    frozenset(pair.split("/"))
    for pair in "brown/yellow orange/brown orange/red orange/yellow red/pink pink/purple cyan/blue cyan/green".split()
}
NUMBERS = "one two three four five six seven eight nine ten eleven twelve".split()
# WordNet files parents and spouses under kinship, not under sex.
_GENDER_SYNSETS = {
    "male": {"male.2", "father.1", "husband.1", "brother.1", "son.1", "grandfather.1", "groom.1", "groom.3"},
    "female": {"female.2", "mother.1", "wife.1", "sister.1", "daughter.1", "grandma.1", "bride.1"},
}
GENDER_OF_PRONOUN = {**dict.fromkeys(("he", "his", "him"), "male"), **dict.fromkeys(("she", "her"), "female")}


def agreement(value: str, true_values: Collection[str], close: Collection[frozenset[str]] = SHADES) -> bool | None:
    """True if `value` is among the true ones, False if it contradicts them, None if there are none or one is close."""
    if value in true_values:
        return True
    is_close = any(frozenset((value, other)) in close for other in true_values)
    return None if is_close or not true_values else False


def number_of(word: str) -> int | None:
    if word in NUMBERS:
        return NUMBERS.index(word) + 1
    return int(word) if word.isdecimal() and len(word) <= 2 else None  # a longer one is a year or a model


def gender_of(noun: str) -> str:
    """ "male", "female", or "" for a noun that tells neither."""
    genders = [gender for gender, synsets in _GENDER_SYNSETS.items() if synsets & wordnet.kinds(noun)]
    return genders[0] if len(genders) == 1 else ""
