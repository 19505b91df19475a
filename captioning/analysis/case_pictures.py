"""Which pictures a run's case is about: their keys, and the pictures themselves where a run has to keep them."""

import hashlib
import io
from functools import lru_cache

from captioning.core.images import load_image
from captioning.core.pictures import Picture, content_key
from captioning.datasets.example import Example
from captioning.scenes.world import GENERATOR_VERSION, Camera, Scene

Keys = list[str | None]  # one for each picture; None for a file that could not be read


def is_rendered(example: Example) -> bool:
    """Its files lie in a cache, and a later generator may draw other pictures from the same seed."""
    return bool(example.truth and example.group)


def picture_keys(example: Example) -> Keys:
    """A file is known by its bytes. A render is known by what it shows, as its last bits differ between machines."""
    if is_rendered(example):
        shown = [repr((GENERATOR_VERSION, example.group, view)) for view in _views(example)]
        return [hashlib.blake2b(text.encode(), digest_size=16).hexdigest() for text in shown]
    keys: Keys = []
    for path in example.pictures:
        try:
            keys.append(content_key(path))
        except OSError:
            keys.append(None)
    return keys


def compressed_render(example: Example, side: int) -> bytes:
    buffer = io.BytesIO()
    load_image(example.pictures[side]).save(buffer, "WEBP", quality=92, method=2)  # about 7 kB
    return buffer.getvalue()


def rendered_again(example: Example) -> tuple[Picture, ...]:
    """For format 1, which kept no pictures. The things and the cameras are those of the stored truth."""
    views = zip(example.pictures, _views(example), strict=True)
    return tuple(_render(example.group, path.stem, scene, camera) for path, (scene, camera) in views)


def _views(example: Example) -> list[tuple[Scene, Camera]]:
    truth = example.truth
    assert truth
    return [(truth.before, truth.camera_before), (truth.after, truth.camera_after)]


@lru_cache(32)
def _render(family: str, view: str, scene: Scene, camera: Camera) -> Picture:
    from captioning.datasets.generated import family_named  # numba is slow to import
    from captioning.scenes.render import render

    return Picture.of(render(scene, camera, family_named(family).views()[view].look))
