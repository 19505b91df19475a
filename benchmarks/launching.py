"""Starts `python app.py` on a free loopback port, and a browser, for the benchmarks, the tests and the recording."""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import httpx
from playwright.sync_api import Browser, Page, Playwright, expect

from captioning.core.storage import ASSETS

_QUIET = ("--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-gpu")
# The address bar's pop-ups are web pages that each new window loads, unseen. They are two thirds of a window's cost.
_UNSEEN_PAGES = ["WebUIOmniboxPopup", "WebUIOmniboxAimPopup"]
# Chromium heeds only its last --disable-features, so ours has to repeat Playwright's.
_OFF_IN_PLAYWRIGHT = """AimEnabled AvoidCorsURLLoaderRestartOnRedirect AvoidUnnecessaryBeforeUnloadCheckSync
    DestroyProfileOnBrowserClose HttpsFirstBalancedModeAutoEnable HttpsUpgrades LensOverlay MediaRouter
    NetworkTimeServiceQuerying OptimizationHints PaintHolding PreconnectToSearch SuppressFullscreenFromUnfocusedView
    ThirdPartyStoragePartitioning""".split()
PATIENCE = int(os.environ.get("PAGE_TEST_MILLISECONDS", 90_000))  # the first answer may wait for a download


class App(NamedTuple):
    address: str
    pid: int


@contextmanager
def serving(*arguments: object, **environment: str) -> Iterator[App]:
    """Yields once the page is served."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    environment = os.environ | environment | {"GRADIO_SERVER_PORT": str(port), "GRADIO_SERVER_NAME": "127.0.0.1"}
    command, address = [sys.executable, "app.py", *map(str, arguments)], f"http://127.0.0.1:{port}"
    with (
        subprocess.Popen(command, cwd=ASSETS.parent, env=environment, stdout=subprocess.DEVNULL) as process,
        httpx.Client(timeout=120) as client,
    ):
        try:
            while process.poll() is None:
                with suppress(httpx.TransportError):
                    client.get(address).raise_for_status()
                    break
                time.sleep(0.04)
            else:
                raise RuntimeError("The app did not start.")
            yield App(address, process.pid)
        finally:
            process.kill()


def chromium(playwright: Playwright, *flags: str) -> Browser:
    """The system's own, or else the one that Playwright installed."""
    installed = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    features = ",".join([*_UNSEEN_PAGES, *_OFF_IN_PLAYWRIGHT])
    arguments = [*_QUIET, f"--disable-features={features}", *flags]
    return playwright.chromium.launch(executable_path=installed, args=arguments)


def settle(page: Page) -> None:
    """Until nothing is on its way, not even what is fetched ahead of need."""
    expect(page.get_by_role("tabpanel")).to_be_visible(timeout=PATIENCE)
    expect(page.locator("[aria-busy=true], [data-noise=waiting], .readiness")).to_have_count(0, timeout=PATIENCE)
