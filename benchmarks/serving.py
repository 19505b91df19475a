"""The running app, on loopback: its start, and an upload in the browser."""

import io
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from playwright.sync_api import sync_playwright

from benchmarks.launching import chromium, serving, settle
from benchmarks.models import PAIR, PHOTO, unseen
from benchmarks.timing import Rows, median_seconds, ratio
from captioning import ChangeCaptioner, ThemeCaptioner

# Timed in the page, from the chosen files to the frame that shows their maps, so that the driver is not counted.
_UPLOAD = """async (input, files) => {
  const [page, chosen] = [input.getRootNode(), new DataTransfer()];
  files.forEach((bytes, n) => chosen.items.add(new File([new Uint8Array(bytes)], `${n}.jpg`)));
  input.files = chosen.files;
  const picture = () => page.querySelector(".stage img");
  const [old, start] = [picture().src, performance.now()];
  await new Promise((done) => {
    const watched = { childList: true, attributes: true, subtree: true };
    new MutationObserver(() => picture().src !== old && done()).observe(page, watched);
    input.dispatchEvent(new Event("change"));
  });
  await picture().decode();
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
        page = chromium(playwright).new_page()
        page.goto(app.address)
        tabs: list[tuple[str, Any, list[Path]]] = [
            ("What and where", ThemeCaptioner.load(), [PHOTO]),
            ("What changed?", ChangeCaptioner.load(), PAIR),
        ]
        for name, model, paths in tabs:
            page.get_by_role("tab", name=name).click()
            own_files = page.get_by_label("Your own")
            in_browser, bare = [], []
            for number in range(11):
                files = [Path(scratch, f"{n}.jpg") for n in range(len(paths))]
                for file, path in zip(files, paths, strict=True):
                    file.write_bytes(distinct_jpeg(path, number))
                settle(page)
                in_browser.append(own_files.evaluate(_UPLOAD, [list(file.read_bytes()) for file in files]))
                settle(page)
                page.wait_for_timeout(300)
                start = time.perf_counter()
                model.explain(*files)
                bare.append(time.perf_counter() - start)
            yield f"Upload to overlay ÷ explain ({name})", ratio(sorted(in_browser)[5], sorted(bare)[5]), "≤ 2.5"
