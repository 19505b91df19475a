"""The checkpoints, examples and runs that one app offers. Visitors name them; they never give a path."""

import json
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import cast

from captioning.analysis.models import Model, load_model
from captioning.analysis.slices import Run
from captioning.core.checkpoints import find_checkpoint, read_record, shipped_names
from captioning.core.errors import InputError
from captioning.core.images import PictureSource
from captioning.core.storage import ASSETS
from captioning.datasets.example import Example
from captioning.datasets.manifest import example_from_json
from captioning.models.mvam.captioner import ChangeCaptioner
from captioning.models.mvam.choice import AUTOMATIC, choose_model
from captioning.ui.visitor_runs import VisitorRuns

BUNDLED_RUN = "scenes"


@dataclass(frozen=True)
class Showpiece:
    title: str
    credit: str
    example: Example


class Library:
    def __init__(self, checkpoints: Sequence[Path] = (), runs: Sequence[Path] = (), *, public: bool = False) -> None:
        """A damaged checkpoint or run of the user's is refused here, before the page opens."""
        self.public, self.visitor_runs = public, VisitorRuns()
        self._lock = threading.Lock()
        self._models: dict[str, Model] = {}
        self.kinds = {name: read_record(name).model for name in shipped_names()}
        for folder in map(find_checkpoint, checkpoints):
            model = load_model(folder)
            model.name = _unused(model.name, [*self.kinds, AUTOMATIC])
            self._models[model.name], self.kinds[model.name] = model, model._record.model
        self.runs: dict[str, Run] = {}
        for path in runs:
            self.runs[_unused(path.stem, [*self.runs, BUNDLED_RUN])] = Run(path)
        self.runs[BUNDLED_RUN] = Run(ASSETS / "runs" / f"{BUNDLED_RUN}.run")

    def model(self, name: str, kind: str | None = None) -> Model:
        offered = [known for known, own_kind in self.kinds.items() if kind in (None, own_kind)]
        if name not in offered:
            raise InputError(f"There is no model {str(name)[:40]!r} for this. Choose from: {', '.join(offered)}.")
        with self._lock:
            if name not in self._models:
                self._models[name] = load_model(name)
            return self._models[name]

    def change_model(self, name: str, before: PictureSource, after: PictureSource) -> ChangeCaptioner:
        return choose_model(name, lambda name: cast(ChangeCaptioner, self.model(name, "mvam")), before, after)

    def model_of_run(self, run: Run, name: str) -> Model:
        """The very weights that made a run's records, or a message."""
        entry = run.store.about["models"][name]
        offered = (self.model(known) for known in self.kinds if known in (entry["source"], name))
        if found := next((model for model in offered if model._digest == entry["weights"]), None):
            return found
        key = f"run: {entry['weights']}"
        with self._lock:
            model = self._models.get(key) or load_model(entry["source"])
            if model._digest != entry["weights"]:
                raise InputError(
                    f"{name} has changed since this run was made, so only its stored records can be shown."
                )
            return self._models.setdefault(key, model)

    def run(self, name: str) -> Run:
        return self.runs.get(name) or self.visitor_runs.get(name)

    @cached_property
    def showpieces(self) -> dict[str, Showpiece]:
        folder = ASSETS / "examples"
        entries = json.loads((folder / "examples.json").read_bytes())
        return {
            e["example"]["id"]: Showpiece(e["title"], e["credit"], example_from_json(e["example"], folder))
            for e in entries
        }


def _unused(name: str, taken: Sequence[str]) -> str:
    return next(n for n in (name, *(f"{name} ({k})" for k in range(2, len(taken) + 3))) if n not in taken)
