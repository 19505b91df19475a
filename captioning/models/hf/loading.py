"""A model's files → its network and its processor, with no code of the model's own."""

from typing import Any

import torch

from captioning.core.errors import InputError, cause_of
from captioning.models.hf.files import ModelFiles
from captioning.models.hf.prompts import show_whole_picture_once


def network_and_processor(files: ModelFiles, device: torch.device) -> tuple[Any, Any]:
    from transformers import AutoModelForImageTextToText, AutoProcessor  # slow to import

    # A processor without bfloat16 would emulate it, and one with it gains nothing on a single token.
    dtype = torch.float32 if device.type == "cpu" else "auto"
    try:
        processor = AutoProcessor.from_pretrained(files.folder, trust_remote_code=False)
        network, report = AutoModelForImageTextToText.from_pretrained(
            files.folder, dtype=dtype, trust_remote_code=False, use_safetensors=True, output_loading_info=True
        )
    except MemoryError:
        raise
    except Exception as error:  # each architecture fails in its own way
        raise InputError(f"{files.name}: it cannot be loaded ({cause_of(error)}).") from None
    if missing := sorted(report["missing_keys"]):  # transformers would fill them with random numbers
        raise InputError(f"{files.name}: its files lack {len(missing)} of its weights, such as {missing[0]}.")
    if not (hasattr(processor, "image_processor") and hasattr(processor, "tokenizer")):
        raise InputError(f"{files.name}: its processor is missing. Save it there with `processor.save_pretrained`.")
    show_whole_picture_once(processor.image_processor)
    return network.to(device).eval().requires_grad_(False), processor


def end_tokens_of(network: Any, tokenizer: Any) -> set[int]:
    """Models name them in different places, as one number or as several. BLIP ends with its separator."""
    named = [network.generation_config.eos_token_id, tokenizer.eos_token_id, tokenizer.sep_token_id]
    return {int(token) for tokens in named if tokens is not None for token in torch.tensor(tokens).flatten()}
