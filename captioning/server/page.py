"""Builds and launches the page."""

import asyncio
import logging
import os
import threading
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import gradio as gr
from starlette.middleware import Middleware

from captioning.core.errors import InputError
from captioning.core.limits import MAX_UPLOAD_BYTES, UPLOAD_LIFETIME_SECONDS
from captioning.core.shipped import FOR_PHOTOS, FOR_SCENE_PAIRS, title_of
from captioning.models.registry import ModelSource
from captioning.server import routes
from captioning.server.api import add_routes
from captioning.server.examples import bundled_examples
from captioning.server.registry import Registry
from captioning.server.request_limiter import WAITING, RequestLimiter
from captioning.server.request_size import RequestLimits
from captioning.server.uploads import sweep_empty_folders
from captioning.server.zero_gpu import add_gpu_handler

_SWEEP_SECONDS = 300
_log = logging.getLogger(__name__)


def build_page(registry: Registry, limiter: RequestLimiter) -> gr.Blocks:
    lifetime = (_SWEEP_SECONDS, UPLOAD_LIFETIME_SECONDS - _SWEEP_SECONDS)
    with gr.Blocks(title="Caption Lens", delete_cache=lifetime, analytics_enabled=False, fill_width=True) as page:
        gr.HTML(js_on_load=routes.loader(), apply_default_css=False, elem_id="lens")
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
    registry.is_warming_up = True
    page = build_page(registry, limiter)
    page.launch(
        theme=gr.themes.Base(primary_hue="violet", font=["system-ui", "sans-serif"], font_mono=["monospace"]),
        css_paths=routes.WEB / "gradio.css",
        max_file_size=MAX_UPLOAD_BYTES,
        app_kwargs={"middleware": [Middleware(RequestLimits)], "routes": routes.of_the_page(registry, limiter)},
        footer_links=["api", "gradio"],
        state_session_capacity=100,  # the page keeps nothing there
        ssr_mode=False,
        prevent_thread_lock=True,
    )
    threading.Thread(target=warm_up, args=[registry, limiter], daemon=True).start()
    threading.Thread(target=_keep_cleaning_up, args=[registry], daemon=True).start()
    if wait:
        page.block_thread()
    return page


def warm_up(registry: Registry, limiter: RequestLimiter) -> None:
    """Loads the backbones before they are asked for."""
    for name in (FOR_SCENE_PAIRS[0], FOR_PHOTOS[0]):
        try:
            asyncio.run(limiter.run("models", partial(_explain_an_example, registry, name)))
        except InputError:
            pass  # a visitor who needs that model gets the message
        except Exception:
            _log.exception("%s could not be loaded", name)
            registry.warm_up_problem = f"{title_of(name)} could not be loaded. The server's log has the details."
    registry.is_warming_up = False


def clean_up(registry: Registry) -> None:
    """Deletes expired runs and uploads. One that fails is tried again at the next sweep."""
    for sweep in (registry.visitor_runs.sweep, sweep_empty_folders):
        try:
            sweep()
        except Exception:
            _log.exception("Expired files could not be deleted")


def _keep_cleaning_up(registry: Registry) -> None:
    while True:
        time.sleep(_SWEEP_SECONDS)
        clean_up(registry)


def _explain_an_example(registry: Registry, name: str) -> None:
    model = registry.model(name)
    inputs = (credited.example.pictures for credited in bundled_examples().values())
    model.explain(next(pictures for pictures in inputs if len(pictures) == model.info.pictures))
