"""Filtering, opening a case, searching, writing notes and adding a prediction, in runs that repeat bundled cases."""

import json
import os
import shutil
import sqlite3
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
from fastapi import FastAPI
from fastapi.testclient import TestClient
from typer.testing import CliRunner

from benchmarks.timing import Rows, median_seconds, ratio
from captioning.cli.main import cli
from captioning.core.storage import ASSETS
from captioning.runs.findings import failing_groups
from captioning.runs.groups import Group
from captioning.runs.likeness import like_pictures
from captioning.runs.run import Run
from captioning.server.queues import Queues
from captioning.server.registry import Registry
from captioning.server.routes import PREFIX, page_router, runs

_BUNDLED = 600
_WORDS, _CHANNELS = 5600, 768


def _enlarged(path: Path, cases: int) -> Path:
    shutil.copyfile(ASSETS / "runs" / "scenes.run", path)
    columns = "caption, cider, confidence, looked, flat, '', error, has_map, pointing, verdict, warnings"
    columns += ", look, checks, has_prior, raw"
    with closing(sqlite3.connect(path)) as db, db:
        for start in range(_BUNDLED, cases, _BUNDLED):
            source = f"WHERE n < {min(_BUNDLED, cases - start)}"
            notes = f"note_key || '+{start}', former_note_key"
            case = f"n + {start}, id || '+{start}', change, shift, example, keys, scene + {start}, {notes}"
            db.execute(f"INSERT INTO cases SELECT {case} FROM cases {source}")
            db.execute(f"INSERT INTO results SELECT model, n + {start}, {columns} FROM results {source}")
            db.execute(f"INSERT INTO records SELECT model, n + {start}, record FROM records {source}")
    return path


def measure() -> Rows:
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, XDG_DATA_HOME=folder):
        registry = Registry(runs=[_enlarged(Path(folder, f"{cases}.run"), cases) for cases in (50_000, 5_000)])
        page = TestClient(FastAPI(routes=page_router(registry, Queues()).routes))

        def narrow(run: str, number: int) -> None:
            runs.thumbnails.clear()  # so that none is remembered
            wanted = {"word": "the", "against": "mvam", "facets": {"change": ("move", "add", "color")[number % 3]}}
            page.post(f"{PREFIX}/rank", json={"run": run, "filter": wanted}).raise_for_status()

        def open_case(run: str, number: int) -> None:
            subject = {"run": run, "case": f"val-{number + len(run) * 16}-move+4200"}
            page.post(f"{PREFIX}/open_case", json={"subject": subject}).raise_for_status()

        for name, task in (("Filtering", narrow), ("Opening a case", open_case)):
            yield (
                f"{name}: 50,000 cases ÷ 5,000",
                ratio(*median_seconds(partial(task, "50000"), partial(task, "5000"))),
                "≤ 2",
            )
        times = median_seconds(*(partial(_search, registry.run(name)) for name in ("50000", "5000")), rounds=1)
        yield f"Findings: 50,000 cases ÷ 5,000, which take {times[1]:.1f} s", ratio(*times), "≤ 12"
        yield from _writing(Path(folder, "5000.run"), registry.run("5000").ids)


def _search(run: Run, _: int) -> None:
    """With made-up embeddings, since rendered scenes are given none."""
    rng = np.random.default_rng(0)
    vectors = rng.standard_normal((len(run.ids), _CHANNELS), np.float32)
    of_words = rng.standard_normal((_WORDS, _CHANNELS), np.float32)
    like = like_pictures(vectors, list(map(str, range(_WORDS))), of_words, np.zeros(_WORDS, np.float32))
    columns = run.slices.columns("", {})
    groups = [*(Group(each.word, "pictures", "", each.rows) for each in like), *run.slices.groups.of(columns)]
    list(failing_groups(groups, columns, columns.wrong))


def _writing(run: Path, ids: list[str]) -> Rows:
    def command(*arguments: object) -> None:
        if (result := CliRunner().invoke(cli, list(map(str, arguments)))).exit_code:
            raise RuntimeError(result.output)

    def note(cases: int, number: int) -> None:
        command("note", run, *ids[:cases], "--tag", f"{cases}-{number}")

    def add_a_prediction(number: int) -> None:
        file = run.with_name(f"new-{number}.json")
        file.write_text(json.dumps([{"image_id": ids[0], "caption": "the cube moved"}]))
        command("analyze", run, "--predictions", file)

    yield "Writing 2,000 notes ÷ 500", ratio(*median_seconds(partial(note, 2000), partial(note, 500), rounds=3)), "≤ 4"
    times = median_seconds(add_a_prediction, lambda _: command("analyze", run, "--judge-again"), rounds=1)
    yield "Adding one prediction to 5,000 cases ÷ judging them again", ratio(*times), "< 1"
