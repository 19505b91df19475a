"""Nothing that a visitor did in a demo tab is lost or misreported, even when replies are slow or fail."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from captioning import load
from captioning.core.limits import MAX_CAPTION_WORDS
from tests.page.driving import (
    PAIRS,
    PHOTOS,
    button,
    caption,
    choose,
    download,
    drop,
    open_export,
    picture,
    place_of,
    press,
    rivals,
    send,
    settle,
    visit,
    what_if,
    words,
)

PAIR, OTHER_PAIR = (each.example.pictures for each in PAIRS[:2])
(PHOTO,) = PHOTOS[0].example.pictures


def test_a_rival_name_gets_its_own_article(page):
    visit(page)
    press(page, "Real photos")
    send(page, "Type a caption", "an apple has been added")
    settle(page)
    words(page).nth(1).click()
    rivals(page).first.click()
    expect(what_if(page)).to_contain_text("The start “a person” was forced.")


def test_a_click_pins_a_word_on_the_way_to_its_rival(page, change_model):
    explanation = change_model.explain(*PAIR)
    visit(page)
    words(page).nth(1).click()
    for word in words(page).all()[2:]:
        word.hover()
    rivals(page).first.click()
    expect(what_if(page)).to_contain_text(
        f"The start “{explanation.words[0]} {explanation.rivals[1][0].word}” was forced."
    )
    expect(page.get_by_text(f"By itself, M-VAM + RAF says “{explanation.caption}”.")).to_be_visible()


def test_what_ifs_and_their_history_outlive_a_change_of_model_or_beam_and_a_reload(page):
    visit(page)
    press(page, "Empty the map")
    send(page, "Type a caption", "the cube moved")
    choose(page, "Model", "mvam")
    press(page, "More")
    send_beam = page.get_by_role("spinbutton", name="Beam")
    send_beam.fill("3")
    send_beam.press("Enter")
    settle(page)
    page.reload()
    expect(what_if(page)).to_have_text("What if: The changed map was emptied. The whole caption was forced.")
    press(page, "Undo")
    expect(caption(page)).to_have_text(load("mvam").explain(*PAIR, beam=3, changed=np.zeros((2, 14, 14))).caption)


@pytest.mark.parametrize("slow", ["upload", "explain"])
def test_an_upload_survives_a_change_of_model_and_a_click_on_a_rival(page, network, slow):
    visit(page)
    network.hold(slow)
    page.get_by_label("Your own pictures").set_input_files(OTHER_PAIR)
    network.wait_until_held()
    rivals(page).first.dispatch_event("click")
    page.get_by_role("combobox", name="Model").select_option("mvam")
    network.release()
    settle(page)
    expect(caption(page)).to_have_text(load("mvam").explain(*OTHER_PAIR).caption)
    expect(caption(page)).to_have_accessible_name("Caption by M-VAM")
    expect(what_if(page)).to_have_count(0)


def test_the_last_example_clicked_is_the_one_shown(page, network, change_model):
    visit(page)
    network.hold("explain")
    for count, example in enumerate((PAIRS[2], PAIRS[1]), 1):
        button(page, example.title).click()
        network.wait_until_held(count)
    network.release()
    settle(page)
    expect(caption(page)).to_have_text(change_model.explain(*OTHER_PAIR).caption)
    page.go_back()
    page.go_back()
    expect(caption(page)).to_have_text(change_model.explain(*PAIR).caption)


def test_an_undo_that_fails_changes_nothing(page, network):
    visit(page)
    press(page, "Empty the map")
    send(page, "Type a caption", "the cube moved")
    settle(page)
    network.fail("explain")
    press(page, "Undo")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    expect(caption(page)).to_have_text("the cube moved")
    expect(what_if(page)).to_contain_text("The whole caption was forced.")
    assert b"forced" in download(page, "SVG")
    network.fail()
    press(page, "Try again")
    expect(what_if(page)).to_have_text("What if: The changed map was emptied.")


def test_three_quick_downloads_are_all_saved(page, network):
    visit(page)
    saved = []
    page.on("download", lambda file: saved.append(file.suggested_filename))
    open_export(page)
    network.hold("figure")
    for name in ("PNG", "SVG", "PDF"):
        button(page, name).click()
    network.wait_until_held(3)
    with page.expect_download(lambda _: len(saved) == 3):
        network.release()
    assert sorted(saved) == [f"caption-lens-figure.{ending}" for ending in ("pdf", "png", "svg")]


def test_each_dropped_picture_lands_where_it_was_dropped(page, change_model, tmp_path):
    (tmp_path / "notes.jpg").write_text("notes")
    visit(page)
    drop(picture(page, "After picture"), OTHER_PAIR[1])
    expect(page.get_by_role("img", name="Your after picture")).to_be_visible()
    before = page.get_by_label("Choose a file for the before picture")
    before.set_input_files(tmp_path / "notes.jpg")
    expect(page.get_by_role("alert")).to_contain_text("notes.jpg: not a picture")
    before.set_input_files(OTHER_PAIR[0])
    expect(caption(page)).to_have_text(change_model.explain(*OTHER_PAIR).caption)

    for files, message in (([tmp_path / "notes.jpg"], "not a picture"), ([*PAIR, PHOTO], "got 3 files")):
        drop(picture(page), *files)
        expect(page.get_by_role("alert")).to_contain_text(message)
        expect(caption(page)).to_have_text(change_model.explain(*OTHER_PAIR).caption)
    drop(picture(page, "After picture"), OTHER_PAIR[0])
    expect(caption(page)).to_have_text(change_model.explain(OTHER_PAIR[0], OTHER_PAIR[0]).caption)


def test_a_refused_concept_does_not_stick_or_cost_another_edit(page, network, theme_model):
    explanation = theme_model.explain(PHOTO)
    name = explanation.concept_names[explanation.detected.argmax()]
    visit(page, "tab=photo")
    network.hold("explain")
    for _ in range(2):
        send(page, "Another concept", "quickly")
    button(page.get_by_role("group", name="Detected concepts"), re.compile(f"^{name} \\d")).click()
    network.release()
    settle(page)
    expect(page.get_by_role("alert")).to_contain_text("'quickly' is not one of this model's concepts")
    expect(what_if(page)).to_have_text(f"What if: The concept “{name}” was set to 0.")
    send(page, "Another concept", name.title())
    expect(what_if(page)).to_have_text(f"What if: The concept “{name}” was set to 1.")


def test_a_what_ifs_error_stands_beside_its_cause(phone):
    visit(phone)
    send(phone, "Type a caption", "a " * (MAX_CAPTION_WORDS + 1))
    expect(phone.get_by_role("group", name="What if…").get_by_role("alert")).to_be_in_viewport(ratio=1)


def test_the_brush(page):
    visit(page, "map=difference")
    press(page, "Paint the map")
    expect(button(page, "Changed")).to_have_attribute("aria-pressed", "true")
    page.mouse.click(*place_of(picture(page), 0, 5), button="right")
    page.mouse.move(*place_of(picture(page), 3, 1))
    page.mouse.down()
    page.mouse.move(*place_of(picture(page), 3, 12))  # in one leap
    page.mouse.up()
    expect(what_if(page)).to_have_text("What if: The map was edited by hand in 12 cells.")
    press(page, "RAF noise")
    press(page, "Difference")
    expect(picture(page).locator(".painted")).to_have_count(12)


def test_on_a_phone_a_tap_shows_a_value_and_only_a_brush_stops_scrolling(phone):
    visit(phone)
    picture(phone).tap()
    expect(picture(phone)).to_have_text(re.compile(r"^\d\.\d\d$"))
    expect(picture(phone)).to_have_css("touch-action", "auto")
    words(phone).nth(1).tap()
    expect(rivals(phone).first).to_be_in_viewport()
    press(phone, "Unpin the word")

    press(phone, "Paint the map")
    expect(picture(phone)).to_be_in_viewport(ratio=0.99)
    expect(picture(phone)).to_have_css("touch-action", "pinch-zoom")
    picture(phone).tap()
    expect(what_if(phone)).to_contain_text("1 cell")
    press(phone, "Done")
    expect(picture(phone)).to_have_css("touch-action", "auto")
