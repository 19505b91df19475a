"""A shipped architecture or backbone never changes its numbers. A better model is a new architecture."""

from functools import cache

import numpy as np
import pytest

from captioning.backbones import features
from captioning.backbones import networks as backbones
from tests.frozen import FROZEN, NAMES, answers

TOLERANCE = 1e-4


@pytest.fixture(autouse=True)
def _in_float32(monkeypatch):
    """With backbones and remembered features of its own, as other tests' may be in bfloat16."""
    monkeypatch.setattr(backbones, "has_fast_bfloat16", lambda device: False)
    monkeypatch.setattr(backbones, "_load", cache(backbones.Backbone))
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


@pytest.mark.parametrize(
    ("name", "constant", "value"),
    [
        ("mvam-scenes", "captioning.models.mvam.viewpoint._ANCHORS", 47),
        ("mvam-photos", "captioning.models.mvam.viewpoint._TOLERANCES", (3.0, 1.5, 1.0, 0.75)),
        ("wwt-tied", "captioning.models.wwt.network._FLOOR", 1e-5),
    ],
)
def test_a_changed_constant_is_noticed(name, constant, value, monkeypatch):
    monkeypatch.setattr(constant, value)
    assert departures(name)
