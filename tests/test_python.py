"""The library as a notebook uses it."""

import shutil
import subprocess
import sys

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient
from PIL import Image

import captioning
from captioning import ChangeExplanation, InputError, ThemeExplanation, load_image
from captioning.core.storage import ASSETS
from tests.frozen import FROZEN, PAIR

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)


@pytest.mark.parametrize(
    "array",
    [
        PIXELS,
        PIXELS / 255,
        PIXELS.astype(np.float32),
        PIXELS.astype(np.int64),
        PIXELS.astype(np.uint16) * 257,
        np.moveaxis(PIXELS, -1, 0),
        np.dstack([PIXELS, np.full((6, 8), 255, np.uint8)]),
        PIXELS[..., ::-1].copy()[..., ::-1],
    ],
)
def test_an_array_is_the_picture_however_it_is_held(array):
    assert (np.asarray(load_image(array)) == PIXELS).all()


def test_grey_and_true_or_false_arrays():
    assert (np.asarray(load_image(PIXELS[..., :1])) == PIXELS[..., :1]).all()
    assert (np.asarray(load_image(PIXELS[..., 0] > 99)) == 255 * (PIXELS[..., :1] > 99)).all()


@pytest.mark.parametrize(
    ("picture", "message"),
    [
        (np.zeros((2, 6, 8, 3)), r"shape \(2, 6, 8, 3\)"),
        (np.zeros((6, 8, 2)), r"shape \(6, 8, 2\)"),
        (np.zeros((0, 8, 3)), "is not a picture"),
        (PIXELS / 64 - 2, "negative values"),
        (b"bytes", "not a bytes"),
    ],
)
def test_what_is_no_picture_gets_a_message(picture, message):
    with pytest.raises(InputError, match=message):
        captioning.load(FROZEN / "wwt-tied").explain(picture)


def test_paths_images_and_arrays_give_one_answer():
    model = captioning.load(FROZEN / "mvam-scenes")
    arrays = [np.asarray(Image.open(path)) for path in PAIR]
    first, *others = model.explain(*PAIR), model.explain(PAIR), model.explain(*arrays), *model.explain_many([arrays])
    assert all((other.changed == first.changed).all() for other in others)
    with pytest.raises(InputError, match="reads pairs of pictures, but the call holds single photos"):
        model.explain(arrays[0])


def test_a_figure_shows_the_picture_as_it_was_explained(tmp_path):
    model, pixels = captioning.load("examples.toy_model:model"), np.full((30, 40, 3), (200, 0, 0), np.uint8)
    explanation = model.explain(pixels)
    pixels[:] = 0
    assert explanation.figure().axes[0].images[0].get_array()[0, 0].tolist() == pytest.approx([200, 0, 0], abs=3)
    file = shutil.copy(PAIR[0], tmp_path / "photo.png")
    explanation = model.explain(file)
    shutil.copy(PAIR[1], file)
    with pytest.raises(InputError, match=r"photo\.png: the file has changed"):
        explanation.figure()


def test_reprs_are_short(theme_model, cat):
    explanation = theme_model.explain(cat)
    assert repr(explanation) == f"<ThemeExplanation: wwt-rl said {explanation.caption!r}; maps on 14×14>"
    assert all(len(repr(thing)) < 200 for thing in (theme_model, theme_model.info, explanation.maps))


def test_the_released_records_are_still_made_by_position():
    words, maps = ("m", ("a",), np.ones(1), ((),), False, ()), np.ones((2, 14, 14))
    assert ChangeExplanation(*words, maps, 0 * maps, maps, maps, "attention").attention == "attention"
    assert ThemeExplanation(*words, maps, maps, maps, ("dog",)).concept_names == ("dog",)


def test_a_run_opens_without_torch():
    script = "import captioning, sys; print(len(captioning.open_run(sys.argv[1]).to_pandas()), 'torch' in sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script, ASSETS / "runs" / "scenes.run"], capture_output=True, text=True
    )
    assert done.stdout.split() == ["1200", "False"]


def test_the_example_notebook_runs(tmp_path):
    notebook = nbformat.read(ASSETS.parent / "examples" / "tour.ipynb", as_version=4)
    (tmp_path / "assets").symlink_to(ASSETS)
    (folder := tmp_path / "examples").mkdir()
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": folder}}).execute()
    outputs = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])]
    pages = [output["text/html"] for output in outputs if "text/html" in output]
    assert any(page.startswith("<iframe") for page in pages) and any("<table" in page for page in pages)
    assert any("image/png" in output for output in outputs) and (folder / "worst.pdf").read_bytes()[:4] == b"%PDF"
