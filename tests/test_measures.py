"""Intervals, the deletion test, flips, and scores that say what they are over."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import captioning
from captioning import Explanation, ModelInfo, Perturbation
from captioning.core.captioner import checked_query
from captioning.core.checkpoints import read_metadata
from captioning.core.example import Example
from captioning.core.storage import ASSETS
from captioning.data.trained_on import marks_of, overlap_notice
from captioning.runs import intervals
from captioning.runs.columns import CaseFacts, Columns
from captioning.runs.faithfulness import count_flips, deletion_curves, has_flat_map
from captioning.runs.inference import query_about
from captioning.runs.schema import Result
from captioning.runs.slices import Filter
from captioning.runs.summary import summarize
from tests.commands import run_command
from tests.frozen import PAIR
from train.cli import cli as train_cli
from train.public_data import COCO_PHOTOS, COCO_VALIDATION


def test_intervals_against_published_values():
    assert intervals.share(np.arange(263) < 81)[2:] == pytest.approx((25.53, 36.62), abs=0.01)  # Newcombe, 1998
    assert intervals.share([0] * 20, np.arange(20))[2:] == pytest.approx((0, 16.11), abs=0.01)
    assert intervals.mean([1, 2, 3], np.arange(3))[1:] == pytest.approx((2, 2 - 1.96 / 3**0.5, 2 + 1.96 / 3**0.5))


def test_intervals_are_those_of_resampling_whole_scenes():
    rng, scenes = np.random.default_rng(0), np.repeat(np.arange(300), 6)
    hardness = rng.choice([0.02, 0.7], size=(300, 1), p=[0.7, 0.3])
    wrong = rng.random((300, 6)) < hardness
    gains = wrong.astype(int) - (rng.random((300, 6)) < 0.1)
    for estimate, values in ((intervals.share, wrong), (intervals.paired_share, gains), (intervals.mean, gains)):
        resampled = values.mean(1)[rng.integers(0, 300, (4000, 300))].mean(1)
        scale = 1 if estimate is intervals.mean else 100
        low, high = scale * np.quantile(resampled, [0.025, 0.975])
        by_scene, by_pair = estimate(values.ravel(), scenes), estimate(values.ravel())
        assert by_scene[2:] == pytest.approx((low, high), abs=0.06 * (high - low)) and by_scene.n == 1800
        assert by_pair.high - by_pair.low < 0.7 * (high - low)


class MapReader:
    """Its words are as sure as `sureness` is of the changed map, whose own blob lies in the top left corner."""

    info = ModelInfo("reader", pictures=2, fingerprint="1", accepts={"caption", "changed", "perturb"})

    def __init__(self, sureness=np.max, captions=()):
        self.sureness, self.captions = sureness, captions

    def run(self, queries):
        for query in queries:
            own = np.zeros((2, 8, 8))
            own[:, :2, :2] = 1
            changed = own if query.changed is None else query.changed
            words = self.captions[query.perturb.seed].split() if query.perturb else "the red cube became blue".split()
            yield Explanation("", words, [self.sureness(changed)] * len(words), changed=changed)


@pytest.mark.parametrize(
    ("sureness", "moved"), [(lambda maps: maps[:, :2, :2].mean(), 0), (lambda maps: maps.sum() / 8, 1)]
)
def test_the_control_keeps_the_maps_mass_and_fails_a_model_that_reads_only_that(sureness, moved):
    model, query = captioning.load(MapReader(sureness)), query_about(PAIR)
    curves = deletion_curves(model, query, model.run([query])[0], counts=(0, 8))
    assert (curves.probabilities, curves.control) == ([[[1, 0], [1, moved]]], "moved")


def test_our_scene_model_needs_its_top_cells_in_their_place(change_model, pair):
    explanation = change_model.explain(*pair)
    ((top, moved),) = deletion_curves(change_model, query_about(pair), explanation, counts=(0, 30)).probabilities
    assert top[0] == moved[0] == pytest.approx(explanation.probabilities.mean(), abs=1e-3)
    assert min(top[0] - top[1], moved[0] - moved[1]) > 0.1
    assert not has_flat_map(explanation) and has_flat_map(replace(explanation, changed=np.full((2, 14, 14), 0.3)))


def test_the_deletion_test_keeps_a_what_if_in_force():
    photo = Image.new("RGB", (90, 70), "blue")
    photo.paste("red", (0, 0, 30, 70))
    model, hidden = captioning.load("examples.toy_model:model"), np.zeros((7, 9))
    hidden[:, 3:] = 1
    query = checked_query([photo], hidden=hidden)
    (explanation,) = model.run([query])
    ((top, _),) = deletion_curves(model, query, explanation, counts=(0, 63)).probabilities
    assert (
        explanation.caption == "a red patch"
        and top[0] == pytest.approx(explanation.probabilities[2], abs=1e-3)
        and top[0] > 0.9
    )


def test_flips_tell_a_change_of_meaning_from_a_rewording():
    same = ["the red cube turned blue", "the red block changed to blue", "the small red cube became blue"]
    other = ["the red cube became green", "the red ball became blue", "the red cube moved", "no change was made"]
    model = captioning.load(MapReader(captions=["the red cube became blue", *same, *other]))
    flips = count_flips(model, query_about(PAIR, perturb=Perturbation()), draws=8)
    assert (flips.meaning, flips.wording) == (4, 3)


def test_a_filters_deletion_curve_is_of_its_own_cases():
    slices = captioning.open_run(ASSETS / "runs" / "scenes.run").slices
    whole = slices.summary(Filter())["deletion"]
    kinds = ("color", "material", "add", "drop", "move", "none")
    parts = [found for kind in kinds if (found := slices.summary(Filter(facets=(("change", kind),)))["deletion"])]
    assert sum(part["cases"] for part in parts) == whole["cases"] and whole["control"] == "moved"
    mean = sum(part["top"][3] * part["maps"] for part in parts) / whole["maps"]
    assert mean == pytest.approx(whole["top"][3], abs=1e-3) and len({part["top"][3] for part in parts}) > 1


def test_a_copy_or_a_telling_name_counts_as_trained_on(tmp_path):
    names = ("3.png", "copy.png", "COCO_val2014_000000391895.png", "000000391895.png")
    for name, colour in zip(names, ("red", "red", "green", "blue"), strict=True):
        Image.new("RGB", (4, 4), colour).save(tmp_path / name)
    (tmp_path / "other").mkdir()
    Image.new("RGB", (4, 4), "white").save(tmp_path / "other" / "3.png")
    first, copy, coco, resized, namesake = (Example(n, (tmp_path / n,)) for n in (*names, "other/3.png"))
    marks = marks_of([first, coco])
    assert "trained on 2 of these 3 cases" in overlap_notice("mine", marks, [copy, resized, namesake])
    assert overlap_notice("mine", marks, [namesake]) is None


def test_the_shipped_photo_model_knows_its_training_photos(tmp_path):
    """By their names alone, as a user's copies of COCO's photos have other bytes than those that it was trained on."""
    marks = read_metadata("wwt-rl").trained_on
    ids = json.loads(COCO_PHOTOS.read_bytes())
    validated_on = set(json.loads(COCO_VALIDATION.read_bytes()))

    def photos(numbers):
        return [Example(str(number), (tmp_path / f"COCO_val2014_{number:012d}.jpg",)) for number in numbers]

    assert len(validated_on.intersection(ids["train"][:50])) == 2
    assert "trained on 48 of these 50" in overlap_notice("wwt-rl", marks, photos(ids["train"][:50]))
    assert overlap_notice("wwt-rl", marks, photos([*ids["test"], *validated_on])) is None


def test_the_split_that_training_made_can_be_scored_and_the_rest_is_warned_of(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    for number in range(6):
        shutil.copy(PAIR[0].parent.parent / "stored" / "training" / f"{number}.png", tmp_path)
    data, mine = tmp_path / "data.csv", tmp_path / "runs" / "tiny-wwt"
    data.write_text("image,caption\n" + "".join(f"{number}.png,a red cube {number}\n" for number in range(6)))
    brief = [f"--set={stage}.epochs=1" for stage in ("detector", "entropy", "reinforce")]
    assert (
        run_command("run", "tiny-wwt", "--data", data, "--out", mine.parent, *brief, command=train_cli).exit_code == 0
    )
    trained = read_metadata(mine).scores

    test = json.loads(run_command("evaluate", mine, data, "--split", "test", "--json").stdout)
    assert test["BLEU-1"] == pytest.approx(trained["test"]["BLEU-1"], abs=0.01) and "Warning" not in test["protocol"]
    assert "trained on 4 of these 6 cases" in run_command("evaluate", mine, data).stdout
    assert (
        "trained on 4 of these 6" in run_command("analyze", data, "--model", mine, "--out", tmp_path / "a.run").stderr
    )

    weights = next(mine.glob("weights*")).read_bytes()
    assert run_command("score", mine, "--data", data, "--also", data, command=train_cli).exit_code == 0
    again = read_metadata(mine).scores
    assert (again["test"], again["data.csv"]["cases"]) == (trained["test"], 6)
    assert next(mine.glob("weights*")).read_bytes() == weights


def test_a_map_that_points_right_in_14_of_14_is_not_called_certain():
    examples = [Example(str(n), (Path(f"{n}.jpg"),)) for n in range(14)]
    columns = Columns([Result("model", n, pointing=1.0) for n in range(14)], CaseFacts.of(examples))
    assert summarize(columns, np.arange(14), columns.slices)["pointing"] == pytest.approx(
        (14, 100, 78.47, 100), abs=0.01
    )
