"""The How it works tab follows the visitor's pictures. tests/test_steps.py checks the values themselves."""

import re

from PIL import Image
from playwright.sync_api import expect

from captioning import load
from captioning.core.pictures import Picture
from captioning.models.intermediates import steps_for_pair
from captioning.server.examples import bundled_examples
from tests.page.driving import (
    PAIRS,
    PHOTOS,
    caption,
    picture,
    pixels,
    place_of,
    press,
    requests_from_now,
    send,
    settle,
    visit,
    words,
)


def step(page, title):
    return page.get_by_role("region", name=title)


def test_the_visitors_own_pair_goes_through_m_vam(page, change_model):
    pair = PAIRS[1].example.pictures
    explanation, steps = change_model.explain(*pair), steps_for_pair(change_model, *map(Picture.of, pair))
    visit(page)
    page.get_by_label("Your own pictures").set_input_files(pair)
    settle(page)
    press(page, re.compile("Follow this pair"))
    expect(caption(page)).to_have_text(explanation.caption)

    requests, comparing = requests_from_now(page), step(page, "Compare each cell")
    page.mouse.move(*place_of(picture(comparing), 6, 4))
    most_alike = float(picture(comparing, "After picture").inner_text().removeprefix("most alike: "))
    assert abs(most_alike - steps.similarity[6 * 14 + 4].max()) < 0.02
    rebuilt = picture(step(page, "Move the other picture back"), "Before picture, rebuilt")
    expect(rebuilt.locator("canvas")).to_have_attribute("width", "504")

    maps = step(page, "A cell without a good match")
    matched = pixels(picture(maps))
    expect(maps.get_by_role("status")).to_contain_text(f"marks {(explanation.changed[0] > 0.5).sum()} cells of before")
    press(maps, "Subtract features")
    assert pixels(picture(maps)) != matched
    vector = page.get_by_role("img", name="The vector for the change")
    pooled = vector.evaluate("canvas => canvas.toDataURL()")
    press(page, "Had the map been empty")
    assert vector.evaluate("canvas => canvas.toDataURL()") != pooled and not requests


def test_raf_asks_for_a_reference_and_judges_only_what_that_settles(page, change_model):
    pair = PAIRS[1].example.pictures  # a thing changes colour
    visit(page, "tab=how&chapter=mvam")
    page.get_by_label("Your own pictures").set_input_files(pair)
    settle(page)
    press(page, "RAF")
    expect(page.get_by_text("leaves the model's weights alone")).to_contain_text("RAF made no measurable difference")
    send(page, "What really changed", change_model.explain(*pair).caption)
    expect(page.get_by_text("reward 1000.0")).to_be_visible()  # CIDEr's highest, for the reference itself
    expect(page.get_by_text("No draw ever beat the plain caption")).to_be_visible()
    expect(page.get_by_text("✓ right")).to_be_visible()

    send(page, "What really changed", "one object has a different colour")
    page.reload()
    expect(page.get_by_text("no mistake found")).to_be_visible()
    expect(page.get_by_text(re.compile("✓ right|which is right"))).to_have_count(0)


def test_raf_runs_every_pair_of_the_visitors_beside_a_stand_in_that_learns(page):
    own, rounds = page.get_by_role("region", name="Your pair"), step(page, "Pull the map")
    visit(page, "tab=how&chapter=raf&example=none")  # no caption can beat "no change"
    expect(own).to_contain_text("None of 160 draws of noise improved on its caption")
    expect(page.get_by_text("tried in random order")).to_contain_text("until this noise put one right")
    expect(page.get_by_text("✗")).to_be_visible()
    first, last = re.search(r"which is right. The reward went from (\S+) to (\S+),", rounds.inner_text()).groups()
    assert float(last) > float(first)
    expect(page.get_by_role("list", name="Draws of noise").get_by_role("listitem")).to_have_count(16)
    press(page, "Play the rounds")
    expect(page.get_by_role("img", name="changed map of round 1:").first).to_be_visible()

    shown_before = own.locator("img").first.get_attribute("src")
    press(page, "Stereo photos")
    expect(own).to_contain_text(load("mvam-photo").explain(*PAIRS[-1].example.pictures).caption)
    assert own.locator("img").first.get_attribute("src") != shown_before
    press(page, "Your pair")
    expect(step(page, "Add noise")).to_contain_text(PAIRS[-1].example.captions[0])
    assert "watch=own" in page.url


def test_a_models_warning_stands_beside_its_caption_in_every_chapter(page, theme_model, tmp_path):
    blank = tmp_path / "blank.png"
    Image.new("RGB", (300, 300), "gray").save(blank)
    visit(page, "tab=how&chapter=wwt")
    page.get_by_label("Your own photo").set_input_files(blank)
    expect(page.get_by_text(theme_model.explain(blank).notices[0])).to_be_visible()

    visit(page, "tab=how&chapter=mvam&example=video&model=mvam")  # the model for scenes, on photos
    warning = load("mvam").explain(*bundled_examples()["video"].example.pictures).notices[0]
    expect(step(page, "Write the caption")).to_contain_text(warning)
    press(page, "RAF")
    press(page, "Your pair")
    expect(page.get_by_text(warning)).to_be_visible()


def test_a_photo_goes_through_wwt(page, theme_model):
    explanation = theme_model.explain(*PHOTOS[1].example.pictures)
    visit(page, "tab=how&chapter=wwt")
    press(page, PHOTOS[1].title)
    strongest = page.get_by_role("group", name="Detected concepts").get_by_role("button").first
    expect(strongest).to_contain_text(explanation.concept_names[explanation.detected.argmax()])
    words(page).last.click()
    expect(step(page, "What: choose")).to_contain_text(explanation.concept_names[explanation.concepts[-1].argmax()])
    expect(step(page, "Where: choose").get_by_role("img", name=f"looked for “{explanation.words[-1]}”")).to_be_visible()
    expect(step(page, "Say the word")).to_contain_text(explanation.caption)
    expect(page.get_by_role("group", name="Pull of each concept")).to_have_count(int(explanation.pull is not None))

    press(page, "About")
    expect(page.get_by_role("tabpanel").get_by_role("link")).to_have_count(2)


def test_the_printed_wwt_is_followed_without_a_departure(page):
    visit(page, "tab=how&chapter=wwt")
    expect(page.get_by_text("In our model")).to_have_count(3)
    press(page, "Follow the model as the paper prints it")
    expect(caption(page)).to_have_text(load("wwt-printed").explain(*PHOTOS[0].example.pictures).caption)
    expect(page.get_by_text("In our model")).to_have_count(0)
    press(page, "Follow our model instead")
    expect(page.get_by_text("In our model")).to_have_count(3)


def test_the_printed_mvam_is_followed_without_a_departure(page):
    visit(page, "tab=how&chapter=mvam&example=color")
    expect(page.get_by_text("In our model")).to_have_count(3)
    press(page, "Follow the model as the paper prints it")
    expect(page.get_by_text("In our model")).to_have_count(0)
    pictures = next(each for each in PAIRS if each.example.id == "color").example.pictures
    expect(caption(page)).to_have_text(load("mvam-printed").explain(*pictures).caption)
