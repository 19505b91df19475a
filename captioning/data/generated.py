"""Our own scenes as a data set, rendered into the cache the first time that they are asked for."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from random import Random

from PIL import Image, ImageFilter
from tqdm import tqdm

from captioning.core.example import Example
from captioning.core.scenes import GENERATOR_VERSION
from captioning.core.storage import cache_folder, replacing
from captioning.data.manifest import read_manifest, write_manifest
from captioning.data.scenes.language import describe
from captioning.data.scenes.render import render
from captioning.data.scenes.sampling import Family, View, sample_close_family, sample_family, sample_mixed_family

HELD_OUT_LOOK = "unseen-look"
MIXED_TRAINING = "train-mixed"  # with close cameras, twins and more distractors
CLOSE_VAL, CLOSE_TEST = "close-val", "close-test"  # close, low cameras and heavy occlusion
SCENE_SPLITS = ("train", MIXED_TRAINING, "val", "test", HELD_OUT_LOOK, CLOSE_VAL, CLOSE_TEST)
HELD_OUT_SCENES = 200  # six pairs each
_TRAINING_SIZE = (224, 224)  # the backbone's input: a third of the rays of a whole picture


def scene_examples(split: str, scenes: int, *, workers: int = 1, progress: bool = True) -> list[Example]:
    """The first `scenes` scenes of a split. Splits have seeds of their own, so no scene is in two."""
    folder = cache_folder() / f"scenes-v{GENERATOR_VERSION}" / split

    def examples_of(number: int) -> list[Example]:
        manifest = folder / f"{number:06d}" / "pairs.jsonl"
        if not manifest.is_file():  # written last, so it vouches for the pictures
            write_manifest(_render_family(split, number, manifest.parent), manifest)
        return read_manifest(manifest)

    with ThreadPoolExecutor(workers) as pool:
        families = pool.map(examples_of, range(scenes))
        bar = tqdm(families, f"Scenes ({split})", scenes, unit="scene", disable=not progress, delay=2)
        try:
            return [example for family in bar for example in family]
        finally:
            pool.shutdown(cancel_futures=True)  # or Ctrl-C would wait for every scene


def family_named(name: str) -> Family:
    """A scene's name, such as "val-12", is its seed."""
    if name.startswith(MIXED_TRAINING):
        return sample_mixed_family(name)
    if name.startswith((CLOSE_VAL, CLOSE_TEST)):
        return sample_close_family(name)
    return sample_family(name, "dusk" if name.startswith(HELD_OUT_LOOK) else None)


def _render_family(split: str, number: int, folder: Path) -> Iterator[Example]:
    name, training = f"{split}-{number}", split in ("train", MIXED_TRAINING)
    family = family_named(name)
    rng = Random(f"captions {name}")
    paths = {}
    for view_name, view in family.views().items():
        paths[view_name] = folder / f"{view_name}.{'jpg' if training else 'png'}"
        with replacing(paths[view_name], durable=False) as scratch:
            if training:
                _roughened(view, rng).save(scratch, quality=rng.choice((75, 90, 97, 97)), subsampling=0)
            else:
                render(view.scene, view.camera, view.look).save(scratch, compress_level=3)
    for first, second, change in family.pairs(every=training):
        pictures = paths[first], paths[second]
        captions = tuple(describe(change, rng, hidden=family.unnamed_in(change)))
        if training:  # no boxes, so that the maps can only be learned from captions
            yield Example(f"{name}-{first}-{second}", pictures, captions, "train", name, change.kind)
        else:
            example = Example(f"{name}-{second}", pictures, captions, split, name, change.kind)
            yield replace(example, boxes=change.boxes(), shift=change.viewpoint_shift(), truth=change)


def _roughened(view: View, rng: Random) -> Image.Image:
    picture = render(view.scene, view.camera, view.look, _TRAINING_SIZE)
    return picture.filter(ImageFilter.GaussianBlur(rng.choice((0, 0.3, 0.45, 0.7))))
