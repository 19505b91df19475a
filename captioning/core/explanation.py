"""What both models say about a caption. Records are frozen, and their arrays read-only."""

from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]


class Rival(NamedTuple):
    word: str
    probability: float


@dataclass(frozen=True, eq=False)
class Explanation:
    model: str  # the checkpoint's name
    words: tuple[str, ...]
    probabilities: Array  # [words]: of each word, given those before it
    rivals: tuple[tuple[Rival, ...], ...]  # for each word, the likeliest others; "<end>" means stopping there
    cut_off: bool  # the caption reached the length limit without ending
    notices: tuple[str, ...]

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    @property
    def caption(self) -> str:
        return " ".join(self.words)

    def to_dict(self) -> dict[str, Any]:
        """The caption and every field, as plain lists and numbers for JSON."""
        return {"caption": self.caption, **{field.name: _plain(getattr(self, field.name)) for field in fields(self)}}


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray):
        return (value.astype(float).round(6) if value.dtype.kind == "f" else value).tolist()
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    return round(value, 6) if isinstance(value, float) else value
