"""Builds and launches the page."""

import asyncio
import json
import os
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr
from starlette.middleware import Middleware

from captioning.core.errors import InputError
from captioning.core.limits import MAX_UPLOAD_BYTES, UPLOAD_LIFETIME_SECONDS
from captioning.core.shipped import FOR_PHOTOS, FOR_SCENE_PAIRS
from captioning.models.registry import ModelSource
from captioning.ui.actions import answer
from captioning.ui.api import add_routes
from captioning.ui.registry import Registry
from captioning.ui.request_limiter import WAITING, RequestLimiter
from captioning.ui.request_size import RequestLimits
from captioning.ui.uploads import sweep_empty_folders
from captioning.ui.zero_gpu import add_gpu_handler
from captioning.views.report import WEB as VIEWER
from captioning.views.report import web_text

WEB = Path(__file__).parent / "web"
_SHARED_SCRIPTS = ("controls.js", "charts.js", "what_if.js", "explorer.js")
_SWEEP_SECONDS = 300
_HEADER = "<h1>Caption Lens</h1><p>See why a captioning model said what it said.</p>"


def build_page(registry: Registry, limiter: RequestLimiter) -> gr.Blocks:
    async def ask(request: Any) -> str:
        reply = await answer(registry, limiter, request)
        return json.dumps(reply, separators=(",", ":"))  # far faster than FastAPI's encoder

    def viewer(start: str, *scripts: str) -> None:
        parts = [web_text(VIEWER, "dom.js", "overlay.js", "records.js"), web_text(WEB, *_SHARED_SCRIPTS, *scripts)]
        script = "\n".join([*parts, f"mount(element, server, upload, {start});"])
        gr.HTML(
            html_template='<div class="lens"></div>', js_on_load=script, server_functions=[ask], apply_default_css=False
        )

    def tab_of_link(request: gr.Request) -> Any:
        return gr.Tabs(selected="errors") if "run" in request.query_params else gr.skip()

    lifetime = (_SWEEP_SECONDS, UPLOAD_LIFETIME_SECONDS - _SWEEP_SECONDS)
    with gr.Blocks(title="Caption Lens", delete_cache=lifetime, analytics_enabled=False) as page:
        gr.HTML(_HEADER, elem_id="masthead", js_on_load=None, apply_default_css=False)
        with gr.Tabs() as tabs:
            with gr.Tab("What changed?", id="change"):
                viewer("changeTab", "inputs.js", "demo_tabs.js")
            with gr.Tab("What and where", id="photo"):
                viewer("photoTab", "inputs.js", "demo_tabs.js")
            with gr.Tab("Errors", id="errors"):
                viewer("errorsTab", "notes.js", "slices.js", "playground.js", "own_run.js", "workbench.js")
            with gr.Tab("About", id="about"):
                gr.Markdown(web_text(WEB, "about.md"), elem_id="about")
        page.load(tab_of_link, None, tabs, api_visibility="private", queue=False, show_progress="hidden")
        add_routes(registry, limiter)
        add_gpu_handler()
    return page.queue(max_size=WAITING)


def launch(
    models: Sequence[ModelSource] = (), runs: Sequence[Path] = (), *, public: bool = False, wait: bool = True
) -> gr.Blocks:
    """Gradio reads GRADIO_SERVER_PORT and GRADIO_SERVER_NAME. A host that others can reach counts as public."""
    reachable = os.environ.get("GRADIO_SERVER_NAME", "localhost") not in ("localhost", "127.0.0.1", "::1")
    shared = "SPACE_ID" in os.environ or os.environ.get("GRADIO_SHARE", "").lower() == "true"
    registry = Registry(models, runs, public=public or reachable or shared)
    limiter = RequestLimiter()
    page = build_page(registry, limiter)
    page.launch(
        theme=gr.themes.Base(primary_hue="violet", font=["system-ui", "sans-serif"], font_mono=["monospace"]),
        css=web_text(VIEWER, "viewer.css") + web_text(WEB, "page.css"),
        max_file_size=MAX_UPLOAD_BYTES,
        app_kwargs={"middleware": [Middleware(RequestLimits)]},
        footer_links=["api", "gradio"],
        state_session_capacity=100,  # the page keeps nothing there
        ssr_mode=False,
        prevent_thread_lock=True,
    )
    threading.Thread(target=_keep_house, args=[registry, limiter], daemon=True).start()
    if wait:
        page.block_thread()
    return page


def _keep_house(registry: Registry, limiter: RequestLimiter) -> None:
    """Loads the backbones before they are asked for, then deletes old runs for as long as the app lives."""
    for name in (FOR_SCENE_PAIRS[0], FOR_PHOTOS[0]):
        with suppress(InputError):  # a visitor who needs that model gets the message
            asyncio.run(limiter.run("models", partial(_warm_up, registry, name)))
    while True:
        time.sleep(_SWEEP_SECONDS)
        registry.visitor_runs.sweep()
        sweep_empty_folders()


def _warm_up(registry: Registry, name: str) -> None:
    model = registry.model(name)
    inputs = (credited.example.pictures for credited in registry.examples.values())
    model.explain(next(pictures for pictures in inputs if len(pictures) == model.info.pictures))
