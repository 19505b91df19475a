"""Models from transformers, checked against what the library's own, unchanged forward pass gives."""

import hashlib
import json
import shutil
from dataclasses import replace

import numpy as np
import peft
import pytest
import torch
import transformers as tf
from PIL import Image
from safetensors.torch import load_file, save_file

import captioning
from captioning import InputError, Query
from captioning.core.events import InputNotice, Progress, Stopped
from captioning.core.pictures import Picture
from captioning.models.hf.activations import blurred, focused_attention, rank_smoothed
from captioning.models.hf.decoder import FAMILIES
from captioning.models.hf.generation import Detokenizer
from captioning.models.hf.loading import give_logits_in_float32, model_files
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
    monkeypatch.setattr("captioning.models.hf.model.USUAL_TOKEN_LIMIT", 64)  # a random model never ends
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
        self.is_paligemma = self.network.config.model_type == "paligemma"
        self.tokens = self.processor.tokenizer.encode(" " * (not self.is_paligemma) + caption, add_special_tokens=False)

    def forward(self, hidden=None):
        inputs = dict(self.prompt)
        for name, values in {
            "input_ids": self.tokens,
            "attention_mask": 1,
            "token_type_ids": int(self.is_paligemma),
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
    assert (explanation.changed is not None) == (len(pictures) == 2) and explanation.grid


def test_it_writes_what_generate_writes(folder):
    untouched = Untouched(folder, [noise(3)])
    written = untouched.network.generate(**untouched.prompt, max_new_tokens=64, do_sample=False)
    expected = untouched.processor.decode(written[0, untouched.length :].tolist()).replace("<eos>", "")
    explanation = captioning.load(folder, max_tokens=64).explain(noise(3))
    assert (explanation.raw or explanation.caption).split() == expected.split()


@pytest.mark.parametrize("family", [tiny_vlms.llava, tiny_vlms.paligemma, tiny_vlms.qwen2_vl, tiny_vlms.gemma3])
def test_attention_and_its_gradient_are_those_of_a_backward_pass_for_each_word(family, tmp_path):
    folder = tiny_vlms.save(family, tmp_path)
    untouched = Untouched(folder, [noise(4)])
    own, attention = untouched.forward()
    maps = captioning.load(folder).explain(noise(4), caption=CAPTION, maps=["gradient-attention", "attention:1-2"]).maps

    # PaliGemma's prompt attends to its own last token. Our gradient of the first word leaves out that way round.
    for word in (1, 3, 7) if untouched.is_paligemma else (0, 3, 7):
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


def test_token_activations_are_the_language_head_on_the_pictures_last_states(llava):
    untouched = Untouched(llava, [noise(4)])
    states = []
    untouched.network.model.language_model.register_forward_hook(
        lambda _, __, out: states.append(out.last_hidden_state)
    )
    attention = untouched.forward()[1]
    logits = untouched.network.lm_head(states[0][0]).detach()[:, untouched.tokens].numpy()
    of_picture = logits[: untouched.length][untouched.of_pictures.numpy()]
    maps = (
        captioning.load(llava)
        .explain(noise(4), caption=CAPTION, maps=["token-activation", "activation-attention"])
        .maps
    )

    with_interference = 0
    for word in range(8):
        relevance = logits[untouched.length :][:word, word].clip(min=0)
        earlier, own = of_picture.clip(min=0)[:, :word] @ relevance, of_picture[:, word].clip(min=0)
        rest = (own - earlier * np.linalg.lstsq(earlier[:, None], own)[0]).clip(min=0)
        if rest.any():
            with_interference += bool(earlier @ own)
            assert maps["token-activation"].values[word].ravel() == pytest.approx(rest / rest.sum(), abs=1e-3)
    assert with_interference

    lead = of_picture[:, 1] - of_picture.mean(1)
    steps = torch.stack([torch.stack([untouched.on_pictures(layer, word) for layer in attention]) for word in range(9)])
    by_layer = steps.detach().numpy().transpose(1, 2, 0, 3)  # [layers, heads, positions, tokens]
    looks = sum(focused_attention(layer, np.arange(16).reshape(1, 4, 4))[1] for layer in by_layer)
    both = blurred((lead - lead.mean()).clip(min=0).reshape(4, 4)) * blurred(looks.reshape(4, 4))
    assert maps["activation-attention"].values[1] == pytest.approx(both / both.sum(), abs=1e-3)


def test_a_head_that_looks_at_a_region_outweighs_a_stronger_one_that_looks_at_scattered_cells():
    attention = np.zeros((2, 3, 6, 6), np.float32)  # heads, positions, rows, columns
    attention[0, 2, 3:5, 1:3] = 0.02
    attention[1, 2, ::3, ::2] = 0.15
    shuffled = np.random.default_rng(0).permutation(36)  # tokens need not lie in the order of the cells
    of_tokens = attention.reshape(2, 3, 36)[..., np.argsort(shuffled)]
    first, second = focused_attention(of_tokens, shuffled.reshape(1, 6, 6))[:, shuffled].reshape(2, 6, 6)
    assert second[3:5, 1:3].sum() == pytest.approx(second.sum()) and second.sum() > 0
    assert not first.any()


def test_smoothing_by_rank_takes_out_a_lone_peak_and_keeps_a_region():
    cells = np.ones((16, 16), np.float32)
    cells[2, 2], cells[8:13, 8:13] = 5, 3
    smoothed = rank_smoothed(cells)
    assert smoothed[2, 2] < 1.1 and smoothed[10, 10] == pytest.approx(3)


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
    model = captioning.load(tiny_vlms.save(family, tmp_path, blind_to_grey=True), map="gradient-attention")
    for down, across in CORNERS:
        spatial = model.explain(with_a_patch(size, (down, across)), caption=CAPTION).spatial
        cells = spatial[spatial.max((1, 2)).argmax()]
        assert cells[-down, -across] > 0.9

    if family is tiny_vlms.smolvlm_2:  # it takes a picture of zeros for padding
        changed = model.explain(with_a_patch(size, (0, 1)), with_a_patch(size[::-1], (1, 0)), caption=CAPTION).changed
        assert changed[0, 0, -1] + changed[1, -1, 0] > 0.9 * changed.sum()
        return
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
    assert sorted(layout.tokens_at().ravel()) == list(range(96))  # those of the tiles, and none of the overview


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
    assert (
        explanation.grid is None
        and "no fast map, because" in explanation.notices[0]
        and "blip" in explanation.notices[0]
    )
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


@pytest.fixture(scope="module")
def adapted(llava, tmp_path_factory):
    """A LoRA adapter by itself, the same beside the base weights, and both merged by PEFT."""
    alone, beside, merged = (tmp_path_factory.mktemp(name) for name in ("alone", "beside", "merged"))
    torch.manual_seed(0)
    lora = peft.LoraConfig(target_modules=["q_proj", "v_proj"], init_lora_weights=False)
    network = peft.get_peft_model(tf.AutoModelForImageTextToText.from_pretrained(llava), lora)
    for folder in (beside, merged):
        shutil.copytree(llava, folder, dirs_exist_ok=True)
    for folder in (alone, beside):
        network.save_pretrained(folder)
    network.merge_and_unload().save_pretrained(merged)
    return alone, beside, merged


def test_an_adapter_answers_and_not_its_base(llava, adapted):
    base, alone, beside, merged = (
        captioning.load(folder).explain(noise(0), caption=CAPTION) for folder in (llava, *adapted)
    )
    assert np.abs(np.log(base.probabilities / merged.probabilities)).max() > 0.1
    for explanation in (alone, beside):
        assert explanation.probabilities == pytest.approx(merged.probabilities, rel=1e-3) and explanation.grid


def test_an_adapter_for_other_layers_is_refused(adapted, tmp_path):
    folder = shutil.copytree(adapted[0], tmp_path / "tuned")
    weights = load_file(folder / "adapter_model.safetensors")
    save_file(
        {name.replace("layers", "blocks"): each for name, each in weights.items()}, folder / "adapter_model.safetensors"
    )
    with pytest.raises(InputError, match="tuned"):
        captioning.load(folder)


def test_weights_as_bin_get_the_way_to_convert_them(llava, tmp_path):
    folder = shutil.copytree(llava, tmp_path / "old")
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(InputError, match=r"old: it has no weights as .safetensors.*save_pretrained"):
        captioning.load(folder)


@pytest.mark.parametrize(
    ("family", "prompt", "lead"),
    [
        (tiny_vlms.git, None, [1]),
        (tiny_vlms.git, "A red", [1]),
        (tiny_vlms.vit_gpt2, None, [2]),
        (tiny_vlms.florence_2, None, [2, 1]),
    ],
    ids=["git", "git with a prompt", "vit-gpt2", "florence-2"],
)
def test_a_plain_captioner_has_the_librarys_probabilities_and_a_map_by_covering(family, prompt, lead, tmp_path):
    folder = tiny_vlms.save(family, tmp_path)
    network, words = (
        tf.AutoModelForImageTextToText.from_pretrained(folder).eval(),
        tf.AutoTokenizer.from_pretrained(folder),
    )
    picture = noise(0, (64, 64))
    inputs = dict(tf.AutoImageProcessor.from_pretrained(folder)(picture, return_tensors="pt"))
    if family is tiny_vlms.florence_2:
        inputs = dict(tf.AutoProcessor.from_pretrained(folder)(images=picture, text="<CAPTION>", return_tensors="pt"))
    tokens = words.encode(" " * bool(prompt) + CAPTION, add_special_tokens=False)
    read = torch.tensor([[*lead, *words.encode(prompt or "", add_special_tokens=False), *tokens[:-1]]])
    inputs["decoder_input_ids" if network.config.is_encoder_decoder else "input_ids"] = read
    with torch.no_grad():
        expected = network(**inputs).logits[0, -len(tokens) :].softmax(-1)[range(len(tokens)), tokens]

    model = captioning.load(folder, prompt=prompt, max_tokens=5)
    assert model.explain(picture, caption=CAPTION).probabilities == pytest.approx(expected.numpy(), rel=1e-3)
    assert not any(word.startswith("<bos>") for word in model.explain(picture).words)
    assert model.explain(picture, caption="A dog", maps=["pixel-occlusion"]).spatial.shape == (2, 8, 8)


def test_a_model_that_needs_its_tiles_keeps_them(tmp_path):
    folder = tiny_vlms.save(tiny_vlms.llava_next, tmp_path)
    untouched = Untouched(folder, [noise(0)])
    assert untouched.prompt["pixel_values"].shape[1] == 3
    explanation = captioning.load(folder).explain(noise(0), caption=CAPTION)
    assert np.log(explanation.probabilities) == pytest.approx(untouched.forward()[0].detach().numpy(), abs=1e-3)


def test_a_decoder_that_disagrees_with_the_library_gives_way_to_it(tmp_path, monkeypatch):
    folder = tiny_vlms.save(tiny_vlms.gemma3, tmp_path)
    monkeypatch.setitem(FAMILIES, "gemma3", replace(FAMILIES["gemma3"], looks_ahead="in the prompt"))
    with pytest.warns(InputNotice, match="does not give the library's probabilities"):
        explanation = captioning.load(folder).explain(noise(0), caption=CAPTION)
    assert np.log(explanation.probabilities) == pytest.approx(
        Untouched(folder, [noise(0)]).forward()[0].detach().numpy(), abs=1e-3
    )
    assert explanation.grid is None and "library's own is used" in explanation.notices[0]


@pytest.mark.parametrize(
    ("template", "asked"),
    [
        (tiny_vlms.template("<image>"), "A red ball. Assistant:"),
        ("[INST] {{ messages[0].content }} [/INST]", "\nA red ball. [/INST]"),
        (None, "\nA red ball. ASSISTANT:"),
        (tiny_vlms.template("<image>") + "<think>\n", "Assistant:<think>\n</think>\n\n"),
        (tiny_vlms.template("<image>") + "{{ ' Think.' if enable_thinking is not false }}", "A red ball. Assistant:"),
    ],
)
def test_the_question_is_asked_whatever_template_the_tokenizer_has(template, asked):
    _, processor = tiny_vlms.llava(layers=1)
    processor.chat_template, processor.tokenizer.chat_template = None, template
    text = processor.decode(model_inputs(processor, [noise(0)], "A red ball.")["input_ids"][0])
    assert text.endswith(asked) and text.count("<image>") == 16


def test_the_token_limit_can_be_set(llava):
    short, usual = captioning.load(llava, max_tokens=3), captioning.load(llava)
    explanation = short.explain(noise(8))
    assert explanation.cut_off and len(explanation.words) <= 3 and "after 3 tokens" in explanation.notices[0]
    assert usual.info.settings["max-tokens"] == "64" and usual.info.fingerprint != short.info.fingerprint


def test_a_run_from_before_the_limit_could_be_set_still_knows_its_model(llava):
    then = hashlib.sha256(repr((model_files(str(llava)).version, {"map": "attention"})).encode()).hexdigest()
    assert captioning.load(llava, map="attention", max_tokens=64).info.fingerprint == then


def test_logits_of_a_model_in_bfloat16_are_not_rounded_to_it(llava):
    network = tf.AutoModelForImageTextToText.from_pretrained(llava, dtype=torch.bfloat16)
    states = torch.linspace(-30, 30, 32).bfloat16()
    exact = (network.lm_head.weight.double() @ states.double()).tolist()
    assert network.lm_head(states).tolist() != pytest.approx(exact, abs=1e-3)
    give_logits_in_float32(network)
    assert network.lm_head(states).tolist() == pytest.approx(exact, abs=1e-3)


def test_a_model_too_large_for_the_gpu_gets_a_sentence(llava, monkeypatch):
    def too_large(*_):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")

    monkeypatch.setattr(tf.LlavaForConditionalGeneration, "to", too_large)
    with pytest.raises(InputError, match=r"too little free memory.*--device cpu"):
        captioning.load(llava)
