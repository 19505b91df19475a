"""A model from transformers on the page: its words as they come, and its maps side by side."""

import re

import pytest
from playwright.sync_api import expect

from benchmarks.launching import serving
from tests import tiny_vlms
from tests.page.driving import PHOTOS, Network, button, caption, pixels, press, send, settle, visit, words


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    folder = tiny_vlms.save(tiny_vlms.llava, tmp_path_factory.mktemp("llava", numbered=False))
    with serving(
        "--model",
        folder,
        "--model",
        "tests.endless_model:EndlessModel",
        "--model",
        "tests.mapless_model:Mapless",
        "--max-tokens",
        "64",
    ) as app:
        yield app.address


def test_words_appear_as_they_come_and_stopping_keeps_the_last_answer(page):
    visit(page, "tab=photo")
    before = caption(page).inner_text()
    page.get_by_role("combobox", name="Model", exact=True).select_option("endless")
    expect(page.get_by_role("status", name="The words so far")).to_have_text("A long story …")
    press(page, "Stop")
    expect(page.get_by_role("alert")).to_contain_text("Stopped.")
    assert caption(page).inner_text() == before
    expect(button(page, "Try again")).to_be_visible()


def test_how_it_works_follows_our_model_and_leaves_the_slow_one_alone(page, theme_model):
    (photo,) = PHOTOS[1].example.pictures
    visit(page, "tab=photo&model=llava")
    press(page, re.compile("Follow this photo through our model"))
    expect(page.get_by_text("llava does not show its steps, so WWT + RL is followed instead.")).to_be_visible()
    network = Network(page)
    page.get_by_label("Your own photo").set_input_files(photo)
    expect(caption(page)).to_have_text(theme_model.explain(photo).caption)
    assert "explain" not in network.sent

    page.get_by_role("tab", name="What and where").click()
    expect(caption(page)).to_have_accessible_name("Caption by llava")
    expect(button(page, photo.name)).to_have_attribute("aria-pressed", "true")
    press(page, "+ Compare a model")
    expect(caption(page, 1)).to_have_accessible_name("Caption by WWT + RL")


def test_the_methods_stand_side_by_side_and_follow_the_word(page):
    visit(page, "tab=photo&model=llava")
    send(page, "Type a caption", "A dog and a cat")
    expect(words(page)).to_have_count(5)
    methods = page.get_by_role("region", name="The maps side by side")
    methods.get_by_role("checkbox", name="Add occlusion").check()
    send(methods, "Attention's layers", "1-2")
    settle(page)
    expect(methods.get_by_role("group")).to_contain_text(["Derived from the model"] * 6)

    attention = methods.get_by_role("group", name="Attention, layers 1-2")
    words(page).nth(1).click()
    expect(attention.get_by_role("img", name="dog")).to_be_visible()
    of_the_dog = pixels(attention.get_by_role("img"))
    words(page).nth(4).click()
    assert pixels(attention.get_by_role("img", name="cat")) != of_the_dog

    press(attention, "Show above")
    page.reload()
    expect(button(page.get_by_role("group", name="Attention, layers 1-2"), "Shown above")).to_be_visible()


def test_a_pair_has_each_methods_map_on_both_pictures(page):
    visit(page, "model=llava")
    expect(page.get_by_role("group", name="Gradient × attention").get_by_role("img")).to_have_count(2)


def test_a_model_without_a_map_gets_one_on_request_and_with_it_the_brush(page):
    visit(page, "tab=photo&model=mapless")
    expect(button(page, "Hide cells")).to_have_count(0)
    press(page, "Make a map by covering pixels")
    expect(page.get_by_role("list", name="Legend")).to_contain_text("pixel-occlusion")
    expect(button(page, "Hide cells")).to_be_visible()
    press(page, "Stop covering pixels")
    expect(button(page, "Make a map by covering pixels")).to_be_visible()
