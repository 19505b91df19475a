"""Rule-based checks on a photo caption's words: which name things, and which no reference supports."""

from collections.abc import Sequence

from captioning.core.tokens import tokenize
from captioning.core.vocabulary import DANGLING
from captioning.core.words import FUNCTION_WORDS, OWN_WORDS, root_of

_QUALITIES = frozenset(
    """black white red blue green yellow brown orange pink purple gray grey tan gold silver dark bright colorful blond
    blonde small little tiny large big huge tall long short young younger old older elderly wet dry busy empty full open
    close high low shallow deep sunny cloudy asian wooden shirtless fluffy furry dirty muddy clear double two three four
    five six several many few group couple bunch lot pair middle edge back air distance background day""".split()
)
_VERBS = frozenset(
    """run walk sit stand jump leap play ride hold wear look swim climb catch carry throw kick fly eat drink smile pose
    lie lay hang chase splash perform race wait watch talk hit shake fight drive pull push lean read sleep""".split()
)
_PEOPLE = frozenset(
    """man woman boy girl child person people baby toddler adult couple crowd player biker skier snowboarder
    skateboarder surfer rider climber hiker worker teenager family""".split()
)
# A caption's word, and the words of a reference that vouch for it.
_COVERS = {
    "person": _PEOPLE,
    "people": _PEOPLE,
    "child": {"boy", "girl", "baby", "toddler"},
    "dog": {"puppy", "poodle", "terrier", "greyhound", "retriever", "collie"},
    "water": {"ocean", "lake", "river", "pool", "pond", "stream", "wave"},
}


def thing_positions(words: Sequence[str]) -> list[int]:
    """Nouns, as far as word lists can tell: not function words, qualities, numbers or verbs."""

    def is_thing(word: str) -> bool:
        is_verb = root_of(word, _VERBS) in _VERBS or (word.endswith(("ing", "ed")) and word not in OWN_WORDS)
        return word.isalpha() and not is_verb and word not in FUNCTION_WORDS and word not in _QUALITIES

    return [n for n, word in enumerate(words) if is_thing(word)]


def thing_marks(words: Sequence[str], references: Sequence[str]) -> tuple[bool | None, ...]:
    """For each word that names a thing, whether some reference names it too, in any form; None for other words."""
    mentioned = {word for reference in references for word in tokenize(reference.replace("-", " "))}
    known = mentioned | set(words) | _PEOPLE
    roots = {root_of(word, known) for word in mentioned}
    marks: list[bool | None] = [None] * len(words)
    for n in thing_positions(words):
        root = root_of(words[n], known)
        marks[n] = root in roots or not roots.isdisjoint(_COVERS.get(root, ()))
    return tuple(marks)


def is_garbled(words: Sequence[str]) -> bool:
    """Whether a caption ends mid-phrase or says three words in a row twice."""
    triples = list(zip(words, words[1:], words[2:], strict=False))
    return not words or words[-1] in DANGLING or len(set(triples)) < len(triples)
