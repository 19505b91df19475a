"""Slow work holds up only those who need it."""

import asyncio
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from captioning import InputError, load
from captioning.core.events import Progress
from captioning.models.backbones import backbone, features
from captioning.models.backbones.weights import HubWeights, NoWeights, bar_reporting_to
from captioning.server.examples import bundled_examples, stored_answer
from captioning.server.queues import SIZES, WORKING, Queues
from captioning.server.registry import Registry
from examples.toy_model import ColourModel
from tests.commands import answer, page_client, upload
from tests.frozen import FROZEN

PATIENCE = 60  # seconds; only a failing test waits for it


def explaining(model):
    return {"action": "explain", "subject": {"example": "cat"}, "models": [model]}


@pytest.fixture(autouse=True)
def _nothing_loaded(monkeypatch):
    monkeypatch.setattr(backbone, "_shared", {})
    monkeypatch.setattr(features, "_encoders", {})


def replies_while_held(registry, held, release):
    """The replies to another model and to the page, while `held` wait; and then theirs."""
    client = page_client(registry)

    def ask(job, request):
        return client.post(request["action"], json=request, headers={"x-job": f"held-{job}"}).json()

    with ThreadPoolExecutor(len(held) + 2) as pool:
        waiting = [pool.submit(ask, *numbered) for numbered in enumerate(held)]
        try:
            while len(registry.jobs) < len(held) and not any(reply.done() for reply in waiting):
                time.sleep(0.01)  # so that they are first in line
            others = [pool.submit(answer, registry, request) for request in (explaining("toy"), {"action": "setup"})]
            replies = [reply.result(PATIENCE / 2) for reply in others]
            assert not any(reply.done() for reply in waiting)
        finally:
            release.set()
        return replies, [reply.result() for reply in waiting]


def test_a_download_holds_up_no_other_model_and_happens_once(monkeypatch):
    release, downloads = threading.Event(), []
    monkeypatch.setattr(NoWeights, "download", lambda *_: downloads.append(release.wait(PATIENCE)) or {})
    registry = Registry([FROZEN / "wwt-tied", ColourModel])
    (toy, setup), held = replies_while_held(registry, [explaining("wwt-tied")] * (WORKING + 2), release)
    assert toy["records"] and setup["models"] and all(reply["records"] for reply in held) and downloads == [True]


def test_a_failed_download_is_reported_and_tried_again(monkeypatch):
    def offline(*_):
        raise InputError("The backbone could not be downloaded.")

    registry = Registry([FROZEN / "wwt-tied"])
    with monkeypatch.context() as patch:
        patch.setattr(NoWeights, "download", offline)
        assert "could not be downloaded" in answer(registry, explaining("wwt-tied"))["error"]
    assert answer(registry, explaining("wwt-tied"))["records"]


def test_runs_of_uploads_hold_up_no_model_and_no_page(cat):
    release = threading.Event()

    class Slow(ColourModel):
        def run(self, queries):
            release.wait(PATIENCE)
            return super().run(queries)

    request = {"action": "upload_run", "pairs": False, "models": ["toy (2)"], "uploads": [upload(cat)]}
    (toy, setup), held = replies_while_held(Registry([ColourModel, Slow]), [request] * WORKING, release)
    assert toy["records"] and setup["models"] and all(reply["run"] for reply in held)


def test_a_slow_model_holds_up_no_other_model_and_no_page():
    release = threading.Event()

    class Slow(ColourModel):
        info = replace(ColourModel.info, name="slow", is_slow=True)

        def run(self, queries):
            release.wait(PATIENCE)
            return super().run(queries)

    held = [explaining("slow")] * (WORKING + 2)
    (toy, setup), held = replies_while_held(Registry([ColourModel, Slow]), held, release)
    assert toy["records"] and setup["models"] and all(reply["records"] for reply in held)


@pytest.mark.parametrize("example", bundled_examples())
def test_an_example_is_answered_without_any_backbone(example, monkeypatch):
    def offline(*_):
        raise InputError("The backbone could not be downloaded.")

    monkeypatch.setattr(HubWeights, "download", offline)
    registry, request = Registry(), {"action": "explain", "subject": {"example": example}}
    assert answer(registry, request).get("isCached"), "run python -m scripts.store_example_answers"
    assert "could not be downloaded" in answer(registry, request | {"whatIf": {"caption": "a cube"}})["error"]


def test_a_stored_answer_is_the_models_own_and_no_other_models(change_model, pair, tmp_path):
    stored, live = stored_answer("color", change_model), change_model.explain(*pair)
    error = abs(stored.changed - live.changed).sum() / live.changed.sum()
    assert error < 0.1  # it may have been made in another precision
    assert stored_answer("color", load(shutil.copytree(FROZEN / "mvam-scenes", tmp_path / change_model.name))) is None


def test_a_download_says_how_far_it_is():
    progress = Progress()
    with bar_reporting_to(progress)(total=1000, initial=100, disable=True) as bar:
        bar.update(250)
    assert (progress.done, progress.total) == (350, 1000)


def test_a_full_queue_says_so(monkeypatch):
    monkeypatch.setitem(SIZES, "stored", (1, 0))
    queues = Queues()

    def run(work):
        return asyncio.run(queues.run("stored", [], Progress(), work))

    with pytest.raises(InputError, match="The queue is full"):
        run(lambda: run(dict))
    assert run(dict) == {}
