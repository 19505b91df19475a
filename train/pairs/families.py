"""One photo with things pasted in, shot twice as it is and once after each kind of edit: six pictures."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from random import Random

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from captioning.core.example import Example
from captioning.core.grid import Box
from captioning.core.pictures import load_image
from captioning.core.scenes import PICTURE_SIZE
from captioning.core.storage import replacing
from captioning.core.verdict import SEVERAL
from captioning.models.mvam.network import UNNAMED
from train.pairs.cutouts import Cutout, Photo, things_in
from train.pairs.shots import TINTS, Pasted, Shot, take_shot
from train.pairs.wording import Event, describe

KINDS = ("color", "add", "drop", "move")
_AREA = 256 * 256  # of a shot, in pixels
_SIDES, _SMALL_SIDES = (0.13, 0.36), (0.07, 0.14)  # a thing's share of the photo's side, as a square of equal area
Things = dict[str, Pasted]  # by the kind of edit that may touch each


def make_family(name: str, split: str, photo: Photo, cutouts: Sequence[Cutout], folder: Path) -> Iterator[Example]:
    """Every pasted thing but the edited one is in both pictures of a pair, so spotting a paste tells nothing."""
    rng = Random(f"photo pairs {name}")
    size = (round((_AREA * photo.aspect) ** 0.5), round((_AREA / photo.aspect) ** 0.5))
    background = load_image(photo.path).resize(size, Image.Resampling.BICUBIC)
    own = [(thing, box) for thing, box in things_in(photo) if is_removable(box)]
    if rng.random() < 0.5:
        background = ImageOps.mirror(background)
        own = [(thing, (1 - right, top, 1 - left, bottom)) for thing, (left, top, right, bottom) in own]
    # Training pairs are more varied than held-out ones, to prepare the model for real photographs.
    is_varied, native = split == "train", None
    if is_varied and own and (found := lifted(background, *rng.choice(own), rng)):
        background, native = found
    hardship = Random(f"hardship {name}").choices(("", "far", "small"), (14, 3, 3))[0] if is_varied else ""
    layouts = _layouts(size, cutouts, native, _SMALL_SIDES if hardship == "small" else _SIDES, rng)
    unsteadiness = rng.uniform(2, 4) if hardship == "far" else rng.uniform(0.05, 1.9 if is_varied else 1.5)
    depth = rng.choice((0, 0, 1, 2)) if is_varied else 0
    shots = {view: take_shot(background, [*each.values()], unsteadiness, depth, rng) for view, each in layouts.items()}
    for view, shot in shots.items():
        with replacing(folder / f"{view}.jpg", durable=False) as scratch:
            shot.picture.save(scratch, quality=rng.choice((55, 75, 90, 95)))

    pairs = [("original", view) for view in (*KINDS, "none")] + rng.sample([*combinations(KINDS, 2)], 1 + 2 * is_varied)
    if is_varied:
        pairs += [("none", view) for view in KINDS]
        pairs += [(second, first) for first, second in pairs]
    for first, second in pairs:
        events = list(_events(layouts[first], layouts[second], shots[first], shots[second]))
        if any(event.kind == "color" and not event.color for event in events):
            continue  # back to a colour of which we have no name
        edited = {*map(id, layouts[first].values())} ^ {*map(id, layouts[second].values())}
        things = [thing for view in (first, second) for thing in layouts[view].values() if id(thing) in edited]
        if is_varied and not all(shots[view].shows(thing) for view in (first, second) for thing in things):
            continue  # one shot misses the place, so no one could tell
        change = "none" if not events else events[0].kind if len(events) == 1 else SEVERAL
        grid = [(size[0] * x, size[1] * y) for x in (0.25, 0.75) for y in (0.25, 0.75)]
        moved = (shots[second].project(grid) - shots[first].project(grid)) * PICTURE_SIZE
        yield Example(
            id=f"{name}-{first}-{second}",
            pictures=(folder / f"{first}.jpg", folder / f"{second}.jpg"),
            captions=describe(events, rng, person_share=0.08 * is_varied),
            split=split,
            group=name,
            change=change,
            thing=events[0].name if len(events) == 1 and events[0].name != UNNAMED else "",
            boxes=(tuple(e.before for e in events if e.before), tuple(e.after for e in events if e.after)),
            shift=round(float(np.hypot(*moved.T).mean()), 2),
        )


def _events(before: Things, after: Things, first: Shot, second: Shot) -> Iterator[Event]:
    for key in KINDS:
        old, new = before.get(key), after.get(key)
        if old and new and old is not new:
            yield Event(key, old.name, first.box(old), second.box(new), new.tint if key == "color" else "")
        elif old and not new:
            yield Event("drop", old.name, first.box(old), None)
        elif new and not old:
            yield Event("add", new.name, None, second.box(new))


def _layouts(
    size: tuple[int, int], cutouts: Sequence[Cutout], native: Pasted | None, sides: tuple[float, float], rng: Random
) -> dict[str, Things]:
    """`native`, a thing of the photo's own, is the one that is dropped."""
    counts = Counter(cutout.name for cutout in cutouts)
    weights = [counts[cutout.name] ** -0.4 for cutout in cutouts]  # or nearly all would be dogs and people
    while True:
        things: Things = {"drop": native} if native else {}
        for key, cutout in zip(KINDS, rng.choices(cutouts, weights, k=len(KINDS)), strict=True):
            if key in things:
                continue
            if placed := _placed(_sized(cutout, size, sides, rng), list(things.values()), size, rng):
                things[key] = placed
        if len(things) == len(KINDS) and (moved := _placed(things["move"], list(things.values()), size, rng, 0.0)):
            break
    original = {key: thing for key, thing in things.items() if key != "add"}
    tint = rng.choice([tint for tint in TINTS if not is_like(things["color"], tint)])
    return {
        "original": original,
        "none": original,
        "color": original | {"color": replace(things["color"], tint=tint)},
        "add": things,
        "drop": {key: thing for key, thing in original.items() if key != "drop"},
        "move": original | {"move": moved},
    }


def is_like(thing: Pasted, tint: str) -> bool:
    opaque = np.asarray(thing.picture)[np.asarray(thing.picture)[..., 3] > 64]
    return bool(np.linalg.norm(np.subtract(TINTS.get(thing.tint) or opaque[:, :3].mean(0), TINTS[tint])) < 70)


def _sized(cutout: Cutout, size: tuple[int, int], sides: tuple[float, float], rng: Random) -> Pasted:
    with Image.open(cutout.path) as opened:
        picture = ImageOps.mirror(opened) if rng.random() < 0.5 else opened.copy()
    share = math.exp(rng.uniform(*map(math.log, sides)))
    scale = share * (_AREA / (picture.width * picture.height)) ** 0.5
    scale = min(scale, 0.6 * size[0] / picture.width, 0.6 * size[1] / picture.height)
    picture = picture.resize((max(4, round(picture.width * scale)), max(4, round(picture.height * scale))))
    return Pasted(cutout.name, picture, 0, 0, rng.choice(list(TINTS)) if rng.random() < 0.15 else "")


def _placed(
    thing: Pasted, others: list[Pasted], size: tuple[int, int], rng: Random, overlap: float = 0.1
) -> Pasted | None:
    """Well inside the photo, so that every shot shows it, and hardly covering another thing."""
    for _ in range(30):
        x, y = (
            round(rng.uniform(0.14 * side, 0.86 * side - own))
            for side, own in zip(size, thing.picture.size, strict=True)
        )
        placed = replace(thing, x=x, y=y)
        if all(covered_share(placed, other) <= overlap for other in others):
            return placed
    return None


def covered_share(a: Pasted, b: Pasted) -> float:
    width, height = (max(0, min(a.bounds[n + 2], b.bounds[n + 2]) - max(a.bounds[n], b.bounds[n])) for n in (0, 1))
    return width * height / min(a.area, b.area)


# ── A photo's own things ──────────────────────────────────────────────────────────────────────────────────────────────
# One is taken out of it, so that some changes show a thing that was never pasted.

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
