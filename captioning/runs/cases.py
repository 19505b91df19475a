"""One case with all that a page, figure or report shows of it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from captioning.core.explanation import Explanation
from captioning.core.grid import Box
from captioning.core.pictures import Picture
from captioning.data.example import Example
from captioning.judges import Verdict, judge_caption
from captioning.judges.photos.chair import Synonyms


@dataclass(frozen=True)
class Case:
    example: Example  # what is known to be true; perhaps nothing
    pictures: tuple[Picture, ...]
    records: dict[str, Explanation] = field(default_factory=dict)  # by the model's name
    accepts: dict[str, Collection[str]] = field(default_factory=dict)  # the edits that each model can be asked
    settings: dict[str, Any] = field(default_factory=dict)  # what the records were asked for
    verdicts: dict[tuple[str, str], Verdict] = field(default_factory=dict)  # a run's own, by model and caption
    synonyms: Synonyms | None = None  # the run's, for judging the captions of what-ifs

    def verdict(self, name: str) -> Verdict:
        explanation = self.records[name]
        stored = self.verdicts.get((name, explanation.caption))
        return stored or judge_caption(explanation.words, self.example, self.synonyms)

    @classmethod
    def of(
        cls, pictures: Sequence[Picture], records: Sequence[Explanation] = (), truth: Example | None = None
    ) -> "Case":
        paths = tuple(picture.path or Path(picture.name) for picture in pictures)
        example = truth or Example(" → ".join(picture.name for picture in pictures), paths)
        verdicts = {(record.model, record.caption): record.verdict for record in records if record.verdict}
        return cls(example, tuple(pictures), {record.model: record for record in records}, verdicts=verdicts)


def true_boxes(example: Example) -> Sequence[Sequence[Box]]:
    """For each picture."""
    if len(example.pictures) == 2:
        return example.boxes or ((), ())
    of_phrases = [box for mention in example.mentions for box in mention.boxes]
    return [list(dict.fromkeys([*of_phrases, *(instance.box for instance in example.instances or ())]))]
