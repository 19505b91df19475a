"""The architectures that can be mapped, and what sets each apart. Any other gives words and probabilities alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from captioning.core.grid import Array
from captioning.models.hf.token_boxes import boxes_in_one_grid, boxes_in_square_tiles


@dataclass(frozen=True)
class Family:
    # From the image processor, each picture's width and height, and the number of all their tokens.
    token_boxes: Callable[[Any, Sequence[tuple[int, int]], int], list[Array]]
    prompt_is_causal: bool = True  # or else its tokens also attend to those after them


# By a configuration's `model_type`.
FAMILIES = {
    "idefics3": Family(boxes_in_square_tiles),  # SmolVLM is one
    "llava": Family(boxes_in_square_tiles),
    "paligemma": Family(boxes_in_square_tiles, prompt_is_causal=False),
    "qwen2_vl": Family(boxes_in_one_grid),
    "qwen2_5_vl": Family(boxes_in_one_grid),
}
