"""An export shows what the page does: the same legend, the same marks in the same places, and the same colours."""

import base64
import io
import re
import xml.etree.ElementTree as ET

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.page.driving import (
    PAIRS,
    PHOTOS,
    button,
    download,
    open_export,
    picture,
    place_of,
    press,
    settle,
    visit,
    words,
)

STYLES = ("Spotlight", "Heat", "Cells", "Off")
SAMPLES = 42  # along a side, where pictures are compared: three for each cell
# By its name in an SVG, where each kind of shape is on the page.
SHAPES = {
    "ring": ".lines .outline",
    "box": ".truth",
    **{kind: f".marks .{kind}" for kind in ("hidden", "painted", "erased", "drawn")},
}
_ON_A_PICTURE = """(overlay, [shapes, samples]) => {
    const area = overlay.getBoundingClientRect();
    const within = (share) => Math.min(Math.max(share, 0), 1);
    function corners(node) {
        if (node.getBBox) {
            const { x, y, width, height } = node.getBBox();
            return [[x, y], [x + width, y + height]];
        }
        const { left, top, right, bottom } = node.getBoundingClientRect();
        return [[left, top], [right, bottom]].map(([x, y]) => [(x - area.x) / area.width, (y - area.y) / area.height]);
    }
    const all = (selector) => [...overlay.querySelectorAll(selector)];
    const side = 8 * samples;
    const flat = Object.assign(document.createElement("canvas"), { width: side, height: side });
    const context = flat.getContext("2d");
    for (const layer of all("img, canvas")) {
        const { opacity, imageRendering } = getComputedStyle(layer);
        Object.assign(context, { globalAlpha: opacity, imageSmoothingEnabled: imageRendering !== "pixelated" });
        context.drawImage(layer, 0, 0, side, side);
    }
    const pointsOf = (selector) => all(selector).flatMap(corners).map((point) => point.map(within));
    return {
        points: Object.fromEntries(Object.entries(shapes).map(([kind, selector]) => [kind, pointsOf(selector)])),
        labels: all(".label.named, .truth span").map((label) => label.textContent),
        pixels: flat.toDataURL(),
    };
}"""


def sampled(data_url):
    image = Image.open(io.BytesIO(base64.b64decode(data_url.partition(",")[2]))).convert("RGB")
    return np.asarray(image.resize((SAMPLES, SAMPLES), Image.Resampling.BOX), float)


def extents(points):
    """Left, top, right and bottom of all the points of each kind of shape that there is."""
    return {kind: (*np.min(found, 0), *np.max(found, 0)) for kind, found in points.items() if len(found)}


class Export:
    def __init__(self, page):
        self._root = ET.fromstring(download(page, "SVG"))
        self.text = " ".join("".join(self._root.itertext()).split())
        self.legend = " ".join("".join(part.itertext()).strip() for part in self.parts("legend"))

    def parts(self, name):
        return [part for part in self._root.iter() if part.get("id", "").rpartition("-")[0] == name]

    def on(self, image):
        """The shapes and labels on one of its pictures, in shares of that picture."""
        across, _, _, down, left, top = numbers_in(image.get("transform"))
        size = (across * float(image.get("width")), down * float(image.get("height")))

        def if_inside(points):
            shares = (np.reshape(points, (-1, 2)) - (left, top)) / size
            return shares.tolist() if shares.min() > -0.005 and shares.max() < 1.005 else []

        points = {
            kind: [point for part in self.parts(kind) for point in if_inside(numbers_in(part[0].get("d")))]
            for kind in SHAPES
        }
        texts = [part[-1] for part in self.parts("label")]
        return points, [text.text for text in texts if if_inside([float(text.get("x")), float(text.get("y"))])]


def numbers_in(text):
    return [float(number) for number in re.findall(r"-?[\d.]+", text)]


def assert_exported_as_shown(page):
    export = Export(page)
    page.mouse.move(0, 0)
    legend = page.get_by_role("list", name="Legend")
    meanings = legend.locator(".meaning").all_inner_texts()
    assert meanings and all(meaning in export.legend for meaning in meanings)
    assert len(export.legend) == len(" ".join(meanings)), export.legend
    assert len(export.parts("colour-bar")) == legend.locator(".colour-bar").count()
    assert all(remark in export.text for remark in legend.locator(".remark span").all_inner_texts())
    assert len(export.parts("thread")) == page.locator(".threads .outline").count()
    dots = [dot for part in export.parts("dots") for dot in part.iter() if "fill" in dot.get("style", "")]
    assert len(dots) == page.locator(".matches .dot").count()

    overlays = page.get_by_role("img", name="arrow keys").all()
    images = export.parts("picture")
    # A pair's maps come after its bare pictures, and a photo's large picture before its tiles.
    images = images[2:] if len(overlays) > 1 else images[:1]
    for overlay, image in zip(overlays, images, strict=True):
        shown = overlay.evaluate(_ON_A_PICTURE, [SHAPES, SAMPLES])
        points, labels = export.on(image)
        assert labels == shown["labels"]
        assert extents(points) == {kind: pytest.approx(box, abs=0.01) for kind, box in extents(shown["points"]).items()}
        exported = sampled(image.get("{http://www.w3.org/1999/xlink}href"))
        assert np.abs(exported - sampled(shown["pixels"])).mean(-1).max() < 16  # of 255; one picture is a JPEG
    return export


def assert_exported_in_every_style(page):
    exports = {}
    for style in STYLES:
        press(page, style)
        exports[style] = assert_exported_as_shown(page)
    return exports


def brush(page, name, overlay, row, column):
    press(page, name)
    page.mouse.click(*place_of(overlay, row, column))
    settle(page)
    press(page, "Done")


def test_every_view_of_a_pair(page):
    visit(page)
    press(page, "More")
    page.get_by_label("Show the true boxes").check()
    page.keyboard.press("Escape")
    for view in ("Changed", "Unchanged"):
        press(page, view)
        exports = assert_exported_in_every_style(page)
        assert len(exports["Spotlight"].parts("ring")) == 2 and exports["Heat"].parts("colour-bar")
    press(page, "Matches")
    assert assert_exported_as_shown(page).parts("thread")

    press(page, "RAF noise")
    press(page, "Stronger")
    for view in ("Noisy map", "Difference"):
        press(page, view)
        assert "noise added" in assert_exported_in_every_style(page)["Off"].legend


def test_painted_and_erased_cells_in_a_comparison(page):
    visit(page, "model=mvam-raf&model=counting")
    brush(page, "Paint the map", picture(page), 1, 12)
    brush(page, "Erase", picture(page, "After picture"), 4, 6)
    assert "erased" in assert_exported_as_shown(page).legend


def test_several_changes_and_a_pinned_clause(page):
    visit(page, "example=video")
    for column in (11, 12):
        brush(page, "Paint the map", picture(page), 2, column)
    whole = assert_exported_as_shown(page)
    words(page).nth(1).click()
    exports = assert_exported_in_every_style(page)
    assert "Only the cells that" in exports["Spotlight"].text
    assert len(exports["Spotlight"].parts("ring")) < len(whole.parts("ring"))


def test_a_photos_overview_and_a_pinned_word(page):
    visit(page, "tab=photo")
    brush(page, "Hide cells", picture(page, "The photo"), 1, 1)
    overview = assert_exported_in_every_style(page)["Spotlight"]
    assert overview.parts("label") and "hidden" in overview.legend
    words(page).nth(1).click()
    assert not assert_exported_in_every_style(page)["Spotlight"].parts("label")


def test_nothing_of_earlier_pictures_is_exported(page):
    visit(page, "tab=photo")
    open_export(page)
    page.get_by_label("Words with a tile").fill(words(page).last.inner_text())
    assert len(Export(page).parts("picture")) == 2
    press(page.get_by_role("group", name="Examples"), PHOTOS[1].title)
    assert len(Export(page).parts("picture")) > 2

    page.get_by_role("tab", name="What changed?").click()
    page.get_by_label("Your own pictures").set_input_files(PAIRS[1].example.pictures[0])
    expect(page.get_by_role("heading", name="Now add the after picture.")).to_be_visible()
    open_export(page)
    expect(button(page, "SVG")).to_have_count(0)
