"""`python -m train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from captioning.cli.reporting import Column, Encoding, Unseen, command_line, named_columns, reported, say
from captioning.core.errors import InputError
from captioning.data.selection import read_options

if TYPE_CHECKING:
    from train.settings import Options

DataPaths = Annotated[list[Path] | None, typer.Option("--data", help="A data set's folder or file. Repeatable.")]
Out = Annotated[Path, typer.Option(help="The folder for checkpoints, saved stages and TensorBoard's curves.")]
Settings = Annotated[
    list[str] | None, typer.Option("--set", help="Change a setting, as in entropy.epochs=2. Repeatable.")
]
Test = Annotated[bool, typer.Option(help="Score the test split at the end. Leave it out while you tune.")]
Device = Annotated[str, typer.Option(help="cpu, cuda, cuda:1 or mps; auto takes a GPU if one can be used.")]
Replace = Annotated[bool, typer.Option("--replace", help="Replace what another command, or other data, left there.")]


def _options(device: str, test: bool, replace: bool, encoding: str | None, column: list[str] | None) -> "Options":
    from train.settings import Options  # it imports torch, which --help does without

    return Options(device, test, replace, read_options(encoding, named_columns(column)))


@reported()
def run(
    preset: Annotated[str, typer.Argument(help='A name from `presets`, or "all" for every shipped checkpoint.')],
    data: DataPaths = None,
    out: Out = Path("runs"),
    settings: Settings = None,
    start: Annotated[
        str | None, typer.Option("--from", help="Fine-tune this checkpoint: a name, a folder or hub:OWNER/NAME.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="The new checkpoint's name. [default: the preset's]")] = None,
    test: Test = True,
    replace: Replace = False,
    device: Device = "auto",
    encoding: Encoding = None,
    column: Column = None,
) -> None:
    """Check the data, cache features, train every stage, score and save. Run it again to resume."""
    from captioning.models.published import open_checkpoint
    from train.running import run_preset, run_shipped

    if preset == "all" and (start or name or len(data or ()) != 1):
        raise InputError("`all` needs --data with the one folder of docs/data.md, and takes neither --from nor --name.")
    options = _options(device, test, replace, encoding, column)
    if preset == "all" and data:
        run_shipped(data[0], out, settings or [], options)
    else:
        origin = open_checkpoint(start) if start else None
        run_preset(preset, data or [], out / (name or preset), settings or [], origin, options)


@reported()
def adapt(
    checkpoint: Annotated[str, typer.Argument(help="wwt-rl for photos, mvam-photo for pairs, or any other.")],
    data: Annotated[Path, typer.Argument(help="Your captioned photos or pairs: a folder or a file of captions.")],
    name: Annotated[str, typer.Option(help="The new checkpoint's name.")] = "mine",
    out: Out = Path("runs"),
    settings: Settings = None,
    replace: Replace = False,
    device: Device = "auto",
    encoding: Encoding = None,
    column: Column = None,
) -> None:
    """Teach a model your wording and your things from a few dozen examples, and compare it before and after."""
    from captioning.models.published import open_checkpoint
    from train import adapting

    options = _options(device, False, replace, encoding, column)
    adapting.adapt(open_checkpoint(checkpoint), data, out / name, settings or [], options)


@reported()
def score(
    checkpoint: Annotated[str, typer.Argument(help="A checkpoint's folder, a shipped name or hub:OWNER/NAME.")],
    data: DataPaths = None,
    also: Annotated[list[Path] | None, typer.Option(help="Also score the whole of this data set. Repeatable.")] = None,
    unseen: Unseen = False,
    test: Test = True,
    replace: Replace = False,
    device: Device = "auto",
    encoding: Encoding = None,
    column: Column = None,
) -> None:
    """Score a checkpoint again on the held-out part of its data, and keep the scores in its checkpoint.json."""
    from train.scoring import score_again

    score_again(checkpoint, data or [], also or [], _options(device, test, replace, encoding, column), unseen=unseen)


@reported()
def outlines(
    checkpoint: Annotated[str, typer.Argument(help="A WWT checkpoint's folder, a shipped name or hub:OWNER/NAME.")],
    data: Annotated[Path, typer.Argument(help="A folder with photos, captions.json and instances.json, as in COCO.")],
    unseen: Unseen = False,
    replace: Replace = False,
    device: Device = "auto",
) -> None:
    """Score each word's map against its thing's outline, and keep the scores in the checkpoint.json."""
    from train.scoring import score_outlines

    score_outlines(checkpoint, data, _options(device, False, replace, None, None), unseen=unseen)


@reported()
def names(
    checkpoint: Annotated[str, typer.Argument(help="A WWT checkpoint's folder, a shipped name or hub:OWNER/NAME.")],
    labels: Annotated[Path, typer.Argument(help="A JSON Lines file. Each line has an image, and a list of names.")],
    replace: Replace = False,
    device: Device = "auto",
) -> None:
    """Score how often a caption names its photo's thing, and keep the scores in the checkpoint.json."""
    from train.scoring import score_names

    score_names(checkpoint, labels, _options(device, False, replace, None, None))


@reported()
def publish(
    checkpoint: Annotated[str, typer.Argument(help="A checkpoint's folder.")],
    repository: Annotated[str, typer.Argument(metavar="OWNER/NAME", help="Its place on the Hugging Face Hub.")],
    public: Annotated[bool, typer.Option("--public", help="Let anyone download it. [default: private]")] = False,
    licence: Annotated[
        str | None, typer.Option("--license", help="The Hub's name of the licence that you give it, as cc-by-nc-4.0.")
    ] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Replace another model, or an edited card.")] = False,
    stage_only: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Write the files into this new folder, and upload nothing.")
    ] = None,
) -> None:
    """Upload a checkpoint with a model card, to be loaded as hub:OWNER/NAME. Log in first with `hf auth login`."""
    from train import publishing

    if stage_only:
        publishing.stage(checkpoint, repository, licence, stage_only)
        say(f"The files are in {stage_only}. Nothing was uploaded.")
    else:
        say(publishing.publish(checkpoint, repository, licence, public=public, replace=replace))


@reported()
def table(
    name: Annotated[str, typer.Argument(help="wwt, mvam, raf, wwt-decoding, or MODEL-claims or MODEL-departures.")],
    preset: Annotated[str, typer.Option(help="The recipe that every row starts from.")],
    data: DataPaths = None,
    out: Out = Path("runs"),
    settings: Settings = None,
    test: Test = True,
    replace: Replace = False,
    device: Device = "auto",
    encoding: Encoding = None,
    column: Column = None,
) -> None:
    """Train every row of a table, score them and write the table as Markdown. Run it again to resume."""
    from train.tables import write_table

    write_table(name, preset, data or [], out, settings or [], _options(device, test, replace, encoding, column))


@reported()
def check(
    data: Annotated[Path, typer.Argument(help="A data set's folder or file.")],
    encoding: Encoding = None,
    column: Column = None,
) -> None:
    """Say what is read and what is left, and list faulty pictures, captions and splits. Any give status 1."""
    from captioning.data.check import check as check_examples
    from captioning.data.check import counted_by_split, what_was_read
    from captioning.data.layouts import open_dataset

    dataset = open_dataset(data, read_options(encoding, named_columns(column)))
    say("\n".join(what_was_read(dataset, data)))
    findings = check_examples(dataset.examples)
    say("\n".join(findings.report() or ["No faults found."]))
    say(f"Usable: {counted_by_split(findings.usable)}")
    raise typer.Exit(bool(findings.report()))


@reported()
def scenes(
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    count: Annotated[int, typer.Option(min=1, help="Scenes; each gives a change and a distractor.")] = 100,
    seed: int = 0,
) -> None:
    """Write generated scenes in CLEVR-Change's layout."""
    from captioning.data.pairs import write_clevr_change

    write_clevr_change(folder, count, seed)


@reported()
def pairs(
    data: Annotated[Path, typer.Argument(help="The folder with Flickr8k, Flickr30k Entities and COCO.")],
    out: Annotated[Path, typer.Option(help="The .jsonl file to write. It names pictures in the cache.")],
    split: Annotated[str, typer.Option(help="train, val or test.")] = "val",
    count: Annotated[int, typer.Option(min=1, help="Photos; each gives about six pairs.")] = 200,
    replace: Replace = False,
) -> None:
    """Write the edited photo pairs as a data set, for `python -m captioning analyze` and `evaluate`."""
    from captioning.data.manifest import write_manifest
    from captioning.data.splits import split_name
    from train.devices import start_accelerator
    from train.public_data import PublicData
    from train.sources import photo_pairs_in

    if out.exists() and not replace:
        raise InputError(f"{out} exists. Name another file with --out, or add --replace.")
    edited = photo_pairs_in(PublicData(data), start_accelerator("auto"))
    write_manifest(edited.examples(split_name(split, "--split") or "val", count), out)


@reported()
def gpu_check(
    device: Device = "auto",
    small: Annotated[bool, typer.Option("--small", help="Take tiny batches, and project no time.")] = False,
) -> None:
    """Try every stage and model on the GPU against the processor, and time them. It needs no download and no data."""
    from train.gpu_check import check

    raise typer.Exit(not check.gpu_check(device, check.SMALL if small else check.FULL))


@reported()
def presets(name: Annotated[str | None, typer.Argument(help="Show this preset's settings.")] = None) -> None:
    """List the presets, or one preset's settings."""
    from train.presets import PRESETS, preset

    say("\n".join([f"{key}={value}" for key, value in preset(name).settings().items()] if name else PRESETS))


cli = command_line(
    "Make Caption Lens's checkpoints, or your own.",
    [run, adapt, score, outlines, names, publish, table, check, scenes, pairs, gpu_check, presets],
)
