import io
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms, ImageOps, PngImagePlugin

from captioning import InputError, load_image
from captioning.core import pictures
from tests.tools import awkward_images


def distance(a, b):
    assert a.size == b.size and a.mode == "RGB"
    return np.abs(np.asarray(a, float) - np.asarray(b.convert("RGB"), float)).mean()


def test_two_threads_that_load_pictures_leave_the_warning_filters_alone(cat):
    """The first to start is the first to end, the order in which saving and restoring the filters loses them."""
    filters = list(warnings.filters)
    second_started, first_ended = threading.Event(), threading.Event()

    def wait_for_the_first(_):
        second_started.set()
        assert first_ended.wait(60)

    with ThreadPoolExecutor(1) as other_thread:

        def start_the_second(_):
            second = other_thread.submit(pictures.load_reduced, cat, wait_for_the_first)
            assert second_started.wait(60)
            return second

        second = pictures.load_reduced(cat, start_the_second)
        first_ended.set()
        second.result()
    assert warnings.filters == filters


def test_every_awkward_file_gets_its_outcome(cat, theme_model, tmp_path):
    # In a process of its own, or the writer's HEIC plug-in would stand in for the one that the product must load.
    subprocess.run([sys.executable, awkward_images.__file__, cat, tmp_path], check=True)
    assert len(list(tmp_path.glob("*/*"))) == 48
    for folder, reference in (("same", Image.open(cat)), ("grey", Image.open(tmp_path / "grey-reference.png"))):
        for file in (tmp_path / folder).iterdir():
            assert distance(load_image(file), reference) < 4, file.name
    assert all(explanation.words for explanation in theme_model.explain_many((tmp_path / "accepted").iterdir(), beam=1))
    causes = {"truncated": "truncated", "zero-bytes": "empty", "text": "not a picture", "drawing": "not a picture"}
    for file in (tmp_path / "refused").iterdir():
        with pytest.raises(InputError, match=f"{file.name}: .*{causes.get(file.stem, '120 megapixels')}"):
            theme_model.explain(file)


def test_orientation_is_applied_once(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # stored lying on its left side
    Image.fromarray(np.array([[0, 255]], np.uint8)).save(tmp_path / "a.png", exif=exif)
    for source in (tmp_path / "a.png", Image.open(tmp_path / "a.png"), load_image(tmp_path / "a.png")):
        assert np.asarray(load_image(source))[..., 0].tolist() == [[0], [255]]


def test_transparency_is_shown_on_white():
    assert load_image(Image.new("RGBA", (1, 1), (0, 0, 0, 51))).getpixel((0, 0)) == (204, 204, 204)


def test_lab_and_damaged_metadata(cat, tmp_path):
    source = Image.open(cat)
    to_lab = ImageCms.buildTransform(ImageCms.createProfile("sRGB"), ImageCms.createProfile("LAB"), "RGB", "LAB")
    to_lab.apply(source).save(tmp_path / "lab.tiff")
    source.save(tmp_path / "bad.jpg", quality=95, exif=b"Exif\0\0II*\0\xff\xff\xff\xffjunk", icc_profile=b"junk")
    assert distance(load_image(tmp_path / "lab.tiff"), source) < 2
    assert distance(load_image(tmp_path / "bad.jpg"), source) < 2


def test_the_size_is_judged_from_the_header(tmp_path):
    (tmp_path / "big.ppm").write_bytes(b"P6 12000 11000 255 no pixels follow")
    with pytest.raises(InputError, match=r"big\.ppm: 12000×11000 is more than the limit"):
        load_image(tmp_path / "big.ppm")


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.png: no such file"):
        load_image(tmp_path / "gone.png")
    with pytest.raises(InputError, match="directory"):
        load_image(tmp_path)


@given(
    st.sampled_from(["PNG", "JPEG", "GIF", "WEBP", "TIFF", "BMP"]),
    st.dictionaries(st.integers(0, 400), st.integers(0, 255), max_size=4),
    st.integers(1, 900),
)
def test_a_damaged_file_gives_a_picture_or_a_message(tmp_path, kind, damage, length):
    buffer = io.BytesIO()
    Image.radial_gradient("L").resize((12, 9)).convert("RGB").save(buffer, kind)
    content = bytearray(buffer.getvalue()[:length])
    for place, value in damage.items():
        content[place % len(content)] = value
    (tmp_path / "damaged").write_bytes(content)
    with suppress(InputError):
        assert load_image(tmp_path / "damaged").mode == "RGB"


def test_a_png_with_megabytes_of_metadata(tmp_path):
    history = PngImagePlugin.PngInfo()
    history.add_itxt("XML:com.adobe.xmp", "<step/>" * 10**6, zip=True)
    Image.new("RGB", (3, 2), "red").save(tmp_path / "edited.png", pnginfo=history)
    assert load_image(tmp_path / "edited.png").getpixel((0, 0)) == (255, 0, 0)


def test_a_large_picture_is_reduced_before_the_next_one_is_decoded(tmp_path, monkeypatch):
    monkeypatch.setattr(pictures, "_LARGE_PIXELS", 0)
    Image.new("RGB", (8, 6)).save(tmp_path / "a.png")
    with ThreadPoolExecutor(1) as other_thread:

        def reduce(image):
            second = other_thread.submit(load_image, tmp_path / "a.png")
            return image.size, second, wait([second], timeout=0.2).done

        size, second, done_meanwhile = pictures.load_reduced(tmp_path / "a.png", reduce)
    assert not done_meanwhile and size == second.result().size == (8, 6)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("mode", ["RGB", "RGBA", "LA", "P", "1"])
def test_a_huge_picture_read_in_strips_is_what_a_viewer_shows(tmp_path, monkeypatch, mode, orientation):
    monkeypatch.setattr(pictures, "_HUGE_PIXELS", 0)
    monkeypatch.setattr(pictures, "_STRIP_ROWS", 4)
    noise = np.random.default_rng(0).integers(0, 256, (10, 13, 4), np.uint8)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(noise).convert(mode).save(tmp_path / "a.png", exif=exif)
    with Image.open(tmp_path / "a.png") as opened:
        upright = ImageOps.exif_transpose(opened).convert("RGBA")
    shown = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright).convert("RGB")
    np.testing.assert_allclose(np.asarray(load_image(tmp_path / "a.png"), int), np.asarray(shown, int), atol=1)


def test_an_unreadable_file_is_not_told_to_use_its_own_format(tmp_path):
    for name, advice in {"a.heic": "damaged, or is not what its name says", "a.psd": "Use JPEG"}.items():
        (tmp_path / name).write_text("notes")
        with pytest.raises(InputError, match=advice):
            load_image(tmp_path / name)
