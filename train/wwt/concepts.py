"""Chooses WWT's concepts: the commonest content words, with inflections and synonyms merged."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise

from captioning.core.tokens import DANGLING, Vocabulary
from captioning.data.instances import COCO_CLASSES
from captioning.models.wwt.network import Concepts

Photos = Sequence[Sequence[Sequence[str]]]  # each one's tokenized captions


FUNCTION_WORDS = DANGLING | frozenset(
    """'s about above across after against all along also another around away be been before behind being below
    beside between both but by can do does doing down during each front get gets getting go goes going has have
    having he him himself i inside it just like making makes near nearby next no not off one other others out outside
    outdoors over past she side so some something take takes taking them there these they this through together too
    top toward towards tries trying under underneath up using very was were what where which who whilst""".split()
)
_SYNONYMS = (
    "man men guy guys gentleman",
    "woman women lady ladies",
    "child children kid kids",
    "person someone",
    "picture pictures photo photos photograph photographs image",
    "bike bikes bicycle bicycles",
    "biker bikers cyclist cyclists bicyclist bicyclists",
    "motorcycle motorcycles motorbike motorbikes",
    "plane planes airplane airplanes jet",
    "couch couches sofa",
    "tv television",
    "phone phones cellphone",
    "ocean sea",
    "large big huge",
    "small little tiny",
    "gray grey",
    "blond blonde",
    "grass grassy",
    "snow snowy",
    "sand sandy",
    "rock rocks rocky",
    "foot feet",
    "leaf leaves",
    "lie lies lying lay lays laying",
    "sit sits sitting seated",
    "ski skis skiing",
    "sky skies",
    "knife knives",
    "mouse mice",
    "jump jumps jumping leap leaps leaping",
    "street streets road roads",
)
_FIRST_SYNONYM = {word: group.split()[0] for group in _SYNONYMS for word in group.split()}
# They look like inflections of other words, and are not.
OWN_WORDS = frozenset(
    "building buildings glasses shorts woods clothing railing ceiling living dining parking evening wedding red bed "
    "sled ring swing string wing during bus dress sports pants jeans tennis bowling training".split()
)


def choose_concepts(photos: Iterable[Sequence[Sequence[str]]], vocabulary: Collection[str], count: int) -> Concepts:
    """The `count` concepts that the most photos' captions mention. `photos` holds each one's tokenized captions."""
    known = {word for word in vocabulary if word.replace("-", "").isalpha() and word not in FUNCTION_WORDS}
    roots = {word: root_of(word, known) for word in known}
    uses: Counter[str] = Counter()
    photos_with: Counter[str] = Counter()
    for captions in photos:
        words = [word for caption in captions for word in caption if word in known]
        uses.update(words)
        photos_with.update({roots[word] for word in words})
    members = defaultdict(list)
    for word in sorted(known, key=lambda word: (-uses[word], word)):
        members[roots[word]].append(word)
    chosen = sorted(photos_with, key=lambda root: (-photos_with[root], root))[:count]
    return {members[root][0]: tuple(members[root]) for root in chosen}


def root_of(word: str, known: Collection[str]) -> str:
    """A word's first synonym, or the shorter known word of which it is a plural or a verb form, or itself."""
    if word in _FIRST_SYNONYM:
        return _FIRST_SYNONYM[word]
    if word in OWN_WORDS:
        return word.removesuffix("s") if word.removesuffix("s") in OWN_WORDS else word
    guesses = []
    if word.endswith("s") and not word.endswith("ss"):
        guesses = [word[:-1], word.removesuffix("es"), word.removesuffix("ies") + "y"]
    elif word.endswith(("ing", "ed")):
        stem = word.removesuffix("ing") if word.endswith("ing") else word.removesuffix("ed")
        guesses = [stem + "e", stem, *([stem[:-1]] if stem[-1:] == stem[-2:-1] else [])]
    root = next((guess for guess in guesses if guess in known and guess != word and len(guess) > 2), word)
    return _FIRST_SYNONYM.get(root, root)


# ── COCO's classes ────────────────────────────────────────────────────────────────────────────────────────────────────
# Each of the 80 gets a concept of its own name, be that rare ("toaster") or two words long ("hot dog").

# What captions say for a class, where that is neither its name nor one of that name's synonyms above.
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


def concepts_with_classes(photos: Photos, vocabulary: Vocabulary, count: int) -> Concepts:
    """The classes that the vocabulary can name, and then the commonest other concepts, up to `count` in all."""
    others = choose_concepts(photos, vocabulary.words, len(vocabulary))
    concept_of = {word: concept for concept, words in others.items() for word in words}

    classes: Concepts = {}
    for name in COCO_CLASSES:
        words: list[str] = []
        for known in filter(vocabulary.__contains__, _names_of(name)):
            # A single word brings its whole concept along: "ball" brings "balls", and "bicycle" brings "bike".
            words += others.pop(concept_of[known], ()) if known in concept_of else [known]
        if words:
            classes[name] = tuple(dict.fromkeys([*words, name]))
    return dict(list((classes | others).items())[:count])


# ── A user's words ────────────────────────────────────────────────────────────────────────────────────────────────────
# A trained "wwt-grounded" gets a concept for each new word that the captions keep using.

FEWEST_PHOTOS = 3  # whose captions must use a word
_MOST_NEW = 64


def with_new_concepts(known: Concepts, photos: Photos, vocabulary: Vocabulary) -> Concepts:
    """The new ones come last. A new form of a known concept's word joins that concept."""
    concepts = dict(known)
    concept_of = {word: concept for concept, words in known.items() for word in words}
    photos_with = Counter(word for captions in photos for word in {word for caption in captions for word in caption})
    for name, words in choose_concepts(photos, vocabulary.words, len(vocabulary)).items():
        unplaced = tuple(word for word in words if word not in concept_of and photos_with[word])
        if old := next((concept_of[word] for word in words if word in concept_of), None):
            concepts[old] += unplaced
        elif sum(photos_with[word] for word in words) >= FEWEST_PHOTOS and len(concepts) < len(known) + _MOST_NEW:
            concepts[name] = words
    return concepts
