"""An explanation in a notebook uses the page's own modules, and needs no server."""

import re
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

from captioning import Explanation, load
from captioning.core.pictures import Picture
from captioning.datasets.example import Example, Instance
from tests.page.driving import PHOTOS, picture, requests_from_now, words

(PHOTO,) = PHOTOS[0].example.pictures


def viewer_of(page, seen):
    page.set_content(seen._repr_html_())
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


def test_it_marks_hidden_cells_and_names_true_boxes(page):
    hidden = np.zeros((7, 9), bool)
    hidden[1, 7] = True
    seen = load("examples.toy_model:model").explain(PHOTO, hidden=hidden)
    truth = Example("a", (PHOTO,), instances=(Instance("zebra", (0.5, 0.5, 0.9, 0.9)),))
    photo = picture(viewer_of(page, replace(seen, example=truth)), "The photo")
    area, mark = photo.bounding_box(), photo.locator(".hidden").bounding_box()
    expected = (area["width"] * 7 / 9, area["height"] / 7)
    assert (mark["x"] - area["x"], mark["y"] - area["y"]) == pytest.approx(expected, abs=1)
    expect(photo).to_contain_text("zebra")


def test_a_region_is_ringed_where_it_lies_and_a_said_concept_shows_its_lost_pull(page):
    spatial = np.zeros((4, 4, 8), np.float32)
    spatial[:, 1, 6] = 1
    seen = Explanation(
        "mine",
        ("a", "hot", "dog", "outside"),
        spatial=spatial,
        concept_names=("hot dog", "plate"),
        concepts=np.tile([0.7, 0.3], (4, 1)),
        detected=np.array([0.9, 0.4]),
        pull=np.array([[0.9, 0.4]] * 3 + [[0.02, 0.4]]),
        pictures=(Picture.of(PHOTO),),
    )
    viewer = viewer_of(page, seen)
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
    expect(concepts).to_contain_text("Pull lost by being said: hot dog 90% → 2%.")


def test_a_name_of_several_words_is_one_choice_and_a_likelier_rival_is_explained(page):
    seen = Explanation(
        "mine",
        ("a", "fire", "hydrant"),
        probabilities=np.array([0.9, 0.3, 1]),
        rivals=((("the", 0.1),), (("post", 0.6),), ()),
        concept_names=("fire hydrant",),
        concepts=np.ones((3, 1)),
        pictures=(Picture.of(PHOTO),),
    )
    viewer = viewer_of(page, seen)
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
