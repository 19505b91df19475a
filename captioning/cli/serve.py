"""The `app` command."""

from pathlib import Path
from typing import Annotated

import typer

from captioning.cli.options import OWN_MODEL, MapMethod, MaxTokens, Prompt
from captioning.cli.reporting import reported


@reported()
def app(
    checkpoint: Annotated[
        list[Path] | None,
        typer.Option(help="A checkpoint's folder or hub:OWNER/NAME, to offer beside ours. Repeatable."),
    ] = None,
    run: Annotated[
        list[Path] | None, typer.Option(help="A run from `analyze`, for the Errors tab. Repeatable.")
    ] = None,
    public: Annotated[
        bool, typer.Option("--public", help="Keep notes in each visitor's browser, not on this disk.")
    ] = False,
    model: Annotated[
        list[str] | None, typer.Option(help=f"A model to offer beside ours: {OWN_MODEL}. Repeatable.")
    ] = None,
    prompt: Prompt = None,
    max_tokens: MaxTokens = None,
    map_method: MapMethod = "",
    device: Annotated[str, typer.Option(help="Where those models run: cpu, cuda or mps.")] = "cpu",
) -> None:
    """Serve the page and the API, on GRADIO_SERVER_PORT (7860 if unset)."""
    from captioning.models.registry import load_all
    from captioning.server.app import launch

    models = load_all(
        [*(checkpoint or ()), *(model or ())], device=device, prompt=prompt, max_tokens=max_tokens, map=map_method
    )
    launch(models, run or (), public=public)
