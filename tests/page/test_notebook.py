"""An explanation in a notebook uses the page's own modules, and needs no server."""

import re
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from matplotlib.transforms import Bbox
from playwright.sync_api import expect

from captioning import Explanation, load
from captioning.core.case import Case
from captioning.core.example import Example, Instance
from captioning.core.pictures import Picture
from captioning.figures.viewer import standalone_page, stored_view
from captioning.runs.judging import assessed
from tests.page.driving import PHOTOS, picture, requests_from_now, words

(PHOTO,) = PHOTOS[0].example.pictures


def viewer_of(page, explanation):
    page.set_content(explanation._repr_html_())
    return page.frame_locator("iframe")


def test_it_needs_no_server_and_names_its_edits(page, theme_model):
    requests = requests_from_now(page)
    viewer = viewer_of(page, theme_model.explain(PHOTO, prefix="a small"))
    words(viewer).nth(1).hover()
    expect(viewer.get_by_role("group", name="Why “small”?")).to_be_visible()
    expect(viewer.get_by_text("What if: The start “a small” was forced.")).to_be_visible()
    page.wait_for_function(
        "[...document.querySelectorAll('iframe')].every(f => f.offsetHeight === f.contentDocument.body.offsetHeight)"
    )
    assert not requests


def test_it_marks_hidden_cells(page):
    hidden = np.zeros((7, 9), bool)
    hidden[1, 7] = True
    explanation = load("examples.toy_model:model").explain(PHOTO, hidden=hidden)
    photo = picture(viewer_of(page, explanation), "The photo")
    area, mark = photo.bounding_box(), photo.locator(".hidden").bounding_box()
    expected = (area["width"] * 7 / 9, area["height"] / 7)
    assert (mark["x"] - area["x"], mark["y"] - area["y"]) == pytest.approx(expected, abs=1)


def photo_with_maps(caption, **fields):
    """Each word looks at a cell of its own."""
    said = tuple(caption.split())
    spatial = np.eye(100, dtype=np.float32)[: len(said)].reshape(-1, 10, 10)
    return Explanation("mine", said, spatial=spatial, pictures=(Picture.of(PHOTO),), **fields)


def test_a_word_has_its_own_true_boxes_only(page):
    things = [("dog", 0.1), ("dog", 0.3), ("horse", 0.5), ("zebra", 0.7)]
    truth = Example("a", (PHOTO,), instances=tuple(Instance(name, (x, x, x + 0.1, x + 0.1)) for name, x in things))
    viewer = viewer_of(page, assessed(photo_with_maps("a dog and a horse", example=truth), truth))
    photo = picture(viewer, "The photo")
    expect(photo.locator(".truth")).to_have_count(3)
    assert [tile.locator(".truth").count() for tile in viewer.locator(".tile").all()] == [0, 2, 0, 0, 1]
    words(viewer).nth(4).hover()
    expect(photo.locator(".truth")).to_have_text(["horse"])


def test_a_long_caption_leaves_the_controls_free_and_its_labels_apart(page):
    things = "man dog horse bench kite ball tree fence bus lamp chair table boat cow".split()
    viewer = viewer_of(page, photo_with_maps(" ".join(f"There is also a {thing} nearby." for thing in things)))
    expect(viewer.locator(".tile b")).to_have_text(things)
    expect(viewer.locator(".word.noun")).to_have_count(12)
    expect(viewer.get_by_text("Of 14 nouns, the 12 with the sharpest maps have a colour.")).to_be_visible()
    photo = picture(viewer, "The photo")
    assert photo.bounding_box()["height"] > 250 and photo.locator(".label").count() > 6
    assert_apart([photo, viewer.locator(".caption"), viewer.locator(".tiles"), viewer.locator(".view-tools")])
    assert_apart(photo.locator(".label").all())
    photo.evaluate("photo => photo.style.width = '130px'")  # as one of a pair is, on a phone
    assert_apart(photo.locator(".label").all())


def assert_apart(parts):
    boxes = [Bbox.from_bounds(*part.bounding_box().values()).padded(-1) for part in parts]
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))


def test_each_notice_stands_with_the_model_that_gave_it(page):
    warned = photo_with_maps("a dog", notices=("The picture is blank.",))
    case = Case.of(warned.pictures, [replace(warned, model="calm", notices=()), warned])
    page.set_content(standalone_page([stored_view(case, 100)]))
    expect(page.get_by_role("region", name="Answer of mine")).to_contain_text("The picture is blank.")
    expect(page.get_by_text("The picture is blank.")).to_have_count(1)


def test_a_region_is_ringed_where_it_lies_and_a_said_concept_shows_its_lost_pull(page):
    spatial = np.zeros((4, 4, 8), np.float32)
    spatial[:, 1, 6] = 1
    explanation = Explanation(
        "mine",
        ("a", "hot", "dog", "outside"),
        spatial=spatial,
        concept_names=("hot dog", "plate"),
        concepts=np.tile([0.7, 0.3], (4, 1)),
        detected=np.array([0.9, 1.0]),  # the plate starts with less pull, and is never said
        pull=np.array([[0.9, 0.4]] * 3 + [[0.02, 0.4]]),
        pictures=(Picture.of(PHOTO),),
    )
    viewer = viewer_of(page, explanation)
    photo = picture(viewer, "The photo")
    expect(photo).to_have_text("hot dog")
    ring = photo.locator(".outline").evaluate(
        "path => { const b = path.getBBox(); return [b.x, b.y, b.width, b.height] }"
    )
    assert (ring[0] + ring[2] / 2, ring[1] + ring[3] / 2) == pytest.approx((6.5 / 8, 1.5 / 4), abs=0.005)
    assert ring[2:] == pytest.approx([1 / 8, 1 / 4], rel=0.15)

    concepts = viewer.get_by_role("group", name="Concept in mind")
    words(viewer).nth(1).hover()
    expect(concepts).to_contain_text("hot dog 70%pull 90%")
    words(viewer).nth(3).hover()
    expect(concepts).to_contain_text("hot dog 70%said: pull 2%")
    expect(concepts).to_contain_text("plate 30%pull 40%")
    expect(concepts).to_contain_text("Pull lost by being said: hot dog 90% → 2%.")


def test_a_name_of_several_words_is_one_choice_and_a_likelier_rival_is_explained(page):
    explanation = Explanation(
        "mine",
        ("a", "fire", "hydrant"),
        probabilities=np.array([0.9, 0.3, 1]),
        rivals=((("the", 0.1),), (("post", 0.6),), ()),
        concept_names=("fire hydrant",),
        concepts=np.ones((3, 1)),
        pictures=(Picture.of(PHOTO),),
    )
    viewer = viewer_of(page, explanation)
    words(viewer).nth(2).hover()
    why = viewer.get_by_role("group", name="Why “fire hydrant”?")
    expect(why).to_contain_text("fire hydrant 30%post 60%The search weighs whole captions")


def pair_with_two_rings(caption, words_of_first):
    """One ring is at the top left of before, and one at the bottom right of after. The words after `and` tell that."""
    changed = np.zeros((2, 8, 8), np.float32)
    changed[0, 2, 1] = changed[1, 6, 6] = 1
    blobs = np.zeros((len(caption.split()), 2, 8, 8), bool)
    blobs[:words_of_first, 0, 2, 1] = blobs[words_of_first:, 1, 6, 6] = True
    return Explanation("mine", tuple(caption.split()), changed=changed, blobs=blobs, pictures=(Picture.of(PHOTO),) * 2)


def test_each_of_several_changes_bears_its_name_and_a_word_singles_out_its_own(page):
    viewer = viewer_of(page, pair_with_two_rings("the cat is now gone and a cup was added", 6))
    before, after = picture(viewer, "Before"), picture(viewer, "After")
    expect(before).to_have_text("cat")
    expect(after).to_have_text("cup")
    expect(after).to_have_accessible_name(re.compile("It read “cup” at the lower right"))

    words(viewer).nth(4).hover()
    expect(viewer.get_by_text("Only the cells that “the cat is now gone” was read from.")).to_be_visible()
    expect(before.locator(".outline")).to_have_count(1)
    expect(after.locator(".outline")).to_have_count(0)
    expect(after).to_have_text("")


def test_a_ring_that_the_caption_passes_over_has_no_name(page):
    viewer = viewer_of(page, pair_with_two_rings("the cat is gone", 4))
    expect(picture(viewer, "Before")).to_have_text("cat")
    expect(picture(viewer, "After").locator(".outline")).to_have_count(1)
    expect(picture(viewer, "After")).to_have_text("")
