"""Tiny random vision-language models, built from each family's own configuration and saved as a user's would be."""

import torch
import transformers as tf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

GREY = (128, 128, 128)
_NORMALIZED = {"image_mean": [128 / 255] * 3, "image_std": [0.5] * 3}  # so that grey is 0
_SPECIAL = [
    "<pad>",
    "<bos>",
    "<eos>",
    "<image>",
    "<|image_pad|>",
    "<|video_pad|>",
    "<|vision_start|>",
    "<|vision_end|>",
]
_TEXT = "Write a short caption for this photo. A dog and a cat, on the grass. A red ball. Assistant:"
_VISION = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
_MIXING = ("out_proj", "attn.proj", "projection_layer", "position_embedding", "pos_embed", "cls_token")
_TILE = {"image_size": 64, "patch_size": 16}


def tokenizer(special=(), **named):
    words = Tokenizer(models.BPE())
    words.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    words.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        special_tokens=[*_SPECIAL, *special], initial_alphabet=pre_tokenizers.ByteLevel.alphabet()
    )
    words.train_from_iterator([_TEXT], trainer)
    return tf.PreTrainedTokenizerFast(
        tokenizer_object=words, pad_token="<pad>", bos_token="<bos>", eos_token="<eos>", **named
    )


def template(picture):
    return (
        "{% for part in messages[0].content %}{% if part.type == 'image' %}" + picture + "{% else %}{{ part.text }}"
        "{% endif %}{% endfor %} Assistant:"
    )


def language(words, layers, **more):
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 4, "num_key_value_heads": 2}
    tokens = {"vocab_size": len(words), "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
    return {**sizes, **tokens, "num_hidden_layers": layers, "initializer_range": 0.2, **more}


def llava(layers, do_pad=False):
    words = tokenizer()
    images = tf.LlavaImageProcessor(
        size={"shortest_edge": 64}, crop_size={"height": 64, "width": 64}, do_pad=do_pad, **_NORMALIZED
    )
    processor = tf.LlavaProcessor(
        images,
        words,
        patch_size=16,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template=template("<image>"),
    )
    config = tf.LlavaConfig(
        vision_config=tf.CLIPVisionConfig(**_VISION, **_TILE),
        text_config=tf.LlamaConfig(**language(words, layers)),
        image_token_id=words.convert_tokens_to_ids("<image>"),
        vision_feature_layer=-1,
    )
    return config, processor


def padding_llava(layers):
    return llava(layers, do_pad=True)


def paligemma(layers):
    images = tf.SiglipImageProcessor(size={"height": 64, "width": 64}, **_NORMALIZED)
    images.image_seq_length = 16
    processor = tf.PaliGemmaProcessor(images, tokenizer())
    config = tf.PaliGemmaConfig(
        vision_config=tf.SiglipVisionConfig(**_VISION, **_TILE, vision_use_head=False),
        text_config=tf.GemmaConfig(**language(processor.tokenizer, layers, head_dim=8)),
        image_token_id=processor.image_token_id,
        projection_dim=32,
        hidden_size=32,
    )
    return config, processor


def _qwen(layers, config_class, processor_class, vision):
    words = tokenizer()
    images = tf.Qwen2VLImageProcessor(size={"shortest_edge": 28 * 28, "longest_edge": 28 * 28 * 40}, **_NORMALIZED)
    picture = "<|vision_start|><|image_pad|><|vision_end|>"
    processor = processor_class(images, words, tf.Qwen2VLVideoProcessor(), chat_template=template(picture))
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 1, 1]}
    tokens = {"image_token_id": 4, "video_token_id": 5, "vision_start_token_id": 6, "vision_end_token_id": 7}
    text = language(words, layers, rope_parameters=rope)
    return config_class(text_config=text, vision_config={"depth": 1, "num_heads": 2, **vision}, **tokens), processor


def qwen2_vl(layers):
    return _qwen(layers, tf.Qwen2VLConfig, tf.Qwen2VLProcessor, {"embed_dim": 16, "hidden_size": 32})


def qwen2_5_vl(layers):
    vision = {"hidden_size": 16, "intermediate_size": 16, "out_hidden_size": 32, "fullatt_block_indexes": [0]}
    return _qwen(layers, tf.Qwen2_5_VLConfig, tf.Qwen2_5_VLProcessor, vision)


def qwen3_vl(layers):
    """With features from within its vision encoder, which are added to the first layers' states."""
    words = tokenizer()
    sizes = {"size": {"shortest_edge": 32 * 32, "longest_edge": 32 * 32 * 40}, "patch_size": 16}
    images = tf.Qwen2VLImageProcessor(**sizes, **_NORMALIZED)
    picture = "<|vision_start|><|image_pad|><|vision_end|>"
    processor = tf.Qwen3VLProcessor(images, words, tf.Qwen3VLVideoProcessor(), chat_template=template(picture))
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 1, 1], "mrope_interleaved": True}
    tokens = {"image_token_id": 4, "video_token_id": 5, "vision_start_token_id": 6, "vision_end_token_id": 7}
    vision = {"depth": 1, "num_heads": 2, "hidden_size": 16, "intermediate_size": 16, "out_hidden_size": 32}
    vision |= {"num_position_embeddings": 16, "deepstack_visual_indexes": [0], "initializer_range": 0.2}
    text = language(words, layers, rope_parameters=rope, head_dim=8)
    return tf.Qwen3VLConfig(text_config=text, vision_config=vision, **tokens), processor


def paligemma_2(layers):
    """With both soft caps, set so low that they bite."""
    config, processor = paligemma(layers)
    caps = {"attn_logit_softcapping": 1.0, "final_logit_softcapping": 1.0, "query_pre_attn_scalar": 8}
    config.text_config = tf.Gemma2Config(**language(processor.tokenizer, layers, head_dim=8, **caps))
    return config, processor


def gemma3(layers):
    """With a sliding window that is shorter than its picture, in all layers but the last."""
    marks = {"boi_token": "<|vision_start|>", "eoi_token": "<|vision_end|>", "image_token": "<image>"}
    words = tokenizer(extra_special_tokens=marks)
    images = tf.Gemma3ImageProcessor(size={"height": 64, "width": 64}, **_NORMALIZED)
    processor = tf.Gemma3Processor(images, words, chat_template=template(marks["boi_token"]), image_seq_length=16)
    windows = {"sliding_window": 12, "layer_types": [*["sliding_attention"] * (layers - 1), "full_attention"]}
    config = tf.Gemma3Config(
        vision_config=tf.SiglipVisionConfig(**_VISION, **_TILE, vision_use_head=False),
        text_config=tf.Gemma3TextConfig(**language(words, layers, head_dim=8, query_pre_attn_scalar=8, **windows)),
        mm_tokens_per_image=16,
        boi_token_index=6,
        eoi_token_index=7,
        image_token_index=3,
    )
    return config, processor


def internvl(layers):
    marks = {"start_image_token": "<|vision_start|>", "end_image_token": "<|vision_end|>"}
    words = tokenizer(extra_special_tokens=marks | {"context_image_token": "<image>", "video_token": "<|video_pad|>"})
    images = tf.GotOcr2ImageProcessor(size={"height": 64, "width": 64}, crop_to_patches=True, **_NORMALIZED)
    processor = tf.InternVLProcessor(images, words, tf.InternVLVideoProcessor(), 16, template("<image>"))
    config = tf.InternVLConfig(
        vision_config=tf.InternVLVisionConfig(**_VISION, image_size=[64, 64], patch_size=[8, 8]),
        text_config=tf.Qwen2Config(**language(words, layers)),
        image_token_id=3,
    )
    return config, processor


def smolvlm_2(layers):
    words = tokenizer(["<fake_token_around_image>", "<global-img>", "<end_of_utterance>"])
    images = tf.SmolVLMImageProcessor(size={"longest_edge": 256}, max_image_size={"longest_edge": 64}, **_NORMALIZED)
    processor = tf.SmolVLMProcessor(images, words, tf.SmolVLMVideoProcessor(), 16, template("<image>"))
    config = tf.SmolVLMConfig(
        vision_config={**_VISION, "image_size": 64, "patch_size": 8},
        text_config=tf.LlamaConfig(**language(words, layers)),
        image_token_id=3,
        pad_token_id=0,
    )
    return config, processor


def llava_next(layers):
    plain, of_llava = llava(layers)
    tiles = {"image_grid_pinpoints": [[64, 128], [128, 64]]}
    images = tf.LlavaNextImageProcessor(size={"shortest_edge": 64}, crop_size={"height": 64, "width": 64}, **tiles)
    settings = {"vision_feature_select_strategy": "default", "num_additional_image_tokens": 1}
    processor = tf.LlavaNextProcessor(images, of_llava.tokenizer, 16, chat_template=template("<image>"), **settings)
    towers = {"vision_config": plain.vision_config, "text_config": plain.text_config}
    return tf.LlavaNextConfig(**towers, image_token_index=3, vision_feature_layer=-1, **tiles), processor


def _framing(words):
    """As BERT's and BART's tokenizers do, it puts a start and an end around every text."""
    frame = processors.TemplateProcessing(single="<bos> $A <eos>", special_tokens=[("<bos>", 1), ("<eos>", 2)])
    words.backend_tokenizer.post_processor = frame
    return words


def git(layers):
    words = _framing(tokenizer(sep_token="<eos>"))
    text = {name: value for name, value in language(words, layers).items() if name != "num_key_value_heads"}
    images = tf.CLIPImageProcessor(size={"shortest_edge": 64}, crop_size={"height": 64, "width": 64})
    return tf.GitConfig(vision_config={**_VISION, **_TILE}, **text), tf.GitProcessor(images, words)


class _Apart:
    """ViT-GPT2 has no processor, but only its two parts."""

    def __init__(self, *parts):
        self.parts = parts

    def save_pretrained(self, folder):
        for part in self.parts:
            part.save_pretrained(folder)


def vit_gpt2(layers):
    words = tokenizer()
    text = tf.GPT2Config(vocab_size=len(words), n_embd=16, n_layer=layers, n_head=2, bos_token_id=2, eos_token_id=2)
    text.initializer_range = 0.2
    config = tf.VisionEncoderDecoderConfig.from_encoder_decoder_configs(tf.ViTConfig(**_VISION, **_TILE), text)
    config.decoder_start_token_id = config.eos_token_id = config.pad_token_id = 2
    return config, _Apart(tf.ViTImageProcessor(size={"height": 64, "width": 64}), words)


def florence_2(layers):
    """Its published settings force a first and a last token; see `save`."""
    words = _framing(tokenizer(extra_special_tokens={"image_token": "<image>"}))
    images = tf.CLIPImageProcessor(size={"height": 64, "width": 64}, do_center_crop=False)
    images.image_seq_length = 5
    sizes = {
        f"{side}_{name}": value
        for side in ("encoder", "decoder")
        for name, value in (("layers", layers), ("attention_heads", 2), ("ffn_dim", 16))
    }
    tokens = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 2}
    text = tf.BartConfig(vocab_size=len(words), d_model=16, init_std=0.2, **sizes, **tokens)
    stages = {"depths": [1] * 4, "embed_dim": [8] * 4, "num_heads": [2] * 4, "num_groups": [2] * 4}
    vision = tf.Florence2VisionConfig(**stages, projection_dim=16, window_size=2)
    return tf.Florence2Config(text_config=text, vision_config=vision, image_token_id=3), tf.Florence2Processor(
        images, words
    )


def blip(layers):
    """Its text attends to the picture through cross-attention, so there are no picture tokens to map."""
    words = tokenizer(sep_token="<eos>")
    text = language(words, layers, sep_token_id=2, encoder_hidden_size=16)
    config = tf.BlipConfig(text_config=text, vision_config={**_VISION, **_TILE})
    return config, tf.BlipProcessor(tf.BlipImageProcessor(size={"height": 64, "width": 64}), words)


MAPPED = (llava, padding_llava, paligemma, paligemma_2, qwen2_vl, qwen2_5_vl, qwen3_vl, gemma3, internvl, smolvlm_2)


def save(family, folder, *, blind_to_grey=False):
    """With `blind_to_grey`, a token holds only its own pixels, and one of grey alone is exactly 0."""
    config, processor = family(layers=1 if blind_to_grey else 3)
    torch.manual_seed(0)
    network = tf.AutoModelForImageTextToText.from_config(config).requires_grad_(False)
    for name, weights in network.named_parameters():
        is_of_vision = "vision" in name or "visual" in name
        mixes_patches = is_of_vision and any(part in name for part in _MIXING)
        if "mm_input_projection" in name:  # Gemma 3's starts at 0
            weights.normal_(0, 0.2)
        if blind_to_grey and (mixes_patches or name.endswith("bias")):
            weights.zero_()
    if family is florence_2:
        network.generation_config.update(
            forced_bos_token_id=1, forced_eos_token_id=2, num_beams=3, no_repeat_ngram_size=3
        )
    network.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder
