"""What a scene is made of. The floor is z = 0, and things stand within three units of the origin."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from captioning.core.grid import Box

GENERATOR_VERSION = 1  # raise it when a seed gives other pictures or captions

SHAPES = ("cube", "sphere", "cylinder")
SIZES = ("small", "large")
MATERIALS = ("rubber", "metal")
COLORS = {  # CLEVR's palette
    "gray": (87, 87, 87),
    "red": (173, 35, 35),
    "blue": (42, 75, 215),
    "green": (29, 105, 20),
    "brown": (129, 74, 25),
    "purple": (129, 38, 192),
    "cyan": (41, 208, 208),
    "yellow": (255, 238, 51),
}
WORDS: dict[str, dict[str, tuple[str, ...]]] = {
    "size": {"small": ("small", "tiny"), "large": ("large", "big")},
    "color": {color: (color,) for color in COLORS},
    "material": {"rubber": ("rubber", "matte"), "metal": ("metal", "metallic", "shiny")},
    "shape": {"cube": ("cube", "block"), "sphere": ("sphere", "ball"), "cylinder": ("cylinder",)},
}
CHANGES = ("color", "material", "add", "drop", "move", "none")
# In photos, a thing may also be replaced. "altered" is any change in place: the thing stays, and looks different.
IN_PLACE = ("color", "material", "replace", "altered")
PAIR_CHANGES = (*CHANGES, "replace", "altered")
REVERSED = {"add": "drop", "drop": "add"}  # the others read the same backwards
PICTURE_SIZE = (480, 320)
ASPECT = PICTURE_SIZE[0] / PICTURE_SIZE[1]
Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Thing:
    size: str
    color: str
    material: str
    shape: str
    x: float
    y: float
    radius: float  # of its footprint
    turn: float  # radians

    @property
    def half_side(self) -> float:
        """Half the side of the cube that just holds it."""
        return self.radius * 0.76 if self.shape == "cube" else self.radius

    def distance_to(self, other: "Thing") -> float:
        return math.hypot(self.x - other.x, self.y - other.y)


Scene = tuple[Thing, ...]


@dataclass(frozen=True)
class Camera:
    azimuth: float  # degrees, as are the other angles
    elevation: float
    distance: float
    field_of_view: float = 49.0  # from left to right
    roll: float = 0.0
    target_x: float = 0.0
    target_y: float = 0.0

    def frame(self) -> Floats:
        """Rows: position, forward, and the steps from the picture's centre to its right and top edges."""
        azimuth, elevation, roll = map(math.radians, (self.azimuth, self.elevation, self.roll))
        outward = np.array([math.cos(azimuth), math.sin(azimuth), 0.0])
        sky = np.array([0.0, 0.0, 1.0])
        back = outward * math.cos(elevation) + sky * math.sin(elevation)
        up = sky * math.cos(elevation) - outward * math.sin(elevation)
        right = np.array([-outward[1], outward[0], 0.0])
        right, up = right * math.cos(roll) + up * math.sin(roll), up * math.cos(roll) - right * math.sin(roll)
        reach = math.tan(math.radians(self.field_of_view) / 2)
        position = np.array([self.target_x, self.target_y, 0.0]) + back * self.distance
        return np.stack([position, -back, right * reach, up * reach / ASPECT])

    def project(self, points: Floats) -> Floats:
        """[n, 3] in the world → [n, 2] as shares of the picture's width and height."""
        position, forward, right, up = self.frame()
        rays = points - position
        flat = np.stack([rays @ right / (right @ right), -rays @ up / (up @ up)], 1)
        return 0.5 + 0.5 * flat / (rays @ forward)[:, None]

    def box(self, thing: Thing) -> Box:
        """Around the whole thing, hidden parts included; it may reach outside the picture."""
        outline = self.project(_outline(thing))
        (left, top), (right, bottom) = outline.min(0).tolist(), outline.max(0).tolist()
        return left, top, right, bottom

    def offsets(self, thing: Thing, landmark: Thing) -> dict[str, float]:
        """How far `thing` stands from `landmark` in each direction, as this camera sees the floor."""
        dx, dy = thing.x - landmark.x, thing.y - landmark.y
        sine, cosine = math.sin(math.radians(self.azimuth)), math.cos(math.radians(self.azimuth))
        right, front = dy * cosine - dx * sine, dx * cosine + dy * sine
        return {"left": -right, "right": right, "front": front, "behind": -front}


def _ring(points: int, radius: float, height: float, turn: float = 0.0) -> Floats:
    angles = turn + np.arange(points) * math.tau / points
    return np.stack([radius * np.cos(angles), radius * np.sin(angles), np.full(points, height)], 1)


_UNIT_SPHERE = np.concatenate([_ring(24, math.sin(a), 1 + math.cos(a)) for a in np.linspace(0, math.pi, 13)])
_UNIT_CYLINDER = np.concatenate([_ring(24, 1, height) for height in (0, 2)])


def _outline(thing: Thing) -> Floats:
    if thing.shape == "cube":
        unit = np.concatenate([_ring(4, math.sqrt(2), height, thing.turn + math.pi / 4) for height in (0, 2)])
    else:
        unit = _UNIT_SPHERE if thing.shape == "sphere" else _UNIT_CYLINDER
    return unit * thing.half_side + (thing.x, thing.y, 0.0)


@dataclass(frozen=True)
class Change:
    """The truth about a pair of pictures."""

    kind: str  # one of CHANGES
    before: Scene
    after: Scene
    camera_before: Camera
    camera_after: Camera

    @property
    def old(self) -> Thing | None:
        """The changed thing as it was; None for an add or no change."""
        return next((thing for thing in self.before if thing not in self.after), None)

    @property
    def new(self) -> Thing | None:
        """The changed thing as it is now; None for a drop or no change."""
        return next((thing for thing in self.after if thing not in self.before), None)

    @property
    def subject(self) -> tuple[Thing | None, Scene, Camera]:
        """The thing that a caption names, with the scene and view in which the name must fit."""
        if self.kind == "add":
            return self.new, self.after, self.camera_after
        return self.old, self.before, self.camera_before

    def boxes(self) -> tuple[tuple[Box, ...], tuple[Box, ...]]:
        """The changed thing's box in each picture that shows it, cut to the picture."""

        def boxes_of(thing: Thing | None, camera: Camera) -> tuple[Box, ...]:
            if thing is None:
                return ()
            left, top, right, bottom = (round(min(max(edge, 0.0), 1.0), 4) for edge in camera.box(thing))
            return ((left, top, right, bottom),)

        return boxes_of(self.old, self.camera_before), boxes_of(self.new, self.camera_after)

    def viewpoint_shift(self) -> float:
        """How far the camera alone moves the things' centres, on average, in pixels of a 480×320 picture."""
        centres = np.array([(thing.x, thing.y, thing.half_side) for thing in self.before])
        moved = (self.camera_after.project(centres) - self.camera_before.project(centres)) * PICTURE_SIZE
        return round(float(np.hypot(*moved.T).mean()), 2)
