"""Pairs whose changes are known: parts of the example photos, pasted into another photo."""

from random import Random

from PIL import Image, ImageDraw, ImageOps

from captioning import load_image
from captioning.core.storage import ASSETS

SIDE = 448
# The photo, and the thing's left, top, right and bottom in it, from 0 to 1.
THINGS = {
    "cat": ("cat.jpg", (0.05, 0, 0.85, 1)),
    "cup": ("coffee.jpg", (0.12, 0, 0.82, 1)),
    "person": ("astronaut.jpg", (0.05, 0, 0.75, 0.9)),
}


def pasted(ground, size=130, **corners):
    """`corners` has the top left of each thing that is wanted."""
    picture = load_image(ground).resize((SIDE, SIDE))
    disc = Image.new("L", (size, size))
    ImageDraw.Draw(disc).ellipse((0, 0, size, size), fill=255)
    for name, corner in corners.items():
        file, box = THINGS[name]
        photo = load_image(ASSETS / "examples" / file)
        part = photo.crop([share * side for share, side in zip(box, 2 * photo.size, strict=True)])
        picture.paste(part.resize((size, size)), corner, disc)
    return picture


def part_of(photo, seed):
    """One of many different pictures that an example photo can give."""
    rng = Random(seed)
    picture = load_image(ASSETS / "examples" / photo)
    width, height = (rng.uniform(0.5, 0.9) * side for side in picture.size)
    left, top = rng.uniform(0, picture.width - width), rng.uniform(0, picture.height - height)
    part = picture.crop((left, top, left + width, top + height))
    return ImageOps.mirror(part) if rng.random() < 0.5 else part
