"""The `app` command."""

from pathlib import Path
from typing import Annotated

import typer

from captioning.cli.reporting import reported


@reported()
def app(
    checkpoint: Annotated[
        list[Path] | None, typer.Option(help="A checkpoint to offer beside ours. Repeatable.")
    ] = None,
    run: Annotated[
        list[Path] | None, typer.Option(help="A run from `analyze`, for the Errors tab. Repeatable.")
    ] = None,
    public: Annotated[
        bool, typer.Option("--public", help="Keep notes in each visitor's browser, not on this disk.")
    ] = False,
    model: Annotated[
        list[str] | None,
        typer.Option(help="A model to offer beside ours: a checkpoint's folder, or package.module:object. Repeatable."),
    ] = None,
) -> None:
    """Serve the page and the API, on GRADIO_SERVER_PORT (7860 if unset)."""
    from captioning.ui.page import launch

    launch([*(checkpoint or ()), *(model or ())], run or (), public=public)
