"""`python -m train`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from captioning.cli.reporting import command_line, reported, say

DataPaths = Annotated[list[Path] | None, typer.Option("--data", help="A data set's folder or file. Repeatable.")]
Out = Annotated[Path, typer.Option(help="The folder for checkpoints, saved stages and TensorBoard's curves.")]
Settings = Annotated[
    list[str] | None, typer.Option("--set", help="Change a setting, as in entropy.epochs=2. Repeatable.")
]
Test = Annotated[bool, typer.Option(help="Score the test split at the end. Leave it out while you tune.")]


@reported()
def run(
    preset: Annotated[str, typer.Argument(help='A name from `presets`, or "all" for every shipped checkpoint.')],
    data: DataPaths = None,
    out: Out = Path("runs"),
    settings: Settings = None,
    start: Annotated[str | None, typer.Option("--from", help="Fine-tune this checkpoint: a name or a folder.")] = None,
    name: Annotated[str | None, typer.Option(help="The new checkpoint's name. [default: the preset's]")] = None,
    test: Test = True,
) -> None:
    """Check the data, cache features, train every stage, score and save. Run it again to resume."""
    from captioning.core.checkpoints import load_checkpoint
    from captioning.core.errors import InputError
    from train import presets
    from train.architectures import ARCHITECTURES
    from train.settings import with_settings
    from train.trainer import Trainer

    if preset == "all" and (start or name or not data):
        raise InputError("`all` needs --data with the Flickr8k and COCO folder, and takes neither --from nor --name.")
    origin = load_checkpoint(start) if start else None
    recipes = {key: presets.preset(key) for key in (presets.SHIPPED if preset == "all" else [preset])}
    if origin:
        recipes = {key: ARCHITECTURES[recipe.model].shaped_like(recipe, origin) for key, recipe in recipes.items()}
    recipes = {key: with_settings(recipe, settings or []) for key, recipe in recipes.items()}
    for key, recipe in recipes.items():
        if origin and Path(origin.source) == (out / (name or key)).resolve():
            raise InputError(f"The result would replace {start}, which it starts from. Give it another --name.")
        paths = [] if preset == "all" and recipe.data.source == "scenes" else data or []
        # Folders are recorded by name alone: a checkpoint is shared, and its maker's paths are not.
        words = [key, *(word for path in paths for word in ("--data", path.resolve().name))]
        words += [
            *(["--from", origin.name] if origin else []),
            *(word for s in settings or [] for word in ("--set", s)),
        ]
        trainer = Trainer(recipe, paths, out, origin)
        trainer.publish(trainer.train(name or key, recipe), f"python -m train run {shlex.join(words)}", test=test)


@reported()
def score(
    checkpoint: Annotated[str, typer.Argument(help="A checkpoint's folder, or a shipped name.")],
    data: DataPaths = None,
    also: Annotated[list[Path] | None, typer.Option(help="Also score the whole of this data set. Repeatable.")] = None,
    test: Test = True,
) -> None:
    """Score a checkpoint again on the held-out part of its data, and keep the scores in its checkpoint.json."""
    from train.scoring import score_again

    score_again(checkpoint, data or [], also or [], test=test)


@reported()
def outlines(
    checkpoint: Annotated[str, typer.Argument(help="A WWT checkpoint's folder, or a shipped name.")],
    data: Annotated[Path, typer.Argument(help="A folder with photos, captions.json and instances.json, as in COCO.")],
) -> None:
    """Score each word's map against its thing's outline, and keep the scores in the checkpoint.json."""
    from train.scoring import score_outlines

    score_outlines(checkpoint, data)


@reported()
def table(
    name: Annotated[str, typer.Argument(help="wwt (Table 1), mvam (Tables 2 and 3), raf, or mvam- or wwt-departures.")],
    preset: Annotated[str, typer.Option(help="The recipe that every row starts from.")],
    data: DataPaths = None,
    out: Out = Path("runs"),
    settings: Settings = None,
    test: Test = True,
) -> None:
    """Train every row of a table, score them and write the table as Markdown. Run it again to resume."""
    from train import presets
    from train.settings import with_settings
    from train.tables import write_table

    write_table(name, with_settings(presets.preset(preset), settings or []), data or [], out, test=test)


@reported()
def check(data: Annotated[Path, typer.Argument(help="A data set's folder or file.")]) -> None:
    """List missing and broken pictures, empty captions and overlap between splits. The status is 1 if there are any."""
    from collections import Counter

    from captioning.datasets.check import check as check_examples
    from captioning.datasets.layouts import open_dataset

    dataset = open_dataset(data)
    findings = check_examples(dataset.examples)
    usable = Counter(example.split or "in no split" for example in findings.usable)
    say(
        f"{dataset.name}: {len(dataset.examples)} {'pairs' if dataset.is_pairs else 'photos'}, layout: {dataset.layout}"
    )
    say("\n".join(findings.report() or ["No faults found."]))
    say("Usable: " + (", ".join(f"{count} {split}" for split, count in usable.items()) or "none"))
    raise typer.Exit(bool(findings.report()))


@reported()
def scenes(
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    count: Annotated[int, typer.Option(min=1, help="Scenes; each gives a change and a distractor.")] = 100,
    seed: int = 0,
) -> None:
    """Write generated scenes in CLEVR-Change's layout."""
    from captioning.datasets.clevr_change import write_clevr_change

    write_clevr_change(folder, count, seed)


@reported()
def pairs(
    data: Annotated[Path, typer.Argument(help="The folder with Flickr8k, its entities.jsonl and COCO.")],
    out: Annotated[Path, typer.Option(help="The .jsonl file to write. It names pictures in the cache.")],
    split: Annotated[str, typer.Option(help="train, val or test.")] = "val",
    count: Annotated[int, typer.Option(min=1, help="Photos; each gives about six pairs.")] = 200,
) -> None:
    """Write the edited photo pairs as a data set, for `python -m captioning analyze` and `evaluate`."""
    from captioning.datasets.example import split_name
    from captioning.datasets.manifest import write_manifest
    from train.sources import photo_pairs_in

    write_manifest(photo_pairs_in(data).examples(split_name(split, "--split") or "val", count), out)


@reported()
def presets(name: Annotated[str | None, typer.Argument(help="Show this preset's settings.")] = None) -> None:
    """List the presets, or one preset's settings."""
    from train.presets import PRESETS, preset

    say("\n".join([f"{key}={value}" for key, value in preset(name).settings().items()] if name else PRESETS))


cli = command_line(
    "Make Caption Lens's checkpoints, or your own.", [run, score, outlines, table, check, scenes, pairs, presets]
)
