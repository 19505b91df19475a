"""A stored run, open for reading."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from captioning.analysis.cases import Case
from captioning.analysis.judging import judge_again
from captioning.analysis.notes import Notebook, Notes
from captioning.analysis.slices import Slices
from captioning.analysis.store import Store
from captioning.analysis.table import final_verdict, table_row
from captioning.core.errors import InputError
from captioning.core.explanation import Explanation
from captioning.datasets.text import identifier
from captioning.scoring.judges import JUDGE_VERSION
from captioning.scoring.judges.photos.chair import chair_protocol

if TYPE_CHECKING:
    import pandas as pd


def open_run(path: str | os.PathLike[str]) -> "Run":
    """A run that `analyze` made. The file is only read."""
    return Run(Path(path).expanduser())


class Run:
    def __init__(self, path: Path) -> None:
        self.store = Store(path)
        self.about = self.store.about
        if self.about.judge != JUDGE_VERSION:
            self.store.shadow_results()
            judge_again(self.store)
        self.slices = Slices(self.store)
        self.models = list(self.about.models)
        self.ids = self.slices.ids
        self.notebook = Notebook(self.about.id, self.about.earlier_id)

    def to_pandas(self) -> "pd.DataFrame":
        """A row for each model and case, with the CSV's columns. `error` says why a row has no caption."""
        import pandas as pd

        examples = self.store.examples()
        notes = self.notebook.read()
        rows = []
        for model in self.models:
            for n, example in enumerate(examples):
                result = self.store.result(model, n)
                rows.append(table_row(example, result, notes) | {"error": result.error})
        return pd.DataFrame(rows).astype(dict.fromkeys(("CIDEr", "confidence", "pointing", "shift"), float))

    def explanation(self, case_id: str | int, model_name: str | None = None) -> Explanation:
        """As it was stored, with the case's pictures and truth for its figure. The model is the first unless named."""
        n = self.slices.number_of(identifier(case_id))
        name = self.slices.model_named(model_name or "")
        case = self.case(n, [name])
        if name not in case.records:
            raise InputError(f"{name} has no answer for {case_id}: {self.store.result(name, n).error}")
        return replace(case.records[name], model=name, pictures=case.pictures, example=case.example)

    def case(self, n: int, models: Sequence[str] | None = None, notes: Notes | None = None) -> Case:
        """`notes` may overrule its verdicts."""
        example = self.store.example(n)
        entries = {name: self.about.models[name] for name in models or self.models}
        return Case(
            example,
            self.store.pictures(n),
            records={name: seen for name in entries if (seen := self.store.record(name, n))},
            accepts={name: entry.accepts for name, entry in entries.items()},
            verdicts={name: final_verdict(self.store.result(name, n), example, notes or {}) for name in entries},
            settings={
                "models": {
                    name: entry.model_dump(include={"source", "weights", "beam"}, exclude_none=True) | entry.settings
                    for name, entry in entries.items()
                }
            },
        )

    def notices(self) -> list[str]:
        """What was passed over in predictions files, and which models were trained on these cases."""
        return [notice for entry in self.about.models.values() for notice in entry.notices]

    def chair_protocol(self) -> str:
        return chair_protocol(Path(self.about.synonyms).name)

    def __repr__(self) -> str:
        return f"<Run {self.store.path.name}: {', '.join(self.models)} on {self.about.data}, {len(self.ids)} cases>"
