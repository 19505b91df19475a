"""The tables of the papers' claims."""

import numpy as np
import pytest

from tests.commands import run_command
from train.claims import compared
from train.cli import cli

SCENES = np.arange(4)
WORSE = np.full((1, 4), 10.0)


@pytest.mark.parametrize(
    ("better", "ours", "conclusion"),
    [
        # The leads 1, 3, 1, 3 have the mean 2 and the standard error 1 / √3, and 1.96 of those are 1.13.
        ([11, 13, 11, 13], "M 12.0 against 10.0: +2.0 (+0.9 to +3.1)", "It holds"),
        ([9, 7, 9, 7], "M 8.0 against 10.0: -2.0 (-3.1 to -0.9)", "The opposite holds"),
        ([10, 12, 10, 12], "M 11.0 against 10.0: +1.0 (-0.1 to +2.1)", "No clear difference"),
        ([11, np.nan, np.nan, np.nan], "M 11.0 against 10.0: too few cases", "No clear difference"),
    ],
)
def test_a_claim_holds_only_if_its_interval_lies_above_zero(better, ours, conclusion):
    assert compared("M", np.array([better], float), WORSE, SCENES) == (ours, conclusion)


def test_one_lucky_seed_does_not_make_a_claim_hold():
    ours, conclusion = compared("M", WORSE + np.array([[9], [-1], [1]]), WORSE.repeat(3, 0), SCENES)
    assert ours.endswith("+3.0 (+3.0 to +3.0); by seed +9.0, -1.0, +1.0") and conclusion == "No clear difference"


@pytest.mark.parametrize(
    ("model", "narrow", "claims", "trained"),
    [("mvam", ["change.hidden=8"], 7, {"entropy": 2, "raf": 6}), ("wwt", ["theme.hidden=8"], 3, {"entropy": 3})],
)
def test_its_table_trains_each_side_of_each_claim(model, narrow, claims, trained, tmp_path):
    data = ["data.source=scenes", "data.scenes=2", "data.held_out=2", "data.backbone=random", "data.min_count=1"]
    brief = [f"{stage}.{each}" for stage in ("entropy", "reinforce") for each in ("epochs=1", "validations=1")]
    settings = [word for setting in (*data, *brief, *narrow) for word in ("--set", setting)]
    arguments = ["table", f"{model}-claims", "--preset", f"{model}-printed", "--out", tmp_path]
    assert run_command(*arguments, *settings, command=cli).exit_code == 0
    lines = (tmp_path / f"table-{model}-claims.md").read_text(encoding="utf-8").splitlines()
    assert len([line for line in lines if line.startswith("|")]) == 2 + claims
    assert {stage: len(list(tmp_path.glob(f"stages/*-{stage}-*"))) for stage in trained} == trained


def test_a_model_that_departs_from_its_paper_is_refused(tmp_path):
    result = run_command("table", "wwt-claims", "--preset", "tiny-wwt", "--out", tmp_path, command=cli)
    assert result.exit_code == 1 and "--preset wwt-printed" in result.stderr
