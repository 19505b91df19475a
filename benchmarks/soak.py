"""The running app's memory and temporary files, under 2,000 mixed requests and under the largest inputs."""

import io
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import httpx
import psutil
from PIL import Image

from benchmarks.launching import serving
from benchmarks.models import PAIR, PHOTO, PHOTO_PAIR
from benchmarks.serving import distinct_jpeg
from benchmarks.timing import Rows, ratio
from captioning import load_image
from captioning.core.limits import MAX_REQUEST_BYTES

REQUESTS = 2000
_VISITORS = 20
_ROUND = 50  # requests, after which the mix repeats
_DISTINCT = 20  # uploads of each kind; enough to fill the remembered features
_LARGEST = (11_900, 10_000)  # just under the limit on pixels
_AT_ONCE = 4
_MOST_MEMORY = "< 5.5 GB"


class Visitor:
    def __init__(self, client: httpx.Client) -> None:
        self.client = client

    def upload(self, content: bytes) -> str:
        return str(self.client.post("/gradio_api/upload", files={"files": ("a.jpg", content)}).json()[0])

    def ask(self, request: dict[str, Any], *, refused: bool = False) -> None:
        reply = self.client.post(f"/lens_api/{request['action']}", json=request)
        if reply.is_error != refused:
            raise RuntimeError(reply.text[:200])

    def call(self, route: str, paths: list[str], *arguments: object) -> None:
        data = [*({"path": path, "meta": {"_type": "gradio.FileData"}} for path in paths), *arguments]
        event = self.client.post(f"/gradio_api/call/{route}", json={"data": data}).json()["event_id"]
        if "event: complete" not in (reply := self.client.get(f"/gradio_api/call/{route}/{event}").text):
            raise RuntimeError(reply[:200])

    def visit(self, number: int) -> None:
        def fresh(*paths: Path) -> list[str]:
            return [self.upload(distinct_jpeg(path, number // _ROUND % _DISTINCT)) for path in paths]

        def explain(uploads: list[str], *models: str) -> None:
            self.ask({"action": "explain", "subject": {"uploads": uploads}, "models": models, "pictures": True})

        def check(uploads: list[str]) -> None:
            caption = {"name": "wwt-rl", "words": f"a cup and {number} spoons on a table".split()}  # never remembered
            self.ask({"action": "check", "subject": {"uploads": uploads}, "captions": [caption]})

        scene = {"subject": {"example": "color"}, "noise": {"gamma": 0.1, "c": 0.1, "seed": number, "draws": 4}}
        cat = {"subject": {"example": "cat"}, "models": ["wwt-rl"]}
        rare: list[Callable[[], object]] = [
            lambda: explain(fresh(PHOTO), "wwt-rl", "wwt", "wwt-printed"),
            lambda: check(fresh(PHOTO)),
            lambda: explain(fresh(*PAIR), "auto", "mvam-printed"),
            lambda: explain(fresh(*PHOTO_PAIR), "auto"),
            lambda: self.ask({"action": "figure", "format": "png", **scene}),
            lambda: self.ask({"action": "explain", "subject": {"scene": {"seed": number, "kind": "add"}}}),
            lambda: self.call("describe", fresh(PHOTO), "wwt-rl", 3, "", ""),
            lambda: self.call("change", fresh(*PAIR), "auto", 1, "", "", 0, 0.1, 0),
            lambda: self.client.get("/").raise_for_status(),
        ]
        common: list[Callable[[], object]] = [
            lambda: self.ask({"action": "explain", **scene, "whatIf": {"base": "true", "paint": {number % 392: 1}}}),
            lambda: self.ask({"action": "explain", **cat, "whatIf": {"hidden": [number % 196]}}),
            lambda: self.ask({"action": "noise", **scene}),
            lambda: self.ask({"action": "explain", "subject": {"uploads": ["not uploaded"]}}, refused=True),
            lambda: self.ask({"action": "rank", "run": "scenes", "page": number % 9}),
            lambda: self.ask({"action": "open_case", "subject": {"run": "scenes", "case": f"val-{number % 20}-add"}}),
        ]
        (rare + common * _ROUND)[number % _ROUND]()


def _cost(app: psutil.Process, task: Callable[[], object]) -> tuple[float, float]:
    """Seconds, and the most that the app's memory rose meanwhile, in MB."""
    readings, done = [app.memory_info().rss], threading.Event()

    def watch() -> None:
        while not done.wait(0.005):
            readings.append(app.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    start = time.perf_counter()
    task()
    done.set()
    return time.perf_counter() - start, (max(readings) - readings[0]) / 1e6


def _saved(picture: Image.Image, file_format: str) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, file_format)
    return buffer.getvalue()


def _large_inputs(visitor: Visitor, app: psutil.Process) -> Rows:
    def explaining(content: bytes, *, refused: bool = False) -> Callable[[], None]:
        subject = {"uploads": [visitor.upload(content)]}
        request = {"action": "explain", "subject": subject, "models": ["wwt-rl"], "pictures": True}
        return partial(visitor.ask, request, refused=refused)

    usual, _ = _cost(app, explaining(distinct_jpeg(PHOTO, _DISTINCT)))
    tasks: dict[str, Callable[[], object]] = {
        "A 50-megapixel photo": explaining(_saved(load_image(PHOTO).resize((8160, 6144)), "JPEG")),
        "Refusing 150 megapixels": explaining(_saved(Image.new("1", (15000, 10000)), "PNG"), refused=True),
        "Refusing a 24 MB request": partial(
            visitor.ask, {"action": "rank", "run": "a" * 3 * MAX_REQUEST_BYTES}, refused=True
        ),
    }
    for name, task in tasks.items():
        seconds, memory = _cost(app, task)
        yield f"{name} ÷ a small photo", f"{ratio(seconds, usual)}; {memory:.0f} MB more memory", ""

    def transparent(shade: int) -> bytes:
        return _saved(Image.new("RGBA", _LARGEST, (shade, 0, 0, 128)), "PNG")

    largest = [explaining(transparent(shade)) for shade in range(_AT_ONCE)]
    resting = app.memory_info().rss / 1e9
    with ThreadPoolExecutor(_AT_ONCE) as visitors:
        _, memory = _cost(app, lambda: list(visitors.map(lambda task: task(), largest)))
    yield (
        "Peak memory under four transparent 119-megapixel PNGs at once",
        f"{resting + memory / 1e3:.2f} GB",
        _MOST_MEMORY,
    )


def measure() -> Rows:
    with (
        tempfile.TemporaryDirectory() as scratch,
        serving("--public", TMPDIR=scratch) as served,
        httpx.Client(base_url=served.address, timeout=300) as client,
        ThreadPoolExecutor(_VISITORS) as visitors,
    ):
        app, visitor, readings = psutil.Process(served.pid), Visitor(client), []
        for half in (range(REQUESTS // 2), range(REQUESTS // 2, REQUESTS)):
            list(visitors.map(visitor.visit, half))
            readings.append((app.memory_info().rss / 1e9, len(list(Path(scratch).rglob("*")))))
        (memory, files), (last_memory, last_files) = readings
        yield (
            "Resident memory with every model and the judge, after 2,000 requests",
            f"{last_memory:.2f} GB",
            _MOST_MEMORY,
        )
        yield "Memory after 2,000 requests ÷ after 1,000", f"{last_memory / memory:.2f}", "flat"
        yield "Temporary files and folders after 1,000 and 2,000 requests", f"{files} and {last_files}", "flat"
        yield from _large_inputs(visitor, app)
