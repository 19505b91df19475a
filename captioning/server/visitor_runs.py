"""Runs made on the page. Each lies in a folder of its own with its files, under a name that cannot be guessed.

At home they are kept beside the notes until the user deletes them. On a public host they expire as uploads do.
"""

import re
import secrets
import shutil
import tempfile
import threading
import time
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel, ValidationError

from captioning.core.errors import InputError
from captioning.core.limits import MAX_COPIED_RUN_BYTES, MAX_UPLOAD_FILES, UPLOAD_LIFETIME_SECONDS
from captioning.core.storage import check_format, data_folder, link_or_copy, replacing
from captioning.runs.analyze import Plan, extend_run, make_run
from captioning.runs.run import Run
from captioning.server.pairing import Pairing
from captioning.server.uploaded_data import examples_among, predictions_among

FORMAT = 1  # of a folder's label
# On a public host. A new run past either limit is refused, so that no visitor can push out another's.
MOST_FOR_A_VISITOR = 10
MOST_IN_ALL = 300
_CURVES = 4
_SCRATCH = "caption-lens-runs-"
_NAME = re.compile("[0-9a-f]{24}")
_RUN, _LABEL, _ARCHIVE = "uploads.run", "label.json", "download.zip"


class Label(BaseModel):
    """Written last, so a folder that has one is complete."""

    format: int = FORMAT
    title: str
    made: float  # in seconds since 1970
    visitor: str = ""  # who made it, on a public host
    has_pictures: bool = True  # false for a copy of one of the app's own runs


class VisitorRuns:
    def __init__(self, *, public: bool) -> None:
        self._public = public
        self._scratch = tempfile.TemporaryDirectory(prefix=_SCRATCH)
        self._root = (Path(self._scratch.name) if public else data_folder() / "runs").resolve()
        self._open: dict[str, Run] = {}
        self._lock = threading.Lock()

    def get(self, name: str) -> Run:
        self.label(name)  # another app on this computer may have deleted it
        with self._lock:
            if name not in self._open or self._open[name].is_outdated():
                self._open[name] = Run(self._root / name / _RUN, with_notes=not self._public)
            return self._open[name]

    def label(self, name: str) -> Label:
        path = self._root / name / _LABEL
        if not (_NAME.fullmatch(name) and path.is_file()):
            kept_for = f"for at most {UPLOAD_LIFETIME_SECONDS // 60} minutes" if self._public else "until it is deleted"
            raise InputError(f"That run is not here. A run made from uploads is kept {kept_for}.")
        try:
            label = Label.model_validate_json(path.read_bytes())
        except ValidationError:
            raise InputError(f"{path}: the file is damaged. `app --run` still opens the run beside it.") from None
        check_format(label.format, FORMAT, path)
        return label

    def labels(self) -> dict[str, Label]:
        """Of every run, oldest first."""
        labels = {}
        for path in self._root.glob(f"*/{_LABEL}"):
            with suppress(InputError, OSError):
                labels[path.parent.name] = self.label(path.parent.name)
        return dict(sorted(labels.items(), key=lambda named: named[1].made))

    def is_made_by(self, visitor: str, name: str) -> bool:
        """At home every run is the user's. On a public host, a link to one lets others only look at it."""
        maker = self.label(name).visitor
        return not self._public or maker == visitor

    def delete(self, name: str) -> None:
        self.label(name)
        with self._lock:
            if run := self._open.pop(name, None):
                run.store.close()
            shutil.rmtree(self._root / name)

    def delete_expired(self, now: float) -> None:
        if not self._public:
            return
        for name, label in self.labels().items():
            if now - label.made > UPLOAD_LIFETIME_SECONDS:
                with suppress(InputError, FileNotFoundError):  # its visitor came first
                    self.delete(name)
        for left in self._root.parent.glob(f"{_SCRATCH}*/*/{_LABEL}"):  # by an app that was stopped
            with suppress(OSError):
                if now - left.stat().st_mtime > UPLOAD_LIFETIME_SECONDS:
                    shutil.rmtree(left.parent)

    def archive(self, name: str) -> Path:
        """A zip file of the run and its pictures, which `app --run` opens once it is unpacked."""
        if not self.label(name).has_pictures:
            raise InputError("Only a run that was made from your own pictures can be downloaded.")
        folder = self._root / name
        if not (self._public and (folder / _ARCHIVE).exists()):  # at home, a command may have added to it
            files = [folder / _RUN, *(path for path in (folder / "files").rglob("*") if path.is_file())]
            with replacing(folder / _ARCHIVE) as scratch, zipfile.ZipFile(scratch, "w") as archive:
                for path in files:
                    archive.write(path, path.relative_to(folder))
        return folder / _ARCHIVE

    @contextmanager
    def side_by_side(self, uploads: Sequence[Path]) -> Iterator[list[Path]]:
        """The files as a run would find them, for a look at them without making one."""
        with tempfile.TemporaryDirectory(dir=self._scratch.name) as folder:
            yield _linked(uploads, Path(folder, "files").resolve())

    def make(self, visitor: str, uploads: Sequence[Path], pictures_each: int, pairing: Pairing, of_models: Plan) -> str:
        def write(folder: Path) -> Label:
            files = _linked(uploads, folder / "files")
            notices: list[str] = []  # not shown again: the plan has shown them
            plan = replace(
                of_models, predictions=predictions_among(files, notices.append), curves=_CURVES, shows_bar=False
            )
            if not (plan.models or plan.predictions):
                raise InputError("Choose a model, or add a predictions file.")
            examples = examples_among(files, pictures_each, pairing, notices.append)
            make_run(folder / _RUN, "your uploads", examples, plan)
            first = examples[0].pictures[0].name
            return Label(
                title=first if len(examples) == 1 else f"{first} and {len(examples) - 1} more", made=time.time()
            )

        return self._new(visitor, write)

    def with_predictions(self, visitor: str, name: str, run: Run, uploads: Sequence[Path], plan: Plan) -> str:
        with self.side_by_side(uploads) as files:
            if not (predictions := predictions_among(files, are_all=True)):
                raise InputError("None of these files holds predictions: a JSON or CSV table of image_id and caption.")
            plan = replace(plan, predictions=predictions)
            return self._copy(visitor, name, run, plan, " + ".join(["", *predictions]), "--predictions FILE")

    def judged_again(self, visitor: str, name: str, run: Run, plan: Plan) -> str:
        return self._copy(visitor, name, run, plan, ", judged again", "--judge-again")

    def _copy(self, visitor: str, name: str, run: Run, plan: Plan, title_ending: str, option: str) -> str:
        """The page never changes a run: it makes another, which does not depend on the first one's folder."""
        if run.store.path.stat().st_size > MAX_COPIED_RUN_BYTES:
            raise InputError(
                f"This run is over the limit of {MAX_COPIED_RUN_BYTES // 10**6} MB for copying it on the page. "
                f"Use `python -m captioning analyze RUN {option}`."
            )
        is_visitors = run.store.path.is_relative_to(self._root)
        label = self.label(name) if is_visitors else Label(title=name, made=time.time(), has_pictures=False)
        # A copy on a public host shows the same uploads, so it is as old as they are.
        made = label.made if self._public else time.time()

        def write(folder: Path) -> Label:
            run.store.copy_to(folder / _RUN, pictures_folder=folder / "files" if label.has_pictures else None)
            extend_run(folder / _RUN, folder / _RUN, plan)
            return Label(title=label.title + title_ending, made=made, has_pictures=label.has_pictures)

        return self._new(visitor, write)

    def _new(self, visitor: str, write: Callable[[Path], Label]) -> str:
        if self._public:
            self._require_room(visitor)
        name = secrets.token_hex(12)
        folder = self._root / name
        try:
            label = write(folder)
            label.visitor = visitor
            with replacing(folder / _LABEL) as scratch:
                scratch.write_text(label.model_dump_json(), encoding="utf-8")
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        return name

    def _require_room(self, visitor: str) -> None:
        makers = [label.visitor for label in self.labels().values()]
        if makers.count(visitor) >= MOST_FOR_A_VISITOR:
            raise InputError(f"This host keeps {MOST_FOR_A_VISITOR} runs for each visitor. Delete one of yours first.")
        if len(makers) >= MOST_IN_ALL:
            raise InputError("This host has no room for another run just now. Try again later.")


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
        link_or_copy(file, folder / file.name)
    return sorted(folder.iterdir())
