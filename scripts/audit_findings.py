"""Measures the search for findings: how often it reports something in shuffled verdicts, and finds a planted group.

    python -m scripts.audit_findings DATA/coco

Each run has 300 photos, of which 30 show one subject. The search is given the pictures, and people's captions of
other photos, so that words and lengths can only distract it. It is not given the labels that define the subject.
"""

import json
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import typer
from tqdm import trange

from captioning.core.events import Progress
from captioning.core.example import Example
from captioning.data.layouts import open_dataset
from captioning.data.predictions import Predictions
from captioning.runs import intervals
from captioning.runs.analyze import Plan, make_run
from captioning.runs.columns import Mask, Rows, mask_of
from captioning.runs.findings import failing_groups
from captioning.runs.run import Run

# The search was tuned on other subjects.
SUBJECTS = ("bed", "cat", "train", "bus", "pizza", "laptop", "bench", "horse", "dog", "motorcycle")
PHOTOS, PLANTED = 300, 30
TIMES_AS_OFTEN = 5
USUAL_RATES = (0.05, 0.10, 0.15)  # of mistakes outside the planted group
_LEAST_AREA = 0.1  # of the photo, for a thing to be its subject
_OF_A_SUBJECT, _OTHERS = 40, 400  # photos to draw from; each has to be embedded
_DRAWS = 5  # of verdicts, for each draw of photos
_SAME_GROUP = 0.5  # the F1 from which a finding is the planted group


def main(data: Path, seeds: int = 40) -> None:
    examples = open_dataset(data).examples
    outcomes: dict[str, list[bool]] = {}
    for seed in trange(seeds, unit="run"):
        rng = np.random.default_rng(seed)
        with tempfile.TemporaryDirectory() as folder:
            run = _run_of(_photos(examples, SUBJECTS[seed % len(SUBJECTS)], rng), Path(folder), rng)
            run.slices.groups.look_at_pictures(True, Progress())
            columns = run.slices.columns("", {})
            groups = run.slices.groups.of(columns)
            run.store.close()
        columns.slices["verdict"]["not judged"][:] = False
        is_planted = columns.n < PLANTED
        for rate in USUAL_RATES * _DRAWS:
            wrong = rng.random(PHOTOS) < np.where(is_planted, TIMES_AS_OFTEN * rate, rate)
            first = next(failing_groups(groups, columns, wrong), None)
            comes_first = first is not None and _f1(first.numbers, np.arange(PHOTOS) < PLANTED) >= _SAME_GROUP
            outcomes.setdefault(f"the planted group comes first, with {rate:.0%} wrong elsewhere", []).append(
                comes_first
            )
            by_chance = next(failing_groups(groups, columns, rng.permutation(wrong)), None)
            outcomes.setdefault("shuffled verdicts give a finding", []).append(by_chance is not None)
    for name, values in sorted(outcomes.items()):
        print(f"{name}, %: {intervals.share(values, np.arange(len(values)) * seeds // len(values))}")


def _photos(examples: Sequence[Example], subject: str, rng: np.random.Generator) -> list[Example]:
    """The planted ones first."""

    def areas(example: Example) -> list[float]:
        boxes = [instance.box for instance in example.instances or () if instance.name == subject]
        return [(right - left) * (bottom - top) for left, top, right, bottom in boxes]

    showing = [example for example in examples if max(areas(example), default=0) > _LEAST_AREA][:_OF_A_SUBJECT]
    others = [example for example in examples[:_OTHERS] if not areas(example)]
    return [
        *(showing[n] for n in rng.permutation(len(showing))[:PLANTED]),
        *(others[n] for n in rng.permutation(len(others))[: PHOTOS - PLANTED]),
    ]


def _run_of(photos: Sequence[Example], folder: Path, rng: np.random.Generator) -> Run:
    captions = [photos[n].captions[0] for n in rng.permutation(len(photos))]
    file = folder / "people.json"
    file.write_text(
        json.dumps([{"image_id": photo.id, "caption": said} for photo, said in zip(photos, captions, strict=True)])
    )
    bare = [replace(photo, captions=(), instances=None, split="") for photo in photos]
    make_run(
        folder / "planted.run",
        "planted",
        bare,
        Plan(predictions={"people": Predictions(file)}, look=False, shows_bar=False),
    )
    return Run(folder / "planted.run", with_notes=False)


def _f1(numbers: Rows, is_planted: Mask) -> float:
    return float(2 * (mask_of(numbers, PHOTOS) & is_planted).sum() / (len(numbers) + PLANTED))


if __name__ == "__main__":
    typer.run(main)
