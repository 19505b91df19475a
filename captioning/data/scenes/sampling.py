"""Seeded scenes, edits and cameras."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from random import Random

from captioning.core.scenes import CHANGES, COLORS, MATERIALS, REVERSED, SHAPES, SIZES, Camera, Change, Scene, Thing
from captioning.data.scenes.looks import Look, relit, sample_look
from captioning.data.scenes.render import is_in_view

SHORTEST_MOVE = 1.5  # about two cells
_GAP = 0.2  # between footprints
TRIES = 40


@dataclass(frozen=True)
class View:
    scene: Scene
    camera: Camera
    look: Look


@dataclass(frozen=True)
class Family:
    """One scene and an edit of each kind, every one with a camera of its own: seven pictures."""

    original: View
    edits: dict[str, View]  # by kind; "none" is the original seen again

    def views(self) -> dict[str, View]:
        return {"original": self.original, **self.edits}

    def pairs(self, *, every: bool = False) -> Iterator[tuple[str, str, Change]]:
        """The names of two views, and what changed: one pair of each kind, or all 22 ordered pairs."""
        views = self.views()
        for first in ("original", "none") if every else ("original",):
            for kind in CHANGES:
                if kind == first:
                    continue
                yield first, kind, change_between(kind, views[first], views[kind])
                if every:
                    yield kind, first, change_between(REVERSED.get(kind, kind), views[kind], views[first])

    def unnamed_in(self, change: Change) -> list[Thing]:
        """The things that a caption of this change may not name as a neighbour."""
        return []


def change_between(kind: str, before: View, after: View) -> Change:
    return Change(kind, before.scene, after.scene, before.camera, after.camera)


def sample_family(seed: str | int, style: str | None = None) -> Family:
    """The same seed gives the same family. Without a style, half are "studio" and half "varied"."""
    rng = Random(f"scene {seed}")
    style = style or rng.choice(("studio", "varied"))
    while True:
        look = sample_look(style, rng)
        unsteadiness = rng.uniform(0.15, 1.6)
        scene: Scene = ()
        for _ in range(rng.randint(3, 10)):
            scene += tuple(filter(None, [on_the_floor(new_thing(look, rng), scene, rng)]))
        cameras = [strayed(look.camera, unsteadiness, rng) for _ in range(len(CHANGES) + 1)]
        original, again = (View(scene, camera, relit(look, rng)) for camera in cameras[:2])
        edits = {
            kind: edit
            for kind, camera in zip(CHANGES[:-1], cameras[2:], strict=True)
            if (edit := _visible_edit(kind, [original, again], View(scene, camera, relit(look, rng)), rng))
        }
        if len(edits) == len(CHANGES) - 1:
            return Family(original, {**edits, "none": again})


def edited(scene: Scene, kind: str, index: int, look: Look, rng: Random) -> Scene | None:
    """The scene with thing `index` changed, or with a new thing; None when there is no room."""
    thing, others = scene[index], scene[:index] + scene[index + 1 :]
    result: Thing | None
    if kind == "none":
        return scene
    if kind == "drop":
        return others
    if kind == "add":
        others, result = scene, on_the_floor(new_thing(look, rng), scene, rng)
    elif kind == "move":
        result = on_the_floor(thing, others, rng, away_from=thing)
    elif kind == "color":
        result = replace(thing, color=rng.choice([color for color in COLORS if color != thing.color]))
    else:
        result = replace(thing, material=MATERIALS[1 - MATERIALS.index(thing.material)])
    return (*others, result) if result else None


def _visible_edit(kind: str, originals: list[View], view: View, rng: Random) -> View | None:
    for _ in range(TRIES):
        scene = edited(view.scene, kind, rng.randrange(len(view.scene)), view.look, rng)
        if scene is None:
            continue
        candidate = replace(view, scene=scene)
        change = change_between(kind, originals[0], candidate)
        sightings = [(change.new, candidate), *((change.old, original) for original in originals)]
        if all(is_in_view(thing, explanation.scene, explanation.camera) for thing, explanation in sightings if thing):
            return candidate
    return None


def new_thing(look: Look, rng: Random) -> Thing:
    size = rng.choice(SIZES)
    color, material, shape = rng.choice(list(COLORS)), rng.choice(MATERIALS), rng.choice(SHAPES)
    radius, turn = look.radii[SIZES.index(size)], rng.uniform(0, math.tau)
    return Thing(size, color, material, shape, 0.0, 0.0, round(radius, 3), round(turn, 3))


def on_the_floor(thing: Thing, others: Scene, rng: Random, away_from: Thing | None = None) -> Thing | None:
    """The thing at a free place; None when there is no room."""
    for _ in range(TRIES):
        placed = replace(thing, x=round(rng.uniform(-3, 3), 3), y=round(rng.uniform(-3, 3), 3))
        far_enough = away_from is None or placed.distance_to(away_from) >= SHORTEST_MOVE
        if far_enough and all(placed.distance_to(other) >= thing.radius + other.radius + _GAP for other in others):
            return placed
    return None


def strayed(camera: Camera, amount: float, rng: Random) -> Camera:
    return Camera(
        azimuth=round(camera.azimuth + rng.gauss(0, 4 * amount), 2),
        elevation=round(max(camera.elevation + rng.gauss(0, 2.5 * amount), 10), 2),
        distance=round(camera.distance * math.exp(rng.gauss(0, 0.05 * amount)), 2),
        field_of_view=round(camera.field_of_view, 2),
        roll=round(camera.roll + rng.gauss(0, 0.6 * amount), 2),
        target_x=round(rng.gauss(0, 0.2 * amount), 2),
        target_y=round(rng.gauss(0, 0.2 * amount), 2),
    )
