"""SmolVLM's caption with its default maps, against transformers' own `generate` on the same prompt and picture."""

import torch
from transformers import AutoModelForImageTextToText, AutoProcessor

from benchmarks.models import PHOTO, unseen
from benchmarks.timing import Rows, median_seconds, ratio
from captioning import load
from captioning.models.hf.generation import USUAL_TOKEN_LIMIT
from captioning.models.hf.prompts import model_inputs, show_whole_picture_once

SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"


def measure() -> Rows:
    ours = load(f"hf:{SMOLVLM}")
    network = AutoModelForImageTextToText.from_pretrained(SMOLVLM, dtype=torch.float32)
    processor = AutoProcessor.from_pretrained(SMOLVLM)
    show_whole_picture_once(processor.image_processor)

    def generate(number: int) -> None:
        inputs = model_inputs(processor, [unseen(PHOTO, number)], None)
        network.generate(**inputs, max_new_tokens=USUAL_TOKEN_LIMIT, do_sample=False)

    times = median_seconds(lambda number: ours.explain(unseen(PHOTO, number)), generate, rounds=5)
    yield "SmolVLM: a caption with its maps ÷ plain `generate`", ratio(*times), "≤ 3"
