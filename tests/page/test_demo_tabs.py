"""The two demo tabs. What they show is held against the library's own answers."""

import io
import re
import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from captioning import Perturbation, load, load_image
from captioning.core.english.phrases import thing_positions
from tests.page.driving import (
    PAIRS,
    PHOTOS,
    button,
    caption,
    choose,
    download,
    open_export,
    picture,
    pixels,
    place_of,
    press,
    requests_from_now,
    send,
    settle,
    transfer_of,
    visit,
    what_if,
    words,
)

PAIR = PAIRS[0].example.pictures
(PHOTO,) = PHOTOS[0].example.pictures


def test_every_map_of_a_pair_is_one_click_away_and_costs_no_request(page, change_model):
    explanation = change_model.explain(*PAIR)
    visit(page)
    expect(caption(page)).to_have_text(explanation.caption)
    expect(picture(page)).to_have_accessible_name(
        re.compile(f"{(explanation.changed[0] > 0.5).sum()} of 196 cells above")
    )

    requests, drawings = requests_from_now(page), {pixels(picture(page))}
    for name in ("Heat", "Cells", "Unchanged", "RAF noise", "Difference"):
        press(page, name)
        drawings.add(pixels(picture(page)))
    press(page, "Changed")
    row, column = np.unravel_index(explanation.changed[0].argmax(), (14, 14))
    page.mouse.move(*place_of(picture(page), row, column))
    assert float(picture(page).inner_text()) == pytest.approx(explanation.changed[0].max(), abs=0.011)
    words(page).nth(1).hover()
    expect(page.get_by_role("group", name=f"Why “{explanation.words[1]}”?")).to_be_visible()
    press(page, "More")
    page.get_by_role("slider", name="Opacity").fill("0.2")
    expect(picture(page).locator("canvas")).to_have_css("opacity", "0.2")
    assert len(drawings) == 6 and not requests


def test_the_matches_are_the_models_own(page, change_model):
    explanation = change_model.explain(*PAIR)
    matches = explanation.matches.reshape(2, 196, 2) @ [14, 1]
    stayed = explanation.changed.reshape(2, 196) <= 0.5
    mutual = [n for n, other in enumerate(matches[0]) if matches[1, other] == n and stayed[0, n] and stayed[1, other]]
    visit(page)
    press(page, "Matches")
    expect(picture(page)).to_have_accessible_name(re.compile(f" {len(mutual)} cells found each other"))
    page.mouse.move(*place_of(picture(page), 9, 3))
    after = picture(page, "After picture")
    mark = after.locator(".cursor").bounding_box()
    centre = (mark["x"] + mark["width"] / 2, mark["y"] + mark["height"] / 2)
    assert centre == pytest.approx(place_of(after, *explanation.matches[0, 9, 3]), abs=1)


def test_rafs_noise(page, change_model):
    noisy = change_model.explain(*PAIR, perturb=Perturbation(0.2, 0.3, seed=0))
    visit(page, "map=perturbed")
    press(page, "Stronger")
    expect(caption(page).locator("..")).to_contain_text(f"With this noise: {noisy.caption}")
    expect(page.get_by_text(re.compile(r"\d+ of 32 draws change what the caption says"))).to_be_visible()
    expect(picture(page).locator(".drawn")).to_have_count(int(noisy.drawn[0].sum()))
    press(page, "Difference")
    assert b"perturbed minus original" in download(page, "SVG")


def test_one_click_compares_as_in_figure_5(page):
    visit(page)
    press(page, "+ Compare a model")
    for n, name in enumerate(("mvam-raf", "mvam")):
        expect(caption(page, n)).to_have_text(load(name).explain(*PAIR).caption)
    expect(page.get_by_role("img", name="changed map of M-VAM:")).to_have_count(2)
    press(page, "Stop comparing M-VAM + RAF")
    expect(page.get_by_role("toolbar")).to_have_accessible_name("Caption by M-VAM")


def test_the_printed_mvam_is_compared_with_ours(page):
    visit(page, "example=color&model=mvam-printed")
    expect(caption(page)).to_have_accessible_name("Caption by M-VAM as printed")
    press(page, "+ Compare a model")
    expect(caption(page, 1)).to_have_accessible_name("Caption by M-VAM + RAF")
    bypassed = page.get_by_text("also reaches the caption around this map")
    expect(bypassed).to_have_count(1)
    expect(bypassed).to_contain_text("In M-VAM as printed")


def test_following_the_other_model_keeps_a_comparison(page):
    visit(page, "example=color&model=mvam-printed")
    press(page, "+ Compare a model")
    expect(caption(page, 1)).to_be_visible()
    page.get_by_role("tab", name="How it works").click()
    press(page, "Follow our model instead")
    page.get_by_role("tab", name="What changed?").click()
    expect(caption(page)).to_have_accessible_name("Caption by M-VAM + RAF")
    expect(caption(page, 1)).to_have_accessible_name("Caption by M-VAM as printed")


def test_the_printed_wwt_is_compared_with_ours(page):
    visit(page, "tab=photo&example=cat")
    press(page, "+ Compare a model")
    press(page, "+ Another")
    expect(caption(page, 2)).to_have_accessible_name("Caption by WWT as printed")
    visit(page, "tab=photo&example=cat&model=wwt-printed")
    press(page, "+ Compare a model")
    expect(caption(page, 1)).to_have_accessible_name("Caption by WWT + RL")


def test_a_comparison_says_what_differs_and_offers_only_models_that_fit(page):
    comparison = page.get_by_role("status", name="Comparison")
    visit(page, "example=video")
    press(page, "+ Compare a model")
    expect(caption(page, 1)).not_to_have_accessible_name(re.compile("M-VAM"))  # our others are for rendered scenes

    visit(page, "model=mvam&model=mine")  # a copy of the same checkpoint
    expect(comparison).to_have_text("M-VAM and mine agree, word for word. So do their changed maps.")
    visit(page, "model=mvam&model=counting")
    expect(comparison).to_have_text("M-VAM and counting differ from the first word on.")
    send(page, "Type a caption", "0 painted nothing hidden")  # only M-VAM takes it
    expect(comparison).to_have_text("Where M-VAM says “nothing”, counting says “0”.")


def test_two_files_keep_their_order_unless_their_names_give_another(page, change_model, tmp_path):
    before, after = PAIRS[3].example.pictures  # a thing is added, so the order shows in the caption
    visit(page)
    for names in ({"afternoon.jpg": before, "evening.jpg": after}, {"x_after.jpg": after, "x_before.jpg": before}):
        files = [shutil.copy(source, tmp_path / name) for name, source in names.items()]
        page.get_by_label("Your own pictures").set_input_files(files)
        settle(page)
        expect(caption(page)).to_have_text(change_model.explain(before, after).caption)
    page.get_by_role("button", name="Test the map").scroll_into_view_if_needed()
    expect(button(page, "New scene")).to_be_in_viewport(ratio=0.99)  # their tiles did not push it out


def test_swapping_and_a_new_scene(page, change_model):
    visit(page)
    press(page, "Swap the pictures")
    expect(caption(page)).to_have_text(change_model.explain(*PAIR[::-1]).caption)
    press(page, "New scene")
    expect(page.get_by_role("group", name="Examples").get_by_role("button", pressed=True)).to_have_count(0)
    said = caption(page).inner_text()
    page.goto(page.url)
    expect(caption(page)).to_have_text(said)


def test_what_ifs_on_a_pair(page, change_model):
    visit(page)
    press(page, "Empty the map")
    expect(caption(page)).to_have_text(change_model.explain(*PAIR, changed=np.zeros((2, 14, 14))).caption)
    press(page, "True map")
    expect(what_if(page)).to_have_text("What if: The true map was put in.")
    send(page, "Type a caption", "the zebra has appeared")
    expect(page.get_by_text("unknown word: zebra")).to_be_visible()
    expect(page.get_by_text("The model disagrees most at")).to_be_visible()
    press(page, "Reset")
    expect(caption(page)).to_have_text(change_model.explain(*PAIR).caption)
    press(page, re.compile("Test the map"))
    expect(page.get_by_role("region", name="Test of the map")).to_contain_text("without the ten top cells")


def test_a_photos_overview_and_its_words(page, theme_model):
    explanation = theme_model.explain(PHOTO)
    visit(page, "tab=photo")
    expect(caption(page)).to_have_text(explanation.caption)
    requests, photo = requests_from_now(page), picture(page, "The photo")
    colour = "node => getComputedStyle(node).backgroundColor"
    label = photo.locator(".noun").first
    noun = words(page).filter(has_text=re.compile(f"^{label.inner_text().split()[-1]}$")).first
    assert label.inner_text().split()[-1] in [explanation.words[n] for n in thing_positions(explanation.words)]
    assert label.evaluate(colour) == noun.locator(".said").evaluate(colour)

    words(page).nth(1).hover()
    expect(photo).to_have_accessible_name(re.compile(f"looked for “{explanation.words[1]}”"))
    concept = explanation.concept_names[explanation.concepts[1].argmax()]
    expect(page.get_by_role("group", name="Concept in mind")).to_contain_text(concept)
    press(page, "Play the words")
    expect(words(page).nth(2)).to_have_attribute("aria-pressed", "true")
    press(page, "Pause")
    press(page, "Overview")

    row, column = np.unravel_index(explanation.spatial[1].argmax(), (14, 14))
    page.mouse.click(*place_of(photo, row, column))
    expect(page.get_by_role("status").filter(has_text="Words that used this cell")).to_contain_text(
        explanation.words[1]
    )
    assert not requests


def test_switching_a_concept_off_and_hiding_a_cell(page, theme_model):
    explanation = theme_model.explain(PHOTO)
    strongest = explanation.concept_names[explanation.detected.argmax()]
    visit(page, "tab=photo")
    press(page.get_by_role("group", name="Detected concepts"), re.compile(f"^{strongest} \\d"))
    expect(caption(page)).to_have_text(theme_model.explain(PHOTO, concepts={strongest: 0}).caption)
    press(page, "Hide cells")
    picture(page, "The photo").click()
    expect(what_if(page)).to_contain_text("1 of 196 cells were hidden")


def test_an_upright_photo_keeps_its_shape_and_its_figure_its_width(page, tmp_path):
    load_image(PHOTO).resize((300, 420)).save(tmp_path / "tall.tiff")
    visit(page, "tab=photo")
    page.get_by_label("Replace the photo").set_input_files(tmp_path / "tall.tiff")
    settle(page)
    shown, drawn = (picture(page, "The photo").locator(part).bounding_box() for part in ("img", "canvas"))
    assert shown == drawn and shown["width"] / shown["height"] == pytest.approx(300 / 420, abs=0.01)
    open_export(page)
    choose(page, "Width", "one")
    assert Image.open(io.BytesIO(download(page, "PNG"))).width == 990  # 3.3 inches


def test_paste_and_the_camera(page, theme_model):
    (other,) = PHOTOS[1].example.pictures
    visit(page, "tab=photo")
    paste = "clipboardData => document.dispatchEvent(new ClipboardEvent('paste', { clipboardData }))"
    page.evaluate(paste, transfer_of(page, other))
    expect(caption(page)).to_have_text(theme_model.explain(other).caption)
    pasted = picture(page, "The photo").locator("img").get_attribute("src")
    press(page, "Camera")
    button(page, "Take the photo").click()
    expect(picture(page, "The photo").locator("img")).not_to_have_attribute("src", pasted)


def test_a_users_model_on_its_own_grid(page, tmp_path):
    photo = Image.new("RGB", (450, 210), "gray")
    photo.paste("blue", (350, 30, 400, 60))  # row 1, column 7 of 7×9
    photo.save(tmp_path / "patch.png")
    visit(page, "tab=photo&model=toy")
    page.get_by_label("Your own photo").set_input_files(tmp_path / "patch.png")
    expect(caption(page)).to_have_text("a blue patch")
    expect(page.get_by_role("textbox", name="Another concept")).to_have_count(0)
    press(page, "Hide cells")
    page.mouse.click(*place_of(picture(page, "The photo"), 1, 7, (7, 9)))
    settle(page)
    area, hidden = picture(page, "The photo").bounding_box(), page.locator(".mark.hidden").first.bounding_box()
    expected = (area["width"] * 7 / 9, area["height"] / 7)
    assert (hidden["x"] - area["x"], hidden["height"]) == pytest.approx(expected, abs=1)
    assert b"1 of 63 cells were hidden" in download(page, "SVG")


def test_a_model_that_accepts_both_gets_both_kinds_of_brush(page):
    visit(page, "model=counting")
    press(page, "Paint the map")
    picture(page).click()
    expect(caption(page)).to_have_text("1 painted 0 hidden")
    press(page, "Hide cells")
    picture(page, "After picture").click()
    expect(caption(page)).to_have_text("1 painted 1 hidden")
    expect(picture(page, "After picture").locator(".hidden")).to_have_count(1)


def test_the_page_says_how_far_a_download_is(page):
    def still_downloading(route):
        action = route.request.url.rpartition("/")[2]
        if action == "readiness":
            backbones = [{"name": "siglip", "downloaded": 81_000_000, "size": 810_000_000}]
            return route.fulfill(json={"isWarmingUp": True, "backbones": backbones, "jobs": {}, "words": {}})
        return route.fulfill(json=route.fetch().json() | {"isWarmingUp": True, "isCached": True})

    page.route("**/lens_api/*", still_downloading)
    page.goto("/")
    expect(page.get_by_role("progressbar", name="siglip: 81 of 810 MB")).to_be_visible()
    expect(page.get_by_text("stored answer")).to_be_visible()
    page.unroute_all(behavior="wait")
    settle(page)
    expect(page.get_by_text("stored answer")).to_have_count(0)


def test_an_error_at_warm_up_is_shown_and_ends_the_polling(page):
    polls = []

    def failed(route):
        if route.request.url.rpartition("/")[2] != "readiness":
            return route.continue_()
        polls.append(route)
        return route.fulfill(json=route.fetch().json() | {"isWarmingUp": False, "problem": "The disk is full."})

    visit(page)  # so that nothing is slow any more
    page.route("**/lens_api/*", failed)
    page.clock.install()
    visit(page, "tab=how&chapter=about")
    expect(page.get_by_role("alert")).to_have_text("The disk is full.")
    page.clock.run_for(10_000)
    press(page, "About")
    assert len(polls) == 1
