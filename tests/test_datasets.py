import csv
import io
import json
import shutil
from collections import Counter
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from captioning import InputError
from captioning.data.check import check
from captioning.data.layouts import open_dataset
from captioning.data.pairs import write_clevr_change
from captioning.data.scenes.claims import kind_of

pytestmark = pytest.mark.filterwarnings("ignore::captioning.core.events.InputNotice")

EXPECTED = [("a.jpg", ("A café, at night", "Two cups")), ("b.jpg", ("A dog",))]
CLEAN = 'image,caption\na.jpg,"A café, at night"\na.jpg,Two cups\nb.jpg,A dog\n'


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "photos").mkdir()
    for name, color in (("a.jpg", "red"), ("b.jpg", "blue")):
        Image.new("RGB", (8, 8), color).save(tmp_path / "photos" / name)
    return tmp_path


def read(folder):
    examples = open_dataset(folder).examples
    assert all(example.pictures[0].is_file() for example in examples)
    return [(example.pictures[0].name, example.captions) for example in examples]


def lines(*rows):
    return "\n".join(map(json.dumps, rows))


TEXTS = [(1, "A café, at night"), (1, "Two cups"), (2, "A dog")]
FILES = {
    "clean": ("mine.csv", CLEAN),
    "byte-order mark": ("mine.csv", CLEAN.encode("utf-8-sig")),
    "UTF-16": ("mine.csv", CLEAN.encode("utf-16")),
    "UTF-16 without a mark": ("mine.csv", CLEAN.encode("utf-16-be")),
    "Windows-1252 and CRLF": ("mine.csv", CLEAN.replace("\n", "\r\n").encode("cp1252")),
    "title, blank rows, capitals": (
        "mine.csv",
        "My image list,\n\n" + CLEAN.replace("image,caption", " Image ,CAPTION") + ",\n\n",
    ),
    "semicolons": ("mine.csv", "sep=;\nFile Name;Text\na.jpg;A café, at night\n;\na.jpg;Two cups\nphotos\\b.jpg;A dog"),
    "a fence and a NUL": ("mine.csv", "```csv\n" + CLEAN.replace("cups", "cups\0") + "```\n"),
    "an unquoted comma": ("mine.csv", CLEAN.replace('"', "")),
    "a line break in a cell": ("mine.csv", CLEAN.replace("café, ", "café,\n")),
    "tokens": ("Flickr8k.token.txt", "a.jpg#0\tA café, at night\na.jpg#1\tTwo cups\nb.jpg#0\tA dog\n"),
    "Kaggle Flickr30k": (
        "results.csv",
        "image_name| comment_number| comment\na.jpg| 0| A café, at night\na.jpg| 1   Two cups\nb.jpg| 0| A dog",
    ),
    "JSON lines": (
        "mine.jsonl",
        lines({"Image": "a.jpg", "captions": EXPECTED[0][1]}, {"image": "b.jpg", "caption": "A dog"}),
    ),
    "image folder": (
        "train/metadata.jsonl",
        lines(*({"file_name": f"../photos/{'ab'[n - 1]}.jpg", "text": text} for n, text in TEXTS)),
    ),
    "a name in capitals": ("Captions.txt", CLEAN),
    "in a folder of annotations": ("annotations/captions.csv", CLEAN),
    "an ending in capitals": ("mine.JSONL", lines(*({"image": name, "caption": texts} for name, texts in EXPECTED))),
    "OpenCLIP": ("mine.csv", "filepath\ttitle\na.jpg\tA café, at night\na.jpg\tTwo cups\nb.jpg\tA dog"),
    "a list from JSON": ("mine.csv", 'image,captions\na.jpg,"[""A caf\\u00e9, at night"", ""Two cups""]"\nb.jpg,A dog'),
    "a list from Python": ("mine.csv", "image;captions\na.jpg;['A café, at night', 'Two cups']\nb.jpg;['A dog']"),
    "a list from NumPy": ("mine.csv", "image,captions\na.jpg,\"['A café, at night'\n 'Two cups']\"\nb.jpg,['A dog']"),
    "names without endings": ("mine.csv", CLEAN.replace(".jpg", "")),
    "names and their captions": ("mine.json", json.dumps({"a.jpg": EXPECTED[0][1], "b.jpg": "A dog"})),
    "Flickr8k-CN": ("flickr8kzhc.caption.txt", "a.jpg#zhc#0 A café, at night\na.jpg#zhc#1 Two cups\nb.jpg#zhc#0 A dog"),
    "LLaVA": (
        "mine.jsonl",
        lines(
            *(
                {
                    "image": f"{'ab'[n - 1]}.jpg",
                    "conversations": [{"from": "human", "value": "<image> Describe."}, {"from": "gpt", "value": text}],
                }
                for n, text in TEXTS
            )
        ),
    ),
    "COCO": (
        "annotations/captions_val2014.json",
        json.dumps(
            {
                "images": [{"id": 1, "file_name": "a.jpg"}, {"id": "2", "file_name": "b.jpg"}] * 2,
                "annotations": [{"image_id": n, "caption": text} for n, text in TEXTS],
            }
        ),
    ),
    "Karpathy": (
        "dataset_coco.json",
        json.dumps(
            {
                "images": [
                    {
                        "filename": name,
                        "filepath": "photos",
                        "split": "restval",
                        "sentences": [{"raw": t} for t in texts],
                    }
                    for name, texts in EXPECTED
                ]
            }
        ),
    ),
}


@pytest.mark.parametrize("kind", FILES)
def test_files_as_people_save_them(folder, kind):
    name, content = FILES[kind]
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    assert read(folder) == EXPECTED
    split = {"image folder": "train", "COCO": "val", "Karpathy": "train"}.get(kind, "")
    assert {example.split for example in open_dataset(folder).examples} == {split}


def test_a_table_of_pairs(folder):
    (folder / "pairs.csv").write_text(
        "Before,After,Caption 1,Caption 2,Split,Change\na.jpg,b.jpg,it turned blue,now blue,Validation,Colour"
    )
    (example,) = open_dataset(folder).examples
    assert [path.name for path in example.pictures] == ["a.jpg", "b.jpg"]
    assert (example.captions, example.split, example.change) == (("it turned blue", "now blue"), "val", "color")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("x.csv", "", r"x\.csv: the file is empty"),
        ("x.csv", "a.jpg,A dog", "no header found"),
        ("x.xls", "any", "Save it as .xlsx"),
        ("x.csv", "image,caption,caption\na.jpg,a,b", "two columns are called 'caption'"),
        ("x.csv", "image,path,caption\na.jpg,b.jpg,c", "could both be the image column"),
        ("x.csv", "image,caption,split\na.jpg,a,b,train", "line 2: more cells than columns"),
        ("x.csv", 'image,caption\na.jpg,"A dog\nb.jpg,A cat', "quotation mark is not closed"),
        ("x.csv", "image,caption,split\na.jpg,a,fold1", "row 2: 'fold1' is not a split"),
        ("x.csv", "PK\x03\x04" + "\0\1" * 20, "not text"),
        ("x.xlsx", "image,caption", "not a workbook"),
        ("x.parquet", "image,caption", "not a Parquet file"),
        ("x.csv", 'caption,image\n"Stop,a.jpg\nkids,b.jpg\na "big" man,c.jpg', "line 2: a quotation mark is not"),
        ("x.csv", 'image,caption\nb.tif,fine\na.tif,"Stop\nb.tif,kids', "line 3: a quotation mark is not"),
        ("x.csv", 'image,caption\na.tif,"Stop\nb.tif,a pipe of 5"', "line 2: a quotation mark is not"),
        ("x.jsonl", '{"image": "a.jpg"}\n{"image', r"x\.jsonl, line 2: not valid JSON"),
        ("x.json", '{"annotations": [{"caption": "a"}]}', "has no 'image_id'"),
        ("x.token", "a.jpg#0\tfine\nno number", "line 2: expected name.jpg#0"),
    ],
)
def test_a_bad_or_ambiguous_file_gets_a_message(folder, name, content, message):
    (folder / name).write_text(content)
    with pytest.raises(InputError, match=message):
        open_dataset(folder / name)


def test_two_caption_files_are_ambiguous(folder):
    for name in ("old.csv", "new.csv"):
        (folder / name).write_text(CLEAN)
    with pytest.raises(InputError, match=r"several files could hold the captions \(new\.csv, old\.csv\)"):
        open_dataset(folder)


@given(
    st.lists(st.text("ab ,;\"'|\t\né猫=", min_size=1), min_size=1, max_size=4),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-16"]),
)
def test_whatever_a_spreadsheet_writes_is_read_back(folder, captions, delimiter, encoding):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(
        [("image", "caption"), *(("a.jpg", caption) for caption in captions)]
    )
    (folder / "mine.csv").write_bytes(text.getvalue().encode(encoding))
    assert read(folder) == [("a.jpg", tuple(" ".join(caption.split()) for caption in captions))]


KEYS = st.sampled_from(
    [
        "images",
        "annotations",
        "id",
        "image_id",
        "caption",
        "file_name",
        "filename",
        "sentences",
        "img_id",
        "pictures",
        "image",
    ]
)
ANY_JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=4),
)


@given(ANY_JSON)
def test_any_json_gives_examples_or_a_message(folder, content):
    (folder / "any.json").write_text(json.dumps(content))
    with suppress(InputError):
        assert open_dataset(folder / "any.json").examples


def test_the_check_lists_each_kind_of_fault(folder):
    shutil.copy(folder / "photos" / "a.jpg", folder / "photos" / "copy.jpg")
    (folder / "photos" / "broken.jpg").write_text("notes")
    rows = [
        "a.jpg,red,train",
        "copy.jpg,red,test",
        "b.jpg,blue,train",
        "b.jpg,...,train",
        "broken.jpg,x,train",
        "gone.jpg,x,val",
    ]
    (folder / "mine.csv").write_text("\n".join(["image,caption,split", *rows]))
    findings = check(open_dataset(folder).examples)
    assert (findings.missing, findings.empty) == ([str(folder / "gone.jpg")], ["b.jpg"])
    assert findings.broken[0].startswith("broken.jpg: not a picture")
    assert findings.overlap == ["a.jpg (train) = copy.jpg (test)"]
    assert [(example.id, example.captions) for example in findings.usable] == [
        ("copy.jpg", ("red",)),
        ("b.jpg", ("blue",)),
    ]


def test_our_scenes_round_trip_through_clevr_changes_layout(tmp_path):
    write_clevr_change(tmp_path, 6)
    examples = open_dataset(tmp_path).examples
    assert [example.id for example in examples[:2]] == ["000000.png", "000000.png_n"]
    assert [example.change for example in examples[:10:2]] == ["color", "material", "add", "drop", "move"]
    assert all(kind_of(example.captions[0].split()) == example.change for example in examples)
    assert [len(boxes) for boxes in examples[4].boxes] == [0, 1] and examples[-1].split == "val"
    assert json.loads((tmp_path / "type_mapping.json").read_text())["texture"] == ["000001.png"]
    with pytest.raises(InputError, match="not an empty folder"):
        write_clevr_change(tmp_path, 1)


@pytest.mark.parametrize(
    ("name", "splits"),
    [
        ("flickr8k", {"train": 6000, "val": 1000, "test": 1000}),
        ("flickr8k/captions.txt", {"train": 6000, "val": 1000, "test": 1000}),
        ("coco", {"train": 2698, "val": 300}),
        ("spot-the-diff", {"train": 8566, "val": 1493, "test": 1270}),
        ("levir-cc", {"train": 3}),
    ],
)
@pytest.mark.public_data("flickr8k", "coco", "spot-the-diff", "levir-cc")
def test_the_real_data_sets(data, name, splits):
    examples = [example for example in open_dataset(data / name).examples if example.split]
    assert Counter(example.split for example in examples) == splits
    assert name == "spot-the-diff" or all(path.is_file() for example in examples for path in example.pictures)
    if name == "flickr8k":
        mention = examples[0].mentions[1]
        assert mention.caption.split()[mention.start : mention.stop] == ["a", "pink", "dress"]


@pytest.mark.public_data("clevr-change")
def test_the_real_clevr_change_layout(data):
    assert Counter(example.change for example in open_dataset(data / "clevr-change").examples) == {
        "color": 50,
        "none": 50,
    }
