"""A stored run, open for reading."""

import os
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Any

from captioning.core.case import Case
from captioning.core.errors import InputError, counted
from captioning.core.explanation import Explanation
from captioning.data.reading import identifier
from captioning.judges.chair import chair_protocol
from captioning.judges.picture.judge import is_of_the_judges_family, shares_the_judges_eyes
from captioning.runs.judging import assessed, final_verdict
from captioning.runs.migrations import earlier_notes_files
from captioning.runs.notes import Notebook, Notes, note_on, read_notes_file
from captioning.runs.schema import ModelEntry
from captioning.runs.slices import Filter, Slices
from captioning.runs.store import Store
from captioning.runs.tables import table_csv, table_row

if TYPE_CHECKING:
    import pandas as pd


def open_run(path: str | os.PathLike[str]) -> "Run":
    """A run that `analyze` made. The file is only read."""
    return Run(Path(path).expanduser())


class Run:
    def __init__(self, path: Path, *, with_notes: bool = True) -> None:
        """A public host opens its runs without the notes of its own computer."""
        self._file_state = _state_of(path)
        self.store = Store.reading(path)
        self.about = self.store.about
        self.slices = Slices(self.store)
        self.models = list(self.about.models)
        self.ids = self.slices.ids
        self.note_keys = dict(zip(self.ids, self.slices.note_keys, strict=True))  # by case id
        self.notebook = Notebook()
        self.problems_with_notes: list[str] = []
        self._has_notes = with_notes
        if with_notes:
            self._carry_notes_over()

    def _carry_notes_over(self) -> None:
        """Notes that cannot be read do not cost the run: it opens without them, and says so."""
        earlier = []
        for path in earlier_notes_files(self.about):
            try:
                earlier += read_notes_file(path, self.note_keys).notes
            except InputError:
                self.problems_with_notes.append(
                    f"{path}: these notes are damaged, so they are not shown. They were left as they are: "
                    "restore the file from a copy, or move it away."
                )
        try:
            notes = self.notebook.read()
            renamed = self.store.query("SELECT former_note_key, note_key FROM cases WHERE former_note_key != note_key")
            earlier += [(key, notes[former]) for former, key in renamed if former in notes]
            self.notebook.carry_over(earlier)
        except InputError as error:
            self.problems_with_notes.append(f"{error} The run is shown without your tags and verdicts.")
            self._has_notes = False

    def notes(self) -> Notes:
        """Those on this run's cases, as they are stored now."""
        return self.own_among(self.notebook.read()) if self._has_notes else {}

    def own_among(self, notes: Notes) -> Notes:
        return {key: note for key, note in notes.items() if key in self.slices.numbers_by_note_key}

    def is_outdated(self) -> bool:
        """Whether the file has been written to since it was opened."""
        return _state_of(self.store.path) not in (self._file_state, None)

    def to_pandas(self) -> "pd.DataFrame":
        """A row for each model and case, with the CSV's columns. `error` says why a row has no caption."""
        import pandas as pd

        examples, notes = self.store.examples(), self.notes()
        rows = []
        for model in self.models:
            for n, example in enumerate(examples):
                result = self.store.result(model, n)
                note = note_on(notes, self.slices.note_keys[n])
                rows.append(table_row(example, result, note) | {"error": result.error})
        return pd.DataFrame(rows).astype(
            dict.fromkeys(("CIDEr", "confidence", "pointing", "shift", "doubt", "support"), float)
        )

    def row(self, chosen: Filter, n: int) -> dict[str, Any]:
        """One case, with the CSV's columns."""
        result = self.store.result(self.slices.model_named(chosen.model), n)
        other = self.store.result(chosen.against, n) if chosen.against else None
        return table_row(self.store.example(n), result, note_on(chosen.notes, self.slices.note_keys[n]), other)

    def csv(self, chosen: Filter, numbers: Iterable[int], *, with_folders: bool = True) -> bytes:
        rows = (self.row(chosen, n) for n in numbers)
        return table_csv(self.row(chosen, 0).keys(), rows, with_folders=with_folders)

    def explanation(self, case_id: str | int, model_name: str | None = None) -> Explanation:
        """As it was stored, with the case's pictures, truth and verdict. The model is the first unless named."""
        n = self.slices.number_of(identifier(case_id))
        name = self.slices.model_named(model_name or "")
        case = self.case(n, [name])
        if name not in case.records:
            raise InputError(f"{name} has no answer for {case_id}: {self.store.result(name, n).error}")
        return replace(case.records[name], model=name, pictures=case.pictures, example=case.example)

    def case(self, n: int, models: Sequence[str] | None = None, notes: Notes | None = None) -> Case:
        """Its verdicts are overruled by `notes`, or else by those on this computer."""
        entries = {name: self.about.models[name] for name in models or self.models}
        note = note_on(self.notes() if notes is None else notes, self.slices.note_keys[n])
        example = self.store.example(n)
        records = {}
        for name in entries:
            if record := self.store.record(name, n):
                with self.store.damage_reported():
                    verdict = final_verdict(self.store.result(name, n), note)
                records[name] = assessed(record, example, stored=verdict)
        return Case(
            example,
            self.store.pictures(n),
            records,
            accepts={name: entry.accepts for name, entry in entries.items()},
            settings={"models": {name: _settings_of(entry) for name, entry in entries.items()}},
        )

    def notices(self) -> list[str]:
        """What a reader of its figures must know: who judged, what was passed over, and which notes are missing."""
        of_models = [notice for entry in self.about.models.values() for notice in entry.notices]
        return [*self._notices_on_judges(), *self._notices_on_looking(), *of_models, *self.problems_with_notes]

    def _notices_on_judges(self) -> list[str]:
        if not (names := self.about.judged_otherwise()):
            return []
        entry = self.about.models[names[0]]
        command = f"python -m captioning analyze {shlex.quote(self.store.path.name)} --judge-again"
        if entry.synonyms and not self.about.synonyms:
            cause = f"the synonyms of {entry.synonyms}, which is no longer where it was"
            command += " --synonyms FILE"
        else:
            cause = "an earlier judge"
        return [f"The verdicts on {', '.join(names)} are as they were stored, by {cause}. To have new ones: {command}"]

    def _notices_on_looking(self) -> list[str]:
        if not self.about.looking:
            return []
        entries = self.about.models.items()
        notices = [
            shares_the_judges_eyes(name) for name, entry in entries if is_of_the_judges_family(f"{name} {entry.source}")
        ]
        if missing := sum(map(self.slices.awaiting_a_look, self.models)):
            command = f"python -m captioning analyze {shlex.quote(self.store.path.name)}"
            notices.append(
                f"The judge has yet to look at the pictures of {counted(missing, 'caption')}. If those pictures are "
                f"there, it goes on with: {command}"
            )
        return notices

    def chair_protocol(self, model: str = "") -> str:
        entry = self.about.models[self.slices.model_named(model)]
        return " ".join([chair_protocol(entry.synonyms), *self.about.unchecked])

    def __repr__(self) -> str:
        return f"<Run {self.store.path.name}: {', '.join(self.models)} on {self.about.data}, {len(self.ids)} cases>"


def _settings_of(entry: ModelEntry) -> dict[str, Any]:
    """These go into exports, so a checkpoint is named without the folders above it."""
    settings = entry.model_dump(include={"source", "weights", "beam"}, exclude_none=True)
    source = PureWindowsPath(entry.source or "")  # it splits at either slash, and the run may be from either system
    if source.root:
        settings["source"] = source.name
    return settings | entry.settings


def _state_of(path: Path) -> tuple[int, int] | None:
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_mtime_ns, found.st_size
