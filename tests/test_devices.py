"""Which device a run takes, what it says of that, and the whole of training on a pretend GPU."""

import json
import os
import subprocess
import sys
import threading
import warnings
from pathlib import Path

import pytest
import torch

from captioning import InputError
from captioning.core.checkpoints import shipped_names
from captioning.core.events import InputNotice
from captioning.models.backbones.backbone import Backbone
from tests.commands import run_command
from train import devices
from train.batches import Batch
from train.cli import cli
from train.presets import preset
from train.settings import with_settings
from train.trainer import Trainer

ROOT = Path(__file__).parent.parent
BRIEF = ["data.scenes=2", "data.held_out=1", "entropy.epochs=1", "balance.epochs=0", "reinforce.epochs=0"]


def test_every_stage_and_every_shipped_model_on_a_pretend_gpu(tmp_path):
    environment = os.environ | {"PATH": "", "ACCELERATE_USE_CPU": "false", "CAPTION_LENS_LOOK": "1"}
    command = [sys.executable, "-m", "tests.on_pretend_gpu", tmp_path]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    assert done.stdout.startswith("Device: cuda:0 (pretend). Precision: float16.")
    found = json.loads((tmp_path / "found.json").read_text())
    stages = {stage for of_a_recipe in found["stages"].values() for stage in of_a_recipe}
    assert stages == {"detector", "entropy", "balance", "raf", "self-critical"}
    assert {"aten._fused_adamw_.default", "aten.convolution.default"} <= set(found["operations"])
    assert found["marks"] == [None, True, None, None, False]
    # The backbones round differently there, so a close call between two words may fall the other way.
    assert list(found["cuda"]) == shipped_names()
    for name, there in found["cuda"].items():
        here = found["cpu"][name]
        assert there["caption"].split()[0] == here["caption"].split()[0]
        assert there["probabilities"] == pytest.approx(here["probabilities"], abs=0.05)


def test_a_run_first_prints_its_device_and_precision(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    settings = [word for setting in (*BRIEF, "precision=no") for word in ("--set", setting)]
    result = run_command("run", "tiny-mvam", "--device", "cpu", "--no-test", "--out", tmp_path, *settings, command=cli)
    threads = "1 thread" if torch.get_num_threads() == 1 else f"{torch.get_num_threads()} threads"
    assert result.stdout.splitlines()[0] == f"Device: cpu ({threads}). Precision: float32."
    assert "'tpu' cannot be used" in run_command("run", "tiny-mvam", "--device", "tpu", command=cli).stderr


def an_old_driver():
    warnings.warn(
        "CUDA initialization: The NVIDIA driver on your system is too old (found version 12020).", stacklevel=1
    )
    return False


def an_old_gpu(*_, **__):
    raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore advice.")


@pytest.mark.parametrize(
    ("patches", "cause"),
    [
        ({"torch.version.cuda": None}, "built without CUDA"),
        ({"torch.cuda.is_available": an_old_driver}, "driver on your system is too old"),
        ({"torch.cuda.is_available": lambda: True, "torch.ones": an_old_gpu}, "no kernel image"),
    ],
)
def test_a_gpu_that_cannot_be_used_is_explained(monkeypatch, patches, cause):
    monkeypatch.delenv("ACCELERATE_USE_CPU")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    machine = {"shutil.which": lambda name: name, "torch.backends.mps.is_available": bool, "torch.version.cuda": "13.0"}
    for name, value in (machine | patches).items():
        monkeypatch.setattr(name, value)
    with pytest.warns(InputNotice, match=f"{cause}.*pytorch.org"):
        assert devices.choose_device("auto").type == "cpu"
    with pytest.raises(InputError, match=cause):
        devices.choose_device("cuda")


def test_full_precision_reaches_the_backbone(tmp_path, monkeypatch):
    monkeypatch.setenv("CAPTION_LENS_CACHE", str(tmp_path))
    monkeypatch.setattr("captioning.core.devices.has_fast_bfloat16", lambda _: True)
    used, run = set(), Backbone.__call__
    monkeypatch.setattr(Backbone, "__call__", lambda self, pictures: used.add(self.dtype) or run(self, pictures))
    for precision, dtype in (("auto", torch.bfloat16), ("no", torch.float32)):
        used.clear()
        Trainer(with_settings(preset("tiny-mvam"), [*BRIEF, "data.scenes=1", f"precision={precision}"]), [], tmp_path)
        assert used == {dtype}


def test_only_the_main_thread_puts_a_batch_on_the_device(tmp_path, monkeypatch):
    threads = set()
    monkeypatch.setattr("train.batches.Batch", lambda *parts: threads.add(threading.current_thread()) or Batch(*parts))
    recipe = with_settings(preset("tiny-mvam"), BRIEF)
    Trainer(recipe, [], tmp_path).train("x", recipe)
    assert threads == {threading.current_thread()}


def test_under_torchrun_the_first_process_renders_with_every_core(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    assert devices.workers_for_one_process() == 1
    monkeypatch.setenv("LOCAL_RANK", "0")
    assert devices.workers_for_one_process() == 8
