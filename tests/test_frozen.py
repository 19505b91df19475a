"""A shipped architecture or backbone never changes its numbers. A better model is a new architecture."""

import inspect
import sys
from contextlib import suppress
from importlib import import_module

import numpy as np
import pytest

from captioning import InputError
from captioning.backbones import backbone, features
from tests.frozen import FROZEN, NAMES, answers

TOLERANCE = 1e-4


@pytest.fixture(autouse=True)
def _in_float32(monkeypatch):
    """With backbones and remembered features of its own, as other tests' may be in bfloat16."""
    monkeypatch.setattr("captioning.backbones.devices.has_fast_bfloat16", lambda device: False)
    monkeypatch.setattr(backbone, "_shared", {})
    monkeypatch.setattr(features, "_encoders", {})


def departures(name):
    """The stored answers that the code no longer gives."""
    found = answers(name)

    def agrees(key, stored):
        if stored.dtype.kind != "f" or stored.shape != found[key].shape:
            return np.array_equal(found[key], stored)
        return np.abs(found[key] - stored).max() <= TOLERANCE

    with np.load(FROZEN / name / "answers.npz") as stored:
        return [key for key in stored if not agrees(key, stored[key])]


@pytest.mark.parametrize("name", NAMES)
def test_words_probabilities_and_maps_are_the_releases(name):
    assert departures(name) == []


# Floors and thresholds that no stored question comes near.
UNREACHED = {
    "mvam.relations": {"_LEAST_PRESENCE": 1e-4},
    "mvam.landmarks": {"LEAST_UNCHANGED": 1e-3},
    "mvam.no_change": {"FAINT_PEAK": 0.5, "_LEFT": -1},
    "mvam.things": {"_LEAST_MASS": 1e-3},
    "mvam.changes": {"MOST_BLOBS": 4, "SURE_PEAK": 0.5, "MINOR_SHARE": 0.15, "HIDDEN_SHARE": 0.6},
    "wwt.grounded": {"LOG_FLOOR": 1e-6, "CONCEPT_GAIN": 100, "DOUBTFUL": 0.5, "_TINY": 1e-30},
}


@pytest.mark.parametrize(("module", "constants"), UNREACHED.items(), ids=list(UNREACHED))
def test_a_constant_that_the_answers_do_not_show_keeps_its_value(module, constants):
    assert constants.items() <= vars(import_module(f"captioning.models.{module}")).items()


def constants_of(name, *modules):
    """The named numbers of an architecture's files."""
    for module_name in modules:
        module = import_module(f"captioning.models.{module_name}")
        for constant, value in vars(module).items():
            is_own = f"\n{constant} = " in inspect.getsource(module)
            is_trained_away = constant.startswith("FIRST_")
            is_pinned = constant in UNREACHED.get(module_name, ())
            if is_own and isinstance(value, int | float) and not (is_trained_away or is_pinned):
                yield pytest.param(name, module, constant, id=f"{module_name}.{constant}")


@pytest.mark.parametrize(
    ("name", "module", "constant"),
    [
        *constants_of("mvam-scenes", "mvam.viewpoint", "mvam.pooling", "mvam.scenes"),
        *constants_of("mvam-photos", "mvam.photos"),
        *constants_of("wwt-tied", "wwt.network", "wwt.tied"),
        *constants_of("mvam-relations", "mvam.relations", "mvam.landmarks", "mvam.occlusion", "mvam.no_change"),
        *constants_of("mvam-things", "mvam.things", "mvam.changes"),
        *constants_of("wwt-grounded", "wwt.grounded", "wwt.embedding_detector"),
    ],
)
def test_a_changed_constant_is_noticed(name, module, constant, monkeypatch):
    value = getattr(module, constant)
    changed = value - max(1, value // 4) if isinstance(value, int) else value * 0.75
    for user in [each for key, each in sys.modules.items() if key.startswith("captioning.models")]:
        if getattr(user, constant, None) == value:
            monkeypatch.setattr(user, constant, changed)
    with suppress(InputError):  # a changed size no longer fits the weights
        assert departures(name)
