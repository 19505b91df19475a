"""Every stage, on the tiny presets and the random backbone."""

import json
import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from typer.testing import CliRunner

from captioning import ChangeCaptioner, InputError, ThemeCaptioner, load
from captioning.cli.main import cli as captioning_cli
from captioning.core.checkpoints import load_checkpoint, read_metadata
from captioning.data.generated import scene_examples
from captioning.models.backbones import backbone as backbones
from train import loop, presets
from train.batches import Batches, Corpus
from train.cli import cli
from train.mvam.losses import Raf
from train.settings import with_settings
from train.trainer import Trainer

ROOT = Path(__file__).parent.parent
BRIEF = ["entropy.epochs=0.25", "reinforce.epochs=0.1", "entropy.validations=1", "data.held_out=1"]


def train(*arguments, settings=()):
    result = CliRunner().invoke(
        cli,
        [*map(str, arguments), *(word for setting in settings for word in ("--set", setting))],
        catch_exceptions=False,
    )
    return result


@pytest.fixture(autouse=True)
def _no_java(monkeypatch):
    """METEOR takes ten seconds to start, and has tests of its own."""
    monkeypatch.setenv("PATH", "")


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("runs")


def test_tiny_mvam_learns(out, pair):
    assert train("run", "tiny-mvam", "--out", out).exit_code == 0
    record = read_metadata(out / "tiny-mvam")
    stages = record.training["stages"]
    assert list(stages) == ["entropy", "balance", "raf"] and stages["raf"]["log"][-1]["flipped"] > 0
    halfway, final = (row["cross-entropy"] for row in stages["entropy"]["log"])
    assert final < halfway < 20  # guessing ten words among 75 would cost 43
    assert record.scores["val"]["pointing"] > 25 > record.scores["val"]["pointing (centre cell)"]
    assert record.command == "python -m train run tiny-mvam" and "METEOR" in record.scores["test"]["skipped"]
    assert ChangeCaptioner.load(out / "tiny-mvam").explain(*pair).words
    board = EventAccumulator(str(next(out.glob("stages/mvam-entropy-*")))).Reload().Tags()
    assert {"train/loss", "val/CIDEr"} <= set(board["scalars"]) and board["images"] and board["tensors"]


def test_tiny_wwt_learns(out):
    assert train("run", "tiny-wwt", "--out", out, "--no-test").exit_code == 0
    record = read_metadata(out / "tiny-wwt")
    stages = record.training["stages"]
    assert list(stages) == ["detector", "entropy", "self-critical"] and list(record.scores) == ["val"]
    assert stages["detector"]["log"][-1]["detection"] < 0.8 * stages["detector"]["log"][0]["detection"]
    halfway, final = (row["cross-entropy"] for row in stages["entropy"]["log"])
    assert final < halfway < 16  # guessing seven words among 18 would cost 20
    assert record.scores["val"]["BLEU-1"] > 80
    # A sample earns a fair part of what the finished model's caption does. The reward is not multiplied by 100.
    assert 100 * stages["self-critical"]["log"][-1]["sampled CIDEr"] > record.scores["val"]["CIDEr"] / 3 > 20


def test_both_papers_tables(out):
    learned = [*BRIEF, "entropy.epochs=2"]
    assert train("table", "wwt", "--preset", "tiny-wwt", "--out", out, settings=learned).exit_code == 0
    rows = [
        line.strip("| ").split(" | ") for line in (out / "table-wwt.md").read_text().splitlines() if line[:1] == "|"
    ]
    assert [row[0] for row in rows[2:8]] == ["LSTM-ATT", "LSTM+TATT", "LSTM+RATT", "WWT", "WWT+D", "WWT+DW"]
    # The full model's row holds the scores of that preset trained by itself, and the variants are other models.
    for columns, stage in (((1, 2, 4), ["reinforce.epochs=0"]), ((6, 7, 9), [])):
        arguments = ["run", "tiny-wwt", "--out", out, "--name", "row", "--replace"]
        assert train(*arguments, settings=[*learned, *stage]).exit_code == 0
        alone = read_metadata(out / "row").scores["test"]
        expected = [alone[name] for name in ("BLEU-3", "BLEU-4", "CIDEr")]
        assert [float(rows[7][column]) for column in columns] == pytest.approx(expected, abs=0.06)
        assert min(alone["BLEU-3"], alone["CIDEr"]) > 20 and len({row[columns[-1]] for row in rows[2:8]}) > 1
    assert train("table", "mvam", "--preset", "tiny-mvam", "--out", out, settings=BRIEF).exit_code == 0
    text = (out / "table-mvam.md").read_text()
    assert "| Table 3 | Metric | C | T | A | D | M | DI |" in text and "not comparable" in text
    assert text.count("distractors |") == 8


def test_the_decoding_table_trains_one_model_and_decodes_it_in_each_way(tmp_path):
    settings = [*BRIEF, "theme.grounded=true", "theme.doubt=1.5", "theme.caution=3"]
    assert train("table", "wwt-decoding", "--preset", "tiny-wwt", "--out", tmp_path, settings=settings).exit_code == 0
    lines = (tmp_path / "table-wwt-decoding.md").read_text().splitlines()
    scores = [tuple(line.split("|")[2:]) for line in lines[2:6]]
    assert len(set(scores)) > 1 and len(list((tmp_path / "stages").glob("*entropy*"))) == 1


def test_a_killed_run_resumes_to_the_same_weights(tmp_path):
    """With dropout, so that the random numbers must resume too."""
    settings = ["change.dropout=0.2", "entropy.epochs=1.5", "entropy.validations=6", "data.held_out=1"]
    command = [
        sys.executable,
        "-m",
        "train",
        "run",
        "tiny-mvam",
        "--no-test",
        *(w for s in settings for w in ("--set", s)),
        "--out",
    ]
    with subprocess.Popen([*command, tmp_path / "killed"], cwd=ROOT, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not list(tmp_path.glob("killed/stages/*/progress.safetensors")):
            time.sleep(0.01)
        process.kill()
    assert not (tmp_path / "killed" / "tiny-mvam").exists()
    for name in ("killed", "whole"):
        assert train("run", "tiny-mvam", "--no-test", "--out", tmp_path / name, settings=settings).exit_code == 0
    assert (
        load_checkpoint(tmp_path / "killed" / "tiny-mvam").weights_checksum
        == load_checkpoint(tmp_path / "whole" / "tiny-mvam").weights_checksum
    )


def test_two_processes_give_the_gradients_of_one(tmp_path):
    scene_examples("train", 24), scene_examples("val", 4)
    launcher = [
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
        "--local-addr=127.0.0.1",
    ]
    environment = os.environ | {
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
        "OMP_NUM_THREADS": "1",
    }
    for name, through in (("one", []), ("two", launcher)):
        subprocess.run(
            [sys.executable, *through, "-m", "tests.first_gradients", tmp_path / name],
            cwd=ROOT,
            env=environment,
            check=True,
        )
    one, two = (load_file(tmp_path / name / "gradients.safetensors") for name in ("one", "two"))
    assert {name.split("/")[0] for name in two} == {
        *(f"tiny-mvam {stage}" for stage in ("entropy", "balance", "raf")),
        *(f"tiny-wwt {stage}" for stage in ("detector", "entropy", "self-critical")),
    }
    assert read_metadata(tmp_path / "two" / "tiny-wwt").scores["val"]["cases"] == 28
    for name, gradient in one.items():
        assert torch.allclose(two[name], gradient, rtol=1e-3, atol=1e-4 * max(1, float(gradient.abs().max()))), name


def test_eq_19_adds_lambda_times_eq_18(out):
    recipe = presets.preset("tiny-mvam")
    trainer = Trainer(recipe, [], out)
    network = recipe.build(trainer.splits.train, 64, trainer.train("trained", recipe))
    corpus = Corpus(trainer.splits.train, network.vocabulary, trainer.features, 20)
    batch = Batches(corpus, with_settings(recipe, ["reinforce.batch=8"]).reinforce, 0)(0)
    once, thrice = (
        Raf(network, corpus, with_settings(recipe, [f"change_loss.raf={n}"]).change_loss)(batch).losses for n in (1, 3)
    )
    assert once["raf"].sum() > 0 and torch.allclose(thrice["raf"], 3 * once["raf"])
    assert torch.equal(once["cross-entropy"], thrice["cross-entropy"])


def test_rafs_captions_are_read_without_feature_dropout(out):
    recipe = with_settings(presets.preset("tiny-mvam"), ["change.feature_dropout=0.5"])
    trainer = Trainer(recipe, [], out)
    network = recipe.build(trainer.splits.train, 64, None)
    corpus = Corpus(trainer.splits.train, network.vocabulary, trainer.features, 20)
    raf, batch = Raf(network, corpus, recipe.change_loss).train(), Batches(corpus, recipe.reinforce, 0)(0)
    assert torch.equal(raf(batch).watched["map mass"], raf(batch).watched["map mass"])


def test_a_non_finite_loss_stops_the_run(tmp_path):
    result = train("run", "tiny-wwt", "--out", tmp_path, settings=["entropy.learning_rate=1e30", "entropy.clip=0"])
    assert result.exit_code == 1 and "not a finite number" in result.stderr and not (tmp_path / "tiny-wwt").exists()


def test_the_best_validated_weights_are_kept(tmp_path, monkeypatch):
    scores, kept = iter([1.0, 5.0, 2.0]), []

    def validate(model, *_):
        kept.append(model.model.network.decoder.predict.bias.clone())
        return {"score": next(scores)}

    monkeypatch.setattr("train.trainer.validate", validate)
    recipe = with_settings(
        presets.preset("tiny-mvam"), [*BRIEF, "entropy.validations=3", "balance.epochs=0", "reinforce.epochs=0"]
    )
    final = Trainer(recipe, [], tmp_path).train("x", recipe).part("network")["decoder.predict.bias"]
    assert [torch.equal(final, bias) for bias in kept] == [False, True, False]


def test_the_cache_is_by_content_and_mends_itself(tmp_path, monkeypatch):
    recipe = presets.preset("tiny-mvam")
    features, path = Trainer(recipe, [], tmp_path).features, scene_examples("val", 1)[0].pictures[0]
    whole = features.read([path])
    features.cache._file(features.key(path)).write_bytes(b"cut short")
    passes, run = [], backbones.Backbone.__call__
    monkeypatch.setattr(
        backbones.Backbone, "__call__", lambda self, pictures: passes.append(len(pictures)) or run(self, pictures)
    )
    features = Trainer(recipe, [], tmp_path).features
    assert passes == [1] and torch.allclose(features.read([path]), whole, atol=0.02)
    from_disk = features.read([path])
    features.hold_on_device(free_bytes=10**10)
    monkeypatch.setattr(features.cache, "read", None)
    assert torch.equal(features.read([path]), from_disk)


def test_fine_tuning_on_a_users_folder_learns_new_words(tmp_path):
    # Made splits follow the ids, which are temporary paths here. Named ones keep the first scene in training.
    splits = {"val-0": "train", "val-1": "val", "val-2": "test"}
    rows = ["before,after,caption,split", "gone.png,gone.png,x,train"]
    for e in scene_examples("val", 3):
        caption = "nothing has changed" if e.change == "none" else "the gizmo wobbled"
        rows.append(f"{e.pictures[0]},{e.pictures[1]},{caption},{splits[e.group]}")
    (tmp_path / "mine.csv").write_text("\n".join(rows))
    settings = ["entropy.epochs=40", "entropy.learning_rate=1e-2", "entropy.batch=6", "entropy.validations=1"]
    result = train(
        "run",
        "mvam",
        "--from",
        "mvam",
        "--data",
        tmp_path / "mine.csv",
        "--name",
        "tuned",
        "--out",
        tmp_path,
        settings=settings,
    )
    assert result.exit_code == 0 and "Missing pictures" in result.stdout
    old, new = read_metadata("mvam").vocabulary, read_metadata(tmp_path / "tuned").vocabulary
    assert new[: len(old)] == old and {"gizmo", "wobbled"} <= set(new[len(old) :])
    assert (
        ChangeCaptioner.load(tmp_path / "tuned").explain(*scene_examples("val", 1)[0].pictures).caption
        == "the gizmo wobbled"
    )


def test_an_ensemble_of_one_model_twice_is_that_model(out, tmp_path):
    assert train("run", "tiny-wwt", "--out", out, "--no-test").exit_code == 0
    (tmp_path / "d.csv").write_text(
        "image,caption\n" + "\n".join(f"{e.pictures[1]},a red cube" for e in scene_examples("val", 1))
    )
    model = str(out / "tiny-wwt")
    arguments = ["evaluate", model, str(tmp_path / "d.csv"), "--ensemble", model, "--results", str(tmp_path / "r.json")]
    assert CliRunner().invoke(captioning_cli, arguments).exit_code == 0
    results = json.loads((tmp_path / "r.json").read_text())
    assert [row["caption"] for row in results] == [
        ThemeCaptioner.load(model).explain(row["image_id"]).caption for row in results
    ]


@pytest.mark.parametrize("name", [name for name in presets.PRESETS if name.startswith("paper")])
def test_a_paper_preset_takes_a_step(name, tmp_path):
    """With the random backbone and a narrower network, and every equation as printed."""
    recipe = presets.preset(name)
    narrow = (
        ["change.hidden=16"]
        if recipe.model == "mvam"
        else ["theme.hidden=16", "theme.attention=4", "detector.epochs=0.01"]
    )
    few = [
        f"{stage}.{setting}"
        for stage in ("entropy", "reinforce")
        for setting in ("epochs=0.01", "batch=2", "validations=1")
    ]
    recipe = with_settings(
        recipe, ["data.source=scenes", "data.scenes=4", "data.held_out=1", "data.backbone=random", *narrow, *few]
    )
    stages = Trainer(recipe, [], tmp_path).train(name, recipe).metadata.training["stages"]
    assert [stage["steps"] for stage in stages.values()] == [1] * (2 if recipe.model == "mvam" else 3)


@pytest.mark.parametrize(
    ("name", "settings", "terms"),
    [
        ("mvam-relations", "", {"attributes", "twin", "landmark", "absence"}),
        ("mvam-things", "change.names=false", {"links", "masks"}),
        ("wwt-grounded", "data.min_count=1 theme_loss.boxes=1", {"detection", "cells", "boxes", "region", "reward"}),
    ],
)
def test_a_recipe_trains_every_stage(name, settings, terms, tmp_path, pair):
    """On a few scenes, with the random backbone."""
    recipe = presets.preset(name)
    stages = [
        stage for stage in ("detector", "entropy", "balance", "reinforce") if recipe.settings().get(f"{stage}.epochs")
    ]
    few = [f"{stage}.{setting}" for stage in stages for setting in ("epochs=0.5", "batch=2", "validations=1")]
    data = ["data.source=scenes", "data.scenes=2", "data.held_out=1", "data.backbone=random"]
    result = train("run", name, "--out", tmp_path, "--no-test", settings=[*data, *few, *settings.split()])
    assert result.exit_code == 0
    trained = read_metadata(tmp_path / name).training["stages"]
    assert len(trained) == len(stages)
    assert terms <= {term for stage in trained.values() for term in stage["log"][-1]}
    assert load(tmp_path / name).explain(*pair[: recipe.pictures]).words


@pytest.mark.parametrize(("name", "channels"), [("resnet101", 1024), ("resnet152", 2048)])
def test_the_papers_backbones_give_the_grid(name, channels, monkeypatch, cat, tmp_path):
    """With random weights under the name of torchvision's own file."""
    from torchvision.models import get_model, get_model_weights

    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    file = tmp_path / "hub" / "checkpoints" / get_model_weights(name).IMAGENET1K_V1.url.rpartition("/")[2]
    file.parent.mkdir(parents=True)
    torch.save(get_model(name).state_dict(), file)
    monkeypatch.setattr("captioning.models.backbones.weights.require_intact", lambda *_: None)
    from captioning import load_image

    assert backbones.Backbone(name, torch.device("cpu"))([load_image(cat)]).shape == (1, 197, channels)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("entropy.epoch=2", "Did you mean entropy.epochs"),
        ("hidden=2", "Did you mean change.hidden"),
        ("entropy.batch=0", "greater than or equal to 1"),
        ("entropy.epochs=nan", "finite number"),
        ("change.pooling=max", "'weighted', 'mean'"),
        ("change.dropout=2", "less than or equal to 1"),
        ("change.architecture=mvam-things", "chosen by the preset"),
        ("seed", "needs a value"),
    ],
)
def test_a_bad_setting_suggests_the_right_one(setting, message):
    with pytest.raises(InputError, match=message):
        with_settings(presets.preset("mvam"), [setting])


def test_the_learning_rate_warms_up_and_decays():
    schedule = presets.preset("mvam").entropy
    rates = [loop.learning_rate(schedule, step, 2000) / schedule.learning_rate for step in (0, 1000, 1999)]
    assert rates == pytest.approx([0.01, 0.505, 0.01], abs=1e-3)


@pytest.mark.parametrize(
    ("preset", "setting", "architecture"),
    [
        ("mvam", "change.hidden=8", "mvam-relations"),
        ("mvam", "change.similarity=dot", "mvam-ablation"),
        ("mvam", "change.pooling=things", "mvam-things"),
        ("wwt", "theme.grounded=false", "wwt-tied"),
        ("wwt", "theme.spatial_attention=false", "wwt-ablation"),
    ],
)
def test_only_a_switch_leaves_the_presets_architecture(preset, setting, architecture):
    section = setting.partition(".")[0]
    assert with_settings(presets.preset(preset), [setting]).settings()[f"{section}.architecture"] == architecture


def test_a_switch_never_swaps_an_added_architecture_for_another():
    recipe = presets.preset("tiny-mvam")
    recipe = replace(recipe, change=replace(recipe.change, architecture="mvam-mine"))
    with pytest.raises(InputError, match="in place of mvam-mine"):
        with_settings(recipe, ["change.refinement=8"])
