"""The HTTP interface: /change and /describe."""

import html
import math
from typing import Any

import gradio as gr
from fastapi.concurrency import run_in_threadpool

from captioning.core.captioner import Captioner
from captioning.core.errors import InputError
from captioning.core.events import Progress
from captioning.core.pictures import Picture
from captioning.core.protocol import Perturbation
from captioning.core.shipped import AUTOMATIC, FOR_PHOTOS
from captioning.server.questions import automatic_choices
from captioning.server.queues import Queues
from captioning.server.registry import Registry
from captioning.server.uploads import upload_field, uploaded

# Calls of one route that Gradio's queue lets through. More than work at once, as some may be waiting for a backbone.
CALLS_AT_ONCE = 8


def add_routes(registry: Registry, queues: Queues) -> None:
    """Call inside a Blocks. The components are invisible: they only give the routes their types and defaults."""

    async def answered(
        files: list[str],
        name: str,
        beam: int | None,
        caption: str,
        prefix: str,
        noise: tuple[float, float, int] | None = None,
    ) -> dict[str, Any]:
        def models_needed() -> list[Captioner]:
            return [
                registry.model(each, len(files))
                for each in (automatic_choices(len(files)) if name == AUTOMATIC else [name])
            ]

        def explain() -> dict[str, Any]:
            if not all(files):
                raise InputError("A picture is missing from the request.")
            pictures = [Picture.of(uploaded(file)) for file in files]
            model = registry.model_for(name, pictures)
            explanation = model.explain(
                pictures,
                beam=beam,
                caption=caption or None,
                prefix=prefix or None,
                perturb=Perturbation(*noise) if noise else None,
            )
            return explanation.to_dict()

        try:
            return await queues.run("models", await run_in_threadpool(models_needed), Progress(), explain)
        except InputError as error:
            raise gr.Error(html.escape(registry.message_of(error), quote=False), print_exception=False) from None

    async def change(
        before: str,
        after: str,
        model: str = AUTOMATIC,
        beam: int | None = None,
        caption: str = "",
        prefix: str = "",
        gamma: float = 0.0,
        c: float = Perturbation.c,
        seed: int = 0,
    ) -> dict[str, Any]:
        """What changed between two pictures, with the maps. A gamma above 0 perturbs them as RAF does."""
        noise = (gamma, c, seed) if gamma else None
        return await answered([before, after], model, beam, caption, prefix, noise)

    async def describe(
        photo: str, model: str = FOR_PHOTOS[0], beam: int | None = None, caption: str = "", prefix: str = ""
    ) -> dict[str, Any]:
        """A caption for a photo, with each word's concepts and map."""
        return await answered([photo], model, beam, caption, prefix)

    def text(value: str = "") -> gr.Textbox:
        return gr.Textbox(value, visible=False)

    def number(value: float | None) -> gr.Number:
        field = gr.Number(value, precision=None if isinstance(value, float) else 0, visible=False)
        rounded = field.preprocess

        def left_to_our_checks(sent: Any) -> Any:
            """Gradio fails without a message on what is not a finite number."""
            return rounded(sent) if isinstance(sent, float) and math.isfinite(sent) else sent

        field.preprocess = left_to_our_checks  # type: ignore[assignment]
        return field

    forced = [text(), text()]
    routes = {
        change: [
            upload_field("before"),
            upload_field("after"),
            text(AUTOMATIC),
            number(None),
            *forced,
            number(0.0),
            number(Perturbation.c),
            number(0),
        ],
        describe: [upload_field("photo"), text(FOR_PHOTOS[0]), number(None), *forced],
    }
    for route, inputs in routes.items():
        record = gr.JSON(label="record", visible=False)
        gr.Button(visible=False).click(route, inputs, record, api_name=route.__name__, concurrency_limit=CALLS_AT_ONCE)
