"""The app as an ASGI application on a public host: mounted, behind a login, and shared by strangers."""

import base64
import json
import shutil
import time
from pathlib import Path

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient
from PIL import Image

import captioning
from captioning import InputError
from captioning.server import visitor_runs
from captioning.server.app import App
from captioning.server.registry import Registry
from captioning.server.routes import FEATURES
from captioning.server.routes.files import files_version

TOY = "examples.toy_model:model"
MINUTE = 60


@pytest.fixture(autouse=True)
def _no_backbones(monkeypatch):
    monkeypatch.setattr(App, "start_background_work", lambda _: None)


@pytest.fixture
def photo(tmp_path):
    Image.new("RGB", (20, 20), "red").save(tmp_path / "red.png")
    return tmp_path / "red.png"


class Visitor:
    def __init__(self, client, name, root=""):
        self.client, self._name, self._root = client, name, root

    def ask(self, route, **request):
        return self.client.post(f"{self._root}/lens_api/{route}", json=request, headers={"x-visitor": self._name})

    def upload(self, path):
        return self.client.post(
            f"{self._root}/gradio_api/upload", files={"files": (path.name, path.read_bytes())}
        ).json()[0]

    def make_a_run(self, path):
        return self.ask("upload_run", pairs=False, models=["toy"], uploads=[self.upload(path)])


def test_mounted_in_another_app_the_page_and_the_api_routes_work(photo):
    outer = FastAPI()
    outer.mount("/tools/lens", captioning.create_app(models=[TOY]))
    with TestClient(outer) as client:
        visitor = Visitor(client, "a", "/tools/lens")
        assert client.get("/tools/lens/config").json()["root"] == "http://testserver/tools/lens"
        assert "export async function start" in client.get(f"/tools/lens/lens_api/files/{files_version()}/main.js").text
        assert visitor.ask("setup").json()["public"]
        file = {"path": visitor.upload(photo), "meta": {"_type": "gradio.FileData"}}
        route = "/tools/lens/gradio_api/call/describe"
        event = client.post(route, json={"data": [file, "toy", None, "", ""]}).json()["event_id"]
        assert '"caption": "a red patch"' in client.get(f"{route}/{event}").text


def test_the_login_guards_every_route(monkeypatch):
    monkeypatch.setenv("CAPTION_LENS_AUTH", "someone:a:long password")
    routes = [route for feature in FEATURES for route in feature.router.routes]
    with TestClient(captioning.create_app(public=False)) as client:
        for route in routes:
            (method,) = route.methods
            assert client.request(method, f"/lens_api{route.path}", json={}).status_code == 401, route.path
        assert client.post("/gradio_api/upload", files={"files": b"x"}).status_code == 401
        assert client.post("/login", data={"username": "someone", "password": "a"}).status_code == 400
        client.post("/login", data={"username": "someone", "password": "a:long password"}).raise_for_status()
        assert len(routes) > 20 and client.post("/lens_api/open_run", json={"run": "scenes"}).json()["pairs"]


@pytest.mark.parametrize("given", ["", "someone", "someone:", ":password"])
def test_half_a_login_is_refused_and_never_taken_for_none(given, monkeypatch):
    monkeypatch.setenv("CAPTION_LENS_AUTH", given)
    with pytest.raises(InputError, match="user:password"):
        captioning.create_app()


def test_two_visitors_stay_apart_and_their_uploads_expire(photo, monkeypatch, tmp_path):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path / "uploads"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(visitor_runs, "MOST_FOR_A_VISITOR", 2)
    another_apps = tmp_path / "uploads" / "theirs" / "a.png"
    another_apps.parent.mkdir(parents=True)
    another_apps.touch()
    app = App(Registry([TOY], public=True))
    with TestClient(app.as_asgi()) as client:
        quiet, busy = Visitor(client, "quiet"), Visitor(client, "busy")
        run, upload = quiet.make_a_run(photo).json()["run"], Path(quiet.upload(photo))
        folder = app.registry.run(run).store.path.parent
        assert [busy.make_a_run(photo).status_code for _ in range(3)] == [200, 200, 400]
        assert "Only the browser that made" in busy.ask("delete_run", run=run).text
        assert run not in busy.ask("setup").text
        key = quiet.ask("note_key", run=run, case="red.png").json()["key"]
        notes = {key: {"tags": ["mine"], "text": ""}}
        assert "mine" in quiet.ask("rank", run=run, notes=notes).text and "mine" not in busy.ask("rank", run=run).text

        app.clean_up(time.time() + 54 * MINUTE)
        assert quiet.ask("open_run", run=run).is_success and upload.exists()
        app.clean_up(time.time() + 61 * MINUTE)
        assert "at most 60 minutes" in quiet.ask("open_run", run=run).text and not folder.exists()
        assert "Upload it again" in quiet.ask("preview", upload=str(upload)).text
        assert not upload.parent.exists() and another_apps.exists()
        assert busy.make_a_run(photo).is_success


def test_what_a_stopped_app_left_expires_too(photo, monkeypatch, tmp_path):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path / "uploads"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    stopped = App(Registry([TOY], public=True))
    Visitor(TestClient(stopped.as_asgi()), "a").make_a_run(photo).raise_for_status()
    copies = set(tmp_path.rglob(photo.name)) - {photo}
    restarted = App(Registry(public=True))
    restarted.clean_up(time.time())
    assert [copy.exists() for copy in copies] == [True, True]  # the upload, and the run's
    restarted.clean_up(time.time() + 61 * MINUTE)
    assert not any(copy.exists() for copy in copies)


def test_a_visitor_is_never_shown_the_servers_folders(photo, tmp_path):
    data = tmp_path / "private data" / "photos"
    data.mkdir(parents=True)
    shutil.copy(photo, data)
    (data / "broken.png").write_text("no picture")
    captioning.analyze(data, TOY, out=tmp_path / "a.run", progress=False)
    (data / "red.png").unlink()
    with TestClient(captioning.create_app([TOY], [tmp_path / "a.run"])) as client:
        visitor, subject = Visitor(client, "a"), {"run": "a", "case": "red.png"}
        replies = [
            visitor.ask("rank", run="a").text,
            visitor.ask("open_case", subject=subject).text,
            visitor.ask("explain", subject=subject, whatIf={"caption": "a dog"}).text,
            visitor.ask("figure", subject=subject, format="png").text,
            *(
                base64.b64decode(visitor.ask("export_run", run="a", format=kind).json()["base64"]).decode()
                for kind in ("html", "csv")
            ),
        ]
    assert "broken.png: " in replies[0] and all("red.png: no such file" in reply for reply in replies[1:5])
    assert not any("private data" in reply or tmp_path.name in reply for reply in replies)


def test_a_note_past_the_limit_is_not_imported(tmp_path):
    (tmp_path / "notes.json").write_text(
        json.dumps({"format": 2, "notes": {"val-0-add": {"tags": [], "text": "x" * 10_001}}})
    )
    with TestClient(captioning.create_app()) as client:
        visitor = Visitor(client, "a")
        reply = visitor.ask("import_notes", run="scenes", upload=visitor.upload(tmp_path / "notes.json"))
    assert "notes.json: its note on val-0-add is over the limit of 10,000" in reply.text
