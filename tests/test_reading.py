"""Nothing in a user's files is substituted or passed over silently."""

import json
import re
import shutil
import warnings
from collections import Counter
from random import Random

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pycocotools import mask as coco_masks

from captioning import InputError
from captioning.core.events import InputNotice
from captioning.core.example import Example, Instance
from captioning.core.tokens import tokenize
from captioning.data import layouts
from captioning.data.caption_files import Content, content_of
from captioning.data.check import check
from captioning.data.flickr import read_entities
from captioning.data.instances import covered_shares, read_outlines
from captioning.data.layouts import open_dataset
from captioning.data.manifest import example_from_json, example_to_json
from captioning.data.reading import Reading
from captioning.data.selection import read_options, select_examples
from captioning.data.trained_on import marks_of
from captioning.server.pairing import before_first
from captioning.server.uploaded_data import examples_among
from tests.commands import run_command
from tests.downloads import CAPTIONS, write_entities, write_flickr
from train.cli import cli as train_cli


@pytest.fixture(autouse=True)
def notices():
    heard = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", InputNotice)
        warnings.showwarning = lambda notice, *_: heard.append(str(notice))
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
        (["images/1.jpg", "images/2.jpg"], ["train2014/1.jpg", "val2014/2.JPG"], ["images/1.jpg", "images/2.jpg"]),
        (["train/0.jpg"], ["test/0.jpg"], [None]),
        (["dogs/0.jpg"], ["cats/0.jpg"], [None]),
        (["train/cats/0.jpg"], ["test/cats/0.jpg"], [None]),
        (["train/000000003.jpg"], ["test/000000003.jpg"], [None]),
        (["all/000000000790.jpg"], ["val2017/000000000790.jpg"], ["all/000000000790.jpg"]),
        (["mine/cats/0.jpg"], ["cats/0.jpg"], ["mine/cats/0.jpg"]),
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


def test_a_picture_in_another_folder_is_named_whether_or_not_it_is_taken(tmp_path, notices):
    make(tmp_path, "images/1.jpg", "new/2.jpg", captions_csv="image,caption\nold/1.jpg,x\nolder/2.jpg,y")
    assert found(tmp_path) == ["images/1.jpg", None]
    assert "If older/2.jpg means new/2.jpg" in notices[0] and "old/1.jpg is read as images/1.jpg" in notices[1]


@pytest.mark.parametrize(("name", "is_found"), [("0.jpg", False), ("1000268201_693b08cb0e.jpg", True)])
def test_another_splits_folder_lends_only_a_picture_with_a_telling_name(tmp_path, name, is_found):
    make(tmp_path, f"train/{name}", test_csv=f"image,caption\n{name},x")
    assert found(tmp_path) == [f"train/{name}" if is_found else None]


def test_a_splits_file_does_not_reach_into_another_splits_folder(tmp_path):
    rows = "image,caption\n0.jpg,x\n1.jpg,y"
    make(tmp_path, "train/0.jpg", "train/1.jpg", "val/0.jpg", train_csv=rows, val_csv=rows)
    assert found(tmp_path) == ["train/0.jpg", "train/1.jpg", "val/0.jpg", None]


def test_a_name_that_two_splits_of_one_table_use_is_each_ones_own(tmp_path):
    rows = "image,caption,split\n0.jpg,x,train\n0.jpg,y,test\n1.jpg,z,val"
    assert found(make(tmp_path, "train/0.jpg", "train/1.jpg", mine_csv=rows)) == ["train/0.jpg", None, "train/1.jpg"]
    assert found(make(tmp_path, "test/0.jpg")) == ["train/0.jpg", "test/0.jpg", "train/1.jpg"]


WORDS = "a dog café Mädchen große niño côté Søren €5 “big” it’s – ÉCOLE ° ½".split()


@given(
    st.lists(st.sampled_from(WORDS), min_size=1, max_size=30),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]),
)
def test_utf_text_is_read_as_written(tmp_path, words, encoding):
    text = f"image,caption\na.jpg,{' '.join(words)}\n"
    assert Reading().text(make(tmp_path, x_csv=text.encode(encoding)) / "x.csv") == text


@pytest.mark.parametrize(
    "caption",
    [
        "A café",
        "it’s a “big” dog – running",
        "Un niño con un perro",
        "una città",
        "ein großer Hund",
        "costs €5",
        "Søren på stranden",
        "un garçon à côté",
    ],
)
def test_a_short_western_file_is_read_as_written(tmp_path, caption):
    assert captions_of(make(tmp_path, x_csv=f"image,caption\na.jpg,{caption}".encode("cp1252"))) == [(caption,)]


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


def test_plain_ascii_is_no_guess(tmp_path, notices):
    assert captions_of(make(tmp_path, "a.jpg", captions_csv="image,caption\na.jpg,a dog")) == [("a dog",)]
    assert not notices


def test_a_named_encoding_overrides_the_guess(tmp_path):
    make(tmp_path, "a.jpg", captions_csv="image,caption\na.jpg,ein Mädchen spielt".encode("mac_roman"))
    assert captions_of(tmp_path, encoding="mac_roman") == [("ein Mädchen spielt",)]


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
    assert "Sheets of mine.xlsx: Photos. Left: Notes." in open_dataset(tmp_path).log.choices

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


def test_a_terminals_colours_are_no_part_of_a_caption(tmp_path):
    make(tmp_path, mine_jsonl=json.dumps({"image": "a.jpg", "caption": "\x1b[1;32ma dog\x1b[0m"}))
    assert captions_of(tmp_path) == [("a dog",)]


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


def table_with(folder, header):
    """Each cell but the picture's holds its column's name."""
    return make(folder, "a.jpg", mine_csv=f"image,{header}\na.jpg,{header}")


@pytest.mark.parametrize(
    ("header", "read"),
    [
        ("prompt,output", "output"),
        ("question,answer", "answer"),
        ("prompt,output,caption", "caption"),
        ("output,reference", "reference"),
        ("title,text", "text"),
        ("alt", "alt"),
    ],
)
def test_the_column_that_holds_the_captions(tmp_path, header, read):
    assert captions_of(table_with(tmp_path, header)) == [(read,)]


@pytest.mark.parametrize(
    "header", ["prompt", "prompt,generation", "output,ground_truth", "text,answer", "caption,reference", "title,blurb"]
)
def test_an_unclear_caption_column_is_a_question_that_an_option_answers(tmp_path, header):
    last = header.split(",")[-1]
    with pytest.raises(InputError, match=rf"mine\.csv: which column.*'{last}'.*--column caption=NAME"):
        captions_of(table_with(tmp_path, header))
    assert captions_of(tmp_path, columns={"caption": last}) == [(last,)]
    assert captions_of(tmp_path, columns={"caption": ""}) == [()]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "xlsx"])
def test_options_name_the_columns_of_any_table(tmp_path, suffix):
    row = {"Фото": "a.jpg", "Said 1": "x", "said 2": "y", "caption": "z", "fold": "dev", "set": "kitchens"}
    path = make(tmp_path, "a.jpg") / f"mine.{suffix}"
    if suffix == "parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist([row]), path)
    elif suffix == "xlsx":
        workbook(path, Photos=[list(row), list(row.values())])
    else:
        path.write_text(json.dumps(row) if suffix == "jsonl" else f"{';'.join(row)}\n{';'.join(row.values())}", "utf-8")
    columns = {"image": "фото", "caption": ["said_1", "said 2"], "split": "fold"}
    (example,) = open_dataset(path, read_options(columns=columns)).examples
    assert (example.pictures, example.captions, example.split) == ((tmp_path / "a.jpg",), ("x", "y"), "val")
    with pytest.raises(InputError, match=rf"mine\.{suffix} has no column 'told'"):
        open_dataset(path, read_options(columns=columns | {"caption": "told"}))


def scored(folder, said, *options):
    (folder / "said.json").write_text(json.dumps([{"image_id": key, "caption": text} for key, text in said.items()]))
    return run_command("score", folder / "said.json", folder, "--json", *options)


def test_the_command_line_names_a_column(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    table_with(tmp_path, "output,truth")
    assert json.loads(scored(tmp_path, {"a.jpg": "truth"}, "--column", "caption=truth").stdout)["ROUGE-L"] == 100
    assert "as in caption=output" in scored(tmp_path, {"a.jpg": "x"}, "--column", "truth").stderr
    assert "'text' is not a column's role" in scored(tmp_path, {"a.jpg": "x"}, "--column", "text=truth").stderr


def test_a_blank_cell_is_no_reference(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    said = {"a.jpg": "a dog runs on grass", "b.jpg": "two cats sleep in bed"}
    rows = [f"{name},{caption}," for name, caption in said.items()]
    make(tmp_path, *said, mine_csv="\n".join(["image,caption 1,caption 2", *rows]))
    assert json.loads(scored(tmp_path, said).stdout)["CIDEr"] == pytest.approx(1000)


@pytest.mark.parametrize("name", ["said_json", "captions_val2014_results_json"])
def test_predictions_in_a_folder_are_not_its_references(tmp_path, name):
    said = json.dumps([{"image_id": "a.jpg", "caption": "a cat"}])
    assert captions_of(make(tmp_path, "a.jpg", a_txt="a dog", **{name: said})) == [("a dog",)]


def test_a_column_without_a_name_is_not_joined_to_the_caption(tmp_path):
    make(tmp_path, mine_csv="image,caption\na.jpg,a dog,5\nb.jpg,a cat,3\nc.jpg,a cow,4")
    with pytest.raises(InputError, match="every row has more cells than the header"):
        captions_of(tmp_path)


def coco_files(categories=("dog",), **photo):
    images = [{"id": 1, "file_name": "a.jpg"}]
    captions = {"images": images, "annotations": [{"image_id": 1, "caption": "a dog"}]}
    labelled = images[0] | {"width": 8, "height": 8} | photo
    instances = {
        "images": [labelled],
        "categories": [{"id": number, "name": name} for number, name in enumerate(categories)],
        "annotations": [{"image_id": labelled["id"], "category_id": 0, "bbox": [0, 0, 4, 8]}],
    }
    return json.dumps(captions), json.dumps(instances)


@pytest.mark.parametrize("name", ["instances_json", "labels_json"])
@pytest.mark.parametrize("is_a_table", [False, True])
def test_instances_are_told_by_their_content_in_a_folder_and_an_upload(tmp_path, name, is_a_table):
    captions, instances = coco_files()
    references = {"captions_csv": "image,caption\na.jpg,a dog"} if is_a_table else {"captions_json": captions}
    make(tmp_path, "a.jpg", **references, **{name: instances})
    for (example,) in (open_dataset(tmp_path).examples, examples_among(sorted(tmp_path.iterdir()), 1, "neighbours")):
        assert (example.captions, example.instances) == (("a dog",), (Instance("dog", (0, 0, 0.5, 1)),))
    with pytest.raises(InputError, match="labelled things, not captions"):
        open_dataset(tmp_path / name.replace("_", "."))


@pytest.mark.parametrize(
    ("photo", "is_labelled"),
    [({"id": 7}, True), ({"file_name": "b.jpg"}, False), ({"id": 7, "file_name": "other/a.jpg"}, False)],
)
def test_instances_follow_the_photos_name_where_two_files_number_differently(tmp_path, notices, photo, is_labelled):
    captions, instances = coco_files(**photo)
    (example,) = open_dataset(make(tmp_path, "a.jpg", captions_json=captions, instances_json=instances)).examples
    assert bool(example.instances) == is_labelled != any("labels no photo" in notice for notice in notices)


def test_captions_without_file_names_find_their_instances_by_id(tmp_path):
    captions = json.dumps({"annotations": [{"image_id": 1, "caption": "a dog"}]})
    (example,) = open_dataset(make(tmp_path, captions_json=captions, instances_json=coco_files()[1])).examples
    assert example.instances


@pytest.mark.parametrize(
    ("entries", "content"),
    [
        ([{"output": "x"}], Content.PREDICTIONS),
        ([{"caption": "x"}, {"caption": "x"}], Content.PREDICTIONS),
        ([{"caption": "x", "file_name": "a.jpg", "probabilities": [1]}], Content.PREDICTIONS),
        ([{"caption": "x", "file_name": "a.jpg"}], Content.OTHER),
        ([{"text": "x"}, {"text": "y"}], Content.OTHER),
        ([{"captions": ["x"]}], Content.OTHER),
    ],
)
def test_predictions_are_told_from_references(tmp_path, entries, content):
    make(tmp_path, some_json=json.dumps([{"image_id": 1} | entry for entry in entries]))
    assert content_of(tmp_path / "some.json") is content


@pytest.mark.parametrize(
    ("categories", "caption", "chair"),
    [
        (["person"], "a man with a dog and a frisbee", (0, 1)),
        (["person", "frisbee"], "a man with a dog and a frisbee", (50, 2)),
        (["person", "bicycle"], "a man on a bike", (0, 1)),
        (["taxi", "car"], "a car", (0, 1)),
        (["crack"], "a man on a bike", (None, None)),
    ],
)
def test_only_a_listed_class_can_be_absent(tmp_path, monkeypatch, categories, caption, chair):
    monkeypatch.setenv("PATH", "")
    captions, instances = coco_files(categories)
    make(tmp_path, "a.jpg", captions_json=captions, instances_json=instances)
    scores = json.loads(scored(tmp_path, {1: caption}).stdout)
    assert (scores.get("CHAIRi"), scores["n"].get("CHAIRi")) == chair
    assert scores.get("with a mistake", 0) == (100 if chair[0] else 0)
    (example,) = open_dataset(tmp_path).examples
    assert example_from_json(json.loads(json.dumps(example_to_json(example, tmp_path))), tmp_path) == example


@pytest.mark.parametrize("is_compressed", [False, True])
def test_a_run_length_mask_is_an_outline(tmp_path, is_compressed):
    """Runs go down the columns: of 4×8 pixels, the top half of the last four columns is set."""
    runs = {"size": [4, 8], "counts": [16, *[2, 2] * 4]}
    compressed = runs | {"counts": coco_masks.frPyObjects(runs, 4, 8)["counts"].decode()}
    content = json.loads(coco_files(height=4)[1])
    content["annotations"][0]["segmentation"] = compressed if is_compressed else runs
    outlines = read_outlines(make(tmp_path, instances_json=json.dumps(content)) / "instances.json")
    assert covered_shares(outlines["1"]["dog"], (2, 2)).tolist() == [[0, 1], [0, 0]]


_JSON = st.recursive(
    st.none() | st.integers(0, 2) | st.sampled_from(["a.jpg", "x"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["id", "size"]), inner, max_size=2),
    max_leaves=3,
)


@given(st.sampled_from(["images", "annotations", "categories"]), st.data())
def test_no_message_about_a_misshapen_file_is_pythons(tmp_path, part, data):
    files = dict(zip(("captions_json", "instances_json"), map(json.loads, coco_files()), strict=True))
    content = files["instances_json" if part == "categories" else data.draw(st.sampled_from(list(files)))]
    key = data.draw(st.sampled_from([None, *content[part][0]]))
    content[part] = [content[part][0] | {key: data.draw(_JSON)}] if key else data.draw(_JSON)
    make(tmp_path, **{name: json.dumps(content) for name, content in files.items()})
    try:
        open_dataset(tmp_path / "captions.json")
    except InputError as error:
        assert re.match(r"(captions|instances)\.json: ", str(error))
        assert not re.search(r"Error|NoneType|'(int|str|list|dict)'|object|unpack|indices", str(error))


def test_unseen_leaves_out_what_was_trained_on_before_the_limit_counts(tmp_path):
    make(tmp_path / "mine", "a.jpg", "b.jpg", "000000003.jpg", "d.jpg")
    make(tmp_path / "other", "elsewhere/000000003.jpg")
    shutil.copy(tmp_path / "mine" / "a.jpg", tmp_path / "other" / "copy.jpg")
    marks = marks_of(open_dataset(tmp_path / "other").examples)
    _, examples = select_examples(tmp_path / "mine", None, 2, trained_on=marks)
    assert [example.id for example in examples] == ["000000003.jpg", "b.jpg"]
    with pytest.raises(InputError, match="all 2 cases were trained on"):
        select_examples(tmp_path / "other", None, None, trained_on=marks)
    with pytest.raises(InputError, match="records what it was trained on"):
        select_examples(tmp_path / "mine", None, None, trained_on=())


@pytest.mark.parametrize(
    ("first", "second", "is_swapped"),
    [
        ("afternoon.jpg", "evening.jpg", False),
        ("evening.jpg", "beforehand.jpg", False),
        ("2_after.jpg", "1_before.jpg", True),
        ("kitchenAfter.jpg", "kitchenBefore.png", True),
        ("after.jpg", "room.jpg", True),
        ("b.jpg", "a.jpg", False),
    ],
)
def test_the_order_of_two_file_names(first, second, is_swapped):
    assert before_first(first, second) == ((1, 0) if is_swapped else (0, 1))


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


def test_entities_as_downloaded_give_flickr8ks_phrases_their_boxes(tmp_path):
    write_flickr(tmp_path, tmp_path / "flickr30k_entities")
    with_boxes = Counter(example.split for example in open_dataset(tmp_path).examples if example.mentions)
    assert with_boxes == {"train": 4, "val": 4, "test": 4}

    write_entities(tmp_path / "one", 7, {"person": (0, 112), "cup": (224, 56)})
    (photo,) = read_entities(tmp_path / "one", ["7_0a1b2c3d4e.jpg"]).values()
    assert photo.captions == CAPTIONS
    woman, cup, *_ = photo.mentions()
    assert (woman.start, woman.stop, woman.boxes) == (0, 2, ((0, 0.25, 0.379, 0.629),))  # 170 of 448 pixels wide
    assert (cup.start, cup.stop, cup.boxes) == (4, 6, ((0.5, 0.125, 0.879, 0.504),))


@pytest.mark.public_data("flickr8k", "entities-official")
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
        (
            ["一只狗在草地上奔跑", "两个孩子在公园里看"],
            ["一只狗在草地上奔跑。", "两个 孩子 在 公园 里 玩"],
            "each character",
            100 * 17 / 18,
        ),
        (["<start> a dog <end>", "<start> two cats <end>"], ["a dog", "two cats"], "Taken off: special tokens", 100),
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


def test_a_new_reader_is_one_function_in_the_list(tmp_path, monkeypatch):
    def read_mine(source):
        if source.path.suffix != ".mine":
            return None
        name, caption = source.text.split("=")
        return "mine", [Example(name, (source.root / name,), (caption,))]

    monkeypatch.setattr(layouts, "READERS", [read_mine, *layouts.READERS])
    dataset = open_dataset(make(tmp_path, "a.jpg", x_mine="a.jpg=A cat.") / "x.mine")
    assert (dataset.layout, dataset.examples) == ("mine", [Example("a.jpg", (tmp_path / "a.jpg",), ("A cat.",))])
    assert list(dataset.log.files) == [tmp_path / "x.mine"]


def test_a_caller_can_take_the_notices_for_itself(tmp_path, notices):
    mine = []
    open_dataset(
        make(tmp_path, "a.jpg", x_csv="image,caption\na.jpg,un café très chaud".encode("cp1252")), notify=mine.append
    )
    assert len(mine) == 1 and "its encoding was guessed" in mine[0] and not notices


@pytest.mark.parametrize("usual", ["text", "caption"])
@pytest.mark.parametrize(
    "truth", ["ground_truth", "GT", "gt_captions", "caption_gt", "reference_caption", "target", "label", "answer"]
)
def test_a_column_that_may_be_the_truth_rivals_the_captions(tmp_path, usual, truth):
    make(tmp_path, "a.jpg", x_csv=f"image,{usual},{truth}\na.jpg,Describe it.,A cat.")
    with pytest.raises(InputError, match=f"It could be '{usual}', '{truth}'.*--column caption=NAME"):
        open_dataset(tmp_path)
    assert open_dataset(tmp_path, read_options(columns={"caption": truth})).examples[0].captions == ("A cat.",)


@pytest.mark.parametrize(
    ("other", "name", "captions"),
    [
        ("width", "ground_truth", ("A cat.",)),
        ("prompt", "gt", ("A cat.",)),
        ("source", "true_caption", ("A cat.",)),
        ("width", "label", ()),  # by itself, it is mostly a class
    ],
)
def test_a_column_that_is_called_the_truth_needs_no_naming(tmp_path, other, name, captions):
    make(tmp_path, "a.jpg", x_csv=f"image,{other},{name}\na.jpg,8,A cat.")
    assert open_dataset(tmp_path).examples[0].captions == captions
