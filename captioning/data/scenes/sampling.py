"""Seeded scenes, edits and cameras."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations, product
from random import Random

from captioning.core.scenes import CHANGES, COLORS, MATERIALS, REVERSED, SHAPES, SIZES, Camera, Change, Scene, Thing
from captioning.data.scenes.language import ATTRIBUTES
from captioning.data.scenes.render import Look, is_in_view, relit, sample_look, shown_areas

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


# ── Harder scenes: close, low cameras, things that hide one another, and twins ────────────────────────────────────────
# Here the camera's move alone often hides or uncovers a thing. So a change counts only if the two pictures prove it.

_EDITS = tuple(kind for kind in CHANGES if kind != "none")
_GLIMPSE = 0.15  # the share of its box that a missing thing would have filled, or nobody could tell that it is missing
_CAMERA_CLEARANCE = 2.5  # from every thing's place on the floor
_USUAL_FIELD_OF_VIEW = 49  # degrees; distances are given for this lens
_UNSTEADINESS = (0.15, 1.6)  # as in the ordinary scenes
_TWINS = 0.4  # the share of lookalikes that are plain copies


@dataclass(frozen=True)
class Staging:
    """The ranges from which a scene and its camera are drawn."""

    elevation: tuple[float, float]  # degrees
    distance: tuple[float, float]
    things: tuple[int, int]
    half_hidden: int = 0  # at least this many things show less than half of what they would show alone
    lookalikes: float = 0.0  # the chance that a thing copies another, wholly or but for one attribute


CLOSE = Staging(elevation=(11, 22), distance=(7.5, 9.5), things=(7, 10), half_hidden=2)
# By their weights. By chance alone only one thing in twenty has a twin, which is too few to learn from.
_MIXTURE = {
    Staging(elevation=(15, 46), distance=(8.2, 14), things=(3, 10), lookalikes=0.25): 0.65,
    Staging(elevation=(10, 30), distance=(7, 11), things=(5, 10), half_hidden=1, lookalikes=0.25): 0.35,
}


@dataclass(frozen=True)
class CrowdedFamily(Family):
    """Its `edits` may hold a third view of the original, "again", which makes three distractors of one."""

    def pairs(self, *, every: bool = False) -> Iterator[tuple[str, str, Change]]:
        if not every:
            yield from super().pairs()
            return
        views = self.views()
        unedited = [name for name in views if name not in _EDITS]
        for first, second in (*combinations(unedited, 2), *product(unedited, _EDITS)):
            kind = second if second in _EDITS else "none"
            change = change_between(kind, views[first], views[second])
            if is_provable(change):
                yield first, second, change
                yield second, first, change_between(REVERSED.get(kind, kind), views[second], views[first])

    def unnamed_in(self, change: Change) -> list[Thing]:
        _, scene, camera = change.subject
        return [thing for thing in scene if not is_in_view(thing, scene, camera)]


def sample_close_family(seed: str) -> Family:
    return _sample(Random(f"scene {seed}"), CLOSE, unedited=("none",))


def sample_mixed_family(seed: str) -> Family:
    """For training: ordinary and close scenes, with twins, and with three views of the original."""
    rng = Random(f"scene {seed}")
    (staging,) = rng.choices(list(_MIXTURE), list(_MIXTURE.values()))
    return _sample(rng, staging, unedited=("none", "again"))


def is_provable(change: Change) -> bool:
    """Whether the changed thing can be named where it stands, and would be glimpsed where it is missing."""
    sides = ((change.old, change.before, change.camera_before), (change.new, change.after, change.camera_after))
    if not all(is_in_view(thing, scene, camera) for thing, scene, camera in sides if thing):
        return False
    if change.kind == "add" and change.new:
        return is_in_view(change.new, change.after, change.camera_before, _GLIMPSE)
    if change.kind == "drop" and change.old:
        return is_in_view(change.old, change.before, change.camera_after, _GLIMPSE)
    return True


def half_hidden(scene: Scene, camera: Camera) -> list[Thing]:
    """The things of which others cover more than half."""
    areas = zip(scene, shown_areas(scene, camera), strict=True)
    return [thing for thing, area in areas if area < shown_areas((thing,), camera)[0] / 2]


def _sample(rng: Random, staging: Staging, unedited: tuple[str, ...]) -> Family:
    style = rng.choice(("studio", "varied"))
    while True:
        look = _staged(sample_look(style, rng), staging, rng)
        scene = _scene(look, staging, rng)
        unsteadiness = rng.uniform(*_UNSTEADINESS)
        views = {
            name: View(scene, strayed(look.camera, unsteadiness, rng), relit(look, rng))
            for name in ("original", *_EDITS, *unedited)
        }
        if not all(_stands_clear(view) for view in views.values()):
            continue
        original = views.pop("original")
        if len(half_hidden(scene, original.camera)) < staging.half_hidden:
            continue
        edits = {kind: edit for kind in _EDITS if (edit := _provable_edit(kind, original, views[kind], rng))}
        if len(edits) == len(_EDITS):
            return CrowdedFamily(original, views | edits)


def _staged(look: Look, staging: Staging, rng: Random) -> Look:
    # A longer lens stands further back, so that the things fill about as much of the picture.
    usual, own = (math.tan(math.radians(angle / 2)) for angle in (_USUAL_FIELD_OF_VIEW, look.camera.field_of_view))
    distance = rng.uniform(*staging.distance) * usual / own
    return replace(look, camera=replace(look.camera, elevation=rng.uniform(*staging.elevation), distance=distance))


def _scene(look: Look, staging: Staging, rng: Random) -> Scene:
    scene: Scene = ()
    for _ in range(rng.randint(*staging.things)):
        thing = new_thing(look, rng)
        if scene and rng.random() < staging.lookalikes:
            thing = _lookalike(rng.choice(scene), thing, rng)
        if placed := on_the_floor(thing, scene, rng):
            scene += (placed,)
    return scene


def _lookalike(model: Thing, fresh: Thing, rng: Random) -> Thing:
    """A twin, or a thing that is nearly one: it has one attribute of the fresh thing."""
    if rng.random() < _TWINS:
        return replace(model, turn=fresh.turn)
    attribute = rng.choice(ATTRIBUTES)
    radius = fresh.radius if attribute == "size" else model.radius
    return replace(model, radius=radius, turn=fresh.turn, **{attribute: getattr(fresh, attribute)})


def _stands_clear(view: View) -> bool:
    position = view.camera.frame()[0]
    return all(math.dist(position, (thing.x, thing.y, 0)) >= _CAMERA_CLEARANCE for thing in view.scene)


def _provable_edit(kind: str, original: View, view: View, rng: Random) -> View | None:
    for _ in range(TRIES):
        scene = edited(view.scene, kind, rng.randrange(len(view.scene)), view.look, rng)
        if scene is None:
            continue
        candidate = replace(view, scene=scene)
        if _stands_clear(candidate) and is_provable(change_between(kind, original, candidate)):
            return candidate
    return None
