"""The manual's links, headings and source paths exist, and what it copies from elsewhere is up to date."""

import re
from importlib import import_module
from pathlib import Path

import pytest

from scripts import write_tables

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
MANUAL = [page for page in PAGES if page.name != "CHANGELOG.md"]  # which also names what is gone
SOURCE_FOLDERS = ("assets", "benchmarks", "captioning", "deploy", "docs", "examples", "scripts", "tests", "train")
SOURCE_ENDINGS = (".py", ".js", ".ts", ".css", ".ipynb", ".toml")
READERS_OWN = {"mysite.py", "train/0.jpg"}  # made up for an example
CODE_BLOCK = re.compile(r"^```.*?^```", re.DOTALL | re.MULTILINE)


def prose_of(page):
    return CODE_BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors_of(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    for link in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', prose_of(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            yield link


@pytest.fixture(scope="module")
def source_paths():
    paths = [*ROOT.iterdir(), *(path for folder in SOURCE_FOLDERS for path in (ROOT / folder).rglob("*"))]
    return [f"/{path.relative_to(ROOT).as_posix()}" for path in paths]


def missing_paths(page, source_paths):
    """A path may leave out its first folders, as `mvam/paper.py` does."""
    for name in set(re.findall(r"`([\w./-]+)`", prose_of(page))) - READERS_OWN:
        is_source = name.endswith(SOURCE_ENDINGS) or name.startswith(tuple(f"{folder}/" for folder in SOURCE_FOLDERS))
        if is_source and not any(path.endswith(f"/{name.rstrip('/')}") for path in source_paths):
            yield name


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    assert list(broken_links(page)) == []


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)
def test_the_source_paths_that_a_page_names_exist(page, source_paths):
    assert sorted(missing_paths(page, source_paths)) == []


def test_a_broken_link_and_a_missing_path_are_found(tmp_path, source_paths):
    page = tmp_path / "a.md"
    page.write_text("# Does it help?\n[a](#does-it-help) [b](a.md#no) [c](b.md) `mvam/paper.py` `mvam/gone.py`")
    assert list(broken_links(page)) == ["a.md#no", "b.md"]
    assert list(missing_paths(page, source_paths)) == ["mvam/gone.py"]


def test_the_readme_leads_to_every_page():
    readme = prose_of(ROOT / "README.md")
    others = [page.relative_to(ROOT).as_posix() for page in PAGES if page.name != "README.md"]
    assert [name for name in others if f"]({name})" not in readme] == []


def test_the_examples_for_contributors_are_excerpts_of_the_source():
    def unindented(code):
        return re.sub(r"(?m)^ +", "", code)

    page = (ROOT / "CONTRIBUTING.md").read_text(encoding="utf-8")
    excerpts = re.findall(r"<!-- from (\S+) -->\n```python\n(.*?)```", page, re.DOTALL)
    assert excerpts
    for path, code in excerpts:
        assert unindented(code) in unindented((ROOT / path).read_text(encoding="utf-8")), path


def test_the_methods_tables_name_functions_that_exist():
    method = (ROOT / "docs" / "method.md").read_text(encoding="utf-8")
    for model, section in zip(("mvam", "wwt"), method.split("\n## ")[1:], strict=False):
        paper = import_module(f"captioning.models.{model}.paper")
        cells = [row.split(" | ")[2] for row in re.findall(r"(?m)^\| \d.*", section)]
        assert len(cells) > 7 and all(hasattr(paper, name) for cell in cells for name in re.findall(r"`(\w+)`", cell))


@pytest.mark.parametrize("page", write_tables.PAGES, ids=lambda page: page.name)
def test_the_tables_are_those_of_the_shipped_files(page):
    text = page.read_text(encoding="utf-8")
    assert "<!-- table:" in text
    assert text == write_tables.with_tables(page), "Run python -m scripts.write_tables"
