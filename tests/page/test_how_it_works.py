"""The How it works tab follows the visitor's pictures. tests/test_steps.py checks the values themselves."""

import re

from playwright.sync_api import expect

from captioning.core.pictures import Picture
from captioning.models.steps import steps_for_pair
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
    seen, steps = change_model.explain(*pair), steps_for_pair(change_model, *map(Picture.of, pair))
    visit(page)
    page.get_by_label("Your own pictures").set_input_files(pair)
    settle(page)
    press(page, re.compile("Follow this pair"))
    expect(caption(page)).to_have_text(seen.caption)

    requests, comparing = requests_from_now(page), step(page, "Compare each cell")
    page.mouse.move(*place_of(picture(comparing), 6, 4))
    most_alike = float(picture(comparing, "After picture").inner_text().removeprefix("most alike: "))
    assert abs(most_alike - steps.similarity[6 * 14 + 4].max()) < 0.02
    rebuilt = picture(step(page, "Move the other picture back"), "Before picture, rebuilt")
    expect(rebuilt.locator("canvas")).to_have_attribute("width", "504")

    maps = step(page, "A cell without a good match")
    matched = pixels(picture(maps))
    expect(maps.get_by_role("status")).to_contain_text(f"marks {(seen.changed[0] > 0.5).sum()} cells of before")
    press(maps, "Subtract features")
    assert pixels(picture(maps)) != matched
    vector = page.get_by_role("img", name="The vector for the change")
    pooled = vector.evaluate("canvas => canvas.toDataURL()")
    press(page, "Had the map been empty")
    assert vector.evaluate("canvas => canvas.toDataURL()") != pooled and not requests


def test_raf_asks_for_a_reference_and_plays_its_rounds(page, change_model):
    pair = PAIRS[0].example.pictures
    visit(page)
    page.get_by_label("Your own pictures").set_input_files(pair)
    settle(page)
    press(page, re.compile("Watch RAF learn"))
    expect(page.get_by_text("leaves the model's weights alone")).to_contain_text("RAF made no measurable difference")
    send(page, "What really changed", change_model.explain(*pair).caption)
    expect(page.get_by_text("reward 1000.0")).to_be_visible()  # CIDEr's highest, for the reference itself
    expect(page.get_by_text("No draw ever beat the plain caption")).to_be_visible()

    press(page, "Take a pair that it gets wrong")
    expect(page.get_by_role("list", name="Draws of noise").get_by_role("listitem")).to_have_count(16)
    press(page, "Play the rounds")
    expect(page.get_by_role("img", name="changed map of round 1:").first).to_be_visible()


def test_a_photo_goes_through_wwt(page, theme_model):
    seen = theme_model.explain(*PHOTOS[1].example.pictures)
    visit(page, "tab=how&chapter=wwt")
    press(page, PHOTOS[1].title)
    strongest = page.get_by_role("group", name="Detected concepts").get_by_role("button").first
    expect(strongest).to_contain_text(seen.concept_names[seen.detected.argmax()])
    words(page).last.click()
    expect(step(page, "What: choose")).to_contain_text(seen.concept_names[seen.concepts[-1].argmax()])
    expect(step(page, "Where: choose").get_by_role("img", name=f"looked for “{seen.words[-1]}”")).to_be_visible()
    expect(step(page, "Say the word")).to_contain_text(seen.caption)
    expect(page.get_by_role("group", name="Pull of each concept")).to_have_count(int(seen.pull is not None))

    press(page, "About")
    expect(page.get_by_role("tabpanel").get_by_role("link")).to_have_count(2)
