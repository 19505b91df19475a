"""What a visitor chose or brought outlasts a reload, in every tab of the app. A link carries what is not private."""

import os
import re
import shutil
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from playwright.sync_api import expect

from tests.page.driving import (
    PAIRS,
    PHOTOS,
    button,
    caption,
    choose,
    drop,
    open_export,
    picture,
    press,
    send,
    settle,
    visit,
    what_if,
)

OTHER_PAIR = PAIRS[1].example.pictures
(OTHER_PHOTO,) = PHOTOS[1].example.pictures
CLIPBOARD = ["clipboard-read", "clipboard-write"]
BLOCK_STORAGE = """for (const name of ["sessionStorage", "localStorage"]) {
    Object.defineProperty(window, name, { get() { throw new DOMException("Access is denied.", "SecurityError"); } });
}"""


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()
    settle(page)


def reload(page):
    page.reload()
    settle(page)


def bring(page, label, files):
    page.get_by_label(label).set_input_files(files)
    settle(page)


def expect_pressed(page, *names):
    for name in names:
        expect(button(page, name)).to_have_attribute("aria-pressed", "true")


def test_a_reload_on_one_tab_keeps_the_work_in_all(page):
    visit(page)
    bring(page, "Your own pictures", OTHER_PAIR)
    press(page, "Empty the map")
    press(page, "Heat")
    page.get_by_role("textbox", name="Type a caption").fill("half a thought")
    open_export(page)
    choose(page, "Width", "one")
    open_tab(page, "What and where")
    bring(page, "Your own photo", OTHER_PHOTO)
    send(page, "Type a caption", "a zebra")
    settle(page)
    open_tab(page, "Errors")
    press(page, "Only mistakes")
    page.get_by_role("checkbox", name="Tick").first.check()
    press(page, "Playground")
    choose(page, "Change", "add")
    press(page, "Run your own files")
    bring(page, "Choose files", OTHER_PHOTO)
    open_tab(page, "How it works")
    press(page, "Subtract pixels")
    press(page, "About")

    reload(page)
    press(page, "M-VAM")
    expect_pressed(page, "Subtract pixels", OTHER_PAIR[1].name)
    open_tab(page, "Errors")
    expect(page.get_by_role("list", name="What will be run")).to_have_text(OTHER_PHOTO.name)
    press(page, "Playground")
    expect(page.get_by_role("combobox", name="Change")).to_have_value("add")
    press(page, "Ranked cases")
    expect_pressed(page, "Only mistakes")
    expect(page.get_by_role("checkbox", name="Tick").first).to_be_checked()
    open_tab(page, "What and where")
    expect(caption(page)).to_have_text("a zebra")
    expect_pressed(page, OTHER_PHOTO.name)
    open_tab(page, "What changed?")
    expect_pressed(page, "Heat", OTHER_PAIR[1].name)
    expect(what_if(page)).to_contain_text("emptied")
    expect(button(page, "Undo")).to_have_attribute("aria-disabled", "false")
    expect(page.get_by_role("textbox", name="Type a caption")).to_have_value("half a thought")
    open_export(page)
    expect(page.get_by_role("combobox", name="Width")).to_have_value("one")


def test_what_ifs_stay_with_their_pictures_and_a_tile_leads_back_to_ones_own(page, change_model):
    own_tile = OTHER_PAIR[1].name
    visit(page)
    send(page, "Type a caption", "the cube moved")
    settle(page)
    press(page, PAIRS[0].title)  # the one that is chosen already
    expect(caption(page)).to_have_text("the cube moved")
    bring(page, "Your own pictures", OTHER_PAIR)
    expect(what_if(page)).to_have_count(0)
    press(page, "Empty the map")
    open_tab(page, "How it works")
    press(page, PAIRS[0].title)
    open_tab(page, "What changed?")
    expect(caption(page)).to_have_text("the cube moved")

    press(page, own_tile)
    expect(what_if(page)).to_contain_text("emptied")
    page.go_back()
    expect(caption(page)).to_have_text("the cube moved")
    page.go_forward()
    expect(what_if(page)).to_contain_text("emptied")

    page.get_by_role("textbox", name="Type a caption").press("Control+z")  # there it is the typing that is undone
    settle(page)
    expect(what_if(page)).to_contain_text("emptied")
    button(page, "Heat").press("Control+z")
    expect(caption(page)).to_have_text(change_model.explain(*OTHER_PAIR).caption)


def test_noise_and_style_outlast_a_reload_and_travel_in_a_link_that_holds_nothing_else(new_page):
    page = new_page(permissions=CLIPBOARD)
    visit(page, "map=perturbed&__sign=secret")
    press(page, "Cells")
    press(page, "Redraw")
    page.get_by_role("slider", name="Strength, c").fill("0.45")
    page.get_by_role("slider", name="Cells, γ").fill("0")
    reload(page)
    press(page, "Copy link")
    link = page.evaluate("navigator.clipboard.readText()")
    settings = {"map": "perturbed", "style": "cells", "gamma": "0", "c": "0.45", "noise-seed": "1"}
    assert dict(parse_qsl(urlsplit(link).query)) == {"tab": "change", "example": PAIRS[0].example.id, **settings}
    assert "__sign=secret" in page.url  # a reload needs it

    (other := new_page()).goto(link)
    expect_pressed(other, "Cells")
    expect(other.get_by_role("slider", name="Cells, γ")).to_have_value("0")
    expect(other.get_by_role("slider", name="Strength, c")).to_have_value("0.45")
    expect(other.get_by_role("spinbutton", name="Seed")).to_have_value("1")


def test_two_browser_tabs_keep_their_own_work_and_half_a_pair_counts_as_work(page):
    other = page.context.new_page()
    visit(page)
    press(page, "Empty the map")
    visit(other)
    expect(what_if(other)).to_have_count(0)
    drop(picture(other, "After picture"), OTHER_PAIR[1])
    settle(other)
    for window in (other, page):
        reload(window)
    expect(what_if(page)).to_contain_text("emptied")
    expect(other.get_by_role("img", name="Your after picture")).to_be_visible()


def test_an_upload_that_has_expired_gets_a_sentence_and_the_examples_still_work(page, tmp_path):
    visit(page, "tab=photo")
    of_the_example = caption(page).inner_text()
    bring(page, "Your own photo", shutil.copy(OTHER_PHOTO, tmp_path / "fleeting.jpg"))
    send(page, "Type a caption", "a zebra")
    settle(page)
    (upload,) = Path(os.environ["GRADIO_TEMP_DIR"]).rglob("fleeting.jpg")
    upload.unlink()
    reload(page)
    expect(page.get_by_role("alert")).to_have_text(re.compile("^fleeting.jpg: .*deleted.*Upload it again"))
    press(page, PHOTOS[0].title)
    expect(caption(page)).to_have_text(of_the_example)
    bring(page, "Your own photo", tmp_path / "fleeting.jpg")
    expect(caption(page)).to_have_text("a zebra")


def test_a_what_if_that_is_refused_on_its_return_does_not_shut_its_pictures_away(page):
    def refuse_forced_captions(route):
        if route.request.post_data_json.get("whatIf", {}).get("caption"):
            return route.fulfill(status=400, json={"detail": "That caption is too long."})
        return route.continue_()

    visit(page)
    own = caption(page).inner_text()
    send(page, "Type a caption", "the cube moved")
    settle(page)
    page.route("**/lens_api/*", refuse_forced_captions)
    reload(page)
    expect(caption(page)).to_have_text(own)
    page.unroute_all(behavior="wait")
    press(page, "Undo")
    expect(caption(page)).to_have_text("the cube moved")


def test_a_what_if_on_a_case_of_a_run_outlasts_a_reload(page):
    visit(page, "tab=errors")
    page.get_by_role("list", name="Cases").get_by_role("button").first.click()
    settle(page)
    press(page, "Empty the map")
    reload(page)
    expect(what_if(page)).to_contain_text("emptied")


def test_choices_of_models_that_the_app_no_longer_offers_do_not_block_the_page(page):
    def without_the_toy(route):
        if route.request.url.rpartition("/")[2] != "setup":
            return route.continue_()
        setup = route.fetch().json()
        return route.fulfill(json=setup | {"models": [model for model in setup["models"] if model["name"] != "toy"]})

    visit(page, "tab=errors&section=own")
    choose(page, "They are", "For toy")
    page.route("**/lens_api/*", without_the_toy)
    reload(page)
    expect(page.get_by_role("combobox", name="They are")).to_have_value("photos")

    visit(page, "tab=how&chapter=wwt&model=gone")
    open_tab(page, "What and where")
    expect(page.get_by_role("alert")).to_contain_text("There is no model 'gone'")
    press(page, PHOTOS[1].title)
    expect(caption(page)).to_have_accessible_name("Caption by WWT + RL")


def test_with_storage_blocked_the_page_works_and_a_reload_keeps_the_shown_pictures(page, theme_model):
    page.add_init_script(BLOCK_STORAGE)
    visit(page, "tab=photo")
    bring(page, "Your own photo", OTHER_PHOTO)
    press(page, "Heat")
    reload(page)
    expect(caption(page)).to_have_text(theme_model.explain(OTHER_PHOTO).caption)
    expect_pressed(page, "Heat")
