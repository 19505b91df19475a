"""Builds and launches the page."""

import json
import logging
import os
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import gradio as gr
from starlette.middleware import Middleware

from captioning.analysis.models import explain_all
from captioning.core.errors import InputError
from captioning.core.limits import MAX_UPLOAD_BYTES, UPLOAD_LIFETIME_SECONDS
from captioning.ui import viewer_actions, workbench_actions
from captioning.ui.api import add_routes
from captioning.ui.registry import Library
from captioning.ui.request_limiter import WAITING, Gate
from captioning.ui.request_size import RequestLimits
from captioning.ui.uploads import sweep_empty_folders
from captioning.ui.zero_gpu import add_gpu_handler
from captioning.views.report import WEB as VIEWER
from captioning.views.report import web_text

WEB = Path(__file__).parent / "web"
_ACTIONS = {action.__name__: action for action in (*viewer_actions.ACTIONS, *workbench_actions.ACTIONS)}
_SHARED_SCRIPTS = ("controls.js", "charts.js", "what_if.js", "explorer.js")
_SWEEP_SECONDS = 300
_HEADER = "<h1>Caption Lens</h1><p>See why a captioning model said what it said.</p>"


def answer(library: Library, gate: Gate, request: Any) -> dict[str, Any]:
    """The reply to one of the viewer's requests, or {"error": a message}."""
    try:
        return gate.run(lambda: _ACTIONS[request["action"]](library, request))
    except InputError as error:
        return {"error": str(error)}
    except Exception:
        logging.getLogger(__name__).exception("A request failed")
        return {"error": "The app could not answer that request. The server's log has the details."}


def build_page(library: Library) -> gr.Blocks:
    gate = Gate()

    def ask(request: Any) -> str:
        return json.dumps(answer(library, gate, request), separators=(",", ":"))  # far faster than FastAPI's encoder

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
        add_routes(library, gate)
        add_gpu_handler()
    return page.queue(max_size=WAITING)


def launch(
    checkpoints: Sequence[Path] = (), runs: Sequence[Path] = (), *, public: bool = False, wait: bool = True
) -> gr.Blocks:
    """Gradio reads GRADIO_SERVER_PORT and GRADIO_SERVER_NAME. A host that others can reach counts as public."""
    reachable = os.environ.get("GRADIO_SERVER_NAME", "localhost") not in ("localhost", "127.0.0.1", "::1")
    shared = "SPACE_ID" in os.environ or os.environ.get("GRADIO_SHARE", "").lower() == "true"
    library = Library(checkpoints, runs, public=public or reachable or shared)
    page = build_page(library)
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
    threading.Thread(target=_keep_house, args=[library], daemon=True).start()
    if wait:
        page.block_thread()
    return page


def _keep_house(library: Library) -> None:
    """Loads the backbones before they are asked for, then deletes old runs for as long as the app lives."""
    for name in ("mvam-raf", "wwt-rl"):
        with suppress(InputError):  # a visitor who needs that model gets the message
            model = library.model(name)
            fitting = (p.example.pictures for p in library.showpieces.values())
            list(explain_all(model, [next(p for p in fitting if (len(p) == 2) == (library.kinds[name] == "mvam"))]))
    while True:
        time.sleep(_SWEEP_SECONDS)
        library.visitor_runs.sweep()
        sweep_empty_folders()
