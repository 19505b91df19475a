import io
import re
import subprocess
import sys
import xml.etree.ElementTree as ET
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image
from typer.testing import CliRunner

import captioning
from captioning import Explanation, InputError
from captioning.cli.main import cli
from captioning.core.case import Case
from captioning.core.example import Example, Instance
from captioning.core.explanation import BackOff, Rival
from captioning.core.pictures import Picture
from captioning.figures.drawing import paper_settings
from captioning.figures.figure import draw_cases, figure_of_cases
from captioning.figures.notebook import figure_of
from captioning.figures.options import FigureOptions, checked_figure_options
from captioning.figures.styles import RIGHT, SCALES, WRONG
from captioning.figures.text import _family_with, width_of
from captioning.judges import judge_caption
from captioning.runs.judging import with_answers

CAPTION = "a dog is chasing a ball on the grass"
AWKWARD = "a <b>dog</b> & $5 for_$x^2$ \\alpha"
TOY = "examples.toy_model:model"


def record(name="mine", caption=CAPTION, *, pair=False, **fields):
    words = tuple(caption.split())
    if pair:
        return Explanation(name, words, **{"changed": np.zeros((2, 4, 6), np.float32), **fields})
    return Explanation(name, words, **{"spatial": np.full((len(words), 4, 6), 1 / 24, np.float32), **fields})


def case_of(*records, size=(120, 80), pair=False, name="case", reference=None):
    pictures = (Picture.of(Image.new("RGB", size, "blue")),) * (2 if pair else 1)
    example = Example(name, (Path("picture"),) * len(pictures), (reference,) if reference else ())
    return judged_against(Case.of(pictures, records, example))


def judged_against(case, **truth):
    return with_answers(Case(replace(case.example, **truth), case.pictures), case.records)


def figure(*cases, **options):
    return figure_of_cases(cases, FigureOptions(**options))


def texts(drawn):
    return [text.get_text() for text in drawn.axes[0].texts]


def place_of(drawn, wanted):
    (text,) = [text for text in drawn.axes[0].texts if text.get_text() == wanted]
    return text.get_position()


def pictures_in(drawn):
    """Left, right, bottom and top in inches, of the blue pictures: the legend's images are left out."""
    corners = [(image, image.get_array()[-1, 0]) for image in drawn.axes[0].images]
    return [image.get_extent() for image, (red, green, blue) in corners if blue > 90 and max(red, green) < 30]


def parts_named(drawn, name):
    return drawn.findobj(lambda artist: (artist.get_gid() or "").rpartition("-")[0] == name)


def marks_on(drawn, mark, extent):
    """Left, top, right and bottom of each such mark on a picture, as shares of the picture."""
    left, right, bottom, top = extent
    found = []
    for patch in parts_named(drawn, mark):
        inches = (patch.get_transform() - drawn.axes[0].transData).transform_path(patch.get_path())
        shares = (inches.get_extents().get_points() - (left, top)) / (right - left, bottom - top)
        if shares.min() > -1e-6 and shares.max() < 1 + 1e-6:
            found.append(pytest.approx((*shares.min(0), *shares.max(0))))
    return found


def svg_text(content):
    return " ".join("".join(ET.fromstring(content).itertext()).split())


def assert_fit_for_a_page(drawn, width):
    """Its text is large enough, inside it, and clear of other text and of the pictures."""
    assert drawn.get_figwidth() == width and drawn.get_figheight() <= 9
    axes = drawn.axes[0]
    assert min(text.get_fontsize() for text in axes.texts) >= 6.5
    with paper_settings():
        drawn.set_dpi(300)
        renderer = FigureCanvasAgg(drawn).get_renderer()
        boxes = [artist.get_window_extent(renderer).padded(-2) for artist in [*axes.texts, *axes.images]]
    assert all(drawn.bbox.contains(*box.min) and drawn.bbox.contains(*box.max) for box in boxes)
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))
    assert min(min(right - left, bottom - top) for left, right, bottom, top in pictures_in(drawn)) > 0.299


# Edits


def test_a_typed_caption_is_named_in_the_commands_figure(cat, tmp_path):
    arguments = ["describe", str(cat), "--model", TOY, "--caption", "a (green) thing", "--figure"]
    options = ["--figure-width", "one", "--figure-words", "green,thing", "--ids"]
    assert CliRunner().invoke(cli, [*arguments, str(tmp_path / "f.svg"), *options]).exit_code == 0
    content = (tmp_path / "f.svg").read_bytes()
    assert "cat.jpg toy: a (green) thing What if: The whole caption was forced. green thing" in svg_text(content)
    assert ET.fromstring(content).get("width") == "237.6pt"


@pytest.mark.parametrize("pair", [False, True])
def test_every_remark_stands_under_its_own_caption(pair):
    remarks = {"edits": ("A switch was set.",), "notices": ("It is dark.",), "back_offs": (BackOff(1, "fox", 0.3),)}
    edited = record("edited", pair=pair, **remarks)
    lines = texts(figure(case_of(edited, record("own", pair=pair), pair=pair)))
    of_edited = lines[lines.index("edited:") : lines.index("own:")]
    assert "What if: A switch was set." in of_edited and " ".join(edited.remarks()) in " ".join(of_edited)
    assert sum(line.startswith("What if:") for line in lines) == 1


def test_hidden_cells_are_hatched_on_each_tile():
    hidden = np.zeros((7, 9), bool)
    hidden[1:3, 6:] = True
    explanation = captioning.load(TOY).explain(Image.new("RGB", (90, 70), "blue"), hidden=hidden)
    drawn = figure_of(explanation, words="all", opacity=0)
    photo, *tiles = pictures_in(drawn)
    assert [marks_on(drawn, "hidden", tile) for tile in tiles] == [[(6 / 9, 1 / 7, 1, 3 / 7)]] * 3
    assert not marks_on(drawn, "hidden", photo)
    assert all(patch.get_hatch() for patch in parts_named(drawn, "hidden"))
    assert {"What if: 6 of 63 cells were hidden.", "hidden"} <= set(texts(drawn))


def test_cells_hidden_from_a_model_without_maps_are_hatched_on_the_photo():
    drawn = figure(case_of(record(spatial=None, hidden=np.array([[True, False]]))))
    assert marks_on(drawn, "hidden", *pictures_in(drawn)) == [(0, 0, 0.5, 1)]


@pytest.mark.parametrize(
    ("field", "value", "mark", "name"),
    [
        ("painted", 1, "painted", "painted"),
        ("painted", 0, "erased", "erased"),
        ("drawn", 0, "drawn", "noise added"),
        ("hidden", 0, "hidden", "hidden"),
    ],
)
def test_a_pairs_edited_cells_are_marked_on_their_own_side(field, value, mark, name):
    cells = np.zeros((2, 4, 6), bool)
    cells[1, 2, 3:5] = True
    drawn = figure(case_of(record(pair=True, changed=cells * np.float32(value), **{field: cells}), pair=True))
    assert [marks_on(drawn, mark, place) for place in pictures_in(drawn)] == [[], [], [], [(0.5, 0.5, 5 / 6, 0.75)]]
    assert name in texts(drawn) and name not in texts(figure(case_of(record(pair=True), pair=True)))


def test_the_difference_view_shows_the_noise_and_a_model_without_noise_says_so():
    maps = {"changed": np.full((2, 4, 6), 0.8, np.float32), "unperturbed": np.full((2, 4, 6), 0.5, np.float32)}
    noisy = record("noisy", pair=True, edits=("Noise was added.",), **maps)
    drawn = figure(case_of(noisy, record(pair=True), pair=True), view="difference", opacity=1)
    expected = {"noisy", "What if: Noise was added.", "mine (no noise)"}
    assert expected <= set(texts(drawn)) and "perturbed minus original" in " ".join(texts(drawn))
    top_of_scale = 255 * SCALES["difference"].rgba(np.ones(1))[0, :3]
    assert drawn.axes[0].images[2].get_array()[0, 0].tolist() == pytest.approx(top_of_scale, abs=1)
    assert len(pictures_in(drawn)) == 4  # the pair, and the maps that no noise touched


# The page


@pytest.mark.parametrize("pair", [False, True])
@pytest.mark.parametrize(("width", "inches", "models"), [("two", 6.9, 2), ("one", 3.3, 1)])
def test_eight_cases_fit_a_page(pair, width, inches, models):
    records = [record(name, pair=pair) for name in ("first", "second")[:models]]
    sizes = [(120, 80), (80, 100), (100, 100), (160, 90)] * 2
    cases = [case_of(*records, size=size, pair=pair, reference="a dog runs after a ball") for size in sizes]
    assert_fit_for_a_page(figure(*cases, width=width), inches)


def test_what_cannot_fit_says_what_to_change():
    case = case_of(record("first"), record("second"))
    with pytest.raises(InputError, match=r"inches tall.*two columns, draw fewer cases, draw fewer models.*fewer words"):
        figure(*[case] * 8, width="one", words="all")
    with pytest.raises(InputError, match=r"too small.*rows and columns automatic"):
        figure(*[case_of(record(pair=True), pair=True)] * 8, rows=1)
    with pytest.raises(InputError, match="2 × 2 places cannot hold 5 cases"):
        figure(*[case] * 5, rows=2, columns=2)
    with pytest.raises(InputError, match="1 to 8 cases, not 9"):
        figure(*[case] * 9)
    with pytest.raises(InputError, match="No case was chosen"):
        figure()
    with pytest.raises(InputError, match="photos or pairs, not both"):
        figure(case, case_of(pair=True))


@pytest.mark.parametrize("pair", [False, True])
@pytest.mark.parametrize(("options", "across"), [({"columns": 1}, 1), ({"columns": 3}, 3), ({"rows": 2}, 2)])
def test_cases_are_arranged_as_asked_in_the_order_given(pair, options, across):
    names = ["d", "b", "c", "e"]
    drawn = figure(*[case_of(record(pair=pair), pair=pair, name=name) for name in names], ids=True, **options)
    places = [place_of(drawn, name) for name in names]
    assert places == sorted(places, key=lambda place: place[::-1])
    assert len({x for x, _ in places}) == across


def test_the_tiles_of_one_photo_are_arranged_as_asked():
    _, *tiles = pictures_in(figure(case_of(record()), words="all", columns=3))
    assert len({tile[0] for tile in tiles}) == len({tile[3] for tile in tiles}) == 3


@pytest.mark.parametrize("pair", [False, True])
@pytest.mark.parametrize("size", [(800, 100), (100, 400)])
def test_panoramas_and_tall_pictures_keep_their_shape_and_are_legible(pair, size):
    drawn = figure(case_of(record(pair=pair), size=size, pair=pair), width="one")
    assert_fit_for_a_page(drawn, 3.3)
    for left, right, bottom, top in pictures_in(drawn):
        assert (right - left) / (bottom - top) == pytest.approx(size[0] / size[1])


def test_a_sliver_of_a_picture_gets_a_message():
    with pytest.raises(InputError, match=r"too small to read\. Crop"):
        figure(case_of(record(), size=(1200, 20)))


# Words and labels


@pytest.mark.parametrize(
    ("words", "tiles"), [(None, "dog chasing ball grass"), ("all", CAPTION), (["Grass", "a"], "a a grass")]
)
def test_which_words_get_tiles(words, tiles):
    drawn = figure(case_of(record()), words=words)
    assert [text for text in texts(drawn) if text in CAPTION.split()] == tiles.split()
    assert len(pictures_in(drawn)) == 1 + len(tiles.split())


def test_a_tile_shows_its_own_words_map_and_concept():
    spatial = np.zeros((2, 1, 2), np.float32)
    spatial[0, 0, 0] = spatial[1, 0, 1] = 1
    concepts = {"concepts": np.array([[0.9, 0.1], [0.25, 0.75]], np.float32), "concept_names": ("pet", "toy")}
    drawn = figure(case_of(record(caption="dog ball", spatial=spatial, **concepts)), words=["ball"], opacity=1)
    tile = drawn.axes[0].images[1].get_array()
    assert tile[0, 0].max() < 10 < tile[0, -1].max()
    assert "toy 0.75" in texts(drawn) and "pet 0.90" not in texts(drawn)


def test_ids_and_the_truth_are_optional():
    case = case_of(record(caption="a dog and a sheep"), name="photo-17", reference="a dog sleeps")
    case = judged_against(case, instances=())  # labelled, and no sheep among the labels
    labelled, bare = figure(case, ids=True), figure(case, truth=False)
    colors = {(text.get_text(), text.get_color()) for text in labelled.axes[0].texts}
    assert {("dog", RIGHT), ("sheep", WRONG)} <= colors and {"photo-17", "a dog sleeps"} <= set(texts(labelled))
    assert not {"photo-17", "a dog sleeps"} & set(texts(bare))
    assert not {RIGHT, WRONG} & {text.get_color() for text in bare.axes[0].texts}


@pytest.mark.parametrize(
    ("caption", "pair", "wrong_words"),
    [
        ("a dog on a bed on a bed", False, "on a bed"),
        ("a table with a table", False, "table"),
        ("a man riding on the", False, "the"),
        ("a dog on a bed", False, ""),
        ("el perro de la casa de la casa", False, ""),
        ("the cube moved to the", True, "the"),
        ("the cube is gone is gone", True, "is gone"),
        ("nothing", True, ""),
        ("no change", True, ""),
    ],
)
def test_an_explanation_that_no_judge_has_seen_shows_its_faults_of_language(caption, pair, wrong_words):
    judged = case_of(record(caption=caption, pair=pair), pair=pair)
    bare = Case.of(judged.pictures, [record(caption=caption, pair=pair)])
    verdict, of_the_judge = bare.assessment("mine").verdict, judge_caption(caption.split(), bare.example)
    assert (verdict.outcome, verdict.marks) == (of_the_judge.outcome, of_the_judge.marks)
    assert (
        " ".join(word for word, mark in zip(caption.split(), verdict.marks, strict=True) if mark is False)
        == wrong_words
    )


def test_a_bare_figure_marks_a_repeat():
    explanation = replace(record(caption="a table with a table"), pictures=case_of().pictures)
    assert ("table", WRONG) in {(text.get_text(), text.get_color()) for text in explanation.figure().axes[0].texts}


def test_true_boxes_are_drawn_when_asked():
    case = case_of(record(pair=True), pair=True)
    case = judged_against(case, boxes=((), ((0.1, 0.2, 0.5, 0.6),)))
    for boxes, expected in ((True, [(0.1, 0.2, 0.5, 0.6)]), (False, [])):
        drawn = figure(case, boxes=boxes)
        assert [marks_on(drawn, "box", place) for place in pictures_in(drawn)] == [[], expected] * 2


@pytest.mark.parametrize("pair", [False, True])
def test_models_with_other_grids_no_maps_or_no_words_share_a_figure(pair):
    fine = {"changed": np.zeros((2, 30, 30), np.float32)} if pair else {"spatial": np.full((9, 30, 30), 1 / 900)}
    models = [record("zeta", pair=pair), record("fine", pair=pair, **fine), Explanation("bare", ("hi",))]
    drawn = figure(case_of(*models, Explanation("mute", ()), pair=pair))
    assert_fit_for_a_page(drawn, 6.9)
    assert [text for text in texts(drawn) if text.endswith(":")] == ["zeta:", "fine:", "bare:", "mute:"]
    assert "(an empty caption)" in texts(drawn) and len(pictures_in(drawn)) == (6 if pair else 9)


def test_a_long_word_is_whole_in_the_caption_and_over_its_tile():
    word = "rindfleisch" * 8
    drawn = figure(case_of(record(caption=f"a {word} dog")), width="one", words="all")
    assert_fit_for_a_page(drawn, 3.3)
    assert "".join(texts(drawn)).count(word) == 2


def test_the_tokenizers_brackets_are_drawn_as_brackets():
    explanation = record(caption="a dog 's -lrb- red -rrb- ball", edits=("The start “a -lsb- b -rsb-” was forced.",))
    lines = texts(figure(case_of(explanation), words="all"))
    assert {"a dog's (red) ball", "(", ")", "What if: The start “a [b]” was forced."} <= set(lines)


@pytest.fixture
def installed_fonts(monkeypatch):
    """The list of the system's font files, at first empty, in a Matplotlib that knows only its own fonts."""
    files = []
    own = [entry for entry in font_manager.fontManager.ttflist if entry.fname.startswith(matplotlib.get_data_path())]
    monkeypatch.setattr(font_manager.fontManager, "ttflist", own)
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: files)
    forget_fonts()
    yield files
    forget_fonts()


def forget_fonts():
    _family_with.cache_clear()
    width_of.cache_clear()


def font_with(letters, path):
    """A font that draws each of the letters as a triangle."""
    pen = TTGlyphPen(None)
    pen.moveTo((50, 0))
    pen.lineTo((500, 700))
    pen.lineTo((950, 0))
    pen.closePath()
    builder = FontBuilder(1000)
    builder.setupGlyphOrder([".notdef", "triangle"])
    builder.setupCharacterMap(dict.fromkeys(map(ord, letters), "triangle"))
    builder.setupGlyf({".notdef": TTGlyphPen(None).glyph(), "triangle": pen.glyph()})
    builder.setupHorizontalMetrics({".notdef": (1000, 0), "triangle": (1000, 50)})
    builder.setupHorizontalHeader(ascent=760, descent=-240)
    builder.setupNameTable({"familyName": "Triangles", "styleName": "Regular", "psName": "Triangles"})
    builder.setupOS2(sTypoAscender=760, sTypoDescender=-240)
    builder.setupPost()
    builder.save(path)
    return str(path)


@pytest.mark.filterwarnings("error:Glyph")
def test_chinese_asks_for_a_font_and_then_uses_it(installed_fonts, tmp_path):
    caption = "一只狗在跑" * 12
    case = case_of(record(caption=caption))
    with pytest.raises(InputError, match=r"No installed font has the character “[一只狗在跑]”.*fonts-wqy-microhei"):
        figure(case)
    installed_fonts.append(font_with(caption, tmp_path / "triangles.ttf"))
    drawn = figure(case, width="one")
    assert_fit_for_a_page(drawn, 3.3)
    assert "".join(texts(drawn)).count(caption) == 2
    assert b"Triangles" in draw_cases([case], "pdf")


# Formats


@pytest.mark.parametrize(("pair", "width", "inches"), [(False, "one", 3.3), (True, "two", 6.9)])
def test_every_format_has_the_papers_width_and_real_text(pair, width, inches):
    cases = [case_of(record(pair=pair), pair=pair, reference=AWKWARD)]
    with matplotlib.rc_context({"savefig.bbox": "tight", "text.usetex": True, "pdf.fonttype": 3}):  # a user's own
        png, svg, pdf = (draw_cases(cases, name, FigureOptions(width=width)) for name in ("png", "svg", "pdf"))
    assert Image.open(io.BytesIO(png)).width == round(300 * inches)
    assert float(ET.fromstring(svg).get("width").removesuffix("pt")) == pytest.approx(72 * inches)
    assert float(re.search(rb"/MediaBox \[ 0 0 (\S+)", pdf)[1]) == pytest.approx(72 * inches)
    assert AWKWARD in svg_text(svg) and CAPTION in svg_text(svg)
    assert b"/ToUnicode" in pdf and b"/Type3" not in pdf


def test_a_map_covers_a_wide_picture_cell_for_cell():
    changed = np.zeros((2, 14, 14), np.float32)
    changed[1, 0, 13] = 1
    case = case_of(record(pair=True, changed=changed), size=(280, 70), pair=True)
    options = FigureOptions(opacity=1, smooth=False, width="one")
    left, right, bottom, top = (300 * inches for inches in pictures_in(figure_of_cases([case], options))[-1])
    pixels = np.asarray(Image.open(io.BytesIO(draw_cases([case], "png", options))), int)[: int(bottom)]
    lit = np.argwhere((pixels[..., 0] > 240) & (pixels[..., 2] < 180))
    cell = (top, right - (right - left) / 14, top + (bottom - top) / 14, right)
    assert (*lit.min(0), *(lit.max(0) + 1)) == pytest.approx(cell, abs=1.5)


def test_an_even_spread_is_at_the_bottom_of_the_attention_scale():
    assert SCALES["attention"].positions(np.array([1, 3, 9, 196])).tolist() == pytest.approx([0, 1 / 2, 1, 1])


# Options


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"width": 3}, "width.*'one' or 'two'"),
        ({"view": "heat"}, "view.*'changed'"),
        ({"columns": 0}, "columns"),
        ({"opacity": 2}, "opacity"),
        ({"words": "dog"}, "list of words"),
        ({"words": [3]}, "list of words"),
        ({"words": ["zebra"]}, "'zebra'"),
        ({"style": "neon"}, "style.*'spotlight'"),
        ({"pin": "zebra"}, "'zebra' to pin"),
        ({"pin": 9}, "9 to pin"),
        ({"view": "matches"}, "no matches to draw"),
        ({"colour": "red"}, "no option 'colour'"),
    ],
)
def test_a_bad_option_is_an_input_error(options, message):
    with pytest.raises(InputError, match=message):
        figure_of_cases([case_of(record())], checked_figure_options(**options))


def test_options_and_commands_load_without_matplotlib_or_torch():
    code = "import sys, captioning.cli.main, captioning.figures.options; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "typer" in modules and not {"matplotlib", "torch"} & set(modules)


def two_changes(**fields):
    """A teddy bear at the top left of before, and something at the bottom right of after."""
    words = "the teddy bear moved and something appeared".split()
    blobs = np.zeros((len(words), 2, 4, 6), bool)
    blobs[:5, 0, 0, 0] = blobs[5:, 1, 3, 5] = True
    rivals = tuple(() if word == "bear" else (Rival("doll", 0.3),) for word in words)
    own = {"probabilities": np.array([1, 0.6, 1, 1, 1, 0.1, 1]), "back_offs": (BackOff(5, "egg", 0.2),)}
    return Explanation("mine", tuple(words), rivals=rivals, changed=blobs.any(0) * 1.0, blobs=blobs, **own | fields)


def test_each_of_several_changes_is_named_inside_its_own_picture():
    (axes,) = figure(case_of(two_changes(), pair=True)).axes
    labels = [text for text in axes.texts if text.get_color() == "white"]
    assert [label.get_text() for label in labels] == ["teddy bear", "something (egg?)"]
    for label, image, corner in zip(labels, axes.images[2:], (0, 1), strict=False):
        (x, y), (left, right, bottom, top) = label.get_position(), image.get_extent()
        across, down = (x - left) / (right - left), (y - top) / (bottom - top)
        assert 0 < across < 1 and 0 < down < 1 and round(across) == round(down) == corner


def test_a_ring_keeps_the_models_name_under_one_that_it_disbelieves():
    forced = two_changes(probabilities=np.array([1, 0.001, 1, 1, 1, 0.1, 1]))
    assert "doll" in texts(figure(case_of(forced, pair=True)))


def test_both_pictures_are_dimmed_when_only_one_has_a_ring():
    changed = np.zeros((2, 4, 6), np.float32)
    changed[1, 3, 5] = 1
    (axes,) = figure(case_of(record(pair=True, changed=changed), pair=True), style="spotlight").axes
    plain, _, before, after = (image.get_array()[0, 0, 2] for image in axes.images[:4])
    assert before == after < plain


# Views


def written(drawn):
    return " ".join(texts(drawn))


def test_the_unchanged_maps_legend_says_that_the_dimmed_part_has_no_match():
    changed = np.zeros((2, 4, 6), np.float32)
    changed[:, 1:3, 2:4] = 1
    matched = record(pair=True, changed=changed, matches=np.zeros((2, 4, 6, 2), np.int64))
    drawn = figure(case_of(matched, pair=True), view="unchanged", style="spotlight")
    blue = parts_named(drawn, "picture")[2].get_array()[..., 2]
    assert blue[len(blue) // 2, blue.shape[1] // 2] < blue[0, 0] == 255
    assert "What is dimmed has none." in written(drawn) and "Inside the line" not in written(drawn)


@pytest.mark.parametrize("pin", ["Something", 6])
def test_a_pinned_clause_keeps_its_own_ring_and_name(pin):
    drawn = figure(case_of(two_changes(), pair=True), style="spotlight", pin=pin)
    assert [label.get_text() for label in parts_named(drawn, "label")] == ["something (egg?)"]
    assert len(parts_named(drawn, "ring")) == 1 and "Only the cells that “something appeared”" in written(drawn)


def test_a_map_that_is_off_has_no_colour_bar_ring_or_name():
    drawn = figure(case_of(two_changes(), pair=True), style="off")
    assert not [part for name in ("colour-bar", "ring", "label") for part in parts_named(drawn, name)]
    assert all((picture.get_array() == (0, 0, 255)).all() for picture in parts_named(drawn, "picture"))


def test_a_legend_names_the_model_of_what_is_not_true_of_all():
    matched = record("ours", pair=True, matches=np.zeros((2, 4, 6, 2), np.int64))
    legend = written(figure(case_of(matched, record("theirs", pair=True), pair=True), style="spotlight"))
    assert "ours: Inside the line, the model found no match" in legend
    assert "theirs: Inside the line, the changed map is above 0.5." in legend


def test_the_overview_rings_each_noun_where_it_leads():
    spatial = np.zeros((5, 4, 6), np.float32)
    spatial[:, 0, 0] = 0.4  # every word looks here, and "dog" the most
    spatial[1, 0, 0], spatial[4, 3, 5] = 1, 0.6
    case = case_of(record(caption="a dog and a ball", spatial=spatial))
    drawn = figure(case, view="overview", style="spotlight", words=[])
    (photo,) = parts_named(drawn, "picture")
    rings = [ring.expected for ring in marks_on(drawn, "ring", photo.get_extent())]
    assert rings == [pytest.approx(box, abs=0.02) for box in [(0, 0, 1 / 6, 1 / 4), (5 / 6, 3 / 4, 1, 1)]]
    assert [label.get_text() for label in parts_named(drawn, "label")] == ["dog", "ball"]


def test_each_tile_has_its_own_words_true_boxes():
    dog, ball = (0.1, 0.1, 0.4, 0.5), (0.6, 0.6, 0.8, 0.9)
    case = case_of(record())
    case = judged_against(case, instances=(Instance("dog", dog), Instance("sports ball", ball)))
    drawn = figure(case, boxes=True, opacity=0)
    assert [marks_on(drawn, "box", place) for place in pictures_in(drawn)] == [[dog, ball], [dog], [], [ball], []]


@pytest.mark.parametrize(("width", "inches"), [("one", 3.3), ("two", 6.9)])
@pytest.mark.parametrize("view", ["changed", "overview"])
def test_a_long_caption_has_a_tile_for_each_noun(width, inches, view):
    things = "man dog horse bench kite ball tree fence bus lamp chair table".split()
    caption = " ".join(f"A {thing} is standing near the {thing}." for thing in things)
    drawn = figure(case_of(record(caption=caption)), width=width, view=view, style="off")
    assert_fit_for_a_page(drawn, inches)
    assert [text for text in texts(drawn) if text in things] == things


@pytest.mark.parametrize(
    ("sizes", "pair", "options"),
    [
        ([(120, 80)], True, {"columns": 3}),
        ([(80, 130)], True, {}),
        ([(80, 130), (120, 80), (80, 130)], True, {}),
        ([(80, 130)], False, {}),
        ([(80, 130)], False, {"view": "overview"}),
        ([(120, 80)], False, {"view": "overview"}),
    ],
)
def test_pictures_fill_most_of_a_figure(sizes, pair, options):
    drawn = figure(*[case_of(record(pair=pair), size=size, pair=pair) for size in sizes], style="off", **options)
    area = sum((right - left) * (bottom - top) for left, right, bottom, top in pictures_in(drawn))
    assert area > 0.6 * drawn.get_figwidth() * drawn.get_figheight()


def test_the_command_draws_a_pinned_word_in_a_style(cat, tmp_path):
    options = ["--view", "overview", "--pin", "1", "--style", "spotlight", "--figure-words", "none"]
    arguments = [
        "describe",
        str(cat),
        "--model",
        TOY,
        "--caption",
        "a green thing",
        "--figure",
        str(tmp_path / "f.svg"),
    ]
    assert CliRunner().invoke(cli, [*arguments, *options]).exit_code == 0
    content = (tmp_path / "f.svg").read_bytes()
    assert content.count(b'id="picture') == 1 and "forced. green Inside the line" in svg_text(content)
