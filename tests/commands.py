"""Asks the product as its command line and its page do."""

import asyncio
import os
import shutil
from pathlib import Path
from uuid import uuid4

from typer.testing import CliRunner

from captioning.cli.main import cli
from captioning.server import actions
from captioning.server.request_limiter import RequestLimiter


def run_command(*arguments, command=cli):
    return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)


def answer(registry, request, limiter=None):
    return asyncio.run(actions.answer(registry, limiter or RequestLimiter(), request))


def upload(source, name=None):
    folder = Path(os.environ["GRADIO_TEMP_DIR"], uuid4().hex)
    folder.mkdir()
    return str(shutil.copy(source, folder / (name or source.name)))
