import json
import shutil
import subprocess
import sys

import pytest

from captioning.core.storage import ASSETS
from tests.commands import run_command as run
from train.cli import cli as train_cli
from train.public_data import COCO_PHOTOS


@pytest.mark.parametrize("package", ["captioning", "train"])
def test_help_imports_neither_torch_nor_gradio(package):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", package, "--help"], capture_output=True, text=True, check=True
    )
    assert "Commands" in done.stdout and "torch" not in done.stderr and "gradio" not in done.stderr


def test_change(change_model, pair, cat, tmp_path):
    result = run("change", *pair, "--figure", tmp_path / "f.svg")
    assert result.stdout.strip() == change_model.explain(*pair).caption and "Model: mvam-raf" in result.stderr
    assert "M-VAM + RAF" in (tmp_path / "f.svg").read_text()
    assert json.loads(run("change", cat, cat, "--json").stdout)["model"] == "mvam-photo"


def test_describe_goes_on_past_a_bad_file(theme_model, cat, tmp_path):
    for name in ("a.jpg", "c.JPG"):
        shutil.copy(cat, tmp_path / name)
    (tmp_path / "b.jpg").write_text("notes")
    result = run("describe", tmp_path, "--json", "--figure", tmp_path / "out" / "f.pdf")
    records = [json.loads(line) for line in result.stdout.splitlines()]
    assert [(record["file"][-5:], record["caption"]) for record in records] == [
        (name, theme_model.explain(cat).caption) for name in ("a.jpg", "c.JPG")
    ]
    assert result.exit_code == 1 and "b.jpg: not a picture" in result.stderr and (tmp_path / "out" / "f.pdf").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["change", "a.png", "b.png"], "a.png: no such file"),
        (["change", "a.png", "b.png", "--figure", "f.gif"], "must end in .png, .svg or .pdf"),
        (["describe", "a.png", "--model", "nope"], "nor a shipped checkpoint"),
        (["describe", "a.png", "--device", "abacus"], "device 'abacus'"),
        (["describe", "a.png", "--concept", "dog"], "as in dog=0"),
        (["errors", "none.run"], "no such run"),
        (["evaluate", "tests.pair_model:model", "scenes", "--limit", "1", "--beam", "3"], "cannot search with a beam"),
        (["evaluate", "wwt", "scenes", "--limit", "1"], "reads single photos"),
    ],
)
def test_bad_input_gets_one_line(arguments, message):
    result = run(*arguments)
    assert result.exit_code == 1 and message in result.stderr


def test_score_reads_real_coco_files(tmp_path, monkeypatch):
    """String ids, repeated images, no file names and an empty caption."""
    monkeypatch.setenv("PATH", "")
    annotations = [
        {"image_id": key, "caption": text}
        for key, text in (("x", "A dog runs on grass."), ("x", ""), (7, "Two cats sleep here"), (8, "More"))
    ]
    (tmp_path / "refs.json").write_text(
        json.dumps({"images": [{"id": "x"}, {"id": "x"}, {"id": 7}], "annotations": annotations})
    )
    (tmp_path / "said.json").write_text(
        json.dumps(
            [{"image_id": "x", "caption": "a dog runs on grass"}, {"image_id": "7", "caption": "two cats sleep here"}]
        )
    )
    scores = json.loads(run("score", tmp_path / "said.json", tmp_path / "refs.json", "--json").stdout)
    assert (scores["BLEU-4"], scores["CIDEr"]) == pytest.approx((100, 1000)) and "2 of 3 images" in scores["protocol"]
    (tmp_path / "said.json").write_text('[{"image_id": 9, "caption": "a"}]')
    assert (
        "such as 9, have no caption in refs.json" in run("score", tmp_path / "said.json", tmp_path / "refs.json").stderr
    )


def test_unseen_leaves_out_a_photo_that_the_shipped_model_was_trained_on(tmp_path, cat, monkeypatch):
    monkeypatch.setenv("PATH", "")
    trained_on = json.loads(COCO_PHOTOS.read_bytes())["train"][0]
    for name in (f"COCO_val2014_{trained_on:012d}.jpg", "cat.jpg"):
        shutil.copy(cat, tmp_path / name)
    command = ("evaluate", "wwt-rl", tmp_path, "--json")
    everything, unseen = (json.loads(run(*command, *option).stdout) for option in ((), ["--unseen"]))
    assert everything["cases"] == 2 and "trained on 1 of these 2" in everything["protocol"]
    assert "--unseen leaves them out" in everything["protocol"]
    assert unseen["cases"] == 1 and "Warning" not in unseen["protocol"]


def test_from_a_folder_to_exports(tmp_path):
    for name in ("cat", "coffee"):
        shutil.copy(ASSETS / "examples" / f"{name}.jpg", tmp_path)
    (tmp_path / "mine.csv").write_text(
        "image,caption\ncat.jpg,a horse\ncoffee.jpg,a cup of coffee on a plate on a table"
    )
    assert "No faults found." in run("check", tmp_path, command=train_cli).stdout.splitlines()
    assert run("analyze", tmp_path, "--out", tmp_path / "a.run", "--curves", 1).exit_code == 0
    files = {
        f"--{option}": tmp_path / name
        for option, name in (("figure", "f.png"), ("arrays", "a.npz"), ("report", "r.html"), ("csv", "t.csv"))
    }
    result = run(
        "errors",
        tmp_path / "a.run",
        "--against",
        "wwt",
        "--word",
        "cat",
        "--json",
        *(word for item in files.items() for word in item),
    )
    assert [(case["id"], case["flagged words"][0]) for case in json.loads(result.stdout)["cases"]] == [
        ("cat.jpg", "cat")
    ]
    assert all(file.stat().st_size > 100 for file in files.values())
    assert "is the run itself" in run("errors", tmp_path / "a.run", "--csv", tmp_path / "a.run").stderr


def test_analyze_chooses_the_photo_model_for_photo_pairs(tmp_path):
    before, after = (ASSETS / "examples" / f"edited-{side}.jpg" for side in ("before", "after"))
    (tmp_path / "pairs.csv").write_text(f"before,after,caption\nlost.jpg,{after},x\n{before},{after},a man appeared")
    result = run("analyze", tmp_path / "pairs.csv", "--out", tmp_path / "a.run", "--curves", 0)
    assert result.stdout.startswith("mvam-photo on") and "1 have no result" in result.stdout
