"""Taking the answer out of what a model wrote, and reading predictions and data as the usual tools write them."""

import base64
import csv
import io
import json
import tarfile

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from PIL import Image

import captioning
from captioning import Explanation, InputError, ModelInfo
from captioning.core.answers import answer_in
from captioning.data.layouts import open_dataset
from captioning.data.predictions import Predictions
from captioning.data.selection import read_options, select_examples

pytestmark = pytest.mark.filterwarnings("ignore::captioning.core.events.InputNotice")

SAID = "A goat eats hay."
NAMES = {790: "000000000790.jpg", 12: "000000000012.jpg"}
CAPTIONS = {790: SAID, 12: "A kite, high up."}


@pytest.mark.parametrize(
    "written",
    [
        "<think>\nA cow? A horse?\n</think>\n\nA goat eats hay.",
        "A cow, I suppose.\n</think>\nA goat eats hay.",
        "<thinking>cow</thinking><answer>A goat eats hay.</answer> Anything else?",
        "[THINK]cow[/THINK]A goat eats hay.",
        "<|start|>assistant<|channel|>analysis<|message|>cow<|end|><|channel|>final<|message|>A goat eats hay.",
        "USER: <image>\nWhat is it? ASSISTANT: A goat eats hay.</s>",
        "A chat between a human and an AI. USER: Say. ASSISTANT: A goat eats hay. USER: Thanks",
        "User:<image>Caption it.<end_of_utterance>\nAssistant: A goat eats hay.<end_of_utterance>",
        "<|im_start|>user\nSay.<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\nA goat eats hay.<|im_end|>",
        "system\nYou are a helpful assistant.\nuser\nSay.\nassistant\nA goat eats hay.",
        "user\n\n\nSay.\nmodel\nA goat eats hay.",
        "<bos><start_of_turn>user\nSay.<end_of_turn>\n<start_of_turn>model\nA goat eats hay.<end_of_turn>",
        "user\n\nSay.assistant\n\nA goat eats hay.",
        "[INST] <image>\nSay. [/INST] A goat eats hay. ",
        "### Human: Say. ### Assistant: A goat eats hay. ### Human: More",
        "Question: what is it? Answer: A goat eats hay.",
        "caption en\nA goat eats hay.",
        "</s><s>A goat eats hay.</s><pad>",
        "**A goat eats hay.**",
        "**A *goat* eats hay.**",
        "## Caption\n> A goat eats hay.\n\n---",
        "1. A goat eats hay.",
        "<｜begin▁of▁sentence｜>A goat eats hay.<｜end▁of▁sentence｜>",
        "<think>It goes in <answer> tags.</think>\n<answer>A goat eats hay.</answer>",
        "<unused94>thought\ncow<unused95>A goat eats hay.",
        "<|channel>thought\ncow<channel|>A goat eats hay.<turn|>",
        "user\r\nSay.\r\nassistant\r\nA goat eats hay.",
        "<|header_start|>user<|header_end|>\nSay.<|eot|><|header_start|>assistant<|header_end|>\nA goat eats hay.",
        "You are a helpful language and vision assistant.\n\nUser: Say.\n\nAssistant: A goat eats hay.",
        "caption es\nA goat eats hay.",
        "A goat eats hay.<|im_end|>\n<|im_start|>user\nMore<|im_end|>\n<|im_start|>assistant\nA cow.",
        "<|im_start|>system\nHi<|im_end|>\n<|im_start|>user\nSay<|im_end|>\n<|im_start|>assistant\nA goat eats hay.",
        "<SOS> A goat eats hay. <EOS> <PAD>",
        "startseq A goat eats hay. endseq",
        "<ref>A goat</ref><box>[[1, 2, 3, 4]]</box> eats hay.",
        "<|object_ref_start|>A goat<|object_ref_end|><|box_start|>(1,2),(3,4)<|box_end|> eats hay.",
        "## **Caption:** A _goat_ eats `hay`.",
        "- A ***goat*** eats [hay](https://example.org/hay).",
    ],
)
def test_the_answer_alone_is_left(written, tmp_path):
    predictions = predictions_of(tmp_path, caption=written)
    assert predictions.captions["1"] == SAID and "Taken off" in predictions.notices()[0]


@pytest.mark.parametrize(
    "written",
    [
        "A shop assistant: smiling, in blue.",
        "A model\non a runway, and her assistant\nbehind.",
        "A sign reads 2 * 3 * 4, above my_file_name and #1.",
        "The user manual lies open at Question: 3.",
        "A <unk> on a <b>sign</b> - in red.",
        "Ġorġ jara kelb kbir fil-ġnien illum",
        "Ġgantija temples, Malta",
        "The ferry at Ċirkewwa",
        "A poster with ##hashtag on it.",
        "A bar chart ▁▂▃ on a screen",
        "A badge reads SHOP ASSISTANT: Maria.",
        "A login form with USER: admin and a password.",
        "The dog`s ball and the cat`s toy.",
    ],
)
def test_an_ordinary_caption_is_left_as_it_is(written, tmp_path):
    explanation = predictions_of(tmp_path, caption=written).explanation("1", "", 1)
    assert explanation.words == tuple(written.split()) and explanation.raw is None


def test_reasoning_that_never_ends_is_no_caption():
    assert answer_in(["<think>It might be a cow, or"]).words == ()


def predictions_of(folder, **entry):
    (folder / "said.json").write_text(json.dumps([{"image_id": 1, **entry}]))
    return Predictions(folder / "said.json")


@pytest.mark.parametrize(
    "entry",
    [
        {"words": ["[CLS]", "a", "cat", "##fish", "café", ".", "[SEP]"]},
        {"words": ["<s>", "▁a", "▁cat", "fish", "▁café", ".", "</s>"]},
        {"words": ["<s>", "a", "Ġcat", "fish", "ĠcafÃ©", ".", "</s>"]},
        {"words": ["<bos>", "a", " cat", "fish", " café", ".", "<|im_end|>"]},
        {"words": ["<s>", "a", "cat@@", "fish", "café@@", ".", "</s>"]},
        {"words": ["<s>", "a</w>", "cat", "fish</w>", "café", ".</w>", "</s>"]},
        {"words": ["<s>", "a", "cat", "fish", "café", ".", "</s>"], "caption": "<s>a catfish café.</s>"},
    ],
)
def test_pieces_are_joined_with_their_probabilities_and_maps(entry, tmp_path):
    values = {"probabilities": [1, 0.9, 0.5, 0.4, 0.3, 0.1, 1], "spatial": np.eye(7)[:, None].tolist()}
    predictions = predictions_of(tmp_path, **entry, **values)
    explanation = predictions.explanation("1", "", 1)
    assert predictions.captions["1"] == explanation.caption == "a catfish café."
    assert explanation.probabilities == pytest.approx([0.9, 0.2, 0.3])
    assert explanation.spatial[1, 0].tolist() == [0, 0, 0.5, 0.5, 0, 0, 0]


@pytest.mark.parametrize(
    ("words", "caption"),
    [
        (["</s>", "<s>", "A", "Ġdog", ".", "</s>"], "A dog."),
        (["Sk", "ate", "board", "er", "Ġjump", "s", "."], "Skateboarder jumps."),
        (["A", " dog", ".", "<｜end▁of▁sentence｜>"], "A dog."),
        (["a", "dog", "'", "s", "t", "-", "shirt", "##s"], "a dog's t-shirts"),
        (["ä¸Ģåıª", "çĭĹ", "ãĢĤ"], "一只狗。"),
    ],
)
def test_pieces_spell_their_caption_whether_or_not_it_is_given(words, caption, tmp_path):
    for entry in ({}, {"caption": caption}):
        assert predictions_of(tmp_path, words=words, **entry).explanation("1", "", 1).caption == caption


def test_a_letter_that_is_spread_over_pieces_is_whole_again(tmp_path):
    assert predictions_of(tmp_path, words=["▁caf", "<0xC3>", "<0xA9>", "▁noir"]).captions["1"] == "café noir"


def jpeg(shade, size=(32, 16)):
    buffer = io.BytesIO()
    Image.new("RGB", size, (shade % 256, 90, 90)).save(buffer, "JPEG")
    return buffer.getvalue()


@pytest.fixture
def photos(tmp_path):
    folder = tmp_path / "photos"
    folder.mkdir()
    for key, name in NAMES.items():
        (folder / name).write_bytes(jpeg(key))
    write_rows(folder / "captions.csv", [{"image": NAMES[key], "caption": text} for key, text in CAPTIONS.items()])
    return folder


def write_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(rows), path)
    elif path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for cells in (rows[0], *(row.values() for row in rows)):
            book.active.append([str(cell) if isinstance(cell, list) else cell for cell in cells])
        book.save(path)
    elif path.suffix in (".csv", ".tsv"):
        with path.open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]), delimiter="," if path.suffix == ".csv" else "\t")
            writer.writeheader()
            writer.writerows(rows)
    else:
        path.write_text("\n".join(map(json.dumps, rows)) if path.suffix == ".jsonl" else json.dumps(rows))
    return path


def captions_by_picture(file, data, **columns):
    examples = select_examples(data, "all", None)[1]
    predictions = Predictions(file, read_options(columns=columns))
    return {examples[n].id: predictions.captions[key] for n, key in predictions.keys_by_example(examples).items()}


@pytest.mark.parametrize("suffix", [".json", ".jsonl", ".csv", ".tsv", ".xlsx", ".parquet"])
@pytest.mark.parametrize(
    "row_of",
    [
        lambda key, text: {"image_id": key, "caption": f"<think>\nA cow?\n</think>\n{text}"},
        lambda key, text: {"question_id": key, "prompt": "Say.", "text": text, "answer_id": "x", "model_id": "m"},
        lambda key, text: {"index": key, "answer": ["A cow."], "question": "Say.", "prediction": text},
        lambda key, text: {"id": 5, "File Name": f"val2014/COCO_val2014_{NAMES[key]}", "Output": [text]},
    ],
    ids=["coco", "llava", "vlmevalkit", "by name"],
)
def test_predictions_read_alike_in_every_format(row_of, suffix, photos, tmp_path):
    file = write_rows(tmp_path / f"said{suffix}", [row_of(*each) for each in CAPTIONS.items()])
    assert captions_by_picture(file, photos) == {NAMES[key]: text for key, text in CAPTIONS.items()}


@pytest.mark.parametrize("where", ["doc", "coco_CIDEr"])
def test_the_sample_logs_of_lmms_eval_are_read(where, photos, tmp_path):
    rows = [
        {"doc_id": n, where: {"id": 12, "file_name": NAMES[key]}, "target": "A cow.", "filtered_resps": [text]}
        for n, (key, text) in enumerate(CAPTIONS.items())
    ]
    (tmp_path / "older.json").write_text(json.dumps({"args": {}, "logs": rows}))
    for file in (write_rows(photos / "samples.jsonl", rows), tmp_path / "older.json"):
        assert captions_by_picture(file, photos)[NAMES[790]] == SAID  # the log beside the data is not taken for it


def test_two_columns_that_could_be_the_prediction_are_asked_about(photos, tmp_path):
    file = write_rows(tmp_path / "said.csv", [{"photo no": 790, "caption": "A cow.", "prediction": SAID}])
    with pytest.raises(InputError, match=r"said\.csv: no column names the picture.*--column prediction-id=NAME"):
        Predictions(file)
    with pytest.raises(InputError, match=r"'caption', 'prediction'.*--column prediction=NAME"):
        captions_by_picture(file, photos, **{"prediction-id": "photo no"})
    named = {"prediction-id": "photo no", "prediction": "prediction"}
    assert captions_by_picture(file, photos, **named) == {NAMES[790]: SAID}


@pytest.mark.parametrize(
    ("truth", "said"), [("caption", "blip_caption"), ("answer", "model_answer"), ("text", "result")]
)
def test_references_beside_an_unusual_column_are_not_taken_for_the_prediction(truth, said, photos, tmp_path):
    file = write_rows(tmp_path / "said.csv", [{"image_id": 790, truth: "A cow.", said: SAID}])
    with pytest.raises(InputError, match=f"'{truth}', '{said}'"):
        Predictions(file)
    file = write_rows(tmp_path / "said.csv", [{"image_id": 790, "gt_caption": "A cow.", said: SAID}])
    assert captions_by_picture(file, photos) == {NAMES[790]: SAID}


@pytest.mark.parametrize("suffix", [".json", ".csv"])
@pytest.mark.parametrize("cell", [[f"user\nSay.\nassistant\n{SAID}"], [{"generated_text": SAID}]])
def test_what_transformers_returns_is_read_from_a_cell(cell, suffix, tmp_path):
    file = write_rows(tmp_path / f"said{suffix}", [{"images": "a.jpg", "response": cell}])
    assert Predictions(file).captions == {"a.jpg": SAID}


def test_a_rows_id_is_not_taken_for_another_photos_number(photos, tmp_path):
    def data(*ids):
        rows = [
            {"file_name": name, "id": key, "caption": "A cow."} for name, key in zip(NAMES.values(), ids, strict=True)
        ]
        return write_rows(photos / "captions.csv", rows)

    file = write_rows(tmp_path / "said.json", [{"image_id": key, "caption": text} for key, text in CAPTIONS.items()])
    assert captions_by_picture(file, data(12, 5)) == {"12": SAID, "5": CAPTIONS[12]}
    with pytest.raises(InputError, match="id of one photo and COCO's number of another"):
        captions_by_picture(file, data(12, 790))


def test_empty_captions_are_counted(tmp_path):
    assert "1 empty caption," in predictions_of(tmp_path, caption=float("nan")).notices()[0]


def test_a_running_number_is_not_taken_for_a_pictures_id(photos, tmp_path):
    file = write_rows(tmp_path / "said.jsonl", [{"question_id": n, "text": SAID} for n in range(20)])
    with pytest.raises(InputError, match="may only count the rows"):
        captions_by_picture(file, photos)


@pytest.mark.parametrize("kind", [list, np.array])
def test_a_spreadsheet_can_hold_probabilities(kind, tmp_path):
    row = {"image_id": 1, "words": kind(["a", "goat"]), "probabilities": kind([1.0, 0.25])}
    explanation = Predictions(write_rows(tmp_path / "said.csv", [row])).explanation("1", "", 1)
    assert explanation.words == ("a", "goat") and explanation.probabilities.tolist() == [1, 0.25]


class Thoughtful:
    info = ModelInfo("thoughtful", pictures=1, fingerprint="1")

    def run(self, queries):
        words = ("<think>", "horse?", "</think>", "A", "**goat**")
        return [Explanation("thoughtful", words, [1, 0.1, 1, 0.8, 0.6]) for _ in queries]


def test_a_run_keeps_the_raw_text_and_says_once_what_was_taken_off(photos, tmp_path):
    raw = f"USER: Say.\nASSISTANT: {SAID}"
    file = write_rows(tmp_path / "said.json", [{"image_id": key, "caption": raw} for key in NAMES])
    run = captioning.analyze(photos, Thoughtful(), predictions=file, out=tmp_path / "a.run")
    table = run.to_pandas().set_index(["model", "id"])
    assert list(table.loc["said", NAMES[790]][["caption", "raw text", "verdict"]]) == [SAID, raw, "right"]
    assert [notice.partition("Taken off: ")[2] for notice in run.notices()] == [
        "the prompt and its chat roles. The raw text is kept.",
        "reasoning; Markdown. The raw text is kept.",
    ]
    stored = run.explanation(NAMES[790], "thoughtful")
    assert stored.words == ("A", "goat") and "horse?" in stored.raw
    assert stored.probabilities == pytest.approx([0.8, 0.6])


@pytest.mark.parametrize(("grid", "is_refused"), [((8, 4), True), ((4, 8), False), ((5, 5), False), ((5, 4), False)])
def test_a_transposed_grid_is_named(grid, is_refused, photos, tmp_path):
    rows = [{"image_id": 790, "caption": "goat", "spatial": np.ones((1, *grid)).tolist()}]
    file = write_rows(tmp_path / "said.json", rows)
    if is_refused:
        with pytest.raises(InputError, match=r"said\.json: its maps look transposed.*8 rows and 4 columns"):
            captioning.analyze(photos, predictions=file, out=tmp_path / "a.run")
    else:
        assert captioning.analyze(photos, predictions=file, out=tmp_path / "a.run").explanation(790).grid == grid


@pytest.mark.parametrize("convert", [lambda maps: maps.bfloat16(), lambda maps: list(maps.requires_grad_() * 1)])
def test_tensors_are_read_as_they_come_out_of_a_network(convert, photos):
    class OfTensors(Thoughtful):
        def run(self, queries):
            return [Explanation("", ("a", "goat"), spatial=convert(torch.eye(2)[:, None]))]

    assert captioning.load(OfTensors()).explain(photos / NAMES[12]).spatial.tolist() == [[[1, 0]], [[0, 1]]]


# Data sets that hold their own pictures


def summary_of(path):
    return {
        each.id: ([file.read_bytes() for file in each.pictures], each.captions, each.split)
        for each in open_dataset(path).examples
    }


def test_the_hubs_shards_are_read_together_and_keep_their_pictures_names(tmp_path):
    for number, (key, text) in enumerate(CAPTIONS.items()):
        row = {"question_id": "q", "image": {"bytes": jpeg(key), "path": NAMES[key]}, "answer": [text], "width": 32}
        write_rows(tmp_path / "hub" / "default" / "train" / f"000{number}.parquet", [row | {"question": "Say."}])
    assert summary_of(tmp_path / "hub") == {
        NAMES[key]: ([jpeg(key)], (text,), "train") for key, text in CAPTIONS.items()
    }
    file = write_rows(tmp_path / "said.json", [{"image_id": 790, "caption": SAID}])
    assert captions_by_picture(file, tmp_path / "hub") == {NAMES[790]: SAID}

    write_rows(tmp_path / "hub" / "other" / "train" / "0000.parquet", [row])
    with pytest.raises(InputError, match="several files could hold the captions"):
        open_dataset(tmp_path / "hub")


def test_a_list_of_one_picture_is_that_picture(tmp_path):
    file = write_rows(tmp_path / "a.parquet", [{"images": [{"bytes": jpeg(1), "path": None}], "caption": SAID}])
    assert list(summary_of(file).values()) == [([jpeg(1)], (SAID,), "")]


def test_vlmevalkits_table_holds_its_pictures_as_text(tmp_path):
    buffer = io.BytesIO()
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (256, 256, 3), np.uint8)).save(buffer, "PNG")
    rows = [{"index": 7, "image": base64.b64encode(buffer.getvalue()).decode(), "answer": [SAID, "A goat."]}]
    assert summary_of(write_rows(tmp_path / "a.tsv", rows)) == {"7": ([buffer.getvalue()], (SAID, "A goat."), "")}


def write_shard(path, members):
    with tarfile.open(path, "w") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


def test_webdataset_shards_are_read_and_nothing_lands_outside_the_cache(tmp_path):
    shards = {
        "a/00.tar": {"../../x.jpg": jpeg(1), "../../x.txt": b"A goat."},
        "a/01.tar": {"y.json": b'{"caption": "A kite."}', "y.jpg": jpeg(2)},
    }
    (tmp_path / "a").mkdir()
    for shard, members in shards.items():
        write_shard(tmp_path / shard, members)
    assert list(summary_of(tmp_path).values()) == [([jpeg(1)], ("A goat.",), ""), ([jpeg(2)], ("A kite.",), "")]
    assert all(".." not in each.pictures[0].parts for each in open_dataset(tmp_path).examples)
    (tmp_path / "a/01.tar").write_bytes((tmp_path / "a/01.tar").read_bytes()[:1700])
    with pytest.raises(InputError, match=r"01\.tar: not a WebDataset shard"):
        open_dataset(tmp_path)


@pytest.mark.parametrize("suffix", [".json", ".csv", ".parquet"])
@pytest.mark.parametrize(
    ("after", "before", "text"),
    [
        ("img1", "img0", "sents"),
        ("target_img", "source_img", "instruction"),
        ("edited_image", "original_image", "edit_prompt"),
        ("output", "input", "prompt"),
        ("edited", "image", "instruction"),
    ],
)
def test_a_set_for_image_editing_is_read_as_pairs(after, before, text, suffix, photos):
    pictures = [{"bytes": jpeg(key), "path": name} if suffix == ".parquet" else name for key, name in NAMES.items()]
    row = {after: pictures[1], before: pictures[0], "mask_img": pictures[0], text: "Take the goat away."}
    (read,) = summary_of(write_rows(photos / f"edits{suffix}", [row])).values()
    assert read == ([jpeg(790), jpeg(12)], ("Take the goat away.",), "")


def test_the_captions_of_an_edits_two_pictures_are_not_taken_for_the_edit(photos):
    row = {"source_image": NAMES[790], "edited_image": NAMES[12], "edit_prompt": "Take the goat away."}
    file = write_rows(photos / "edits.json", [row | {"source_caption": "a goat", "target_caption": "hay"}])
    assert open_dataset(file).examples[0].captions == ("Take the goat away.",)


def test_a_webdataset_sample_with_two_pictures_is_a_pair(tmp_path):
    (tmp_path / "a").mkdir()
    write_shard(tmp_path / "a/0.tar", {"7.output.jpg": jpeg(2), "7.input.jpg": jpeg(1), "7.txt": b"It is gone."})
    assert list(summary_of(tmp_path / "a/0.tar").values()) == [([jpeg(1), jpeg(2)], ("It is gone.",), "")]


@pytest.mark.parametrize("text", [{"txt": SAID}, {"texts": [{"user": "Say.", "assistant": SAID}]}])
def test_the_hubs_copy_of_a_webdataset_and_its_chats_are_read(text, tmp_path):
    file = write_rows(tmp_path / "a.parquet", [{"jpg": {"bytes": jpeg(1), "path": None}, "__key__": "k", **text}])
    assert summary_of(file) == {"k": ([jpeg(1)], (SAID,), "")}


def test_two_pictures_in_no_clear_order_are_asked_about(photos):
    file = write_rows(photos / "edits.json", [{"left": NAMES[790], "right": NAMES[12], "instruction": "Do it."}])
    with pytest.raises(InputError, match="which of 'left', 'right' is the earlier picture"):
        open_dataset(file)
