import json
import shutil
from random import Random

import numpy as np
import pytest
from pycocoevalcap.cider.cider import Cider as TheirCider
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer
from typer.testing import CliRunner

from captioning.cli.main import cli
from captioning.core.tokens import tokenize
from captioning.judges import java
from captioning.judges.metrics import caption_ciders, score_captions
from captioning.judges.pointing import change_pointing, points_at
from captioning.runs.evaluation import is_garbled

needs_java = pytest.mark.skipif(not shutil.which("java"), reason="METEOR and the reference tokenizer need Java")
DECIMAL_COMMAS = "-Duser.language=de -Duser.country=DE"
TRUTHS = [["a dog runs on the grass"], ["two cats sleep on a sofa"], ["a red bus in the street"]]


@needs_java
@pytest.mark.public_data("metric-check")
def test_the_published_scores_where_the_locale_writes_commas(data, monkeypatch):
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", DECIMAL_COMMAS)
    files = [
        data / "metric-check" / name for name in ("captions_val2014_fakecap_results.json", "references_by_id.json")
    ]
    scores = json.loads(CliRunner().invoke(cli, ["score", *map(str, files), "--json"]).stdout)
    published = {
        "BLEU-1": 57.9,
        "BLEU-2": 40.4,
        "BLEU-3": 27.9,
        "BLEU-4": 19.1,
        "METEOR": 19.5,
        "ROUGE-L": 39.6,
        "CIDEr": 60.0,
    }
    assert {name: round(scores[name], 1) for name in published} == published
    assert "SPICE" not in scores and "pycocoevalcap" in scores["protocol"]


def tokenized_otherwise_by_java(texts):
    captions = [" ".join(text.split()) for text in texts]
    theirs = PTBTokenizer().tokenize({n: [{"caption": text}] for n, text in enumerate(captions)})
    return [text for n, text in enumerate(captions) if tokenize(text) != theirs[n][0].split()]


@needs_java
def test_the_tokenizer_against_the_java_one_on_tricky_captions():
    tricky = [
        "A man's dog can't (won't) sit.",
        'Say "hi" - a 3.5 ft. t-shirt, $5 & more!',
        "The U.S. flag... cannot",
        "the dogs' bowls; 1,000 o'clock",
    ]
    assert tokenized_otherwise_by_java(tricky) == []


@needs_java
@pytest.mark.public_data("metric-check", "flickr8k")
def test_the_tokenizer_against_the_java_one_on_peoples_captions(data):
    real = [
        text
        for texts in json.loads((data / "metric-check" / "references_by_id.json").read_text()).values()
        for text in texts
    ]
    real += [line.split("\t")[1] for line in (data / "flickr8k" / "Flickr8k.token.txt").read_text().splitlines()]
    differing = tokenized_otherwise_by_java(real)
    assert len(differing) < len(real) / 2000, differing


@needs_java
def test_line_breaks_and_bars_move_no_caption_where_the_locale_writes_commas(monkeypatch):
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", DECIMAL_COMMAS)
    said = ["a dog\rruns\x0bon\x0cthe\u2028grass", "two cats\nsleep on a sofa", "a red bus in the street"]
    scores = score_captions(said, [*TRUTHS[:2], [*TRUTHS[2], "a ||| b", ""]], groups={"first two": [0, 1]}).values
    assert [scores[name] for name in ("BLEU-4", "METEOR", "ROUGE-L", "CIDEr (first two)")] == pytest.approx(
        [100, 100, 100, 1000]
    )


@needs_java
def test_meteor_has_a_time_limit():
    with pytest.raises(java.Unavailable, match="no answer within"):
        java.meteor(["a dog"], [["a dog"]], [[0]], seconds=0.01)


def test_without_java_the_skipped_are_named(monkeypatch):
    monkeypatch.setenv("PATH", "")
    scores = score_captions([truth[0] for truth in TRUTHS], TRUTHS, metrics=("BLEU", "METEOR", "CIDEr", "SPICE"))
    assert set(scores.skipped) == {"METEOR", "SPICE"} and "METEOR" not in scores.to_dict()
    assert scores.values["CIDEr"] == pytest.approx(1000) and "skipped: it needs Java" in "\n".join(scores.lines())


def test_spice_on_a_new_java_is_skipped_before_any_download(tmp_path, monkeypatch):
    (tmp_path / "java").write_text("#!/bin/sh\necho 'openjdk version \"17.0.2\" 2022-01-18' >&2\n")
    (tmp_path / "java").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("captioning.judges.java._SPICE", "raise SystemExit('it was started')")
    skipped = score_captions(TRUTHS[0], TRUTHS[:1], metrics=["SPICE"]).skipped
    assert skipped == {"SPICE": "it needs Java 14 or older, and the `java` on the PATH is 17"}


def test_one_image_needs_a_named_corpus():
    assert "corpus" in score_captions(TRUTHS[0], TRUTHS[:1], metrics=["CIDEr"]).skipped["CIDEr"]
    scores = score_captions(TRUTHS[0], TRUTHS[:1], metrics=["CIDEr"], corpus=("mine.json", TRUTHS))
    assert scores.values["CIDEr"] == pytest.approx(1000) and "from mine.json" in scores.protocol[0]


@pytest.mark.parametrize("seed", range(5))
def test_the_reward_equals_pycocoevalcaps_cider(seed):
    rng = Random(seed)

    def caption():
        return " ".join(rng.choices("a dog cat on the grass runs red".split(), k=rng.randint(0, 14)))

    said, truths = [caption() for _ in range(60)], [[caption() for _ in range(rng.randint(1, 6))] for _ in range(60)]
    theirs = TheirCider().compute_score(dict(enumerate(truths)), {n: [text] for n, text in enumerate(said)})[1]
    assert caption_ciders(said, truths) == pytest.approx(theirs, abs=1e-9)


def test_pointing():
    cells = np.zeros((14, 14), np.float32)
    assert not points_at(cells, [(0, 0, 1, 1)])  # a flat map
    cells[2, 10] = 1  # its centre is at x = 0.75, y = 0.179
    assert points_at(cells, [(0.7, 0.1, 0.8, 0.2)]) and not points_at(cells, [(0.76, 0.1, 0.9, 0.2)])
    hit, miss = [(0.7, 0.1, 0.8, 0.2)], [(0, 0.5, 0.5, 1)]
    assert [change_pointing(np.stack([cells] * 2), boxes) for boxes in ((hit, miss), ((), hit), ((), ()))] == [
        0.5,
        1,
        None,
    ]


def test_garbled_captions():
    assert [is_garbled(text.split()) for text in ("a dog with a", "a dog on a dog on grass", "a dog and a dog")] == [
        True,
        True,
        False,
    ]
