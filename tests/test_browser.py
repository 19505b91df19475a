"""The page, in Chromium. Every test also checks that the console stays clean."""

import io
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from benchmarks.launching import serving
from captioning import load, load_image
from captioning.core.storage import ASSETS

NO_CHANGE = re.compile(r"no |nothing|same|identical")
MARKUP = "<img src=x onerror=alert(1)> ${7*7} {{x}}"
FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-gpu"]
FAKE_WEBCAM = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
expect.set_options(timeout=90_000)


@pytest.fixture(scope="module")
def browser():
    installed = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=installed, args=FLAGS + FAKE_WEBCAM)


@pytest.fixture
def page(browser):
    page, complaints = browser.new_page(viewport={"width": 1360, "height": 1000}), []
    page.set_default_timeout(90_000)
    page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error.stack))
    page.on("dialog", lambda dialog: complaints.append("a script in the text ran") or dialog.dismiss())
    yield page
    page.close()
    assert not complaints


def open_tab(page, address, name):
    page.goto(address)
    page.get_by_role("tab", name=name).click()
    tab = page.locator(".lens:visible")
    expect(tab.locator(".record, .listed").first).to_be_visible()
    settle(page)
    return tab


def settle(page):
    expect(page.locator(".lens [aria-busy=true]")).to_have_count(0)


def press(area, name):
    area.get_by_role("button", name=name, exact=True).first.click()
    settle(area.page)


def caption(area):
    return area.locator(".record .caption").first


def drawing(area):
    return area.locator(".record canvas").first.evaluate("canvas => canvas.toDataURL()")


def download(area, name):
    with area.page.expect_download() as waiting:
        press(area, name)
    return Path(waiting.value.path()).read_bytes()


def requests_from_now(page):
    made = []
    page.on("request", lambda request: request.url.startswith("http") and made.append(request.url))
    return made


def test_what_changed(page, address):
    tab = open_tab(page, address, "What changed?")
    expect(tab.locator(".record h3")).to_have_text(["M-VAM + RAF", "M-VAM"])
    assert tab.locator(".record .word.right").count() > 5
    requests, drawings = requests_from_now(page), {drawing(tab)}
    for name in ("Unchanged", "Perturbed", "Difference", "Cells"):
        press(tab, name)
        drawings.add(drawing(tab))
    tab.get_by_label("Opacity").fill("0.2")
    tab.locator("button.word").nth(1).hover()
    expect(tab.locator(".record canvas").first).to_have_css("opacity", "0.2")
    expect(tab.locator(".flips").first).to_have_text(
        re.compile(r"\d+ of 32 draws change what the caption says, and \d+ only")
    )
    few = tab.locator(".box.drawn").count()
    assert len(drawings) == 5 and few > 0 and not requests
    press(tab, "Stronger")
    assert tab.locator(".box.drawn").count() > 3 * few
    assert b"perturbed minus original" in download(tab, "SVG") and download(tab, "PDF").startswith(b"%PDF")
    press(tab, "Added")
    press(tab, "Swap")
    expect(caption(tab)).to_contain_text(re.compile("disappeared|missing|gone|no longer"))
    press(tab, "New scene")
    expect(tab.locator(".example[aria-pressed=true]")).to_have_count(0)


def test_uploading_a_pair(page, address, change_model, pair, tmp_path):
    tab = open_tab(page, address, "What changed?")
    (tmp_path / "notes.jpg").write_text("notes")
    tab.locator("input[type=file]").first.set_input_files(tmp_path / "notes.jpg")
    expect(tab.locator(".problem")).to_contain_text("notes.jpg: not a picture")
    load_image(pair[0]).save(tmp_path / "before.tiff")
    tab.locator("input[type=file]").first.set_input_files(tmp_path / "before.tiff")
    expect(tab).to_contain_text("Now add the after picture")
    tab.locator("input[type=file]").last.set_input_files(pair[1])
    expect(caption(tab)).to_have_text(change_model.explain(*pair).caption)
    tab.locator("input[type=file]").first.set_input_files(
        [ASSETS / "examples" / name for name in ("cat.jpg", "coffee.jpg")]
    )
    expect(tab).to_contain_text("chose the model for photos")
    expect(tab.locator(".notices")).to_contain_text("may not show the same place")


def test_what_and_where(page, address, cat, tmp_path):
    tab = open_tab(page, address, "What and where")
    words = tab.locator("button.word")
    assert words.count() == tab.locator(".tile").count() > 3
    requests = requests_from_now(page)
    words.first.hover()
    first = drawing(tab), tab.locator(".detail").inner_text()
    words.first.focus()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowRight")
    expect(words.nth(2)).to_have_attribute("aria-pressed", "true")
    assert drawing(tab) != first[0] and tab.locator(".detail").inner_text() != first[1]
    tab.locator(".record .overlay").first.click()
    expect(tab).to_contain_text(re.compile("Words that used this region|No word gave"))
    assert not requests

    Image.open(cat).resize((300, 420)).save(tmp_path / "tall.png")
    tab.locator("input[type=file]").set_input_files(tmp_path / "tall.png")
    expect(tab.locator(".example[aria-pressed=true]")).to_have_count(0)
    expect(caption(tab)).to_contain_text("cat")
    picture, overlay = (tab.locator(f".record .overlay {part}").first.bounding_box() for part in ("img", "canvas"))
    assert picture == overlay and picture["width"] / picture["height"] == pytest.approx(300 / 420, abs=0.01)
    tab.get_by_text("Figure layout").click()
    tab.get_by_label("Width").select_option("one")
    assert Image.open(io.BytesIO(download(tab, "PNG"))).width == 990  # 3.3 inches

    tab.get_by_text("What if…").click()
    tab.get_by_role("button", name=re.compile(r"^cat \d")).click()
    expect(caption(tab)).not_to_contain_text("cat ")
    press(tab, "Hide")
    tab.locator(".record .overlay").first.click()
    expect(tab).to_contain_text("1 hidden cells")
    tab.get_by_label("Model").select_option(label="Side by side")
    expect(tab.locator(".record")).to_have_count(3)  # with the toy model


def test_a_users_model_on_its_own_grid(page, address, tmp_path):
    tab = open_tab(page, address, "What and where")
    tab.get_by_label("Model").select_option("toy")
    photo = Image.new("RGB", (450, 210), "gray")
    photo.paste("blue", (350, 30, 400, 60))  # row 1, column 7 of 7×9
    photo.save(tmp_path / "patch.png")
    expect(caption(tab)).to_have_text("a red patch")
    tab.locator("input[type=file]").set_input_files(tmp_path / "patch.png")
    expect(caption(tab)).to_have_text("a blue patch")

    tab.get_by_text("What if…").click()
    expect(tab.get_by_label("Another concept")).to_have_count(0)
    press(tab, "Hide")
    overlay = tab.locator(".record .overlay").first
    area = overlay.bounding_box()
    overlay.click(position={"x": area["width"] * 7.5 / 9, "y": area["height"] * 1.5 / 7})
    settle(page)
    hidden = tab.locator(".box.hidden").bounding_box()
    assert (hidden["x"] - area["x"], hidden["height"]) == pytest.approx(
        (area["width"] * 7 / 9, area["height"] / 7), abs=1
    )
    assert b"1 of 63 cells were hidden" in download(tab, "SVG")


def test_a_model_that_accepts_both_gets_both_kinds_of_brush(page):
    with serving("--model", "tests.pair_model:model") as (address, _):
        tab = open_tab(page, address, "What changed?")
        tab.get_by_label("Model").select_option("counting")
        expect(caption(tab)).to_have_text("0 painted 0 hidden")
        tab.get_by_text("What if…").click()
        for brush, side, answer in (("Paint", 0, "1 painted 0 hidden"), ("Hide", 1, "1 painted 1 hidden")):
            press(tab, brush)
            tab.locator(".record .overlay").nth(side).click()
            expect(caption(tab)).to_have_text(answer)
        expect(tab.locator(".record .overlay").nth(1).locator(".box.hidden")).to_have_count(1)
        page.goto("about:blank")


def test_predictions_with_maps_are_added_to_the_open_run(page, address, tmp_path):
    entry = {"image_id": "val-0-add", "caption": "A cube appeared.", "changed": [[[0, 0.25, 1]]] * 2, "score": 1}
    (tmp_path / "theirs.json").write_text(json.dumps([entry]))
    tab = open_tab(page, address, "Errors")
    tab.get_by_label("Add predictions").set_input_files(tmp_path / "theirs.json")
    expect(tab.locator(".headline")).to_contain_text("not used: 'score'")
    tab.locator(".listed > button").click()
    expect(tab.locator(".case .record h3")).to_contain_text(["theirs.json", "M-VAM + RAF"])
    tab.locator(".case .overlay").first.hover()
    expect(tab.locator(".case .readout")).to_have_text("0.25")


def test_an_explanation_in_a_notebook_needs_no_server(page, theme_model, cat):
    requests = requests_from_now(page)
    seen = theme_model.explain(cat, prefix="a small")
    page.set_content(seen._repr_html_())
    viewer = page.frame_locator("iframe")
    viewer.locator("button.word").nth(1).hover()
    expect(viewer.locator("figcaption")).to_have_text("Where it looked for “small”")
    expect(viewer.locator(".notice")).to_have_text("What if: The start “a small” was forced.")
    assert page.locator("iframe").bounding_box()["height"] == viewer.locator("body").evaluate("b => b.offsetHeight")
    assert not requests


def test_a_notebook_marks_the_hidden_cells(page, cat):
    hidden = np.zeros((7, 9), bool)
    hidden[1, 7] = True
    page.set_content(load("examples.toy_model:model").explain(cat, hidden=hidden)._repr_html_())
    overlay = page.frame_locator("iframe").locator("figure .overlay").first
    area, mark = overlay.bounding_box(), overlay.locator(".box.hidden").bounding_box()
    assert (mark["x"] - area["x"], mark["y"] - area["y"]) == pytest.approx(
        (area["width"] * 7 / 9, area["height"] / 7), abs=1
    )


def test_paste_and_webcam(page, address, cat):
    tab = open_tab(page, address, "What and where")
    page.evaluate(
        """bytes => { const clipboardData = new DataTransfer();
            clipboardData.items.add(new File([new Uint8Array(bytes)], "image.png"));
            document.dispatchEvent(new ClipboardEvent("paste", { clipboardData })); }""",
        list(cat.read_bytes()),
    )
    expect(caption(tab)).to_contain_text("cat")
    tab.get_by_role("button", name="Webcam").click()
    press(tab, "Take the photo")
    expect(tab.locator(".notices")).to_contain_text("unlike the pictures")  # the fake camera shows a test pattern


def test_the_workbench_from_a_run_to_its_exports(page, address, tmp_path):
    # 1, 2: it opens on a run; the confusion matrix and a word narrow it.
    tab = open_tab(page, address, "Errors")
    expect(tab.locator(".headline")).to_contain_text("600 of 600 cases")
    expect(tab.locator(".listed").first.locator(".flag").first).to_be_visible()
    cell = tab.get_by_label(re.compile("true color, said color"))
    count = cell.inner_text()
    cell.click()
    expect(tab.locator(".headline")).to_contain_text(f"{count} of 600 cases")
    tab.get_by_label("Word").fill("cylinder")
    expect(tab.locator(".headline")).not_to_contain_text(f"{count} of 600 cases")
    settle(page)

    # 3: a case, with its truth and its matches.
    tab.locator(".listed > button").last.click()
    case = tab.locator(".case")
    expect(case.locator(".references li")).to_have_count(5)
    expect(case.locator(".box.truth")).to_have_count(2)
    case.locator(".overlay").first.hover()
    expect(case.locator(".overlay").nth(1)).to_contain_text("best match")

    # 4: interventions, undo and reset.
    own = caption(case).inner_text()
    case.get_by_text("What if…").click()
    press(case, "Empty the map")
    expect(caption(case)).to_contain_text(NO_CHANGE)
    empty = drawing(case)
    press(case, "Paint")
    case.locator(".overlay").first.click()
    expect(case).to_contain_text("your edits to the map")
    settle(page)
    assert drawing(case) != empty
    press(case, "Undo")
    assert drawing(case) == empty
    press(case, "Put in the true map")
    expect(caption(case)).not_to_contain_text(NO_CHANGE)
    case.get_by_label("Type a caption").fill("the zebra has appeared")
    press(case, "Force it")
    expect(case).to_contain_text("unknown word: zebra")
    expect(case).to_contain_text("It disagrees most at")
    press(case, "Reset")
    expect(caption(case)).to_have_text(own)
    case.locator("button.word").nth(1).hover()
    rival = case.locator(".bars button").nth(1)
    word = rival.inner_text()
    rival.click()
    expect(case.locator("button.word").nth(1)).to_have_text(word)
    press(case, "Reset")

    # 5: doubt, for the case and for the run.
    case.get_by_text("Doubt the map", exact=True).click()
    expect(case.locator(".curves")).to_contain_text("without the ten top cells")
    expect(tab.locator(".panels")).to_contain_text("without the ten top cells")

    # 6: compare.
    tab.get_by_label("Compare with").select_option("mvam")
    expect(tab.locator(".headline")).to_contain_text(re.compile(r"\d+ fixed\d+ broken\d+ unchanged"))

    # 8: notes, a link and exports.
    case.get_by_label(re.compile("^Verdict on")).select_option("not judged")
    expect(case.locator(".reason")).to_contain_text("Overruled: not judged")
    expect(tab.locator(".headline")).to_contain_text("Not judged: 1.")
    case.get_by_label("Tags").fill("=keep")
    expect(tab.locator(".panels").get_by_role("button", name="=keep")).to_be_visible()
    case.get_by_label("Note", exact=True).fill(MARKUP)
    expect(case).to_contain_text("Saved on this computer")
    tab.locator(".listed input").last.check()
    keep = tab.locator(".keep")
    assert (
        b"'=keep" in download(keep, "CSV")
        and b"<text" in download(keep, "SVG")
        and download(keep, "Arrays").startswith(b"PK")
    )
    (tmp_path / "report.html").write_bytes(download(keep, "HTML report"))
    (tmp_path / "notes.json").write_bytes(download(keep, "Export notes").replace(b"=keep", b"imported"))
    keep.locator("input[type=file]").set_input_files(tmp_path / "notes.json")
    expect(case.get_by_label("Tags")).to_have_value("=keep, imported")
    page.goto(case.get_by_text("Link to this case").get_attribute("href"))
    expect(caption(case)).to_have_text(own)
    expect(case.get_by_label("Note", exact=True)).to_have_value(MARKUP)

    # 7: the playground.
    press(tab, "Playground")
    tab.get_by_label("Change", exact=True).select_option("drop")
    expect(tab.locator(".references")).to_contain_text(re.compile("disappeared|missing|gone|no longer"))
    press(tab, "Sweep the camera")
    expect(tab.locator(".sweep circle")).to_have_count(13)

    requests = requests_from_now(page)
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator(".note")).to_contain_text(MARKUP)
    page.locator("button.word").nth(2).hover()
    expect(page.locator(".bars").first).to_contain_text(own.split()[2])
    assert not requests


def test_a_public_host_with_a_visitors_own_run(page, cat, tmp_path):
    (tmp_path / "mine.csv").write_text(f'image,caption\ncat.jpg,"{MARKUP}"\ncoffee.jpg,a cup')
    (tmp_path / "theirs.json").write_text(json.dumps([{"image_id": "cat.jpg", "caption": "a lion"}]))
    with serving("--public") as (address, _):
        tab = open_tab(page, f"{address}/?run=scenes&case=val-0-add", "Errors")
        tab.get_by_label("Tags").fill("mine")
        expect(tab).to_contain_text("Saved in this browser")
        page.reload()
        expect(tab.get_by_label("Tags")).to_have_value("mine")
        press(tab.locator(".panels"), "mine")
        expect(tab.locator(".headline")).to_contain_text("1 of 600 cases")
        press(tab, "Run your own files")
        tab.locator("input[type=file]").set_input_files(
            [cat, cat.with_stem("coffee"), tmp_path / "mine.csv", tmp_path / "theirs.json"]
        )
        expect(tab.locator(".headline")).to_contain_text("2 of 2 cases")
        tab.locator(".listed > button", has_text="cat.jpg").click()
        expect(tab.locator(".case .record")).to_have_count(2)
        expect(tab.locator(".case .other")).to_contain_text("a lion")
        expect(tab.locator(".case .references li")).to_have_text(MARKUP)
        page.goto("about:blank")


@pytest.mark.parametrize("name", ["What changed?", "What and where", "Errors"])
def test_a_phone_shows_every_tab_and_an_answer_without_scrolling(page, address, name):
    page.set_viewport_size({"width": 375, "height": 740})
    tab = open_tab(page, f"{address}/?__theme=dark", name)
    expect(page.get_by_role("tab")).to_have_count(4)
    expect(tab.locator(".caption, .listed").first).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_the_keyboard_alone(page, address):
    def go_to(control):
        for _ in range(150):
            if control.evaluate("node => node === document.activeElement"):
                return
            page.keyboard.press("Tab")
        pytest.fail("Tab does not reach it")

    def use(control):
        go_to(control)
        page.keyboard.press("Enter")
        settle(page)

    tab = open_tab(page, address, "What changed?")
    use(tab.get_by_text("What if…"))
    use(tab.get_by_role("button", name="Paint"))
    use(tab.locator(".overlay").first)
    expect(tab).to_contain_text("your edits to the map")
    use(page.get_by_role("tab", name="Errors"))
    use(turn := tab.get_by_role("button", name="Next"))
    expect(tab.locator(".pages")).to_contain_text("9–16")
    expect(turn).to_be_focused()  # though it was drawn anew
    use(row := tab.locator(".listed > button").nth(2))
    expect(tab.locator(".case")).to_be_focused()
    use(tab.get_by_role("button", name="Close", exact=True))
    expect(row).to_be_focused()
