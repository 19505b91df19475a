"""The parts of "mvam-edits": aligning two pictures, telling changes in place, and the pairs that it learns from."""

from collections import Counter
from itertools import chain

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw, ImageOps

from captioning import Explanation, load, load_image
from captioning.core.example import Example
from captioning.core.pictures import Picture
from captioning.core.storage import ASSETS
from captioning.core.tokens import SPECIAL, Vocabulary
from captioning.figures.changes import clauses_of
from captioning.judges import judge_caption
from captioning.models.mvam.alignment import PLACES, aligned
from captioning.models.mvam.edits import KINDS, LINKS, EditNamer, changes_of, geometry_of
from captioning.models.mvam.matching import cell_centres
from captioning.models.mvam.things import Change, blobs_of
from tests.downloads import write_downloads
from train.mvam.pooling_losses import true_changes
from train.pairs.dataset import PhotoPairs
from train.public_data import PublicData

PHOTO = load_image(ASSETS / "examples" / "motorcycle.jpg").resize((448, 448))
CENTRES = cell_centres(torch.device("cpu")).numpy()
IN_COLOUR, COLOURFULNESS = PLACES, -1  # among the channels of an alignment


def alignment_of(before, after):
    return aligned(Picture.of(before), Picture.of(after))


def test_a_pan_of_two_cells_is_found_from_either_side():
    before, after = alignment_of(PHOTO.crop((0, 0, 392, 392)), PHOTO.crop((56, 0, 448, 392)))
    assert before[:, 2].all()
    np.testing.assert_allclose(before[:, :2], CENTRES - (2, 0), atol=0.05)
    np.testing.assert_allclose(after[:, :2], CENTRES + np.array((2, 0)), atol=0.05)


def test_a_quarter_turn_is_found_and_is_no_difference():
    before, _ = alignment_of(PHOTO, PHOTO.transpose(Image.Transpose.ROTATE_90))
    np.testing.assert_allclose(before[:, :2], CENTRES[:, ::-1] * (1, -1), atol=0.1)
    assert before[:, IN_COLOUR].max() < 0.1


def test_a_spot_of_half_a_cell_stands_out_under_another_exposure():
    spotted = PHOTO.point(lambda value: 0.7 * value)
    ImageDraw.Draw(spotted).rectangle((104, 328, 120, 344), "lime")
    rows = alignment_of(PHOTO, spotted)
    assert divmod(rows[1, :, IN_COLOUR].argmax(), 14) == (10, 3)
    np.testing.assert_array_equal(alignment_of(spotted, PHOTO), rows[::-1])


def test_a_loss_of_colour_is_told_and_plain_pictures_give_numbers():
    before, after = alignment_of(PHOTO, ImageOps.grayscale(PHOTO).convert("RGB"))
    assert before[0, COLOURFULNESS] == -after[0, COLOURFULNESS] > 1
    rows = alignment_of(Image.new("RGB", (40, 9), "black"), Image.new("RGB", (3, 3), "white"))
    assert np.isfinite(rows).all() and not rows[..., 2].any()


# ── From the map to changes ───────────────────────────────────────────────────────────────────────────────────────────


def kinds_found(before, after, link, pan=0):
    """Of a blob in each picture. `link` is what the network takes them for, and `pan` the camera's move in cells."""
    changed = np.zeros((2, 14, 14), np.float32)
    changed[0][before] = changed[1][after] = 1
    changed = changed.reshape(2, -1)
    blobs = np.array([blobs_of(picture, 0.25) for picture in changed])
    expected = torch.from_numpy(np.stack([CENTRES + np.array((pan, 0)), CENTRES - (pan, 0)])).float()
    geometry = geometry_of(expected[None], 1 - torch.from_numpy(changed)[None], torch.from_numpy(blobs)[None])
    links = np.tile(0.94 * np.eye(len(LINKS))[LINKS.index(link)] + 0.01, (4, 4, 1))
    return [change.kind for change in changes_of(changed, blobs, links, torch.stack(geometry, -1)[0].numpy())]


HERE, THERE = np.s_[4:7, 2:5], np.s_[4:7, 7:10]


def test_a_move_needs_a_step_that_the_camera_does_not_explain():
    assert kinds_found(HERE, THERE, "move") == kinds_found(HERE, HERE, "move", pan=5) == ["move"]
    assert kinds_found(HERE, THERE, "move", pan=5) == kinds_found(HERE, HERE, "move") == ["color"]


def test_two_blobs_in_one_place_are_one_change_unless_one_is_a_shred():
    assert kinds_found(HERE, THERE, "unrelated") == ["add", "drop"]
    assert kinds_found(HERE, HERE, "altered") == ["altered"]
    assert kinds_found(np.s_[5:6, 3:4], HERE, "altered") == ["add"]


NAMES = Vocabulary([*SPECIAL, "bed", "sofa", "person"])
NOISE = Picture.of(np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype=np.uint8))


def told(kind, first, second):
    """The kinds and the names, where SigLIP sees the phrase number `first` before and `second` after."""
    phrases = torch.eye(4)
    tensors = {"words": torch.arange(3, 6), "vectors": phrases[:3], "priors": torch.zeros(3), "unreadable": phrases[3:]}
    namer = EditNamer(tensors, NAMES, torch.device("cpu"))
    namer.views = lambda *_: phrases[[first, second]]
    named = namer.name([NOISE, NOISE], torch.ones(2, 196), [Change(kind, np.ones((2, 196), bool))], False)
    names = [NAMES.words[row.argmax()] for row in named.names if row.max().exp() > 0.9]
    return [change.kind for change in named.changes], names, named.is_unreadable


def test_the_names_of_its_ends_decide_what_a_change_is():
    assert told("altered", 0, 1) == (["replace"], ["bed", "sofa"], False)
    assert told("replace", 0, 0) == (["altered"], ["bed"], False)
    assert told("move", 0, 1) == (["add", "drop"], ["sofa", "bed"], False)
    assert told("altered", 0, 2) == (["add"], ["person"], False)
    assert told("altered", 3, 3) == (["altered"], [], True)


def test_each_end_of_a_replacement_bears_its_own_name():
    words = tuple("the bed was replaced by a sofa".split())
    blobs, changed = np.zeros((len(words), 2, 14, 14), bool), np.ones((2, 14, 14))
    blobs[:, :, 3, 3] = True
    (clause,) = clauses_of(Explanation("", words, changed=changed, blobs=blobs))
    assert clause.names == ("bed", "sofa")


def test_the_shipped_model_tells_which_way_a_picture_faded():
    model, photo = load("mvam-photo"), load_image(ASSETS / "examples" / "giraffe.jpg")
    gray = photo.convert("L")
    assert model.explain(photo, gray).caption == "the whole picture turned gray"
    assert model.explain(gray, photo).caption == "the whole picture turned colorful"


def test_the_shipped_model_names_nothing_on_a_page_of_text():
    before = Image.new("RGB", (640, 480), "white")
    for line in range(20):
        ImageDraw.Draw(before).text((20, 20 + 22 * line), f"{line}. The budget is put off.", 0, font_size=18)
    after = before.copy()
    after.paste("navy", (430, 150, 600, 260))
    explanation = load("mvam-photo").explain(before, after)
    assert explanation.caption.startswith("something")
    assert "names nothing" in explanation.notices[0]


# ── The judge ─────────────────────────────────────────────────────────────────────────────────────────────────────────


@pytest.mark.parametrize(
    ("caption", "label", "is_type_right", "is_named"),
    [
        ("the bed was replaced by a sofa", "altered", True, True),
        ("the sofa was replaced by a bed", "altered", True, True),
        ("the bed turned white", "altered", True, True),
        ("the bed looks different", "altered", True, True),
        ("the bed looks different", "color", True, True),
        ("the bed moved to the left", "altered", False, True),
        ("the bed looks different", "move", False, True),
        ("the bed was replaced by a sofa", "color", False, True),
        ("the lamp looks different", "none", False, False),
        ("the second picture looks different", "altered", None, False),
    ],
)
def test_the_judge_knows_the_changes_in_place(caption, label, is_type_right, is_named):
    verdict = judge_caption(caption.split(), Example("0", ("a", "b"), change=label, thing="bed"))
    assert (verdict.type_right, verdict.named) == (is_type_right, is_named)


# ── Its pairs ─────────────────────────────────────────────────────────────────────────────────────────────────────────


def test_its_pairs_have_every_kind_and_a_box_for_each_end(tmp_path):
    write_downloads(tmp_path)
    public = PublicData(tmp_path)
    pairs = PhotoPairs([*chain(*public.photos.values())], public.entities, torch.device("cpu"))
    examples = pairs.redrawn_examples(24)
    changes = [true_changes(example, KINDS) for example in examples]
    assert None not in changes
    assert Counter(change.kind for of_a_pair in changes for change in of_a_pair).keys() == set(KINDS)
    for example in examples[::5]:
        assert judge_caption(example.captions[0].split(), example).outcome != "wrong", example.captions[0]

    (held_out,) = pairs.blended_examples("val", 1)
    assert held_out.change == "altered" and not {*held_out.pictures} & {*chain(*(each.pictures for each in examples))}
