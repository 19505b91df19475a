"""The public interface, on the shipped checkpoints."""

import dataclasses
import io
import json
from concurrent.futures import ThreadPoolExecutor

import huggingface_hub
import numpy as np
import pytest
import torch
from matplotlib.figure import Figure
from PIL import Image

import captioning
from captioning import ChangeCaptioner, InputError, Perturbation, ThemeCaptioner, load_image
from captioning.core.captioner import Captioner
from captioning.core.pictures import Picture
from captioning.core.protocol import Query
from captioning.core.storage import ASSETS
from captioning.data.generated import HELD_OUT_LOOK, scene_examples
from captioning.data.layouts import open_dataset
from captioning.data.scenes.claims import kind_of
from captioning.models.backbones import backbone as backbones
from captioning.models.backbones import features
from captioning.models.choice import suited_to
from captioning.models.wwt.ensemble import Ensemble
from tests.frozen import FROZEN, PAIR
from tests.pasting import pasted

EXAMPLES = ASSETS / "examples"


def test_a_change_record(change_model, pair):
    explanation = change_model.explain(*pair)
    assert kind_of(explanation.words) == "color" and explanation.caption == " ".join(explanation.words)
    assert explanation.changed.shape == (2, 14, 14) and explanation.matches.shape == (2, 14, 14, 2)
    assert explanation.changed + explanation.unchanged == pytest.approx(1)
    assert explanation.attention.sum(1) == pytest.approx(1, abs=1e-5)
    assert explanation.notices == () and len(explanation.probabilities) == len(explanation.rivals) == len(
        explanation.words
    )
    assert json.loads(json.dumps(explanation.to_dict()))["caption"] == explanation.caption
    with pytest.raises(dataclasses.FrozenInstanceError):
        explanation.words = ()
    with pytest.raises(ValueError, match="read-only"):
        explanation.changed[0] = 0


@pytest.mark.parametrize("name", ["mvam", "mvam-raf", "mvam-photo"])
def test_one_picture_twice_and_an_empty_map_are_no_change(name, pair, cat):
    model, picture = ChangeCaptioner.load(name), cat if name == "mvam-photo" else pair[0]
    assert kind_of(model.explain(picture, picture).words) == "none"
    assert kind_of(model.explain(*pair, changed=np.zeros((2, 14, 14))).words) == "none"


def test_swapping_turns_an_add_into_a_drop(change_model):
    before, after = EXAMPLES / "add-before.jpg", EXAMPLES / "add-after.jpg"
    assert [
        kind_of(explanation.words) for explanation in change_model.explain_many([(before, after), (after, before)])
    ] == [
        "add",
        "drop",
    ]


def test_maps_cover_a_wide_picture_with_row_0_on_top(cat):
    """A dark blot near the right end of the top edge, which a centre crop would cut off."""
    before = load_image(cat).resize((700, 280))
    after = before.copy()
    after.paste(load_image(EXAMPLES / "astronaut.jpg").resize((110, 70)), (570, 10))
    explanation = ChangeCaptioner.load("mvam-photo").explain(before, after)
    row, column = np.unravel_index(explanation.changed[1].argmax(), (14, 14))
    assert row <= 3 and column >= 11
    assert explanation.matches[0, 8, 5].tolist() == [8, 5]


def test_a_perturbation_is_seeded_and_recorded(change_model, pair):
    plain = change_model.explain(*pair)
    first, again, other = (change_model.explain(*pair, perturb=Perturbation(0.3, 0.2, seed)) for seed in (1, 1, 2))
    assert (first.changed == again.changed).all() and (first.changed != other.changed).any()
    assert (first.changed == plain.changed)[~first.drawn].all() and (first.changed != plain.changed).any()
    assert (change_model.explain(*pair).changed == plain.changed).all()


def test_other_sizes_work_and_another_aspect_gets_a_notice(change_model, pair):
    after = load_image(pair[1])
    assert change_model.explain(pair[0], after.resize((960, 640))).notices == ()
    assert "differ in aspect (480×320 and 320×320)" in " ".join(
        change_model.explain(pair[0], after.resize((320, 320))).notices
    )


def test_a_photo_record(theme_model, cat):
    explanation = theme_model.explain(cat)
    n = explanation.words.index("cat")
    assert explanation.concept_names[explanation.concepts[n].argmax()] == "cat" and explanation.notices == ()
    assert explanation.spatial.shape == (len(explanation.words), 14, 14) and explanation.detected.shape == (
        len(explanation.concept_names),
    )
    assert explanation.spatial.sum((1, 2)) == pytest.approx(1, abs=1e-4) and explanation.concepts.sum(
        1
    ) == pytest.approx(1, abs=1e-4)


def test_a_beams_maps_are_those_of_its_caption_forced(theme_model, cat):
    found = theme_model.explain(cat, beam=5)
    forced = theme_model.explain(cat, caption=found.caption.upper() + ".")
    assert forced.words == found.words
    assert forced.spatial == pytest.approx(found.spatial) and forced.probabilities == pytest.approx(found.probabilities)


def test_photo_what_ifs(theme_model, cat):
    without = theme_model.explain(cat, concepts={"Cats": 0.0})
    assert "cat" not in without.words and without.detected[without.concept_names.index("cat")] == 0
    hidden = np.zeros((14, 14), bool)
    hidden[:9] = True
    assert theme_model.explain(cat, hidden=hidden).spatial[:, :9].max() == 0
    started = theme_model.explain(cat, prefix="two zorbs")
    assert started.words[:2] == ("two", "zorbs") and len(started.words) > 2
    assert "unknown word: zorbs" in started.notices[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"beam": 0}, "beam is a whole number from 1 to 10"),
        ({"beam": 11}, "beam is a whole number from 1 to 10"),
        ({"caption": "cat " * 601}, "600 words"),
        ({"caption": "?"}, "no words"),
        ({"caption": "a", "prefix": "a"}, "not both"),
        ({"concepts": {"dgo": 0}}, "Did you mean: .*dog"),
        ({"concepts": {"dog": float("nan")}}, "from 0 to 1"),
        ({"hidden": np.ones((14, 14))}, "Every cell is hidden"),
        ({"hidden": np.ones(196)}, r"shape \(14, 14\)"),
    ],
)
def test_bad_arguments_get_a_message(theme_model, cat, arguments, message):
    with pytest.raises(InputError, match=message):
        theme_model.explain(cat, **arguments)


def test_many_and_threads_give_the_records_of_one(theme_model):
    photos = [EXAMPLES / f"{name}.jpg" for name in ("cat", "astronaut", "coffee")]
    alone = [theme_model.explain(photo) for photo in photos]
    with ThreadPoolExecutor(3) as pool:
        for together in (theme_model.explain_many(iter(photos)), pool.map(theme_model.explain, photos)):
            for one, other in zip(alone, together, strict=True):
                assert one.words == other.words and one.spatial == pytest.approx(other.spatial, abs=1e-4)


def test_features_are_remembered_by_content_and_bounded(monkeypatch, tmp_path):
    passes, run = [], backbones.Backbone.__call__
    monkeypatch.setattr(
        backbones.Backbone, "__call__", lambda self, pictures: passes.append(len(pictures)) or run(self, pictures)
    )
    monkeypatch.setattr(features, "REMEMBERED_PICTURES", 2)
    encode = features.Encoder("random", torch.device("cpu"))
    for color in ("red", "red", "green", "blue", "red"):
        Image.new("RGB", (9, 9), color).save(tmp_path / "same-name.png")
        encode([Picture.of(tmp_path / "same-name.png")])
    assert passes == [1, 1, 1, 1]


def test_float32_and_bfloat16_features_agree(change_model, pair):
    pictures = [load_image(path) for path in pair]
    full, half = (
        backbones.Backbone("resnet50-hypercolumns", torch.device("cpu"), kind)(pictures)
        for kind in (torch.float32, torch.bfloat16)
    )
    assert torch.cosine_similarity(full, half, dim=-1).mean() > 0.995


def test_a_missing_backbone_says_what_to_do(monkeypatch):
    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    with pytest.raises(InputError, match=r"could not be downloaded.*hf download facebook/dinov2-base"):
        backbones.Backbone("dinov2-base", torch.device("cpu"))


def test_the_model_is_chosen(pair, cat):
    unusual = next(example.pictures for example in scene_examples(HELD_OUT_LOOK, 1, workers=1))
    inputs = [list(map(Picture.of, pictures)) for pictures in (pair, (cat, cat), unusual)]
    chosen = [suited_to(pictures, ChangeCaptioner.load)[0] for pictures in inputs]
    assert chosen == ["mvam-raf", "mvam-photo", "mvam-raf"]
    assert "unlike the pictures" in ChangeCaptioner.load(chosen[-1]).explain(*unusual).notices[0]


def test_a_cup_on_a_drawn_table_goes_to_the_photo_model():
    table = Image.new("RGB", (448, 448), (205, 195, 180))
    table.paste((70, 68, 62), (0, 150, 448, 448))
    pictures = [Picture.of(pasted(table, 90, cup=corner)) for corner in ((80, 220), (280, 230))]
    assert suited_to(pictures, ChangeCaptioner.load) == ("mvam-photo",)


@pytest.mark.parametrize("case", ["247", "258", "275"])
@pytest.mark.public_data("real-pairs")
def test_household_things_on_a_bare_table_go_to_the_photo_model(data, case):
    (example,) = (example for example in open_dataset(data / "real-pairs").examples if example.id == case)
    assert suited_to(list(map(Picture.of, example.pictures)), ChangeCaptioner.load) == ("mvam-photo",)


def test_odd_input_is_warned_of_and_an_ordinary_pair_is_not(theme_model, cat):
    figure, chart = Figure(), io.BytesIO()
    figure.subplots().bar(["a", "b", "c"], [3, 1, 2])
    figure.savefig(chart)
    for_photos = ChangeCaptioner.load("mvam-photo")
    for picture in (Image.new("RGB", (300, 200), "white"), Image.open(chart)):
        assert "unlike the pictures" in theme_model.explain(picture).notices[0]
    # A blank picture is no news to it: it trains on nearly plain grounds too.
    assert "names nothing" in for_photos.explain(Image.open(chart), Image.open(chart)).notices[0]
    assert "same place" in for_photos.explain(cat, EXAMPLES / "coffee.jpg").notices[-1]
    assert for_photos.explain(EXAMPLES / "motorcycle.jpg", EXAMPLES / "motorcycle-right.jpg").notices == ()


def test_a_second_shot_is_ignored_and_a_far_one_warned_of():
    model, photo = ChangeCaptioner.load("mvam-photo"), load_image(EXAMPLES / "motorcycle.jpg")
    near = photo.rotate(3).crop((38, 17, 621, 410)).point(lambda v: v * 0.85)
    explanation = model.explain(photo, near)
    assert kind_of(explanation.words) == "none" and explanation.notices == ()
    assert "viewpoint or the light" in model.explain(photo, photo.rotate(90)).notices[0]


def test_the_wrong_kind_of_checkpoint():
    with pytest.raises(InputError, match="does not caption single photos"):
        ThemeCaptioner.load("mvam")


@pytest.mark.public_data("clevr-change")
def test_the_real_clevr_change_sample(change_model, data):
    folder = data / "clevr-change"
    for other, name, kind, floor in (("sc", "semantic", "color", 45), ("nsc", "nonsemantic", "none", 43)):
        pairs = [
            (folder / f"images/CLEVR_default_{n:06d}.png", folder / f"{other}_images/CLEVR_{name}_{n:06d}.png")
            for n in range(50)
        ]
        assert sum(kind_of(explanation.words) == kind for explanation in change_model.explain_many(pairs)) >= floor


def test_load_returns_our_two_captioners_which_take_pictures_by_position_or_by_name():
    changes, photos = captioning.load(FROZEN / "mvam-scenes"), captioning.load(FROZEN / "wwt-tied")
    assert type(changes) is captioning.ChangeCaptioner and type(photos) is captioning.ThemeCaptioner
    before, after = PAIR
    ways = [changes.explain(PAIR), changes.explain(before, after=after), changes.explain(after=after, before=before)]
    assert all(np.array_equal(each.changed, changes.explain(before, after).changed) for each in ways)
    assert np.array_equal(photos.explain(photo=before, beam=1).spatial, photos.explain(before, beam=1).spatial)


def test_an_ensemble_keeps_each_beam_its_members_warnings_and_what_they_were_trained_on(theme_model, cat):
    together = Captioner(Ensemble([theme_model, theme_model]))
    blank = Picture.of(np.zeros((64, 64, 3)))
    photo = Picture.of(cat.with_name("beach.jpg"))
    queries = [Query((photo,), beam=1), Query((photo,), beam=5), Query((blank,), beam=1)]
    alone = theme_model.run(queries)
    assert alone[0].words != alone[1].words and alone[2].notices
    assert [(each.words, each.notices) for each in together.run(queries)] == [(e.words, e.notices) for e in alone]
    assert together.info.trained_on == theme_model.info.trained_on
