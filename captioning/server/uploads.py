"""A visitor's files. Only what was uploaded is read: never another path on the server, and never a URL."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import gradio as gr
from gradio.utils import get_upload_folder

from captioning.core.errors import InputError
from captioning.core.limits import UPLOAD_LIFETIME_SECONDS

_ONLY_UPLOADS = "Upload the file itself: a path on the server or a URL is not accepted."
_FOLDER_SECONDS = 60  # a younger empty folder may be waiting for its file


def uploaded(path: object) -> Path:
    try:
        file = Path(str(path)).resolve()
        is_upload, exists = file.is_relative_to(Path(get_upload_folder()).resolve()), file.is_file()
    except (OSError, ValueError):
        is_upload = False
    if not is_upload:
        raise InputError(_ONLY_UPLOADS)
    if not exists:
        raise InputError(
            f"{file.name}: uploads are deleted after {UPLOAD_LIFETIME_SECONDS // 60} minutes. Upload it again."
        )
    return file


def upload_field(label: str) -> gr.File:
    """Hands over the file untouched, which `gr.Image` does not. Left alone, Gradio would download any URL."""
    field = gr.File(label=label, visible=False)
    fetch = field.async_move_resource_to_block_cache

    async def refusing_urls(url_or_file_path: Any) -> str | None:
        if "://" in str(url_or_file_path):
            raise gr.Error(_ONLY_UPLOADS, print_exception=False)
        return await fetch(url_or_file_path)

    def path_of(payload: Any) -> str | None:
        return payload and payload.path

    field.async_move_resource_to_block_cache = refusing_urls  # type: ignore[method-assign]
    field.preprocess = path_of  # type: ignore[method-assign]  # its own leaves an empty file behind at every call
    return field


def sweep_empty_folders() -> None:
    """Gradio deletes an old upload, but not the folder that it made for it."""
    for folder in Path(get_upload_folder()).glob("*/"):
        with suppress(OSError):  # it holds a file, or is gone
            if time.time() - folder.stat().st_mtime > _FOLDER_SECONDS:
                folder.rmdir()
