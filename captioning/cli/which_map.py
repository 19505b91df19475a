"""The `which-map` command."""

from dataclasses import asdict
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from tqdm import tqdm

from captioning.cli.options import OWN_MODEL, DataName, Limit, MaxTokens, Prompt, Split
from captioning.cli.reporting import (
    AsJson,
    Column,
    Device,
    Encoding,
    Unseen,
    named_columns,
    note,
    reported,
    say,
    say_json,
)
from captioning.core.errors import InputError

if TYPE_CHECKING:
    from captioning.runs.intervals import Estimate
    from captioning.runs.which_map import Ranking, Row


@reported()
def which_map(
    data: DataName,
    model: Annotated[str, typer.Option(help=f"A shipped name, {OWN_MODEL}.")],
    maps: Annotated[
        list[str] | None,
        typer.Option("--map", help="A method, such as attention:10-19. Repeatable. [default: all but pixel-occlusion]"),
    ] = None,
    outlines: Annotated[
        Path | None, typer.Option(help="A COCO instances file: point at its outlines. [default: at the data's boxes]")
    ] = None,
    prompt: Prompt = None,
    max_tokens: MaxTokens = None,
    split: Split = None,
    limit: Limit = None,
    device: Device = "cpu",
    encoding: Encoding = None,
    column: Column = None,
    unseen: Unseen = False,
    as_json: AsJson = False,
    deletion: Annotated[bool, typer.Option(help="Test by deletion too, which takes most of the time.")] = True,
) -> None:
    """Score a model's map methods by pointing and by deletion, beside maps that know nothing of the word."""
    from captioning.core.pictures import PictureError
    from captioning.data.instances import read_outlines
    from captioning.data.selection import read_options, select_examples
    from captioning.data.trained_on import overlap_notice
    from captioning.judges.pointing import OUTLINE_PROTOCOL
    from captioning.models.registry import load
    from captioning.runs.which_map import OWN_MAP, PROTOCOL, rank_maps, try_maps

    options = read_options(encoding, named_columns(column))
    # Bad data is reported before a slow load.
    load_once = cache(partial(load, model, device=device, prompt=prompt, max_tokens=max_tokens))
    trained_on = load_once().info.trained_on if unseen else None
    name, examples = select_examples(data, split, limit, options, trained_on=trained_on)
    outlined = read_outlines(outlines, examples, options) if outlines else None
    if outlined is None:
        located = [example for example in examples if example.instances or example.mentions or any(example.boxes)]
    else:
        located = [example for example in examples if example.id in outlined]
    if not located:
        lack = f"none of its pictures is outlined in {outlines.name}" if outlines else "it has no boxes"
        raise InputError(
            f"{name}: {lack}, so nothing says where a map should point. docs/data.md shows how to add them."
        )
    if len(located) < len(examples):
        note(f"Left out, as nothing says where their things are: {len(examples) - len(located)} of {len(examples)}.")

    captioner = load_once()
    captioner.require_pictures(len(located[0].pictures), name)
    for method in maps or ():
        captioner.require_map(method)
    methods = list(dict.fromkeys(maps or captioner.info.maps or [OWN_MAP]))
    if overlap := overlap_notice(captioner.name, captioner.info.trained_on, located):
        note(overlap)

    cases = []
    for seed, example in enumerate(tqdm(located, unit="picture", delay=2)):
        try:
            its_outlines = outlined[example.id] if outlined else None
            cases.append(try_maps(captioner, example, methods, its_outlines, seed, deletes=deletion))
        except PictureError as error:
            note(f"Left out: {error}")
    if not any(case.trials for case in cases):
        raise InputError(f"{name}: no caption of {captioner.name} names a thing whose place the data gives.")

    ranking = rank_maps(cases, methods)
    protocol = [PROTOCOL, *([f"{OUTLINE_PROTOCOL}."] if outlines else [])]
    if as_json:
        rows = [_as_json(row) for row in ranking.rows]
        say_json({"model": captioner.name, "data": name, **asdict(ranking), "rows": rows, "protocol": protocol})
    else:
        say("\n".join([f"{captioner.name} on {name}", "", *_lines(ranking), "", *protocol]))


def _as_json(row: "Row") -> dict[str, object]:
    estimates = {"pointing": row.pointing._asdict(), "deletion": row.deletion and row.deletion._asdict()}
    by_part = {part: share._asdict() for part, share in row.pointing_by_part.items()}
    return asdict(row) | estimates | {"pointing_by_part": by_part}


def _lines(ranking: "Ranking") -> list[str]:
    parts = ranking.rows[0].pointing_by_part
    table = [
        ["Map", "Pointing, %", *(f"… {share.n} {part}" for part, share in parts.items()), "Deletion, points", "Seconds"]
    ]
    for row in ranking.rows:
        seconds = "" if row.seconds is None else f"{row.seconds:.2f}"
        by_part = [_with_interval(row.pointing_by_part.get(part)) for part in parts]
        table.append([row.map, _with_interval(row.pointing), *by_part, _with_interval(row.deletion), seconds])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in table]
    sizes = (
        f"{ranking.rows[0].pointing.n} trials on {ranking.pictures} pictures. A caption took "
        f"{ranking.caption_seconds:.2f} s, and the seconds above are those of asking for its map afterwards (medians)."
    )
    return [*lines, "", *ranking.findings, sizes]


def _with_interval(estimate: "Estimate | None") -> str:
    return "not tested" if estimate is None else f"{estimate.value:.1f} ({estimate.low:.1f} to {estimate.high:.1f})"
