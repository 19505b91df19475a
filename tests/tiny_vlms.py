"""Tiny random vision-language models, built from each family's own configuration and saved as a user's would be."""

import torch
import transformers as tf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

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
_TILE = {"image_size": 64, "patch_size": 16}


def tokenizer(**named):
    words = Tokenizer(models.BPE())
    words.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    words.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(special_tokens=_SPECIAL, initial_alphabet=pre_tokenizers.ByteLevel.alphabet())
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


def blip(layers):
    """Its text attends to the picture through cross-attention, so there are no picture tokens to map."""
    words = tokenizer(sep_token="<eos>")
    text = language(words, layers, sep_token_id=2, encoder_hidden_size=16)
    config = tf.BlipConfig(text_config=text, vision_config={**_VISION, **_TILE})
    return config, tf.BlipProcessor(tf.BlipImageProcessor(size={"height": 64, "width": 64}), words)


MAPPED = (llava, padding_llava, paligemma, qwen2_vl, qwen2_5_vl)


def save(family, folder, *, blind_to_grey=False):
    """With `blind_to_grey`, a token holds only its own pixels, and one of grey alone is exactly 0."""
    config, processor = family(layers=1 if blind_to_grey else 3)
    torch.manual_seed(0)
    network = tf.AutoModelForImageTextToText.from_config(config).requires_grad_(False)
    for name, weights in network.named_parameters():
        is_of_vision = "vision" in name or "visual" in name
        mixes_patches = is_of_vision and any(part in name for part in ("out_proj", "attn.proj", "position_embedding"))
        if blind_to_grey and (mixes_patches or name.endswith("bias")):
            weights.zero_()
    network.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder
