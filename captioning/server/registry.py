"""The models and runs that one app offers. Visitors choose among them by name, and can add none."""

import shlex
import threading
from collections.abc import Collection, Sequence
from concurrent.futures import Future
from itertools import count
from pathlib import Path
from typing import Any

from captioning.core.captioner import Captioner
from captioning.core.errors import InputError, without_folders
from captioning.core.events import Progress
from captioning.core.pictures import Picture
from captioning.core.protocol import KINDS_OF_INPUT
from captioning.core.shipped import AS_PRINTED, AUTOMATIC, FOR_PHOTOS, TITLES
from captioning.core.storage import ASSETS
from captioning.models.choice import suited_to
from captioning.models.hf.loading import names_hf_model
from captioning.models.imported import names_code
from captioning.models.neural import NeuralModel
from captioning.models.published import names_published
from captioning.models.registry import ModelSource, load, load_trained
from captioning.runs.notes import Notes
from captioning.runs.run import Run
from captioning.server.checks import Checks
from captioning.server.visitor_runs import VisitorRuns

BUNDLED_SCENES = "scenes"
BUNDLED_RUNS = (BUNDLED_SCENES, "photos")


class Registry:
    def __init__(self, models: Sequence[ModelSource] = (), runs: Sequence[Path] = (), *, public: bool = False) -> None:
        """`models` come from whoever starts the app. A damaged model or run is refused here, before the page opens."""
        self.public = public
        self.is_warming_up = False
        self.warm_up_problem = ""
        self.jobs: dict[str, Progress] = {}  # of the requests that are under way, by the names that the page gave them
        self.checks = Checks(public=public)
        self.visitor_runs = VisitorRuns(public=public)
        # For every model on offer, the numbers of pictures that it reads.
        self.pictures_of = {name: [1 if AS_PRINTED.get(name, name) in FOR_PHOTOS else 2] for name in TITLES}
        self.maps_of: dict[str, Sequence[str]] = {}
        self.slow: set[str] = set()  # the names of the models that have a queue of their own
        self._lock = threading.Lock()
        self._loaded: dict[str, Captioner] = {}
        self._of_runs: dict[str, Captioner] = {}  # checkpoints that only a run names, by fingerprint
        for source in models:
            model = load(source)
            model.name = _unused(model.name, [*self.pictures_of, AUTOMATIC])
            self._loaded[model.name] = model
            self.pictures_of[model.name] = [count for count in KINDS_OF_INPUT if model.info.reads(count)]
            self.maps_of[model.name] = (
                () if isinstance(model.model, NeuralModel) and not model.info.is_slow else _offered_maps(model)
            )
            if model.info.is_slow:
                self.slow.add(model.name)
        self.runs: dict[str, Run] = {}
        for path in runs:
            self.runs[_unused(path.stem, [*self.runs, *BUNDLED_RUNS])] = Run(path, with_notes=not public)
        for name in BUNDLED_RUNS:
            self.runs[name] = Run(ASSETS / "runs" / f"{name}.run", with_notes=not public)

    def model(self, name: str, pictures: int | None = None) -> Captioner:
        offered = [known for known, reads in self.pictures_of.items() if pictures in (None, *reads)]
        if name not in offered:
            raise InputError(f"There is no model {str(name)[:40]!r} for this. Choose from: {', '.join(offered)}.")
        with self._lock:
            if name not in self._loaded:
                self._loaded[name] = load_trained(name)
            return self._loaded[name]

    def model_for(self, name: str, pictures: Sequence[Picture]) -> Captioner:
        """`name` may be `AUTOMATIC`."""
        return self.model(suited_to(pictures, self.model)[0] if name == AUTOMATIC else name, len(pictures))

    def model_of_run(self, run: Run, name: str) -> Captioner:
        """The very model that made a run's records, or a message. A run is a file, so nothing that it names is run or
        downloaded.
        """
        entry = run.about.models[name]
        if entry.source in TITLES:
            self.model(entry.source)
        with self._lock:
            known = [*self._loaded.values(), *self._of_runs.values()]
        for model in known:
            # A checkpoint is known by its checksum, under any name. Another model only says what its fingerprint is.
            is_namesake = entry.source == model.source or name == model.info.name
            if (is_namesake or model.info.weights_checksum) and entry.is_of_model(model.info):
                return model

        if not entry.source or any(names(entry.source) for names in (names_code, names_hf_model, names_published)):
            options = {"model": entry.source or "package.module:object", **entry.settings}
            how = " ".join(f"--{option} {shlex.quote(value)}" for option, value in options.items())
            raise InputError(f"To ask {name} a what-if, start the app with {how}, as it was when the run was made.")
        model = load_trained(entry.source)
        if not entry.is_of_model(model.info):
            where = f"assets/checkpoints/{entry.source} of the release" if entry.source in TITLES else "the checkpoint"
            raise InputError(
                f"{name} has changed since this run was made, so only its stored answers can be shown. For what-ifs, "
                f"get {where} that made the run, and start the app with --checkpoint FOLDER."
            )
        with self._lock:
            return self._of_runs.setdefault(str(model.info.fingerprint), model)

    def run(self, name: str) -> Run:
        """As it is now: a command may have added to it since the app began."""
        if name not in self.runs:
            return self.visitor_runs.get(name)
        if self.runs[name].is_outdated():
            self.runs[name] = Run(self.runs[name].store.path, with_notes=not self.public)
        return self.runs[name]

    def title_of_run(self, name: str) -> str:
        return name if name in self.runs else self.visitor_runs.label(name).title

    def message_of(self, error: InputError) -> str:
        return without_folders(str(error)) if self.public else str(error)

    def notes(self, run: Run, in_the_browser: Notes) -> Notes:
        return run.own_among(in_the_browser) if self.public else run.notes()


def start_loading(model: Captioner) -> Future[Any] | None:
    """Its backbone, as a future. None for a model that has none of ours, and so is ready."""
    return model.model.start_loading() if isinstance(model.model, NeuralModel) else None


def is_loaded(model: Captioner) -> bool:
    loading = start_loading(model)
    return loading is None or (loading.done() and not loading.exception())


def _offered_maps(model: Captioner) -> Sequence[str]:
    """The empty name stands for the one map, if any, of a model that has no choice of its own."""
    return model.maps if model.info.maps or not model.maps else ("", *model.maps)


def _unused(name: str, taken: Collection[str]) -> str:
    if name not in taken:
        return name
    return next(numbered for number in count(2) if (numbered := f"{name} ({number})") not in taken)
