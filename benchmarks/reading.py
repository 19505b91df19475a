"""Reading ten times the captions should take about ten times as long, in every format."""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from benchmarks.timing import Rows, median_seconds, ratio
from captioning.data.layouts import open_dataset

_FEW, _MANY = 2_000, 20_000  # captions
_OF_A_PHOTO = 5


def _as_coco(table: pd.DataFrame, path: Path) -> None:
    images = [{"id": name, "file_name": name} for name in table["image"].unique()]
    annotations = table.rename(columns={"image": "image_id"}).to_dict("records")
    path.write_text(json.dumps({"images": images, "annotations": annotations}))


def _as_token_file(table: pd.DataFrame, path: Path) -> None:
    rows = enumerate(zip(table["image"], table["caption"], strict=True))
    path.write_text("".join(f"{name}#{n % _OF_A_PHOTO}\t{caption}\n" for n, (name, caption) in rows), "utf-8")


_WRITERS: dict[str, Callable[[pd.DataFrame, Path], object]] = {
    "captions.csv": lambda table, path: table.to_csv(path, index=False),
    "utf-16.csv": lambda table, path: table.to_csv(path, index=False, encoding="utf-16"),
    "captions.jsonl": lambda table, path: table.to_json(path, orient="records", lines=True),
    "captions.xlsx": lambda table, path: table.to_excel(path, index=False),
    "captions.parquet": lambda table, path: table.to_parquet(path),
    "coco.json": _as_coco,
    "Flickr8k.token.txt": _as_token_file,
}


def _reading(name: str, count: int, scratch: str) -> Callable[[int], object]:
    folder = Path(scratch, str(count))
    folder.mkdir()
    images = [f"{number // _OF_A_PHOTO}.jpg" for number in range(count)]
    for image in set(images):
        (folder / image).touch()  # reading looks for the pictures, and opens none
    captions = [f"A dog waits outside café number {number}" for number in range(count)]
    _WRITERS[name](pd.DataFrame({"image": images, "caption": captions}), folder / name)
    return lambda _: open_dataset(folder / name)


def measure() -> Rows:
    for name in _WRITERS:
        with tempfile.TemporaryDirectory() as scratch:
            many, few = median_seconds(_reading(name, _MANY, scratch), _reading(name, _FEW, scratch), rounds=3)
        yield f"Reading {name}: {_MANY:,} captions ÷ {_FEW:,}", ratio(many, few), "about 10"
