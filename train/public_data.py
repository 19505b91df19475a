"""The public data sets of the shipped checkpoints, found in one folder as their publishers hand them out."""

import filecmp
import json
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from captioning.core.errors import InputError
from captioning.core.events import notify
from captioning.core.example import Example
from captioning.data.flickr import entities_in, with_mentions
from captioning.data.layouts import open_dataset

COCO_PHOTOS = Path(__file__).with_name("coco_photos.json")  # the val2014 ids that the shipped checkpoints used
COCO_VALIDATION = Path(__file__).with_name("coco_validation.json")  # the training ids that "more-photos" holds out
FLICKR, COCO_2014, COCO_2017 = "Flickr8k", "COCO val2014 sample", "COCO val2017 sample"
_DEPTHS = ("", "*/", "*/*/")

Named = dict[str, list[Example]]  # by data set


class _Download(NamedTuple):
    what: str
    files: str
    where: str

    def __str__(self) -> str:
        return f"{self.what}: get {self.files} from {self.where}"


_ILLINOIS = "its authors at the University of Illinois, https://forms.illinois.edu/sec/1713398"
_COCO_SITE = "https://cocodataset.org/#download"
_FLICKR_TEXT = _Download("Flickr8k.token.txt and its three lists of photos", "Flickr8k_text.zip", _ILLINOIS)
_COCO_TEXT = _Download("captions_val2014.json and instances_val2014.json", "annotations_trainval2014.zip", _COCO_SITE)
_COCO_BOXES = _COCO_TEXT._replace(what="instances_val2014.json, beside the captions")
_MORE_COCO = _Download(
    "captions_val2017.json and instances_val2017.json", "annotations_trainval2017.zip and val2017.zip", _COCO_SITE
)
_ENTITIES = _Download(
    "Flickr30k Entities' Annotations/ and Sentences/",
    "annotations.zip",
    "https://github.com/BryanPlummer/flickr30k_entities",
)
_PHOTOS = {
    FLICKR: _Download("Flickr8k's photos", "Flickr8k_Dataset.zip", _ILLINOIS),
    COCO_2014: _Download("COCO's val2014 photos", "val2014.zip", _COCO_SITE),
    COCO_2017: _Download("COCO's val2017 photos", "val2017.zip", _COCO_SITE),
}


class PublicData:
    """Each download may be unpacked in the folder itself, or up to two levels below it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._flickr = self._find("Flickr8k.token.txt")
        official = self._find("captions_val2014.json")
        cut_down = [self._find(f"captions_{part}.json") for part in ("train", "val")]
        self._coco = [official] if official else cut_down if all(cut_down) else []
        self._more_coco = self._find("captions_val2017.json")

    def _find(self, name: str) -> list[Path]:
        return [file for depth in _DEPTHS for file in sorted(self.folder.glob(depth + name))]

    @property
    def has_both_captions(self) -> bool:
        return bool(self._flickr and self._coco)

    @cached_property
    def entities(self) -> Path | None:
        below = (folder for depth in _DEPTHS[1:] for folder in sorted(self.folder.glob(depth)))
        return entities_in([self.folder, *below])

    @cached_property
    def photos(self) -> Named:
        named = {}
        if self._flickr:
            listed = [example for example in _examples_in(self._flickr) if example.split]
            if self.entities and not any(example.mentions for example in listed):  # they lie in another folder
                listed = with_mentions(listed, [self.entities, self.entities.parent])
            named[FLICKR] = listed
        if self._coco:
            split_of = {str(key): split for split, keys in json.loads(COCO_PHOTOS.read_bytes()).items() for key in keys}
            examples = (example for copies in self._coco for example in _examples_in(copies))
            named[COCO_2014] = [replace(each, split=split_of[each.id]) for each in examples if each.id in split_of]
        return named

    @cached_property
    def more_photos(self) -> Named:
        """With those of val2017 that have a person in them. Some of COCO's join Flickr8k's validation."""
        named = dict(self.photos)
        taken = {example.id for examples in named.values() for example in examples}
        of_2017 = _examples_in(self._more_coco) if self._more_coco else []
        if more := [replace(each, split="train") for each in of_2017 if each.id not in taken and _has_a_person(each)]:
            named[COCO_2017] = more
        else:
            notify(f"{self.folder} lacks {_MORE_COCO}. WWT can train without them, on fewer photos than ours did.")
        held_out = set(map(str, json.loads(COCO_VALIDATION.read_bytes())))
        return {
            name: [replace(example, split="val") if example.id in held_out else example for example in examples]
            for name, examples in named.items()
        }

    def require_everything(self, named: Named) -> None:
        """Raises one error that lists every download which is missing. `named` is `photos` or `more_photos`."""
        missing = []
        if not named.get(FLICKR):
            missing.append(_FLICKR_TEXT)
        if not named.get(COCO_2014):
            missing.append(_COCO_TEXT)
        elif all(example.instances is None for example in named[COCO_2014]):
            missing.append(_COCO_BOXES)
        if not self.entities:
            missing.append(_ENTITIES)
        for name, download in _PHOTOS.items():
            is_wanted = name != COCO_2017 or name in named
            if is_wanted and not any(example.pictures[0].is_file() for example in named.get(name, ())):
                missing.append(download)
        if missing:
            lines = "".join(f"\n  {download}" for download in missing)
            raise InputError(f"Nothing was trained. {self.folder} lacks:{lines}\nUnpack them there; see docs/data.md.")


def _examples_in(copies: list[Path]) -> Sequence[Example]:
    """Of the files of one name."""
    first, *others = copies
    for other in others:
        if not filecmp.cmp(first, other, shallow=False):
            raise InputError(f"{first} and {other} differ, and either could be the one to train on. Move one away.")
    return open_dataset(first).examples


def _has_a_person(example: Example) -> bool:
    return any(instance.name == "person" for instance in example.instances or ())
