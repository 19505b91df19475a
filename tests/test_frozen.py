"""A shipped architecture or backbone never changes its numbers. A better model is a new architecture."""

import inspect
import re
import sys
from importlib import import_module

import numpy as np
import pytest

from captioning import InputError
from captioning.models.backbones import backbone, features
from tests.frozen import FROZEN, NAMES, answers

TOLERANCE = 1e-4
OWN_TOLERANCES = {"mvam-edits": 5e-3}  # OpenCV's optical flow rounds differently on each kind of processor


@pytest.fixture(autouse=True)
def _in_float32(monkeypatch):
    """With backbones and remembered features of its own, as other tests' may be in bfloat16."""
    monkeypatch.setattr("captioning.core.devices.has_fast_bfloat16", lambda device: False)
    monkeypatch.setattr(backbone, "_shared", {})
    monkeypatch.setattr(features, "_encoders", {})


def departures(name):
    """The stored answers that the code no longer gives."""
    found = answers(name)

    def agrees(key, stored):
        if stored.dtype.kind != "f" or stored.shape != found[key].shape:
            return np.array_equal(found[key], stored)
        return np.abs(found[key] - stored).max() <= OWN_TOLERANCES.get(name, TOLERANCE)

    with np.load(FROZEN / name / "answers.npz") as stored:
        return [key for key in stored if not agrees(key, stored[key])]


@pytest.mark.parametrize("name", NAMES)
def test_words_probabilities_and_maps_are_the_releases(name):
    assert departures(name) == []


# Floors and thresholds that no stored question comes near.
UNREACHED = """_LEAST_PRESENCE LEAST_UNCHANGED FAINT_PEAK _LEFT _LEAST_MASS MOST_BLOBS SURE_PEAK MINOR_SHARE
    HIDDEN_SHARE _NEVER REMEMBERED_CROPS""".split()
UNREACHED_IF_GROUNDED = ["LOG_FLOOR", "CONCEPT_GAIN", "DOUBTFUL", "_TINY"]
OF_NAMING = ["MARGIN", "LEAST_ASPECT", "MAP_POWER", "MAP_FLOOR", "NAME_SHARPNESS"]  # each case would load SigLIP


def constants_of(name, *modules, but=()):
    """The named numbers of an architecture's files."""
    for module_name in modules:
        module = import_module(f"captioning.models.{module_name}")
        for constant, value in vars(module).items():
            is_own = f"\n{constant} = " in inspect.getsource(module)
            is_trained_away = constant.startswith("FIRST_")
            if is_own and isinstance(value, int | float) and not (is_trained_away or constant in (*UNREACHED, *but)):
                yield pytest.param(name, module, constant, id=f"{module_name}.{constant}")


@pytest.mark.parametrize(
    ("name", "module", "constant"),
    [
        *constants_of("mvam-scenes", "mvam.network", "mvam.retired.scenes"),
        *constants_of("mvam-photos", "mvam.retired.photos"),
        *constants_of("mvam-relations", "mvam.relations", "mvam.matching"),
        *constants_of("mvam-things", "mvam.things", but=OF_NAMING),
        *constants_of("wwt-tied", "wwt.printed", "wwt.retired.tied"),
        *constants_of("wwt-grounded", "wwt.grounded", but=UNREACHED_IF_GROUNDED),
    ],
)
def test_a_changed_constant_is_noticed(name, module, constant, monkeypatch):
    value = getattr(module, constant)
    changed = value - max(1, value // 4) if isinstance(value, int) else value * 0.75
    for user in [each for key, each in sys.modules.items() if key.startswith("captioning.models")]:
        if getattr(user, constant, None) is value:
            monkeypatch.setattr(user, constant, changed)
    try:
        assert departures(name)
    except InputError as error:  # only a changed size may keep the weights from loading
        assert isinstance(value, int) and re.search("size mismatch|(Missing|Unexpected) key", str(error.__cause__))
