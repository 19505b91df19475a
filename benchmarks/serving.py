"""The running app, on loopback: its start, and an upload in the browser."""

import io
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from playwright.sync_api import sync_playwright

from benchmarks.launching import serving
from benchmarks.models import PAIR, PHOTO, unseen
from benchmarks.timing import Rows, median_seconds, ratio
from captioning import ChangeCaptioner, ThemeCaptioner

# Timed in the page, from the chosen files to the frame that shows their maps, so that the driver is not counted.
_UPLOAD = """async (files) => {
  const tab = [...document.querySelectorAll(".lens")].find((node) => node.offsetParent);
  const [input, chosen] = [tab.querySelector("input[type=file]"), new DataTransfer()];
  files.forEach((bytes, n) => chosen.items.add(new File([new Uint8Array(bytes)], `${n}.jpg`)));
  input.files = chosen.files;
  const start = performance.now();
  await new Promise((done) => {
    new MutationObserver(done).observe(tab.querySelector(".stage"), { childList: true });
    input.dispatchEvent(new Event("change"));
  });
  await new Promise(requestAnimationFrame);
  return (performance.now() - start) / 1000;
}"""


def distinct_jpeg(path: Path, number: int) -> bytes:
    picture, buffer = unseen(path, 0), io.BytesIO()
    picture.paste((number * 37 % 256, number * 11 % 256, 90), (0, 0, 8, 8))  # a whole block, which compression keeps
    picture.save(buffer, "JPEG", quality=92, comment=str(number))
    return buffer.getvalue()


def _start(_: int) -> None:
    with serving():
        pass


def measure() -> Rows:
    imports = [sys.executable, "-c", "import torch, gradio, os; os._exit(0)"]
    times = median_seconds(_start, lambda _: subprocess.run(imports, check=True), rounds=3)
    yield "Start to first page ÷ importing torch and gradio", ratio(*times), "≤ 1.5"
    with serving("--public") as app, tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet).new_page()
        page.goto(app.address)
        tabs: list[tuple[str, Any, list[Path]]] = [
            ("What and where", ThemeCaptioner.load(), [PHOTO]),
            ("What changed?", ChangeCaptioner.load(), PAIR),
        ]
        for name, model, paths in tabs:
            page.get_by_role("tab", name=name).click()
            page.locator(".record:visible").first.wait_for(timeout=120_000)
            in_browser, bare = [], []
            for number in range(11):
                files = [Path(scratch, f"{n}.jpg") for n in range(len(paths))]
                for file, path in zip(files, paths, strict=True):
                    file.write_bytes(distinct_jpeg(path, number))
                in_browser.append(page.evaluate(_UPLOAD, [list(file.read_bytes()) for file in files]))
                page.wait_for_function("!document.querySelector('.lens [aria-busy=true]')")
                page.wait_for_timeout(300)
                start = time.perf_counter()
                model.explain(*files)
                bare.append(time.perf_counter() - start)
            yield f"Upload to overlay ÷ explain ({name})", ratio(sorted(in_browser)[5], sorted(bare)[5]), "≤ 2.5"
