"""Held-out pairs with a change in place, made in ways that no training pair is.

Training paints things and pastes cut-outs. Here a thing's hue is turned where it stands, or another photo's thing is
blended into its box by its gradients (Pérez et al., 2003).
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from captioning.core.example import Example
from captioning.core.grid import Box
from captioning.core.pictures import load_image
from captioning.core.storage import replacing
from captioning.models.mvam.network import UNNAMED
from train.pairs.cutouts import Photo, Wanted, things_in
from train.pairs.shots import Pasted, take_shot

_SIZES = (0.04, 0.35)  # the share of its photo that a thing's box covers
_LEAST_SATURATION = 70  # of 255, for a turn of the hue to show
_AREA = 256 * 256  # in pixels


def things_to_blend(photos: Sequence[Photo]) -> Wanted:
    """A named thing of each photo that has one, well inside it."""
    found = (next(((photo, *thing) for thing in things_in(photo) if _suits(*thing)), None) for photo in photos)
    return [thing for thing in found if thing]


def _suits(name: str, box: Box) -> bool:
    left, top, right, bottom = box
    is_inside = min(left, top, 1 - right, 1 - bottom) > 0.05
    return name != UNNAMED and is_inside and _SIZES[0] < (right - left) * (bottom - top) < _SIZES[1]


def make_blended_family(name: str, split: str, number: int, things: Wanted, folder: Path) -> Iterator[Example]:
    rng = Random(f"blended pairs {name}")
    photo, thing, box = things[number % len(things)]
    size = (round((_AREA * photo.aspect) ** 0.5), round((_AREA / photo.aspect) ** 0.5))
    original = load_image(photo.path).resize(size, Image.Resampling.BICUBIC)
    left, top, right, bottom = bounds = np.multiply(box, size * 2).round().astype(int).tolist()
    own = original.crop(bounds)

    if np.median(np.asarray(own.convert("HSV"))[..., 1]) > _LEAST_SATURATION and rng.random() < 0.5:
        edited = _with_another_hue(original, bounds, rng)
    else:
        other, _, other_box = rng.choice([each for each in things if each[0] is not photo] or things)
        source = load_image(other.path)
        patch = source.resize(own.size, Image.Resampling.BICUBIC, tuple(np.multiply(other_box, source.size * 2)))
        middle = ((left + right) // 2, (top + bottom) // 2)
        whole = np.full(own.size[::-1], 255, np.uint8)
        edited = Image.fromarray(
            cv2.seamlessClone(np.asarray(patch), np.array(original), whole, middle, cv2.NORMAL_CLONE)
        )

    unsteadiness = rng.uniform(0, 1)
    shots = [take_shot(picture, [], unsteadiness, 0, rng, zoom=0.92) for picture in (original, edited)]
    files = (folder / "original.jpg", folder / "edited.jpg")
    for shot, file in zip(shots, files, strict=True):
        with replacing(file, durable=False) as scratch:
            shot.picture.save(scratch, quality=90)
    boxes = tuple((shot.box(Pasted(thing, own, left, top)),) for shot in shots)
    yield Example(name, files, (f"the {thing} looks different",), split, name, "altered", thing, boxes)


def _with_another_hue(photo: Image.Image, bounds: Sequence[int], rng: Random) -> Image.Image:
    hue, saturation, value = photo.convert("HSV").split()
    turn = rng.randint(70, 185)  # of 256
    turned = Image.merge("HSV", (hue.point(lambda old: (old + turn) % 256), saturation, value)).convert("RGB")
    mask = Image.new("L", photo.size)
    ImageDraw.Draw(mask).ellipse(bounds, 255)
    return Image.composite(turned, photo, mask.filter(ImageFilter.GaussianBlur(2)))
