"""Questions beyond the plain caption, which test whether the maps are true. Each is put if the model accepts it."""

from collections.abc import Iterator, Sequence

import numpy as np

from captioning.core.captioner import Captioner
from captioning.core.explanation import Explanation
from captioning.core.grid import grid_of
from captioning.core.protocol import Query
from captioning.core.tokens import tokenize
from captioning.data.example import Example
from captioning.data.scenes.claims import has_true_relation
from captioning.data.scenes.language import full_name
from captioning.data.scenes.world import REVERSED
from captioning.judges import reported_kind
from captioning.judges.pointing import centre_map, points_at
from captioning.runs.deletion import deletion_curves
from captioning.runs.inference import ask_all, explain_examples, query_about

Outcomes = Iterator[tuple[str, float]]  # a measure's name, and one case's result from 0 to 1
SAMPLED = 300  # the first cases of a split; each control costs several explanations
_DELETED = 10  # cells


def controls(model: Captioner, examples: Sequence[Example], beam: int | None) -> Outcomes:
    sample = examples[:SAMPLED]
    checks: list[tuple[str, Query, str]] = []
    for n, (example, explanation) in enumerate(zip(sample, explain_examples(model, sample, beam), strict=True)):
        query = query_about(example.pictures)
        for top, random in deletion_curves(model, query, explanation, seed=n, counts=(0, _DELETED)).probabilities:
            yield "deletion drop (ten top cells)", top[0] - top[1]
            yield "deletion drop (ten random cells)", random[0] - random[1]
        if len(example.pictures) == 2:
            checks += _pair_checks(model, example, explanation)

    answers = ask_all(model, (query for _, query, _ in checks))
    for (name, _, right_kind), explanation in zip(checks, answers, strict=True):
        yield name, reported_kind(explanation.words) == right_kind
    if model.accepts("caption"):
        yield from _phrase_pointing(model, examples)
    if model.accepts("prefix"):
        yield from _forced_relations(model, examples)


def _pair_checks(model: Captioner, example: Example, explanation: Explanation) -> Iterator[tuple[str, Query, str]]:
    """Each with its name, and the kind of change that a right answer reports."""
    before, after = example.pictures
    if model.accepts("changed") and explanation.changed is not None:
        yield "emptied map: no change", query_about([before, after], changed=np.zeros_like(explanation.changed)), "none"
    yield "one picture twice: no change", query_about([after, after]), "none"
    if example.change in REVERSED:
        yield "swapped add or drop reversed", query_about([after, before]), REVERSED[example.change]


def _forced_relations(model: Captioner, examples: Sequence[Example]) -> Outcomes:
    """For every change in our own scenes, with the thing's full name and "that is" forced."""
    queries, changes = [], []
    for example in examples:
        if example.truth and (thing := example.truth.subject[0]):
            queries.append(query_about(example.pictures, prefix=(*full_name(thing), "that", "is")))
            changes.append(example.truth)
    for change, explanation in zip(changes, ask_all(model, queries), strict=True):
        yield "forced relation true", has_true_relation(explanation.words, change)


def _phrase_pointing(model: Captioner, examples: Sequence[Example]) -> Outcomes:
    """With each reference forced whose phrases have boxes."""
    cases = [
        (example, caption)
        for example in examples
        for caption in dict.fromkeys(mention.caption for mention in example.mentions)
    ]
    queries = (query_about(example.pictures, caption=tuple(tokenize(caption))) for example, caption in cases)
    for (example, caption), explanation in zip(cases, ask_all(model, queries), strict=True):
        for mention in example.mentions:
            if (
                explanation.spatial is not None
                and mention.caption == caption
                and mention.stop <= len(explanation.words)
            ):
                yield "pointing", points_at(explanation.spatial[mention.stop - 1], mention.boxes)
                yield "pointing (centre cell)", points_at(centre_map(grid_of(explanation.spatial)), mention.boxes)
