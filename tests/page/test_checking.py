"""*Check against the picture*, with the real models."""

import re

import pytest
from playwright.sync_api import expect

from benchmarks.launching import serving
from tests.page.driving import Network, button, caption, press, send, visit, words

CHECK = "Check against the picture"
FIRST_LOOK = 600_000  # milliseconds; it may have to download the models


@pytest.fixture(scope="module")
def address():
    with serving(CAPTION_LENS_LOOK="1") as app:
        yield app.address


def test_once_asked_for_it_follows_each_caption_and_never_holds_one_up(page):
    visit(page, "tab=photo")
    verdict = page.get_by_text(re.compile("^(✓ right|no mistake found)$"))
    expect(verdict).to_have_count(0)
    press(page, CHECK)
    expect(verdict).to_be_visible()

    network = Network(page)
    network.hold("check")
    button(page, "Raccoon").click()
    expect(caption(page)).to_have_text("a raccoon")
    network.wait_until_held()
    expect(verdict).to_have_count(0)
    network.release()
    expect(verdict).to_have_text("✓ right")


def test_a_typed_captions_false_word_is_marked_with_its_reason(page):
    visit(page, "tab=photo")
    press(page, "Giraffe and zebra")
    send(page, "Type a caption", "a giraffe next to a piano")
    expect(words(page)).to_have_count(6)
    button(page, CHECK).click()
    expect(page.get_by_text("✗ hallucination")).to_be_visible(timeout=FIRST_LOOK)
    expect(page.get_by_text("sure that there is no piano in the picture").first).to_be_visible()
    words(page).nth(1).click()
    expect(page.get_by_text("The judge sees that the giraffe is in the picture.")).to_be_visible()
