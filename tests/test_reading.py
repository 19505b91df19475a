"""Nothing in a user's files is substituted or passed over silently."""

import json
import shutil
from collections import Counter
from random import Random

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from captioning import InputError
from captioning.core.notices import notices_to
from captioning.core.tokens import tokenize
from captioning.datasets.check import check
from captioning.datasets.entities import read_entities
from captioning.datasets.layouts import open_dataset
from captioning.datasets.options import read_options
from captioning.datasets.text import read_text
from tests.commands import run_command
from train.cli import cli as train_cli


@pytest.fixture(autouse=True)
def notices():
    heard = []
    with notices_to(heard.append):
        yield heard


def make(folder, *pictures, **texts):
    """A picture of its own colour under each name. In the names of texts, `__` is a slash and the last `_` a dot."""
    for name in pictures:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 8), tuple(Random(name).randbytes(3))).save(folder / name)
    for name, text in texts.items():
        path = folder / ".".join(name.replace("__", "/").rsplit("_", 1))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


def found(folder):
    """Each example's pictures, by their paths from the folder; None for one that is missing."""
    pictures = (path for example in open_dataset(folder).examples for path in example.pictures)
    return [path.relative_to(folder).as_posix() if path.is_file() else None for path in pictures]


def captions_of(path, **options):
    return [example.captions for example in open_dataset(path, read_options(**options)).examples]


def splits_of(path):
    return {example.id: example.split for example in open_dataset(path).examples}


@pytest.mark.parametrize(
    ("present", "written", "expected"),
    [
        (["A/1.jpg", "B/1.jpg", "A/2.jpg"], ["A/1.jpg", "B/1.jpg", "B/2.jpg"], ["A/1.jpg", "B/1.jpg", None]),
        (["A/2.jpg"], ["A/2.jpg", "B/2.jpg"], ["A/2.jpg", None]),
        (["2.jpg"], ["A/2.jpg", "B/2.jpg"], [None, None]),
        (["2.jpg", "B/1.jpg"], ["B/1.jpg", "B/2.jpg"], ["B/1.jpg", None]),
        (["cats/1.jpg", "dogs/1.jpg"], [r"C:\set\cats\1.jpg", r"C:\set\dogs\1.jpg"], ["cats/1.jpg", "dogs/1.jpg"]),
        (["cats/1.jpg", "dogs/2.jpg"], ["/old/dogs/1.jpg", "/old/dogs/2.jpg"], [None, "dogs/2.jpg"]),
        (["new/1.jpg", "new/2.jpg"], ["train2014/1.jpg", "val2014/2.JPG"], ["new/1.jpg", "new/2.jpg"]),
    ],
)
def test_no_picture_stands_in_for_a_missing_one(tmp_path, present, written, expected):
    make(tmp_path, *present, captions_csv="\n".join(["image,caption", *(f"{name},x" for name in written)]))
    assert found(tmp_path) == expected


def test_folders_of_before_and_after_pictures_get_a_hint(tmp_path, notices):
    for side in ("Before", "after"):
        (tmp_path / side).mkdir()
        (tmp_path / side / "1.jpg").touch()
    assert len(open_dataset(tmp_path).examples) == 2
    assert "To pair them, add a table" in notices[0]


def test_a_renamed_folder_is_followed_with_a_notice(tmp_path, notices):
    make(tmp_path, "new/1.jpg", captions_csv="image,caption\nold/1.jpg,x")
    assert found(tmp_path) == ["new/1.jpg"]
    assert "old/1.jpg is read as new/1.jpg" in notices[0]


def test_a_splits_file_does_not_reach_into_another_splits_folder(tmp_path):
    rows = "image,caption\n0.jpg,x\n1.jpg,y"
    make(tmp_path, "train/0.jpg", "train/1.jpg", "val/0.jpg", train_csv=rows, val_csv=rows)
    assert found(tmp_path) == ["train/0.jpg", "train/1.jpg", "val/0.jpg", None]


WORDS = "a dog café Mädchen große niño côté Søren €5 “big” it’s – ÉCOLE ° ½".split()


@given(
    st.lists(st.sampled_from(WORDS), min_size=1, max_size=30),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]),
)
def test_utf_and_western_text_is_read_as_written(tmp_path, words, encoding):
    text = f"image,caption\na.jpg,{' '.join(words)}\n"
    assert read_text(make(tmp_path, x_csv=text.encode(encoding)) / "x.csv") == text


@pytest.mark.parametrize(
    ("encoding", "caption"), [("cp1251", "собака бежит"), ("gbk", "一只狗在草地上"), ("shift_jis", "犬が走っている")]
)
def test_a_guessed_encoding_is_named_and_can_be_set(tmp_path, notices, encoding, caption):
    make(tmp_path, "a.jpg", captions_csv=f"image,caption\na.jpg,{caption}".encode(encoding))
    guessed = run_command("check", tmp_path, command=train_cli)
    assert caption in guessed.stderr and "--encoding" in guessed.stderr
    assert run_command("check", tmp_path, "--encoding", encoding, command=train_cli).stderr == ""
    assert captions_of(tmp_path, encoding=encoding) == [(caption,)]
    assert not notices
    assert captions_of(tmp_path) == [(caption,)]


def test_a_named_encoding_leaves_utf_8_predictions_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    said = json.dumps([{"image_id": "a.jpg", "caption": "собака бежит"}], ensure_ascii=False)
    make(tmp_path, "a.jpg", said_json=said, truth_csv="image,caption\na.jpg,собака бежит".encode("cp1251"))
    arguments = ("score", tmp_path / "said.json", tmp_path / "truth.csv", "--json", "--encoding")
    assert json.loads(run_command(*arguments, "cp1251").stdout)["BLEU-1"] == pytest.approx(100)
    assert "'klingon' is not an encoding" in run_command(*arguments, "klingon").stderr


def test_a_txt_beside_each_photo(tmp_path):
    make(tmp_path, "train/a.jpg", "train/b.png", "test/c.jpg", "test/d.jpg", train__a_txt="A dog\r\n\r\nA pup\r\n")
    make(tmp_path, **{"train__b.png_txt": "A café".encode("utf-16"), "test__c_txt": "", "00000_stats_json": "{}"})
    assert captions_of(tmp_path) == [(), (), ("A dog", "A pup"), ("A café",)]
    assert list(splits_of(tmp_path).values()) == ["test", "test", "train", "train"]


def test_a_detectors_labels_are_not_captions(tmp_path, notices):
    assert captions_of(make(tmp_path, "a.jpg", a_txt="0 0.5 0.5 0.2 0.3")) == [()]
    assert "only numbers" in notices[0]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)


def test_a_workbook(tmp_path):
    make(tmp_path, "a.jpg", "7.jpg")
    rows = [["My photos"], [], [None, "File Name", "Caption"], [None, "a.jpg", "A dog"], [], [None, 7, "A cat"]]
    workbook(tmp_path / "mine.xlsx", Notes=[["Description"], ["Taken in May"]], Photos=rows)
    assert found(tmp_path) == ["a.jpg", "7.jpg"] and captions_of(tmp_path) == [("A dog",), ("A cat",)]
    assert "Sheets of mine.xlsx: Photos. Left: Notes." in open_dataset(tmp_path).account.choices

    workbook(tmp_path / "mine.xlsx", Train=rows[:4], Test=[rows[2], rows[5]])
    assert splits_of(tmp_path) == {"a.jpg": "train", "7": "test"}
    workbook(tmp_path / "mine.xlsx", Old=rows, New=rows)
    with pytest.raises(InputError, match="the sheets Old, New could each hold"):
        open_dataset(tmp_path)


def test_parquet_with_names_or_with_the_pictures_inside(tmp_path):
    named = make(tmp_path / "named", "a.jpg")
    pyarrow.parquet.write_table(pyarrow.table({"file_name": ["a.jpg"], "text": [["x", "y"]]}), named / "mine.parquet")
    assert found(named) == ["a.jpg"] and captions_of(named) == [("x", "y")]

    content = (named / "a.jpg").read_bytes()
    (tmp_path / "hub" / "data").mkdir(parents=True)
    table = pyarrow.table({"image": [{"bytes": content, "path": None}] * 2, "caption": ["x", None]})
    pyarrow.parquet.write_table(table, tmp_path / "hub" / "data" / "validation-00000-of-00001.parquet")
    (example,) = open_dataset(tmp_path / "hub").examples
    assert (example.pictures[0].read_bytes(), example.captions, example.split) == (content, ("x", ""), "val")


def test_splits_from_folders(tmp_path):
    rows = "file_name,text\ntrain/a.jpg,x\neval/b.jpg,y"
    assert splits_of(make(tmp_path / "root", "train/a.jpg", "eval/b.jpg", metadata_csv=rows)) == {
        "train/a.jpg": "train",
        "eval/b.jpg": "test",
    }
    each = {f"data__{split}__metadata_csv": f"file_name,text\n{split}.jpg,x" for split in ("train", "eval")}
    assert splits_of(make(tmp_path / "each", **each)) == {"train.jpg": "train", "eval.jpg": "test"}


def test_flickrs_split_lists(tmp_path):
    tokens = "1.jpg#0\tx\n2.jpg#0\ty\n3.jpg#0\tz"
    make(tmp_path, results_token=tokens, train_txt="1\n", val_txt="2\n", test_txt="3.jpg\n")
    assert splits_of(tmp_path) == {"1.jpg": "train", "2.jpg": "val", "3.jpg": "test"}

    (tmp_path / "results.token").rename(tmp_path / "Flickr8k.token.txt")
    make(tmp_path, **{"Flickr8k.lemma.token_txt": "1.jpg#0\tlemma", "Flickr_8k.testImages_txt": "1.jpg"})
    assert splits_of(tmp_path) == {"1.jpg": "test", "2.jpg": "", "3.jpg": ""}
    assert captions_of(tmp_path)[0] == ("x",)


def test_a_token_files_third_column_is_not_read_as_caption(tmp_path):
    make(tmp_path, "a.jpg", captions_txt="a.jpg#0\ta dog\tchecked\na.jpg#1\ta pup\tunsure\n")
    with pytest.raises(InputError, match="third column"):
        captions_of(tmp_path)
    make(tmp_path, captions_txt="a.jpg#0\ta\tdog\na.jpg#1\ta pup\n")
    assert captions_of(tmp_path) == [("a dog", "a pup")]


def test_a_missing_value_is_an_empty_caption(tmp_path):
    make(tmp_path, "a.jpg", mine_jsonl='{"image": "a.jpg", "caption": NaN, "split": NaN}')
    assert check(open_dataset(tmp_path).examples).empty == ["a.jpg"]


def test_blips_image_id_is_the_id(tmp_path):
    rows = [{"id": n, "image": "a.jpg", "caption": text, "image_id": "001"} for n, text in enumerate("xy")]
    (example,) = open_dataset(make(tmp_path, "a.jpg", mine_json=json.dumps(rows))).examples
    assert (example.id, example.captions) == ("001", ("x", "y"))


def test_vizwizs_marked_captions_are_left_out_with_a_notice(tmp_path, notices):
    marks = [{}, {"is_rejected": True}, {"is_precanned": True}]
    entries = [{"image_id": 1, "caption": text, **mark} for text, mark in zip("xyz", marks, strict=True)]
    assert captions_of(make(tmp_path, val_json=json.dumps({"annotations": entries}))) == [("x",)]
    assert "left out: 2 captions" in notices[0]


@pytest.mark.parametrize(
    ("files", "named"),
    [({"notes__labels_ods": "x"}, "notes/labels.ods"), ({"mine_csv": "image,blurb\na.jpg,A dog"}, "'blurb'")],
)
def test_what_may_hold_the_captions_is_named(tmp_path, notices, files, named):
    assert captions_of(make(tmp_path, "a.jpg", **files)) == [()]
    assert named in notices[0]


def test_the_check_says_what_it_used_and_left(tmp_path):
    rows = "image,caption,Rating,split\na.jpg,x,5,train\nb.jpg,y,4,dev"
    make(tmp_path, "a.jpg", "b.jpg", "c.jpg", mine_csv=rows, notes_txt="to do")
    assert run_command("check", tmp_path, command=train_cli).stdout.splitlines()[1:6] == [
        "Files read: mine.csv.",
        "Files left: notes.txt.",
        "Columns of mine.csv: 'image' as image, 'caption' as caption, 'split' as split. Left: 'Rating'.",
        "Pictures left, since no caption file that was read names them: c.jpg.",
        "Splits: 1 train, 1 val.",
    ]


def test_the_official_entities_are_those_of_our_copy(data, tmp_path):
    names = [example.id for example in open_dataset(data / "flickr8k").examples]
    official = read_entities(data / "entities-official", names)
    copy = read_entities(data / "flickr8k" / "entities.jsonl", official)
    assert len(official) == 60 and official == copy

    shutil.copytree(data / "entities-official", tmp_path / "flickr30k_entities")
    for file in (data / "flickr8k").glob("Flickr*.txt"):
        shutil.copy(file, tmp_path)
    with_boxes = Counter(example.split for example in open_dataset(tmp_path).examples if example.mentions)
    assert with_boxes == {"train": 20, "val": 20, "test": 20}
    assert [len(captions) for captions in captions_of(data / "entities-official")] == [5] * 60


@pytest.mark.parametrize("caption", ["एक कुत्ता घास पर दौड़ रहा है", "ஒரு நாய் ஓடுகிறது", "كَلْبٌ يَجْرِي"])
def test_vowel_signs_stay_in_their_words(caption):
    assert tokenize(f"{caption}।") == tokenize(caption)
    assert len(tokenize(caption)) == len(caption.split())


@pytest.mark.parametrize(
    ("said", "truths", "caution", "bleu"),
    [
        (["飞机。", "蛋糕。"], ["一只狗在草地上奔跑。", "两个孩子在公园里玩。"], "without spaces", 0),
        (["<start> a dog <end>", "<start> two cats <end>"], ["a dog", "two cats"], "start or end mark", 50),
        (["no change", "no change"], ["no change", "no change"], "matching 'no change' earns 0", 100),
        (["a dog", "a cat"], ["a dog", "a cat"], None, 100),
    ],
)
def test_a_misleading_score_gets_a_note(tmp_path, monkeypatch, said, truths, caution, bleu):
    monkeypatch.setenv("PATH", "")
    for name, captions in (("said", said), ("truth", truths)):
        entries = [{"image_id": n, "caption": caption} for n, caption in enumerate(captions)]
        (tmp_path / f"{name}.json").write_text(json.dumps({"annotations": entries}))
    result = run_command("score", tmp_path / "said.json", tmp_path / "truth.json", "--json")
    assert json.loads(result.stdout)["BLEU-1"] == pytest.approx(bleu, abs=0.01)
    assert caution in result.stderr if caution else result.stderr == ""
