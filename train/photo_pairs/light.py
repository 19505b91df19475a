"""Shadows and patches of light. They differ from shot to shot, and are never a change."""

from collections.abc import Sequence
from random import Random

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from train.photo_pairs.shots import Pasted

_UNEVEN_LIGHT = 0.5  # the chance of each of these in a shot
_PATCH = 0.35
_DIM = 0.12
_SHADOW_DEPTHS = (0.3, 0.8)  # the share of the light that is left
_SUNLIT = (1.2, 1.7)


def with_shadows_of(things: Sequence[Pasted], ground: Image.Image, slant: tuple[float, float]) -> Image.Image:
    """Each thing's outline, laid on the ground from its foot. `slant` is where a point of height 1 falls."""
    shade = np.zeros((ground.height, ground.width), np.float32)
    across, down = slant
    for thing in things:
        if thing.is_native:
            continue
        outline = np.asarray(thing.picture.getchannel("A"), np.float32) / 255
        height = thing.picture.height
        laid = np.array([[1, -across, thing.x + across * height], [0, -down, thing.y + (1 + down) * height]])
        shade = np.maximum(shade, cv2.warpAffine(outline, laid, ground.size))
    return _lit(ground, 1 - 0.55 * cv2.GaussianBlur(shade, (0, 0), 1.5))


def relit(picture: Image.Image, rng: Random) -> Image.Image:
    light = np.ones((picture.height, picture.width), np.float32)
    if rng.random() < _UNEVEN_LIGHT:
        knots = np.exp([rng.gauss(0, 0.2) for _ in range(9)], dtype=np.float32).reshape(3, 3)
        light *= cv2.resize(knots, picture.size, interpolation=cv2.INTER_CUBIC)
    while rng.random() < _PATCH:
        strength = rng.uniform(*rng.choice((_SHADOW_DEPTHS, _SHADOW_DEPTHS, _SUNLIT)))
        light *= 1 + (strength - 1) * _patch(picture.size, rng)
    if rng.random() < _DIM:
        light *= rng.uniform(0.3, 0.6)
    return _lit(picture, light)


def _patch(size: tuple[int, int], rng: Random) -> NDArray[np.float32]:
    """The shadow of something out of view: a few overlapping ovals, round or long, with a sharp or a soft edge."""
    width, height = size
    patch = np.zeros((height, width), np.float32)
    x, y, angle = rng.uniform(0, width), rng.uniform(0, height), rng.uniform(0, 180)
    length = rng.uniform(0.06, 0.45) * width
    for _ in range(rng.randint(1, 4)):
        centre = round(x + rng.gauss(0, length / 3)), round(y + rng.gauss(0, length / 3))
        axes = round(length * rng.uniform(0.5, 1)), round(length * rng.uniform(0.08, 0.6))
        cv2.ellipse(patch, centre, axes, angle + rng.gauss(0, 15), 0, 360, (1.0,), thickness=-1)
    return np.asarray(cv2.GaussianBlur(patch, (0, 0), rng.choice((1, 2, 4, 9))), np.float32)


def _lit(picture: Image.Image, light: NDArray[np.floating]) -> Image.Image:
    return Image.fromarray((np.asarray(picture) * light[..., None]).clip(0, 255).astype(np.uint8))
