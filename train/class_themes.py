"""Gives each of COCO's 80 classes a theme of its own name, be that rare ("toaster") or two words long ("hot dog")."""

from collections.abc import Sequence
from itertools import pairwise

from captioning.core.vocabulary import Vocabulary
from captioning.models.wwt.themes import Themes, choose_themes
from captioning.scoring.judges.photos.chair import COCO_CLASSES

Photos = Sequence[Sequence[Sequence[str]]]  # each one's tokenized captions

# What captions say for a class, where that is neither its name nor one of that name's synonyms in themes.py.
_OTHER_NAMES = {
    "traffic light": ("stop light", "traffic signal", "stoplight"),
    "fire hydrant": ("hydrant",),
    "parking meter": ("meter",),
    "handbag": ("purse",),
    "tie": ("necktie",),
    "suitcase": ("suit case",),
    "snowboard": ("snow board",),
    "sports ball": ("ball",),
    "baseball bat": ("bat",),
    "baseball glove": ("mitt",),
    "skateboard": ("skate board",),
    "surfboard": ("surf board",),
    "tennis racket": ("tennis racquet", "racket", "racquet"),
    "hot dog": ("hotdog",),
    "donut": ("doughnut",),
    "dining table": ("table",),
    "remote": ("remote control",),
    "cell phone": ("phone", "smart phone", "smartphone"),
    "refrigerator": ("fridge",),
    "teddy bear": ("teddy",),
    "hair drier": ("hair dryer", "blow dryer", "hairdryer"),
    "toothbrush": ("tooth brush",),
}


def _names_of(name: str) -> list[str]:
    names = (name, *_OTHER_NAMES.get(name, ()))
    return [each + ending for each in names for ending in ("", "s", "es")]


def with_class_names(vocabulary: Vocabulary, photos: Photos) -> Vocabulary:
    """With every name of a class that the captions use even once. A name of two words becomes one entry."""
    used: set[str] = set()
    for caption in (caption for captions in photos for caption in captions):
        used.update(caption, map(" ".join, pairwise(caption)))
    names = (name for of_a_class in COCO_CLASSES for name in _names_of(of_a_class))
    return Vocabulary([*vocabulary.words, *(name for name in names if name in used and name not in vocabulary)])


def themes_with_classes(photos: Photos, vocabulary: Vocabulary, count: int) -> Themes:
    """The classes that the vocabulary can name, and then the commonest other themes, up to `count` in all."""
    others = choose_themes(photos, vocabulary.words, len(vocabulary))
    theme_of = {word: theme for theme, words in others.items() for word in words}

    classes: Themes = {}
    for name in COCO_CLASSES:
        words: list[str] = []
        for known in filter(vocabulary.__contains__, _names_of(name)):
            # A single word brings its whole theme along: "ball" brings "balls", and "bicycle" brings "bike".
            words += others.pop(theme_of[known], ()) if known in theme_of else [known]
        if words:
            classes[name] = tuple(dict.fromkeys([*words, name]))
    return dict(list((classes | others).items())[:count])
