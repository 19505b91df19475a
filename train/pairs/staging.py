"""A photo with a few things on it, and the edits that can be made to them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random

import cv2
import numpy as np
from PIL import Image, ImageFilter, ImageOps

from captioning.core.pictures import load_image
from train.pairs.cutouts import Cutout, Photo
from train.pairs.families import covered_share, is_like, is_removable, lifted
from train.pairs.shots import TINTS, Pasted

Layout = dict[int, Pasted]  # by a number that a thing keeps through every edit

EDITS = {"add": 3, "drop": 3, "move": 4, "color": 2, "swap": 1, "replace": 0.5}  # by how often each is tried
_AREA = 256 * 256  # in pixels
_ZOOMS = (0.84, 0.84, 0.72, 0.6)  # the share of the photo's side that a shot shows
_PLAIN_GROUND = 0.2  # the chance of each of these
_OWN_THING = 0.35
_OTHER_POSE = 0.15
_TRIES = 30


@dataclass(frozen=True)
class Style:
    """How things stand in a family of pairs."""

    name: str
    sides: tuple[float, float]  # a thing's share of a shot's side, as a square of equal area
    longest: float  # share of a shot's width or height
    most_covered: float  # the share of one thing that another may hide
    depth: float  # the spread of the logarithm of a moved thing's change in size
    in_front: float = 0  # the chance that a new thing steps before another
    drab: float = 0  # the chance that a thing is nearly the colour of the photo
    soft: float = 0  # the chance that the shots are out of focus


APART = Style("varied", sides=(0.06, 0.5), longest=0.7, most_covered=0.1, depth=0.18)
CROWDED = Style(
    "crowded", sides=(0.09, 0.85), longest=0.95, most_covered=1, depth=0.35, in_front=0.5, drab=0.3, soft=0.4
)


@dataclass(frozen=True)
class Stage:
    ground: Image.Image
    zoom: float
    cutouts: Sequence[Cutout]
    weights: Sequence[float]  # of the cut-outs
    style: Style
    rng: Random
    shows_the_photo: bool  # and not a plain ground made from it

    def first_layout(self, native: Pasted | None) -> Layout:
        layout = {0: native} if native else {}
        for _ in range(self.rng.randint(1, 4)):
            layout = self._added(layout) or layout
        return layout

    def edited(self, layout: Layout) -> Layout:
        """After one edit that there is room for. A photo's own thing can only be dropped."""
        pasted = [key for key, thing in layout.items() if not thing.is_native]
        for edit in self.rng.choices(list(EDITS), list(EDITS.values()), k=_TRIES):
            keys = self.rng.sample(pasted, len(pasted))
            result = None
            if edit == "add":
                result = self._added(layout)
            elif edit == "drop" and layout:
                result = _without(layout, self.rng.choice(list(layout)))
            elif edit == "move" and keys:
                result = self._moved(layout, keys[0])
            elif edit == "color" and keys:
                tint = self.rng.choice([tint for tint in TINTS if not is_like(layout[keys[0]], tint)])
                result = layout | {keys[0]: replace(layout[keys[0]], tint=tint)}
            elif edit == "swap" and len(keys) > 1:
                first, second = layout[keys[0]], layout[keys[1]]
                swapped = {keys[0]: _at(self._reposed(first), second), keys[1]: _at(self._reposed(second), first)}
                result = self._if_apart(layout | swapped)
            elif edit == "replace" and keys:
                successor = {self._new_key(): _at(self._new(), layout[keys[0]])}
                result = self._if_apart(_without(layout, keys[0]) | successor)
            if result is not None:
                return result
        return layout

    def _added(self, layout: Layout) -> Layout | None:
        thing, others = self._new(), list(layout.values())
        smaller = [other for other in others if other.area < thing.area]
        if smaller and happens(self.style.in_front, self.rng):
            return layout | {self._new_key(): self._in_front_of(self.rng.choice(smaller), thing)}
        placed = self._placed(thing, others)
        return layout | {self._new_key(): placed} if placed else None

    def _in_front_of(self, other: Pasted, thing: Pasted) -> Pasted:
        centred = _at(thing, other)
        across, down = (round(self.rng.uniform(-0.3, 0.3) * side) for side in thing.picture.size)
        return replace(centred, x=centred.x + across, y=centred.y + down)

    def _moved(self, layout: Layout, key: int) -> Layout | None:
        thing = layout[key]
        moved = self._reposed(thing)
        if self.rng.random() < _OTHER_POSE:  # another cut-out of its name stands in for a person who has turned round
            other = self.rng.choice([cutout for cutout in self.cutouts if cutout.name == thing.name])
            moved = replace(thing, picture=self._sized(other, thing.area**0.5))
        placed = self._placed(moved, list(layout.values()))
        return layout | {key: placed} if placed else None

    def _new(self) -> Pasted:
        (cutout,) = self.rng.choices(self.cutouts, self.weights)
        share = math.exp(self.rng.triangular(*map(math.log, self.style.sides)))
        tint = self.rng.choice(list(TINTS)) if self.rng.random() < 0.15 else ""
        picture = self._sized(cutout, share * self.zoom * _AREA**0.5)
        if happens(self.style.drab, self.rng):
            picture = _drab(picture, self.ground, self.rng)
        return Pasted(cutout.name, picture, 0, 0, tint)

    def _new_key(self) -> int:
        return self.rng.getrandbits(32)

    def _sized(self, cutout: Cutout, side: float) -> Image.Image:
        with Image.open(cutout.path) as picture:
            filling = min(self.ground.width / picture.width, self.ground.height / picture.height)
            room = self.style.longest * self.zoom * filling
            return _scaled(picture, min(side / math.prod(picture.size) ** 0.5, room))

    def _reposed(self, thing: Pasted) -> Pasted:
        """A thing that was moved is seldom put down as it stood, or as far away."""
        picture = ImageOps.mirror(thing.picture) if self.rng.random() < 0.4 else thing.picture
        picture = picture.rotate(self.rng.gauss(0, 12), Image.Resampling.BICUBIC, expand=True)
        picture = picture.crop(picture.getchannel("A").getbbox())
        return replace(thing, picture=_scaled(picture, math.exp(self.rng.gauss(0, self.style.depth))))

    def _placed(self, thing: Pasted, others: Sequence[Pasted]) -> Pasted | None:
        """Its middle is in an ordinary shot, but may be so near the edge that another shot misses it."""
        reach = 0.45 * self.zoom
        for _ in range(_TRIES):
            x, y = (side * (0.5 + self.rng.uniform(-reach, reach)) for side in self.ground.size)
            placed = replace(thing, x=round(x - thing.picture.width / 2), y=round(y - thing.picture.height / 2))
            if all(covered_share(placed, other) <= self.style.most_covered for other in others):
                return placed
        return None

    def _if_apart(self, layout: Layout) -> Layout | None:
        things = list(layout.values())
        covered = (covered_share(thing, other) for n, thing in enumerate(things) for other in things[:n])
        return layout if all(share <= self.style.most_covered for share in covered) else None


def happens(chance: float, rng: Random) -> bool:
    """What cannot happen draws no number, so a style's pictures do not depend on what only another style has."""
    return chance > 0 and rng.random() < chance


def set_stage(
    photo: Photo, cutouts: Sequence[Cutout], weights: Sequence[float], style: Style, rng: Random
) -> tuple[Stage, Layout]:
    size = (round((_AREA * photo.aspect) ** 0.5), round((_AREA / photo.aspect) ** 0.5))
    ground = load_image(photo.path).resize(size, Image.Resampling.BICUBIC)
    own = [instance for instance in photo.instances if is_removable(instance.box)]
    native = None
    is_plain = rng.random() < _PLAIN_GROUND
    if is_plain:
        ground = _plain(ground, rng)
    elif own and rng.random() < _OWN_THING:
        instance = rng.choice(own)
        ground, native = lifted(ground, instance.name, instance.box, rng) or (ground, None)
    stage = Stage(ground, rng.choice(_ZOOMS), cutouts, weights, style, rng, shows_the_photo=not is_plain)
    return stage, stage.first_layout(native)


def _plain(photo: Image.Image, rng: Random) -> Image.Image:
    """Like a table before a wall, or a stretch of road: there is little by which to tell how the camera moved."""
    if rng.random() < 0.5:
        side = round(rng.uniform(0.15, 0.35) * min(photo.size))
        left, top = rng.randint(0, photo.width - side), rng.randint(0, photo.height - side)
        return photo.resize(photo.size, Image.Resampling.BICUBIC, (left, top, left + side, top + side))
    smooth = np.array(photo.filter(ImageFilter.GaussianBlur(40)))
    horizon = round(rng.uniform(0.2, 0.7) * photo.height)
    smooth[horizon:] = cv2.convertScaleAbs(smooth[horizon:], alpha=rng.uniform(0.15, 1.6))
    return Image.fromarray(smooth)


def _drab(picture: Image.Image, ground: Image.Image, rng: Random) -> Image.Image:
    """Like a grey jumper before a grey wall."""
    red, green, blue = (rng.uniform(0.6, 1) * np.asarray(ground).mean((0, 1))).astype(int).tolist()
    wash = Image.new("RGBA", picture.size, (red, green, blue))
    wash.putalpha(picture.getchannel("A"))
    return Image.blend(picture, wash, rng.uniform(0.3, 0.7))


def _scaled(picture: Image.Image, scale: float) -> Image.Image:
    return picture.resize((max(6, round(picture.width * scale)), max(6, round(picture.height * scale))))


def _at(thing: Pasted, other: Pasted) -> Pasted:
    """With its middle where the other's is."""
    x = other.x + (other.picture.width - thing.picture.width) // 2
    y = other.y + (other.picture.height - thing.picture.height) // 2
    return replace(thing, x=x, y=y)


def _without(layout: Layout, key: int) -> Layout:
    return {other: thing for other, thing in layout.items() if other != key}
