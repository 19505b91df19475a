"""Examples as JSON lines: how generated data sets and analysis runs store them."""

import json
import os
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path, PurePath
from typing import Any

from captioning.core.example import Example, Instance, Mention
from captioning.core.grid import Box
from captioning.core.scenes import Camera, Change, Thing
from captioning.core.storage import replacing
from captioning.data.reading import Found, Misfit, Source, expecting

GENERATED_LAYOUT = "generated"


def read_generated(source: Source) -> Found | None:
    """The reader of a manifest that a user names, and may have edited."""
    if not source.has_rows_with("pictures"):
        return None
    with expecting(GENERATED_LAYOUT, source.path):
        for fields in source.json:
            if not all(isinstance(fields.get(name, []), list) for name in ("pictures", "captions")):
                raise Misfit("pictures and captions must be lists")
        return GENERATED_LAYOUT, [example_from_json(fields, source.path.parent) for fields in source.json]


def example_to_json(example: Example, folder: Path) -> dict[str, Any]:
    """Paths are relative to `folder`; fields that say nothing are left out."""
    fields = asdict(example)
    fields["pictures"] = [portable_path(path, folder) for path in example.pictures]
    stored = {name: value for name, value in fields.items() if value or value == 0}
    return stored | {"instances": []} if example.instances == () else stored  # "nothing is there" says something


def example_from_json(fields: dict[str, Any], folder: Path) -> Example:
    return Example(
        id=fields["id"],
        pictures=tuple(_stored_path(name, folder) for name in fields["pictures"]),
        captions=tuple(fields.get("captions", ())),
        split=fields.get("split", ""),
        group=fields.get("group", ""),
        change=fields.get("change", ""),
        thing=fields.get("thing", ""),
        boxes=tuple(map(_boxes, fields.get("boxes", ()))),
        shift=fields.get("shift"),
        truth=_change(fields["truth"]) if "truth" in fields else None,
        mentions=tuple(Mention(**{**m, "boxes": _boxes(m["boxes"])}) for m in fields.get("mentions", ())),
        instances=_instances(fields["instances"]) if "instances" in fields else None,
        other_things=tuple(fields.get("other_things", ())),
        unlisted_classes=tuple(fields.get("unlisted_classes", ())),
        columns=tuple((name, value) for name, value in fields.get("columns", ())),
    )


def write_manifest(examples: Iterable[Example], path: Path) -> None:
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(example_to_json(example, path.parent)) + "\n" for example in examples)


def read_manifest(path: Path) -> list[Example]:
    with path.open(encoding="utf-8") as file:
        return [example_from_json(json.loads(line), path.parent) for line in file]


def portable_path(path: PurePath, folder: PurePath) -> str:
    """From `folder`, with forward slashes, which every system reads. Absolute where it lies on another drive."""
    try:
        written = os.path.relpath(path, folder)
    except ValueError:
        written = os.path.abspath(path)  # noqa: PTH100 (resolving would turn a drive's letter into its share)
    return written.replace(os.path.sep, "/")


def _stored_path(written: str, folder: Path) -> Path:
    """Earlier releases wrote backslashes on Windows. Elsewhere, one may be part of a file's name."""
    if "\\" in written and not os.path.lexists(folder / written):
        written = written.replace("\\", "/")
    return folder / written


def _boxes(rows: Iterable[Iterable[float]]) -> tuple[Box, ...]:
    return tuple((left, top, right, bottom) for left, top, right, bottom in rows)


def _instances(entries: Iterable[dict[str, Any]]) -> tuple[Instance, ...]:
    return tuple(Instance(entry["name"], *_boxes([entry["box"]])) for entry in entries)


def _change(fields: dict[str, Any]) -> Change:
    before, after = (tuple(Thing(**thing) for thing in fields[side]) for side in ("before", "after"))
    return Change(fields["kind"], before, after, Camera(**fields["camera_before"]), Camera(**fields["camera_after"]))
