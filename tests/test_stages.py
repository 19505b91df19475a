"""When a stage counts as done, and when it is trained again."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from captioning.core.checkpoints import load_checkpoint
from tests.frozen import FROZEN
from train import presets
from train.settings import with_settings
from train.trainer import Trainer

DATA = Path(__file__).parent / "stored" / "training"
SETTINGS = {
    "tiny-mvam": "change.width=4 change.hidden=4 entropy.epochs=0.5 balance.epochs=0.25 entropy.validations=1",
    "tiny-wwt": "theme.hidden=4 theme.attention=2 detector.epochs=1 entropy.epochs=2 entropy.validations=1",
}


@pytest.fixture
def steps_of(tmp_path, steps_taken):
    """Trains into one folder each time, and counts the steps. M-VAM's stages have 2, 1 and 1; WWT's 1, 2 and 1."""

    def train(preset, settings="", start=None, data=DATA):
        recipe = with_settings(presets.preset(preset), [*SETTINGS[preset].split(), *settings.split()])
        recipe = recipe.shaped_like(start) if start else recipe
        steps_taken.clear()
        file = data / ("pairs.csv" if recipe.model == "mvam" else "photos.csv")
        Trainer(recipe, [file], tmp_path, start).train("x", recipe)
        return len(steps_taken)

    return train


def test_fine_tuning_resumes_in_whatever_order_the_tensors_come(steps_of):
    start = load_checkpoint(FROZEN / "mvam-scenes")
    assert steps_of("tiny-mvam", start=start) == 4
    for name in sorted(start.tensors, reverse=True):
        start.tensors[name] = start.tensors.pop(name)
    assert steps_of("tiny-mvam", start=start) == 0


@pytest.mark.parametrize(
    ("preset", "setting", "steps"),
    [
        ("tiny-mvam", "change.hedge=0.5", 4),
        ("tiny-mvam", "change_loss.gamma=0.5", 1),
        ("tiny-wwt", "theme.caution=0.5", 3),
        ("tiny-wwt", "theme_loss.temperature=0.5", 1),
    ],
)
def test_a_setting_trains_again_the_stages_whose_weights_it_picks(steps_of, preset, setting, steps):
    assert [steps_of(preset), steps_of(preset), steps_of(preset, setting)] == [4, 0, steps]


@pytest.mark.parametrize(
    ("preset", "constant", "value", "steps"),
    [
        ("tiny-mvam", "captioning.models.mvam.retired.scenes.TWIN_GAIN", 9, 4),
        ("tiny-mvam", "train.mvam.losses._ABSENT_WORD_LOGIT", -1.9, 4),
        ("tiny-wwt", "captioning.models.wwt.printed.SUMMARY_SHRINK", 3, 3),
        ("tiny-wwt", "train.wwt.losses._LEADING_WORD", 0.25, 3),
    ],
)
def test_an_edited_network_or_loss_trains_again(steps_of, preset, constant, value, steps, capsys):
    steps_of(preset)
    with pytest.MonkeyPatch.context() as edit:
        edit.setattr(constant, value)
        assert [steps_of(preset), steps_of(preset)] == [steps, 0]
    assert "the network or the loss has changed" in capsys.readouterr().out
    assert steps_of(preset) == 0  # taking the edit back finds the first stages again


def test_other_validation_captions_train_again(steps_of, tmp_path):
    steps_of("tiny-wwt")
    copy = shutil.copytree(DATA, tmp_path / "copy", ignore=shutil.ignore_patterns("stages"))
    assert steps_of("tiny-wwt", data=copy) == 0
    (copy / "photos.csv").write_text((copy / "photos.csv").read_text().replace("a red ball,val", "a cube,val"))
    assert steps_of("tiny-wwt", data=copy) == 4


@pytest.mark.parametrize(
    ("preset", "file", "settings"),
    [
        (
            "mvam-relations",
            "pairs.csv",
            "change.width=4 change.hidden=4 change.refinement=2 entropy.epochs=1 entropy.validations=1 "
            "balance.epochs=2 balance.validations=2",
        ),
        (
            "wwt-grounded",
            "photos.csv",
            "theme.hidden=4 theme.attention=2 data.min_count=1 detector.epochs=1 detector.validations=1 "
            "entropy.epochs=2 entropy.validations=2",
        ),
    ],
)
def test_stages_that_the_second_release_began_go_on(preset, file, settings, tmp_path, steps_taken):
    """That release finished the first stage, and took one of the second's two steps."""
    shutil.copytree(DATA.parent / "stages-2", tmp_path / "stages")
    small = ["precision=no", "data.backbone=random", "data.reduced=0", "reinforce.epochs=0"]
    recipe = with_settings(presets.preset(preset), [*small, *settings.split()])
    Trainer(recipe, [DATA / file], tmp_path).train("x", recipe)
    assert len(steps_taken) == 1 and len(list((tmp_path / "stages").iterdir())) == 4


def test_a_stage_that_was_begun_without_the_instances_is_kept_and_named(tmp_path, capsys):
    """The second release read no instances beside a table."""
    data = shutil.copytree(DATA, tmp_path / "data", ignore=shutil.ignore_patterns("stages"))
    labels = {"images": [{"id": 1, "file_name": "0.png"}], "categories": [{"id": 1, "name": "cat"}], "annotations": []}
    (data / "instances.json").write_text(json.dumps(labels))
    stages = shutil.copytree(DATA.parent / "stages-2", tmp_path / "stages")
    stored = {file: file.read_bytes() for file in stages.glob("*/*")}

    settings = (
        "precision=no data.backbone=random data.reduced=0 data.min_count=1 theme.hidden=4 theme.attention=2 "
        "detector.epochs=1 detector.validations=1 entropy.epochs=0 reinforce.epochs=0"
    )
    recipe = with_settings(presets.preset("wwt-grounded"), settings.split())
    Trainer(recipe, [data / "photos.csv"], tmp_path).train("x", recipe)
    assert "wwt-detector-0efc853d56 was trained without the instances" in capsys.readouterr().out
    assert all(file.read_bytes() == content for file, content in stored.items())


def test_the_printed_model_leaves_a_first_release_stage_with_its_settings_alone(tmp_path):
    folder = shutil.copytree(DATA, tmp_path / "training")
    released = {file: file.read_bytes() for file in folder.glob("stages/*/*")}
    as_released = "precision=no change.width=4 change.hidden=4 entropy.epochs=1 balance.epochs=0 reinforce.epochs=0"
    recipe = with_settings(presets.preset("tiny-mvam"), as_released.split())
    recipe = replace(recipe, change=replace(recipe.change, architecture="mvam-printed"))
    Trainer(recipe, [folder / "pairs.csv"], folder).train("x", recipe)
    assert {file: file.read_bytes() for old in released for file in old.parent.iterdir()} == released
