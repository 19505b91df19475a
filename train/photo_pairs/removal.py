"""Takes one of a photo's own things out of it, so that some changes show a thing that was never pasted."""

from random import Random

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from captioning.core.grid import Box
from train.photo_pairs.shots import Pasted

_RIM = 5  # pixels around the thing's box, over which the cover fades out
_CANDIDATES = 40


def is_removable(box: Box) -> bool:
    """Large enough to fill a cell, and far enough from the edges that every shot shows most of it."""
    left, top, right, bottom = box
    width, height = right - left, bottom - top
    return min(left, top, 1 - right, 1 - bottom) > 0.06 and min(width, height) > 0.06 and width * height < 0.14


def lifted(photo: Image.Image, name: str, box: Box, rng: Random) -> tuple[Image.Image, Pasted] | None:
    """The photo with the box covered by another part of itself, and the patch that makes it whole again."""
    corners = np.multiply(box, photo.size * 2).round() + np.multiply((-1, -1, 1, 1), _RIM)
    left, top, right, bottom = corners.astype(int).tolist()
    own, (width, height) = photo.crop((left, top, right, bottom)), (right - left, bottom - top)
    places = [(rng.randint(0, photo.width - width), rng.randint(0, photo.height - height)) for _ in range(_CANDIDATES)]
    covers = [
        photo.crop((x, y, x + width, y + height)) for x, y in places if abs(x - left) > width or abs(y - top) > height
    ]
    if not covers:
        return None
    fade = Image.new("L", own.size)
    ImageDraw.Draw(fade).rectangle((_RIM - 1, _RIM - 1, width - _RIM, height - _RIM), 255)
    rim = np.asarray(fade) == 0
    cover = min(covers, key=lambda cover: np.abs(np.asarray(cover, np.float32) - np.asarray(own))[rim].mean())
    covered = photo.copy()
    covered.paste(cover, (left, top), fade.filter(ImageFilter.GaussianBlur(_RIM / 3)))
    return covered, Pasted(name, own.convert("RGBA"), left, top, is_native=True)
