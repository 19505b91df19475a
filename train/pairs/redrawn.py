"""The training pairs of "mvam-edits": the changes of `varied.py`, those in place, and cameras from fixed to far off."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from random import Random

import cv2
import numpy as np
from PIL import Image, ImageFilter, ImageOps

from captioning.core.example import Example, Instance
from captioning.core.storage import replacing
from captioning.core.verdict import SEVERAL
from captioning.models.mvam.things import MOST_CHANGES
from train.pairs.cutouts import Cutout, Photo
from train.pairs.redrawing import Drawn, Studio, bent, disturbed
from train.pairs.shots import Pasted, Shot, relit, scene_with, take_shot, with_shadows_of
from train.pairs.staging import APART, CROWDED, Layout, set_stage
from train.pairs.varied import PLAIN_NAMES, is_hidden, proven_events
from train.pairs.wording import Event, describe

_STYLES = (replace(APART, sides=(0.04, 0.5)), replace(CROWDED, most_covered=0.6, in_front=0.3))
# Each view is made from an earlier one, by an edit or by none. So most pairs differ in one thing.
_VIEWS = ((0, False), (0, False), (0, False), (0, True), (0, True), (0, True), (0, True), (3, True))
_MOST_PAIRS = {0: 2, 1: 7, 2: 2, 3: 1}  # of one photo, by their number of changes
_CAMERAS = {"fixed": 3, "hand-held": 5, "far": 2}  # by how often
_TWINS = 0.25  # the chance of each of these in a family
_OWN_THING = 0.5
_TURNS_GREY = 0.1
_GOES_ROUND = 0.25  # one shot is from so far round that no homography fits it
_BLACK_AND_WHITE = 0.05
_SUNNY = 0.4
_LEAST_COLOUR = 14  # between a pixel's channels, on average, for a picture to have a colour to lose
_WHOLE = (0.0, 0.0, 1.0, 1.0)
_CHANGES = {"picture": "color"}  # what the judge calls a kind, where that is another word


def make_redrawn_family(
    name: str,
    photo: Photo,
    cutouts: Sequence[Cutout],
    weights: Sequence[float],
    lookalikes: Mapping[str, Sequence[tuple[Photo, Instance]]],
    folder: Path,
) -> Iterator[Example]:
    rng = Random(f"redrawn pairs {name}")
    studio, first = _first_layout(photo, cutouts, weights, lookalikes, rng)
    layouts: list[Layout] = []
    for source, is_edited in _VIEWS:
        layout = layouts[source] if layouts else first
        layouts.append(studio.edited(layout) if is_edited else layout)
    shots = _shots(studio, layouts, rng)

    is_colourful = np.ptp(np.asarray(shots[1].picture), axis=-1).mean() > _LEAST_COLOUR
    turns_grey = is_colourful and rng.random() < _TURNS_GREY
    is_black_and_white = not turns_grey and rng.random() < _BLACK_AND_WHITE
    goes_round = not turns_grey and rng.random() < _GOES_ROUND
    if goes_round:
        shots[1] = _from_the_side(
            replace(shots[1], picture=bent(shots[1].picture, rng.uniform(0.03, 0.12), rng, 3)), rng
        )
    files = [folder / f"{number}.jpg" for number in range(len(shots))]
    for number, (shot, file) in enumerate(zip(shots, files, strict=True)):
        is_grey = is_black_and_white or (turns_grey and number == 1)
        with replacing(file, durable=False) as scratch:
            (ImageOps.grayscale(shot.picture) if is_grey else shot.picture).save(
                scratch, quality=rng.choice((50, 75, 90, 95))
            )

    def events_of(before: int, after: int) -> list[Event] | None:
        if turns_grey and 1 in (before, after):
            is_alone = {before, after} == {0, 1}
            return [Event("picture", "", _WHOLE, _WHOLE, "gray" if after == 1 else "colorful")] if is_alone else None
        if goes_round and 1 in (before, after):  # its boxes are not known
            return [] if {before, after} == {0, 1} else None
        events = proven_events(layouts[before], layouts[after], shots[before], shots[after], _event, _is_hidden)
        return None if events and is_black_and_white and any(event.color for event in events) else events

    made: Counter[int] = Counter()
    unedited, *others = combinations(range(len(shots)), 2)
    for pair in [unedited, *rng.sample(others, len(others))]:
        both_ways = {way: events for way in (pair, pair[::-1]) if (events := events_of(*way)) is not None}
        count = len(next(iter(both_ways.values()), ()))
        if not both_ways or count > MOST_CHANGES or made[count] == _MOST_PAIRS[count]:
            continue
        made[count] += 1
        for (before, after), events in both_ways.items():
            kind = events[0].kind if count == 1 else SEVERAL if count else "none"
            yield Example(
                id=f"{name}-{before}-{after}",
                pictures=(files[before], files[after]),
                captions=describe(events, rng, person_share=0, tells_places_in_place=False),
                split="train",
                group=name,
                change=_CHANGES.get(kind, kind),
                boxes=(tuple(e.before for e in events if e.before), tuple(e.after for e in events if e.after)),
            )


def _first_layout(
    photo: Photo,
    cutouts: Sequence[Cutout],
    weights: Sequence[float],
    lookalikes: Mapping[str, Sequence[tuple[Photo, Instance]]],
    rng: Random,
) -> tuple[Studio, Layout]:
    stage, layout = set_stage(photo, cutouts, weights, rng.choice(_STYLES), rng)
    studio = Studio(**vars(stage), lookalikes=lookalikes)
    layout = {key: replace(thing, tint="") for key, thing in layout.items()}
    pasted = [thing for thing in layout.values() if not thing.is_native]
    if pasted and rng.random() < _TWINS:
        for _ in range(rng.randint(1, 4)):
            layout = studio.with_a_twin(pasted[0], layout) or layout
    if stage.shows_the_photo and len(pasted) == len(layout) and rng.random() < _OWN_THING:
        layout = studio.with_its_own(photo, dict(list(layout.items())[:1]))
    return studio, layout


# ── Cameras ───────────────────────────────────────────────────────────────────────────────────────────────────────────


def _shots(studio: Studio, layouts: Sequence[Layout], rng: Random) -> list[Shot]:
    (camera,) = rng.choices(list(_CAMERAS), list(_CAMERAS.values()))
    unsteadiness = rng.uniform(2, 5) if camera == "far" else rng.uniform(0.05, 1.7)
    depth = rng.choice((1, 2, 4) if camera == "far" else (0, 0, 1, 2))
    slant = (rng.uniform(-1, 1), rng.uniform(-0.3, 0.4)) if rng.random() < _SUNNY else None
    blur = rng.uniform(0.6, 1.8) if rng.random() < studio.style.soft else 0
    light_changes = rng.random() < (0.4 if camera == "fixed" else 0.8)

    shots = []
    for number, layout in enumerate(layouts):
        things = list(layout.values())
        ground = with_shadows_of(things, studio.ground, slant) if slant else studio.ground
        edited = [thing for thing in (*things, *layouts[0].values()) if not _is_in_both(thing, layout, layouts[0])]
        if camera == "fixed":
            shot = _cropped(scene_with(things, disturbed(ground, edited, rng) if edited else ground), studio.zoom)
        else:
            shot = take_shot(ground, things, unsteadiness, depth, rng, zoom=studio.zoom)
        if camera == "far" and number:
            shot = _from_the_side(shot, rng)
        picture = relit(shot.picture, rng) if light_changes else shot.picture
        shots.append(replace(shot, picture=picture.filter(ImageFilter.GaussianBlur(blur * rng.uniform(0.7, 1.2)))))
    return shots


def _is_in_both(thing: Pasted, first: Layout, second: Layout) -> bool:
    return all(any(thing is other for other in layout.values()) for layout in (first, second))


def _cropped(scene: Image.Image, zoom: float) -> Shot:
    margin = np.multiply(scene.size, (1 - zoom) / 2)
    picture = scene.resize(scene.size, Image.Resampling.BICUBIC, (*margin, *(scene.size - margin)))
    homography = np.diag([1 / (zoom * scene.width), 1 / (zoom * scene.height), 1])
    homography[:2, 2] = -(1 - zoom) / (2 * zoom)
    return Shot(picture, homography)


def _from_the_side(shot: Shot, rng: Random) -> Shot:
    """Rolled and foreshortened. It shows a part of the shot, so that no border of that comes into view."""
    unit = np.array([(0, 0), (1, 0), (1, 1), (0, 1)], np.float32)
    along_the_edges = rng.uniform(0, 0.3) * (np.roll(unit, rng.choice((-1, 1)), 0) - unit)
    inwards = (0.5 - unit) * np.array([[rng.uniform(0, 0.3) for _ in range(2)] for _ in unit])
    homography = cv2.getPerspectiveTransform((unit + along_the_edges + inwards).astype(np.float32), unit)
    to_pixels = np.diag([*shot.picture.size, 1.0])
    in_pixels = to_pixels @ homography @ np.linalg.inv(to_pixels)
    pixels = cv2.warpPerspective(np.asarray(shot.picture), in_pixels, shot.picture.size, borderMode=cv2.BORDER_REFLECT)
    return Shot(Image.fromarray(pixels), homography @ shot.homography)


# ── What happened ─────────────────────────────────────────────────────────────────────────────────────────────────────


def _is_hidden(key: int, own: Layout, other: Layout) -> bool:
    """What took a thing's place does not hide it."""
    return is_hidden(own[key], own, {each: thing for each, thing in other.items() if each != key})


def _event(old: Pasted | None, new: Pasted | None, first: Shot, second: Shot) -> Event | None:
    if not old:
        assert new
        return Event("add", _name_of(new), None, second.box(new))
    if not new:
        return Event("drop", _name_of(old), first.box(old), None)

    boxes = first.box(old), second.box(new)
    steps = np.subtract(old.bounds, new.bounds).reshape(2, 2).mean(0) / old.picture.size
    if _drawing_of(old) is _drawing_of(new):
        return Event("move", _name_of(old), *boxes) if np.hypot(*steps) > 0.45 else None
    if np.hypot(*steps) > 0.35:
        return None  # it was both moved and redrawn
    if old.name != new.name:
        return Event("replace", _name_of(old), *boxes, successor=_name_of(new))
    if isinstance(new, Drawn) and new.paint:
        return Event("color", _name_of(old), *boxes, new.paint)
    return Event("altered", _name_of(old), *boxes)


def _drawing_of(thing: Pasted) -> object:
    return thing.drawing if isinstance(thing, Drawn) else None


def _name_of(thing: Pasted) -> str:
    return PLAIN_NAMES.get(thing.name, thing.name)
