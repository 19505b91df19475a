"""Makes a true caption false, by plain text replacement. Nothing here reads the judge's tables."""

import re
from collections.abc import Iterable, Iterator, Sequence
from random import Random

from captioning.core.example import Example

# Everyday names for some of COCO's classes, beside the class's own. An absent thing is called by any of its names.
_EVERYDAY_NAMES = {
    "person": ("man", "woman", "boy", "girl", "child", "lady", "guy", "player", "pedestrian"),
    "bicycle": ("mountain bike",),
    "car": ("taxi", "sedan", "jeep"),
    "motorcycle": ("motorbike", "moped"),
    "airplane": ("plane", "jet", "airliner"),
    "bus": ("school bus",),
    "train": ("locomotive",),
    "truck": ("lorry", "pickup truck"),
    "boat": ("canoe", "sailboat", "ferry"),
    "fire hydrant": ("hydrant",),
    "bird": ("pigeon", "seagull", "parrot"),
    "cat": ("kitten", "tabby"),
    "dog": ("puppy", "terrier", "poodle"),
    "horse": ("pony", "stallion"),
    "sheep": ("lamb", "ewe"),
    "cow": ("bull", "ox"),
    "bear": ("grizzly", "polar bear"),
    "backpack": ("rucksack",),
    "umbrella": ("parasol",),
    "handbag": ("purse",),
    "tie": ("necktie",),
    "sports ball": ("ball", "soccer ball"),
    "baseball bat": ("bat",),
    "tennis racket": ("racket", "racquet"),
    "cup": ("mug", "teacup"),
    "sandwich": ("hamburger", "burger"),
    "hot dog": ("hotdog",),
    "donut": ("doughnut",),
    "cake": ("cupcake", "cheesecake"),
    "chair": ("armchair", "recliner"),
    "couch": ("sofa",),
    "dining table": ("table",),
    "tv": ("television",),
    "remote": ("remote control",),
    "cell phone": ("phone", "smartphone"),
    "oven": ("stove",),
    "refrigerator": ("fridge",),
}
# A changed thing is swapped for one of another family.
_FAMILIES = (
    "person people man men woman women child children boy girl guy lady pedestrian pedestrians someone group",
    "car cars truck trucks van suv vehicle vehicles bus sedan pickup",
    "dog",
    "horse",
    "bird",
    "bike bicycle motorcycle",
    "boat",
    "ball",
)
_NEW_THINGS = ("man", "woman", "car", "truck", "dog", "horse", "bird", "bicycle", "boat", "ball")
_COLORS = ("red", "orange", "yellow", "green", "blue", "purple", "pink", "white", "black", "gray", "grey", "silver")
_NEW_COLORS = ("red", "yellow", "green", "blue", "purple", "white", "black")
# For each kind of change: how captions tell it, and how a swap does.
_KINDS = {
    "add": (r"(?:has|have) (?:appeared|been added|been newly placed)", "has appeared"),
    "drop": (
        r"(?:is|are) (?:now )?(?:gone|missing|no longer (?:there|present|visible))|ha(?:s|ve) disappeared",
        "is gone",
    ),
    "move": (r"(?:(?:has|have) )?moved|changed its location|(?:is|are) in a different (?:location|position)", "moved"),
    "color": (rf"(?:changed to|turned|became) (?:{'|'.join(_COLORS)})", "turned green"),
}
_PICTURE = r"(?:hand )?(?:side )?(?:image|picture|photo|pic|frame)"
# "Left" and "right" as a direction or a place: not the verb, and not the name of a picture.
_NOT_AFTER_A_PICTURE = "(?<!image on )(?<!picture on )(?<!photo on )"
_SIDE = re.compile(rf"{_NOT_AFTER_A_PICTURE}\b(?:the|upper|lower|top|bottom|far) (left|right)\b(?! {_PICTURE})")


def with_absent_thing(caption: str, example: Example, classes: Sequence[str], rng: Random) -> tuple[str, range] | None:
    """A labelled thing's name is replaced by that of a class that is neither labelled nor in any caption.

    Returns the new caption, and the new name's positions among its words; None if no labelled thing is named.
    """
    labelled = {instance.name for instance in example.instances or ()}
    named = list(_pattern(name for label in labelled for name in _names(label)).finditer(caption))
    written = " ".join(example.captions)
    absent = [label for label in classes if label not in labelled and not _pattern(_names(label)).search(written)]
    if not labelled or not named or not absent:
        return None
    old, new = rng.choice(named), rng.choice(_names(rng.choice(absent)))
    before, after = caption[: old.start()], caption[old.end() :]
    first = len(f"{before}{new.split()[0]}".split()) - 1
    return f"{before}{new}{after}", range(first, first + len(new.split()))


def false_changes(caption: str, references: Sequence[str], rng: Random) -> Iterator[tuple[str, str]]:
    """What was swapped, and the false caption. A swap that some reference may make true is left out."""
    swaps = {"kind": _other_kind, "thing": _other_thing, "color": _other_color, "direction": _other_direction}
    for name, swap in swaps.items():
        if swapped := swap(caption, references, rng):
            yield name, swapped


def _other_kind(caption: str, references: Sequence[str], rng: Random) -> str | None:
    told = {
        kind: match for kind, (pattern, _) in _KINDS.items() if (match := re.search(rf"\b(?:{pattern})\b", caption))
    }
    if not told:
        return None
    kind = rng.choice(list(told))
    families = [_pattern(family.split()) for family in _FAMILIES if _pattern(family.split()).search(caption)]
    other_changes = [text for text in references if not re.search(_KINDS[kind][0], text)]
    if any(family.search(text) for family in families for text in other_changes):
        return None
    new_kinds = [other for other in _KINDS if other not in told]
    return _replaced(caption, told[kind].span(), _KINDS[rng.choice(new_kinds)][1]) if new_kinds else None


def _other_thing(caption: str, references: Sequence[str], rng: Random) -> str | None:
    old = _pattern(" ".join(_FAMILIES).split()).search(caption)
    written = " ".join(references)
    unnamed = " ".join(family for family in _FAMILIES if not _pattern(family.split()).search(written)).split()
    new_things = [thing for thing in _NEW_THINGS if thing in unnamed]
    return _replaced(caption, old.span(), rng.choice(new_things)) if old and new_things else None


def _other_color(caption: str, references: Sequence[str], rng: Random) -> str | None:
    old = _pattern(_COLORS).search(caption)
    new_colors = [color for color in _NEW_COLORS if not _pattern([color]).search(" ".join(references))]
    return _replaced(caption, old.span(), rng.choice(new_colors)) if old and new_colors else None


def _other_direction(caption: str, references: Sequence[str], rng: Random) -> str | None:
    if not (old := _SIDE.search(caption)):
        return None
    new = "left" if old[1] == "right" else "right"
    if any(_pattern([new]).search(text) for text in references):
        return None
    return _replaced(caption, old.span(1), new)


def _names(label: str) -> tuple[str, ...]:
    return (label, *_EVERYDAY_NAMES.get(label, ()))


def _pattern(names: Iterable[str]) -> re.Pattern[str]:
    """Any of `names` as whole words, singular or with an s; the longest first."""
    ordered = sorted(names, key=lambda name: (-len(name), name))
    return re.compile(rf"\b(?:{'|'.join(map(re.escape, ordered))})s?\b", re.IGNORECASE)


def _replaced(caption: str, span: tuple[int, int], new: str) -> str:
    return f"{caption[: span[0]]}{new}{caption[span[1] :]}"
