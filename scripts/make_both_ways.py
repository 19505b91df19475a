"""Writes a folder's labelled pairs in both orders, so that each gives two cases.

python -m scripts.make_both_ways DATA/edited-pairs OUT/edited-pairs
"""

import json
import shutil
from pathlib import Path

import typer

from captioning.core.scenes import REVERSED


def main(source: Path, out: Path) -> None:
    """SOURCE holds pairs.jsonl, whose lines have `before`, `after`, `change` and `things`. OUT must be new."""
    shutil.copytree(source, out)
    lines = []
    for number, line in enumerate((source / "pairs.jsonl").read_text(encoding="utf-8").splitlines()):
        pair = json.loads(line)
        before, after, change = pair["before"], pair["after"], pair["change"]
        forward = {"id": f"{number}", "before": before, "after": after, "change": change, "things": pair["things"]}
        backward = {"id": f"{number}-swapped", "before": after, "after": before, "change": REVERSED.get(change, change)}
        lines += [json.dumps(forward) + "\n", json.dumps(forward | backward) + "\n"]
    (out / "pairs.jsonl").write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    typer.run(main)
