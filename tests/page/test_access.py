"""The page on a desk and on a phone, in both themes, by axe-core's rules and by keyboard."""

import re

import pytest
from playwright.sync_api import expect

from captioning import load_image
from captioning.core.storage import ASSETS
from tests.page.driving import (
    DESK,
    PAIRS,
    PHONE,
    PHOTOS,
    button,
    caption,
    picture,
    press,
    send,
    settle,
    visit,
    what_if,
    words,
)

AXE = ASSETS.parent / "node_modules" / "axe-core" / "axe.min.js"
_SERIOUS = """async () => (await axe.run({ resultTypes: ["violations"] })).violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .map(({ id, nodes }) => `${id}: ${nodes[0].html.slice(0, 120)}`)"""
# A link in running text is exempt, and a checkbox is as large as its label.
_TOO_SMALL = """nodes => nodes
    .map((node) => (node.type === "checkbox" ? node.closest("label") : node))
    .filter((node) => node.checkVisibility() && Math.min(node.offsetWidth, node.offsetHeight) < 44)
    .map((node) => `${node.offsetWidth}×${node.offsetHeight} ${node.outerHTML.slice(0, 100)}`)"""


def tour(page):
    """Stops at every tab and chapter, with their pop-ups and panels open."""
    visit(page, "map=perturbed")
    press(page, "Empty the map")
    press(page, "Export")
    yield "a pair"
    page.keyboard.press("Escape")
    page.get_by_role("tab", name="What and where").click()
    settle(page)
    send(page, "Another concept", "qwxz")
    settle(page)
    yield "a photo"
    page.get_by_role("tab", name="Errors").click()
    press(page, "All slices")
    page.keyboard.press("j")
    settle(page)
    yield "a case"
    for section in ("Playground", "Run your own files"):
        press(page, section)
        yield section
    page.get_by_role("tab", name="How it works").click()
    for chapter in ("M-VAM", "RAF", "WWT", "About"):
        press(page, chapter)
        yield chapter


def test_axe_finds_nothing_serious_in_either_theme(page):
    if not AXE.exists():
        pytest.skip("axe-core is not installed: `make test` does that where there is npm")
    page.add_init_script(path=AXE)
    found = []
    for place in tour(page):
        for theme in ("light", "dark"):
            page.evaluate("isDark => document.body.classList.toggle('dark', isDark)", theme == "dark")
            expect(page.get_by_role("tabpanel")).to_have_css("color-scheme", theme)
            found += [f"{place}, {theme}: {violation}" for violation in page.evaluate(_SERIOUS)]
    assert not found, "\n".join(found)


def test_on_a_phone_every_target_is_44_pixels_and_nothing_pokes_out(phone):
    for place in tour(phone):
        controls = phone.locator("#lens").locator("button, input, select, textarea")
        assert controls.evaluate_all(_TOO_SMALL) == [], place
        assert phone.evaluate("document.documentElement.scrollWidth") <= 390, place


@pytest.mark.parametrize("screen", [DESK, PHONE], ids=["desk", "phone"])
def test_caption_and_overlay_are_whole_on_the_first_screen(new_page, screen, tmp_path):
    page = new_page(screen)

    def assert_whole():
        settle(page)
        page.evaluate("scrollTo(0, 0)")
        for part in (caption(page), *page.get_by_role("img", name="arrow keys").all()):
            expect(part).to_be_in_viewport(ratio=0.999)

    for tab, examples, label in (("change", PAIRS, "Your own pictures"), ("photo", PHOTOS, "Your own photo")):
        visit(page, f"tab={tab}")
        assert_whole()
        upright = [tmp_path / path.name for path in examples[0].example.pictures]
        for path, copy in zip(examples[0].example.pictures, upright, strict=True):
            load_image(path).resize((300, 500)).save(copy)
        page.get_by_label(label).set_input_files(upright)
        settle(page)
        send(page, "Type a caption", "the small red cube that is left of the big blue ball moved " * 2)
        assert_whole()


def test_on_a_phone_an_upright_photo_leads_and_the_sheet_shows_its_concepts(phone, tmp_path):
    load_image(PHOTOS[0].example.pictures[0]).resize((300, 500)).save(tmp_path / "upright.png")
    visit(phone, "tab=photo")
    phone.get_by_label("Your own photo").set_input_files(tmp_path / "upright.png")
    expect(picture(phone, "The photo")).to_have_css("aspect-ratio", "0.6 / 1")
    photo = picture(phone, "The photo").bounding_box()
    assert photo["width"] > 230
    for sign in (phone.locator(".answer .name-tag"), phone.locator(".answer .corner span")):
        box = sign.bounding_box()
        assert box["y"] + box["height"] <= photo["y"]
    words(phone).nth(1).tap()
    expect(phone.get_by_role("group", name="Concept in mind").locator(".bars")).to_be_in_viewport(ratio=0.999)


def test_the_keyboard_alone(page):
    def use(control, key="Enter"):
        for _ in range(60):
            if control.evaluate("node => node.matches(':focus')"):
                page.keyboard.press(key)
                return settle(page)
            page.keyboard.press("Tab")
        pytest.fail("Tab does not reach it")

    visit(page)
    use(caption(page).locator("[tabindex='0']"))
    pinned = words(page).all_inner_texts().index(caption(page).get_by_role("button", pressed=True).inner_text())
    page.keyboard.press("ArrowLeft")
    expect(words(page).nth(max(pinned - 1, 0))).to_have_attribute("aria-pressed", "true")
    use(button(page, "Paint the map"))
    use(picture(page))
    expect(what_if(page)).to_contain_text("1 cell")
    use(button(page, "Undo"))
    page.keyboard.press("Tab")
    expect(button(page, "Changed")).to_be_focused()  # the banner has gone, and the keyboard has kept its place
    use(page.get_by_role("tab", selected=True), "ArrowRight")
    use(page.get_by_role("tab", selected=True), "ArrowRight")
    use(button(page, "Next page"))
    expect(page.get_by_role("status", name="Cases listed")).to_contain_text(re.compile("^13–24"))
