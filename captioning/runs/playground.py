"""Scene pairs built to order: a scene, a thing, a change, and a turn of the camera."""

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from random import Random
from typing import Any

from captioning.core.captioner import Captioner
from captioning.core.case import Case
from captioning.core.errors import InputError
from captioning.core.events import Progress
from captioning.core.example import Example
from captioning.core.pictures import Picture
from captioning.core.protocol import Query
from captioning.core.scenes import CHANGES, Camera, Scene
from captioning.data.scenes.language import describe
from captioning.data.scenes.render import is_in_view, render
from captioning.data.scenes.sampling import View, change_between, edited, sample_family
from captioning.judges import judge_for
from captioning.runs.inference import ask_all

MAX_TURN = 90
SWEEP = tuple(range(-60, 61, 10))


@dataclass(frozen=True)
class SceneSpec:
    seed: int = 0
    kind: str = "move"
    thing: int = 0  # among `things_in(seed)`
    turn: float = 8  # degrees around the scene
    tilt: float = 0  # degrees upward

    def __post_init__(self) -> None:
        if self.kind not in CHANGES or not (abs(self.turn) <= MAX_TURN and abs(self.tilt) <= 30):
            raise InputError(f"The change is one of {', '.join(CHANGES)}; turn is within ±{MAX_TURN}°, tilt ±30°.")


@lru_cache(32)
def _first_view(seed: int) -> tuple[View, list[int]]:
    view = sample_family(f"playground-{seed}", "studio").original
    return view, [n for n, thing in enumerate(view.scene) if is_in_view(thing, view.scene, view.camera)]


def things_in(seed: int) -> list[str]:
    view, visible = _first_view(seed)
    return [f"{t.size} {t.color} {t.material} {t.shape}" for t in (view.scene[n] for n in visible)]


@lru_cache(32)
def _picture(seed: int, scene: Scene, camera: Camera) -> Picture:
    return Picture.of(render(scene, camera, _first_view(seed)[0].look))


def build(spec: SceneSpec) -> Case:
    first, visible = _first_view(spec.seed)
    rng = Random(f"{spec.seed} {spec.kind} {spec.thing}")  # so that turning the camera keeps the same change
    for _ in range(50):
        scene = edited(first.scene, spec.kind, visible[spec.thing % len(visible)], first.look, rng)
        new = [thing for thing in scene or () if thing not in first.scene]
        if scene is not None and all(is_in_view(thing, scene, first.camera) for thing in new):
            break
    else:
        raise InputError("There is no room for that change in this scene. Try another.")
    elevation = max(first.camera.elevation + spec.tilt, 8)
    camera = replace(first.camera, azimuth=first.camera.azimuth + spec.turn, elevation=elevation)
    change = change_between(spec.kind, first, View(scene, camera, first.look))
    example = Example(
        f"scene-{spec.seed}-{spec.kind}",
        (Path("before.png"), Path("after.png")),
        tuple(describe(change, rng, 2)),
        change=spec.kind,
        boxes=change.boxes(),
        shift=change.viewpoint_shift(),
        truth=change,
    )
    pictures = (_picture(spec.seed, first.scene, first.camera), _picture(spec.seed, scene, camera))
    return Case(example, pictures)


def sweep(model: Captioner, spec: SceneSpec, progress: Progress) -> list[dict[str, Any]]:
    """The model's answer at each turn of the camera."""
    cases: list[Case] = []
    for turn in SWEEP:
        progress.reach(len(cases), len(SWEEP))
        cases.append(build(replace(spec, turn=turn)))
    judge = judge_for()
    records = ask_all(model, (Query(case.pictures) for case in cases), batch=8)
    return [
        {
            "turn": turn,
            "caption": explanation.caption,
            "mistake": judge(explanation.words, case.example).mistake,
            "mass": 0 if explanation.changed is None else round(float(explanation.changed.sum()), 2),
        }
        for turn, case, explanation in zip(SWEEP, cases, records, strict=True)
    ]
