"""The Errors tab, held against the bundled run as the library reads it. Each test writes notes on a case of its own."""

import json
import re
import shutil
import zipfile

import pytest
from playwright.sync_api import expect

from captioning import open_run
from captioning.core.storage import ASSETS
from captioning.runs.slices import Filter
from tests.commands import run_command
from tests.page.driving import (
    MARKUP,
    PAIRS,
    PHOTOS,
    button,
    caption,
    choose,
    download,
    open_export,
    picture,
    press,
    requests_from_now,
    settle,
    visit,
    what_if,
    words,
)


@pytest.fixture(scope="module")
def run():
    return open_run(ASSETS / "runs" / "scenes.run")


@pytest.fixture(scope="module")
def ranked(run):
    return [run.ids[n] for n in run.slices.ranked(Filter())]


def case(page):
    return page.get_by_role("region", name="The open case")


def listed(page):
    return page.get_by_role("status", name="Cases listed")


def note(page):
    return page.get_by_role("textbox", name="Note")


def test_the_summary_leads_with_the_main_finding(page, run):
    table = run.to_pandas().query("model == 'mvam-raf'")
    wrong, judged = (table["judge's verdict"] == "wrong").sum(), (table["judge's verdict"] != "not judged").sum()
    visit(page, "tab=errors")
    finding = page.get_by_role("region", name="Summary").get_by_role("heading").first
    expect(finding).to_contain_text(f"M-VAM + RAF gets {wrong} of {judged} captions wrong.")
    expect(page.get_by_role("list", name="Cases").get_by_role("img", name="changed map")).to_have_count(24)

    press(page, "Only mistakes")
    expect(listed(page)).to_contain_text(f"of {wrong},")
    expect(finding).to_contain_text(f"{wrong} of {judged} captions")  # not "100% wrong"
    press(page, "Only mistakes")
    press(page, "All slices")
    press(page, re.compile("true color, said color"))
    colours = table.query("change == 'color' and said == 'color'")
    page.get_by_role("searchbox").fill("cylinder")
    expect(listed(page)).to_contain_text(f"of {colours.caption.str.contains('cylinder').sum()},")
    expect(page.get_by_role("region", name="Slices")).to_contain_text("True change")


def test_keys_step_through_the_cases_and_across_pages(page, network, run, ranked):
    visit(page, f"run=scenes&case={ranked[10]}")
    network.hold("open_case", "rank")
    for key in ("j", "j", "ArrowRight", "k"):
        page.keyboard.press(key)
    network.release()
    expect(caption(page)).to_have_text(run.explanation(ranked[12]).caption)
    expect(case(page).get_by_role("heading").first).to_have_text(ranked[12])
    expect(listed(page)).to_contain_text("13–24")
    page.keyboard.press("Escape")
    expect(page.get_by_role("list", name="Cases").get_by_role("button").first).to_be_focused()


def test_the_next_case_stays_the_next_after_a_verdict_and_on_another_page(page, ranked):
    visit(page, f"run=scenes&case={ranked[5]}")
    heading = case(page).get_by_role("heading").first
    verdict = page.get_by_role("combobox", name="Verdict on M-VAM + RAF")
    verdict.select_option("right")
    expect(case(page)).to_contain_text("Overruled: right")
    settle(page)
    verdict.press("ArrowRight")
    expect(heading).to_have_text(ranked[6])
    press(page, "Next page")
    press(page, "Next page")
    page.keyboard.press("j")
    expect(heading).to_have_text(ranked[7])
    expect(listed(page)).to_contain_text("1–12")
    visit(page, f"run=scenes&case={ranked[5]}")
    expect(verdict).to_have_value("right")
    expect(verdict).to_be_in_viewport()
    expect(note(page)).to_be_in_viewport()
    verdict.select_option("")
    expect(case(page)).not_to_contain_text("Overruled")


def test_a_verdict_of_wrong_can_be_stepped_back_to_and_mistakes_alone_have_no_shares(page, ranked):
    visit(page, f"run=scenes&case={ranked[-3]}")
    verdict = page.get_by_role("combobox", name="Verdict on M-VAM + RAF")
    verdict.select_option("wrong")
    expect(case(page)).to_contain_text("wrong, by your verdict")
    settle(page)
    for key, place in (("j", -2), ("k", -3)):
        page.keyboard.press(key)
        expect(case(page).get_by_role("heading").first).to_have_text(ranked[place])
        settle(page)
    verdict.select_option("")
    expect(case(page)).not_to_contain_text("by your verdict")
    press(page, "Only mistakes")
    press(page, "All slices")
    expect(page.get_by_role("region", name="Slices")).to_contain_text("Counts of the listed cases")
    expect(page.locator(".slices .share")).to_have_count(0)


def test_a_bar_of_a_sample_opens_the_cases_that_it_counts(page):
    visit(page, "run=scenes&sample=100")
    bar = page.get_by_role("group", name="Kinds of mistake").get_by_role("button").first
    counted = bar.inner_text().split()[-1]
    bar.click()
    settle(page)
    expect(listed(page)).to_contain_text(f"of {counted},")
    page.reload()
    expect(listed(page)).to_contain_text(f"of {counted},")
    assert bar.inner_text().split()[-1] == counted


def test_an_opened_case_shows_what_a_command_has_written_since(page, run, ranked):
    visit(page, f"run=scenes&case={ranked[-4]}")
    run_command("note", run.store.path, ranked[-3], "--text", "from the command line")
    page.keyboard.press("j")
    expect(note(page)).to_have_value("from the command line")


def test_a_case_that_fails_to_open_shows_no_other_in_its_place(page, network, ranked):
    visit(page, f"run=scenes&case={ranked[0]}")
    network.fail("open_case")
    page.keyboard.press("j")
    expect(case(page).get_by_role("alert")).to_contain_text("cannot be reached")
    expect(caption(page)).to_have_count(0)
    expect(note(page)).to_have_count(0)
    network.fail()
    press(page, "Try again")
    expect(case(page).get_by_role("list", name="References")).to_be_visible()


def test_reload_back_and_a_copied_link_return_to_the_same_place(new_page):
    page = new_page(permissions=["clipboard-read", "clipboard-write"])
    visit(page, "tab=errors&__theme=dark")
    choose(page, "Model", "mvam")
    choose(page, "Compare with", "mvam-raf")
    press(page, "Only mistakes")
    press(page, "Next page")
    page.get_by_role("list", name="Cases").get_by_role("button").nth(2).click()
    settle(page)
    place = case(page).get_by_role("heading").first.inner_text(), listed(page).inner_text()

    def assert_back_in_place(window):
        settle(window)
        expect(case(window).get_by_role("heading").first).to_have_text(place[0])
        expect(listed(window)).to_have_text(place[1])
        expect(caption(window, 0)).to_have_accessible_name("Caption by M-VAM")
        expect(caption(window, 1)).to_have_accessible_name("Caption by M-VAM + RAF")

    press(page, "Copy link")
    link = page.evaluate("navigator.clipboard.readText()")
    page.reload()
    assert_back_in_place(page)
    page.get_by_role("tab", name="What changed?").click()
    page.go_back()
    assert_back_in_place(page)
    (other := new_page()).goto(link)
    assert_back_in_place(other)
    assert "__theme" not in link and "__theme=dark" in page.url


def test_a_change_of_model_reaches_the_counts_and_the_open_case_and_keeps_its_what_if(page, run, ranked):
    visit(page, f"run=scenes&against=mvam&case={ranked[1]}")
    press(page, "Empty the map")
    choose(page, "Model", "mvam")
    expect(page.get_by_role("toolbar")).to_have_accessible_name("Caption by M-VAM")
    expect(what_if(page)).to_contain_text("emptied")
    expect(page.get_by_role("button", name=re.compile(r"\d+ fixed"))).to_have_count(0)
    choose(page, "Compare with", "mvam-raf")
    fixed = run.slices.summary(Filter("mvam", "mvam-raf"))["comparison"]["fixed"]
    press(page, f"{fixed} fixed")
    expect(listed(page)).to_contain_text(f"of {fixed}," if fixed else "0 cases")


def test_ticks_that_the_filter_hides_are_exported_and_can_be_cleared(page, ranked):
    visit(page, "tab=errors")
    for key in (ranked[3], ranked[0]):
        page.get_by_role("checkbox", name=f"Tick {key}").check()
    page.get_by_role("searchbox").fill("qwxz")
    expect(listed(page)).to_have_text("0 cases")
    rows = download(page, "CSV").decode("utf-8-sig").splitlines()[1:]
    assert [row.split(",")[0] for row in rows] == [ranked[3], ranked[0]]
    press(page, "Clear 2 ticked")
    open_export(page)
    press(page, "CSV")
    expect(page.get_by_role("alert")).to_contain_text("nothing to export")


def test_a_note_outlives_a_reload_and_a_lost_connection(page, network, run, ranked):
    visit(page, f"run=scenes&case={ranked[-1]}")
    network.fail("edit_notes")
    note(page).press_sequentially("typed to the end")
    page.reload()
    expect(note(page)).to_have_value("typed to the end")
    expect(page.get_by_role("alert")).to_contain_text("Not saved yet")
    network.fail()
    press(page, "Try again")
    expect(page.get_by_text("Saved on this computer")).to_be_visible()
    assert run.notes()[run.note_keys[ranked[-1]]]["text"] == "typed to the end"
    assert network.sent.count("edit_notes") < len("typed to the end") / 2


def test_a_verdict_and_a_tag_reach_the_counts_and_the_exports(page, ranked, tmp_path):
    visit(page, f"run=scenes&case={ranked[-2]}")
    press(page, "All slices")
    page.get_by_role("textbox", name="Tags").fill("=keep")
    note(page).fill(MARKUP)
    choose(page, "Verdict on M-VAM + RAF", "not judged")
    expect(case(page)).to_contain_text("Overruled: not judged")
    press(page.get_by_role("table", name="Tag"), "=keep")
    expect(listed(page)).to_contain_text("of 1,")
    assert b"'=keep" in download(page, "CSV") and download(page, "Arrays").startswith(b"PK")
    (tmp_path / "report.html").write_bytes(download(page, "HTML report"))
    (tmp_path / "notes.json").write_bytes(download(page, "Export notes").replace(b"=keep", b"imported"))
    open_export(page)
    page.get_by_label("Import notes").set_input_files(tmp_path / "notes.json")
    expect(page.get_by_role("textbox", name="Tags")).to_have_value("=keep, imported")
    choose(page, "Verdict on M-VAM + RAF", "")
    expect(case(page)).not_to_contain_text("Overruled")

    settle(page)
    requests = requests_from_now(page)
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.get_by_role("note")).to_contain_text(MARKUP)
    words(page).nth(2).hover()
    expect(page.get_by_role("group", name=f"Why “{words(page).nth(2).inner_text().strip()}”?")).to_be_visible()
    assert not requests


def test_on_a_public_host_old_notes_open_and_an_import_spares_another_windows(
    new_page, public_address, run, ranked, tmp_path
):
    first = new_page(base_url=public_address)
    visit(first, "tab=how&chapter=about")
    old = {"format": 1, "notes": {ranked[0]: {"tags": ["old"], "text": "from release 1"}}}
    key = f"caption-lens-notes-{run.about.earlier_id}"
    first.evaluate("([key, notes]) => localStorage.setItem(key, notes)", [key, json.dumps(old)])
    visit(first, f"run=scenes&case={ranked[0]}")
    expect(note(first)).to_have_value("from release 1")

    second = first.context.new_page()
    visit(second, f"run=scenes&case={ranked[1]}")
    note(second).fill("from the second window")
    (tmp_path / "notes.json").write_text(json.dumps({"format": 2, "notes": {ranked[2]: {"tags": [], "text": "new"}}}))
    open_export(first)
    first.get_by_label("Import notes").set_input_files(tmp_path / "notes.json")
    expect(first.get_by_text("1 note read, 1 of them about this run's cases.")).to_be_visible()
    second.reload()
    settle(second)
    texts = [kept["text"] for kept in json.loads(download(second, "Export notes"))["notes"].values()]
    assert sorted(texts) == ["from release 1", "from the second window", "new"]
    note(first).fill("rewritten")
    expect(first.get_by_text("Saved in this browser")).to_be_visible()
    first.reload()
    expect(note(first)).to_have_value("rewritten")  # the old notes are carried over once, and left as they are
    assert json.loads(first.evaluate("key => localStorage.getItem(key)", key)) == old


def test_uploaded_pairs_are_shown_before_they_run_and_the_run_outlives_a_reload(page, change_model, tmp_path):
    files = [
        shutil.copy(path, tmp_path / f"{side}{n}.jpg")
        for n in range(2)
        for side, path in zip(("before", "after"), PAIRS[n].example.pictures, strict=True)
    ]
    visit(page, "tab=errors&section=own")
    choose(page, "They are", "scenePairs")
    page.get_by_label("Choose files").set_input_files(files)
    plan = page.get_by_role("list", name="What will be run").get_by_role("listitem")
    expect(plan).to_have_text(["before0.jpg → after0.jpg", "before1.jpg → after1.jpg"])
    press(page, "Run 2 pairs")
    said = change_model.explain(*files[2:]).caption
    press(page, said)
    page.reload()
    expect(caption(page)).to_have_text(said)
    choose(page, "Run", "scenes")
    page.reload()
    expect(page.get_by_role("combobox", name="Run")).to_contain_text("before0.jpg and 1 more")


def test_a_public_host_says_that_a_run_expires_and_hands_it_over(new_page, public_address, tmp_path):
    page = new_page(base_url=public_address)
    (photo,) = PHOTOS[0].example.pictures
    (tmp_path / "empty.jpg").touch()
    visit(page, "tab=errors&section=own")
    expect(page.get_by_text("deletes your files and their run after 60 minutes")).to_be_visible()
    page.get_by_label("Choose files").set_input_files([photo, tmp_path / "empty.jpg"])
    expect(page.get_by_role("alert")).to_contain_text("empty.jpg")
    press(page, "Remove all")
    expect(page.get_by_role("alert")).to_have_count(0)

    page.get_by_label("Choose files").set_input_files(photo)
    press(page, "Run 1 photo")
    with page.expect_download() as waiting:
        page.get_by_role("link", name="Download the run").click()
    assert zipfile.ZipFile(waiting.value.path()).namelist() == ["uploads.run", f"files/{photo.name}"]
    press(page, "Delete")
    press(page, "Delete it")
    expect(page.get_by_role("combobox", name="Run").get_by_role("option")).to_have_text(["scenes", "photos"])


def test_a_visitors_references_and_predictions_stay_text(page, tmp_path):
    (photo,) = PHOTOS[0].example.pictures
    (tmp_path / "mine.csv").write_text(f'image,caption\n{photo.name},"{MARKUP}"')
    (tmp_path / "theirs.json").write_text(json.dumps([{"image_id": photo.name, "caption": "a lion"}]))
    visit(page, "tab=errors&section=own")
    page.get_by_label("Choose files").set_input_files([photo, tmp_path / "mine.csv", tmp_path / "theirs.json"])
    press(page, "Run 1 photo")
    page.keyboard.press("j")
    expect(caption(page, 2)).to_have_text("a lion")
    expect(page.get_by_role("list", name="References")).to_have_text(MARKUP)


def test_predictions_with_maps_are_added_to_a_copy_of_the_run(page, run, tmp_path):
    entry = {"image_id": run.ids[0], "caption": "A cube appeared.", "changed": [[[0, 0.25, 1]]] * 2, "score": 1}
    (tmp_path / "theirs.json").write_text(json.dumps([entry]))
    visit(page, "tab=errors")
    page.get_by_label("Add predictions").set_input_files(tmp_path / "theirs.json")
    expect(page.get_by_role("region", name="Summary")).to_contain_text("not used: 'score'")
    expect(page.get_by_role("combobox", name="Run")).to_contain_text("scenes + theirs")
    page.keyboard.press("j")
    expect(caption(page)).to_have_accessible_name("Caption by theirs")
    picture(page).hover()
    expect(picture(page)).to_have_text("0.25")


def test_a_sweep_never_appears_under_other_settings(page, network):
    visit(page, "tab=errors&section=playground")
    network.hold("sweep")
    button(page, "Sweep the camera").click()
    network.wait_until_held()
    choose(page, "Change", "drop")
    network.release()
    expect(page.get_by_role("list", name="References")).to_contain_text(re.compile("disappeared|missing|gone|longer"))
    sweep = page.get_by_role("region", name="Sweep")
    expect(sweep).to_have_count(0)
    press(page, "Sweep the camera")
    page.get_by_role("slider", name="Turn").fill("20")  # which the sweep covers
    settle(page)
    expect(sweep).to_contain_text("of 13 turns")
    assert "scene=1_drop_0_20_0" in page.url
