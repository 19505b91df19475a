"""A map, hiding and the deletion test for a model that only takes a forced caption."""

import numpy as np
import pytest
from PIL import Image

import captioning
from captioning import Explanation, InputError, ModelInfo, Query
from captioning.core.events import Progress, Stopped
from captioning.core.pictures import Picture
from captioning.runs.faithfulness import deletion_curves
from tests.mapless_model import Mapless

CORNERS = [(0, 0), (0, -1), (-1, 0), (-1, -1)]


def with_red_in(corner, size=(160, 80)):
    pixels = np.zeros((size[1], size[0], 3), np.uint8)
    rows, columns = (
        slice(side // 8) if at == 0 else slice(-(side // 8), None) for at, side in zip(corner, size[::-1], strict=True)
    )
    pixels[rows, columns, 0] = 255
    return Image.fromarray(pixels)


@pytest.mark.parametrize("corner", CORNERS)
def test_the_map_peaks_on_what_the_word_depends_on(corner):
    explanation = captioning.load(Mapless()).explain(with_red_in(corner), maps=["pixel-occlusion"])
    assert explanation.words == ("a", "tomato") and explanation.map_method.startswith("Derived")
    assert explanation.spatial[1][corner] == explanation.spatial[1].max() > 0.4
    assert explanation.spatial[0] == pytest.approx(np.full((8, 8), 1 / 64))


def test_a_pair_has_a_map_for_each_picture():
    blank = Image.new("RGB", (80, 80))
    changed = captioning.load(Mapless(), map="pixel-occlusion").explain(blank, with_red_in((-1, 0))).changed
    assert changed[1, -1, 0] == 1 and not changed[0].any()


def test_hidden_cells_never_reach_the_model():
    model, picture = captioning.load(Mapless(), map="pixel-occlusion"), with_red_in((0, 0))
    hidden = np.zeros((8, 8), bool)
    hidden[0, 0] = True
    assert model.explain(picture, hidden=hidden).words == ("a", "void")
    assert model.explain(picture, hidden=hidden[::-1]).edits == ("1 of 64 cells were hidden.",)
    with pytest.raises(InputError, match="cannot have cells hidden"):
        captioning.load(Mapless()).explain(picture, hidden=hidden)

    ((top, random),) = deletion_curves(
        model, Query((Picture.of(picture),)), model.explain(picture), counts=(0, 1)
    ).probabilities
    assert top == pytest.approx([0.9, 0.1]) and random == pytest.approx([0.9, 0.9])


def test_it_shows_progress_can_be_stopped_and_is_made_once():
    class StopsHalfway(Progress):
        def reach(self, done, total):
            super().reach(done, total)
            self.wants_to_stop = done == 25

    mapless, picture, progress = Mapless(), Picture.of(with_red_in((0, 0))), StopsHalfway()
    model = captioning.load(mapless, map="pixel-occlusion")
    with pytest.raises(Stopped):
        model.run([Query((picture,), progress=progress)])
    assert (progress.done, progress.total) == (25, 50)
    mapless.asked = 0
    model.run([Query((picture,))] * 2)
    assert mapless.asked == 2 + 50


def test_a_run_records_the_method_and_tells_it_from_the_model_without_maps(tmp_path):
    with_red_in((0, 0)).save(tmp_path / "red.png")
    model = captioning.load(Mapless(), map="pixel-occlusion")
    run = captioning.analyze(tmp_path, model, out=tmp_path / "a.run", look=False)
    assert run.explanation("red.png").grid == (8, 8) and run.about.models["mapless"].settings == {
        "map": "pixel-occlusion"
    }
    assert model.info.fingerprint != Mapless.info.fingerprint


def test_a_model_that_takes_no_caption_is_told_why():
    class Stubborn:
        info = ModelInfo("stubborn", pictures=1, fingerprint="1")

        def run(self, queries):
            return [Explanation("", ("no",))]

    with pytest.raises(InputError, match="stubborn cannot be given a whole caption, which pixel-occlusion needs"):
        captioning.load(Stubborn(), map="pixel-occlusion")
