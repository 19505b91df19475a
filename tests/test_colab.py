"""The notebook for Colab, without its install and its share link. test_packaging.py tests an install."""

import shutil
import socket

import nbformat
from nbclient import NotebookClient

from captioning.core.checkpoints import read_metadata
from captioning.core.storage import ASSETS
from captioning.server.routes import PREFIX

VISIT = f"""
import httpx

try:
    with httpx.Client(base_url="http://127.0.0.1:" + os.environ["GRADIO_SERVER_PORT"], timeout=120) as visitor:
        print(visitor.post("{PREFIX}/setup", json={{}}).status_code)
        visitor.post("/login", data={{"username": "lens", "password": password}})
        print(*(model["name"] for model in visitor.post("{PREFIX}/setup", json={{}}).json()["models"]))
finally:
    app.kill()
"""


def test_it_trains_and_serves_the_result_behind_a_password(tmp_path, monkeypatch):
    notebook = nbformat.read(ASSETS.parent / "examples" / "colab.ipynb", as_version=4)
    (parameters,) = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ()))
    assert parameters.source == "SHARE = True"
    parameters.source = "SHARE = False"
    notebook.cells.append(nbformat.v4.new_code_cell(VISIT))

    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        monkeypatch.setenv("GRADIO_SERVER_PORT", str(probe.getsockname()[1]))
    (tmp_path / "sh").symlink_to(shutil.which("sh"))
    monkeypatch.setenv("PATH", str(tmp_path))  # a shell, but no Java: METEOR takes ten seconds to start
    resources = {"metadata": {"path": tmp_path}}
    NotebookClient(notebook, timeout=600, skip_cells_with_tag="install", resources=resources).execute()

    assert list(read_metadata(tmp_path / "runs" / "tiny-wwt").scores) == ["val"]
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any(output.get("data", {}).get("text/html", "").startswith("<iframe") for output in outputs)
    assert any("There is no GPU to check" in output.get("text", "") for output in outputs)
    status, *models = "".join(output.get("text", "") for output in notebook.cells[-1].outputs).split()
    assert status == "401" and {"tiny-wwt", "wwt-rl"} <= set(models)
    assert "public URL" not in (tmp_path / "app.log").read_text()
