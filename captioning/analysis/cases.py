"""One case with all that a page, figure or report shows of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from captioning.analysis.deletion import has_flat_map
from captioning.analysis.models import Seen
from captioning.analysis.store import Store
from captioning.analysis.verdicts import judge_caption, where_it_looked
from captioning.core.grid import Box
from captioning.core.images import PictureSource, load_image
from captioning.datasets.example import Example
from captioning.models.mvam.captioner import ChangeExplanation
from captioning.scenes.world import PICTURE_SIZE

_RUNNERS_UP = 5
_TITLES = {
    "mvam": "M-VAM",
    "mvam-raf": "M-VAM + RAF",
    "mvam-photo": "M-VAM for photos",
    "wwt": "WWT",
    "wwt-rl": "WWT + RL",
}


@dataclass(frozen=True)
class Case:
    example: Example  # what is known to be true; perhaps nothing
    pictures: Sequence[PictureSource]
    records: dict[str, Seen]  # by the name to show
    others: dict[str, str] = field(default_factory=dict)  # captions without maps, by name
    settings: dict[str, Any] = field(default_factory=dict)  # what the records were asked for

    @classmethod
    def of(cls, pictures: Sequence[Path], records: Sequence[Seen]) -> "Case":
        example = Example(" → ".join(path.name for path in pictures), tuple(pictures))
        return cls(example, pictures, {seen.model: seen for seen in records})


def title_of(name: str) -> str:
    return _TITLES.get(name, name)


def stored_case(store: Store, n: int, models: Sequence[str] | None = None) -> Case:
    example = store.example(n)
    found = {name: store.record(name, n) for name in models or store.about["models"]}
    others = {name: store.result(name, n).caption for name, seen in found.items() if not seen}
    settings = {
        "models": {name: {k: v for k, v in store.about["models"][name].items() if k != "concepts"} for name in found}
    }
    return Case(example, pictures_of(example), {name: seen for name, seen in found.items() if seen}, others, settings)


def pictures_of(example: Example, size: tuple[int, int] = PICTURE_SIZE) -> list[PictureSource]:
    """A scene of ours is rendered again where its files are absent, so the bundled run needs none."""
    if example.truth and example.group and not all(path.is_file() for path in example.pictures):
        return [_rendered(example.group, path.stem, size) for path in example.pictures]
    return list(example.pictures)


@lru_cache(64)
def _rendered(scene: str, view_name: str, size: tuple[int, int]) -> Image.Image:
    from captioning.datasets.generated import family_named  # numba is slow to import
    from captioning.scenes.render import render

    view = family_named(scene).views()[view_name]
    return render(view.scene, view.camera, view.look, size)


def preview(source: PictureSource, side: int) -> Image.Image:
    picture = load_image(source)
    picture.thumbnail((side, side))
    return picture


def true_boxes(example: Example) -> Sequence[Sequence[Box]]:
    """For each picture."""
    if len(example.pictures) == 2:
        return example.boxes or ((), ())
    return [list(dict.fromkeys(box for mention in example.mentions for box in mention.boxes))]


def view_of(name: str, seen: Seen, example: Example) -> dict[str, Any]:
    """A record and its verdict as the viewer's scripts want them: rounded, and with only the leading concepts."""
    verdict = judge_caption(seen.words, example)
    view = {
        "name": name,
        "title": title_of(name),
        "words": seen.words,
        "probabilities": _rounded(seen.probabilities),
        "rivals": [[(word, round(chance, 4)) for word, chance in rivals] for rivals in seen.rivals],
        "notices": seen.notices,
        "marks": verdict.marks,
        "mistake": verdict.mistake,
        "looked": where_it_looked(seen, example),
        "flat": has_flat_map(seen),
    }
    if isinstance(seen, ChangeExplanation):
        return view | {
            "changed": _rounded(seen.changed.reshape(2, -1)),
            "matches": (seen.matches @ (len(seen.matches[0]), 1)).reshape(2, -1).tolist(),
            "drawn": [np.flatnonzero(drawn).tolist() for drawn in seen.drawn],
            "attention": _rounded(seen.attention),
        }

    def leading(values: Any, count: int) -> list[tuple[str, float]]:
        return [(seen.concept_names[k], round(float(values[k]), 4)) for k in np.argsort(-values, kind="stable")[:count]]

    return view | {
        "spatial": _rounded(seen.spatial.reshape(len(seen.words), -1)),
        "concepts": [leading(row, _RUNNERS_UP) for row in seen.concepts],
        "detected": leading(seen.detected, 14),
    }


def _rounded(array: Any) -> Any:
    return array.astype(float).round(4).tolist()
