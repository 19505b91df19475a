"""Questions beyond the plain caption, which test whether the maps are true."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from captioning.analysis.deletion import deletion_curves
from captioning.analysis.models import BATCH, Model, explain_all
from captioning.core.grid import GRID
from captioning.core.tokens import tokenize
from captioning.datasets.example import Example
from captioning.models.mvam.captioner import ChangeCaptioner, ChangeQuery
from captioning.models.neural import Forced, batches
from captioning.models.wwt.captioner import ThemeCaptioner, ThemeExplanation
from captioning.scenes.claims import kind_of
from captioning.scenes.world import REVERSED
from captioning.scoring import pointing

Outcomes = Iterator[tuple[str, float]]  # a measure's name, and one case's result from 0 to 1
SAMPLED = 300  # the first cases of a split; each control costs several explanations


def controls(model: Model, examples: Sequence[Example], beam: int | None) -> Outcomes:
    sample = examples[:SAMPLED]
    for n, (example, seen) in enumerate(
        zip(sample, explain_all(model, [e.pictures for e in sample], beam), strict=True)
    ):
        for top, random in deletion_curves(model, example.pictures, seen, seed=n, counts=(0, 10)):
            yield "deletion drop (ten top cells)", top[0] - top[1]
            yield "deletion drop (ten random cells)", random[0] - random[1]
    yield from _noun_pointing(model, examples) if isinstance(model, ThemeCaptioner) else _pair_controls(model, sample)


def _pair_controls(model: ChangeCaptioner, examples: Sequence[Example]) -> Outcomes:
    questions = []
    for example in examples:
        before, after = example.pictures
        questions.append(("emptied map: no change", ChangeQuery(before, after, np.zeros((2, GRID, GRID))), "none"))
        questions.append(("one picture twice: no change", ChangeQuery(after, after), "none"))
        if example.change in REVERSED:
            questions.append(("swapped add or drop reversed", ChangeQuery(after, before), REVERSED[example.change]))
    for batch in batches(questions, BATCH):
        for (name, _, kind), seen in zip(batch, model._answer([query for _, query, _ in batch]), strict=True):
            yield name, kind_of(seen.words) == kind


def _noun_pointing(model: ThemeCaptioner, examples: Iterable[Example]) -> Outcomes:
    cases = [(e, caption) for e in examples for caption in dict.fromkeys(mention.caption for mention in e.mentions)]
    forced = [Forced(tuple(tokenize(caption)), whole=True) for _, caption in cases]
    records = explain_all(model, [example.pictures for example, _ in cases], forced=forced)
    for (example, caption), seen in zip(cases, records, strict=True):
        assert isinstance(seen, ThemeExplanation)
        for mention in example.mentions:
            if mention.caption == caption and mention.stop <= len(seen.words):
                yield "pointing", pointing.points_at(seen.spatial[mention.stop - 1], mention.boxes)
                yield "pointing (centre cell)", pointing.points_at(pointing.CENTRE_MAP, mention.boxes)
