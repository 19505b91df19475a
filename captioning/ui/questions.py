"""Turns what the viewer asks (a subject, models and what-ifs) into a case with records."""

from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any

import numpy as np

from captioning.analysis.cases import Case, pictures_of
from captioning.analysis.models import Model, Seen
from captioning.core.errors import InputError
from captioning.core.explanation import Array
from captioning.core.grid import CELLS, GRID
from captioning.datasets.example import Example
from captioning.models.mvam.captioner import ChangeCaptioner, ChangeQuery
from captioning.models.mvam.choice import AUTOMATIC, with_companion
from captioning.models.neural import Forced
from captioning.models.wwt.captioner import DEFAULT_BEAM, ThemeQuery
from captioning.scenes.language import describe
from captioning.scenes.world import REVERSED, Change
from captioning.scoring.pointing import true_map
from captioning.ui.registry import Library
from captioning.ui.uploads import uploaded

Request = dict[str, Any]
_MOST_MODELS = 4


class Question:
    def __init__(self, library: Library, request: Request) -> None:
        self.what_if: Request = request.get("whatIf") or {}
        self.beam = request.get("beam", DEFAULT_BEAM)
        self.case = _subject(library, request["subject"])
        pictures, names = self.case.pictures, list(request.get("models") or [AUTOMATIC])[:_MOST_MODELS]
        self.models: dict[str, Model]
        if "run" in request["subject"]:
            run = library.run(request["subject"]["run"])
            entries = {name: entry for name, entry in run.store.about["models"].items() if "source" in entry}
            self.models = {name: library.model_of_run(run, name) for name in names if name in entries}
            self.beam = next((entry["beam"] for entry in entries.values()), 1)
        elif len(pictures) == 2:
            chosen = [library.change_model(name, *pictures).name for name in names]
            chosen = with_companion(chosen[0]) if len(chosen) == 1 else chosen
            self.models, self.beam = {name: library.model(name) for name in chosen}, 1
        else:
            self.models = {name: library.model(name, "wwt") for name in names}

    def answered(self) -> Case:
        records = {name: self._record(model) for name, model in self.models.items()}
        weights = {name: {"weights": model._digest, "beam": self.beam} for name, model in self.models.items()}
        return replace(self.case, records=records, settings={"models": weights, "what-if": self.what_if})

    def change_query(self, model: ChangeCaptioner) -> ChangeQuery:
        before, after = self.case.pictures
        return ChangeQuery(before, after, self._changed(model), forced=self._forced())

    def _record(self, model: Model) -> Seen:
        if isinstance(model, ChangeCaptioner):
            return model._answer([self.change_query(model)], self.beam)[0]
        hidden = np.isin(np.arange(CELLS), self.what_if.get("hidden", [])).reshape(GRID, GRID)
        query = ThemeQuery(self.case.pictures[0], self.what_if.get("concepts"), hidden, self._forced())
        return model._answer([query], self.beam)[0]

    def _forced(self) -> Forced:
        return Forced.of(self.what_if.get("caption"), self.what_if.get("prefix"))

    def _changed(self, model: ChangeCaptioner) -> Array | None:
        """The model's own map, the true one or an empty one; then the strokes of the brush."""
        base, strokes = self.what_if.get("base", "own"), self.what_if.get("paint", {})
        if base == "own" and not strokes:
            return None
        changed = np.zeros((2, GRID, GRID), np.float32)
        if base == "own":
            changed += model.explain(*self.case.pictures, caption="no").changed
        elif base == "true":
            if not self.case.example.boxes:
                raise InputError("The true map of these pictures is not known.")
            changed += np.stack([true_map(boxes) for boxes in self.case.example.boxes])
        for cell, value in strokes.items():
            changed.flat[int(cell)] = value
        return changed


def _subject(library: Library, subject: Request) -> Case:
    if "uploads" in subject:
        paths = [uploaded(path) for path in subject["uploads"]]
        if len(paths) not in (1, 2):
            raise InputError("Give one photo, or a before and an after picture.")
        case = Case.of(paths, [])
    elif "scene" in subject:
        from captioning.analysis.playground import Order, build  # numba is slow to import

        case = build(Order(**subject["scene"]))
    elif "run" in subject:
        run = library.run(subject["run"])
        example = run.store.example(run.number_of(subject["case"]))
        case = Case(example, pictures_of(example), {})
    else:
        example = library.showpieces[subject["example"]].example
        case = Case(example, example.pictures, {})
    return Case(_swapped(case.example), case.pictures[::-1], {}) if subject.get("swapped") else case


def _swapped(example: Example) -> Example:
    pictures: tuple[Path, ...] = example.pictures[::-1]
    if not (truth := example.truth):
        return Example(example.id, pictures)
    truth = Change(
        REVERSED.get(truth.kind, truth.kind), truth.after, truth.before, truth.camera_after, truth.camera_before
    )
    captions = tuple(describe(truth, Random(0), 1))
    return Example(example.id, pictures, captions, change=truth.kind, boxes=truth.boxes(), truth=truth)
