"""What is installed, and what is sent to a Space."""

import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib import import_module, metadata

import yaml
from packaging.requirements import Requirement

import captioning
from captioning.core.checkpoints import read_metadata, shipped_names
from captioning.core.storage import ASSETS
from captioning.models.backbones.specs import BACKBONES
from scripts import write_tables

ROOT = ASSETS.parent


def test_requirements_txt_is_pyprojects_list():
    declared = [Requirement(line) for line in metadata.requires("caption-lens") if "extra ==" not in line]
    assert {Requirement(line) for line in (ROOT / "requirements.txt").read_text().split()} == set(declared)


def test_the_readmes_front_matter_makes_a_space():
    front = yaml.safe_load((ROOT / "README.md").read_text().split("---")[1])
    (gradio,) = (
        Requirement(line) for line in (ROOT / "requirements.txt").read_text().split() if line.startswith("gradio")
    )
    assert (front["sdk"], front["app_file"], front["python_version"]) == ("gradio", "app.py", "3.12")
    assert front["sdk_version"] in gradio.specifier and len(front["short_description"]) <= 60
    of_backbones = [BACKBONES[read_metadata(name).backbone].weights for name in shipped_names()]
    used = {part for weights in of_backbones for part in getattr(weights, "parts", [weights])}
    assert set(front["preload_from_hub"]) == {f"{w.repository} {','.join(w.files)} {w.revision}" for w in used}


def test_the_public_names():
    assert all(getattr(captioning, name).__name__ == name for name in captioning.__all__)


def test_links_in_the_docs_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_a_wheel_runs_outside_the_checkout_and_offline(tmp_path, change_model, pair):
    expected = change_model.explain(*pair).caption  # which also downloads the backbone
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", tmp_path / "site", ROOT],
        check=True,
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site"), "HF_HUB_OFFLINE": "1"}
    script = (
        "import captioning; from captioning.server.app import *; registry = Registry(); "
        "App(registry).gradio_options(); assert 'main.js' in page_files(); "
        "pair = bundled_examples()['color'].example.pictures; "
        "print(captioning.__file__, registry.model('mvam-raf').explain(*pair).caption)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True, check=True
    )
    assert done.stdout.strip() == f"{tmp_path / 'site' / 'captioning' / '__init__.py'} {expected}"
    assert (tmp_path / "site" / "train" / "coco_photos.json").exists()


def deploy_to_a_mock_hub(home, *options):
    """As for a free account, it refuses a Space on CPU hardware. Returns the process, and what was posted where."""
    received = {}

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            if "--zero-gpu" not in options:  # it was refused, and the client asks whether it was there before
                return self.reply({"error": "Repository not found"}, status=404)
            self.reply(
                [{"type": "file", "path": "assets/old.safetensors", "size": 1, "oid": "0"}]
                if "/tree/" in self.path
                else {"id": "me/lens"}
            )

        def do_POST(self):
            body = received[self.path] = self.rfile.read(int(self.headers["Content-Length"]))
            if self.path == "/api/repos/create" and "hardware" not in json.loads(body):
                return self.reply({"error": "A subscription is required."}, status=402)
            files = json.loads(body)["files"] if "preupload" in self.path else []
            url = f"http://127.0.0.1:{self.server.server_port}/spaces/me/lens"
            modes = [{"path": file["path"], "uploadMode": "regular", "shouldIgnore": False} for file in files]
            self.reply(
                {"url": url, "commitUrl": f"{url}/commit/0", "commitOid": "0", "files": modes, "stage": "BUILDING"}
            )

        def reply(self, content, status=200):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(content).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Hub) as mock:
        threading.Thread(target=mock.serve_forever, daemon=True).start()
        hub = {
            "HF_ENDPOINT": f"http://127.0.0.1:{mock.server_port}",
            "HF_HOME": str(home),
            "HF_TOKEN": "mock",
            "HF_HUB_DISABLE_XET": "1",
        }
        command = [sys.executable, ROOT / "deploy" / "space.py", "me/lens", *options]
        done = subprocess.run(command, env=os.environ | hub, capture_output=True, text=True)
        mock.shutdown()
    return done, received


def test_a_refused_space_gets_one_line_of_advice(tmp_path):
    done, _ = deploy_to_a_mock_hub(tmp_path)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and "A subscription is required" in line and "--zero-gpu" in line


def test_the_upload_against_a_mock_hub(tmp_path):
    done, received = deploy_to_a_mock_hub(tmp_path, "--zero-gpu")
    assert done.returncode == 0, done.stderr
    assert json.loads(received["/api/spaces/me/lens/hardware"]) == {"flavor": "zero-a10g"}  # for a Space that exists
    created = json.loads(received["/api/repos/create"])
    assert (created["type"], created["sdk"], created["hardware"]) == ("space", "gradio", "zero-a10g")
    commit = [json.loads(line) for line in received["/api/spaces/me/lens/commit/main"].splitlines()]
    sent = {line["value"]["path"] for line in commit if line["key"] == "file"}
    assert {"app.py", "README.md", "requirements.txt", "assets/runs/scenes.run", "captioning/web/page.css"} <= sent
    assert sum(path.endswith(".safetensors") for path in sent) == 5 and not any(
        path.startswith((".", "tests")) for path in sent
    )
    assert [line["value"]["path"] for line in commit if line["key"] == "deletedFile"] == ["assets/old.safetensors"]


def test_the_methods_tables_name_functions_that_exist():
    method = (ROOT / "docs" / "method.md").read_text()
    for model, section in zip(("mvam", "wwt"), method.split("\n## ")[1:], strict=False):
        paper = import_module(f"captioning.models.{model}.paper")
        cells = [row.split(" | ")[2] for row in re.findall(r"(?m)^\| \d.*", section)]
        assert len(cells) > 7 and all(hasattr(paper, name) for cell in cells for name in re.findall(r"`(\w+)`", cell))


def test_the_docs_tables_are_the_checkpoints_own():
    for page in write_tables.PAGES:
        assert "<!-- table:" in page.read_text()
        assert page.read_text() == write_tables.with_tables(page), "Run python scripts/write_tables.py"
