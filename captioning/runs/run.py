"""A stored run, open for reading."""

import os
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Any

from more_itertools import always_iterable

from captioning.core.answers import taken_off_notice
from captioning.core.case import Case
from captioning.core.errors import InputError, counted
from captioning.core.events import Progress
from captioning.core.explanation import Explanation
from captioning.data.reading import identifier
from captioning.judges.chair import chair_protocol
from captioning.judges.picture.judge import is_of_the_judges_family, shares_the_judges_eyes
from captioning.runs.findings import Finding, can_be_searched, findings_of
from captioning.runs.judging import assessed, final_verdict
from captioning.runs.migrations import earlier_notes_files
from captioning.runs.notes import Notebook, Notes, note_on, read_notes_file
from captioning.runs.paper import Paper, display_names
from captioning.runs.schema import ModelEntry
from captioning.runs.slices import Filter, Slices
from captioning.runs.store import Store
from captioning.runs.tables import FINDING_COLUMNS, WORD_COLUMNS, finding_row, table_csv, table_row, word_rows
from captioning.runs.typesetting import records_of

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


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

    def summary(self, *, names: Mapping[str, str] | None = None) -> "pd.DataFrame":
        """A row for each model: every measure, the ends of its 95% interval, and its n."""
        import pandas as pd

        paper = self.paper(names=names)
        table = pd.DataFrame(records_of(paper.rows_of_models()), index=pd.Index(self.models))
        for model in self.models:
            if habit := self.slices.summary(Filter(model, notes=paper.notes))["habit"]:
                _, gap, low, high = habit["difference"]
                figures = {"of wrong words": habit["wrong"].value, "of true words": habit["true"].value}
                for name, figure in (figures | {"gap": gap, "gap low": low, "gap high": high}).items():
                    table.loc[model, f"habit {name}"] = round(figure, 2)
        return table

    def table(self, format: str = "markdown", *, against: str = "", names: Mapping[str, str] | None = None) -> str:
        """All the models, as "latex", "markdown" or "csv", with their differences from `against` or else the first.

        `names` gives models their display names.
        """
        return self.paper(against, names).table(format)

    def methods(self, *, names: Mapping[str, str] | None = None) -> str:
        """A paragraph on the data, the judge, each n and the intervals."""
        return self.paper(names=names).methods()

    def paper(self, against: str = "", names: Mapping[str, str] | None = None, notes: Notes | None = None) -> Paper:
        baseline = self.slices.model_named(against)
        notes = self.notes() if notes is None else notes
        titles = display_names(self.models, names)
        return Paper(self.store, self.slices, notes, titles, baseline)

    def words(self) -> "pd.DataFrame":
        """A row for each word of each model's captions. `position` counts from 0."""
        import pandas as pd

        examples, notes = self.store.examples(), self.notes()
        rows: list[tuple[object, ...]] = []
        for model in self.models:
            for result in self.store.results(model):
                if record := self.store.record(model, result.n):
                    verdict = final_verdict(result, note_on(notes, self.slices.note_keys[result.n]))
                    rows += word_rows(model, record, verdict, examples[result.n])
        numbers = dict.fromkeys(("probability", "prior", "habit", "counted habit"), float)
        return pd.DataFrame(rows, columns=WORD_COLUMNS).astype(numbers)

    def find_slices(self, model: str = "", *, against: str = "", pictures: bool = True) -> "pd.DataFrame":
        """Groups in which a model fails more often than elsewhere, or differs from another, surest first.

        The model is the first unless named, and is set against all the others unless one is named. The pictures are
        embedded at first need, which `pictures=False` leaves out.
        """
        import pandas as pd

        found, _ = self.findings(Filter(model, against, notes=self.notes()), pictures=pictures, shows_bar=True)
        return pd.DataFrame([finding_row(finding, self.ids) for finding in found], columns=FINDING_COLUMNS)

    def findings(
        self,
        chosen: Filter,
        *,
        names: Mapping[str, str] | None = None,
        pictures: bool | None = None,
        progress: Progress | None = None,
        shows_bar: bool = False,
    ) -> tuple[list[Finding], int]:
        """Of the whole run; and how many pictures were left out. By default they are embedded only if that is quick."""
        model = self.slices.model_named(chosen.model)
        others = [self.slices.model_named(chosen.against)] if chosen.against else self.models
        others = [name for name in others if name != model]
        if not any(can_be_searched(self.slices.columns(name, chosen.notes)) for name in (model, *others)):
            return [], 0
        left_out = self.slices.groups.look_at_pictures(pictures, progress or Progress(), shows_bar=shows_bar)
        titles = display_names(self.models, names)
        return findings_of(
            self.slices, model, others, chosen.notes, titles, with_pictures=pictures is not False
        ), left_out

    def figure(
        self,
        ids: Sequence[str | int] | str | int,
        *,
        models: Sequence[str] | str = (),
        names: Mapping[str, str] | None = None,
        **options: Any,
    ) -> "Figure":
        """Those cases with all the models, unless some are named. docs/figures.md lists the options."""
        from captioning.figures.figure import figure_of_cases  # Matplotlib is slow to import
        from captioning.figures.options import checked_figure_options

        numbers = [self.slices.number_of(identifier(key)) for key in always_iterable(ids)]
        shown = [self.slices.model_named(model) for model in always_iterable(models)]
        chosen = checked_figure_options(**options, names=display_names(self.models, names))
        return figure_of_cases([self.case(n, shown) for n in numbers], chosen)

    def _repr_html_(self) -> str:
        from captioning.figures.report import notebook_view

        return notebook_view(self)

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
        entries = self.about.models.items()
        of_models += [taken_off_notice(name, entry.taken_off) for name, entry in entries if entry.taken_off]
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
