"""Runs, slices, notes and exports."""

import csv
import io
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from captioning import ChangeCaptioner, InputError
from captioning.core.example import Example
from captioning.core.storage import ASSETS, format_of
from captioning.data.generated import scene_examples
from captioning.figures.arrays import arrays_npz
from captioning.figures.report import report_html
from captioning.runs import analyze
from captioning.runs.analyze import Plan, make_run
from captioning.runs.case_pictures import rendered_again
from captioning.runs.run import Run
from captioning.runs.schema import FORMAT
from captioning.runs.slices import Filter
from tests.conftest import predictions_file

BUNDLED = ASSETS / "runs" / "scenes.run"
WRONG = (("verdict", "wrong"),)
AWKWARD = "$x^2$ <b>& </script>"


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """Twelve cases. "old" misses every move and add; "new" misses the adds, and raises one false alarm."""
    examples, path = scene_examples("val", 2), tmp_path_factory.mktemp("run") / "planted.run"

    def captions(missed):
        return {e.id: "nothing has changed" if e.change in missed else e.captions[0] for e in examples}

    new = captions(["add"]) | {"val-0-none": "the cube moved"}
    said = {"new": new, "old": captions(["add", "move"])}
    files = {name: predictions_file(path.with_name(f"{name}.json"), texts) for name, texts in said.items()}
    make_run(path, "scenes", examples, Plan(predictions=files))
    return Run(path)


def test_slices_count_the_planted_mistakes(planted):
    summary = planted.slices.summary(Filter())
    assert {name: found["cases"] for name, found in summary["slices"]["mistake"].items()} == {
        "missed change": 2,
        "false alarm": 1,
        "none": 9,
    }
    assert summary["wrong"][:2] == (12, 25) and summary["slices"]["change"]["none"]["wrong"][:2] == (2, 50)
    assert (
        summary["confusion"]["add"]["none"],
        summary["confusion"]["none"]["move"],
        summary["confusion"]["move"]["move"],
    ) == (2, 1, 2)
    assert [found["cases"] for found in summary["slices"]["shift"].values()] == [3, 3, 3, 3]


def test_ranking_and_filters(planted):
    def ids(**chosen):
        return [planted.ids[n] for n in planted.slices.ranked(Filter(**chosen))]

    assert set(ids()[:3]) == set(ids(facets=(("verdict", "wrong"),))) == {"val-0-add", "val-1-add", "val-0-none"}
    assert (
        ids(facets=(("change", "none"), ("said", "move")))
        == ids(word="Cube moved", cases=("val-0-none", "val-0-add"))
        == ["val-0-none"]
    )
    assert ids(word="zebra") == []
    with pytest.raises(InputError, match="change is one of"):
        ids(facets=(("change", "jump"),))


def test_comparing(planted):
    compared = planted.slices.summary(Filter(against="old"))["comparison"]
    assert (compared["fixed"], compared["broken"], compared["unchanged"]) == (2, 1, 9)
    assert compared["right"].value == pytest.approx(100 / 12) and compared["right"].low < 0 < compared["right"].high


def test_a_stopped_run_resumes_and_a_bad_picture_costs_one_case(change_model, pair, tmp_path, monkeypatch):
    monkeypatch.setattr("captioning.runs.analyze.BATCH", 2)
    examples = [
        Example(str(n), (tmp_path / "gone.png", pair[1]) if n == 4 else pair, ("the cube turned red",))
        for n in range(6)
    ]
    path, add, batches = tmp_path / "a.run", analyze._add_answers, []

    def dying(store, answers):
        if len(batches) == 1:
            batches.append("killed")
            raise KeyboardInterrupt
        batches.append([result.n for result, _ in answers])
        add(store, answers)

    monkeypatch.setattr(analyze, "_add_answers", dying)
    with pytest.raises(KeyboardInterrupt):
        make_run(path, "mine", examples, Plan({"m": change_model}, curves=0))
    assert Run(path).slices.summary(Filter())["not run"] == 4
    make_run(path, "mine", examples, Plan({"m": change_model}, curves=0))
    assert batches[:4] == [[0, 1], "killed", [2, 3], [4, 5]]
    summary = Run(path).slices.summary(Filter())
    assert summary["cases"] == 5 and "gone.png: no such file" in summary["errors"][0]
    with pytest.raises(InputError, match="a run of other data"):
        make_run(path, "mine", examples[:3], Plan({"m": change_model}))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ("newer", "saved in format 5"),
        ("other", "not an analysis run"),
        ("text", "damaged"),
        *((cut, "damaged.*Restore it from a copy") for cut in (1, 3000, 4096, 60_000)),
    ],
)
def test_a_damaged_or_newer_run_is_named_and_left(planted, tmp_path, damage, message):
    path = Path(shutil.copy(planted.store.path, tmp_path / "mine.run"))
    if damage in ("newer", "other"):
        with closing(sqlite3.connect(path)) as db:
            db.execute("PRAGMA user_version = 5" if damage == "newer" else "PRAGMA application_id = 7")
    else:
        path.write_bytes(b"my notes " * 99 if damage == "text" else path.read_bytes()[:-damage])
    before = path.read_bytes()
    for attempt in (
        lambda: Run(path),
        lambda: make_run(
            path,
            "x",
            scene_examples("val", 1),
            Plan(predictions={"p": predictions_file(tmp_path / "p.json", {"val-0-add": "a"})}),
        ),
    ):
        with pytest.raises(InputError, match=f"mine.run: .*{message}"):
            attempt()
    assert path.read_bytes() == before


def test_the_bundled_run_is_the_shipped_models_own():
    run = Run(BUNDLED)
    case = run.case(run.slices.number_of("val-1-color"))
    for name, stored in case.records.items():
        model = ChangeCaptioner.load(name)
        assert run.about.models[name].weights == model.info.weights_checksum
        live = model.explain(*rendered_again(case.example), caption=stored.caption)  # the run's own are compressed
        assert live.changed == pytest.approx(stored.changed, abs=0.1)
        # The run holds what bfloat16 features gave; a processor without them is up to 0.07 off on one word.
        assert live.probabilities == pytest.approx(stored.probabilities, abs=0.1)
    assert list(case.records) == ["mvam-raf", "mvam"] and len(run.ids) == 600
    assert run.about.earlier_id == "a514f19db0367ac0"  # under which users keep their notes on the first release's run
    assert not run.notices()  # such as that its judge is an earlier one
    with closing(sqlite3.connect(BUNDLED)) as db:
        assert format_of(db) == FORMAT  # or every start of the app would upgrade a copy of it


def test_the_search_finds_a_word_its_start_or_an_id(planted):
    def found(text):
        return {planted.ids[n] for n in planted.slices.ranked(Filter(search=text))}

    said = planted.to_pandas().query("model == 'new'").set_index("id").caption
    for typed, meant in (("cyl", "cylinder"), ("Nothing has cha", "nothing has changed")):
        assert found(typed) == {key for key in said.index if meant in said[key]} != set()
    assert found("val-1-move") == {"val-1-move"} and len(found("AL-1-")) == 6 and not found("zebra")
    assert not planted.slices.ranked(Filter(word="noth")).size  # a count by `--word` is of whole words


def test_a_slice_of_a_sample_is_part_of_that_sample(planted):
    def ids(**chosen):
        return set(planted.slices.ranked(Filter(sample=6, **chosen)).tolist())

    wrong = set(planted.slices.ranked(Filter(facets=WRONG)).tolist())
    assert ids(facets=WRONG, drawn_from=()) == ids() & wrong != wrong
    assert ids(facets=WRONG) == ids(facets=WRONG, drawn_from=("verdict",)) == wrong


@pytest.mark.parametrize("text", ["=1+1", "+1", "@SUM(A1)", "-2+3", " =1", "\t1"])
def test_a_note_stays_text_in_the_csv(planted, text):
    content = planted.csv(
        Filter("new", notes={planted.slices.note_keys[0]: {"tags": [text.strip()], "text": text}}), [0]
    )
    (row,) = csv.DictReader(io.StringIO(content.decode("utf-8-sig")))
    assert row["note"] == f"'{text}" and row["id"] == "val-0-color" and float(row["shift"]) > 0
    assert row["pictures"] == ""  # a scene has no file


def test_a_note_stays_text_in_the_report(planted):
    page = report_html(
        planted, Filter(cases=("val-0-add",), notes={planted.note_keys["val-0-add"]: {"tags": [], "text": AWKWARD}}), 1
    ).decode()
    assert (
        page.count("</script>") == page.count("<script ") == 3
        and "http" not in page.replace("http://www.w3.org/2000/svg", "").split("</script>")[1]
    )
    assert json.loads(page.split('id="data">')[1].split("</script>")[0])["notes"][0]["text"] == AWKWARD


def test_exported_arrays_come_with_their_settings():
    case = Run(BUNDLED).case(0)
    arrays = np.load(io.BytesIO(arrays_npz([case])))
    about = json.loads(arrays["about"].item())
    assert (arrays["0/mvam/changed"] == case.records["mvam"].changed).all()
    assert about["format"] == 1 and about["cases"][0]["settings"]["models"]["mvam"]["beam"] == 1
