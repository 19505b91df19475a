"""Habit, findings, long captions and the table for a paper, on runs whose faults are planted."""

import csv
import io
import json
import math
import re

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import captioning
from captioning import Explanation, InputError, ModelInfo
from captioning.cli.main import cli
from captioning.core.events import Progress
from captioning.core.storage import ASSETS
from captioning.core.tokens import bare, excerpt, sentence_spans, with_gaps
from captioning.figures.options import FigureOptions
from captioning.figures.pairs import pairs_layout
from captioning.figures.photos import photos_layout
from captioning.figures.report import report_html
from captioning.models import embeddings
from captioning.runs import intervals
from captioning.runs.likeness import like_pictures
from captioning.runs.scan import scan
from captioning.runs.slices import Filter

PHOTOS = 120
DARK = range(24)  # the photos that the table calls dark
FILLER = "The light is soft and the mood is calm and quiet, as if nothing much were happening at all today."


def command(*arguments):
    result = CliRunner().invoke(cli, list(map(str, arguments)))
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Each shows a dog on the left and a bench on the right. Its number is its red."""
    folder = tmp_path_factory.mktemp("photos")
    rows = [["image", "caption", "light"]]
    for n in range(PHOTOS):
        Image.new("RGB", ((40, 30), (30, 40), (60, 30))[n % 3], (n, 0, 0)).save(folder / f"{n}.png")
        rows.append([f"{n}.png", "a dog near a bench", "dark" if n in DARK else "bright"])
    with (folder / "captions.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    names = {1: "dog", 2: "bench", 3: "cat", 4: "horse"}
    instances = {
        "images": [{"id": n, "file_name": f"{n}.png", "width": 10, "height": 10} for n in range(PHOTOS)],
        "categories": [{"id": key, "name": name} for key, name in names.items()],
        "annotations": [
            {"id": 2 * n + key, "image_id": n, "category_id": key, "bbox": box}
            for n in range(PHOTOS)
            for key, box in ((1, [0, 0, 3, 10]), (2, [7, 0, 3, 10]))
        ],
    }
    (folder / "instances.json").write_text(json.dumps(instances))
    return folder


def run_of(photos, out, **models):
    files = []
    for name, caption_of in models.items():
        files.append(out / f"{name}.json")
        files[-1].write_text(json.dumps([{"image_id": f"{n}.png", "caption": caption_of(n)} for n in range(PHOTOS)]))
    return captioning.analyze(photos / "captions.csv", predictions=files, out=out / "made.run", split="all")


@pytest.fixture(scope="module")
def planted(photos, tmp_path_factory):
    """The first fails in the dark, and the second as often, but anywhere."""
    wrong = "a dog near a cat", "a horse near a bench"
    return run_of(
        photos,
        tmp_path_factory.mktemp("planted"),
        first=lambda n: wrong[n % 2] if n < 20 or n in (50, 99) else "a dog near a bench",
        second=lambda n: wrong[n % 2] if n % 5 == 0 and n > 20 else "a dog near a bench",
    )


class Habitual:
    """It says "cat" from habit, or "horse" while it looks at the bench or at nothing."""

    info = ModelInfo("habitual", pictures=1, fingerprint="1", accepts={"caption"})

    def run(self, queries):
        for query in queries:
            red, green, _ = query.pictures[0].load().getpixel((0, 0))
            is_grey = green == 128
            words = query.caption or ("a", "dog", "near", "a", ("cat", "horse", "horse")[red % 3])
            chances = {"dog": 0.08, "cat": 0.6, "horse": 0.02} if is_grey else {}
            spatial = np.zeros((len(words), 1, 10))
            spatial[:, 0, 9 if red % 3 == 1 else 5] = 1
            yield Explanation("habitual", words, np.array([chances.get(word, 0.8) for word in words]), spatial=spatial)


@pytest.fixture(scope="module")
def habitual(photos, tmp_path_factory):
    out = tmp_path_factory.mktemp("habit") / "habit.run"
    return captioning.analyze(photos / "captions.csv", Habitual(), out=out, split="all", limit=30)


# Habit


def test_the_prior_is_the_same_words_probability_on_grey(photos):
    model = captioning.load(Habitual())
    explanation = model.explain(photos / "0.png", prior=True)
    assert explanation.prior == pytest.approx([0.8, 0.08, 0.8, 0.8, 0.6])
    assert explanation.probabilities == pytest.approx([0.8] * 5) and not explanation.edits
    assert model.explain(photos / "0.png").prior is None


def test_a_model_that_takes_no_caption_has_no_prior(photos):
    class Stubborn(Habitual):
        info = ModelInfo("stubborn", pictures=1, fingerprint="1")

    with pytest.raises(InputError, match="stubborn cannot be given a whole caption"):
        captioning.load(Stubborn()).explain(photos / "0.png", prior=True)


def test_each_wrong_word_gets_the_cause_that_was_planted(habitual):
    words = habitual.words()
    wrong = words[words.verdict == "wrong"].set_index("case")
    assert len(words) == 150 and set(wrong.position) == {4}
    causes = [wrong.cause[f"{n}.png"] for n in range(3)]
    assert causes == ["said from habit", "looked right and misnamed", "looked in the wrong place"]
    assert list(wrong.loc["0.png", ["probability", "prior", "habit"]]) == pytest.approx([0.8, 0.6, 0.75])
    assert len(habitual.slices.ranked(Filter(facets=(("cause", "said from habit"),)))) == 10


def test_the_summary_sets_wrong_words_against_true_ones(habitual):
    row = habitual.summary().loc["habitual"]
    assert row["habit of true words"] == pytest.approx(10)
    assert row["habit of wrong words"] == pytest.approx((75 + 2.5 + 2.5) / 3, abs=0.4)
    assert 0 < row["habit gap low"] < row["habit gap"] < row["habit gap high"]
    assert "Wrong words leaned on habit more than true ones" in command("errors", habitual.store.path)


def test_a_run_without_priors_gains_them_and_keeps_its_verdicts(photos, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("captioning.runs.analyze._add_priors", lambda *_: None)
        before = captioning.analyze(photos / "captions.csv", Habitual(), out=tmp_path / "a.run", split="all", limit=6)
    assert before.words().prior.isna().all()
    verdicts = list(before.to_pandas().reason)
    after = captioning.analyze(tmp_path / "a.run", Habitual())
    assert after.words().prior.notna().all() and list(after.to_pandas().reason) == verdicts


def test_our_model_keeps_of_and_loses_the_thing(theme_model, cat):
    explanation = theme_model.explain(cat, caption="a cat on top of a table", prior=True)
    left = dict(zip(explanation.words, explanation.prior / explanation.probabilities, strict=True))
    assert left["cat"] < 0.05 and left["of"] > 0.7


def test_the_interval_of_a_contrast_is_that_of_resampling_scenes():
    rng = np.random.default_rng(0)
    scenes = np.repeat(np.arange(200), 4)
    is_first = rng.random(800) < 0.3
    values = rng.normal(size=800) + is_first * rng.normal(1, 2, 200)[scenes]
    draws = (np.arange(800).reshape(200, 4)[rng.integers(200, size=200)].ravel() for _ in range(1000))
    resampled = [values[n][is_first[n]].mean() - values[n][~is_first[n]].mean() for n in draws]
    assert intervals.contrast(values, is_first, scenes)[2:] == pytest.approx(
        np.quantile(resampled, (0.025, 0.975)), abs=0.05
    )


# Findings


def test_a_column_of_the_data_is_found_and_opens_its_cases(planted):
    found = planted.find_slices(pictures=False).set_index(["kind", "name"])
    dark = found.loc["data", "light: dark"]
    assert sorted(dark.ids) == sorted(f"{n}.png" for n in DARK)
    assert (dark.rate, dark["others' rate"]) == pytest.approx((100 * 20 / 24, 100 * 2 / 96), abs=0.01)
    assert (
        dark.sentence
        == "Where the light is “dark”, 20 of 24 captions have a mistake: 83% (64 to 93), against 2% elsewhere."
    )
    listed = json.loads(command("errors", planted.store.path, "--where", "group=light: dark", "--json", "--top", 99))
    assert {case["id"] for case in listed["cases"]} == set(dark.ids)
    with pytest.raises(InputError, match="no group 'light: dim'"):
        planted.slices.ranked(Filter(facets=(("group", "light: dim"),)))


def test_where_two_models_differ_is_found_though_they_tie_overall(planted):
    differences = planted.find_slices(pictures=False).query("kind == 'difference'").set_index("name")
    assert "first has a mistake in 20 of 24 captions, and second in 0." in differences.sentence["light: dark"]
    assert differences.against["light: dark"] == "second"


def test_findings_lead_the_report_and_the_notebook(planted):
    for page in (report_html(planted, Filter(), 2).decode(), planted._repr_html_()):
        assert "20 of 24 captions have a mistake" in page


def test_a_search_of_shuffled_hits_seldom_reports_anything_and_an_uncorrected_one_would():
    rng = np.random.default_rng(1)
    members, scenes = rng.random((150, 200)) < 0.1, np.arange(200)
    shuffles = [rng.random(200) < 0.15 for _ in range(100)]
    assert sum(bool(scan(members, hits, scenes, 0.03)) for hits in shuffles) <= 7
    assert sum(any(scan(group[None], hits, scenes, 0.03) for group in members) for hits in shuffles[:3]) == 3


def test_scenes_that_fail_as_a_whole_are_no_finding():
    scenes = np.repeat(np.arange(40), 6)
    hits, members = scenes < 4, np.array([(scenes == n) | (scenes == n + 20) for n in range(20)])
    assert scan(members, hits, np.arange(240), 0.03) and not scan(members, hits, scenes, 0.03)


def test_a_group_that_only_overlaps_the_true_one_is_not_listed_beside_it():
    cases = np.arange(400)
    hits = np.where(cases < 60, cases % 3 > 0, cases % 25 == 0)
    members = np.array([cases < 60, cases < 40, cases < 90, cases % 2 == 0])
    assert [excess.group for excess in scan(members, hits, cases, 0.03)] == [0]


def test_like_pictures_are_grouped_and_named():
    rng = np.random.default_rng(0)
    of_words = np.eye(6, 40, dtype=np.float32)
    vectors = (of_words[np.arange(90) % 6] + rng.normal(0, 0.05, (90, 40))).astype(np.float32)
    groups = like_pictures(vectors, ["ant", "bee", "cow", "doe", "eel", "fox"], of_words, np.zeros(6))
    (cows,) = (group.rows for group in groups if group.word == "cow")
    assert len(cows) == 18 and sorted(cows[:15]) == list(range(2, 90, 6))


def test_a_group_is_not_named_after_what_few_of_its_pictures_show():
    of_words = np.eye(3, 40, dtype=np.float32)
    shown = np.repeat([0, 1, 2], [3, 43, 44])
    vectors = (of_words[shown] + np.random.default_rng(0).normal(0, 0.05, (90, 40))).astype(np.float32)
    groups = like_pictures(vectors, ["bathroom", "boat", "truck"], of_words, np.zeros(3))
    assert {(group.word, *group.further_words) for group in groups} == {("boat",), ("truck",)}


def test_the_table_of_words_gives_the_summarys_figures():
    run = captioning.open_run(ASSETS / "runs" / "scenes.run")
    words = run.words().query("counted and model == 'mvam-raf'")
    habits, summary = 100 * words.groupby("verdict")["counted habit"].mean(), run.summary().loc["mvam-raf"]
    assert habits["wrong"] == pytest.approx(summary["habit of wrong words"], abs=0.1)
    assert habits["right"] == pytest.approx(summary["habit of true words"], abs=0.1)


def test_pictures_are_embedded_once_and_searched(planted, monkeypatch):
    embedded = []

    def by_darkness(pictures):
        embedded.extend(pictures)
        reds = [picture.load().getpixel((0, 0))[0] for picture in pictures]
        return [np.eye(8)[0 if red < 22 else 1 + red % 7] for red in reds]

    monkeypatch.setattr(embeddings, "_FILE", "made-up-embeddings.sqlite")
    monkeypatch.setattr(embeddings, "_of_pictures", by_darkness)
    monkeypatch.setattr(embeddings, "names", lambda: embeddings.Names(["night", *"abcdefg"], np.eye(8), np.zeros(8)))
    assert planted.slices.groups.look_at_pictures(None, Progress()) == PHOTOS  # too many to embed unasked
    for _ in range(2):
        first = captioning.open_run(planted.store.path).find_slices().query("kind == 'pictures'").iloc[0]
        assert first["name"].startswith("pictures like: night") and set(first.ids) <= {f"{n}.png" for n in DARK}
    assert len(embedded) == PHOTOS


# Long captions


def long_caption(n):
    ending = "A horse stands behind them." if n % 2 else "They are outdoors."
    return f"A dog sits near a bench. {FILLER} {FILLER} {ending} The bench is old. {FILLER}"


@pytest.fixture(scope="module")
def wordy(photos, tmp_path_factory):
    return run_of(photos, tmp_path_factory.mktemp("wordy"), wordy=long_caption, terse=lambda n: "a dog")


def test_saying_little_shows_in_length_and_recall_and_cider_ranks_nothing_long(wordy):
    summary = wordy.summary()
    assert list(summary.mistakes) == [50, 0] and list(summary.recall) == [100, 50]
    assert summary.words.tolist() == pytest.approx([74, 2])
    assert math.isnan(summary.CIDEr["wordy"]) and not math.isnan(summary.CIDEr["terse"])
    assert "no CIDEr for wordy" in wordy.methods()


def test_late_mistakes_are_counted_by_position_and_found(wordy):
    stretches = wordy.slices.summary(Filter())["positions"]
    assert [(each["first"], each["wrong"].value) for each in stretches] == [(1, 0), (41, 100)]
    late = wordy.find_slices(pictures=False).query("kind == 'position'").iloc[0]
    assert late.sentence.endswith("Half of the wrong words come after word 47.") and len(late.ids) == 60
    assert len(wordy.slices.ranked(Filter(facets=(("group", late["name"]),)))) == 60
    cut = int(late["name"].split()[-1])
    assert len(wordy.words().query(f"model == 'wordy' and counted and position >= {cut}")) == late.n and late.p > 0


def test_lists_and_figures_show_the_sentence_that_matters(wordy):
    assert "said: … A horse stands behind them. …\n" in command("errors", wordy.store.path, "--top", 1)

    def text_of(**options):
        figure = wordy.figure("1.png", models="wordy", **options)
        return " ".join(text.get_text() for text in figure.findobj(lambda each: hasattr(each, "get_text")))

    assert "horse" in text_of() and "mood" not in text_of() and "mood" in text_of(whole=True)


def test_sentences_and_their_gaps():
    words = "Mr. Smith waves. 1. A “dog.” It runs".split()
    assert [" ".join(words[n] for n in span) for span in sentence_spans(words)] == [
        "Mr. Smith waves.",
        "1. A “dog.”",
        "It runs",
    ]
    assert excerpt(words, [2]) == list(range(8))
    assert with_gaps([2, 3, 7], 8) == [None, 2, 3, None, 7]
    assert [bare(word) for word in ("“dog.”", "**cat**,", "'s", "50%", "...", "T-shirt)")] == [
        "dog",
        "cat",
        "'s",
        "50%",
        "...",
        "T-shirt",
    ]


# For the paper


def test_the_tables_differences_are_paired(planted):
    rows = {row["model"]: row for row in csv.DictReader(io.StringIO(planted.table("csv").lstrip("\ufeff")))}
    assert list(rows) == ["first", "second", "second − first"]
    assert [float(row["mistakes"]) for row in rows.values()] == pytest.approx([18.33, 15.83, -2.5])
    # 18 cases are broken and 21 fixed: Bonett and Price's interval, by hand.
    up, down = 19 / 122, 22 / 122
    reach = 1.96 * math.sqrt((up + down - (up - down) ** 2) / 122)
    difference = rows["second − first"]
    assert float(difference["mistakes high"]) == pytest.approx(100 * (up - down + reach), abs=0.01)
    assert float(difference["CHAIRi"]) == pytest.approx(100 * (19 - 22) / 240)
    assert float(difference["CHAIRi high"]) - float(difference["CHAIRi"]) == pytest.approx(100 * reach / 2, abs=0.3)
    assert "first − second" in planted.table(against="second")


def test_display_names_stay_text_in_every_format(planted, tmp_path):
    name = r"=R&D_1 \input{x} 50% | *b*"
    files = [tmp_path / f"table.{suffix}" for suffix in ("tex", "md", "csv")]
    said = command("table", planted.store.path, "--name", f"first={name}", *(f"--out={file}" for file in files))
    latex, markdown, sheet = (file.read_text(encoding="utf-8-sig") for file in files)
    assert r"=R\&D\_1 \textbackslash{}input\{x\} 50\% \textbar{} {*}b{*}" in latex and latex.isascii()
    assert len({len(re.findall(r"(?<!\\)&", line)) for line in latex.splitlines() if r"\\" in line}) == 1
    assert len({len(re.findall(r"(?<!\\)\|", line)) for line in markdown.splitlines() if line.startswith("|")}) == 1
    assert f"\n'{name}," in sheet
    assert f"{name} and second on 120 photos" in said and "n = 120 for" in said and "Wilson" in said
    assert r"$\alpha$=0.5" in planted.table("latex", names={"first": "α=0.5"})
    report = report_html(planted, Filter("first"), 1, {"first": "Ours"}).decode()
    assert "Ours has a mistake in 20 of 24" in report and "first has" not in report
    with pytest.raises(InputError, match="no model 'third'"):
        planted.table(names={"third": "Ours"})


def test_the_table_and_the_methods_follow_an_overruled_verdict(photos, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    run = run_of(photos, tmp_path, mine=lambda n: "a cat" if n < 12 else "a dog")
    command("note", run.store.path, "0.png", "1.png", "2.png", "--verdict", "right")
    assert run.summary().mistakes["mine"] == 7.5 and "We overruled 3 verdicts" in run.methods()
    assert (run.words().verdict == "wrong").sum() == 9


@pytest.mark.parametrize("options", [{}, {"width": "one"}, {"words": "all"}, {"columns": 2}])
def test_a_figures_rows_have_one_picture_height(habitual, options):
    cases = [habitual.case(n) for n in range(4)]
    heights = [leaf.height for *_, leaf in photos_layout(cases, FigureOptions(**options)).panels()]
    assert max(heights) == pytest.approx(min(heights))


def test_the_rows_of_pairs_have_one_picture_height(photos):
    from captioning.core.case import Case
    from captioning.core.pictures import Picture

    said = Explanation("mine", ("it", "moved"), changed=np.zeros((2, 4, 4), np.float32))
    cases = [Case.of([Picture.of(photos / f"{n}.png")] * 2, [said]) for n in (0, 2, 1, 1)]
    heights = [leaf.height for *_, leaf in pairs_layout(cases, FigureOptions(columns=2)).panels()]
    assert max(heights) == pytest.approx(min(heights))
