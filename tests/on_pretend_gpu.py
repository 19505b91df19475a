"""Run by test_devices.py in a process of its own, since the pretend GPU patches torch for good.

Its tensors say that they are on cuda:0, and follow CUDA's autocast rules. So this finds a tensor on the wrong device
and an operation that refuses half precision. It says nothing of real kernels, of cuDNN or NCCL, or of speed.
The shipped architectures are trained there by `train gpu-check`; see test_gpu_check.py.
"""

import json
import sys
from pathlib import Path
from unittest.mock import patch

import torch

from captioning import judge, load
from captioning.core.checkpoints import read_metadata, shipped_names
from captioning.core.storage import ASSETS
from tests.tools.pretend_cuda import OPERATIONS, pretend_cuda
from train.presets import preset
from train.running import run_preset
from train.settings import Options

out = Path(sys.argv[1])
PICTURES = {
    "wwt": [ASSETS / "examples" / "cat.jpg"],
    "mvam": [ASSETS / "examples" / f"color-{side}.jpg" for side in ("before", "after")],
}
RECIPES = {
    "tiny-mvam": ["precision=fp16"],
    "tiny-wwt": ["precision=bf16"],
}


def train(name):
    stages = [
        stage
        for stage in ("detector", "entropy", "balance", "reinforce")
        if preset(name).settings().get(f"{stage}.epochs")
    ]
    few = [f"{stage}.{setting}" for stage in stages for setting in ("epochs=0.01", "batch=2", "validations=1")]
    data = ["data.source=scenes", "data.mixed=false", "data.scenes=2", "data.held_out=1", "data.backbone=random"]
    run_preset(name, [], out / name, [*data, *few, *RECIPES[name]], None, Options("cuda", test=False))
    return list(read_metadata(out / name).training["stages"])


def answers(device, forced):
    """Each model's own caption, and the words' probabilities of the caption that `forced` has for it, if any."""
    found = {}
    for name in shipped_names():
        model, pictures = load(name, device=device), PICTURES[read_metadata(name).model]
        own = model.explain(*pictures).caption
        scored = model.explain(*pictures, caption=forced[name]["caption"] if forced else own)
        found[name] = {"caption": own, "probabilities": scored.probabilities.tolist()}
    return found


found = {"cpu": answers("cpu", None)}
with pretend_cuda():
    found["stages"] = {name: train(name) for name in RECIPES}
    found["cuda"] = answers("cuda", found["cpu"])
    with patch("captioning.models.looking.eyes.fast_dtype", lambda _: torch.float32):  # emulated halves take minutes
        found["marks"] = judge(*PICTURES["wwt"], "a cat and a bus", device="cuda").marks
found["operations"] = sorted(map(str, OPERATIONS))
(out / "found.json").write_text(json.dumps(found))
