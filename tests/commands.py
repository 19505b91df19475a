"""Asks the product as its command line and its page do."""

import os
import shutil
from functools import lru_cache
from pathlib import Path
from uuid import uuid4

from fastapi import FastAPI
from fastapi.testclient import TestClient
from typer.testing import CliRunner

from captioning.cli.main import cli
from captioning.server.queues import Queues
from captioning.server.routes import PREFIX, page_router


def run_command(*arguments, command=cli):
    return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)


@lru_cache(4)
def page_client(registry):
    app = FastAPI()
    app.include_router(page_router(registry, Queues()))
    return TestClient(app, base_url=f"http://test{PREFIX}/")


def answer(registry, request, visitor=""):
    """`request` also names its route, as "action". A refusal comes back as {"error": its message}."""
    reply = page_client(registry).post(request["action"], json=request, headers={"x-visitor": visitor})
    return reply.json() if reply.is_success else {"error": str(reply.json()["detail"])}


def upload(source, name=None):
    folder = Path(os.environ["GRADIO_TEMP_DIR"], uuid4().hex)
    folder.mkdir()
    return str(shutil.copy(source, folder / (name or source.name)))
