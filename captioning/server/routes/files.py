"""The page's modules and styles, served as they are."""

import hashlib
from functools import cache
from pathlib import Path

from fastapi import APIRouter, HTTPException, Response

from captioning.figures.viewer import WEB as VIEWER

router = APIRouter()

WEB = VIEWER.parent
# Not guessed by the system: Windows may call a script plain text, which no browser runs as a module.
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css"}


@cache
def page_files() -> dict[str, bytes]:
    """By their paths below web/, so that an import means the same to the browser and to the type checker."""
    paths = [path for path in sorted(WEB.rglob("*")) if path.suffix in _MEDIA_TYPES]
    return {path.relative_to(WEB).as_posix(): path.read_bytes() for path in paths}


@cache
def files_version() -> str:
    """It is in their addresses, so that a browser never mixes an old module from its cache with a new one."""
    return hashlib.sha256(b"".join(page_files().values())).hexdigest()[:12]


# A route, as a mounted folder of static files loses its way behind a proxy that strips the app's sub-path.
@router.get("/files/{version}/{path:path}", include_in_schema=False)
async def page_file(version: str, path: str) -> Response:
    if version != files_version() or path not in page_files():
        raise HTTPException(404)
    headers = {"cache-control": "private, max-age=31536000, immutable"}
    return Response(page_files()[path], headers=headers, media_type=_MEDIA_TYPES[Path(path).suffix])
