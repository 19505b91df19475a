"""Whole explanations and what-ifs, against the plain float32 backbones."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torchvision.models import resnet50
from transformers import AutoModel

from benchmarks.timing import Rows, median_seconds, ratio
from captioning import ChangeCaptioner, ThemeCaptioner, load, load_image
from captioning.core.captioner import Captioner
from captioning.core.checkpoints import Checkpoint, load_checkpoint
from captioning.core.devices import fast_dtype
from captioning.core.pictures import Picture
from captioning.core.storage import ASSETS
from captioning.core.tokens import Vocabulary
from captioning.models.choice import suited_to
from captioning.models.mvam.model import build_network
from captioning.models.mvam.network import MvamConfig
from captioning.models.registry import captioner_of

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


def _plain(name: str, side: int) -> Callable[[list[Image.Image]], object]:
    network = AutoModel.from_pretrained(name)
    tower = getattr(network, "vision_model", network)
    return lambda pictures: tower(_pixels(pictures, side))


def _without_alignment(edits: Checkpoint) -> Captioner:
    """The "mvam-things" in the corners of its weights. It finds and names the one added thing too."""
    config: dict[str, Any] = edits.metadata.config | {"architecture": "mvam-things", "pooling": "things"}
    channels = edits.tensors["network.match.similarity.project.weight"].shape[1]
    shapes = build_network(MvamConfig(**config), channels, Vocabulary(edits.metadata.vocabulary)).state_dict(
        prefix="network."
    )
    corners = {name: edits.tensors[name][tuple(map(slice, tensor.shape))] for name, tensor in shapes.items()}
    things = replace(edits, metadata=replace(edits.metadata, config=config), tensors=edits.tensors | corners)
    return captioner_of(things, torch.device("cpu"))


@torch.no_grad()
def measure() -> Rows:
    yield "The backbones' precision", str(fast_dtype(torch.device("cpu"))).removeprefix("torch."), ""
    resnet = resnet50().eval()
    siglip = _plain("google/siglip-base-patch16-224", 224)
    dino = _plain("facebook/dinov2-small", 196)

    change, pair = ChangeCaptioner.load(), [load_image(path) for path in PAIR]
    maps = change.explain(*pair).changed / 2
    plain, whole, what_if, long_what_if = median_seconds(
        lambda n: resnet(_pixels([unseen(p, n) for p in pair], 224)),
        lambda n: change.explain(unseen(pair[0], n), unseen(pair[1], n)),
        lambda n: change.explain(*pair, changed=maps),
        lambda n: change.explain(*pair, changed=2 * maps),
    )
    yield "Plain ResNet-50 ÷ a scene explanation", ratio(plain, whole), "≥ 2.2 with bf16, else ≥ 1.2"
    yield "Plain ResNet-50 ÷ a scene what-if", ratio(plain, what_if), "≥ 10"
    # Half of the map is too faint for a change, so that what-if writes only four words.
    yield "… ÷ one that writes the whole caption again", ratio(plain, long_what_if), ""

    models = cache(load)
    photos = [load_image(path) for path in PHOTO_PAIR]  # one thing is added, so one crop is named

    def plain_passes(number: int) -> object:
        pictures = [unseen(photo, number) for photo in photos]
        return resnet(_pixels(pictures, 224)), dino(pictures), siglip(pictures[1:])

    def chosen_and_explained(number: int) -> object:
        pictures = [Picture.of(unseen(photo, number)) for photo in photos]
        return models(suited_to(pictures, models)[0]).explain(*pictures)

    plain, whole = median_seconds(plain_passes, chosen_and_explained)
    yield "Its plain backbone passes ÷ choosing `mvam-photo` and explaining", ratio(plain, whole), "≥ 1 with bf16"

    edits, things = models("mvam-photo"), _without_alignment(load_checkpoint("mvam-photo"))
    unaligned, aligned = median_seconds(
        lambda n: things.explain(*(unseen(photo, 1000 + n) for photo in photos)),
        lambda n: edits.explain(*(unseen(photo, 2000 + n) for photo in photos)),
    )
    yield "A photo pair's explanation with alignment ÷ without", ratio(aligned, unaligned), "≤ 1.3"

    theme, photo = ThemeCaptioner.load(), load_image(PHOTO)
    plain, whole, what_if = median_seconds(
        lambda n: [backbone([unseen(photo, n)]) for backbone in (siglip, dino)],
        lambda n: theme.explain(unseen(photo, n), beam=3),
        lambda n: theme.explain(photo, beam=3, concepts={"cup": 0}),
    )
    yield "Plain SigLIP and DINOv2 ÷ a photo explanation", ratio(plain, whole), "≥ 2 with bf16, else ≥ 1"
    yield "A photo what-if ÷ plain SigLIP and DINOv2", ratio(what_if, plain), "≤ 0.2"

    shipped = load_checkpoint("wwt-rl")
    config = shipped.metadata.config | {"architecture": "wwt-grounded"}
    core = captioner_of(replace(shipped, metadata=replace(shipped.metadata, config=config)), torch.device("cpu"))
    closed, opened = median_seconds(
        lambda n: core.explain(unseen(photo, 1000 + n)), lambda n: theme.explain(unseen(photo, 2000 + n))
    )
    yield "A photo explanation with open nouns ÷ without", ratio(opened, closed), "≤ 1.3"
