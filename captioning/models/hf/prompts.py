"""What a model is asked, and how its pictures are prepared."""

from collections.abc import Sequence
from typing import Any

from PIL import Image

# By the number of pictures.
_QUESTIONS = {
    1: "Write a short caption for this photo.",
    2: "What changed from the first image to the second? Answer in one short sentence.",
}
_PALIGEMMA_TASKS = {1: "caption en", 2: "answer en What changed from the first image to the second?"}
_LONGEST_SIDE = 1024  # pixels. Qwen-VL would make 16,000 tokens of a phone's photo


def reads_pairs(processor: Any) -> bool:
    """A plain captioner, such as BLIP, has no place in its text for a second picture."""
    return bool(processor.chat_template) or _is_paligemma(processor)


def model_inputs(processor: Any, images: Sequence[Image.Image], prompt: str | None) -> Any:
    """Without a prompt, the one that asks this kind of model for a short sentence."""
    if processor.chat_template:
        question = _QUESTIONS[len(images)] if prompt is None else prompt
        content = [*({"type": "image", "image": image} for image in images), {"type": "text", "text": question}]
        conversation = [{"role": "user", "content": content}]
        return processor.apply_chat_template(
            conversation, add_generation_prompt=True, tokenize=True, return_dict=True, return_tensors="pt"
        )
    if _is_paligemma(processor):
        task = _PALIGEMMA_TASKS[len(images)] if prompt is None else prompt
        inputs = processor(images=[list(images)], text=processor.image_token * len(images) + task, return_tensors="pt")
        inputs.pop("labels", None)
        return inputs
    return processor(images=images[0], text=prompt or None, return_tensors="pt")  # it goes on from the prompt


def show_whole_picture_once(image_processor: Any) -> None:
    """No crop, so that a map can cover the picture. No tiles, which cost SmolVLM up to 17 passes of its encoder."""
    if getattr(image_processor, "do_center_crop", False):
        image_processor.do_center_crop = False
        image_processor.size = image_processor.crop_size
    if getattr(image_processor, "do_image_splitting", False):
        image_processor.do_image_splitting = False


def shrunk(image: Image.Image) -> Image.Image:
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    return image


def _is_paligemma(processor: Any) -> bool:
    return type(processor).__name__ == "PaliGemmaProcessor"
