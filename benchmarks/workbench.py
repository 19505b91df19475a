"""Filtering and opening a case in a run of 50,000, against one of 5,000. Both repeat the bundled run's cases."""

import shutil
import sqlite3
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path

from benchmarks.timing import Rows, median_seconds, ratio
from captioning.core.storage import ASSETS
from captioning.ui import workbench_actions
from captioning.ui.registry import Library

_BUNDLED = 600


def _enlarged(path: Path, cases: int) -> Path:
    shutil.copyfile(ASSETS / "runs" / "scenes.run", path)
    columns = "caption, cider, confidence, judged, mistake, said, looked, flat, '', error"
    with closing(sqlite3.connect(path)) as db, db:
        for start in range(_BUNDLED, cases, _BUNDLED):
            source = f"WHERE n < {min(_BUNDLED, cases - start)}"
            db.execute(
                f"INSERT INTO cases SELECT n + {start}, id || '+{start}', change, shift, example FROM cases {source}"
            )
            db.execute(f"INSERT INTO results SELECT model, n + {start}, {columns} FROM results {source}")
            db.execute(f"INSERT INTO records SELECT model, n + {start}, record FROM records {source}")
    return path


def measure() -> Rows:
    with tempfile.TemporaryDirectory() as folder:
        library = Library(runs=[_enlarged(Path(folder, f"{cases}.run"), cases) for cases in (50_000, 5_000)])

        def narrow(run: str, number: int) -> None:
            workbench_actions._thumbnails.cache_clear()
            wanted = {"word": "the", "against": "mvam", "facets": {"change": ("move", "add", "color")[number % 3]}}
            workbench_actions.rank(library, {"run": run, "filter": wanted})

        def open_case(run: str, number: int) -> None:
            workbench_actions.open_case(
                library, {"subject": {"run": run, "case": f"val-{number + len(run) * 16}-move+4200"}}
            )

        for name, task in (("Filtering", narrow), ("Opening a case", open_case)):
            yield (
                f"{name}: 50,000 cases ÷ 5,000",
                ratio(*median_seconds(partial(task, "50000"), partial(task, "5000"))),
                "≤ 2",
            )
