"""The edits that only "mvam-edits" trains on: a thing stays in its place, and is drawn anew.

An editing model or a real hand never keeps a thing's pixels. So a recoloured thing is also bent or exchanged for
another of its name, and the ground around any edit may be disturbed.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from random import Random

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from captioning.core.example import Instance
from captioning.core.pictures import load_image
from train.pairs.cutouts import Photo
from train.pairs.families import covered_share
from train.pairs.shots import TINTS, Pasted
from train.pairs.staging import Layout, Stage

PAINTS = TINTS | {"black": (22, 22, 25), "white": (238, 238, 235), "brown": (120, 75, 40), "gray": (128, 128, 130)}
EDITS = {"add": 2.5, "twin": 1.2, "drop": 2, "move": 3, "nudge": 1.5, "color": 2, "replace": 1.8, "altered": 2.5}
_TRIES = 30
_ANOTHER_OF_ITS_NAME = 0.3  # the chance that a recoloured thing is exchanged as well
_FALLS_OVER = 0.2
_ALIKE = 75  # a distance of colours, under which a thing would not seem to have turned
_OWN_SIZES = (0.03, 0.55)  # the share of its photo that a thing of the photo's own covers


@dataclass(frozen=True)
class Drawn(Pasted):
    """A thing that has been edited in its place."""

    paint: str = ""  # its colour, if that is all that one would say of the edit
    is_part_of_the_photo: bool = False  # then it can only be redrawn: nothing is known of what lies behind it
    drawing: object = field(default_factory=object)  # stays the same as the thing is moved


@dataclass(frozen=True)
class Studio(Stage):
    lookalikes: Mapping[str, Sequence[tuple[Photo, Instance]]]  # other photos' things, by name

    def with_its_own(self, photo: Photo, layout: Layout) -> Layout:
        """With one of the things that the photo itself shows, where the shots do."""
        boxes = [each for each in photo.instances if is_redrawable(each)]
        if not boxes:
            return layout
        instance = self.rng.choice(boxes)
        left, top, right, bottom = np.multiply(instance.box, self.ground.size * 2).round().astype(int).tolist()
        picture = self.ground.crop((left, top, right, bottom))
        picture.putalpha(_oval(picture.size))
        own = Drawn(instance.name, picture, left, top, is_native=True, is_part_of_the_photo=True)
        return {self._new_key(): own} | layout

    def _new(self) -> Pasted:
        """Without a tint. That would be lost on a thing that is drawn anew, and look like a change of colour."""
        return replace(super()._new(), tint="")

    def edited(self, layout: Layout) -> Layout:
        for edit in self.rng.choices(list(EDITS), list(EDITS.values()), k=_TRIES):
            key = self.rng.choice(list(layout)) if layout else None
            result = self._added(layout) if edit == "add" or key is None else self._with_edited(edit, key, layout)
            if result is not None:
                return result
        return layout

    def _with_edited(self, edit: str, key: int, layout: Layout) -> Layout | None:
        thing = layout[key]
        is_fixed = isinstance(thing, Drawn) and thing.is_part_of_the_photo
        if edit == "color":
            return layout | {key: self._recoloured(thing)}
        if edit == "altered":
            return layout | {key: self._altered(thing)}
        if is_fixed:
            return None
        if edit == "drop":
            return {other: each for other, each in layout.items() if other != key}
        if thing.is_native:
            return None
        if edit == "twin":
            return self.with_a_twin(thing, layout)
        if edit == "replace":
            successor = self._new()
            is_other = successor.name != thing.name
            return layout | {key: self._in_place_of(thing, successor.name, successor.picture)} if is_other else None
        moved = self._nudged(thing) if edit == "nudge" else self._placed(self._put_down(thing), list(layout.values()))
        return layout | {key: moved} if moved else None

    def with_a_twin(self, thing: Pasted, layout: Layout) -> Layout | None:
        """One more orange among the oranges."""
        for _ in range(_TRIES):
            twin = self._nudged(self._reposed(thing), (0.85, 1.8))
            if twin and self._if_clear(twin, layout):
                return layout | {self._new_key(): twin}
        return None

    def _if_clear(self, thing: Pasted, layout: Layout) -> bool:
        return all(covered_share(thing, other) < 0.25 for other in layout.values() if not other.is_native)

    def _put_down(self, thing: Pasted) -> Pasted:
        if self.rng.random() > _FALLS_OVER:
            return self._reposed(thing)
        fallen = thing.picture.rotate(self.rng.uniform(50, 310), Image.Resampling.BICUBIC, expand=True)
        return replace(thing, picture=fallen.crop(fallen.getchannel("A").getbbox()))

    def _nudged(self, thing: Pasted, steps: tuple[float, float] = (0.5, 1.1)) -> Pasted | None:
        """By so many times its own size. None if that takes it out of the shots."""
        angle, step = self.rng.uniform(0, 2 * math.pi), self.rng.uniform(*steps)
        width, height = (max(side, 0.12 * self.ground.width) for side in thing.picture.size)
        x, y = thing.x + round(step * width * math.cos(angle)), thing.y + round(step * height * math.sin(angle))
        middle = np.add((x, y), np.divide(thing.picture.size, 2)) / self.ground.size
        return replace(thing, x=x, y=y) if np.abs(middle - 0.5).max() < 0.45 * self.zoom else None

    # ── In its place ──────────────────────────────────────────────────────────────────────────────────────────────────

    def _recoloured(self, thing: Pasted) -> Drawn:
        old = np.asarray(thing.picture)
        colour = np.median(old[old[..., 3] >= old[..., 3].max() / 2][:, :3], 0)
        paint = self.rng.choice([name for name, new in PAINTS.items() if np.linalg.norm(colour - new) > _ALIKE])
        is_exchanged = not thing.is_native and self.rng.random() < _ANOTHER_OF_ITS_NAME
        new = (
            self._another(thing)
            if is_exchanged
            else _with(thing, bent(thing.picture, self.rng.uniform(0, 0.04), self.rng))
        )
        # Of a box in the photo, only what has the thing's main colour is the thing.
        share = _like(new.picture, colour) if thing.is_native else 1
        return replace(new, picture=_painted(new.picture, paint, share * self.rng.uniform(0.75, 1)), paint=paint)

    def _altered(self, thing: Pasted) -> Drawn:
        """Another of its name takes its place, or that of a part of it."""
        other = self._another(thing)
        if self.rng.random() < 0.55:
            return other
        patch = other.picture if self.rng.random() < 0.5 else self._new().picture
        patch = patch.convert("RGB").resize(thing.picture.size)  # with what lay around it, so that it has no holes
        picture = Image.composite(patch, thing.picture.convert("RGB"), _half(patch.size, self.rng))
        picture.putalpha(thing.picture.getchannel("A"))
        return _with(thing, picture)

    def _another(self, thing: Pasted) -> Drawn:
        if not thing.is_native:
            cutout = self.rng.choice([cutout for cutout in self.cutouts if cutout.name == thing.name])
            return self._in_place_of(thing, thing.name, ImageOps.mirror(self._sized(cutout, thing.area**0.5)))
        if not self.lookalikes.get(thing.name):
            return _with(thing, bent(ImageOps.mirror(thing.picture), 0.1, self.rng))
        photo, instance = self.rng.choice(self.lookalikes[thing.name])
        image = load_image(photo.path)
        left, top, right, bottom = np.multiply(instance.box, image.size * 2).clip(0, image.size * 2).tolist()
        picture = image.resize(thing.picture.size, Image.Resampling.BICUBIC, (left, top, right, bottom))
        picture.putalpha(_oval(picture.size))
        return _with(thing, picture)

    def _in_place_of(self, thing: Pasted, name: str, picture: Image.Image) -> Drawn:
        """Of about its size and shape, and about where it stood."""
        scale = math.exp(self.rng.gauss(0, 0.18)) * (thing.area / math.prod(picture.size)) ** 0.5
        width, height = (
            max(6, round((scale * own * old) ** 0.5)) for own, old in zip(picture.size, thing.picture.size, strict=True)
        )
        x = thing.x + round((thing.picture.width - width) / 2 + self.rng.gauss(0, 0.06) * width)
        y = thing.y + round((thing.picture.height - height) / 2 + self.rng.gauss(0, 0.06) * height)
        return Drawn(name, picture.resize((width, height)), x, y)


def is_redrawable(instance: Instance) -> bool:
    left, top, right, bottom = instance.box
    is_in_the_shots = max(abs(left + right - 1), abs(top + bottom - 1)) < 0.72
    return (
        is_in_the_shots
        and min(right - left, bottom - top) > 0.1
        and _OWN_SIZES[0] < (right - left) * (bottom - top) < _OWN_SIZES[1]
    )


def disturbed(ground: Image.Image, things: Sequence[Pasted], rng: Random) -> Image.Image:
    """As an editing model leaves it: around each of the things, the ground is much the same, but no pixel is."""
    mask = Image.new("L", ground.size)
    for thing in things:
        margin = rng.uniform(0.1, 0.5) * thing.area**0.5
        ImageDraw.Draw(mask).ellipse(np.add(thing.bounds, (-margin, -margin, margin, margin)).tolist(), 255)
    return Image.composite(bent(ground, 0.012, rng, knots=24), ground, mask.filter(ImageFilter.GaussianBlur(3)))


def _with(thing: Pasted, picture: Image.Image) -> Drawn:
    is_fixed = isinstance(thing, Drawn) and thing.is_part_of_the_photo
    return Drawn(thing.name, picture, thing.x, thing.y, is_native=thing.is_native, is_part_of_the_photo=is_fixed)


def _painted(picture: Image.Image, paint: str, share: float | np.ndarray) -> Image.Image:
    pixels = np.array(picture, np.float32)
    shading = np.asarray(picture.convert("L"), np.float32)
    solid = shading[pixels[..., 3] > 64]
    relief = (shading - solid.mean()) / (solid.std() + 25) if solid.size else 0 * shading
    painted = np.multiply(PAINTS[paint], 0.95 + 0.15 * relief[..., None]) + 18 * relief[..., None]
    pixels[..., :3] += np.asarray(share)[..., None] * (painted - pixels[..., :3])
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def _like(picture: Image.Image, colour: np.ndarray) -> np.ndarray:
    """From 0 to 1 for each pixel. The nearer half counts in full."""
    distances = np.linalg.norm(cv2.blur(np.asarray(picture)[..., :3], (3, 3)) - colour, axis=-1)
    shares: np.ndarray = (2 - distances / (np.quantile(distances, 0.55) + 1)).clip(0, 1)
    return shares


def bent(picture: Image.Image, amount: float, rng: Random, knots: int = 5) -> Image.Image:
    """By a smooth warp, of `amount` times its size."""
    width, height = picture.size
    moves = np.random.default_rng(rng.getrandbits(32)).normal(0, amount * (width * height) ** 0.5, (knots, knots, 2))
    places = np.dstack(np.meshgrid(np.arange(width), np.arange(height))) + cv2.resize(moves, picture.size)
    return Image.fromarray(
        cv2.remap(np.asarray(picture), places.astype(np.float32), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    )


def _oval(size: tuple[int, int]) -> Image.Image:
    """A mask that fills a box but for its corners, and fades out."""
    mask = Image.new("L", size)
    ImageDraw.Draw(mask).rounded_rectangle((2, 2, size[0] - 3, size[1] - 3), min(size) / 2.5, 255)
    return mask.filter(ImageFilter.GaussianBlur(1.5))


def _half(size: tuple[int, int], rng: Random) -> Image.Image:
    """A mask of a half or more, towards one side."""
    cut = rng.uniform(0.5, 0.75)
    box = rng.choice([(0, 0, 1, cut), (0, 1 - cut, 1, 1), (0, 0, cut, 1), (1 - cut, 0, 1, 1)])
    mask = Image.new("L", size)
    ImageDraw.Draw(mask).rectangle(np.multiply(box, size * 2).tolist(), 255)
    return mask.filter(ImageFilter.GaussianBlur(1.5))
