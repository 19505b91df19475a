"""The theme vocabulary: the commonest content words, with inflections and synonyms merged."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence

from captioning.core.vocabulary import DANGLING

Themes = dict[str, tuple[str, ...]]  # name → its words, the commonest first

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


def choose_themes(photos: Iterable[Sequence[Sequence[str]]], vocabulary: Collection[str], count: int) -> Themes:
    """The `count` themes that the captions of the most photos mention. `photos` holds each one's tokenized captions."""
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
