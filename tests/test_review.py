"""A researcher's review of a run: verdicts with reasons, CHAIR, overruling, tags, samples, and what is exported."""

import base64
import csv
import json
import re

import pytest
from matplotlib.text import Text
from PIL import Image

import captioning
from captioning.core.case import Case
from captioning.core.explanation import Explanation
from captioning.data.instances import COCO_CLASSES
from captioning.runs.judging import with_answers
from captioning.runs.slices import Filter
from captioning.server.registry import Registry
from tests.commands import answer, run_command
from tests.conftest import predictions_file

# Every photo shows a dog, in its left half. Both models name it; "new" also looks there.
SAID = {
    "new": ["a dog on a lawn", "a dog and two sheep", "a dog with hot dogs and a sheep", "", "un chien sur la pelouse"],
    "old": ["a dog and a cat", "a dog", "a dog and a sheep", "a dog", "a dog"],
}


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "home"))
    folder = tmp_path / "data"
    folder.mkdir()
    images = [{"id": n, "file_name": f"{n}.jpg", "width": 40, "height": 30} for n in range(5)]
    for n in range(5):
        Image.new("RGB", (40, 30), (50 * n, 0, 0)).save(folder / f"{n}.jpg")
    captions = [{"image_id": n, "caption": text} for n in range(5) for text in ("a dog runs", "a puppy plays")]
    boxes = [{"image_id": n, "category_id": 18, "bbox": [0, 0, 18, 30]} for n in range(5)]
    (folder / "captions_val.json").write_text(json.dumps({"images": images, "annotations": captions}))
    categories = [{"id": n, "name": name} for n, name in enumerate(COCO_CLASSES, 2)]  # a dog is 18
    instances = {"images": images, "annotations": boxes, "categories": categories}
    (folder / "instances_val.json").write_text(json.dumps(instances))
    for name, texts in SAID.items():
        cells = [[1, 0]] if name == "new" else [[0, 1]]
        entries = [
            {"image_id": n, "caption": text, "spatial": [cells] * len(text.split())} for n, text in enumerate(texts)
        ]
        (tmp_path / f"{name}.json").write_text(json.dumps(entries))
    files = [tmp_path / f"{name}.json" for name in SAID]
    return captioning.analyze(folder, predictions=files, out=tmp_path / "a.run", progress=False)


def errors(run, *options):
    return json.loads(run_command("errors", run.store.path, "--json", *options).stdout)


def ids(run, *options):
    return sorted(case["id"] for case in errors(run, *options)["cases"])


def test_rates_are_over_what_was_judged(run):
    summary = run.slices.summary(Filter(against="old"))
    assert (summary["wrong"][:2], summary["not judged"]) == ((4, 75), 1)
    # Four English captions mention dog; dog, sheep; dog, hot dog, sheep; and nothing.
    assert (summary["CHAIRs"][:2], summary["CHAIRi"][:2]) == ((4, 50), (6, 50))
    assert summary["hallucinated"] == {"sheep": 2, "hot dog": 1}
    assert [summary["comparison"][outcome] for outcome in ("fixed", "broken", "unchanged")] == [1, 2, 1]
    assert (summary["pointing"].value, summary["comparison"]["pointing"].value) == (100, 100)
    assert ids(run, "--where", "hallucinated=sheep") == ["1", "2"]


def test_in_no_reference_is_a_slice_and_no_mistake(run):
    assert ids(run, "--where", "things=in no reference") == ["0", "1", "2"]
    assert ids(run, "--where", "verdict=wrong") == ["1", "2", "3"]


def test_the_authors_synonyms_are_kept_with_the_run(run, tmp_path):
    (tmp_path / "synonyms.txt").write_text("dog, puppy\ncat, lawn\n")
    again = captioning.analyze(run.store.path, synonyms=tmp_path / "synonyms.txt")
    (tmp_path / "synonyms.txt").unlink()
    again = captioning.analyze(run.store.path, predictions=predictions_file(tmp_path / "more.json", {0: "a lawn"}).path)
    assert [again.slices.summary(Filter(name))["hallucinated"] for name in ("new", "more")] == [{"lawn": 1}] * 2
    assert again.case(0).assessment("new").verdict.marks[-1] is False
    case = again.case(0)
    what_if = with_answers(case, {"new": Explanation("new", ("the", "lawn"))}, again.about.judge)
    assert what_if.assessment("new").verdict.marks == (None, False)
    assert "those of synonyms.txt" in run_command("errors", run.store.path).stdout


def test_the_researcher_has_the_last_word(run):
    path = run.store.path
    assert "Overruled: right" in run_command("note", path, 1, 2, "--verdict", "right", "--tag", "labels").stdout
    run_command("note", path, 0, "--verdict", "wrong", "--text", "It is a carpet.")
    run_command("note", path, "2.jpg", "--verdict", "judge")
    summary = errors(run, "--against", "old")["summary"]
    assert summary["wrong"][:2] == [4, 75] and summary["CHAIRs"][1] == 50
    assert summary["hallucinated"] == {"sheep": 1, "hot dog": 1} and ids(run, "--case", "3.jpg") == ["3"]
    assert summary["slices"]["tag"]["labels"]["wrong"][:2] == [2, 50] and summary["comparison"]["fixed"] == 0
    assert (ids(run, "--where", "overruled=yes"), ids(run, "--where", "mistake=overruled")) == (["0", "1"], ["0"])
    assert ids(run, "--where", "tag=labels", "--where", "verdict=right") == ["1"]
    assert {case["id"] for case in errors(run, "--top", 3)["cases"]} == {"0", "2", "3"}
    assert ids(run, "--model", "old", "--where", "overruled=yes") == []  # it said something else

    case = answer(Registry(runs=[path]), {"action": "open_case", "subject": {"run": "a", "case": "1"}})
    assert case["records"][0]["outcome"] == "right" and False not in case["records"][0]["marks"]
    # The figure and the notebook's view draw what `Case.of` gives them.
    explanation = run.explanation("1")
    assert (
        explanation.verdict.outcome
        == Case.of(explanation.pictures, [explanation]).assessment("new").verdict.outcome
        == "right"
    )
    said_again = with_answers(run.case(1), {"new": Explanation("new", explanation.words)})
    assert said_again.assessment("new").verdict == explanation.verdict
    assert run.to_pandas().set_index(["model", "id"]).verdict["new", "1"] == "right"
    assert run_command("note", path, 1, "--verdict", "maybe").exit_code == 1


def test_a_public_host_counts_by_the_browsers_notes(run):
    notes = {run.note_keys["1"]: {"tags": [], "text": "", "verdicts": {SAID["new"][1]: "right"}}}
    registry = Registry(runs=[run.store.path], public=True)
    rates = [
        answer(registry, {"action": "rank", "run": "a", "notes": sent})["summary"]["wrong"] for sent in (notes, {})
    ]
    assert [value for _, value, _, _ in rates] == [50, 75]


def test_a_sample_is_seeded_and_the_same_for_every_model(run):
    samples = [ids(run, "--sample", 2, "--seed", seed) for seed in range(6)]
    assert samples[0] == ids(run, "--sample", 2, "--model", "old") and len(set(map(tuple, samples))) > 2
    assert set(samples[0]) < set(ids(run, "--sample", 3)) and errors(run, "--sample", 2)["summary"]["cases"] == 2
    assert set(ids(run, "--sample", 2, "--where", "verdict=wrong")) < {"1", "2", "3"}


def test_a_figure_shows_that_a_caption_without_a_wrong_word_was_overruled(run):
    def words_in_figure():
        return " ".join(text.get_text() for text in run.explanation("0").figure().findobj(Text))

    assert "Overruled" not in words_in_figure()
    run_command("note", run.store.path, 0, "--verdict", "wrong")
    assert "Overruled: wrong" in words_in_figure()


def test_a_sample_of_mistakes_keeps_a_case_that_is_overruled(run):
    options = ("--sample", 2, "--where", "verdict=wrong")
    drawn = ids(run, *options)
    run_command("note", run.store.path, drawn[0], "--verdict", "right")
    assert ids(run, *options) == drawn and errors(run, *options)["summary"]["wrong"][:2] == [2, 50]


def test_cases_that_are_chosen_by_their_verdict_are_not_rated_by_themselves(run):
    printed = run_command("errors", run.store.path, "--where", "verdict=wrong").stdout
    assert "3 of 5 cases" in printed and "those judged: 75.0" in printed and "wrong, %" not in printed


def test_the_search_finds_a_file_name(run):
    assert [run.ids[n] for n in run.slices.ranked(Filter(search="3.JPG"))] == ["3"]


def test_the_csv_says_why_and_against_what(run, tmp_path):
    errors(run, "--against", "old", "--csv", tmp_path / "t.csv")
    header, *rows = csv.reader((tmp_path / "t.csv").read_text("utf-8-sig").splitlines())
    lawn, sheep, both, _, french = (dict(zip(header, row, strict=True)) for row in sorted(rows))
    assert (lawn["mistake"], french["mistake"], french["verdict"]) == ("", "", "not judged")
    assert sheep["reason"] == "No sheep is labelled in this photo, and no reference names one."
    assert "No hot dog" in both["reason"] and "No sheep" in both["reason"]
    assert (sheep["flagged words"], sheep["pictures"]) == ("sheep", str(tmp_path / "data" / "1.jpg"))
    assert (sheep["compared caption"], sheep["outcome"], lawn["outcome"]) == ("a dog", "broken", "fixed")

    reply = answer(Registry(runs=[run.store.path], public=True), {"action": "export_run", "run": "a", "format": "csv"})
    assert str(tmp_path) not in base64.b64decode(reply["base64"]).decode()


def test_a_report_says_what_it_holds(run):
    run_command("note", run.store.path, 1, "--tag", "farm")

    def report(**request):
        wanted = {"against": "old", "facets": {"tag": "farm"}}
        reply = answer(
            Registry(runs=[run.store.path]),
            {"action": "export_run", "run": "a", "format": "html", "filter": wanted, **request},
        )
        return json.loads(re.search('id="data">(.*?)</script>', base64.b64decode(reply["base64"]).decode())[1])

    heading = report()["heading"]
    assert (heading["filter"], heading["against"], heading["summary"]["cases"]) == (["tag: farm"], "old", 1)

    # Cases that were picked for being wrong, or by hand, say nothing of how often the model is.
    mistakes, ticked = report(filter={"facets": {"verdict": "wrong"}}), report(ticked=["0", "4", "2"])
    for picked in (mistakes, ticked):
        assert picked["heading"]["summary"]["wrong"][:2] == [4, 75] and picked["heading"]["listed"] == 3
    assert [case["id"] for case in ticked["cases"]] == ["0", "4", "2"]


def test_score_gives_the_figures_of_the_runs_summary(run, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")  # without Java, METEOR is skipped
    scores = json.loads(run_command("score", tmp_path / "new.json", tmp_path / "data", "--json").stdout)
    figures = [scores[name] for name in ("with a mistake", "not judged", "CHAIRs", "CHAIRi", "pointing")]
    assert figures == [75, 20, 50, 50, 100]
