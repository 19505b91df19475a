"""The judge by the picture, with made-up eyes: its claims, its verdicts, its place in runs, and its audit."""

import json
import warnings
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import captioning
from captioning.core.english.phrases import parse
from captioning.core.errors import InputError
from captioning.core.example import Example, Instance
from captioning.judges import judge_caption
from captioning.judges.picture.audit import _measured, auc, caught_at_few_false_flags, kendall_tau_c
from captioning.judges.picture.claims import claims_of
from captioning.judges.picture.judge import PictureJudge, joined
from captioning.judges.picture.trials import Trials
from captioning.models.looking import eyes as real_eyes
from captioning.runs.slices import Filter
from captioning.server import checks
from captioning.server.examples import bundled_examples
from captioning.server.registry import Registry
from tests.commands import answer, run_command, upload
from tests.conftest import predictions_file
from tests.made_up_eyes import LEFT, RIGHT, MadeUpEyes

SCENES = {
    "0.png": {"dog": ("black", LEFT), "sofa": ("red", RIGHT)},
    "1.png": {"sofa": ("blue", RIGHT), "cat": ("white", LEFT, RIGHT)},
    "2.png": {"person": ("", LEFT)},
}


@pytest.fixture
def photos(tmp_path):
    (folder := tmp_path / "photos").mkdir()
    for number, name in enumerate(SCENES):
        Image.new("RGB", (32, 32), (number, 9, 9)).save(folder / name)
    return folder


@pytest.fixture
def eyes(monkeypatch):
    made_up = MadeUpEyes(SCENES)
    monkeypatch.setenv("CAPTION_LENS_LOOK", "1")
    monkeypatch.setattr(real_eyes, "_eyes_on", lambda device: made_up)
    return made_up


def wrong_words(caption, verdict):
    return " ".join(caption.split()[position] for position in verdict.wrong_words)


@pytest.mark.parametrize(
    ("caption", "claims"),
    [
        ("Two brown dogs lie by a pizza box.", ["thing dog", "color dog brown", "count dog 2", "thing pizza box"]),
        ("A black woman and two men", ["thing person", "thing person"]),
        ("A bus is parked on the left side of the image.", ["thing bus", "side bus left"]),
        ("On the right, there is a lamp and a bed.", ["thing lamp", "side lamp right", "thing bed"]),
        ("A cat to the left of the car, on the right side of the road", ["thing cat", "thing car", "thing road"]),
        ("A bench for visitors after a train ride, but no people", ["thing bench"]),
    ],
)
def test_a_captions_claims(caption, claims):
    found = claims_of(parse(caption.split()))
    assert [f"{claim.kind} {claim.noun} {claim.value}".strip() for claim in found] == claims


@pytest.mark.parametrize(
    ("name", "caption", "wrong", "mistake"),
    [
        ("0.png", "a black dog on the left and a red sofa", "", ""),
        ("0.png", "a dog sleeps under a mirror", "mirror", "hallucination"),
        ("0.png", "a green mirror on the left", "mirror", "hallucination"),
        ("0.png", "a dog on a green sofa", "green", "wrong color"),
        ("0.png", "a dog is on the right", "right", "wrong place"),
        ("1.png", "two cats", "", ""),
        ("2.png", "a grandmother", "", ""),
    ],
)
def test_each_kind_of_claim_is_checked_at_its_word(photos, eyes, name, caption, wrong, mistake):
    verdict = captioning.judge(photos / name, caption)
    assert (wrong_words(caption, verdict), verdict.mistake) == (wrong, mistake)
    assert verdict.source == "picture" and 0 <= verdict.support <= 1
    assert all("sure" in reason for reason in verdict.wrong_words.values())


def test_a_found_thing_has_its_box_and_an_action_stays_unchecked(photos, eyes):
    verdict = captioning.judge(photos / "0.png", "a dog sleeps")
    assert (verdict.label, verdict.marks, verdict.sightings) == (
        "no mistake found",
        (None, True, None),
        ((1, 0, LEFT),),
    )
    assert captioning.judge(photos / "0.png", "a black dog").label == "right"
    assert captioning.judge(photos / "0.png", "un chien noir sur un canapé").outcome == "not judged"


def test_labels_and_references_outrank_the_picture_where_they_speak(photos, eyes):
    example = Example("", (photos / "0.png",), ("a mirror",), instances=(Instance("couch", RIGHT),))
    words = "a dog and a mirror and a guitar".split()
    verdict = joined(judge_caption(words, example), PictureJudge(eyes)(words, example), words, is_pair=False)
    by_word = {words[n]: (verdict.marks[n], verdict.sources[n]) for n in (1, 4, 7)}
    assert by_word == {"dog": (False, "labels"), "mirror": (True, "references"), "guitar": (False, "picture")}
    assert verdict.chair.hallucinated == ("dog",) and not verdict.sightings


@pytest.mark.parametrize(
    ("caption", "outcome", "wrong"),
    [
        ("a cat has been added", "right", ""),
        ("the dog is missing", "right", ""),
        ("the dog was replaced by a cat", "right", ""),
        ("the sofa turned blue", "right", ""),
        ("the sofa turned green", "wrong", "green"),
        ("a dog has been added", "wrong", "dog"),
        ("the cat moved", "wrong", "cat"),
        ("a sofa has been added", "wrong", "has been added"),
        ("the sofa moved", "not judged", ""),
        ("there is no change", "not judged", ""),
    ],
)
def test_a_change_is_looked_for_in_both_pictures(photos, eyes, caption, outcome, wrong):
    verdict = captioning.judge((photos / "0.png", photos / "1.png"), caption)
    assert (verdict.outcome, wrong_words(caption, verdict), verdict.support) == (outcome, wrong, None)


def test_a_reason_says_what_is_not_so_or_what_could_not_be_told(photos, eyes):
    assert captioning.judge(photos / "1.png", "three cats").reason.endswith("sure that there are not 3 cats.")
    assert captioning.judge(photos / "1.png", "sunglasses").reason.endswith("there are no sunglasses in the picture.")
    pair = photos / "0.png", photos / "1.png"
    assert "can only check that a thing came" in captioning.judge(pair, "the sofa moved").reason


def test_the_command_marks_each_word_and_refuses_a_bad_file_first(photos, eyes):
    lines = run_command("judge", photos / "0.png", "A dog and a teddy bear.").stdout.splitlines()
    assert lines[0].startswith("Wrong (hallucination)") and lines[2].startswith("  ✗ teddy bear.")
    assert json.loads(run_command("judge", photos / "0.png", "a cow", "--json").stdout)["wrong_words"].keys() == {"1"}
    eyes.looked_at.clear()
    assert "gone.png: no such file" in run_command("judge", photos / "gone.png", "a dog").stderr and not eyes.looked_at


# ── Runs ──────────────────────────────────────────────────────────────────────────────────────────────────────────────

SAID = {"0.png": "a dog on a sofa", "1.png": "a cat and a horse", "2.png": "a man"}


def analyzed(photos, name="said", said=SAID, **options):
    file = predictions_file(photos.parent / f"{name}.json", said).path
    return captioning.analyze(photos, predictions=file, out=photos.parent / "a.run", progress=False, **options)


def test_bare_photos_are_judged_and_ranked_by_doubt(photos, eyes):
    run = analyzed(photos)
    table = run.to_pandas()
    assert list(table["verdict"]) == ["right", "wrong", "right"] and set(table["source"]) == {"picture"}
    doubts = [table["doubt"][n] for n in run.slices.ranked(Filter())]
    assert doubts == sorted(doubts, reverse=True) and run.slices.summary(Filter())["hallucinated"] == {"horse": 1}


@pytest.mark.parametrize(("look", "looked_at"), [(None, {"1.png", "2.png"}), (True, set(SCENES)), (False, set())])
def test_it_looks_where_there_are_no_references_unless_told_otherwise(photos, eyes, look, looked_at):
    (photos / "captions.csv").write_text("image,caption\n0.png,A dog.\n1.png,\n2.png,\n")
    analyzed(photos, look=look)
    assert set(eyes.looked_at) == looked_at


def test_a_killed_run_goes_on_and_no_picture_is_looked_at_again(photos, eyes):
    eyes.fails_at = "2.png"
    with pytest.raises(KeyboardInterrupt):
        analyzed(photos)
    assert "has yet to look at the pictures of 1 caption" in captioning.open_run(photos.parent / "a.run").notices()[0]
    eyes.fails_at, eyes.looked_at = None, []
    assert not analyzed(photos).notices() and set(eyes.looked_at) == {"2.png"}
    eyes.looked_at = []
    assert analyzed(photos, judge_again=True).explanation("1.png").verdict.mistake == "hallucination"
    assert not eyes.looked_at


def test_captions_that_were_not_judged_alike_are_not_compared(photos, eyes):
    (photos / "captions.csv").write_text("image,caption\n0.png,A dog.\n1.png,A cat.\n2.png,A man.\n")
    analyzed(photos, look=True, said=SAID | {"1.png": "a cat and a guitar"})
    with pytest.warns(UserWarning, match="has yet to look"):
        run = analyzed(photos, "second", said=SAID | {"1.png": "a cat and a guitar."}, look=False)
    assert run.slices.summary(Filter("second", "said"))["comparison"]["right"].n == 0


def test_the_looks_of_an_earlier_judge_stay_until_the_user_asks(photos, eyes, monkeypatch):
    analyzed(photos)
    monkeypatch.setattr(PictureJudge, "fingerprint", "picture-999")
    eyes.looked_at = []
    with pytest.warns(UserWarning, match="by an earlier judge"):
        analyzed(photos)
    assert not eyes.looked_at
    assert not analyzed(photos, judge_again=True).notices() and set(eyes.looked_at) == set(SCENES)


def test_a_model_of_the_judges_own_family_is_named(photos, eyes):
    with pytest.warns(UserWarning, match="SmolVLM-256M is of that family"):
        analyzed(photos, "SmolVLM-256M")


def test_offline_the_run_is_made_all_the_same(photos, monkeypatch):
    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setenv("CAPTION_LENS_LOOK", "1")
    monkeypatch.setattr(real_eyes, "_eyes_on", real_eyes.PretrainedEyes)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: None)
    with warnings.catch_warnings(record=True) as notices:
        warnings.simplefilter("always")
        run = analyzed(photos)
        with pytest.raises(InputError, match="could not be downloaded"):
            analyzed(photos, look=True)
    assert "1.6 GB" in str(notices[0].message) and "cannot look" in str(notices[1].message)
    assert set(run.to_pandas()["verdict"]) == {"not judged"}


# ── The page's requests ───────────────────────────────────────────────────────────────────────────────────────────────


def check(registry, subject, caption, visitor="", name="mine"):
    request = {"action": "check", "subject": subject, "captions": [{"name": name, "words": caption.split()}]}
    reply = answer(registry, request, visitor)
    return reply.get("error") or reply["verdicts"][name]


def test_a_public_host_rations_its_looks_and_repeats_none(photos, eyes, monkeypatch):
    monkeypatch.setattr(checks, "MOST_FOR_A_VISITOR", 2)
    monkeypatch.setattr(checks, "MOST_IN_ALL", 3)
    registry, subject = Registry(public=True), {"uploads": [upload(photos / "0.png")]}
    labels = [check(registry, subject, caption, "one")["label"] for caption in ("a dog", "a cow", "a dog", "a cow")]
    assert labels == ["right", "wrong", "right", "wrong"]
    assert "in one hour" in check(registry, subject, "a sofa", "one")
    assert check(registry, subject, "a sofa", "two")["label"] == "right"
    assert "in one hour" in check(registry, subject, "a pig", "three")


def test_the_examples_checks_need_no_model():
    registry = Registry()
    for key, credited in bundled_examples().items():
        if not credited.example.truth:
            explained = answer(registry, {"action": "explain", "subject": {"example": key}})
            found = check(registry, {"example": key}, explained["records"][0]["caption"])
            assert found["wasLookedAt"], "Run python -m scripts.store_example_answers"


# ── The audit ─────────────────────────────────────────────────────────────────────────────────────────────────────────


def test_the_statistics_against_counting_by_hand():
    table = np.array([[0.9, 1], [0.5, 1], [0.5, 0], [0.1, 0]])
    assert auc(table) == 3.5 / 4 and caught_at_few_false_flags(table) == 0.5
    # Of the fifteen pairs, nine are in order, one is not, and five tie. There are three levels.
    rated = np.array([[1, 1], [2, 1], [4, 2], [3, 3], [4, 3], [5, 3]], float)
    assert kendall_tau_c(rated) == pytest.approx(2 * (9 - 1) / (36 * 2 / 3))


@pytest.mark.public_data("judging", "coco", "coco-more", "coco-outlines")
def test_no_audited_photo_was_calibrated_on(data):
    fitted, audited = (Trials(data / "judging", for_calibration=each) for each in (True, False))
    photos = [{row["image"].name for rows in each.rows.values() for row in rows} for each in (fitted, audited)]
    assert photos[0].isdisjoint(photos[1]) and len(photos[0]) > 250
    assert (len(audited.rows["flickr8k-expert"]), len(audited.rows["repope"])) == (5664, 356)


def test_the_audit_fails_blind_eyes_and_passes_sharp_ones(photos, eyes):
    rows = [
        {
            "image": f"photos/{name}",
            "question": f"Is there a {noun} in the image?",
            "answer": "yes" if noun in things else "no",
        }
        for name, things in SCENES.items()
        for noun in ("dog", "sofa", "cat")
    ]
    (photos.parent / "repope.jsonl").write_text("\n".join(map(json.dumps, rows)))

    def audited():
        (figure,) = json.loads(run_command("audit-judge", photos.parent, "--json").stdout)["figures"]
        return figure["value"]

    assert audited() == 100
    eyes.scenes = {name: {} for name in SCENES}
    assert audited() == 100  # its answers were recorded, so that a stopped audit goes on
    for file in Path(captioning.core.storage.cache_folder(), "looks-v1").glob("*/*"):
        file.unlink()
    assert audited() == 50


@pytest.mark.parametrize(("encoding", "line_end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\n\n")])
def test_the_audits_files_read_however_they_were_saved_and_a_bad_entry_is_named(tmp_path, encoding, line_end):
    row = {"image": "café.jpg", "question": "Is there a cat in the image?", "answer": "yes"}

    def trials_of(*rows):
        (tmp_path / "repope.jsonl").write_bytes(line_end.join(map(json.dumps, rows)).encode(encoding))
        return [(each.photo.name, each.claim.noun) for each in Trials(tmp_path, for_calibration=False).questions()]

    assert trials_of(row) == [("café.jpg", "cat")] and len(trials_of(row, row)) == 2
    with pytest.raises(InputError, match=r"repope\.jsonl, entry 2: .* image, question, answer"):
        trials_of(row, {"image": "a.jpg"})


def test_an_audit_gives_no_interval_where_resampling_cannot_tell_one():
    def measured(*hits):
        (measure,) = _measured("caught", [(photo, [hit]) for photo, hit in enumerate(hits)])
        return measure.value, measure.low, measure.high

    assert measured(1, 0, 0, 1) == (50, None, None)
    assert measured(*[0] * 20) == (0, None, None)
    assert measured(*[0, 1] * 50) == pytest.approx((50, 40.2, 59.8), abs=1.5)  # ± 1.96 √(¼ / 100)
    assert not list(_measured("AUC", [(photo, [0.5, True]) for photo in range(9)], auc))
