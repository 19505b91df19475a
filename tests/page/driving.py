"""Finds things on the page as a visitor does, by role and name, and stands between the page and its server."""

import re
from pathlib import Path

from benchmarks.launching import PATIENCE, settle
from captioning.server.examples import bundled_examples

DESK = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
MARKUP = "<img src=x onerror=alert(1)> ${7*7} {{x}}"

PAIRS = [each for each in bundled_examples().values() if len(each.example.pictures) == 2]
PHOTOS = [each for each in bundled_examples().values() if len(each.example.pictures) == 1]

_TRANSFER = """files => {
    const transfer = new DataTransfer();
    for (const [name, bytes] of files) transfer.items.add(new File([new Uint8Array(bytes)], name));
    return transfer;
}"""


def visit(page, query=""):
    page.goto(f"/?{query}")
    settle(page)


def button(area, name):
    return area.get_by_role("button", name=name, exact=isinstance(name, str)).first


def press(area, name):
    control = button(area, name)
    control.click()
    settle(control.page)


def choose(area, label, value):
    menu = area.get_by_role("combobox", name=label, exact=True)
    menu.select_option(value)
    settle(menu.page)


def send(area, label, text):
    field = area.get_by_role("textbox", name=label)
    field.fill(text)
    field.press("Enter")


def caption(area, n=0):
    return area.get_by_role("toolbar", name="Caption by").nth(n)


def words(area, n=0):
    return caption(area, n).get_by_role("button")


def picture(area, start="Before picture"):
    """The large one: a tile has no cells to move over."""
    return area.get_by_role("img", name=re.compile(f"^{start}.*arrow keys")).first


def pixels(overlay):
    return overlay.locator("canvas").evaluate("canvas => canvas.toDataURL()")


def what_if(area):
    return area.get_by_role("status", name="What-if in force")


def rivals(area):
    return area.get_by_role("button", name="Go on from")


def place_of(overlay, row, column, grid=(14, 14)):
    """A cell's centre, on the screen."""
    overlay.scroll_into_view_if_needed()
    box = overlay.bounding_box()
    return box["x"] + box["width"] * (column + 0.5) / grid[1], box["y"] + box["height"] * (row + 0.5) / grid[0]


def transfer_of(page, *paths):
    return page.evaluate_handle(_TRANSFER, [[path.name, list(path.read_bytes())] for path in paths])


def drop(target, *paths):
    target.dispatch_event("drop", {"dataTransfer": transfer_of(target.page, *paths)})


def open_export(page):
    if button(page, "Export").get_attribute("aria-expanded") == "false":
        button(page, "Export").click()


def download(page, name):
    open_export(page)
    with page.expect_download() as waiting:
        button(page, name).click()
    page.keyboard.press("Escape")
    return Path(waiting.value.path()).read_bytes()


def requests_from_now(page):
    made = []

    def note(request):
        is_poll = request.url.endswith("readiness")  # the last of these may trail a slow reply
        if request.url.startswith("http") and not is_poll:
            made.append(request.url)

    page.on("request", note)
    return made


class Network:
    """Holds or fails the page's requests, by their action. An upload's action is "upload"."""

    def __init__(self, page):
        self._page = page
        self._holding, self._failing, self._held = set(), set(), []
        self.sent = []
        page.route(re.compile("/(lens_api/[a-z_]+|gradio_api/upload)$"), self._route)

    def _route(self, route):
        request = route.request
        action = request.url.rpartition("/")[2]
        self.sent.append(action)
        if action in self._failing:
            route.abort()
        elif action in self._holding:
            self._held.append(route)
        else:
            route.continue_()

    def hold(self, *actions):
        self._holding = set(actions)

    def fail(self, *actions):
        self._failing = set(actions)

    def wait_until_held(self, count=1):
        for _ in range(PATIENCE // 20):
            if len(self._held) >= count:
                return
            self._page.wait_for_timeout(20)
        raise AssertionError("The page did not send that request.")

    def release(self):
        """The newest first, which is the order that does most harm."""
        self._holding = set()
        while self._held:
            self._held.pop().continue_()
