"""An Apple GPU takes work from one thread at a time. The CPU stands in for it here."""

import threading
from concurrent import futures
from concurrent.futures import Future, ThreadPoolExecutor

import pytest
import torch
from torch.overrides import TorchFunctionMode

from captioning import load
from captioning.core import devices
from captioning.core.captioner import Captioner
from captioning.core.pictures import Picture
from captioning.models.backbones import backbone
from captioning.models.choice import suited_to
from captioning.models.intermediates import steps_for_pair, steps_for_photo
from captioning.models.wwt.ensemble import Ensemble
from tests import tiny_vlms

CPU = torch.device("cpu")
PATIENCE = 60  # seconds, after which a test takes the threads to be stuck


@pytest.fixture(autouse=True)
def _cpu_is_like_an_apple_gpu(monkeypatch):
    monkeypatch.setattr(devices, "ONE_THREAD_AT_A_TIME", ("cpu",))


class Watch(TorchFunctionMode):
    """Counts this thread's calls to torch, and names those made out of turn."""

    calls = 0
    out_of_turn = frozenset()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        self.calls += 1
        if not devices._turn._is_owned():
            self.out_of_turn |= {function}
        return function(*args, **(kwargs or {}))


def test_every_answer_is_computed_in_turn(change_model, theme_model, pair, cat, tmp_path):
    vlm = load(f"hf:{tiny_vlms.save(tiny_vlms.llava, tmp_path)}")
    pictures = list(map(Picture.of, pair))
    for work in (
        lambda: change_model.explain(*pair),
        lambda: steps_for_pair(change_model, *pictures),
        lambda: suited_to(pictures, lambda name: change_model),
        lambda: theme_model.explain(cat),
        lambda: steps_for_photo(theme_model, Picture.of(cat)),
        lambda: Captioner(Ensemble([theme_model])).explain(cat),
        lambda: vlm.explain(cat, caption="a cat"),
    ):
        with Watch() as watch:
            work()
        assert watch.calls and not watch.out_of_turn


def test_a_backbone_loads_in_turn_and_whoever_waits_for_it_gives_way(monkeypatch):
    monkeypatch.setattr(backbone, "_shared", {})

    def wait_while_holding_the_turn():
        with devices.turn_on(CPU):
            loading = backbone.load_in_the_background("random", CPU)
            with pytest.raises(futures.TimeoutError):
                loading.result(timeout=0.3)
            return backbone.shared_backbone("random", CPU) is loading.result()

    outcome = Future()
    threading.Thread(target=lambda: outcome.set_result(wait_while_holding_the_turn()), daemon=True).start()
    assert outcome.result(PATIENCE)


def test_other_devices_take_no_turns():
    def enter():
        with devices.turn_on(torch.device("cuda")):
            return True

    with ThreadPoolExecutor(1) as other_thread, devices.turn_on(CPU):
        assert other_thread.submit(enter).result(PATIENCE)
