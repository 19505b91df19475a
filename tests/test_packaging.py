"""What is installed, by pip or by a Space."""

import os
import subprocess
import sys
from importlib import metadata

import yaml
from packaging.requirements import Requirement

import captioning
from captioning.core.checkpoints import read_metadata, shipped_names
from captioning.core.storage import ASSETS
from captioning.models.backbones.specs import BACKBONES, SIGLIP_WITH_TOKENIZER
from captioning.models.looking import answerer, detector

ROOT = ASSETS.parent


def test_requirements_txt_is_pyprojects_list():
    declared = [Requirement(line) for line in metadata.requires("caption-lens") if "extra ==" not in line]
    assert {Requirement(line) for line in (ROOT / "requirements.txt").read_text().split()} == set(declared)


def test_the_readmes_front_matter_makes_a_space():
    front = yaml.safe_load((ROOT / "README.md").read_text().split("---")[1])
    (gradio,) = (
        Requirement(line) for line in (ROOT / "requirements.txt").read_text().split() if line.startswith("gradio")
    )
    assert (front["sdk"], front["app_file"], front["python_version"]) == ("gradio", "app.py", "3.12")
    assert front["sdk_version"] in gradio.specifier and len(front["short_description"]) <= 60
    of_backbones = [BACKBONES[read_metadata(name).backbone].weights for name in shipped_names()]
    used = {part for weights in of_backbones for part in getattr(weights, "parts", [weights])}
    # A visitor's own noun needs SigLIP's tokenizer too.
    used = {SIGLIP_WITH_TOKENIZER if w.repository == SIGLIP_WITH_TOKENIZER.repository else w for w in used}
    used |= {answerer.WEIGHTS, detector.WEIGHTS}
    assert set(front["preload_from_hub"]) == {f"{w.repository} {','.join(w.files)} {w.revision}" for w in used}


def test_the_public_names():
    assert all(getattr(captioning, name).__name__ == name for name in captioning.__all__)


def test_a_wheel_runs_outside_the_checkout_and_offline(tmp_path, change_model, pair):
    expected = change_model.explain(*pair).caption  # which also downloads the backbone
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", tmp_path / "site", ROOT],
        check=True,
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site"), "HF_HUB_OFFLINE": "1"}
    script = (
        "import captioning; from captioning.server.app import *; registry = Registry(); "
        "App(registry).gradio_options(); assert 'main.js' in page_files(); "
        "pair = bundled_examples()['color'].example.pictures; "
        "print(captioning.__file__, registry.model('mvam-raf').explain(*pair).caption)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True, check=True
    )
    assert done.stdout.strip() == f"{tmp_path / 'site' / 'captioning' / '__init__.py'} {expected}"
    assert (tmp_path / "site" / "train" / "coco_photos.json").exists()
