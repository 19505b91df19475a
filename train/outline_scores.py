"""Does a word's map lie on the outline of the thing that it names? People's captions are forced, to name the things."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from captioning.analysis.asking import ask_all, query_about
from captioning.core.captioner import Captioner
from captioning.core.errors import InputError
from captioning.core.explanation import Explanation
from captioning.core.grid import grid_of
from captioning.core.tokens import tokenize
from captioning.datasets.example import Example
from captioning.datasets.outlines import Polygon, covered_shares, read_outlines
from captioning.datasets.trained_on import overlap_notice
from captioning.scoring.judges.english.phrases import parse
from captioning.scoring.judges.photos.chair import object_mentions
from captioning.scoring.metrics import Scores

PEAK, MASS = "peak on the outline", "mass on the outline"
_ON_THE_THING = 0.25  # of a cell
_PROTOCOL = (
    "Outlines: each reference is forced. A name of a class that is outlined in the photo is judged at its last word, "
    "against all that class's outlines. A peak is on them if they cover a quarter of the highest cell; "
    "the mass is the map's sum, each cell weighted by how much of it they cover."
)


def outline_scores(model: Captioner, examples: Sequence[Example], instances_file: Path) -> Scores:
    outlines = read_outlines(instances_file)
    cases = [(example, tuple(tokenize(caption))) for example in examples for caption in example.captions]
    cases = [(example, words) for example, words in cases if words and example.id in outlines]
    answers = ask_all(model, (query_about(example.pictures, caption=words) for example, words in cases))
    found = [
        result
        for (example, _), seen in zip(cases, answers, strict=True)
        for result in peaks_and_masses(seen, outlines[example.id])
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


def peaks_and_masses(seen: Explanation, outlines: Mapping[str, Sequence[Polygon]]) -> Iterator[tuple[bool, float]]:
    """For each name in the caption whose class is outlined."""
    if seen.spatial is None:
        return
    for mention in object_mentions(parse(seen.words), None):
        if polygons := [polygon for name in mention.classes for polygon in outlines.get(name, ())]:
            cells = seen.spatial[mention.positions[-1]]
            covered = covered_shares(polygons, grid_of(seen.spatial))
            yield bool(covered.flat[cells.argmax()] >= _ON_THE_THING), float((cells * covered).sum())
