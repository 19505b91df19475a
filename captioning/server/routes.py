"""The page's own addresses: its modules and styles, served as they are, and the one route that answers it."""

import hashlib
import json
from functools import cache

from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from captioning.core.errors import InputError
from captioning.figures.report import WEB as VIEWER
from captioning.server.actions import answer
from captioning.server.registry import Registry
from captioning.server.request_limiter import RequestLimiter

WEB = VIEWER.parent
# Under their paths in the package, so that an import means the same to the browser and to the type checker.
_FOLDERS = {"web": WEB}
_JSON = "application/json"


def of_the_page(registry: Registry, limiter: RequestLimiter) -> list[BaseRoute]:
    async def ask(request: Request) -> Response:
        # A browser lets another site send a form or plain text here unasked, but not JSON.
        if request.headers.get("content-type") != _JSON:
            return PlainTextResponse(f"The request must be {_JSON}.", 415)
        try:
            sent = await request.json()
        except ValueError:
            return PlainTextResponse("The request is not valid JSON.", 400)
        reply = await answer(registry, limiter, sent)
        return Response(json.dumps(reply, separators=(",", ":")), media_type=_JSON)

    def download_run(request: Request) -> Response:
        try:
            archive = registry.visitor_runs.archive(request.path_params["name"])
        except InputError as error:
            return PlainTextResponse(str(error), 404)
        return FileResponse(archive, filename="caption-lens-run.zip")

    files = [Mount(f"{_prefix()}/{name}", _Files(directory=folder)) for name, folder in _FOLDERS.items()]
    return [Route("/lens/ask", ask, methods=["POST"]), Route("/lens/runs/{name}", download_run), *files]


def loader() -> str:
    """Gradio runs this with `element` at hand. The modules are all fetched at once, not as each is found."""
    modules = [
        f"{name}/{path.relative_to(folder).as_posix()}"
        for name, folder in _FOLDERS.items()
        for path in sorted(folder.rglob("*.js"))
    ]
    return f"""
        const root = window.gradio_config.root;
        for (const module of {json.dumps(modules)}) {{
          const href = `${{root}}{_prefix()}/${{module}}`;
          document.head.append(Object.assign(document.createElement("link"), {{ rel: "modulepreload", href }}));
        }}
        import(`${{root}}{_prefix()}/web/main.js`).then(
          (page) => page.start(element, root),
          () => element.append("The page could not be loaded. Check the connection and reload it."),
        );
    """


class _Files(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        if path.endswith(".js"):  # Windows may call it plain text, which no browser runs as a module
            response.headers["content-type"] = "text/javascript; charset=utf-8"
        return response


@cache
def _prefix() -> str:
    """With a checksum, so that a browser never mixes an old module from its cache with a new one."""
    digest = hashlib.sha256()
    for folder in _FOLDERS.values():
        for path in sorted(folder.rglob("*.*")):
            digest.update(path.read_bytes())
    return f"/lens/{digest.hexdigest()[:12]}"
