"""A small ray tracer, compiled by numba. Shadows are estimated from distances, so pictures have no noise.

Vectors are 3-tuples, which numba keeps in registers. `render.py` packs the arrays that are read here.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from captioning.core.scenes import Floats

Vector = tuple[float, float, float]
F = TypeVar("F", bound=Callable[..., object])

# Columns of `things`, rows of `setting`, and columns of `lights`.
X, Y, HALF, COS, SIN, SHAPE, METAL, PAINT = range(8)
AMBIENT, FLOOR, PATTERN, FINISH, SKY = range(5)
POSITION, COLOR, SOFTNESS, POOL = 0, 3, 6, 7
CUBE, SPHERE, CYLINDER = range(3)
MOTTLED, PLANKS, TILES = 1, 2, 3
ON_FLOOR, IN_SKY = -1, -2


def compiled(function: F) -> F:
    """Without reference counting, which would cost more than the arithmetic; nothing here allocates."""
    jit = numba.njit(fastmath=True, nogil=True, error_model="numpy", _nrt=False)(function)
    with suppress(RuntimeError):  # nowhere to write: compile at each start
        jit.enable_caching()
    return cast(F, jit)


@compiled
def _vector(table: Floats, row: int, column: int) -> Vector:
    return table[row, column], table[row, column + 1], table[row, column + 2]


@compiled
def _along(a: Vector, b: Vector, t: float) -> Vector:
    return a[0] + b[0] * t, a[1] + b[1] * t, a[2] + b[2] * t


@compiled
def _times(a: Vector, b: Vector) -> Vector:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@compiled
def _scaled(a: Vector, t: float) -> Vector:
    return a[0] * t, a[1] * t, a[2] * t


@compiled
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@compiled
def _unit(a: Vector) -> Vector:
    return _scaled(a, 1 / math.sqrt(_dot(a, a) + 1e-18))


@compiled
def _to_centre(things: Floats, k: int, point: Vector) -> Vector:
    return things[k, X] - point[0], things[k, Y] - point[1], things[k, HALF] - point[2]


@compiled
def _distance(things: Floats, k: int, point: Vector, bevel: float) -> float:
    """Signed distance from a point to thing k."""
    x, y, z = _to_centre(things, k, point)
    half = things[k, HALF]
    if things[k, SHAPE] == SPHERE:
        return math.sqrt(x * x + y * y + z * z) - half
    core = half * (1 - bevel)
    if things[k, SHAPE] == CUBE:
        a = abs(x * things[k, COS] + y * things[k, SIN]) - core
        b = abs(y * things[k, COS] - x * things[k, SIN]) - core
    else:
        a, b = math.sqrt(x * x + y * y) - core, -core
    c = abs(z) - core
    outside = (max(a, 0.0), max(b, 0.0), max(c, 0.0))
    return math.sqrt(_dot(outside, outside)) + min(max(a, b, c), 0.0) - half * bevel


@compiled
def _bound(things: Floats, k: int) -> float:
    shape = things[k, SHAPE]
    return things[k, HALF] * (1.01 if shape == SPHERE else 1.74 if shape == CUBE else 1.42)


@compiled
def _first_hit(things: Floats, bevel: float, origin: Vector, ray: Vector, skip: int) -> tuple[int, float]:
    hit, nearest = (ON_FLOOR, -origin[2] / ray[2]) if ray[2] < -1e-3 else (IN_SKY, 1e4)
    for k in range(len(things)):
        centre = _to_centre(things, k, origin)
        closest = _dot(centre, ray)
        chord = _bound(things, k) ** 2 - _dot(centre, centre) + closest * closest
        if chord <= 0 or k == skip:
            continue
        t, end = max(closest - math.sqrt(chord), 0.0), min(closest + math.sqrt(chord), nearest)
        for _ in range(40):
            if t >= end:
                break
            gap = _distance(things, k, _along(origin, ray, t), bevel)
            if gap < 0.004:
                hit, nearest = k, t
                break
            t += gap
    return hit, nearest


@compiled
def _normal(things: Floats, k: int, point: Vector, bevel: float) -> Vector:
    here = _distance(things, k, point, bevel)
    dx = _distance(things, k, (point[0] + 1e-3, point[1], point[2]), bevel) - here
    dy = _distance(things, k, (point[0], point[1] + 1e-3, point[2]), bevel) - here
    dz = _distance(things, k, (point[0], point[1], point[2] + 1e-3), bevel) - here
    return _unit((dx, dy, dz))


@compiled
def _unshadowed(things: Floats, bevel: float, point: Vector, toward: Vector, softness: float, skip: int) -> float:
    """The share of a light that arrives, from how narrowly the ray to it misses each thing."""
    share = 1.0
    for k in range(len(things)):
        centre = _to_centre(things, k, point)
        closest, half = _dot(centre, toward), things[k, HALF]
        reach = _bound(things, k) + softness * max(closest, 0.0)
        if k == skip or closest < -half or _dot(centre, centre) - closest * closest > reach * reach:
            continue
        clearance = 1.0
        for step in range(-2, 3):
            t = max(closest + step * half * 0.45, 0.04)
            clearance = min(clearance, _distance(things, k, _along(point, toward, t), bevel) / (softness * t))
        lit = max(0.5 + 0.5 * clearance, 0.0)
        share *= lit * lit * (3 - 2 * lit)
    return share


@compiled
def _openness(things: Floats, point: Vector, normal: Vector, skip: int) -> float:
    """Ambient occlusion, with every thing taken as a ball."""
    share = 1.0
    for k in range(len(things)):
        if k != skip:
            centre = _to_centre(things, k, point)
            squared = _dot(centre, centre)
            covered = 1.25 * things[k, HALF] ** 2 * max(_dot(centre, normal), 0.0) / (squared * math.sqrt(squared))
            share *= max(1 - covered, 0.05)
    return share


@compiled
def _floor_paint(setting: Floats, point: Vector) -> Vector:
    pattern, scale, strength = _vector(setting, PATTERN, 0)
    u, v, shade = point[0] * scale, point[1] * scale, 0.0
    if pattern == MOTTLED:
        shade = 0.6 * math.sin(2.1 * u + 2 * math.sin(1.3 * v)) + 0.4 * math.sin(4.7 * v + 2 * math.sin(3.1 * u))
    elif pattern == PLANKS:
        shade = math.sin(math.floor(u) * 12.99 + math.floor(v / 5 + math.floor(u) * 0.37) * 78.23)
    elif pattern == TILES:
        shade = (math.floor(u * 0.7) + math.floor(v * 0.7)) % 2 * 2 - 1.0
    fade = 1 / (1 + (point[0] ** 2 + point[1] ** 2) / 150)  # a far pattern would shimmer
    return _scaled(_vector(setting, FLOOR, 0), 1 + strength * shade * fade)


@compiled
def _lighting(
    things: Floats, lights: Floats, setting: Floats, k: int, point: Vector, normal: Vector, mirrored: Vector
) -> tuple[Vector, Vector]:
    """The diffuse light at a point, and the highlights seen along the mirrored ray."""
    bevel, gloss, _ = _vector(setting, FINISH, 0)
    openness = _openness(things, point, normal, k)
    # The floor throws light back up at the sides of things.
    diffuse = _scaled(_vector(setting, AMBIENT, 0), openness * (1.25 - 0.25 * normal[2]))
    highlight = (0.0, 0.0, 0.0)
    for n in range(len(lights)):
        toward = _unit(_along(_vector(lights, n, POSITION), point, -1.0))
        facing = _dot(toward, normal)
        if facing <= 0:
            continue
        x, y, radius = _vector(lights, n, POOL)
        pool = 1 / (1 + 0.5 * ((point[0] - x) ** 2 + (point[1] - y) ** 2) / radius**2) ** 2
        shadow = _unshadowed(things, bevel, point, toward, lights[n, SOFTNESS], k)
        color = _scaled(_vector(lights, n, COLOR), shadow * (0.5 + 0.5 * openness))
        diffuse = _along(diffuse, color, facing * (0.08 + 0.92 * pool))
        if k >= 0:
            sharpness = gloss if things[k, METAL] else 4.0
            miss = 1 - _dot(toward, mirrored)
            if things[k, SHAPE] == CYLINDER:  # brushed, so highlights run up the side
                miss -= 0.45 * (toward[2] - mirrored[2]) ** 2 * (1 - abs(normal[2]))
            highlight = _along(highlight, color, 1 / (1 + sharpness * miss) ** 2)
    return diffuse, highlight


@compiled
def _trace(things: Floats, lights: Floats, setting: Floats, origin: Vector, ray: Vector) -> Vector:
    """The light that comes back along a ray."""
    bevel, _, sheen = _vector(setting, FINISH, 0)
    light, carried = (0.0, 0.0, 0.0), (1.0, 1.0, 1.0)
    k = IN_SKY
    for _ in range(3):
        k, t = _first_hit(things, bevel, origin, ray, k)
        if k == IN_SKY:  # a backdrop in the floor's colour, giving way to the ceiling
            backdrop = _scaled(_times(_vector(setting, FLOOR, 0), _vector(setting, AMBIENT, 0)), 1.1)
            ceiling, backdrop_top, _ = _vector(setting, SKY, 0)
            height = min(max((ray[2] - backdrop_top) * 4, 0.0), 1.0)
            explanation = _along(
                _scaled(backdrop, (1 + 2 * ray[2]) * (1 - height)), (ceiling, ceiling, ceiling), height
            )
            return _along(light, _times(carried, explanation), 1.0)
        origin = _along(origin, ray, t)
        normal = (0.0, 0.0, 1.0) if k == ON_FLOOR else _normal(things, k, origin, bevel)
        ray = _along(ray, normal, -2 * _dot(ray, normal))
        diffuse, highlight = _lighting(things, lights, setting, k, origin, normal, ray)
        paint = _floor_paint(setting, origin) if k == ON_FLOOR else _vector(things, k, PAINT)
        if k == ON_FLOOR or not things[k, METAL]:
            return _along(light, _times(carried, _along(_times(paint, diffuse), highlight, sheen)), 1.0)
        carried = _times(carried, paint)
        light = _along(light, _times(carried, _along(_scaled(diffuse, 0.04), highlight, 9.0)), 1.0)
    return light


@compiled
def _pixel_ray(frame: Floats, across: float, down: float) -> Vector:
    ray = _along(_vector(frame, 1, 0), _vector(frame, 2, 0), 2 * across - 1)
    return _unit(_along(ray, _vector(frame, 3, 0), 1 - 2 * down))


@compiled
def identify(things: Floats, frame: Floats, owners: NDArray[np.int8]) -> None:
    """Fill `owners` [height, width] with the index of the thing at each pixel; negative for none."""
    height, width = owners.shape
    for row in range(height):
        for column in range(width):
            ray = _pixel_ray(frame, (column + 0.5) / width, (row + 0.5) / height)
            owners[row, column] = _first_hit(things, 0.1, _vector(frame, 0, 0), ray, IN_SKY)[0]


@compiled
def _sample(things: Floats, lights: Floats, setting: Floats, frame: Floats, x: float, y: float) -> Vector:
    red, green, blue = _trace(things, lights, setting, _vector(frame, 0, 0), _pixel_ray(frame, x, y))
    return min(red, 2.0), min(green, 2.0), min(blue, 2.0)  # or a glint would swamp its pixel


@compiled
def _light_at(picture: Floats, row: int, column: int) -> Vector:
    return picture[row, column, 0], picture[row, column, 1], picture[row, column, 2]


@compiled
def _contrast(a: Vector, b: Vector) -> float:
    return max(abs(a[0] - b[0]), abs(a[1] - b[1]), abs(a[2] - b[2])) / (min(a[0] + a[1] + a[2], 3.0) / 3 + 0.05)


@compiled
def shade(things: Floats, lights: Floats, setting: Floats, frame: Floats, rough: Floats, final: Floats) -> None:
    """Fill `final` [height, width, 3] with linear light; `rough` is scratch space of the same shape.

    Every other row and column is traced first. Even patches between them are interpolated, and edges get five rays.
    """
    height, width, _ = final.shape
    for step in (2, 1):
        for row in range(0, height, step):
            for column in range(0, width, step):
                if step == 1 and row % 2 == 0 and column % 2 == 0:
                    continue
                light, even = (0.0, 0.0, 0.0), step == 1 and row + 1 < height and column + 1 < width
                if even:
                    for r in (row - row % 2, row + row % 2):
                        for c in (column - column % 2, column + column % 2):
                            corner = _light_at(rough, r, c)
                            even &= _contrast(corner, _light_at(rough, row - row % 2, column - column % 2)) < 0.04
                            light = _along(light, corner, 0.25)
                if not even:
                    light = _sample(things, lights, setting, frame, (column + 0.5) / width, (row + 0.5) / height)
                rough[row, column, 0], rough[row, column, 1], rough[row, column, 2] = light
    for row in range(height):
        for column in range(width):
            light, contrast = _light_at(rough, row, column), 0.0
            for r, c in ((row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1)):
                if 0 <= r < height and 0 <= c < width:
                    contrast = max(contrast, _contrast(light, _light_at(rough, r, c)))
            if contrast > 0.25:
                for down, across in ((0.1, 0.37), (0.37, 0.9), (0.63, 0.1), (0.9, 0.63)):
                    x, y = (column + across) / width, (row + down) / height
                    light = _along(light, _sample(things, lights, setting, frame, x, y), 1.0)
                light = _scaled(light, 0.2)
            final[row, column, 0], final[row, column, 1], final[row, column, 2] = light
