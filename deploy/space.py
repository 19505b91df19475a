"""Uploads this checkout as a Hugging Face Space, or a report as a static one: `python deploy/space.py --help`."""

import shutil
import tempfile
from pathlib import Path
from typing import Annotated

import typer
from huggingface_hub import HfApi, SpaceHardware
from huggingface_hub.errors import HfHubHTTPError

ROOT = Path(__file__).resolve().parent.parent
_FILES = ("README.md", "LICENSE", "app.py", "requirements.txt")
_FOLDERS = ("captioning", "assets", "docs")
_STATIC_README = "---\ntitle: Caption Lens report\nsdk: static\n---\n"
_ADVICE = {
    401: "Log in with `hf auth login`.",
    402: "A Space on CPU hardware needs a paid plan. A free account can use --zero-gpu or --report.",
    403: "Your token must be allowed to write to this owner's Spaces.",
}


def stage(folder: Path, report: Path | None) -> None:
    folder.mkdir(parents=True)
    if report:
        shutil.copyfile(report, folder / "index.html")
        (folder / "README.md").write_text(_STATIC_README, encoding="utf-8")
        return
    for name in _FILES:
        shutil.copyfile(ROOT / name, folder / name)
    for name in _FOLDERS:
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__", ".*"))


def upload(folder: Path, space: str, *, is_static: bool, zero_gpu: bool) -> str:
    hub, sdk = HfApi(), "static" if is_static else "gradio"
    hardware = SpaceHardware.ZERO_A10G if zero_gpu else None
    url = hub.create_repo(space, repo_type="space", space_sdk=sdk, space_hardware=hardware, exist_ok=True)
    if hardware:  # a Space that was there already has kept its own
        hub.request_space_hardware(url.repo_id, hardware)
    stale = None if is_static else [f"{name}/*" for name in _FOLDERS]  # such as the weights of a replaced checkpoint
    hub.upload_folder(repo_id=url.repo_id, repo_type="space", folder_path=folder, delete_patterns=stale)
    return str(url)


def main(
    space: Annotated[str, typer.Argument(help="The Space, as owner/name. With --stage-only, a new folder.")],
    zero_gpu: Annotated[
        bool, typer.Option("--zero-gpu", help="Put it on ZeroGPU, which a free account can use.")
    ] = False,
    report: Annotated[
        Path | None, typer.Option(exists=True, help="Publish this HTML report as a static Space.")
    ] = None,
    stage_only: Annotated[bool, typer.Option("--stage-only", help="Copy the files there and upload nothing.")] = False,
) -> None:
    """Log in first with `hf auth login`. The Hub's client is used because `git push` refuses binary files."""
    if report and zero_gpu:
        raise typer.BadParameter("A report is a static Space, which has no hardware. Leave out --zero-gpu.")
    if stage_only:
        if Path(space).exists():
            raise typer.BadParameter(f"{space} exists. Name a new folder.")
        return stage(Path(space), report)
    with tempfile.TemporaryDirectory() as scratch:
        stage(Path(scratch, "space"), report)
        try:
            url = upload(Path(scratch, "space"), space, is_static=bool(report), zero_gpu=zero_gpu)
        except HfHubHTTPError as error:
            status = error.response.status_code
            cause = " ".join((error.server_message or f"status {status}").split())
            typer.echo(f"Error: the Hub refused {space} ({cause}). {_ADVICE.get(status, '')}", err=True)
            raise typer.Exit(1) from None
    print(url)


if __name__ == "__main__":
    typer.run(main)
