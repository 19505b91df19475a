"""Which pictures a run's case is about: their keys, and the pictures themselves where a run has to keep them."""

import hashlib
import io
import json
from functools import lru_cache

from captioning.core.example import Example
from captioning.core.pictures import Picture, content_key, load_image
from captioning.core.scenes import GENERATOR_VERSION, Camera, Scene

Keys = list[str | None]  # one for each picture; None for a file that could not be read


def is_rendered(example: Example) -> bool:
    """Its files lie in a cache, and a later generator may draw other pictures from the same seed."""
    return bool(example.truth and example.group)


def picture_keys(example: Example, generator_version: int = GENERATOR_VERSION) -> Keys:
    """A file is known by its bytes. A render is known by what it shows, as its last bits differ between machines."""
    if is_rendered(example):
        shown = [repr((generator_version, example.group, view)) for view in _views(example)]
        return [hashlib.blake2b(text.encode(), digest_size=16).hexdigest() for text in shown]
    keys: Keys = []
    for path in example.pictures:
        try:
            keys.append(content_key(path))
        except OSError:
            keys.append(None)
    return keys


def note_key(example: Example, keys: Keys) -> str:
    """What a case's note is kept under: its pictures, in their order."""
    return absent_key(example) if None in keys else "+".join(map(str, keys))


def absent_key(example: Example) -> str:
    """Predictions can be judged without the pictures. Such a case is known by its id and its references."""
    described = json.dumps([example.id, example.captions])
    return "absent-" + hashlib.blake2b(described.encode(), digest_size=16).hexdigest()


def compressed_render(example: Example, side: int) -> bytes:
    buffer = io.BytesIO()
    load_image(example.pictures[side]).save(buffer, "WEBP", quality=90, method=4)  # about 6 kB
    return buffer.getvalue()


def rendered_again(example: Example) -> tuple[Picture, ...]:
    """For a run that did not keep them. The things and the cameras are those of the stored truth."""
    views = zip(example.pictures, _views(example), strict=True)
    return tuple(_render(example.group, path.stem, scene, camera) for path, (scene, camera) in views)


def _views(example: Example) -> list[tuple[Scene, Camera]]:
    truth = example.truth
    assert truth
    return [(truth.before, truth.camera_before), (truth.after, truth.camera_after)]


@lru_cache(32)
def _render(family: str, view: str, scene: Scene, camera: Camera) -> Picture:
    from captioning.data.generated import family_named  # numba is slow to import
    from captioning.data.scenes.render import render

    return Picture.of(render(scene, camera, family_named(family).views()[view].look))
