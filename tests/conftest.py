import json
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from benchmarks.launching import serving
from captioning import ChangeCaptioner, ThemeCaptioner
from captioning.core.storage import ASSETS
from captioning.data.predictions import Predictions

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def predictions_file(path, captions):
    path.write_text(json.dumps([{"image_id": key, "caption": caption} for key, caption in captions.items()]))
    return Predictions(path)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session", autouse=True)
def _own_folders(tmp_path_factory):
    """No test reads or writes the user's cache, notes or uploads."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("CAPTION_LENS_CACHE", "XDG_DATA_HOME", "GRADIO_TEMP_DIR"):
            patch.setenv(name, str(tmp_path_factory.mktemp(name.lower())))
        patch.setenv("GRADIO_ANALYTICS_ENABLED", "False")
        patch.setenv("ACCELERATE_USE_CPU", "true")
        yield


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("CAPTION_LENS_DATA", "no such folder"))
    if not folder.is_dir():
        pytest.skip("set CAPTION_LENS_DATA to the folder of public data sets (docs/architecture.md)")
    return folder.resolve()


@pytest.fixture(scope="session")
def change_model():
    return ChangeCaptioner.load()


@pytest.fixture(scope="session")
def theme_model():
    return ThemeCaptioner.load()


@pytest.fixture(scope="session")
def pair():
    """A scene of ours in which one thing changes colour."""
    return ASSETS / "examples" / "color-before.jpg", ASSETS / "examples" / "color-after.jpg"


@pytest.fixture(scope="session")
def cat():
    return ASSETS / "examples" / "cat.jpg"


@pytest.fixture(scope="session")
def address(tmp_path_factory):
    """The app, with a user's checkpoint and two users' models beside ours."""
    mine = shutil.copytree(ASSETS / "checkpoints" / "mvam", tmp_path_factory.mktemp("checkpoints") / "mine")
    models = ("--model", "examples.toy_model:model", "--model", "tests.pair_model:model")
    with serving("--checkpoint", mine, *models) as app:
        yield app.address


@pytest.fixture
def steps_taken(monkeypatch):
    """A list that grows by one with each training step."""
    from train import loop

    steps, backward = [], loop.backward
    monkeypatch.setattr(loop, "backward", lambda *arguments: steps.append(1) or backward(*arguments))
    return steps
