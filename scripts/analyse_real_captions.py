"""Makes a run of the captions that POPE's authors published for five models, on the photos that have labels here.

python -m scripts.analyse_real_captions DATA/judging real.run
"""

import json
import tempfile
from pathlib import Path

import typer

from captioning.data.layouts import open_dataset
from captioning.data.predictions import Predictions
from captioning.runs.analyze import Plan, make_run

_PUBLISHED_AS = "pope_Instruction1_"
MODELS = {
    "llava": "LLaVA",
    "minigpt-4": "MiniGPT-4",
    "mplug": "mPLUG-Owl",
    "mmgpt": "MultiModal-GPT",
    "instructblip": "InstructBLIP",
}


def main(folder: Path, out: Path) -> None:
    lines = (folder / "real-captions.jsonl").read_text(encoding="utf-8").splitlines()
    rows = [row for row in map(json.loads, lines) if row["model"].startswith(_PUBLISHED_AS)]
    photos = {(folder / row["image"]).resolve() for row in rows}
    every = (
        example for data in sorted({photo.parents[1] for photo in photos}) for example in open_dataset(data).examples
    )
    examples = [example for example in every if example.pictures[0] in photos and example.instances]
    names = {example.pictures[0].name for example in examples}

    with tempfile.TemporaryDirectory() as scratch:
        predictions = {}
        for model, title in MODELS.items():
            own = [row for row in rows if row["model"] == _PUBLISHED_AS + model and Path(row["image"]).name in names]
            file = Path(scratch, f"{title}.json")
            file.write_text(
                json.dumps([{"image_id": Path(row["image"]).name, "caption": row["caption"]} for row in own])
            )
            predictions[title] = Predictions(file)
        make_run(out, "COCO", examples, Plan(predictions=predictions))


if __name__ == "__main__":
    typer.run(main)
