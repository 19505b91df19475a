"""Scores a model during training, and shows a few of its captions and maps in TensorBoard."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from captioning.analysis.asking import explain_examples
from captioning.analysis.evaluation import evaluate
from captioning.backbones.backbone import squash
from captioning.core.captioner import Captioner
from captioning.core.images import load_image
from captioning.datasets.example import Example
from train.board import Board

_SHOWN = 4
_SIDE = 168
_WATCHED = ("caption right", "CIDEr", "type right", "thing named", "pointing", "own theme dominates")


def validate(model: Captioner, examples: Sequence[Example], board: Board, step: int) -> dict[str, float]:
    """Greedy captions. Where the truth is known it ranks checkpoints, as CIDEr also rewards a lucky synonym."""
    scores, _ = evaluate(model, examples, beam=1, metrics=("CIDEr",), thorough=False)
    shown = examples[:_SHOWN]
    for example, seen in zip(shown, explain_examples(model, shown, beam=1), strict=True):
        if seen.changed is not None:
            tiles = list(zip(example.pictures, seen.changed, strict=True))
        else:
            assert seen.spatial is not None
            tiles = [(example.pictures[0], cells / cells.max()) for cells in seen.spatial]
        strip = np.hstack([_lit(load_image(path), cells) for path, cells in tiles])
        board.add_image(f"maps/{example.id}", strip, step)
        board.add_text(f"captions/{example.id}", f"    {seen.caption}", step)  # indented, so Markdown leaves it be
    return {name: scores.values[name] for name in _WATCHED if name in scores.values}


def _lit(picture: Image.Image, cells: np.typing.NDArray[np.float32]) -> np.typing.NDArray[np.uint8]:
    light = np.kron(0.3 + 0.7 * cells, np.ones((_SIDE // len(cells),) * 2))
    return (np.asarray(squash(picture, _SIDE)) * light[..., None]).astype(np.uint8)
