"""Does a word's map lie on the outline of the thing that it names? People's captions are forced, to name the things."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from captioning.core.captioner import Captioner
from captioning.core.errors import InputError
from captioning.core.example import Example
from captioning.core.explanation import Explanation
from captioning.core.grid import grid_of
from captioning.core.tokens import tokenize
from captioning.data.instances import Outline, read_outlines
from captioning.data.trained_on import overlap_notice
from captioning.judges.metrics import Scores
from captioning.judges.pointing import OUTLINE_PROTOCOL, outlined_names, peaks_on
from captioning.runs.inference import ask_all, query_about

PEAK, MASS = "peak on the outline", "mass on the outline"
_PROTOCOL = (
    f"Outlines: each reference is forced. {OUTLINE_PROTOCOL}; "
    "the mass is the map's sum, each cell weighted by how much of it they cover."
)


def outline_scores(model: Captioner, examples: Sequence[Example], instances_file: Path) -> Scores:
    outlines = read_outlines(instances_file, examples)
    cases = [(example, tuple(tokenize(caption))) for example in examples for caption in example.captions]
    cases = [(example, words) for example, words in cases if words and example.id in outlines]
    answers = ask_all(model, (query_about(example.pictures, caption=words) for example, words in cases))
    found = [
        result
        for (example, _), explanation in zip(cases, answers, strict=True)
        for result in peaks_and_masses(explanation, outlines[example.id])
    ]
    if not found:
        raise InputError(f"{instances_file}: no caption names a thing that has an outline there.")
    peak, mass = 100 * np.mean(found, 0)
    scores = Scores({PEAK: float(peak), MASS: float(mass), "cases": len(examples)})
    scores.counts |= {PEAK: len(found), MASS: len(found)}
    scores.protocol.append(_PROTOCOL)
    if notice := overlap_notice(model.name, model.info.trained_on, examples):
        scores.protocol.append(f"Warning: {notice}")
    return scores


def peaks_and_masses(
    explanation: Explanation, outlines: Mapping[str, Sequence[Outline]]
) -> Iterator[tuple[bool, float]]:
    """For each name in the caption whose class is outlined."""
    if explanation.spatial is None:
        return
    for position, covered in outlined_names(explanation.words, outlines, grid_of(explanation.spatial)):
        cells = explanation.spatial[position]
        yield peaks_on(cells, covered), float((cells * covered).sum())
