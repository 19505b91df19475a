"""A vague word beats a guess.

The decoder commits to "a" or "the" before it meets the choice of a name, so it cannot back off by itself.
"""

from captioning.core.explanation import BackOff, Explanation
from captioning.core.vocabulary import ARTICLES, Vocabulary

UNNAMED = "something"
PERSON = "person"
PEOPLE = ("man", "woman", "child")
_NOT_NAMES = ("scene", "two")  # as in "the scene remains the same"


def first_back_off(
    seen: Explanation, forced: int, least: float, vocabulary: Vocabulary
) -> tuple[tuple[str, ...], BackOff] | None:
    """The caption up to its first name that is less probable than `least`, ending in a vaguer word for that name.

    The first `forced` words are the caller's, and stay.
    """
    words = seen.words
    assert seen.probabilities is not None
    for position in range(forced + 1, len(words)):
        name = vocabulary.joined(words[position:])[0]  # all of "teddy bear"
        probability = float(seen.probabilities[position])
        if not _is_a_subject(words, position) or probability >= least:
            continue
        chances = {name: probability, **dict(seen.rivals[position])}
        of_any_person = sum(chances.get(word, 0) for word in (*PEOPLE, PERSON))
        if PERSON in chances and of_any_person >= least:
            start = (*words[:position], PERSON)
        else:
            start = (*words[: position - 1], UNNAMED)  # which takes no article
        return start, BackOff(len(start) - 1, name, probability)
    return None


def _is_a_subject(words: tuple[str, ...], position: int) -> bool:
    follows_an_article = words[position - 1] in ARTICLES
    opens_a_clause = position == 1 or words[position - 2] == "and"
    return follows_an_article and opens_a_clause and words[position] not in _NOT_NAMES
