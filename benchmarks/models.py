"""Whole explanations and what-ifs, against the plain float32 backbones."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torchvision.models import resnet50
from transformers import AutoModel

from benchmarks.timing import Rows, median_seconds, ratio
from captioning import ChangeCaptioner, ThemeCaptioner, load_image
from captioning.core.storage import ASSETS

PAIR = [ASSETS / "examples" / f"color-{side}.jpg" for side in ("before", "after")]
PHOTO_PAIR = [ASSETS / "examples" / f"edited-{side}.jpg" for side in ("before", "after")]
PHOTO = ASSETS / "examples" / "coffee.jpg"


def unseen(source: Path | Image.Image, number: int) -> Image.Image:
    """With one pixel changed, so that no features are remembered."""
    picture = load_image(source)
    picture.putpixel((0, 0), (number % 256, number // 256, 7))
    return picture


def _pixels(pictures: list[Image.Image], side: int) -> torch.Tensor:
    return (
        torch.from_numpy(np.stack([np.asarray(p.resize((side, side))) for p in pictures]))
        .permute(0, 3, 1, 2)
        .contiguous()
        / 255
    )


@torch.no_grad()
def measure() -> Rows:
    change, resnet, pair = ChangeCaptioner.load(), resnet50().eval(), [load_image(path) for path in PAIR]
    for_photos, photos = ChangeCaptioner.load("mvam-photo"), [load_image(path) for path in PHOTO_PAIR]
    maps = change.explain(*pair).changed / 2
    plain, whole, what_if, of_photos = median_seconds(
        lambda n: resnet(_pixels([unseen(p, n) for p in pair], 224)),
        lambda n: change.explain(unseen(pair[0], n), unseen(pair[1], n)),
        lambda n: change.explain(*pair, changed=maps),
        lambda n: for_photos.explain(unseen(photos[0], n), unseen(photos[1], n)),
    )
    yield "Plain ResNet-50 ÷ a change explanation", ratio(plain, whole), "≥ 2 with bf16, else ≥ 1"
    yield "Plain ResNet-50 ÷ a change explanation by `mvam-photo`", ratio(plain, of_photos), "the same"
    yield "A change what-if ÷ plain ResNet-50", ratio(what_if, plain), "≤ 0.2"

    theme, dino, photo = ThemeCaptioner.load(), AutoModel.from_pretrained("facebook/dinov2-base"), load_image(PHOTO)
    plain, whole, what_if = median_seconds(
        lambda n: dino(_pixels([unseen(photo, n)], 196)),
        lambda n: theme.explain(unseen(photo, n), beam=3),
        lambda n: theme.explain(photo, beam=3, concepts={"cup": 0}),
    )
    yield "Plain DINOv2 ÷ a photo explanation", ratio(plain, whole), "≥ 1 with bf16"
    yield "A photo what-if ÷ plain DINOv2", ratio(what_if, plain), "≤ 0.2"
