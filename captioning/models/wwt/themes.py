"""The theme vocabulary: the commonest content words, with inflections and synonyms merged."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence

from captioning.core.words import FUNCTION_WORDS, root_of

Themes = dict[str, tuple[str, ...]]  # name → its words, the commonest first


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
