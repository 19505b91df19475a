"""Parts a caption into the choices that its model made, and a change caption into its clauses."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from captioning.core.explanation import Explanation
from captioning.core.vocabulary import ARTICLES, CONJUNCTION
from captioning.figures.views.scales import SPOTLIGHT_LEVEL

_DISBELIEVED = 0.05  # a name under this probability was forced on the model
_CERTAIN = 0.9999


@dataclass(frozen=True, eq=False)
class Clause:
    positions: list[int]  # of its words
    name: str  # what the model takes its thing for
    cells: NDArray[np.bool_]  # [2, rows, columns]: those that it was read from


def choice_at(explanation: Explanation, position: int) -> tuple[int, str]:
    """The start and the words of the choice that a word belongs to. "Fire hydrant" is chosen once, at "fire"."""
    words, probabilities, rivals = explanation.words, explanation.probabilities, explanation.rivals
    if probabilities is None or not rivals:
        return position, words[position]

    def was_no_choice(n: int) -> bool:
        return n < len(words) and probabilities[n] >= _CERTAIN and not rivals[n]

    start = position
    while start > 0 and was_no_choice(start):
        start -= 1
    if not rivals[start]:
        return position, words[position]
    end = start + 1
    while was_no_choice(end):
        end += 1
    return start, " ".join(words[start:end])


def clauses_of(explanation: Explanation) -> list[Clause]:
    """Empty where one clause tells all that is ringed."""
    blobs = explanation.blobs
    if blobs is None or explanation.changed is None:
        return []
    clauses = []
    for _, alike in groupby(range(len(explanation.words)), lambda position: blobs[position].tobytes()):
        positions = [position for position in alike if explanation.words[position] != CONJUNCTION]
        if positions and blobs[positions[0]].any():
            clauses.append(Clause(positions, _name(explanation, positions), blobs[positions[0]]))
    is_untold = (explanation.changed > SPOTLIGHT_LEVEL) & ~blobs.any(0)
    return clauses if len(clauses) > 1 or is_untold.any() else []


def _name(explanation: Explanation, positions: list[int]) -> str:
    """A clause opens with its thing."""
    words, probabilities, rivals = explanation.words, explanation.probabilities, explanation.rivals
    first = next((position for position in positions if words[position] not in ARTICLES), positions[0])
    for back_off in explanation.back_offs:
        if back_off.position == first:
            return f"{words[first]} ({back_off.first_choice}?)"
    if probabilities is None or not (rivals and rivals[first]):
        return words[first]
    if first > positions[0] and probabilities[first] < min(_DISBELIEVED, rivals[first][0].probability):
        return rivals[first][0].word
    return choice_at(explanation, first)[1]
