"""What the judge by the picture may ask about a picture. `models/looking/` answers."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from captioning.core.grid import Array, Box
from captioning.core.pictures import Picture


class Detection(NamedTuple):
    box: Box
    logit: float


class Question(NamedTuple):
    text: str
    answers: tuple[str, ...] = ("Yes", "No")  # each is one token of the answering model


class Eyes(Protocol):
    """Each method gives one result for each thing that it is asked."""

    def detect(self, picture: Picture, nouns: Sequence[str]) -> list[list[Detection]]:
        """The likeliest boxes, surest first. There is always one, however unlikely."""

    def answer(self, picture: Picture, questions: Sequence[Question]) -> list[list[float]]:
        """The logit of each of a question's answers."""

    def likeness(self, picture: Picture, sentences: Sequence[str]) -> list[float]:
        """The cosine of the picture and the sentence, in a space that holds both."""

    def noun_vectors(self, nouns: Sequence[str]) -> Array:
        """[nouns, channels]: how the detector reads them. Like nouns have like vectors."""
