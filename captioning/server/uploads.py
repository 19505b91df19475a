"""A visitor's files. Only what was uploaded is read: never another path on the server, and never a URL."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import gradio as gr
from gradio.utils import get_upload_folder

from captioning.core.errors import InputError
from captioning.core.limits import UPLOAD_LIFETIME_SECONDS

_ONLY_UPLOADS = "Upload the file itself: a path on the server or a URL is not accepted."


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


def own_upload_folder() -> Path:
    """Other apps share Gradio's folder. Ours lies inside it, so all that is in ours can be deleted by its age."""
    return Path(get_upload_folder(), "caption-lens").resolve()


def delete_expired_uploads(now: float, lifetime: float) -> None:
    """Also those of an app that was stopped, which Gradio's own cleanup knows nothing of."""
    for file in own_upload_folder().glob("*/*"):
        with suppress(FileNotFoundError):  # another app came first
            if now - file.stat().st_mtime > lifetime:
                file.unlink()
                with suppress(OSError):  # it holds the same content under another name
                    file.parent.rmdir()
