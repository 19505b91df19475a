"""The edited pairs as a data set in the cache. Each split has photos and cut-outs of its own."""

import hashlib
from collections.abc import Callable, Iterable
from pathlib import Path
from random import Random

import torch
from more_itertools import map_reduce
from tqdm import tqdm

from captioning.core.errors import InputError
from captioning.core.example import Example
from captioning.core.storage import cache_folder
from captioning.data.flickr import Entities, read_entities
from captioning.data.manifest import read_manifest, write_manifest
from train.pairs.blended import make_blended_family, things_to_blend
from train.pairs.cutouts import Cutout, Photo, cut_out, entities_to_cut, instances_to_cut
from train.pairs.families import make_family
from train.pairs.redrawing import is_redrawable
from train.pairs.redrawn import make_redrawn_family
from train.pairs.staging import APART, CROWDED, Style
from train.pairs.varied import cutout_weights, make_varied_family

FORMAT = 2  # raise it when the pictures or captions change
_CROWDED_SHARE = 0.25  # of the training photos
_USUAL_ASPECT = 4 / 3  # for a photo whose original size is not recorded
_NOTHING_TO_PASTE = "The {} photos have no usable box in {}, so there is nothing to paste into photo pairs."
_INSTANCES, _ENTITIES = "COCO's instances", "Flickr30k Entities"


class PhotoPairs:
    def __init__(self, examples: list[Example], entities_source: Path, device: torch.device) -> None:
        self._device = device
        entities = read_entities(entities_source, (example.id for example in examples if example.instances is None))
        self._photos: dict[str, list[Photo]] = {"train": [], "val": [], "test": []}
        for example in examples:
            found = entities.get(example.id, Entities())
            aspect = found.size[0] / found.size[1] if found.size else _USUAL_ASPECT
            self._photos[example.split].append(Photo(example.pictures[0], aspect, found, example.instances or ()))
        names = repr([(example.id, example.split) for example in examples]).encode()
        self.folder = cache_folder() / f"photo-pairs-v{FORMAT}" / hashlib.sha256(names).hexdigest()[:8]

    def require_boxes(self) -> None:
        """Those of `varied_examples` and of the held-out splits, before hours are spent on anything else."""
        if not instances_to_cut(self._photos["train"]):
            raise InputError(_NOTHING_TO_PASTE.format("train", _INSTANCES))
        for split in ("val", "test"):
            if not entities_to_cut(self._photos[split]):
                raise InputError(_NOTHING_TO_PASTE.format(split, _ENTITIES))

    def varied_examples(self, families: int) -> list[Example]:
        """To train on. Only things with a COCO box are pasted, so none of them comes from a held-out photo."""
        photos, cutouts = self._photos["train"], self._training_cutouts()
        weights = cutout_weights(cutouts)

        def in_the_style(style: Style, count: int) -> list[Example]:
            def family(number: int, photo: Photo, place: Path) -> Iterable[Example]:
                return make_varied_family(f"{style.name}-{number}", photo, cutouts, weights, style, place)

            return _families(style.name, photos, count, family, self.folder / style.name)

        crowded = round(_CROWDED_SHARE * families)
        return in_the_style(APART, families - crowded) + in_the_style(CROWDED, crowded)

    def redrawn_examples(self, families: int) -> list[Example]:
        """To train on, with changes in place. Half of the photos are COCO's, whose own things can be redrawn."""
        photos, cutouts = self._photos["train"], self._training_cutouts()
        weights = cutout_weights(cutouts)
        boxed = [(photo, instance) for photo in photos for instance in photo.instances if is_redrawable(instance)]
        lookalikes = map_reduce(boxed, lambda each: each[1].name)
        with_boxes = [photo for photo in photos if photo.instances]
        others = [photo for photo in photos if not photo.instances][: len(with_boxes)]

        def family(number: int, photo: Photo, place: Path) -> Iterable[Example]:
            return make_redrawn_family(f"redrawn-{number}", photo, cutouts, weights, lookalikes, place)

        return _families("redrawn", with_boxes + others, families, family, self.folder / "redrawn")

    def blended_examples(self, split: str, families: int) -> list[Example]:
        """Held out, and each with one change in place."""
        if not (things := things_to_blend(self._photos[split])):
            return []

        def family(number: int, photo: Photo, place: Path) -> Iterable[Example]:
            return make_blended_family(f"{split}-blended-{number}", split, number, things, place)

        return _families(f"{split}, blended", self._photos[split], families, family, self.folder / f"{split}-blended")

    def _training_cutouts(self) -> list[Cutout]:
        wanted = instances_to_cut(self._photos["train"])
        if not (cutouts := cut_out(wanted, "dinov2-small", self.folder / "varied" / "cut-outs", self._device)):
            raise InputError(_NOTHING_TO_PASTE.format("train", _INSTANCES))
        return cutouts

    def examples(self, split: str, families: int) -> list[Example]:
        photos = self._photos[split]
        folder = self.folder / split
        if not (cutouts := cut_out(entities_to_cut(photos), "dinov2-base", folder / "cut-outs", self._device)):
            raise InputError(_NOTHING_TO_PASTE.format(split, _ENTITIES))

        def family(number: int, photo: Photo, place: Path) -> Iterable[Example]:
            return make_family(f"{split}-{number}", split, photo, cutouts, place)

        return _families(split, photos, families, family, folder)


def _families(
    split: str, photos: list[Photo], count: int, make: Callable[[int, Photo, Path], Iterable[Example]], folder: Path
) -> list[Example]:
    order = Random(split).sample(photos, len(photos))
    examples = []
    for number in tqdm(range(count), f"Photo pairs ({split})", unit="photo", delay=2):
        manifest = folder / f"{number:06d}" / "pairs.jsonl"
        if not manifest.is_file():
            write_manifest(make(number, order[number % len(order)], manifest.parent), manifest)
        examples += read_manifest(manifest)
    return examples
