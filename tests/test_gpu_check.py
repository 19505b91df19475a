"""`train gpu-check` passes on a GPU that computes rightly, and fails on one that does not."""

import math
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from captioning.core.checkpoints import read_metadata, shipped_names
from train import loop, presets
from train.gpu_check import check, stand_ins
from train.gpu_check.trials import Stepped, Trial

ROOT = Path(__file__).parent.parent


def test_everything_agrees_on_a_pretend_gpu_without_a_download_or_a_cache(tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path), "CAPTION_LENS_CACHE": str(tmp_path / "cache")}
    environment = os.environ | offline | {"ACCELERATE_USE_CPU": "false"}
    command = [sys.executable, "-m", "tests.gpu_check_on_pretend_gpu", "gpu-check", "--small"]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr[-3000:]
    assert not (tmp_path / "cache").exists()

    rows = [line.strip("| ").split(" | ") for line in done.stdout.splitlines() if "| ok |" in line]
    for precision in ("float32", "bfloat16", "float16"):
        checked = [row[0].split(", ") for row in rows if row[1] == precision]
        parts = {"detector", "entropy", "balance", "raf", "self-critical", "answers", "resumed"}
        assert {part for _, part in checked} == parts
        settings = [presets.preset(name).settings() for name, part in checked if part == "answers"]
        architectures = {each.get("change.architecture") or each["theme.architecture"] for each in settings}
        assert architectures >= {read_metadata(name).config["architecture"] for name in shipped_names()}


@pytest.fixture
def tiny():
    return presets.preset("tiny-mvam"), stand_ins.examples_by_pictures(scenes=1)[2]


def test_a_kernel_that_is_wrong_in_half_precision_fails_there_alone(tiny, monkeypatch):
    true_tanh = torch.tanh
    monkeypatch.setattr(torch, "tanh", lambda x: -true_tanh(x) if x.dtype == torch.bfloat16 else true_tanh(x))
    report = check.Report()
    check.check_recipe("tiny", *tiny, "cpu", ["no", "bf16"], check.SMALL, report)
    assert "tiny, entropy, bfloat16" in report.failures
    assert not any("float32" in failure for failure in report.failures)


def test_a_lost_optimizer_is_found(tiny, tmp_path, monkeypatch):
    def forgetful(path, load=loop.load_progress):
        progress = load(path)
        progress.optimizer.clear()
        return progress

    trial = Trial(*tiny, "cpu", "no")
    assert trial.drift_of_resuming(tmp_path / "whole") == 0
    monkeypatch.setattr(loop, "load_progress", forgetful)
    assert trial.drift_of_resuming(tmp_path / "lost") > check.TOLERANCES["weights"]["no"]


def test_a_reward_may_differ_but_must_be_finite():
    true = Stepped({"loss": 9, "cross-entropy": 6, "concept": 2, "reward": 1}, torch.ones(2), 0)
    other = true._replace(losses={"loss": 3, "cross-entropy": 6, "concept": 4, "reward": -7}, gradient=-torch.ones(2))
    assert check.steps_differ_by(other, true) == {"losses": 2 / 8}
    assert math.isnan(check.steps_differ_by(true._replace(losses=true.losses | {"reward": math.inf}), true)["losses"])
