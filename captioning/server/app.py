"""The app: a Gradio page with our routes, either launched by Gradio or handed over as an ASGI application."""

import asyncio
import json
import logging
import os
import sys
import threading
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr
import torch
from fastapi import Depends, FastAPI, HTTPException, Request
from starlette.middleware import Middleware
from starlette.types import ASGIApp, Receive, Scope, Send

from captioning.core.errors import InputError
from captioning.core.events import Progress
from captioning.core.limits import MAX_UPLOAD_BYTES, UPLOAD_LIFETIME_SECONDS
from captioning.core.shipped import FOR_PHOTOS, FOR_SCENE_PAIRS, title_of
from captioning.models.registry import ModelSource
from captioning.server.api import add_routes
from captioning.server.examples import bundled_examples
from captioning.server.queues import WAITING, Queues
from captioning.server.registry import Registry
from captioning.server.request_size import RequestLimits
from captioning.server.routes import PREFIX, page_router
from captioning.server.routes.files import WEB, files_version, page_files
from captioning.server.uploads import delete_expired_uploads, own_upload_folder

_CLEANUP_SECONDS = 300
_log = logging.getLogger(__name__)


def create_app(
    models: Sequence[ModelSource] = (), runs: Sequence[str | os.PathLike[str]] = (), *, public: bool = True
) -> FastAPI:
    """An ASGI application: serve it, or mount it under a path of another.

    `models` are whatever `load` takes or returns, and `runs` the files of runs for the Errors tab. It cannot tell who
    will reach it, so visitors' notes stay in their browsers unless `public` is false.
    """
    return App(Registry(models, [Path(run).expanduser() for run in runs], public=public)).as_asgi()


def launch(models: Sequence[ModelSource] = (), runs: Sequence[Path] = (), *, public: bool = False) -> None:
    """Gradio reads GRADIO_SERVER_PORT and GRADIO_SERVER_NAME. A host that others can reach counts as public."""
    reachable = os.environ.get("GRADIO_SERVER_NAME", "localhost") not in ("localhost", "127.0.0.1", "::1")
    shared = "SPACE_ID" in os.environ or os.environ.get("GRADIO_SHARE", "").lower() == "true"
    app = App(Registry(models, runs, public=public or reachable or shared))
    # The page keeps nothing in Gradio's sessions. ZeroGPU and share links both hang on Gradio's own `launch`.
    app.page.launch(**app.gradio_options(), state_session_capacity=100, prevent_thread_lock=True)
    app.start_background_work()
    app.page.block_thread()


class App:
    def __init__(self, registry: Registry) -> None:
        self.registry = registry
        self.queues = Queues()
        registry.is_warming_up = True
        # With `delete_cache`, Gradio also deletes the uploads at Ctrl+C.
        lifetime = (UPLOAD_LIFETIME_SECONDS, UPLOAD_LIFETIME_SECONDS)
        with gr.Blocks(title="Caption Lens", delete_cache=lifetime, analytics_enabled=False, fill_width=True) as page:
            gr.HTML(js_on_load=_loader(), apply_default_css=False, elem_id="lens")
            add_routes(registry, self.queues)
            _add_zero_gpu_handler()
        self.page: gr.Blocks = page.queue(max_size=WAITING)

    def gradio_options(self) -> dict[str, Any]:
        router = page_router(self.registry, self.queues, guards=[Depends(_require_login)])
        return {
            "auth": _login_from_the_environment(),
            "theme": gr.themes.Base(primary_hue="violet", font=["system-ui", "sans-serif"], font_mono=["monospace"]),
            "css_paths": WEB / "gradio.css",
            "max_file_size": MAX_UPLOAD_BYTES,
            "app_kwargs": {
                "middleware": [Middleware(RequestLimits), Middleware(_UploadsApart)],
                "routes": router.routes,
            },
            "footer_links": ["api", "gradio"],
            "ssr_mode": False,
        }

    def as_asgi(self) -> FastAPI:
        outer = FastAPI(openapi_url=None)
        outer.add_middleware(_StartsGradio, page=self.page)
        gr.mount_gradio_app(outer, self.page, path="", **self.gradio_options())
        self.start_background_work()
        return outer

    def start_background_work(self) -> None:
        threading.Thread(target=asyncio.run, args=[self.warm_up()], daemon=True).start()
        threading.Thread(target=self._keep_cleaning_up, daemon=True).start()

    async def warm_up(self) -> None:
        """Loads the backbones before they are asked for."""
        examples = [credited.example.pictures for credited in bundled_examples().values()]
        for name in (FOR_SCENE_PAIRS[0], FOR_PHOTOS[0]):
            try:
                model = self.registry.model(name)
                pictures = next(pictures for pictures in examples if len(pictures) == model.info.pictures)
                await self.queues.run("models", [model], Progress(), partial(model.explain, pictures))
            except InputError:
                pass  # a visitor who needs that model gets the message
            except Exception:
                _log.exception("%s could not be loaded", name)
                self.registry.warm_up_problem = (
                    f"{title_of(name)} could not be loaded. The server's log has the details."
                )
        self.registry.is_warming_up = False

    def clean_up(self, now: float) -> None:
        """Deletes what has expired. What fails is tried again the next time."""
        lifetime = UPLOAD_LIFETIME_SECONDS - _CLEANUP_SECONDS  # so that none outlasts the promised time
        for delete in (
            partial(self.registry.visitor_runs.delete_expired, now),
            partial(delete_expired_uploads, now, lifetime),
        ):
            try:
                delete()
            except Exception:
                _log.exception("Expired files could not be deleted")

    def _keep_cleaning_up(self) -> None:
        while True:
            self.clean_up(time.time())
            time.sleep(_CLEANUP_SECONDS)


class _UploadsApart:
    """Gradio has no option for one app's upload folder, and makes its application only as it begins to serve."""

    def __init__(self, app: ASGIApp) -> None:
        self._app, self._folder = app, str(own_upload_folder())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["app"].uploaded_file_dir = self._folder
        await self._app(scope, receive, send)


class _StartsGradio:
    """A mounted application is never told that the server has started, so its first request starts Gradio's queue."""

    def __init__(self, app: ASGIApp, page: gr.Blocks) -> None:
        self._app, self._page = app, page

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and not self._page.is_running:
            self._page.run_startup_events()
        await self._app(scope, receive, send)


def _login_from_the_environment() -> tuple[str, str] | None:
    if (given := os.environ.get("CAPTION_LENS_AUTH")) is None:
        return None
    user, _, password = given.partition(":")
    if not (user and password):  # rather than open to everyone what was meant to be closed
        raise InputError("CAPTION_LENS_AUTH must read user:password. Unset it to do without a login.")
    return user, password


async def _require_login(http: Request) -> None:
    """Gradio guards its own routes. This puts ours behind the same login, if there is one."""
    if not await http.app.is_authenticated(http):
        raise HTTPException(401, "You are not logged in. Reload the page.")


def _loader() -> str:
    """Gradio runs this with `element` at hand. The modules are all fetched at once, not as each is found."""
    modules = [path for path in page_files() if path.endswith(".js")]
    return f"""
        const root = window.gradio_config.root;
        const files = `${{root}}{PREFIX}/files/{files_version()}`;
        for (const module of {json.dumps(modules)}) {{
          const href = `${{files}}/${{module}}`;
          document.head.append(Object.assign(document.createElement("link"), {{ rel: "modulepreload", href }}));
        }}
        import(`${{files}}/main.js`).then(
          (page) => page.start(element, root),
          () => element.append("The page could not be loaded. Check the connection and reload it."),
        );
    """


def _add_zero_gpu_handler() -> None:
    """A Space on ZeroGPU hardware does not start unless some handler asks for the GPU.

    The models stay on the processor: an answer takes less time there than the wait for a GPU, and costs no quota.
    """
    if spaces := sys.modules.get("spaces"):  # app.py imports it first, where it is installed
        name = gr.Textbox(visible=False)
        gr.Button(visible=False).click(spaces.GPU(duration=5)(_gpu_name), None, name, api_visibility="private")


def _gpu_name() -> str:
    return torch.cuda.get_device_name() if torch.cuda.is_available() else "none"
