"""Runs made from a visitor's uploads. Each has a name that cannot be guessed, and is deleted as uploads are."""

import secrets
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from captioning.analysis.run import Run
from captioning.analysis.running import Plan, extend_run, make_run
from captioning.core.captioner import Captioner
from captioning.core.errors import InputError
from captioning.core.limits import MAX_COPIED_RUN_BYTES, MAX_UPLOAD_FILES, UPLOAD_LIFETIME_SECONDS
from captioning.ui.uploaded_data import examples_among, predictions_among

_KEPT = 30
_CURVES = 4


class VisitorRuns:
    def __init__(self) -> None:
        self._root = tempfile.TemporaryDirectory(prefix="caption-lens-runs-")
        self._runs: dict[str, tuple[float, Run]] = {}
        self._lock = threading.Lock()

    def get(self, name: str) -> Run:
        with self._lock:
            if name not in self._runs:
                minutes = UPLOAD_LIFETIME_SECONDS // 60
                raise InputError(
                    f"That run is not here. A run made from uploads is kept for at most {minutes} minutes."
                )
            return self._runs[name][1]

    def sweep(self) -> None:
        with self._lock:
            for position, (name, (made, run)) in enumerate(reversed(list(self._runs.items()))):
                if position >= _KEPT or time.monotonic() - made > UPLOAD_LIFETIME_SECONDS:
                    del self._runs[name]
                    run.store.close()
                    shutil.rmtree(run.store.path.parent, ignore_errors=True)

    def make(self, uploads: Sequence[Path], pictures_each: int, models: Mapping[str, Captioner]) -> str:
        def write(path: Path, files: list[Path]) -> None:
            plan = Plan(models, predictions_among(files), curves=_CURVES, progress=False)
            if not (plan.models or plan.predictions):
                raise InputError("Choose a model, or add a predictions file.")
            make_run(path, "your uploads", examples_among(files, pictures_each), plan)

        return self._new(uploads, write)

    def extend(self, run: Run, uploads: Sequence[Path]) -> str:
        """A copy of the run that also holds the uploaded predictions."""
        source = run.store.path
        if source.stat().st_size > MAX_COPIED_RUN_BYTES:
            raise InputError(
                f"This run is over the limit of {MAX_COPIED_RUN_BYTES // 10**6} MB for adding to it on the page. "
                "Use `python -m captioning analyze RUN --predictions FILE`."
            )

        def write(path: Path, files: list[Path]) -> None:
            if not (predictions := predictions_among(files)):
                raise InputError("None of these files holds predictions: a JSON list of {image_id, caption}.")
            extend_run(source, path, Plan(predictions=predictions, progress=False))

        # A copy of a visitor's run shows that run's pictures, so it is as old as they are.
        with self._lock:
            made = next((made for made, known in self._runs.values() if known is run), None)
        return self._new(uploads, write, made)

    def _new(
        self, uploads: Sequence[Path], write: Callable[[Path, list[Path]], None], made: float | None = None
    ) -> str:
        if not 0 < len(uploads) <= MAX_UPLOAD_FILES:
            raise InputError(
                f"A run here takes 1 to {MAX_UPLOAD_FILES} files. For more, use `python -m captioning analyze`."
            )
        name = secrets.token_hex(12)
        folder = Path(self._root.name, name).resolve()
        try:
            write(folder / "uploads.run", _linked(uploads, folder / "files"))
            run = Run(folder / "uploads.run")
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        with self._lock:
            self._runs[name] = (made or time.monotonic(), run)
        self.sweep()
        return name


def _linked(files: Sequence[Path], folder: Path) -> list[Path]:
    """Side by side under their own names, as a caption file expects them."""
    folder.mkdir(parents=True)
    for file in dict.fromkeys(files):
        if (folder / file.name).exists():
            raise InputError(f"Two different files are called {file.name}. Rename one.")
        try:
            (folder / file.name).hardlink_to(file)
        except OSError:
            shutil.copyfile(file, folder / file.name)
    return sorted(folder.iterdir())
