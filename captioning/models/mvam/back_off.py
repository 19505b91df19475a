"""A vague word beats a guess. The decoder commits to "a" or "the" before it meets the choice of a name, so it cannot
hedge by itself."""

from captioning.core.explanation import Explanation

UNNAMED = "something"
PERSON = "person"
PEOPLE = ("man", "woman", "child")
_NOT_NAMES = ("scene", "two")  # as in "the scene remains the same"


def vaguer_start(seen: Explanation, forced: int, least: float) -> tuple[str, ...]:
    """The caption up to its first name that is less probable than `least`, with a vaguer word for it; or nothing.

    The first `forced` words are the caller's, and stay.
    """
    words = seen.words
    for n in range(forced + 1, len(words)):
        opens_a_clause = words[n - 1] in ("a", "the") and (n == 1 or words[n - 2] == "and")
        if not opens_a_clause or words[n] in _NOT_NAMES or seen.probabilities[n] >= least:
            continue
        chances = {words[n]: float(seen.probabilities[n]), **dict(seen.rivals[n])}
        if PERSON in chances and sum(chances.get(word, 0) for word in (*PEOPLE, PERSON)) >= least:
            return (*words[:n], PERSON)
        return (*words[: n - 1], UNNAMED)
    return ()
