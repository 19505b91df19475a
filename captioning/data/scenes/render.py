"""A scene, a camera and a look → a picture."""

import math
from functools import lru_cache

import numpy as np
from PIL import Image

from captioning.core.scenes import PICTURE_SIZE, SHAPES, Camera, Floats, Scene, Thing
from captioning.data.scenes import tracer
from captioning.data.scenes.looks import FLOOR_PATTERNS, Look

NAMEABLE = 0.35  # a person can name a thing whose pixels fill this share of its box


def render(scene: Scene, camera: Camera, look: Look, size: tuple[int, int] = PICTURE_SIZE) -> Image.Image:
    """The view is always 3:2; another `size` squashes it, as a backbone's input is squashed."""
    things = np.hstack([_geometry(scene), np.array([look.palette[thing.color] for thing in scene]).reshape(-1, 3)])
    lights = np.array([(*light.position, *light.color, light.softness, *light.pool) for light in look.lights])
    setting = np.array(
        [
            look.ambient,
            look.floor,
            (FLOOR_PATTERNS.index(look.pattern), look.pattern_scale, look.pattern_strength),
            (look.bevel, look.gloss, look.sheen),
            (look.sky, look.backdrop_top, 0),
        ]
    )
    rough, final = np.empty((2, size[1], size[0], 3))
    tracer.shade(things, lights, setting, camera.frame(), rough, final)
    encoded = (final.astype(np.float32) * look.exposure).clip(0, 1) ** np.float32(1 / look.gamma)
    return Image.fromarray((encoded * 255 + 0.5).astype(np.uint8))


def is_in_view(thing: Thing, scene: Scene, camera: Camera, least: float = NAMEABLE) -> bool:
    """Whether pixels of the thing fill at least this share of its whole box."""
    left, top, right, bottom = camera.box(thing)
    return shown_areas(scene, camera)[scene.index(thing)] >= least * (right - left) * (bottom - top)


@lru_cache(64)
def shown_areas(scene: Scene, camera: Camera) -> tuple[float, ...]:
    """The share of the picture that each thing fills."""
    owners = np.empty((48, 72), np.int8)
    tracer.identify(_geometry(scene), camera.frame(), owners)
    pixels = np.bincount(owners[owners >= 0], minlength=len(scene))
    return tuple((pixels / owners.size).tolist())


def _geometry(scene: Scene) -> Floats:
    rows = [
        (t.x, t.y, t.half_side, math.cos(t.turn), math.sin(t.turn), SHAPES.index(t.shape), t.material == "metal")
        for t in scene
    ]
    return np.array(rows, np.float64).reshape(-1, tracer.PAINT)
