"""The picture, or habit? A word's *prior* is its probability after the same earlier words, without the picture.

Every picture is replaced by one of plain grey, which needs nothing of a model but that it takes a forced caption.
docs/analysis.md has the control for that choice.
"""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from captioning.core.pictures import Picture

# One size for all, so that a model encodes it once. It is a file, since a user's model may read a picture's path.
GREY = Picture.of(Path(__file__).with_name("grey.png"))
FROM_HABIT = 0.5  # a word that keeps this share of its probability is said from habit


def habit_of(probabilities: ArrayLike, prior: ArrayLike) -> NDArray[np.float64]:
    """The share of each word's probability that is left without the picture, up to 1."""
    with_it, without = np.asarray(probabilities, np.float64), np.asarray(prior, np.float64)
    return np.divide(without, with_it, out=np.ones_like(with_it), where=without < with_it)
