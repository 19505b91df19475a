"""Runs made from a visitor's uploads. Each has a name that cannot be guessed, and is deleted as uploads are."""

import secrets
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from captioning.analysis.run import Run
from captioning.analysis.running import Plan, extend_run, make_run
from captioning.core.captioner import Captioner
from captioning.core.errors import InputError
from captioning.core.limits import MAX_COPIED_RUN_BYTES, MAX_UPLOAD_FILES, UPLOAD_LIFETIME_SECONDS
from captioning.ui.uploaded_data import examples_among, predictions_among
from captioning.views.run_requests import Pairing

_KEPT = 30
_CURVES = 4

# Writes a run at a path, from the files as they lie side by side, and returns its title.
Writer = Callable[[Path, list[Path]], str]


@dataclass(frozen=True)
class _Kept:
    run: Run
    title: str
    made: float


class VisitorRuns:
    def __init__(self) -> None:
        self._root = tempfile.TemporaryDirectory(prefix="caption-lens-runs-")
        self._runs: dict[str, _Kept] = {}
        self._lock = threading.Lock()

    def get(self, name: str) -> Run:
        return self._kept(name).run

    def title(self, name: str) -> str:
        return self._kept(name).title

    def sweep(self) -> None:
        with self._lock:
            for position, (name, kept) in enumerate(reversed(list(self._runs.items()))):
                if position >= _KEPT or time.monotonic() - kept.made > UPLOAD_LIFETIME_SECONDS:
                    del self._runs[name]
                    kept.run.store.close()
                    shutil.rmtree(kept.run.store.path.parent, ignore_errors=True)

    @contextmanager
    def side_by_side(self, uploads: Sequence[Path]) -> Iterator[list[Path]]:
        """The files as a run would find them, for a look at them without making one."""
        with tempfile.TemporaryDirectory(dir=self._root.name) as folder:
            yield _linked(uploads, Path(folder, "files").resolve())

    def make(
        self, uploads: Sequence[Path], pictures_each: int, pairing: Pairing, models: Mapping[str, Captioner]
    ) -> str:
        def write(path: Path, files: list[Path]) -> str:
            plan = Plan(models, predictions_among(files), curves=_CURVES, progress=False)
            if not (plan.models or plan.predictions):
                raise InputError("Choose a model, or add a predictions file.")
            examples = examples_among(files, pictures_each, pairing)
            make_run(path, "your uploads", examples, plan)
            first = examples[0].pictures[0].name
            return first if len(examples) == 1 else f"{first} and {len(examples) - 1} more"

        return self._new(uploads, write)

    def extend(self, run: Run, title: str, uploads: Sequence[Path]) -> str:
        """A copy of the run of that title, which also holds the uploaded predictions."""
        source = run.store.path
        if source.stat().st_size > MAX_COPIED_RUN_BYTES:
            raise InputError(
                f"This run is over the limit of {MAX_COPIED_RUN_BYTES // 10**6} MB for adding to it on the page. "
                "Use `python -m captioning analyze RUN --predictions FILE`."
            )

        def write(path: Path, files: list[Path]) -> str:
            if not (predictions := predictions_among(files)):
                raise InputError("None of these files holds predictions: a JSON list of {image_id, caption}.")
            extend_run(source, path, Plan(predictions=predictions, progress=False))
            return " + ".join([title, *predictions])

        # A copy of a visitor's run shows that run's pictures, so it is as old as they are.
        with self._lock:
            made = next((kept.made for kept in self._runs.values() if kept.run is run), None)
        return self._new(uploads, write, made)

    def _kept(self, name: str) -> _Kept:
        with self._lock:
            if name not in self._runs:
                minutes = UPLOAD_LIFETIME_SECONDS // 60
                raise InputError(
                    f"That run is not here. A run made from uploads is kept for at most {minutes} minutes."
                )
            return self._runs[name]

    def _new(self, uploads: Sequence[Path], write: Writer, made: float | None = None) -> str:
        name = secrets.token_hex(12)
        folder = Path(self._root.name, name).resolve()
        try:
            title = write(folder / "uploads.run", _linked(uploads, folder / "files"))
            run = Run(folder / "uploads.run")
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        with self._lock:
            self._runs[name] = _Kept(run, title, made or time.monotonic())
        self.sweep()
        return name


def _linked(files: Sequence[Path], folder: Path) -> list[Path]:
    """Side by side under their own names, as a caption file expects them."""
    if not 0 < len(files) <= MAX_UPLOAD_FILES:
        raise InputError(
            f"A run here takes 1 to {MAX_UPLOAD_FILES} files. For more, use `python -m captioning analyze`."
        )
    folder.mkdir(parents=True)
    for file in dict.fromkeys(files):
        if (folder / file.name).exists():
            raise InputError(f"Two different files are called {file.name}. Rename one.")
        try:
            (folder / file.name).hardlink_to(file)
        except OSError:
            shutil.copyfile(file, folder / file.name)
    return sorted(folder.iterdir())
