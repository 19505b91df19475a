"""The HTTP interface and its limits, against an app on loopback."""

import asyncio
import json
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import gradio as gr
import httpx
import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError

from benchmarks.launching import serving
from captioning import Explanation, ModelInfo, load
from captioning.server.api import CALLS_AT_ONCE, add_routes
from captioning.server.app import App
from captioning.server.examples import bundled_examples
from captioning.server.queues import WAITING, Queues
from captioning.server.registry import Registry
from tests.commands import answer, upload

OF_EVERY_RECORD = "caption model words probabilities rivals cut_off notices map_method edits back_offs".split()


@pytest.fixture(scope="module")
def client(address):
    return Client(address, verbose=False)


@pytest.fixture(scope="module")
def registry():
    return Registry(public=True)


def test_both_routes_need_only_files(client, change_model, theme_model, pair, cat):
    assert set(client.view_api(return_format="dict")["named_endpoints"]) == {"/change", "/describe"}
    change = client.predict(*map(handle_file, pair), api_name="/change")
    assert set(change) == {*OF_EVERY_RECORD, "changed", "unchanged", "matches", "drawn", "attention"}
    assert (change["caption"], change["model"]) == (change_model.explain(*pair).caption, "mvam-raf")
    photo = client.predict(handle_file(cat), api_name="/describe")
    assert set(photo) == {*OF_EVERY_RECORD, "spatial", "concepts", "detected", "pull", "concept_names"}
    assert photo["caption"] == theme_model.explain(cat).caption


class WideSearcher:
    """Says with which beam it was asked."""

    info = ModelInfo("wide", pictures=1, fingerprint="1", accepts={"beam"}, beam=7)

    def run(self, queries):
        return [Explanation("wide", (str(query.beam),)) for query in queries]


def test_describe_uses_the_models_own_beam(cat):
    with gr.Blocks() as page:
        add_routes(Registry([load(WideSearcher())]), Queues())
    (describe,) = (route.fn for route in page.fns.values() if route.api_name == "describe")
    assert asyncio.run(describe(upload(cat), "wide"))["caption"] == "7"
    assert asyncio.run(describe(upload(cat), "wide", 2))["caption"] == "2"


def test_the_model_is_chosen_unless_told(client, cat):
    assert [
        client.predict(handle_file(cat), handle_file(cat), model=name, api_name="/change")["model"]
        for name in ("auto", "mine")
    ] == ["mvam-photo", "mine"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"beam": 11}, "from 1 to 10"),
        ({"caption": "a " * 601}, "600 words"),
        ({"model": "assets/checkpoints/wwt"}, "no model"),
        ({"model": "<b>"}, "&lt;b&gt;"),
    ],
)
def test_limits_hold_on_the_api(client, cat, arguments, message):
    with pytest.raises(AppError, match=message):
        client.predict(handle_file(cat), **arguments, api_name="/describe")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"beam": "3"}, "beam is a whole number from 1 to 10, not '3'."),
        ({"beam": float("nan")}, "beam is a whole number from 1 to 10, not nan."),
        ({"gamma": 0.1, "c": None}, "c is a standard deviation, from 0 to 1e+30, not None."),
        ({"gamma": 0.1, "c": 1e39}, "c is a standard deviation, from 0 to 1e+30, not 1e+39."),
    ],
)
def test_what_is_no_usable_number_gets_one_line(address, cat, arguments, message):
    """By hand, since the client would not send NaN."""
    (path,) = httpx.post(f"{address}/gradio_api/upload", files={"files": cat.read_bytes()}).json()
    picture = {"path": path, "meta": {"_type": "gradio.FileData"}}
    numbers = {"beam": 1, "gamma": 0, "c": 0.1} | arguments
    data = [picture, picture, "mvam-raf", numbers["beam"], "", "", numbers["gamma"], numbers["c"], 0]
    route = f"{address}/gradio_api/call/change"
    call = httpx.post(route, content=json.dumps({"data": data}), headers={"content-type": "application/json"}).json()
    event, reply = httpx.get(f"{route}/{call['event_id']}", timeout=60).text.strip().splitlines()[-2:]
    assert event == "event: error"
    assert json.loads(reply.removeprefix("data: "))["error"] == message


def test_a_bad_or_oversized_file(client, address, tmp_path):
    (tmp_path / "notes.jpg").write_text("notes")
    with pytest.raises(AppError, match=r"notes\.jpg: not a picture"):
        client.predict(handle_file(tmp_path / "notes.jpg"), api_name="/describe")
    assert (
        httpx.post(
            f"{address}/gradio_api/upload", files={"files": ("big.jpg", bytes(60_000_001))}, timeout=60
        ).status_code
        == 413
    )


def leftovers():
    return set(Path(os.environ["GRADIO_TEMP_DIR"]).rglob("*"))


def test_requests_past_a_limit_are_refused_and_leave_nothing(address):
    before, route = leftovers(), f"{address}/gradio_api"
    too_many = httpx.post(f"{route}/upload", files=[("files", (f"{n}.jpg", b"x")) for n in range(41)])
    assert (too_many.status_code, too_many.text) == (400, "An upload may have 40 files.")
    for content in (bytes(8_000_001), iter([bytes(1_000_000)] * 9)):  # with and without a declared length
        reply = httpx.post(f"{route}/call/describe", content=content, headers={"content-type": "application/json"})
        assert reply.status_code == 413 and "8 MB" in reply.text
    assert leftovers() == before
    assert len(httpx.post(f"{route}/upload", files=[("files", (f"{n}.jpg", b"x")) for n in range(40)]).json()) == 40


def test_an_upload_that_is_broken_off_leaves_nothing(tmp_path):
    def partial_files():
        return [file for file in tmp_path.rglob("*") if file.is_file() and file.stat().st_size > 100_000]

    def eventually(condition):
        return any(condition() or time.sleep(0.1) for _ in range(300))

    def body():
        yield b'--b\r\nContent-Disposition: form-data; name="files"; filename="a.jpg"\r\n\r\n' + bytes(1_000_000)
        assert eventually(partial_files)
        raise InterruptedError

    with serving(TMPDIR=str(tmp_path), GRADIO_TEMP_DIR=str(tmp_path)) as app:
        with pytest.raises((InterruptedError, httpx.TransportError)):
            form = {"content-type": "multipart/form-data; boundary=b"}
            httpx.post(f"{app.address}/gradio_api/upload", content=body(), headers=form)
        assert eventually(lambda: not partial_files())


def test_a_repeated_call_adds_no_temporary_file(client, cat):
    client.predict(handle_file(cat), api_name="/describe")
    before = leftovers()
    client.predict(handle_file(cat), api_name="/describe")
    assert leftovers() == before


def test_a_url_is_not_fetched(client):
    asked = []

    class Recorder(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)

    with HTTPServer(("127.0.0.1", 0), Recorder) as mock:
        threading.Thread(target=mock.serve_forever, daemon=True).start()
        with pytest.raises(AppError, match="URL is not accepted"):
            client.predict(handle_file(f"http://127.0.0.1:{mock.server_port}/a.jpg"), api_name="/describe")
        mock.shutdown()
    assert not asked


def test_twenty_visitors_each_get_their_own_answer(address, cat):
    with ThreadPoolExecutor(20) as pool:
        visitors = list(pool.map(lambda _: Client(address, verbose=False), range(20)))
        replies = pool.map(
            lambda n: visitors[n].predict(handle_file(cat), prefix=f"visitor{n}", api_name="/describe"), range(20)
        )
        assert [reply["words"][0] for reply in replies] == [f"visitor{n}" for n in range(20)]


def test_the_apis_full_queue_says_so(registry, cat, monkeypatch):
    released = threading.Event()
    monkeypatch.setattr(registry, "model", lambda *_: released.wait())
    page = App(registry).page
    _, address, _ = page.launch(server_name="127.0.0.1", prevent_thread_lock=True, quiet=True, ssr_mode=False)
    body = {"data": [{"path": str(upload(cat)), "meta": {"_type": "gradio.FileData"}}, "wwt", 1, "", ""]}
    try:
        with httpx.Client(base_url=address) as visitor:
            replies = [visitor.post("gradio_api/call/describe", json=body) for _ in range(WAITING + CALLS_AT_ONCE + 1)]
    finally:
        released.set()
        page.close()
    assert replies[WAITING - 1].is_success and replies[-1].status_code == 503 and "Queue is full" in replies[-1].text


def test_the_page_takes_no_server_path(registry, cat, tmp_path):
    assert "not accepted" in answer(registry, {"action": "explain", "subject": {"uploads": [str(cat)]}})["error"]
    (tmp_path / "list.csv").write_text(f"image,caption\n{cat},a cat")
    request = {"action": "upload_run", "pairs": False, "models": ["wwt"], "uploads": [upload(tmp_path / "list.csv")]}
    assert "names none of the uploaded pictures" in answer(registry, request)["error"]


def test_the_pages_route_takes_only_json(address):
    route = f"{address}/lens_api/open_run"
    assert httpx.post(route, json={"run": "scenes"}).json()["pairs"]
    # Another site can make a browser send a form, plain text or no type at all, but not JSON.
    for headers in ({"content-type": "text/plain"}, {}):
        assert httpx.post(route, content='{"run": "scenes"}', headers=headers).status_code == 422
    assert httpx.post(route, content="{", headers={"content-type": "application/json"}).status_code == 422
    assert httpx.post(route, json={"run": "a" * 8_000_001}).status_code == 413


def test_limits_on_the_pages_requests(registry, cat):
    def error(**request):
        return answer(registry, request)["error"]

    assert "from 1 to 128" in error(
        action="noise", subject={"example": "color"}, noise={"gamma": 0.1, "c": 0.1, "seed": 0, "draws": 129}
    )
    assert "1 to 40 files" in error(action="upload_run", pairs=False, models=["wwt"], uploads=[upload(cat)] * 41)
    assert "keeps no notes" in error(action="edit_notes", run="scenes", edits=[])
    assert len(json.dumps(answer(registry, {"action": "rank", "run": "scenes"}))) < 200_000


def test_the_examples_marked_as_failures_fail_and_no_others(registry):
    for key, piece in bundled_examples().items():
        if len(piece.example.pictures) == 2:
            record = answer(registry, {"action": "explain", "subject": {"example": key}})["records"][0]
            assert bool(record["mistakes"]) == piece.title.startswith("A failure"), (key, record["words"])
        assert piece.credit
