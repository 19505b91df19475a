"""From a finding to its cases and to a table, and the shading by habit."""

import re

from playwright.sync_api import expect

from tests.page.driving import button, download, open_export, press, visit, words


def test_a_finding_opens_the_cases_that_it_counts(page):
    visit(page, "tab=errors")
    press(page, "Only mistakes")
    finding = page.get_by_role("region", name="Where does it fail?").get_by_role("button", name="twins")
    cases = re.search(r"of (\d+) captions", finding.inner_text())[1]
    finding.click()
    expect(page.get_by_role("status", name="Cases listed")).to_contain_text(f"of {cases},")
    page.reload()
    expect(page.get_by_role("status", name="Cases listed")).to_contain_text(f"of {cases},")
    expect(finding).to_have_attribute("aria-pressed", "true")


def test_the_table_takes_a_display_name(page):
    visit(page, "tab=errors")
    open_export(page)
    page.get_by_role("textbox", name="Call M-VAM + RAF").fill("Ours & RAF")
    assert r"Ours \& RAF & 600" in download(page, "LaTeX").decode()
    assert "captions of Ours & RAF" in download(page, "Methods text").decode()


def test_one_switch_shades_the_caption_by_habit_on_the_page_and_in_its_figure(page):
    visit(page, "tab=photo")
    expect(page.get_by_role("group", name="Picture, or habit?")).to_contain_text("without")
    press(page, "Habit")
    expect(button(page, "Habit")).to_have_attribute("aria-pressed", "true")
    colours = [word.get_attribute("style").partition(":")[2].strip(" ;") for word in words(page).all()]
    figure = download(page, "SVG").decode()
    assert len(set(colours)) > 2 and all(colour in figure for colour in colours)
    assert "Habit:" in figure
