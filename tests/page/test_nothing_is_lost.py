"""A seeded state machine: two tabs and the command line edit notes, run `analyze` and get killed.

The expected state is a plain record of what was acknowledged: by "Saved" on the page, or by a command's status 0.
"""

import json
import os
from collections import defaultdict
from itertools import count
from random import Random

import pytest
from PIL import Image
from playwright.sync_api import expect

import captioning
from benchmarks.launching import serving
from tests import killing
from tests.conftest import predictions_file
from tests.page.driving import download, settle, visit

CASES = 30  # more than a batch, so that a killed `analyze` can be half done
NOTED = ["0.png", "1.png"]  # few, so that writers often meet
CAPTION = "a dog"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("work")
    for n in range(CASES):
        Image.new("RGB", (8, 8), (n, 23, 0)).save(folder / f"{n}.png")
    (folder / "data.csv").write_text("\n".join(["image,caption", *(f"{n}.png,a dog number {n}" for n in range(CASES))]))
    captioning.analyze(folder / "data.csv", predictions=saying(folder, "first", CAPTION), out=folder / "work.run")
    return folder


def saying(folder, name, caption):
    return predictions_file(folder / f"{name}.json", {f"{n}.png": caption for n in range(CASES)}).path


class Workplace:
    """Each public method is a step. A set of possible values stands for a field that an unacknowledged edit touched."""

    def __init__(self, browser_context, folder, seed):
        self._context, self._folder, self._random = browser_context, folder, Random(seed)
        self._numbers = count()
        self.tags = defaultdict(dict)  # case → tag → whether it may be present
        self.lines = defaultdict(set)
        self.verdicts = defaultdict(lambda: {None})
        self.models = {"first": CAPTION}  # that were acknowledged
        self.tried = dict(self.models)
        self.kills = 0
        self.tabs = [self._new_tab(), self._new_tab()]

    def _new_tab(self):
        tab = self._context.new_page()
        visit(tab, f"run=work&case={self._random.choice(NOTED)}")
        return tab

    def _word(self):
        return f"w{next(self._numbers)}x"

    def _in_a_tab(self):
        """It has not been told of what commands wrote since it last asked."""
        tab = self._random.choice(self.tabs)
        return tab, tab.get_by_role("region", name="The open case").get_by_role("heading").first.inner_text()

    def _saved(self, tab):
        expect(tab.get_by_text("Saving…")).to_have_count(0)
        expect(tab.get_by_text("Not saved")).to_have_count(0)
        settle(tab)

    def tab_adds_a_tag(self):
        (tab, case), tag = self._in_a_tab(), self._word()
        _type_at_the_end(tab, "Tags", f", {tag}")
        self._saved(tab)
        self.tags[case][tag] = {True}

    def tab_removes_a_tag(self):
        tab, case = self._in_a_tab()
        field = tab.get_by_role("textbox", name="Tags")
        removed, *others = field.input_value().split(", ")
        field.fill(", ".join(others))
        field.blur()
        self._saved(tab)
        self.tags[case][removed] = {False}

    def tab_writes(self):
        (tab, case), line = self._in_a_tab(), self._word()
        _type_at_the_end(tab, "Note", f"\n{line}")
        self._saved(tab)
        self.lines[case].add(line)

    def tab_gives_a_verdict(self):
        tab, case = self._in_a_tab()
        menu = tab.get_by_role("combobox", name="Verdict on first")
        verdict = self._random.choice([other for other in ("", "right", "wrong") if other != menu.input_value()])
        menu.select_option(verdict)
        self._saved(tab)
        self.verdicts[case] = {verdict or None}

    def tab_is_killed_as_it_writes(self):
        (tab, case), line = self._in_a_tab(), self._word()
        _type_at_the_end(tab, "Note", f"\n{line}")
        tab.close()
        self.tabs[self.tabs.index(tab)] = self._new_tab()
        self.lines[case].add(line)  # it was not acknowledged, but the next page sends it

    def command_writes(self):
        case, tag, line = self._random.choice(NOTED), self._word(), self._word()
        verdict = self._random.choice(["right", "wrong"])
        options = ["--tag", tag, "--text", line, "--verdict", verdict]
        if self._succeeded(self._start(["note", self._folder / "work.run", case, *options], statements=40)):
            self.tags[case][tag], self.verdicts[case] = {True}, {verdict}
            self.lines[case].add(line)
        else:
            self.tags[case][tag] = {True, False}
            self.verdicts[case] |= {verdict}

    def two_commands_analyze(self):
        started = {}
        for name in (self._word(), self._word()):
            self.tried[name] = f"a dog called {name}"
            started[name] = self._start(self._analyzing(name), statements=250)
        for name, process in started.items():
            if self._succeeded(process):
                self.models[name] = self.tried[name]

    def _analyzing(self, name):
        file = saying(self._folder, name, self.tried[name])
        return ["analyze", self._folder / "data.csv", "--predictions", file, "--out", self._folder / "work.run"]

    def _start(self, arguments, statements):
        killed_at = self._random.choice([None, self._random.randrange(statements)])
        return killing.start(*arguments, killed_at=killed_at)

    def _succeeded(self, process):
        code = killing.exit_code(process)
        assert code in (0, killing.KILLED)
        self.kills += code == killing.KILLED
        return code == 0

    def finish_what_was_killed(self):
        for name in self.tried.keys() - self.models.keys():
            assert killing.exit_code(killing.start(*self._analyzing(name))) == 0
        self.models = self.tried

    def check_notes(self):
        notes = json.loads(download(self.tabs[0], "Export notes"))["notes"]
        for case in NOTED:
            note = notes.get(case, {"tags": [], "text": ""})
            assert set(note["tags"]) <= self.tags[case].keys()
            assert all((tag in note["tags"]) in possible for tag, possible in self.tags[case].items())
            assert self.lines[case] <= set(note["text"].split("\n"))
            assert note.get("verdicts", {}).get(CAPTION) in self.verdicts[case]

    def check_models(self):
        table = captioning.open_run(self._folder / "work.run").to_pandas()
        for name, caption in self.models.items():
            assert list(table[table.model == name].caption) == [caption] * CASES


def _type_at_the_end(tab, label, text):
    field = tab.get_by_role("textbox", name=label)
    field.press("Control+End")
    tab.keyboard.insert_text(text)
    field.blur()


IN_TABS = [step for name, step in vars(Workplace).items() if name.startswith("tab_")]
COMMANDS = [Workplace.command_writes, Workplace.command_writes, Workplace.two_commands_analyze]


@pytest.mark.parametrize(
    ("options", "steps"), [(["--public"], IN_TABS * 3), ([], IN_TABS * 4 + COMMANDS * 5)], ids=["public", "home"]
)
def test_every_acknowledged_edit_is_there_at_the_end(new_page, folder, options, steps):
    seed = int(os.environ.get("CAPTION_LENS_SEED", 0))
    with serving("--run", folder / "work.run", *options) as app:
        workplace = Workplace(new_page(base_url=app.address).context, folder, seed)
        for step in Random(seed).sample(steps, len(steps)):
            step(workplace)
        workplace.check_notes()
    workplace.check_models()
    workplace.finish_what_was_killed()
    workplace.check_models()
    assert options or workplace.kills >= 3
