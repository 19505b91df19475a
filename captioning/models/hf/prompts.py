"""What a model is asked, and how its pictures are prepared. Each family is asked as in the library's own examples."""

from collections.abc import Sequence
from typing import Any

from PIL import Image

# By the number of pictures.
_QUESTIONS = {
    1: "Write a short caption for this photo.",
    2: "What changed from the first image to the second? Answer in one short sentence.",
}
_PALIGEMMA_TASKS = {1: "caption en", 2: "answer en What changed from the first image to the second?"}
_FLORENCE_TASK = "<CAPTION>"
_LONGEST_SIDE = 1024  # pixels. Qwen-VL would make 16,000 tokens of a phone's photo
_THOUGHT_BEGINS, _THOUGHT_ENDS = "<think>", "</think>\n\n"


class PlainProcessor:
    """For a model that has none of its own, such as ViT-GPT2. It takes no prompt."""

    chat_template = None

    def __init__(self, image_processor: Any, tokenizer: Any) -> None:
        self.image_processor = image_processor
        self.tokenizer = tokenizer

    def __call__(self, images: Image.Image, text: str | None, return_tensors: str) -> Any:
        if text:
            raise ValueError("it takes no prompt")
        return self.image_processor(images=images, return_tensors=return_tensors)


def reads_pairs(processor: Any) -> bool:
    """A plain captioner, such as BLIP, has no place in its text for a second picture."""
    return _is_for_chat(processor) or _is_a(processor, "PaliGemma")


def model_inputs(processor: Any, images: Sequence[Image.Image], prompt: str | None) -> Any:
    """Without a prompt, the one that asks this kind of model for a short sentence."""
    if _is_a(processor, "PaliGemma") and not processor.chat_template:
        task = _PALIGEMMA_TASKS[len(images)] if prompt is None else prompt
        inputs = processor(images=[list(images)], text=processor.image_token * len(images) + task, return_tensors="pt")
        inputs.pop("labels", None)
        return inputs
    if _is_a(processor, "Florence2"):
        return processor(images=images[0], text=prompt or _FLORENCE_TASK, return_tensors="pt")
    if _is_for_chat(processor):
        return _chat_inputs(processor, images, _QUESTIONS[len(images)] if prompt is None else prompt)

    inputs = processor(images=images[0], text=prompt or None, return_tensors="pt")  # it goes on from the prompt
    if prompt and _is_a(processor, "Git"):  # its tokenizer would end the sentence
        for name in inputs.keys() & {"input_ids", "attention_mask", "token_type_ids"}:
            inputs[name] = inputs[name][:, :-1]
    return inputs


def _chat_inputs(processor: Any, images: Sequence[Image.Image], question: str) -> Any:
    text = _chat_text(processor, len(images), question)
    # A model that must reason is given an empty thought, so that its answer can be forced and mapped like any other.
    if text.rstrip().endswith(_THOUGHT_BEGINS):
        text += f"\n{_THOUGHT_ENDS}"
    start = processor.tokenizer.bos_token
    options = {"add_special_tokens": not (start and text.startswith(start)), "return_tensors": "pt"}
    if _is_a(processor, "InternVL"):
        options["crop_to_patches"] = False  # its processor overrides the image processor's own setting
    return processor(images=[list(images)], text=[text], **options)


def _chat_text(processor: Any, pictures: int, question: str) -> str:
    def rendered(by: Any, content: object) -> str:
        conversation = [{"role": "user", "content": content}]
        switches = {"enable_thinking": False} if "enable_thinking" in str(by.chat_template) else {}
        return str(by.apply_chat_template(conversation, add_generation_prompt=True, tokenize=False, **switches))

    parts = [*[{"type": "image"}] * pictures, {"type": "text", "text": question}]
    if processor.chat_template:
        return rendered(processor, parts)
    written_out = f"{processor.image_token}\n" * pictures + question
    if not processor.tokenizer.chat_template:
        return f"USER: {written_out} ASSISTANT:"  # LLaVA's
    # Older folders keep the template with the tokenizer. It may be one for text alone, which never looks for a picture.
    knows_pictures = "image" in str(processor.tokenizer.chat_template)
    return rendered(processor.tokenizer, parts if knows_pictures else written_out)


def show_whole_picture_once(image_processor: Any) -> None:
    """No crop, so that a map can cover the picture. No tiles, which cost SmolVLM up to 17 passes of its encoder.

    LLaVA-NeXT and OneVision cannot do without their tiles, and are left as they are.
    """
    if hasattr(image_processor, "image_grid_pinpoints"):
        return
    if getattr(image_processor, "do_center_crop", False):
        image_processor.do_center_crop = False
        image_processor.size = image_processor.crop_size
    for tiling in ("do_image_splitting", "do_pan_and_scan", "crop_to_patches"):
        if getattr(image_processor, tiling, False):
            setattr(image_processor, tiling, False)


def shrunk(image: Image.Image) -> Image.Image:
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    return image


def _is_for_chat(processor: Any) -> bool:
    is_with_the_tokenizer = processor.tokenizer.chat_template and hasattr(processor, "image_token")
    return bool(processor.chat_template or is_with_the_tokenizer or type(processor).__name__.startswith("Llava"))


def _is_a(processor: Any, family: str) -> bool:
    return type(processor).__name__ == f"{family}Processor"
