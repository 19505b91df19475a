"""Training replaces nothing but the result of the same command on the same data, unless it is told to."""

import json
import shutil
from pathlib import Path

import pytest

from captioning.core.checkpoints import read_metadata
from tests.commands import run_command
from tests.frozen import FROZEN
from train.cli import cli
from train.features import Features

DATA = Path(__file__).parent / "stored" / "training"
BRIEF = [f"--set={stage}.epochs=1" for stage in ("detector", "entropy", "reinforce")]
COMMANDS = {
    "run": lambda data: ["run", "tiny-wwt", "--data", data, "--name", "mine", *BRIEF],
    "adapt": lambda data: ["adapt", FROZEN / "wwt-tied", data, "--name", "mine", "--set=entropy.epochs=1"],
    "table": lambda data: [
        "table",
        "wwt-decoding",
        "--preset=tiny-wwt",
        "--set=theme.grounded=true",
        "--no-test",
        "--data",
        data,
        *BRIEF,
    ],
}


@pytest.fixture(autouse=True)
def _two_data_sets_of_one_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", "")  # no Java
    for name in ("birds", "cars"):
        shutil.copytree(DATA, name, ignore=shutil.ignore_patterns("stages*"))
    Path("cars/photos.csv").write_text(Path("cars/photos.csv").read_text().replace("red", "rusty"))


def train(*arguments):
    result = run_command(*arguments, command=cli)
    assert result.exit_code == 0, result.stderr[-500:]
    return result


def stored():
    return {file: file.read_bytes() for file in Path("runs").rglob("*") if file.is_file()}


def refusal(*arguments):
    """It must come before any feature is computed, and leave every file as it was."""
    before = stored()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Features, "add", None)
        result = run_command(*arguments, command=cli)
    assert result.exit_code == 1 and stored() == before
    return result.stderr.splitlines()[-1]


@pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)
def test_only_the_same_command_on_the_same_data_replaces_a_result(command):
    train(*command("birds/photos.csv"))
    assert "made from other data" in refusal(*command("cars/photos.csv"))
    assert "another command" in refusal(*command("birds/photos.csv"), "--set=seed=1")
    Path("birds").rename("moved")
    train(*command("moved/photos.csv"))
    train(*command("cars/photos.csv"), "--replace")
    assert "made from other data" in refusal(*command("moved/photos.csv"))


def test_a_checkpoint_of_an_earlier_release_or_an_edited_or_damaged_one_stays():
    shutil.copytree(FROZEN / "mvam-scenes", "runs/mine")
    assert "another --name, or add --replace" in refusal("run", "tiny-mvam", "--name", "mine")
    Path("runs/mine").rename("runs/mvam-photo")
    assert "mvam-photo holds the result" in refusal("run", "all", "--data", "birds")

    command, file = COMMANDS["run"]("birds/photos.csv"), Path("runs/mine/checkpoint.json")
    train(*command)
    file.write_text(file.read_text().replace('"max_words": 10', '"max_words": 5'))
    assert "was edited" in refusal(*command)
    file.write_text("{")
    assert "damaged" in refusal(*command)


def test_files_that_no_command_made_stay():
    Path("runs").mkdir()
    for name in ("table-wwt-decoding.md", "pairs.jsonl", "mine"):
        Path("runs", name).write_text("my notes")
    assert "was edited, or" in refusal(*COMMANDS["table"]("birds/photos.csv"))
    assert "pairs.jsonl exists" in refusal("pairs", "birds", "--out", "runs/pairs.jsonl")
    assert "is a file" in refusal("run", "tiny-wwt", "--name", "mine", "--replace")


def test_scores_are_replaced_only_by_those_of_the_same_data():
    command = COMMANDS["run"]("birds/photos.csv")
    own = ["score", "runs/mine", "--data", "birds/photos.csv"]
    train(*command)
    Path("other.csv").write_text(
        Path("birds/photos.csv").read_text().replace("\n", "\nbirds/").removesuffix("birds/").replace("0.png", "6.png")
    )
    assert "those of other data" in refusal("score", "runs/mine", "--data", "other.csv")
    assert "those of other data" in refusal("score", "runs/mine")  # the preset's own scenes

    Path("cars/val").mkdir()
    shutil.copy("cars/0.png", "cars/val")
    Path("cars/val/captions.csv").write_text("image,caption\n0.png,a cube")
    train(*own, "--also", "birds/photos.csv", "--also", "cars/val")
    assert "scores named 'photos.csv' of other data" in refusal(*own, "--also", "cars/photos.csv")
    train(*command)  # which keeps what has been scored since
    cases = {name: scores["cases"] for name, scores in read_metadata("runs/mine").scores.items()}
    assert cases == {"val": 2, "photos.csv": 6, "cars/val": 1}


@pytest.mark.parametrize("setting", ["theme.hidden=16", "data.backbone=resnet50", "theme.grounded=true"])
def test_fine_tuning_refuses_a_shape_that_the_weights_do_not_fit(setting):
    assert "do not fit" in refusal(*COMMANDS["adapt"]("birds/photos.csv"), "--set", setting)


@pytest.mark.parametrize(("table", "preset"), [("wwt-decoding", "wwt-tied"), ("mvam-departures", "mvam-photo")])
def test_a_table_whose_labels_would_be_untrue_is_refused(table, preset):
    assert "Use --preset" in refusal("table", table, "--preset", preset)


def test_named_columns_are_read_and_recorded():
    _, *rows = Path("birds/photos.csv").read_text().splitlines()
    Path("birds/odd.csv").write_text("\n".join(["image,said,split,caption", *(f"{row},describe this" for row in rows)]))
    train(*COMMANDS["run"]("birds/odd.csv"), "--column", "caption=said")
    record = json.loads(Path("runs/mine/checkpoint.json").read_text())
    assert "red" in record["vocabulary"] and "describe" not in record["vocabulary"]
    assert "--column caption=said" in record["command"]


def test_the_record_claims_no_boxes_where_there_were_none_and_long_captions_are_told_of():
    brief = ["--set=entropy.epochs=1", "--set=change_loss.masks=1", "--set=change.max_words=2"]
    result = train("run", "tiny-mvam", "--data", "birds/pairs.csv", *brief)
    assert read_metadata("runs/tiny-mvam").supervision == "captions only"
    assert "longer than the model's 2 words" in result.stderr
