"""A scene, a camera and a look → a picture. Wide variety in looks keeps a model from learning this renderer."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from random import Random

import numpy as np
from PIL import Image

from captioning.core.scenes import COLORS, PICTURE_SIZE, SHAPES, Camera, Floats, Scene, Thing
from captioning.data.scenes import tracer

Color = tuple[float, float, float]
FLOOR_PATTERNS = ("plain", "mottled", "planks", "tiles")


@dataclass(frozen=True)
class Light:
    position: tuple[float, float, float]
    color: Color
    softness: float  # the angle that it fills, in radians
    pool: tuple[float, float, float]  # x, y and radius of the patch that it lights best


@dataclass(frozen=True)
class Look:
    camera: Camera  # each view strays from this one
    radii: tuple[float, float]  # of small and large things
    lights: tuple[Light, ...]
    ambient: Color
    floor: Color
    pattern: str
    pattern_scale: float
    pattern_strength: float
    sky: float  # how bright the ceiling is in a reflection
    backdrop_top: float  # the sine of the angle at which the backdrop gives way to the ceiling
    bevel: float  # as a share of a thing's half side
    gloss: float  # sharpness of highlights on metal
    sheen: float  # strength of highlights on rubber
    palette: dict[str, Color]
    exposure: float
    gamma: float


def sample_look(style: str, rng: Random) -> Look:
    """`style` "studio" is near CLEVR's look and "varied" strays from it. "dusk" is never trained on."""
    wide = style != "studio"
    azimuth = rng.uniform(0, 360)
    field_of_view = rng.uniform(36, 60) if wide else rng.uniform(46, 52)
    # A longer lens stands further back, so that the things fill about as much of the picture.
    distance = rng.uniform(8.2, 14) * math.tan(math.radians(24.5)) / math.tan(math.radians(field_of_view / 2))
    camera = Camera(azimuth, rng.uniform(15, 46), distance, field_of_view, rng.gauss(0, 2.0 if wide else 0.5))
    bearings = [rng.uniform(0, 360) for _ in range(rng.randint(1, 3))] if wide else [20, 155, -100]
    lights = [_light(azimuth + bearing + rng.gauss(0, 20), rng, 0.2 if wide else 0.07) for bearing in bearings]
    # A broad light from above the camera, without a pool, keeps the fronts of things readable.
    front = _light(azimuth + rng.gauss(0, 25), rng, 0.03)
    lights.append(replace(front, softness=rng.uniform(0.15, 0.5), pool=(0.0, 0.0, 30.0)))
    look = Look(
        camera=camera,
        radii=(rng.uniform(0.31, 0.42), rng.uniform(0.62, 0.76)) if wide else (0.35, 0.7),
        lights=tuple(lights),
        ambient=_tinted(rng.uniform(0.1, 0.4 if wide else 0.28), 0.08 if wide else 0.02, rng),
        floor=_tinted(rng.uniform(0.15, 0.95), 0.22, rng) if wide else _tinted(rng.uniform(0.42, 0.62), 0.015, rng),
        pattern=rng.choice(("plain", "plain", "mottled", "planks")) if wide else "plain",
        pattern_scale=rng.uniform(0.5, 2.5),
        pattern_strength=rng.uniform(0.05, 0.35),
        sky=rng.uniform(0.0, 0.35) if wide else rng.uniform(0.005, 0.05),
        backdrop_top=rng.uniform(0.05, 0.65),
        bevel=rng.uniform(0.02, 0.22) if wide else rng.uniform(0.07, 0.16),
        gloss=math.exp(rng.uniform(3.2, 6)),
        sheen=rng.uniform(0, 0.06),
        palette={name: _paint(color, 0.14 if wide else 0.06, rng) for name, color in COLORS.items()},
        exposure=rng.uniform(0.55, 1.5) if wide else rng.uniform(0.5, 1.05),
        gamma=rng.uniform(1.7, 2.4) if wide else rng.uniform(2.05, 2.3),
    )
    return _at_dusk(look, rng) if style == "dusk" else look


def relit(look: Look, rng: Random) -> Look:
    """The same look a moment later: no two views have quite the same light."""
    lights = []
    for light in look.lights:
        x, y, z = (axis + rng.gauss(0, 0.4) for axis in light.position)
        pool = (light.pool[0] + rng.gauss(0, 0.3), light.pool[1] + rng.gauss(0, 0.3), light.pool[2])
        lights.append(replace(light, position=(x, y, max(z, 1.5)), pool=pool))
    return replace(look, lights=tuple(lights), exposure=look.exposure * math.exp(rng.gauss(0, 0.06)))


def _at_dusk(look: Look, rng: Random) -> Look:
    bearing = math.radians(look.camera.azimuth + rng.choice((-1, 1)) * rng.uniform(40, 80))
    sun = Light((12 * math.cos(bearing), 12 * math.sin(bearing), 4.0), (0.6, 0.45, 0.32), 0.04, (0.0, 0.0, 30.0))
    return replace(
        look,
        camera=replace(look.camera, elevation=rng.uniform(48, 56), distance=look.camera.distance * 1.15),
        radii=(0.44, 0.8),
        lights=(sun, look.lights[-1]),
        ambient=(0.17, 0.19, 0.25),
        pattern="tiles",
        pattern_strength=rng.uniform(0.15, 0.3),
    )


def _light(bearing: float, rng: Random, tint: float) -> Light:
    angle, reach = math.radians(bearing), rng.uniform(4, 8)
    x, y = reach * math.cos(angle), reach * math.sin(angle)
    pool = (x * rng.uniform(0.4, 0.9), y * rng.uniform(0.4, 0.9), rng.uniform(2, 5))
    color = _tinted(rng.uniform(0.2, 0.5), tint, rng)
    return Light((x, y, rng.uniform(4.5, 9)), color, math.exp(rng.uniform(-3.5, -1.5)), pool)


def _tinted(brightness: float, spread: float, rng: Random) -> Color:
    warmth, green = rng.gauss(0, spread), rng.gauss(0, spread / 3)
    return brightness * math.exp(warmth), brightness * math.exp(green), brightness * math.exp(-warmth)


def _paint(color: tuple[int, int, int], spread: float, rng: Random) -> Color:
    # CLEVR uses its palette as linear light, which pales it. Other renderers decode it as sRGB.
    depth = 1 + abs(rng.gauss(0, spread * 2.5))
    red, green, blue = (min(1.0, (channel / 255) ** depth * math.exp(rng.gauss(0, spread / 2))) for channel in color)
    return red, green, blue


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
