"""Pastes things into a photo, and takes a shot of the result with a camera and an exposure of its own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from captioning.core.grid import Box

TINTS = {
    "red": (205, 35, 35),
    "orange": (240, 135, 30),
    "yellow": (235, 215, 45),
    "green": (45, 150, 55),
    "blue": (40, 85, 205),
    "purple": (135, 55, 175),
    "pink": (245, 140, 185),
}
_SLIDE = 0.012  # of the photo's width


@dataclass(frozen=True)
class Pasted:
    name: str
    picture: Image.Image  # RGBA, at its size in the photo
    x: int  # of its top-left corner
    y: int
    tint: str = ""
    is_native: bool = False  # a piece of the photo itself, which must stay exactly in its place

    @property
    def bounds(self) -> tuple[int, int, int, int]:
        return self.x, self.y, self.x + self.picture.width, self.y + self.picture.height

    @property
    def area(self) -> int:
        return self.picture.width * self.picture.height


@dataclass(frozen=True)
class Shot:
    picture: Image.Image
    homography: np.typing.NDArray[np.float64]  # from the photo's pixels to shares of the shot

    def project(self, points: Sequence[tuple[float, float]]) -> np.typing.NDArray[np.float64]:
        return np.asarray(cv2.perspectiveTransform(np.array([points], np.float64), self.homography)[0], np.float64)

    def shows(self, thing: Pasted) -> bool:
        x0, y0, x1, y1 = thing.bounds
        return bool(np.abs(self.project([((x0 + x1) / 2, (y0 + y1) / 2)]) - 0.5).max() < 0.46)

    def box(self, thing: Pasted) -> Box:
        x0, y0, x1, y1 = thing.bounds
        corners = self.project([(x0, y0), (x1, y0), (x0, y1), (x1, y1)]).clip(0, 1).round(4)
        (left, top), (right, bottom) = corners.min(0).tolist(), corners.max(0).tolist()
        return left, top, right, bottom


def take_shot(
    photo: Image.Image, things: Sequence[Pasted], unsteadiness: float, depth: float, rng: Random, *, zoom: float = 0.84
) -> Shot:
    """`unsteadiness` scales the camera's move. `depth` adds parallax, in which things slide over the background.

    `zoom` is the share of the photo's side that the shot shows.
    """

    def slid(thing: Pasted) -> Pasted:
        slide = round(rng.uniform(-1, 1) * depth * _SLIDE * photo.width) if depth and not thing.is_native else 0
        return replace(thing, x=thing.x + slide)

    scene = scene_with([slid(thing) for thing in things], photo)
    size = np.array(photo.size, np.float64)

    def stray(spread: float) -> float:
        return float(np.clip(rng.gauss(0, 1), -2, 2)) * spread * unsteadiness

    # The shot's corners in the photo: zoom, roll, shift, and a little of each corner's own for perspective.
    unit = np.array([(0, 0), (1, 0), (1, 1), (0, 1)], np.float64)
    roll = stray(0.035)
    turned = (unit - 0.5) * size @ np.array([[np.cos(roll), np.sin(roll)], [-np.sin(roll), np.cos(roll)]])
    centre = size * (0.5 + np.array([stray(0.03), stray(0.03)]))
    corners = centre + turned * zoom * np.exp(stray(0.045)) + size * [(stray(0.012), stray(0.012)) for _ in unit]
    homography = cv2.getPerspectiveTransform(corners.astype(np.float32), unit.astype(np.float32))
    to_pixels = np.diag([*size, 1]) @ homography
    pixels = cv2.warpPerspective(np.asarray(scene), to_pixels, photo.size, borderMode=cv2.BORDER_REFLECT)
    pixels = _with_parallax(pixels, unsteadiness + depth, rng)
    return Shot(_exposed(pixels, rng), np.asarray(homography, np.float64))


def scene_with(things: Sequence[Pasted], ground: Image.Image) -> Image.Image:
    """As a camera sees it that never moves."""
    scene = ground.copy()
    for thing in sorted(things, key=lambda thing: not thing.is_native):
        scene.paste(_tinted(thing), (thing.x, thing.y), thing.picture)
    return scene


def _tinted(thing: Pasted) -> Image.Image:
    if not thing.tint:
        return thing.picture.convert("RGB")
    shading = np.asarray(thing.picture.convert("L"), np.float32)
    solid = shading[np.asarray(thing.picture.getchannel("A")) > 64]
    shading = (0.9 + 0.3 * (shading - solid.mean()) / (solid.std() + 25)).clip(0.3, 1.3)
    painted = 0.7 * shading[..., None] * TINTS[thing.tint] + 0.3 * np.asarray(thing.picture.convert("RGB"))
    return Image.fromarray(painted.clip(0, 255).astype(np.uint8))


def _with_parallax(pixels: np.typing.NDArray[np.uint8], amount: float, rng: Random) -> np.typing.NDArray[np.uint8]:
    """A real second viewpoint moves near and far things differently. A smooth random warp stands in for that."""
    height, width = pixels.shape[:2]
    knots = np.array([rng.gauss(0, 0.006 * width * amount) for _ in range(32)], np.float32).reshape(4, 4, 2)
    places = np.dstack(np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)))
    places += cv2.resize(knots, (width, height), interpolation=cv2.INTER_CUBIC)
    return np.asarray(cv2.remap(pixels, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT), np.uint8)


def _exposed(pixels: np.typing.NDArray[np.uint8], rng: Random) -> Image.Image:
    gains = np.exp(rng.gauss(0, 0.13) + np.array([rng.gauss(0, 0.045) for _ in range(3)]))  # exposure, white balance
    curves = 255 * gains[:, None] * (np.arange(256) / 255) ** np.exp(rng.gauss(0, 0.1))
    picture = Image.fromarray(pixels).point(curves.clip(0, 255).astype(int).ravel().tolist())
    picture = picture.filter(ImageFilter.GaussianBlur(rng.choice((0, 0, 0.5, 0.9))))
    noise = np.random.default_rng(rng.getrandbits(32)).standard_normal(pixels.shape, np.float32) * rng.choice((0, 2, 5))
    return Image.fromarray((np.asarray(picture) + noise).clip(0, 255).astype(np.uint8))


# ── Shadows and patches of light ──────────────────────────────────────────────────────────────────────────────────────
# They differ from shot to shot, and are never a change.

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
