"""The judge's own measurement."""

import json
from pathlib import Path
from random import Random

import pytest
from typer.testing import CliRunner

from captioning.cli.main import cli
from captioning.core.example import Example, Instance
from captioning.data.instances import COCO_CLASSES
from captioning.judges.audit import false_changes, figures_of, reworded_change, trials_of, with_absent_thing
from tests.downloads import write_coco


def audit(*arguments):
    done = CliRunner().invoke(cli, ["audit-judge", *map(str, arguments), "--json"])
    assert done.exit_code == 0, done.output
    return {figure["measure"]: figure for figure in json.loads(done.stdout)["figures"]}


def assert_published(data_name, figures):
    manual = (Path(__file__).parent.parent / "docs" / "judge.md").read_text(encoding="utf-8")
    rows = [line.strip("| ").split(" | ") for line in manual.splitlines() if line.startswith(f"| {data_name} |")]
    assert rows
    for _, measure, *published in rows:
        figure = figures[measure]
        assert published == [f"{figure['success']:.1f}", f"{figure['not_judged']:.1f}", str(figure["trials"])], measure


def test_true_captions_pass_and_every_absent_thing_is_caught(tmp_path):
    write_coco(tmp_path, 2017, range(1, 7))
    figures = audit(tmp_path / "annotations" / "captions_val2017.json")
    for measure in ("a person's caption passes: as written", "an absent thing is caught at its word"):
        assert figures[measure]["success"] == 100 and figures[measure]["trials"] >= 6


@pytest.mark.public_data("coco")
def test_the_targets_on_cocos_validation_photos(data):
    figures = audit(data / "coco", "--split", "val")
    assert figures["a person's caption passes: as written"]["success"] >= 90
    assert figures["a person's caption passes: in a chat model's phrasing"]["success"] >= 90
    assert figures["an absent thing is caught at its word"]["success"] >= 90
    assert_published("COCO", figures)


@pytest.mark.public_data("spot-the-diff")
def test_the_targets_on_spot_the_diffs_validation_sentences(data):
    figures = audit(data / "spot-the-diff", "--split", "val", "--limit", 400)  # all 1,493 take too long
    assert figures["a reworded caption is not called wrong"]["success"] >= 95
    assert figures["a swap is caught"]["success"] >= 90


def test_a_swap_names_a_class_that_is_neither_labelled_nor_written():
    unlisted = tuple(set(COCO_CLASSES) - {"dog", "cat", "stop sign"})
    captions, labels = ("Two dogs play.", "a dog and a kitten"), (Instance("dog", (0, 0, 1, 1)),)
    example = Example("x", (Path("x"),), captions, instances=labels, unlisted_classes=unlisted)
    for seed in range(5):
        swapped = with_absent_thing("Two dogs play.", example, Random(seed))
        assert swapped == ("Two stop sign play.", range(1, 3))


def test_each_swap_changes_one_thing_and_never_to_what_a_reference_says():
    caption = "the red car moved to the left"
    swaps = dict(false_changes(caption, [caption], Random(0)))
    assert list(swaps) == ["kind", "thing", "color", "direction"]
    assert swaps["direction"] == "the red car moved to the right" and "moved" not in swaps["kind"]
    assert "direction" not in dict(false_changes(caption, [caption, "a man on the right is gone"], Random(0)))


def test_a_rewording_differs_or_is_left_out():
    assert "gone" not in reworded_change("the cars are gone", Random(0))
    assert reworded_change("the door was removed", Random(0)) is None


def test_not_judged_is_not_caught():
    example = Example("x", (Path("a"), Path("b")), ("der car ist jetzt nicht mehr dort",))
    figures = {figure.measure: figure for figure in figures_of(trials_of([example]))}
    assert (figures["a swap is caught"].success, figures["a swap is caught"].not_judged) == (0, 100)


def test_data_without_captions_is_refused(tmp_path):
    (tmp_path / "pairs.csv").write_text("before,after\na.png,b.png\n")
    done = CliRunner().invoke(cli, ["audit-judge", str(tmp_path / "pairs.csv")])
    assert done.exit_code == 1 and "pairs.csv (all): it has no reference captions" in done.output
