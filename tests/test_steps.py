"""What the How it works tab is told, against the models' own answers and the papers' equations."""

import numpy as np
import pytest

import captioning
from captioning.core.pictures import Picture
from captioning.models.intermediates import steps_for_pair
from captioning.runs.raf_rounds import DRAWS, ROUNDS, Attempt, Round, next_map
from captioning.server.registry import Registry
from captioning.server.routes.steps import subtracted
from examples.toy_model import ColourModel
from scripts.write_page_types import TYPES, page_types
from tests.commands import answer, upload
from tests.frozen import FROZEN, PAIR


@pytest.mark.parametrize(
    "name", ["mvam-paper", "mvam-printed", "mvam-scenes", "mvam-photos", "mvam-relations", "mvam-things"]
)
def test_the_steps_of_a_pair_are_those_that_led_to_its_answer(name):
    model = captioning.load(FROZEN / name)
    explanation, steps = model.explain(*PAIR), steps_for_pair(model, *map(Picture.of, PAIR))
    assert np.array_equal(steps.selection.argmax(-1), (explanation.matches @ [14, 1]).reshape(2, -1))
    assert steps.vectors.shape == steps.vectors_of_empty_map.shape == (3, 8)

    offered_as = f"{name} (2)" if name == "mvam-printed" else name  # a shipped checkpoint has that name
    request = {"action": "pair_steps", "subject": {"uploads": list(map(upload, PAIR))}, "models": [offered_as]}
    reply = answer(Registry([FROZEN / name]), request)
    assert reply["case"]["records"][0]["caption"] == explanation.caption
    assert bool(reply["departures"]) == (name not in ("mvam-paper", "mvam-printed"))


def test_the_papers_similarity_is_the_dot_product_of_the_shown_features():
    steps = steps_for_pair(captioning.load(FROZEN / "mvam-paper"), *map(Picture.of, PAIR))
    before, after = steps.features
    assert steps.similarity == pytest.approx(before @ after.T, rel=1e-3, abs=1e-3)


@pytest.mark.parametrize("name", ["wwt-paper", "wwt-regions-alone", "wwt-tied", "wwt-grounded"])
def test_each_detected_concept_has_a_map_in_even_shares(name):
    request = {"action": "photo_steps", "subject": {"uploads": [upload(PAIR[0])]}, "models": [name]}
    reply = answer(Registry([FROZEN / name]), request)
    assert len(reply["conceptMaps"]) == len(reply["case"]["records"][0]["detected"]) > 0
    assert np.mean(reply["conceptMaps"], 1) == pytest.approx(1, abs=0.01)


def test_a_model_without_steps_gives_way_to_the_next_that_has_them():
    request = {"action": "photo_steps", "subject": {"example": "cat"}, "models": ["toy", "wwt-paper"]}
    (record,) = answer(Registry([ColourModel, FROZEN / "wwt-paper"]), request)["case"]["records"]
    assert record["name"] == "wwt-paper"


def test_subtraction_lights_up_what_a_camera_has_only_shifted():
    before = np.eye(4)
    assert not subtracted(np.stack([before, before])).any()
    assert subtracted(np.stack([before, np.roll(before, 1, 0)])) == pytest.approx(4 / 3)  # 12 of 16 pairs differ


def test_the_map_moves_to_the_mean_of_the_better_draws_weighted_by_their_gains():
    def attempt(value, reward):
        return Attempt(None, np.full((2, 1, 1), value, np.float32), reward)

    plain = attempt(0.5, reward=10)
    draws = [attempt(0.2, reward=13), attempt(0.6, reward=11), attempt(1, reward=10), attempt(1, reward=2)]
    assert next_map(Round(plain, draws)) == pytest.approx((3 * 0.2 + 0.6) / 4)
    assert next_map(Round(plain, draws[2:])) == pytest.approx(0.5)


def test_rafs_rounds_start_from_the_models_own_answer_and_leave_the_model_alone():
    registry = Registry([FROZEN / "mvam-scenes"])
    question = {"subject": {"uploads": list(map(upload, PAIR))}, "models": ["mvam-scenes"]}
    own = answer(registry, {"action": "explain", **question})["records"][0]
    without_reference = answer(registry, {"action": "raf_rounds", **question})
    assert without_reference["needsReference"] and not without_reference["rounds"]

    request = {"action": "raf_rounds", **question, "noise": {"gamma": 0.5, "c": 0.5}}
    draws = answer(registry, request | {"reference": "anything"})["rounds"][0]["draws"]
    within_reach = next(draw["caption"] for draw in draws if draw["caption"] != own["caption"])
    first, *_, last = rounds = answer(registry, request | {"reference": within_reach})["rounds"]
    assert [len(played["draws"]) for played in rounds] == [DRAWS] * ROUNDS + [0]
    assert first["changed"] == own["changed"] != last["changed"]
    assert answer(registry, {"action": "explain", **question})["records"][0] == own


def test_the_pages_types_are_the_servers():
    assert TYPES.read_text(encoding="utf-8") == page_types(), "run python -m scripts.write_page_types"
