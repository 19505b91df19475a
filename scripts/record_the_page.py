"""Drives the real page in Chromium, for the README's recording and the manual's screenshots."""

import io
import re
from pathlib import Path

from PIL import Image, ImageDraw
from playwright.sync_api import Locator, Page, expect, sync_playwright

from benchmarks.launching import PATIENCE, chromium, serving, settle

IMAGES = Path(__file__).parents[1] / "docs" / "images"
_POINTER = ((0, 0), (0, 21), (5, 17), (9, 25), (13, 23), (9, 15), (15, 15))
_GLIDE_FRAMES = 8
_FRAME_MILLISECONDS = 40
_READING_MILLISECONDS = 2000


class Recording:
    """A screenshot after each action. A headless browser shows no pointer, so one is drawn where the mouse is."""

    def __init__(self, page: Page) -> None:
        self.page = page
        self._frames: list[Image.Image] = []
        self._durations: list[int] = []
        self._pointer = (760.0, 130.0)
        self.hold(_READING_MILLISECONDS)

    def hold(self, milliseconds: int) -> None:
        settle(self.page)
        self._screen = screenshot(self.page)
        self._add_frame(milliseconds)

    def point_at(self, target: Locator, milliseconds: int, across: float = 0.5, down: float = 0.5) -> None:
        box = target.bounding_box()
        assert box
        (x, y), to_x, to_y = self._pointer, box["x"] + across * box["width"], box["y"] + down * box["height"]
        for frame in range(1, _GLIDE_FRAMES + 1):
            share = frame / _GLIDE_FRAMES
            self._pointer = (x + share * (to_x - x), y + share * (to_y - y))
            self._add_frame(_FRAME_MILLISECONDS)
        self.page.mouse.move(to_x, to_y)
        self.hold(milliseconds)

    def click(self, target: Locator, milliseconds: int = _READING_MILLISECONDS) -> None:
        self.point_at(target, 200)
        target.click()
        self.hold(milliseconds)

    def _add_frame(self, milliseconds: int) -> None:
        frame, (x, y) = self._screen.copy(), self._pointer
        ImageDraw.Draw(frame).polygon([(x + right, y + down) for right, down in _POINTER], "black", "white")
        self._frames.append(frame)
        self._durations.append(milliseconds)

    def save(self, path: Path) -> None:
        first, *rest = self._frames
        first.save(path, save_all=True, append_images=rest, duration=self._durations, quality=80, minimize_size=True)


def screenshot(page: Page) -> Image.Image:
    return Image.open(io.BytesIO(page.screenshot(animations="disabled"))).convert("RGB")


def button(page: Page, name: str) -> Locator:
    return page.get_by_role("button", name=name, exact=True).first


def record_tour(page: Page) -> None:
    for address in ("/?example=video", "/?tab=change"):  # so that no backbone is still loading during the tour
        page.goto(address)
        settle(page)
        expect(page.get_by_text("stored answer")).to_have_count(0, timeout=PATIENCE)
    tour = Recording(page)
    tour.click(button(page, "Matches"))
    tour.click(button(page, "Changed"), 500)
    tour.click(button(page, "Empty the map"))
    tour.click(button(page, "Undo"), 600)
    tour.click(page.get_by_role("group", name="Examples").get_by_role("button", name=re.compile("photo|real")).first)

    tour.click(page.get_by_role("tab", name="What and where"))
    for noun in page.locator(".word.noun").all_inner_texts():
        tour.point_at(button(page, noun), 1000)

    tour.click(page.get_by_role("tab", name="How it works"), 600)
    comparing = page.get_by_role("region", name="Compare each cell")
    comparing.evaluate("step => step.scrollIntoView()")
    tour.hold(600)
    before = comparing.get_by_role("img", name="Before picture")
    for across, down in ((0.1, 0.1), (0.3, 0.35), (0.67, 0.18)):
        tour.point_at(before, 1000, across, down)
    tour.save(IMAGES / "tour.webp")


def take_screenshots(page: Page) -> None:
    def save(name: str) -> None:
        settle(page)
        screenshot(page).save(IMAGES / f"{name}.jpg", quality=85)

    page.goto("/?tab=photo")
    save("what-and-where")
    page.goto("/?tab=errors")
    save("errors")
    page.get_by_role("group", name="Kinds of mistake").get_by_role("button").first.click()
    settle(page)
    page.keyboard.press("j")
    expect(page.get_by_role("region", name="The open case")).to_be_visible()
    save("case")


if __name__ == "__main__":
    with serving("--public") as app, sync_playwright() as playwright:
        browser = chromium(playwright)
        for task in (record_tour, take_screenshots):
            task(browser.new_page(base_url=app.address, viewport={"width": 1280, "height": 800}))
