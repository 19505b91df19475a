"""As much of the Hugging Face Hub as our uploads and downloads use, on a loopback port.

It knows one account, whose token is TOKEN. As for a free one, it refuses a Space on CPU hardware.
"""

import base64
import hashlib
import json
import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest
from huggingface_hub import constants

TOKEN = "mock"
_API = re.compile(r"/api/(?P<kind>models|spaces)/(?P<id>[^/]+/[^/]+)(?:/(?P<action>\w+).*)?")
_FILE = re.compile(r"/(?P<id>[^/]+/[^/]+)/resolve/(?P<revision>[^/]+)/(?P<path>.+)")


@dataclass
class Repository:
    private: bool = False
    settings: dict = field(default_factory=dict)  # what it was created with, and any hardware asked for since
    commits: dict = field(default_factory=dict)  # each commit → its files, oldest first

    @property
    def head(self):
        return list(self.commits)[-1]

    @property
    def files(self):
        return self.commits[self.head]

    def commit(self, files):
        self.commits[hashlib.sha1(repr((list(self.commits), list(files))).encode()).hexdigest()] = files


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.repositories = {}  # by "models/OWNER/NAME" or "spaces/OWNER/NAME"
        self.requests = []  # (method, path)

    def add(self, key, files=(), **settings):
        repository = self.repositories[key] = Repository(**settings)
        repository.commit({".gitattributes": b"", **dict(files)})
        return repository

    def environment(self, home):
        """For a new process."""
        return {"HF_ENDPOINT": self.address, "HF_HOME": str(home), "HF_TOKEN": TOKEN, "HF_HUB_DISABLE_XET": "1"}


@contextmanager
def mock_hub(home):
    """This process's client speaks to it alone, with an empty cache in `home`."""
    with Hub() as hub, pytest.MonkeyPatch.context() as patch:
        for name, value in hub.environment(home).items():
            patch.setenv(name, value)
        patch.delenv("HF_HUB_CACHE", raising=False)
        patch.delenv("HF_HUB_OFFLINE", raising=False)
        of_the_client = {  # it has read the environment already
            "ENDPOINT": hub.address,
            "HUGGINGFACE_CO_URL_TEMPLATE": hub.address + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(home / "hub"),
            "HF_TOKEN_PATH": str(home / "token"),
            "HF_HUB_DISABLE_XET": True,
            "HF_HUB_OFFLINE": False,
        }
        for name, value in of_the_client.items():
            patch.setattr(constants, name, value)
        threading.Thread(target=hub.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield hub
        finally:
            hub.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, path))
        is_logged_in = self.headers.get("Authorization") == f"Bearer {TOKEN}"
        if self.command == "POST" and not is_logged_in:
            return self.reply({"error": "Invalid username or password."}, 401)
        if path == "/api/validate-yaml":
            return self.reply({})
        if path == "/api/repos/create":
            return self.create(json.loads(body))

        asked = _API.fullmatch(path) or _FILE.fullmatch(path)
        key = asked and f"{asked.groupdict().get('kind', 'models')}/{asked['id']}"
        repository = self.server.repositories.get(key)
        if not repository or (repository.private and not is_logged_in):
            return self.missing("RepoNotFound")
        if asked.re is _FILE:
            return self.download(repository, asked["revision"], asked["path"])
        return getattr(self, asked["action"] or "info")(repository, key, body)

    do_HEAD = do_POST = do_GET

    def create(self, settings):
        key = f"{settings.get('type', 'model')}s/{settings['organization']}/{settings['name']}"
        if key in self.server.repositories:
            return self.reply({"error": "You already created this repo.", "url": self.url_of(key)}, 409)
        if settings.get("sdk") == "gradio" and "hardware" not in settings:
            return self.reply({"error": "A subscription is required."}, 402)
        private = bool(settings.get("private")) or settings.get("visibility") == "private"
        self.server.add(key, private=private, settings=settings)
        self.reply({"url": self.url_of(key)})

    def info(self, repository, key, _):
        files = [{"rfilename": path} for path in repository.files]
        name = key.partition("/")[2]
        self.reply({"id": name, "sha": repository.head, "private": repository.private, "siblings": files})

    def tree(self, repository, *_):
        self.reply([{"type": "file", "path": path, "size": 1, "oid": "0"} for path in repository.files])

    def hardware(self, repository, _, body):
        repository.settings["hardware"] = json.loads(body)["flavor"]
        self.reply({"stage": "BUILDING"})

    def preupload(self, _repository, _key, body):
        files = json.loads(body)["files"]
        self.reply({"files": [{"path": f["path"], "uploadMode": "regular", "shouldIgnore": False} for f in files]})

    def commit(self, repository, key, body):
        files = dict(repository.files)
        for line in map(json.loads, body.splitlines()):
            value = line["value"]
            if line["key"] == "header" and value.get("parentCommit", repository.head) != repository.head:
                return self.reply({"error": "A commit has happened since."}, 412)
            if line["key"] == "file":
                files[value["path"]] = base64.b64decode(value["content"])
            elif line["key"] == "deletedFile":
                del files[value["path"]]
        repository.commit(files)
        self.reply({"commitUrl": f"{self.url_of(key)}/commit/{repository.head}", "commitOid": repository.head})

    def download(self, repository, revision, path):
        commit = repository.head if revision == "main" else revision
        if commit not in repository.commits:
            return self.missing("RevisionNotFound")
        if (content := repository.commits[commit].get(path)) is None:
            return self.missing("EntryNotFound")
        self.reply(content, headers={"X-Repo-Commit": commit, "ETag": f'"{hashlib.sha1(content).hexdigest()}"'})

    def url_of(self, key):
        return f"{self.server.address}/{key.removeprefix('models/')}"

    def missing(self, code):
        self.reply({"error": code}, 404, {"X-Error-Code": code})

    def reply(self, content, status=200, headers=()):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_):
        pass
