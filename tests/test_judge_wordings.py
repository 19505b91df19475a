"""Wordings that the judge by references once misread, and how much of a caption a verdict covers."""

import json

import pytest

from captioning import Explanation
from captioning.core.english.phrases import parse
from captioning.judges import judge_caption, judge_for
from captioning.judges.chair import Synonyms, object_mentions, read_synonyms
from captioning.runs.judging import verdict_on
from tests.commands import run_command
from tests.test_judge_pairs import pair
from tests.test_judge_photos import photo
from train.mvam.nouns import NOUNS

KITCHEN = photo("A red train and a pie by the oven.", "A red train on a bench.", labels=["oven", "bench", "train"])


def judged(caption, example):
    return judge_caption(caption.split(), example)


@pytest.mark.parametrize(
    "caption",
    [
        "The oven is warm, suggesting that someone was using it.",
        "An oven. Someone was using it.",
        "A bench, inviting visitors to rest.",
        "A bench for people to sit on.",
        "A bench that is waiting for its owner.",
        "A bench left by its owner.",
        "A bench, where a dog might sleep.",
        "A delicious looking meal in the oven.",
        "A pie is in the oven. The oven is hot.",
        "A red, white, and yellow train.",
        "A white, yellow, and red train.",
    ],
)
def test_what_is_supposed_added_or_said_again_is_no_mistake(caption):
    assert judged(caption, KITCHEN).outcome == "right"


@pytest.mark.parametrize(
    ("caption", "word"),
    [
        ("Someone is using the oven.", "Someone"),
        ("A pie for a boy sits on the bench.", "boy"),
        ("A bench, possibly of wood, and a dog.", "dog."),
        ("A dog could be seen by the bench.", "dog"),
        ("A blue, white, and green train.", "blue,"),
        ("A pie is in the oven. A pie is in the oven.", "pie"),
    ],
)
def test_their_neighbours_still_are(caption, word):
    assert word in [caption.split()[position] for position in judged(caption, KITCHEN).wrong_words]


@pytest.mark.parametrize(
    ("caption", "reference", "outcome"),
    [
        ("Someone added a green vase.", "A green vase has been added.", "right"),
        ("The lamp is missing.", "Someone removed the lamp.", "right"),
        ("Someone removed the chair.", "Someone removed the lamp.", "wrong"),
        ("A woman moved the chair to the left.", "the chair moved to the left", "right"),
        ("The car moved a few feet.", "the car has moved", "right"),
        ("A vase replaced the lamp.", "The lamp was replaced by a vase.", "right"),
        ("A vase took the place of the lamp.", "Someone replaced the lamp with a vase.", "right"),
        ("A lamp replaced the vase.", "The lamp was replaced by a vase.", "wrong"),
        ("The lamp was replaced by a dog.", "The lamp was replaced by a vase.", "wrong"),
        ("there is no change", "the total changed from 4.50 to 12.00", "wrong"),
        ("the little cube is green now", "the small gray cube changed to green", "right"),
        ("the little cube is blue now", "the small gray cube changed to green", "wrong"),
        ("the photograph on the left is missing", "a framed photo has been removed", "right"),
    ],
)
def test_the_changed_thing_is_found_in_any_voice(caption, reference, outcome):
    assert judged(caption, pair(reference)).outcome == outcome


def test_every_noun_of_our_change_model_is_a_thing():
    assert [noun for noun in NOUNS if not parse(f"a {noun} has been added".split()).shown] == []
    assert not parse("a photograph of it".split()).shown


def test_right_is_shown_only_where_every_claim_was_checked():
    whole, partly = judged("a red train", KITCHEN), judged("a red train under a mirror", KITCHEN)
    assert (whole.outcome, whole.label, partly.outcome, partly.label) == ("right", "right", "right", "no mistake found")
    assert partly.reason == "Confirmed: “red”, “train”. Not checked: “under”, “mirror”."
    assert judged("a bench and a dog", KITCHEN).sources == ("", "references", "", "", "labels")


def test_a_cut_off_captions_mistake_is_told_once():
    verdict = verdict_on(Explanation("", ("a", "bench", "and", "a", "dog"), cut_off=True), KITCHEN, judge_for())
    assert verdict.all_reasons.count("No dog") == verdict.all_reasons.count("cut off") == 1


def test_a_caption_that_is_cut_off_says_so():
    long = "The image shows a red train on a bench in the sun. Behind it there is an oven. The bench is made of old"
    by_its_model = verdict_on(Explanation("", ("a", "red", "train"), cut_off=True), KITCHEN, judge_for())
    for verdict in (judged(long, KITCHEN), by_its_model):
        assert verdict.cut_off and verdict.label == "no mistake found" and "cut off" in verdict.reason
    assert not judged(f"{long} wood.", KITCHEN).cut_off


def test_the_authors_count_neither_train_tracks_nor_a_baby_animal():
    synonyms = Synonyms("", {"train": "train", "baby": "person", "cow": "cow"})
    caption = parse("a baby animal on train tracks, a baby cow, a baby and a train".split())
    assert [mention.text for mention in object_mentions(caption, synonyms)] == ["cow", "baby", "train"]


def test_recall_is_the_share_of_a_photos_classes_that_are_named(tmp_path):
    classes = [{"id": n, "name": name} for n, name in enumerate(("dog", "cat", "bed", "book"))]
    images = [{"id": 1, "file_name": "1.jpg", "width": 9, "height": 9}]
    boxes = [{"image_id": 1, "category_id": n, "bbox": [0, 0, 4, 4]} for n in range(4)]
    files = {
        "captions_val.json": {"images": images, "annotations": [{"image_id": 1, "caption": "A room."}]},
        "instances_val.json": {"images": images, "categories": classes, "annotations": boxes},
        "said.json": [{"image_id": 1, "caption": "a dog and a puppy"}],
    }
    for name, content in files.items():
        (tmp_path / name).write_text(json.dumps(content))
    done = run_command(
        "analyze", tmp_path / "captions_val.json", "--predictions", tmp_path / "said.json", "--out", tmp_path / "a.run"
    )
    assert "Object recall, %: 25.0" in done.stdout


@pytest.mark.public_data("judging")
@pytest.mark.parametrize(("model", "published"), [("llava", (32.7, 10.5)), ("instructblip", (3.7, 2.6))])
def test_chair_with_the_authors_synonyms_gives_their_figures_without_bus(data, model, published):
    folder = data / "judging" / "chair"
    synonyms, there = read_synonyms(folder / "synonyms.txt"), json.loads((folder / "objects.json").read_bytes())
    absences = []
    for row in map(json.loads, (folder / f"{model}.jsonl").read_text(encoding="utf-8").splitlines()):
        mentions = [
            each
            for each in object_mentions(parse(row["caption"].split()), synonyms)
            if each.text not in ("bus", "buses")
        ]
        absences.append([each.classes[0] not in there[str(row["image_id"])] for each in mentions])
    of_captions, of_mentions = (
        sum(map(any, absences)) / len(absences),
        sum(map(sum, absences)) / sum(map(len, absences)),
    )
    assert (100 * of_captions, 100 * of_mentions) == pytest.approx(published, abs=0.0501)
