"""`which-map`, on a model of which we know that one map is true, one is the same for every word and one is noise."""

import json
import shutil
from typing import ClassVar

import numpy as np
import pytest
from PIL import Image

from captioning import Explanation, ModelInfo
from tests.commands import run_command

SIDE, CELL = 5, 16  # cells, and pixels
CAPTION = ("a", "dog", "and", "a", "cat")
CHANNEL_OF = {"dog": 0, "cat": 2}  # a dog is a red square and a cat a blue one
OFF_CENTRE = [cell for cell in np.ndindex(SIDE, SIDE) if cell != (2, 2)]
MODEL = "tests.test_which_map:SeesColours"


class SeesColours:
    """A noun is 0.9 probable while its square can be seen, and 0.1 when that is hidden."""

    info: ClassVar = ModelInfo(
        "colours", pictures=1, fingerprint="1", accepts={"caption", "hidden"}, maps=("noise", "salient", "true")
    )

    def run(self, queries):
        for query in queries:
            cells = np.asarray(query.pictures[0].load())[::CELL, ::CELL] / 255
            true = np.stack([cells[..., CHANNEL_OF.get(word, 1)] for word in CAPTION])
            visible = true if query.hidden is None else true * ~query.hidden
            maps = {
                "true": true,
                "salient": np.stack([cells[..., 0]] * len(CAPTION)),
                "noise": np.random.default_rng(cells.argmax()).random(true.shape),
            }
            spatial = maps[query.map or "noise"] + 1e-3
            yield Explanation("colours", CAPTION, probabilities=0.1 + 0.8 * visible.max((1, 2)), spatial=spatial)


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("squares")
    images, captions, things = [], [], []
    for number in range(len(OFF_CENTRE)):
        picture = Image.new("RGB", (SIDE * CELL, SIDE * CELL))
        for category, colour, (row, column) in ((1, "red", OFF_CENTRE[number]), (2, "blue", OFF_CENTRE[number - 7])):
            left, top, right, bottom = (CELL * edge for edge in (column, row, column + 1, row + 1))
            picture.paste(colour, (left, top, right, bottom))
            outline = [left, top, right, top, right, bottom, left, bottom]
            box = [left, top, CELL, CELL]
            things.append({"image_id": number, "category_id": category, "bbox": box, "segmentation": [outline]})
        picture.save(folder / f"{number}.png")
        images.append({"id": number, "file_name": f"{number}.png", "width": SIDE * CELL, "height": SIDE * CELL})
        captions.append({"id": number, "image_id": number, "caption": "A dog and a cat."})
    categories = [{"id": 1, "name": "dog"}, {"id": 2, "name": "cat"}]
    (folder / "captions_val.json").write_text(json.dumps({"images": images, "annotations": captions}))
    instances = {"images": images, "annotations": things, "categories": categories}
    (folder / "instances_val.json").write_text(json.dumps(instances))
    return folder


def ranking(*arguments):
    report = json.loads(run_command("which-map", *arguments, "--json").stdout)
    return {row["map"]: row for row in report["rows"]}, report["findings"]


@pytest.mark.parametrize("has_outlines", [False, True], ids=["boxes", "outlines"])
def test_the_true_map_wins_and_the_controls_fail(photos, has_outlines):
    rows, findings = ranking(photos, "--model", MODEL, *["--outlines", photos / "instances_val.json"] * has_outlines)
    pointing = {name: row["pointing"]["value"] for name, row in rows.items()}
    assert list(rows)[:3] == ["true", "salient", "noise"] and findings[0] == "true has the highest pointing."
    assert (pointing["true"], pointing["salient"], pointing["the centre cell"]) == (100, 50, 0)
    assert pointing["true, of another word"] == 0 and max(pointing["noise"], pointing["a random map"]) < 20
    assert rows["true"]["pointing"]["n"] == 2 * len(OFF_CENTRE)
    assert rows["true"]["deletion"]["value"] == pytest.approx(80, abs=0.01)
    assert rows["a random map"]["deletion"]["high"] < 30
    assert rows["true"]["seconds"] > 0 and rows["a random map"]["seconds"] is None


def test_a_map_that_ignores_the_word_is_found_out(photos):
    _, findings = ranking(photos, "--model", MODEL, "--map", "salient")
    assert findings[0].startswith("By pointing it beats the centre cell: +50.0")
    assert findings[1].startswith("By pointing it cannot be told from salient, of another word: +0.0")


def test_the_table_has_intervals_and_its_method(photos):
    table = run_command("which-map", photos, "--model", MODEL, "--map", "true", "--limit", 4).stdout
    assert "80.0 (80.0 to 80.0)" in table and "8 trials on 4 pictures" in table and "Intervals are 95%" in table


def test_data_without_places_and_an_unknown_map_are_refused(photos, tmp_path):
    shutil.copy(photos / "0.png", tmp_path)
    assert "it has no boxes" in run_command("which-map", tmp_path, "--model", MODEL).stderr
    assert "noise, salient, true" in run_command("which-map", photos, "--model", MODEL, "--map", "lime").stderr
