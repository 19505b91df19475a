"""The page, in Chromium. Every test also checks that no script fails."""

import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.launching import chromium, serving
from tests.page.driving import DESK, PATIENCE, PHONE, Network

FAKE_WEBCAM = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="module", autouse=True)
def _own_notes():
    """In place of each file's own: these tests share their notes with the app that they all use."""


@pytest.fixture(scope="package")
def driver():
    """Not for the session: Playwright's event loop would stand in the way of other tests' own."""
    with sync_playwright() as playwright:
        yield playwright


@pytest.fixture(scope="package")
def browser(driver):
    return chromium(driver, *FAKE_WEBCAM)


@pytest.fixture
def new_page(browser, address):
    contexts, complaints = [], []

    def complain(message):
        if message.type == "error" and "Failed to load resource" not in message.text:  # some tests cut the line
            complaints.append(message.text)

    def watch(page):
        page.on("console", complain)
        page.on("pageerror", lambda error: complaints.append(error.stack))
        page.on("dialog", lambda dialog: complaints.append("a script in the text ran") or dialog.dismiss())

    def new(screen=DESK, **options):
        context = browser.new_context(**{"base_url": address, **screen, **options})
        context.set_default_timeout(PATIENCE)
        context.on("page", watch)
        contexts.append(context)
        return context.new_page()

    yield new
    for context in contexts:
        context.close()
    assert not complaints


@pytest.fixture
def page(new_page):
    return new_page()


@pytest.fixture
def phone(new_page):
    return new_page(PHONE)


@pytest.fixture
def network(page):
    return Network(page)


@pytest.fixture(scope="package")
def public_address():
    with serving("--public") as app:
        yield app.address
