"""Where a run's answers come from: a model that is asked, or a predictions file that is read."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Protocol

from captioning.analysis.asking import beam_of
from captioning.analysis.deletion import deletion_curves, has_flat_map
from captioning.analysis.schema import ModelEntry, Result
from captioning.analysis.verdicts import judge_caption, pointing_of, where_it_looked
from captioning.core.captioner import Captioner
from captioning.core.errors import InputError
from captioning.core.explanation import Explanation
from captioning.core.images import PictureError
from captioning.core.pictures import Picture, each_or_its_error
from captioning.core.protocol import Query
from captioning.datasets.example import Example
from captioning.datasets.predictions import Predictions

Answer = tuple[Result, Explanation | None]
Batch = Mapping[int, tuple[Picture, ...]]  # by case number


class Answerer(Protocol):
    entry: ModelEntry

    def answer(self, name: str, batch: Batch) -> list[Answer]: ...


class AskedModel:
    def __init__(
        self, model: Captioner, data: str, examples: Sequence[Example], beam: int | None, tested: Collection[int]
    ) -> None:
        """`tested` are the numbers of the cases that get deletion curves."""
        model.require_pictures(len(examples[0].pictures), data)
        self._model = model
        self._examples = examples
        self._tested = tested
        self._beam = beam_of(model, beam)
        self.entry = ModelEntry(
            weights=str(model.info.fingerprint),
            source=model.source,
            beam=self._beam,
            accepts=sorted(model.info.accepts),
            concepts=list(model.info.concepts),
        )

    def answer(self, name: str, batch: Batch) -> list[Answer]:
        queries = [Query(pictures, beam=self._beam) for pictures in batch.values()]
        answers: list[Answer] = []
        for n, query, seen in zip(batch, queries, each_or_its_error(self._model.run, queries), strict=True):
            if isinstance(seen, PictureError):
                answers.append((Result(name, n, error=str(seen)), None))
                continue
            result = result_of(name, n, seen, self._examples[n])
            if n in self._tested:
                curves = deletion_curves(self._model, query, seen, seed=n)
                result = replace(result, deletion=json.dumps(curves.astype(float).round(4).tolist()))
            answers.append((result, seen))
        return answers


class ReadPredictions:
    def __init__(self, predictions: Predictions, data: str, examples: Sequence[Example]) -> None:
        file_name = predictions.path.name
        self._predictions = predictions
        self._examples = examples
        self._keys = predictions.keys_by_example(examples)
        if not self._keys:
            raise InputError(
                f"{file_name}: none of its image ids is in {data}. Its first is {next(iter(predictions.captions))!r}, "
                f"and the data's is {examples[0].id!r}."
            )
        notices = predictions.notices()
        matched = set(self._keys.values())
        if strangers := [key for key in predictions.captions if key not in matched]:
            notices.append(f"{file_name}: not in {data}, so left out: {len(strangers)} ids, such as {strangers[0]!r}.")
        self.entry = ModelEntry(weights=predictions.checked_fingerprint(len(examples[0].pictures)), notices=notices)

    def answer(self, name: str, batch: Batch) -> list[Answer]:
        answers: list[Answer] = []
        for n, pictures in batch.items():
            example = self._examples[n]
            if n in self._keys:
                seen = self._predictions.explanation(self._keys[n], name, len(pictures))
                answers.append((result_of(name, n, seen, example), seen))
            else:
                answers.append((Result(name, n, error=f"{name} has no prediction for {example.id}."), None))
        return answers


def result_of(name: str, n: int, seen: Explanation, example: Example) -> Result:
    verdict = judge_caption(seen.words, example)
    probabilities = seen.probabilities if seen.words else None
    return Result(
        name,
        n,
        seen.caption,
        confidence=None if probabilities is None else float(probabilities.mean()),
        judged=bool(example.captions or example.change),
        mistake=verdict.mistake,
        said=verdict.said,
        looked=where_it_looked(seen, example),
        flat=has_flat_map(seen),
        has_map=seen.grid is not None,
        pointing=pointing_of(seen, example),
    )
