"""A full disk and a lack of memory end in one line, and damage nothing. Each limit is set in a process of its own."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from captioning.data.generated import scene_examples

ROOT = Path(__file__).parent.parent
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the limits are Linux's")

WITH_SMALL_FILES = """
import resource, runpy, sys
module, limit = sys.argv.pop(1), int(sys.argv.pop(1))
resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
runpy.run_module(module, run_name="__main__")
"""
WITH_LITTLE_MEMORY = """
import resource, sys
from pathlib import Path
from captioning import InputError, load_image
in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + 200 * 10**6,) * 2)
try:
    load_image(sys.argv[1])
except InputError as error:
    kept = error
print(kept, load_image(sys.argv[2]).size)
"""


def python(code, *arguments):
    command = [sys.executable, "-B", "-c", code, *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def complaint_of(done):
    assert done.returncode == 1 and "Traceback" not in done.stderr, done.stderr
    return done.stderr.splitlines()[-1]


def test_a_full_disk_in_analyze(tmp_path, tmp_path_factory, cat):
    photos = tmp_path_factory.mktemp("photos")
    shutil.copy(cat, photos)
    arguments = ["analyze", photos, "--model", "examples.toy_model:model", "--out", tmp_path / "x.run"]
    assert "x.run: the run cannot be written" in complaint_of(python(WITH_SMALL_FILES, "captioning", 5000, *arguments))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("limit", [40_000, 400_000])  # too small for TensorBoard's pictures; for the weights
def test_a_full_disk_in_training(tmp_path, limit):
    scene_examples("train", 2), scene_examples("val", 1)
    settings = [
        word for setting in ("data.scenes=2", "data.held_out=1", "entropy.epochs=1") for word in ("--set", setting)
    ]
    done = python(WITH_SMALL_FILES, "train", limit, "run", "tiny-mvam", "--out", tmp_path, *settings)
    assert complaint_of(done).startswith("Error: /") and complaint_of(done).endswith("File too large.")


def test_a_picture_too_large_for_the_memory_is_named_and_survived(tmp_path):
    Image.new("RGBA", (6000, 6000)).save(tmp_path / "large.png", compress_level=1)
    Image.new("RGB", (4000, 4000)).save(tmp_path / "next.jpg")
    said = python(WITH_LITTLE_MEMORY, tmp_path / "large.png", tmp_path / "next.jpg").stdout
    assert said.startswith("large.png: there is not enough free memory") and said.endswith("(4000, 4000)\n")
