"""Runs made from a visitor's uploads. Each has a name that cannot be guessed, and is deleted as uploads are."""

import secrets
import shutil
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from captioning.analysis.models import Model
from captioning.analysis.running import make_run
from captioning.analysis.slices import Run
from captioning.core.errors import InputError
from captioning.core.limits import MAX_CAPTION_FILE_BYTES, MAX_UPLOAD_FILES, UPLOAD_LIFETIME_SECONDS
from captioning.datasets.coco import read_results
from captioning.datasets.example import Example
from captioning.datasets.layouts import open_dataset
from captioning.datasets.text import read_json

_KEPT = 30
_TEXT = (".csv", ".tsv", ".txt", ".token", ".json", ".jsonl")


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

    def make(self, files: Sequence[Path], pairs: bool, models: Mapping[str, Model]) -> str:
        if not 0 < len(files) <= MAX_UPLOAD_FILES:
            raise InputError(
                f"A run here takes 1 to {MAX_UPLOAD_FILES} files. For more, use `python -m captioning analyze`."
            )
        name = secrets.token_hex(12)
        folder = Path(self._root.name, name).resolve()
        try:
            examples, predictions = _read(_linked(files, folder / "files"), pairs)
            make_run(folder / "uploads.run", "your uploads", examples, models, predictions, curves=4, progress=False)
            run = Run(folder / "uploads.run")
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        with self._lock:
            self._runs[name] = (time.monotonic(), run)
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


def _read(files: list[Path], pairs: bool) -> tuple[list[Example], dict[str, dict[str, str]]]:
    texts = [file for file in files if file.suffix.lower() in _TEXT]
    pictures = [file for file in files if file not in texts]
    if large := [file for file in texts if file.stat().st_size > MAX_CAPTION_FILE_BYTES]:
        raise InputError(f"{large[0].name}: more than the limit of {MAX_CAPTION_FILE_BYTES // 10**6} MB for captions.")
    predictions = {file: read_results(file) for file in texts if _is_results(file)}
    references = [file for file in texts if file not in predictions]
    if len(references) > 1:
        raise InputError(f"Both {references[0].name} and {references[1].name} could hold the references. Upload one.")
    # A caption file may name any path; only rows whose pictures came with it are kept.
    listed = open_dataset(references[0]).examples if references else []
    examples = [example for example in listed if set(example.pictures) <= set(pictures)][:MAX_UPLOAD_FILES]
    if references and not examples:
        raise InputError(f"{references[0].name}: it names none of the uploaded pictures.")
    rest = [file for file in pictures if not any(file in example.pictures for example in examples)]
    if pairs and len(rest) % 2:
        raise InputError(f"{rest[-1].name} has no partner. Pictures are paired in name order, as 1a.jpg and 1b.jpg.")
    groups = [rest[n : n + 1 + pairs] for n in range(0, len(rest), 1 + pairs)]
    for group in groups:
        group.sort(key=lambda file: "after" in file.name.lower())
    examples += [Example(" → ".join(file.name for file in group), tuple(group)) for group in groups]
    if any(len(example.pictures) != 1 + pairs for example in examples):
        raise InputError(
            f"{references[0].name} lists {'single photos' if pairs else 'pairs'}. Choose that kind of run."
        )
    return examples, {file.name: captions for file, captions in predictions.items()}


def _is_results(file: Path) -> bool:
    content = read_json(file) if file.suffix.lower() == ".json" else None
    return isinstance(content, list) and bool(content) and isinstance(content[0], dict) and "image_id" in content[0]
