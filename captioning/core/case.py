"""One case with all that a page, figure or report shows of it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from captioning.core.english.fluency import fluency_verdict
from captioning.core.example import Example
from captioning.core.explanation import Explanation
from captioning.core.pictures import Picture
from captioning.core.verdict import Assessment


@dataclass(frozen=True)
class Case:
    example: Example  # what is known to be true; perhaps nothing
    pictures: tuple[Picture, ...]
    records: dict[str, Explanation] = field(default_factory=dict)  # by the model's name
    accepts: dict[str, Collection[str]] = field(default_factory=dict)  # the edits that each model can be asked
    settings: dict[str, Any] = field(default_factory=dict)  # what the records were asked for

    def assessment(self, name: str) -> Assessment:
        """An explanation that no judge has seen still shows where its caption repeats itself or breaks off."""
        explanation = self.records[name]
        return explanation.assessment or Assessment(fluency_verdict(explanation.words, is_pair=len(self.pictures) == 2))

    @classmethod
    def of(
        cls, pictures: Sequence[Picture], records: Sequence[Explanation] = (), truth: Example | None = None
    ) -> "Case":
        paths = tuple(picture.path or Path(picture.name) for picture in pictures)
        example = truth or Example(" → ".join(picture.name for picture in pictures), paths)
        return cls(example, tuple(pictures), {record.model: record for record in records})
