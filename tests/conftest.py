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
from tests.slow import is_slow, place_in_line

PUBLIC_DATA = os.environ.get("CAPTION_LENS_DATA")
MAY_BE_MISSING = ("Java", "axe-core", "Linux")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def predictions_file(path, captions):
    path.write_text(json.dumps([{"image_id": key, "caption": caption} for key, caption in captions.items()]))
    return Predictions(path)


def pytest_itemcollected(item):
    if is_slow(item):
        item.add_marker("slow")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    items.sort(key=place_in_line)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and (objection := objection_to_skipping(item, report)):
        report.outcome, report.longrepr = "failed", objection
    return report


def objection_to_skipping(item, report):
    reason = str(report.longrepr[-1] if isinstance(report.longrepr, tuple) else report.longrepr)
    if os.environ.get("CI"):
        return f"No test may skip in CI. {reason}"
    if item.get_closest_marker("public_data") or any(need in reason for need in MAY_BE_MISSING):
        return None
    return f"Only a check against public data may skip, or a test that needs {' or '.join(MAY_BE_MISSING)}. {reason}"


@pytest.fixture(scope="session", autouse=True)
def _own_folders(tmp_path_factory):
    """No test reads or writes the user's cache, notes or uploads."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("CAPTION_LENS_CACHE", "XDG_DATA_HOME", "GRADIO_TEMP_DIR"):
            patch.setenv(name, str(tmp_path_factory.mktemp(name.lower())))
        patch.delenv("CAPTION_LENS_DATA", raising=False)  # the only way to it is the fixture `data`
        patch.setenv("GRADIO_ANALYTICS_ENABLED", "False")
        patch.setenv("CAPTION_LENS_LOOK", "0")  # a look takes seconds, so only the tests of looking switch it on
        patch.setenv("ACCELERATE_USE_CPU", "true")
        yield os.environ["XDG_DATA_HOME"]


@pytest.fixture(scope="module", autouse=True)
def _own_notes(tmp_path_factory):
    """A note follows its pictures into any run, and many files make the same plain pictures."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("notes")))
        yield


@pytest.fixture
def data(request):
    """The folder of public data sets, for a test that names those it reads: `@pytest.mark.public_data("coco")`."""
    marker = request.node.get_closest_marker("public_data")
    if not (marker and marker.args):
        pytest.fail('Make up this test\'s input, or mark it as a check on real data: @pytest.mark.public_data("coco").')
    if missing := [name for name in marker.args if not (PUBLIC_DATA and Path(PUBLIC_DATA, name).is_dir())]:
        pytest.skip(f"checks against public data: set CAPTION_LENS_DATA to a folder that holds {', '.join(missing)}")
    return Path(PUBLIC_DATA).resolve()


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
def address(tmp_path_factory, _own_folders):
    """The app, with a user's checkpoint and two users' models beside ours."""
    mine = shutil.copytree(ASSETS / "checkpoints" / "mvam", tmp_path_factory.mktemp("checkpoints") / "mine")
    models = ("--model", "examples.toy_model:model", "--model", "tests.pair_model:model")
    with serving("--checkpoint", mine, *models, XDG_DATA_HOME=_own_folders) as app:
        yield app.address


@pytest.fixture
def steps_taken(monkeypatch):
    """A list that grows by one with each training step."""
    from train import loop

    steps, backward = [], loop.backward
    monkeypatch.setattr(loop, "backward", lambda *arguments: steps.append(1) or backward(*arguments))
    return steps
