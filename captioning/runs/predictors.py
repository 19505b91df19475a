"""Where a run's answers come from: a model that is asked, or a predictions file that is read."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict
from typing import Protocol

from captioning.core.captioner import Captioner
from captioning.core.errors import InputError, counted
from captioning.core.example import Example
from captioning.core.explanation import Explanation
from captioning.core.pictures import Picture, PictureError, content_key, each_or_its_error
from captioning.core.protocol import Query
from captioning.data.predictions import Predictions
from captioning.data.trained_on import overlap_notice
from captioning.runs.faithfulness import deletion_curves
from captioning.runs.inference import beam_of
from captioning.runs.schema import ModelEntry, Result, weights_of

Answer = tuple[Result, Explanation | None]
Batch = Mapping[int, tuple[Picture, ...]]  # by case number


class Predictor(Protocol):
    entry: ModelEntry
    is_slow: bool

    def answer(self, name: str, batch: Batch) -> list[Answer]:
        """Results that are not yet judged."""
        ...


class ModelPredictor:
    def __init__(
        self, model: Captioner, data: str, examples: Sequence[Example], beam: int | None, tested: Collection[int]
    ) -> None:
        """`tested` are the numbers of the cases that get deletion curves."""
        model.require_pictures(len(examples[0].pictures), data)
        self._model = model
        self.is_slow = model.info.is_slow
        self._tested = tested
        self._beam = beam_of(model, beam)
        overlap = overlap_notice(model.name, model.info.trained_on, examples)
        self.entry = ModelEntry(
            weights=weights_of(model.info),
            fingerprint=str(model.info.fingerprint),
            notices=[overlap] if overlap else [],
            source=model.source,
            beam=self._beam,
            settings=dict(model.info.settings),
            accepts=sorted(model.info.accepts),
            concepts=list(model.info.concepts),
        )

    def answer(self, name: str, batch: Batch) -> list[Answer]:
        queries = [Query(pictures, beam=self._beam) for pictures in batch.values()]
        answers: list[Answer] = []
        for n, query, explanation in zip(batch, queries, each_or_its_error(self._model.run, queries), strict=True):
            if isinstance(explanation, PictureError):
                answers.append((Result(name, n, error=str(explanation)), None))
                continue
            curves = (
                json.dumps(asdict(deletion_curves(self._model, query, explanation, seed=n)))
                if n in self._tested
                else ""
            )
            answers.append((Result(name, n, deletion=curves), explanation))
        return answers


class FilePredictor:
    is_slow = False

    def __init__(self, predictions: Predictions, data: str, examples: Sequence[Example]) -> None:
        file_name = predictions.path.name
        self._predictions = predictions
        self._keys = predictions.keys_by_example(examples)
        if not self._keys:
            raise InputError(
                f"{file_name}: none of its image ids is in {data}. Its first is {next(iter(predictions.captions))!r}, "
                f"and the data's is {examples[0].id!r}."
            )
        predictions.require_upright_maps({key: examples[n] for n, key in self._keys.items()})
        notices = predictions.notices()
        matched = set(self._keys.values())
        if strangers := [key for key in predictions.captions if key not in matched]:
            ids = counted(len(strangers), "id")
            notices.append(f"{file_name}: not in {data}, so left out: {ids}, such as {strangers[0]!r}.")
        if len(self._keys) < len(examples):
            notices.append(f"{file_name}: it covers {len(self._keys)} of {len(examples)} cases, and is rated on those.")
        checksum = predictions.checked_fingerprint(len(examples[0].pictures))
        self.entry = ModelEntry(weights=checksum, file_checksum=content_key(predictions.path), notices=notices)

    def answer(self, name: str, batch: Batch) -> list[Answer]:
        answers: list[Answer] = []
        for n, pictures in batch.items():
            if n in self._keys:
                explanation = self._predictions.explanation(self._keys[n], name, len(pictures))
                answers.append((Result(name, n), explanation))
            else:
                answers.append((Result(name, n, error=f"{self._predictions.path.name} has no prediction."), None))
        return answers
