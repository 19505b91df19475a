"""The HTTP interface: /change and /describe."""

import html
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gradio as gr

from captioning.core.errors import InputError
from captioning.core.explanation import Explanation
from captioning.models.mvam.choice import AUTOMATIC
from captioning.models.mvam.perturbation import Perturbation
from captioning.models.wwt.captioner import DEFAULT_BEAM, ThemeCaptioner
from captioning.ui.registry import Library
from captioning.ui.request_limiter import WORKING, Gate
from captioning.ui.uploads import upload_field, uploaded


def add_routes(library: Library, gate: Gate) -> None:
    """Call inside a Blocks. The components are invisible: they only give the routes their types and defaults."""

    def answered(explain: Callable[..., Explanation], *files: str | None) -> dict[str, Any]:
        try:
            if not all(files):
                raise InputError("A picture is missing from the request.")
            return gate.run(lambda: explain(*map(uploaded, files)).to_dict())
        except InputError as error:
            raise gr.Error(html.escape(str(error), quote=False), print_exception=False) from None

    def change(
        before: str,
        after: str,
        model: str = AUTOMATIC,
        beam: int = 1,
        caption: str = "",
        prefix: str = "",
        gamma: float = 0.0,
        c: float = Perturbation.c,
        seed: int = 0,
    ) -> dict[str, Any]:
        """What changed between two pictures, with the maps. A gamma above 0 perturbs them as RAF does."""

        def explain(*pair: Path) -> Explanation:
            perturb = Perturbation(gamma, c, seed) if gamma else None
            chosen = library.change_model(model, *pair)
            return chosen.explain(*pair, beam=beam, caption=caption or None, prefix=prefix or None, perturb=perturb)

        return answered(explain, before, after)

    def describe(
        photo: str, model: str = "wwt-rl", beam: int = DEFAULT_BEAM, caption: str = "", prefix: str = ""
    ) -> dict[str, Any]:
        """A caption for a photo, with each word's concepts and map."""

        def explain(file: Path) -> Explanation:
            chosen = library.model(model, "wwt")
            assert isinstance(chosen, ThemeCaptioner)
            return chosen.explain(file, beam=beam, caption=caption or None, prefix=prefix or None)

        return answered(explain, photo)

    def text(value: str = "") -> gr.Textbox:
        return gr.Textbox(value, visible=False)

    def number(value: float) -> gr.Number:
        return gr.Number(value, precision=0 if isinstance(value, int) else None, visible=False)

    forced = [text(), text()]
    routes = {
        change: [
            upload_field("before"),
            upload_field("after"),
            text(AUTOMATIC),
            number(1),
            *forced,
            number(0.0),
            number(Perturbation.c),
            number(0),
        ],
        describe: [upload_field("photo"), text("wwt-rl"), number(DEFAULT_BEAM), *forced],
    }
    for route, inputs in routes.items():
        record = gr.JSON(label="record", visible=False)
        gr.Button(visible=False).click(route, inputs, record, api_name=route.__name__, concurrency_limit=WORKING)
