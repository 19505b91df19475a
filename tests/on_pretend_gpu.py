"""Run by test_devices.py in a process of its own, since the pretend GPU patches torch for good.

Its tensors say that they are on cuda:0, and follow CUDA's autocast rules. So this finds a tensor on the wrong device
and an operation that refuses half precision. It says nothing of real kernels, of cuDNN or NCCL, or of speed.
"""

import ctypes
import json
import os
import runpy
import sys
from pathlib import Path
from unittest.mock import patch

import torch

from captioning import load
from captioning.core.checkpoints import read_metadata, shipped_names
from captioning.core.storage import ASSETS
from train.presets import preset
from train.running import run_preset
from train.settings import Options

out = Path(sys.argv[1])
tool = runpy.run_path(os.environ["CAPTION_LENS_PRETEND_GPU"])
PICTURES = {
    "wwt": [ASSETS / "examples" / "cat.jpg"],
    "mvam": [ASSETS / "examples" / f"color-{side}.jpg" for side in ("before", "after")],
}
RECIPES = {
    "tiny-mvam": ["precision=fp16"],
    "tiny-wwt": ["precision=bf16"],
    "mvam-relations": ["precision=bf16"],
    "mvam-things": ["precision=fp16", "change.names=false"],
    "wwt-grounded": ["precision=fp16", "data.min_count=1"],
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


def captions(device):
    pictures = {name: PICTURES[read_metadata(name).model] for name in shipped_names()}
    return {name: load(name, device=device).explain(*shown).caption for name, shown in pictures.items()}


def lend_a_device_guard():
    """A CPU-only build has no guard for CUDA, and torch asks for one at every move to a device.

    Python may register a guard only for the spare device type, so ours goes there and is then moved to CUDA's place.
    """
    kinds = torch._C._autograd.DeviceType

    class Guard(torch._C._acc.DeviceGuard):
        def type_(self):
            return kinds.CUDA

    guard = Guard()
    torch._C._acc.register_python_privateuseone_device_guard(guard)
    c10 = ctypes.CDLL(str(next(Path(torch.__file__).parent.glob("lib/libc10.*"))))
    spare, cuda = int(kinds.PrivateUse1), int(kinds.CUDA)
    guards = (ctypes.c_void_p * (spare + 1)).in_dll(c10, "_ZN3c104impl26device_guard_impl_registryE")
    guards[cuda], guards[spare] = guards[spare], None
    return guard


found = {"cpu": captions("cpu")}
if not torch.version.cuda:
    kept_alive = lend_a_device_guard()
    torch.version.cuda = "pretend"
unasked = {"manual_seed_all": None, "set_device": None, "get_device_name": "pretend"}
with (
    tool["pretend_cuda"](),
    patch.multiple(torch.cuda, **{name: lambda *_, answer=answer: answer for name, answer in unasked.items()}),
):
    found["stages"] = {name: train(name) for name in RECIPES}
    found["cuda"] = captions("cuda")
found["operations"] = sorted(map(str, tool["SEEN"]))
(out / "found.json").write_text(json.dumps(found))
