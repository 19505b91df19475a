"""Models from transformers, checked against what the library's own, unchanged forward pass gives."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers as tf
from PIL import Image

import captioning
from captioning import InputError, Query
from captioning.core.events import Progress, Stopped
from captioning.core.pictures import Picture
from captioning.models.hf.generation import Detokenizer
from captioning.models.hf.prompts import model_inputs, show_whole_picture_once
from captioning.models.hf.token_grid import TokenGrid, boxes_in_square_tiles
from tests import tiny_vlms
from tests.tiny_vlms import GREY, MAPPED

CAPTION = "A dog and a cat on the grass"  # each word is one token
CORNERS = [(0, 0), (0, 1), (1, 0), (1, 1)]  # down, across


def noise(seed, size=(168, 112)):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (size[1], size[0], 3), np.uint8))


def with_a_patch(size, corner, side=8):
    picture = Image.new("RGB", size, GREY)
    left, top = corner[1] * (size[0] - side), corner[0] * (size[1] - side)
    picture.paste((255, 0, 0), (left, top, left + side, top + side))
    return picture


@pytest.fixture(scope="module", params=MAPPED, ids=lambda family: family.__name__)
def family(request):
    return request.param


@pytest.fixture(scope="module")
def folder(family, tmp_path_factory):
    return tiny_vlms.save(family, tmp_path_factory.mktemp(family.__name__))


@pytest.fixture(scope="module")
def llava(tmp_path_factory):
    return tiny_vlms.save(tiny_vlms.llava, tmp_path_factory.mktemp("llava"))


@pytest.fixture(autouse=True)
def full_precision(monkeypatch):
    monkeypatch.setattr("captioning.models.hf.decoder.has_fast_bfloat16", lambda device: False)


class Untouched:
    """The model as transformers runs it, on a prompt and a caption."""

    def __init__(self, folder, pictures, caption=CAPTION):
        self.network = tf.AutoModelForImageTextToText.from_pretrained(folder, attn_implementation="eager").eval()
        self.processor = tf.AutoProcessor.from_pretrained(folder)
        show_whole_picture_once(self.processor.image_processor)
        self.prompt = model_inputs(self.processor, pictures, None)
        self.length = self.prompt["input_ids"].shape[1]
        self.of_pictures = self.prompt["input_ids"][0] == self.network.config.image_token_id
        is_paligemma = self.network.config.model_type == "paligemma"
        self.tokens = self.processor.tokenizer.encode(" " * (not is_paligemma) + caption, add_special_tokens=False)

    def forward(self, hidden=None):
        inputs = dict(self.prompt)
        for name, values in {
            "input_ids": self.tokens,
            "attention_mask": 1,
            "token_type_ids": 1,
            "mm_token_type_ids": 0,
        }.items():
            if name in inputs:
                inputs[name] = torch.cat([inputs[name], torch.tensor(values).expand(1, len(self.tokens))], 1)
        if hidden is not None:
            inputs["attention_mask"][0, self.of_pictures.nonzero()[hidden, 0]] = 0
        output = self.network(**inputs, output_attentions=True)
        steps = output.logits[0, self.length - 1 : -1].log_softmax(-1)
        return steps[range(len(self.tokens)), self.tokens], output.attentions

    def on_pictures(self, attention, word):
        """[heads, the pictures' tokens], of the position that predicts the word."""
        return attention[0, :, self.length - 1 + word, : self.length][:, self.of_pictures]


def as_shares(values):
    return (values / values.sum()).detach().numpy()


@pytest.mark.parametrize("pictures", [[noise(0)], [noise(1), noise(2, (112, 140))]], ids=["photo", "pair"])
def test_probabilities_are_those_of_the_models_own_forward_pass(folder, pictures):
    expected, _ = Untouched(folder, pictures).forward()
    explanation = captioning.load(folder).explain(*pictures, caption=CAPTION)
    assert explanation.caption == CAPTION
    assert np.log(explanation.probabilities) == pytest.approx(expected.detach().numpy(), abs=1e-3)
    assert (explanation.changed is not None) == (len(pictures) == 2)


def test_it_writes_what_generate_writes(folder):
    untouched = Untouched(folder, [noise(3)])
    written = untouched.network.generate(**untouched.prompt, max_new_tokens=64, do_sample=False)
    expected = untouched.processor.decode(written[0, untouched.length :].tolist()).replace("<eos>", "")
    assert captioning.load(folder).explain(noise(3)).words == tuple(expected.split())


@pytest.mark.parametrize("family", [tiny_vlms.llava, tiny_vlms.paligemma, tiny_vlms.qwen2_vl], scope="module")
def test_attention_and_its_gradient_are_those_of_a_backward_pass_for_each_word(folder):
    untouched = Untouched(folder, [noise(4)])
    own, attention = untouched.forward()
    maps = captioning.load(folder).explain(noise(4), caption=CAPTION, maps=["gradient-attention", "attention:1-2"]).maps

    # PaliGemma's prompt attends to its own last token. Our gradient of the first word leaves out that way round.
    for word in (1, 3, 7) if "paligemma" in folder.name else (0, 3, 7):
        gradients = torch.autograd.grad(own[word], attention, retain_graph=True)
        products = [untouched.on_pictures(a * g, word).clamp(min=0) for a, g in zip(attention, gradients, strict=True)]
        plain = [untouched.on_pictures(layer, word) for layer in attention[1:]]
        for name, layers in {"gradient-attention": products, "attention:1-2": plain}.items():
            assert maps[name].values[word].ravel() == pytest.approx(as_shares(sum(layers).sum(0)), abs=1e-4)
            assert maps[name].method.startswith("Derived from the model")


def test_readback_weights_that_map_by_the_attention_of_the_next_position(llava):
    untouched = Untouched(llava, [noise(4)])
    of_all_layers = sum(untouched.forward()[1])
    of_positions = torch.stack([untouched.on_pictures(of_all_layers, word).sum(0) for word in range(9)])
    maps = captioning.load(llava).explain(noise(4), caption=CAPTION, maps=["readback", "gradient-attention"]).maps
    for word in (0, 7):
        plain = torch.tensor(maps["gradient-attention"].values[word].ravel())
        expected = as_shares(plain * of_positions[word + 1] / of_positions.mean(0))
        assert maps["readback"].values[word].ravel() == pytest.approx(expected, abs=1e-4)


def test_hiding_and_occlusion_are_the_models_own_attention_mask(llava):
    untouched = Untouched(llava, [noise(5)])
    with torch.no_grad():
        whole = untouched.forward()[0]
        without_each = torch.stack([untouched.forward(hidden=[token])[0] for token in range(16)])
    model = captioning.load(llava)

    hidden = np.arange(16).reshape(4, 4) == 6
    assert np.log(model.explain(noise(5), caption=CAPTION, hidden=hidden).probabilities) == pytest.approx(
        without_each[6].numpy(), abs=1e-3
    )
    occlusion = model.explain(noise(5), caption=CAPTION, maps=["occlusion"]).spatial
    assert occlusion[1].ravel() == pytest.approx(as_shares((whole - without_each)[:, 1].clamp(min=0)), abs=2e-3)


@pytest.mark.parametrize("size", [(224, 112), (112, 224)], ids=["wide", "tall"])
def test_a_patch_in_a_corner_lands_in_that_corners_cell(family, size, tmp_path):
    model = captioning.load(tiny_vlms.save(family, tmp_path, blind_to_grey=True))
    for down, across in CORNERS:
        spatial = model.explain(with_a_patch(size, (down, across)), caption=CAPTION).spatial
        cells = spatial[spatial.max((1, 2)).argmax()]
        assert cells[-down, -across] > 0.9

    before, after = Image.new("RGB", size, GREY), with_a_patch(size[::-1], (1, 0))
    changed = model.explain(before, after, caption=CAPTION).changed
    assert changed[1, -1, 0] == pytest.approx(1) and changed[0].max() < 0.05


@pytest.mark.parametrize("corner", CORNERS)
def test_tiles_and_the_overview_beside_them_find_their_places(corner):
    processor = tf.Idefics3ImageProcessor(size={"longest_edge": 192}, max_image_size={"longest_edge": 64})
    tiles = processor(images=with_a_patch((300, 170), corner), return_tensors="pt")["pixel_values"][0]
    redness = torch.nn.functional.avg_pool2d(tiles[:, 0] - tiles[:, 1], 16).clamp(min=0).reshape(1, -1).numpy()
    layout = TokenGrid(boxes_in_square_tiles(processor, [(300, 170)], redness.size))
    cells = layout.on_cells(redness)[0, 0]
    assert len(tiles) == 7 and cells.shape == (8, 12)
    assert cells[-corner[0], -corner[1]] == cells.max() > 0.5 * cells.sum()


def test_tokens_are_joined_into_words():
    tokenizer = tiny_vlms.tokenizer()
    detokenizer = Detokenizer(tokenizer, [2])
    tokens = detokenizer.tokens_of("A  zebra, 12 <image> né.", last_of_prompt=None)
    words = detokenizer.words_of(tokens)
    assert [word.text for word in words] == ["A", "zebra,", "12", "<image>", "né."]
    spelt = [detokenizer.text_of([tokens[position] for position in word.positions]).strip() for word in words]
    assert spelt == ["A", "zebra", "12", "<image>", "né"]
    assert tokenizer.convert_tokens_to_ids("<image>") not in tokens


def test_a_words_probability_is_the_product_of_its_tokens_and_a_rival_can_be_followed(llava):
    model = captioning.load(llava)
    own, _ = Untouched(llava, [noise(6)], "A zebra").forward()
    explanation = model.explain(noise(6), caption="A zebra")
    assert len(own) > 3 and np.log(explanation.probabilities[1]) == pytest.approx(own[1:].sum().item(), abs=1e-3)

    rival = next(rival for rival in explanation.rivals[1] if rival.word.isascii() and rival.word.isalpha())
    assert model.explain(noise(6), caption=f"A {rival.word}").probabilities[1] == pytest.approx(rival.probability, 1e-3)
    assert model.explain(noise(6), prefix=f"A {rival.word}").caption.startswith(f"A {rival.word}")


def test_a_picture_is_encoded_once_whatever_is_asked_about_it(llava):
    model = captioning.load(llava)
    passes = []
    model.model.network.model.vision_tower.register_forward_hook(lambda *_: passes.append(1))
    model.explain(noise(7), maps=model.info.maps)
    model.explain(noise(7), caption=CAPTION, hidden=np.eye(4))
    assert len(passes) == 1


def test_words_are_shown_as_they_come_and_the_work_can_be_stopped(llava):
    class StopsAtThreeWords(Progress):
        def __setattr__(self, name, value):
            super().__setattr__(name, value)
            if name == "words" and len(value or ()) == 3:
                self.wants_to_stop = True

    model, progress = captioning.load(llava), StopsAtThreeWords()
    with pytest.raises(Stopped):
        model.run([Query((Picture.of(noise(8)),), progress=progress)])
    whole = model.explain(noise(8)).words
    assert len(whole) > 3 and progress.words[:2] == whole[:2]


def test_an_architecture_without_a_map_gives_words_and_says_why(tmp_path):
    folder = tiny_vlms.save(tiny_vlms.blip, tmp_path)
    model = captioning.load(folder)
    explanation = model.explain(noise(9), caption=CAPTION)

    network, processor = (
        tf.BlipForConditionalGeneration.from_pretrained(folder),
        tf.AutoProcessor.from_pretrained(folder),
    )
    tokens = processor.tokenizer.encode(CAPTION, add_special_tokens=False)
    logits = network(**processor(images=noise(9), return_tensors="pt"), input_ids=torch.tensor([[1, *tokens]])).logits
    assert explanation.probabilities == pytest.approx(
        logits[0].softmax(-1)[range(8), tokens].detach().numpy(), rel=1e-3
    )
    assert explanation.grid is None and "no map, because" in explanation.notices[0] and "blip" in explanation.notices[0]
    assert model.explain(noise(9)).words
    with pytest.raises(InputError, match="reads single photos"):
        model.explain(noise(9), noise(10))


def test_the_prompt_changes_the_answer_and_the_fingerprint(llava):
    plain, asked = captioning.load(llava), captioning.load(f"hf:{llava}", prompt="A red ball.")
    assert plain.info.fingerprint != asked.info.fingerprint
    first, second = (model.explain(noise(0), caption=CAPTION).probabilities for model in (plain, asked))
    assert first != pytest.approx(second)
    with pytest.raises(InputError, match="only for a transformers model"):
        captioning.load("wwt", prompt="A red ball.")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("saliency", "Choose from"),
        ("attention:3", "from 0 to 2"),
        ("attention:2-1", "0 to 2"),
        ("occlusion:1", "no choice"),
    ],
)
def test_a_wrong_map_is_refused(llava, name, message):
    with pytest.raises(InputError, match=message):
        captioning.load(llava, map=name)
    with pytest.raises(InputError, match=message):
        captioning.load(llava).explain(noise(0), maps=[name])


def test_a_models_own_code_is_never_run(tmp_path):
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}))
    with pytest.raises(InputError, match="code from its own repository"):
        captioning.load(tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("lost", ["model.safetensors", "processor_config.json", "tokenizer.json"])
def test_an_incomplete_folder_gets_a_message(llava, tmp_path, lost):
    copy = shutil.copytree(llava, tmp_path / "mine")
    (copy / lost).unlink()
    with pytest.raises(InputError, match="mine"):
        captioning.load(copy)


def test_a_model_of_text_alone_is_refused(tmp_path):
    tf.LlamaConfig().save_pretrained(tmp_path)
    with pytest.raises(InputError, match="does not turn pictures and text into text"):
        captioning.load(tmp_path)


def test_an_adapter_is_not_silently_left_out(llava, tmp_path):
    folder = shutil.copytree(llava, tmp_path / "tuned")
    (folder / "adapter_config.json").write_text('{"peft_type": "LORA"}')
    with pytest.raises(InputError, match=r"tuned: it holds an adapter.*merge_and_unload"):
        captioning.load(folder)


def test_capped_logits_are_capped_as_the_library_does(tmp_path):
    folder = tiny_vlms.save(tiny_vlms.paligemma, tmp_path)
    config = json.loads((folder / "config.json").read_text())
    config["text_config"]["final_logit_softcapping"] = 0.1
    (folder / "config.json").write_text(json.dumps(config))
    expected, _ = Untouched(folder, [noise(0)]).forward()
    explanation = captioning.load(folder).explain(noise(0), caption=CAPTION)
    assert np.log(explanation.probabilities) == pytest.approx(expected.detach().numpy(), abs=1e-3)
