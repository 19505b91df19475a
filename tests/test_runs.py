"""A run holds all that it depends on, and takes additions from several writers."""

import asyncio
import base64
import io
import json
import sqlite3
import time
import zipfile
from contextlib import closing

import pytest
from PIL import Image

import captioning
from captioning import Explanation, InputError, ModelInfo
from captioning.judges import ReferenceJudge
from captioning.server.app import App
from captioning.server.registry import Registry
from tests.commands import answer, run_command, upload
from tests.conftest import predictions_file

TOY = "examples.toy_model:model"
CASES = 30


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "home"))
    for n in range(CASES):
        Image.new("RGB", (8, 8), (n, 0, 0)).save(tmp_path / f"{n}.png")
    rows = [f"{n}.png,a {'dog' if n % 2 else 'cat'} runs on field number {n}" for n in range(CASES)]
    (tmp_path / "data.csv").write_text("\n".join(["image,caption", *rows]))
    return tmp_path / "data.csv"


def saying(folder, name, caption, cases=CASES):
    return predictions_file(folder / f"{name}.json", {f"{n}.png": caption for n in range(cases)}).path


def analyze(data, *models, **options):
    return captioning.analyze(data, models, out=data.with_name("a.run"), curves=0, progress=False, **options)


def captions(run):
    return {model: set(rows.caption) for model, rows in run.to_pandas().groupby("model")}


class Model:
    """It says its name, warns of the darkest picture, and lets something else happen after its first batch."""

    def __init__(self, name, meanwhile=lambda: None):
        self.info = ModelInfo(name, pictures=1, fingerprint="1")
        self._meanwhile = [meanwhile, lambda: None]

    def run(self, queries):
        if self._meanwhile:
            self._meanwhile.pop()()
        for query in queries:
            warnings = ("This picture is blank.",) if query.pictures[0].name == "0.png" else ()
            yield Explanation(self.info.name, ("a", self.info.name), notices=warnings)


def test_a_model_that_is_added_while_another_is_running_stays(table):
    run = analyze(table, Model("dog", meanwhile=lambda: analyze(table, Model("cat"))))
    assert captions(run) == {"dog": {"a dog"}, "cat": {"a cat"}} and run.to_pandas().CIDEr.count() == 2 * CASES


def test_rows_that_an_earlier_release_left_behind_are_not_taken_for_a_new_files(table, tmp_path):
    path = analyze(table, predictions=[saying(tmp_path, "a", "a dog"), saying(tmp_path, "b", "a cat")]).store.path
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE about SET json = json_remove(json, '$.models.b')")
    assert captions(analyze(table, predictions=saying(tmp_path, "b", "a bird")))["b"] == {"a bird"}


def test_only_what_is_new_is_judged(table, tmp_path, monkeypatch):
    path = analyze(table, predictions=saying(tmp_path, "all", "a dog")).store.path
    judged, judge = [], ReferenceJudge.__call__
    monkeypatch.setattr(ReferenceJudge, "__call__", lambda *asked: judged.append(asked[1]) or judge(*asked))
    analyze(table, predictions=saying(tmp_path, "one", "a cat", cases=1))
    analyze(path, predictions=saying(tmp_path, "another", "a bird", cases=1))
    assert judged == [("a", "cat"), ("a", "bird")]


def test_analyze_prints_the_summary_of_what_it_was_given(table, tmp_path):
    files = [saying(tmp_path, "a", "a dog"), saying(tmp_path, "b", "a cat")]
    path = analyze(table, predictions=files).store.path
    assert run_command("analyze", path, "--predictions", files[0]).stdout.startswith("a on data.csv (all); against b")


def test_the_right_encoding_corrects_a_run(table, tmp_path):
    said = "собака бежит по полю"
    table.write_bytes(f"image,caption\n0.png,{said}\n1.png,кошка спит на диване".encode("cp1251"))
    file = tmp_path / "said.json"
    file.write_bytes(json.dumps([{"image_id": "0.png", "caption": said}], ensure_ascii=False).encode("cp1251"))
    assert analyze(table, predictions=file, encoding="koi8-r").to_pandas().references[0] != [said]
    row = analyze(table, predictions=file, encoding="cp1251").to_pandas().iloc[0]
    assert (row.references, row.caption, row.CIDEr) == ([said], said, 1000)


def test_other_references_replace_the_stored_ones_only_on_request(table, tmp_path):
    file = saying(tmp_path, "said", "a red dog")
    table.write_text(table.read_text().replace("a dog", "a red dog"))
    assert analyze(table, predictions=file).to_pandas().verdict[1] == "right"
    table.write_text(table.read_text().replace("a red dog", "a black dog"))
    with pytest.raises(InputError, match=r"other references for 15 of these cases, such as 1\.png.*--judge-again"):
        analyze(table, predictions=file)
    assert analyze(table, predictions=file, judge_again=True).to_pandas().references[1][0].startswith("a black dog")


def test_a_models_warning_shows_wherever_its_caption_does(table, tmp_path):
    path = analyze(table, Model("dog")).store.path
    listed = run_command("errors", path, "--where", "warned=yes", "--csv", tmp_path / "t.csv").stdout
    assert "1 of 30 cases" in listed and "said: a dog\n  warning: This picture is blank." in listed
    assert "a dog,This picture is blank." in (tmp_path / "t.csv").read_text("utf-8-sig")
    assert "warned of its input in 1 of them" in run_command("analyze", path).stdout
    ranking = answer(Registry(runs=[path]), {"action": "rank", "run": "a", "filter": {"facets": {"warned": "yes"}}})
    assert [row["warnings"] for row in ranking["rows"]] == [["This picture is blank."]]


def test_an_open_app_shows_what_a_command_adds(table, tmp_path):
    registry = Registry(runs=[analyze(table, Model("dog")).store.path])
    analyze(table, Model("cat"))
    assert answer(registry, {"action": "rank", "run": "a", "filter": {"model": "cat"}})["summary"]["cases"] == CASES


def run_of_uploads(registry, folder):
    uploads = [upload(folder / "0.png"), upload(folder / "1.png")]
    return answer(registry, {"action": "upload_run", "pairs": False, "models": ["toy"], "uploads": uploads})["run"]


def test_at_home_a_run_of_uploads_outlasts_a_restart_and_the_run_that_it_was_copied_from(table, tmp_path, monkeypatch):
    registry = Registry([TOY])
    first = run_of_uploads(registry, tmp_path)
    request = {"action": "add_predictions", "run": first, "uploads": [upload(saying(tmp_path, "more", "a dog", 2))]}
    second = answer(registry, request)["run"]
    run_command("note", registry.run(first).store.path, "1.png", "--text", "mine")

    restarted = Registry()
    restarted.visitor_runs.delete_expired(now=2 * time.time())
    kept = [[first, "0.png and 1 more"], [second, "0.png and 1 more + more"]]
    assert answer(restarted, {"action": "setup"})["keptRuns"] == kept
    answer(restarted, {"action": "delete_run", "run": first})
    assert "not here" in answer(registry, {"action": "open_run", "run": first})["error"]
    assert restarted.run(second).explanation("1.png").pictures[0].load().getpixel((0, 0)) == (1, 0, 0)
    exported = answer(restarted, {"action": "export_run", "run": second, "format": "notes"})
    assert json.loads(base64.b64decode(exported["base64"]))["notes"]["1.png"]["text"] == "mine"
    for name in ("scenes", "..", "../notes"):
        assert "not here" in answer(restarted, {"action": "delete_run", "run": name})["error"]


def test_on_a_public_host_a_run_of_uploads_can_be_downloaded_whole(table, tmp_path):
    registry = Registry([TOY], public=True)
    name = run_of_uploads(registry, tmp_path)
    assert answer(registry, {"action": "open_run", "run": name})["minutesLeft"] == 60
    assert answer(registry, {"action": "setup"})["keptRuns"] == [] and not (tmp_path / "home").exists()
    zipfile.ZipFile(io.BytesIO(registry.visitor_runs.archive(name).read_bytes())).extractall(tmp_path / "unpacked")
    registry.visitor_runs.delete(name)
    run = captioning.open_run(tmp_path / "unpacked" / "uploads.run")
    assert run.explanation("1.png").pictures[0].load().getpixel((0, 0)) == (1, 0, 0)


def test_an_error_at_warm_up_is_reported_and_a_failed_sweep_stops_no_other(table, monkeypatch, caplog):
    def fail(*_):
        raise RuntimeError("out of luck")

    app, cleaned = App(Registry(public=True)), []
    monkeypatch.setattr(app.registry, "model", fail)
    asyncio.run(app.warm_up())
    readiness = answer(app.registry, {"action": "readiness"})
    assert not readiness["isWarmingUp"] and "could not be loaded" in readiness["problem"]
    assert "out of luck" in caplog.text

    monkeypatch.setattr(app.registry.visitor_runs, "delete_expired", fail)
    monkeypatch.setattr("captioning.server.app.delete_expired_uploads", lambda *_: cleaned.append(True))
    app.clean_up(time.time())
    assert cleaned
