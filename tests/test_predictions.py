"""Another model's results, with words, probabilities and maps."""

import json

import numpy as np
import pytest
from PIL import Image

import captioning
from captioning import InputError
from captioning.core.example import Example
from captioning.data.manifest import write_manifest
from captioning.data.predictions import Predictions
from captioning.runs.slices import Filter
from captioning.server.registry import Registry
from tests.commands import answer, run_command, upload

TOP_LEFT = ((0.0, 0.0, 0.3, 0.3),)


def peaked(count, grid, row, column):
    maps = np.full((count, *grid), 0.01)
    maps[:, row, column] = 1
    return maps


def written(path, *entries):
    path.write_text(json.dumps(entries, default=np.ndarray.tolist))
    return path


@pytest.fixture
def photos(tmp_path):
    """In COCO's layout, so that an id is not a file name."""
    for colour in ("red", "green"):
        Image.new("RGB", (40, 30), colour).save(tmp_path / f"{colour}.jpg")
    images = [{"id": 1, "file_name": "red.jpg"}, {"id": 2, "file_name": "green.jpg"}]
    captions = [{"image_id": 1, "caption": "a dog runs"}, {"image_id": 2, "caption": "a cat sleeps"}]
    (tmp_path / "captions_val.json").write_text(json.dumps({"images": images, "annotations": captions}))
    return tmp_path / "captions_val.json"


@pytest.fixture
def pairs(tmp_path, pair):
    examples = [Example(key, pair, ("the cube moved",), change="move", boxes=(TOP_LEFT, TOP_LEFT)) for key in "abcd"]
    write_manifest(examples, tmp_path / "pairs.jsonl")
    return tmp_path / "pairs.jsonl"


def test_words_probabilities_and_maps_are_kept_on_any_grid(photos, tmp_path):
    (tmp_path / "maps").mkdir()
    np.save(tmp_path / "maps" / "2.npy", peaked(3, (90, 120), 80, 5).astype(np.float16))
    file = written(
        tmp_path / "blip.json",
        {"image_id": "red.jpg", "words": ["A", "Dog."], "probabilities": [1, 0.5], "spatial": peaked(2, (3, 5), 2, 4)},
        {"image_id": 2, "caption": "A cat, asleep.", "spatial": "maps/2.npy"},
    )
    run = captioning.analyze(photos, predictions=[file], out=tmp_path / "a.run")
    dog, cat = run.explanation(1, "blip"), run.explanation(2, "blip")
    assert dog.words == ("A", "Dog.") and dog.probabilities.tolist() == [1, 0.5]
    assert dog.spatial[1, 2, 4] == pytest.approx(1 / 1.14, abs=1e-3) and "blip.json" in dog.maps["spatial"].method
    assert cat.words == ("A", "cat,", "asleep.") and cat.grid == (90, 120) and cat.probabilities is None
    assert run.to_pandas().confidence[0] == 0.75 and dog.figure().axes

    request = {"action": "open_case", "subject": {"run": "a", "case": "2"}}
    (shown,) = answer(Registry(runs=[tmp_path / "a.run"]), request)["records"]
    assert shown["grid"] == [64, 64] and divmod(int(np.argmax(shown["spatial"][1])), 64) == (57, 2)


def test_predictions_join_a_finished_run_and_are_compared_by_pointing(pairs, tmp_path, monkeypatch):
    def entries(*cells):
        return [
            {"image_id": key, "caption": "the cube moved", "changed": peaked(2, (5, 8), *cell)}
            for key, cell in zip("abcd", cells, strict=True)
        ]

    hit, miss, out = (0, 1), (4, 7), tmp_path / "a.run"
    first, second = written(tmp_path / "first.json", *entries(hit, miss, miss, miss)), tmp_path / "second.json"
    captioning.analyze(pairs, predictions=first, out=out)
    run_command("note", out, "a", "--text", "mine")
    assert run_command("analyze", out, "--predictions", written(second, *entries(hit, hit, hit, miss))).exit_code == 0

    run = captioning.open_run(out)
    summary = run.slices.summary(Filter("second", against="first"))
    assert (summary["pointing"].value, summary["comparison"]["pointing"].value) == (75, 50)
    assert run.models == ["first", "second"] and run.notes()[run.note_keys["a"]]["text"] == "mine"
    monkeypatch.setenv("PATH", "")
    assert json.loads(run_command("score", second, pairs, "--json").stdout)["pointing"] == 75

    written(second, *entries(hit, hit, hit, hit))
    with pytest.raises(InputError, match="other answers under the name second"):
        captioning.analyze(pairs, predictions=second, out=out)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"spatial": np.ones((2, 4, 4))}, r"spatial has shape \[2, 4, 4\], not \[3, rows, columns\]"),
        ({"spatial": np.ones((3, 16))}, r"spatial has shape \[3, 16\]"),
        ({"spatial": [[[1, 2], [3]]] * 3}, "rows of equal length"),
        ({"spatial": [[[None]]] * 3}, "missing or not finite"),
        ({"changed": np.ones((2, 4, 4))}, "changed is not a map of one photo"),
        ({"probabilities": [50, 20, 10]}, "from 0 to 1, but holds 50"),
        ({"probabilities": 0.5}, r"probabilities has shape \[\]"),
        ({"words": ["a", "dog", "runs", "off"]}, "'off' where the caption has nothing"),
        ({"spatial": "gone.npy"}, "gone.npy, which cannot be read"),
        ({"spatial": "red.jpg"}, "red.jpg, which is not an array"),
        ({"spatial": "pickled.npy"}, "pickled.npy, which is not an array"),
    ],
)
def test_an_entry_that_cannot_be_used_is_named_and_no_run_is_left(photos, tmp_path, fields, message):
    np.save(tmp_path / "pickled.npy", np.array([{}], object))
    file = written(tmp_path / "mine.json", {"image_id": 1, "caption": "a dog runs", **fields})
    with pytest.raises(InputError, match=f"mine.json, image 1: .*{message}"):
        captioning.analyze(photos, predictions=[file], out=tmp_path / "a.run")
    assert not (tmp_path / "a.run").exists()


def test_what_is_not_used_is_named(photos, tmp_path, monkeypatch):
    entry = {"image_id": "red", "caption": "a dog runs", "attention": [1], "spatial": None}
    file = written(tmp_path / "mine.json", entry, {"image_id": 9, "caption": "a"})
    with pytest.warns(UserWarning) as warned:
        captioning.analyze(photos, predictions=[file], out=tmp_path / "a.run")
    assert "not used: 'attention'" in str(warned[0].message) and "such as '9'" in str(warned[1].message)
    assert "not used: 'attention'" in run_command("errors", tmp_path / "a.run").stderr
    monkeypatch.setenv("PATH", "")
    assert "not used: 'attention'" in run_command("score", written(file, entry), photos).stderr


def test_uploaded_predictions_get_a_run_of_their_own_or_join_a_copy(photos, tmp_path):
    np.save(tmp_path / "dog.npy", peaked(2, (3, 5), 2, 4))
    file = written(tmp_path / "mine.json", {"image_id": "red.jpg", "caption": "a dog", "spatial": "maps/dog.npy"})
    registry, files = Registry(public=True), [upload(file), upload(tmp_path / "dog.npy")]
    request = {"action": "upload_run", "pairs": False, "models": [], "uploads": [upload(tmp_path / "red.jpg"), *files]}
    first = answer(registry, request)["run"]
    second = answer(
        registry, {"action": "add_predictions", "run": first, "uploads": [upload(file, "b.json"), files[1]]}
    )
    case = answer(registry, {"action": "open_case", "subject": {"run": second["run"], "case": "red.jpg"}})
    assert [(record["name"], record["grid"]) for record in case["records"]] == [
        ("mine", [3, 5]),
        ("b", [3, 5]),
    ]
    assert case["pictures"][0]["url"] and registry.run(first).models == ["mine"]
    assert second["title"] == "red.jpg + b"


def test_uploaded_predictions_read_no_file_that_was_not_uploaded(tmp_path):
    np.save(tmp_path / "private.npy", np.zeros((2, 3, 5)))
    entry = {"image_id": "val-0-add", "caption": "it moved", "changed": str(tmp_path / "private.npy")}
    request = {"action": "add_predictions", "run": "scenes", "uploads": [upload(written(tmp_path / "p.json", entry))]}
    assert "private.npy, which is not among the uploads" in answer(Registry(public=True), request)["error"]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"caption": "It isn't a (real) Dog."}, "It isn't a (real) Dog."),
        ({"caption": "It isn't.", "probabilities": [1, 1, 1]}, "it is n't"),
        ({"caption": "**A dog** (wet)", "words": ["A", "dog", "wet"]}, "A dog wet"),
    ],
)
def test_a_caption_is_shown_as_written_unless_its_values_split_it_otherwise(tmp_path, fields, words):
    predictions = Predictions(written(tmp_path / "mine.json", {"image_id": 1, **fields}))
    assert predictions.explanation("1", "mine", 1).caption == words


def test_a_file_of_another_shape_is_shown_the_right_one(tmp_path):
    (tmp_path / "mine.json").write_text('{"red.jpg": "a dog"}')
    with pytest.raises(InputError, match=r"mine\.json: predictions are a list"):
        Predictions(tmp_path / "mine.json")


def test_a_partial_file_is_announced_and_its_caption_scores_as_in_a_whole_one(photos, tmp_path):
    dog, cat = {"image_id": 1, "caption": "a dog"}, {"image_id": 2, "caption": "a cat"}
    out = tmp_path / "a.run"
    captioning.analyze(photos, predictions=written(tmp_path / "whole.json", dog, cat), out=out)
    printed = run_command("analyze", out, "--predictions", written(tmp_path / "part.json", dog))
    assert printed.stdout.startswith("part on") and "covers 1 of 2 cases" in printed.stderr
    table = captioning.open_run(out).to_pandas().set_index(["model", "id"])
    assert table.CIDEr["part", "1"] == table.CIDEr["whole", "1"] > 0
