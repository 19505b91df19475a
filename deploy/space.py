"""Uploads this checkout as a Hugging Face Space, or a report as a static one: `python deploy/space.py --help`."""

import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer
from huggingface_hub import HfApi, SpaceHardware, metadata_load, metadata_save
from huggingface_hub.errors import HfHubHTTPError

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))  # the checkout need not be installed

from captioning.cli.reporting import note, reported
from captioning.core.errors import InputError, counted
from captioning.core.shipped import TITLES

ROOT = Path(__file__).resolve().parent.parent
_FILES = ("README.md", "CHANGELOG.md", "CONTRIBUTING.md", "LICENSE", "app.py", "requirements.txt")
_FOLDERS = ("captioning", "assets", "docs")
_OWN = Path("own")  # the Space's folder for the researcher's checkpoints and runs
_LAUNCHER = "start.py"  # a Space cannot give its app any arguments
_LAUNCHER_TEXT = '''"""Launches app.py with this Space's own checkpoints and runs."""

import os
import runpy
import sys
from pathlib import Path

os.chdir(Path(__file__).resolve().parent)
sys.argv = {command!r}
runpy.run_path("app.py", run_name="__main__")
'''
_STATIC_README = "---\ntitle: Caption Lens report\nsdk: static\n---\n"
_ADVICE = {
    401: "Log in with `hf auth login`.",
    402: "A Space on CPU hardware needs a paid plan. A free account can use --zero-gpu or --report.",
    403: "Your token must be allowed to write to this owner's Spaces.",
}


def stage_report(folder: Path, report: Path) -> None:
    shutil.copyfile(report, folder / "index.html")
    (folder / "README.md").write_text(_STATIC_README, encoding="utf-8")


def stage_app(folder: Path, checkpoints: Sequence[str], runs: Sequence[Path]) -> None:
    for name in _FILES:
        shutil.copyfile(ROOT / name, folder / name)
    for name in _FOLDERS:
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    if checkpoints or runs:
        _stage_own_work(folder, checkpoints, runs)


def _stage_own_work(folder: Path, checkpoints: Sequence[str], runs: Sequence[Path]) -> None:
    """Each gets a numbered folder, as two may have one name."""
    # These import torch, which the plain app's upload does without.
    from captioning.models.published import copy_for_sharing
    from captioning.models.registry import load_trained
    from captioning.runs.schema import ModelEntry
    from captioning.runs.sharing import copy_run_for_sharing

    command = ["app.py", "--public"]
    brought = {}
    for number, source in enumerate(checkpoints, 1):
        model = load_trained(source)
        place = (_OWN / "checkpoints" / str(number) / model.name).as_posix()
        copy_for_sharing(source, folder / place)
        brought[place] = model.info
        command += ["--checkpoint", place]

    def source_there(entry: ModelEntry) -> str | None:
        """A model's weights are only uploaded where the user names them."""
        same = (place for place, info in brought.items() if entry.is_of_model(info))
        return entry.source if entry.source in TITLES else next(same, None)

    for number, run in enumerate(runs, 1):
        place = (_OWN / "runs" / str(number) / run.name).as_posix()
        copy_run_for_sharing(run, folder / place, source_there)
        _say_what_is_shared(run, folder / place)
        command += ["--run", place]

    (folder / _LAUNCHER).write_text(_LAUNCHER_TEXT.format(command=command), encoding="utf-8")
    front = metadata_load(folder / "README.md") or {}
    preloaded = [*front["preload_from_hub"], *(line for place in brought for line in _preloads(folder / place))]
    front |= {"app_file": _LAUNCHER, "preload_from_hub": list(dict.fromkeys(preloaded))}
    metadata_save(folder / "README.md", front)


def _preloads(checkpoint: Path) -> list[str]:
    """Its backbone, as the README's front matter names what the Space downloads when it is built."""
    from captioning.core.checkpoints import read_metadata
    from captioning.models.backbones.specs import backbone_spec
    from captioning.models.backbones.weights import HubWeights, TorchvisionWeights

    weights = backbone_spec(read_metadata(checkpoint).backbone).weights
    if isinstance(weights, TorchvisionWeights):
        note(f"The backbone of {checkpoint.name} is not on the Hub, so the Space downloads it after each restart.")
    on_the_hub = [part for part in getattr(weights, "parts", [weights]) if isinstance(part, HubWeights)]
    return [f"{part.repository} {','.join(part.files)} {part.revision}" for part in on_the_hub]


def _say_what_is_shared(original: Path, copy: Path) -> None:
    from captioning.runs.run import Run

    ours, theirs = Run(original), Run(copy, with_notes=False)
    pictures = sum(file.is_file() for file in (copy.parent / "pictures").rglob("*"))
    note(
        f"{original.name} brings its references, its table's other columns "
        f"and {counted(pictures, 'picture file')}, unchanged. "
        "Anyone who can open the Space can download them."
    )
    if notes := ours.notes():
        note(
            f"Your notes and verdicts on {counted(len(notes), 'case')} of {original.name} stay on this computer. "
            "The Space shows the judge's verdicts."
        )
    for entry, (name, shared) in zip(ours.about.models.values(), theirs.about.models.items(), strict=True):
        if entry.source and not shared.source:
            note(
                f"{name} is not uploaded, so {original.name} shows its stored answers and takes no what-ifs for it. "
                "If it is a checkpoint, add it with --checkpoint."
            )
    ours.store.close()
    theirs.store.close()


def upload(folder: Path, space: str, *, is_static: bool, zero_gpu: bool, private: bool) -> str:
    hub, sdk = HfApi(), "static" if is_static else "gradio"
    hardware = SpaceHardware.ZERO_A10G if zero_gpu else None
    url = hub.create_repo(
        space, repo_type="space", space_sdk=sdk, space_hardware=hardware, private=private or None, exist_ok=True
    )
    if private and not hub.space_info(url.repo_id).private:
        raise InputError(f"{space} exists and is public, so nothing was uploaded. Make it private in its settings.")
    if hardware:  # a Space that was there already has kept its own
        hub.request_space_hardware(url.repo_id, hardware)
    # Such as the weights of a replaced checkpoint, or a run that is no longer named.
    stale = None if is_static else [_LAUNCHER, *(f"{name}/*" for name in (*_FOLDERS, _OWN))]
    hub.upload_folder(repo_id=url.repo_id, repo_type="space", folder_path=folder, delete_patterns=stale)
    return str(url)


@reported()
def main(
    space: Annotated[str, typer.Argument(help="The Space, as owner/name. With --stage-only, a new folder.")],
    zero_gpu: Annotated[
        bool, typer.Option("--zero-gpu", help="Put it on ZeroGPU, which a free account can use.")
    ] = False,
    checkpoint: Annotated[
        list[str] | None, typer.Option(help="Offer this checkpoint too: a folder or hub:OWNER/NAME. Repeatable.")
    ] = None,
    run: Annotated[
        list[Path] | None, typer.Option(help="Offer this run too, and upload its pictures. Repeatable.")
    ] = None,
    private: Annotated[bool, typer.Option("--private", help="Make a private Space. [default: public]")] = False,
    report: Annotated[
        Path | None, typer.Option(exists=True, help="Publish this HTML report as a static Space.")
    ] = None,
    stage_only: Annotated[bool, typer.Option("--stage-only", help="Copy the files there and upload nothing.")] = False,
) -> None:
    """Log in first with `hf auth login`. The Hub's client is used because `git push` refuses binary files."""
    if report and (zero_gpu or checkpoint or run):
        raise typer.BadParameter("A report is a static Space. Leave out --zero-gpu, --checkpoint and --run.")
    if stage_only and Path(space).exists():
        raise typer.BadParameter(f"{space} exists. Name a new folder.")
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "space")).mkdir()
        if report:
            stage_report(folder, report)
        else:
            stage_app(folder, checkpoint or (), run or ())
        if stage_only:
            # Only now, so that a failure leaves no half-cleaned run; and copied, as the pictures are hard links.
            shutil.copytree(folder, space)
            return
        try:
            print(upload(folder, space, is_static=bool(report), zero_gpu=zero_gpu, private=private))
        except HfHubHTTPError as error:
            status = error.response.status_code
            cause = " ".join((error.server_message or f"status {status}").split())
            raise InputError(f"the Hub refused {space} ({cause}). {_ADVICE.get(status, '')}") from None


if __name__ == "__main__":
    typer.run(main)
