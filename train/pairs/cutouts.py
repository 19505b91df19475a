"""Named things cut out of photos: an Entities or COCO box, narrowed by the backbone's features and then by GrabCut."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from tqdm import tqdm

from captioning.core.example import Instance
from captioning.core.grid import Box
from captioning.core.pictures import content_key, load_image
from captioning.core.storage import replacing
from captioning.data.flickr import PHRASE, Entities
from captioning.judges.pointing import cells_inside
from captioning.models.backbones import CELLS, GRID
from captioning.models.backbones.feature_cache import FeatureCache
from captioning.models.mvam.network import UNNAMED

_NAMES = {
    "man": "man guy gentleman",
    "woman": "woman lady",
    "child": "child boy girl kid toddler baby",
    "dog": "dog puppy",
    "horse": "horse pony",
    "bird": "bird duck seagull crane",
    "bike": "bike bicycle",
    "motorcycle": "motorcycle motorbike",
    "car": "car truck van jeep vehicle",
    "boat": "boat kayak canoe raft",
    "ball": "ball football basketball",
}
_NAME_OF = {word: name for name, words in _NAMES.items() for word in words.split()}
_MOST_PEOPLE = 400
_MOST_OF_A_CLASS = 60
_WORKING_SIDE = 96  # GrabCut's time grows with the pixels


@dataclass(frozen=True)
class Photo:
    path: Path
    aspect: float  # width ÷ height of the original, which a squashed copy has lost
    entities: Entities
    instances: tuple[Instance, ...] = ()


@dataclass(frozen=True)
class Cutout:
    name: str
    path: Path  # an RGBA picture


Wanted = list[tuple[Photo, str, Box]]  # each thing with its name


def entities_to_cut(photos: Sequence[Photo]) -> Wanted:
    return [(photo, name, box) for photo in photos for name, box in things_in(photo) if _suits(name, box)]


def instances_to_cut(photos: Sequence[Photo]) -> Wanted:
    """Of COCO's classes, which include the things of a household."""
    counts: Counter[str] = Counter()
    wanted = []
    for photo in photos:
        for instance in photo.instances:
            most = _MOST_PEOPLE if instance.name == "person" else _MOST_OF_A_CLASS
            if counts[instance.name] < most and _is_whole(instance.box):
                counts[instance.name] += 1
                wanted.append((photo, instance.name, instance.box))
    return wanted


def _is_whole(box: Box) -> bool:
    left, top, right, bottom = box
    width, height = right - left, bottom - top
    return min(left, top, 1 - right, 1 - bottom) > 0.01 and min(width, height) > 0.1 and 0.025 < width * height < 0.5


def cut_out(wanted: Wanted, backbone: str, folder: Path, device: torch.device) -> list[Cutout]:
    index = folder / "index.json"
    if not (index.is_file() and json.loads(index.read_text())):  # an empty one was made from data that has been mended
        cache = FeatureCache(backbone, None, device)
        keys = [content_key(photo.path) for photo, _, _ in wanted]
        cache.fill([photo.path for photo, _, _ in wanted], keys)
        made = {}
        for n, (photo, name, box) in enumerate(tqdm(wanted, "Cut-outs", unit="thing")):
            file = folder / f"{n:05d}.png"
            if not file.is_file() and (picture := _cut(photo, box, cache.read([keys[n]])[0, :CELLS].float())):
                with replacing(file, durable=False) as scratch:
                    picture.save(scratch)
            if file.is_file():
                made[file.name] = name
        with replacing(index) as scratch:
            scratch.write_text(json.dumps(made))
    return [Cutout(name, folder / file) for file, name in json.loads(index.read_text()).items()]


def things_in(photo: Photo) -> Iterator[tuple[str, Box]]:
    """Single things on whose name the photo's captions agree, and single objects for which we have no name."""
    names, kinds = defaultdict(list), {}
    for sentence in photo.entities.sentences:
        for chain, kind, phrase in PHRASE.findall(sentence):
            names[chain].append(_NAME_OF.get(phrase.lower().split()[-1] if phrase.strip() else ""))
            kinds[chain] = kind
    for chain, boxes in photo.entities.boxes.items():
        if chain not in kinds or len(boxes) > 1:
            continue
        known, (left, top, right, bottom) = {name for name in names[chain] if name}, boxes[0]
        if len(known) == 1 or (not known and kinds[chain] in ("other", "instruments")):
            yield known.pop() if known else UNNAMED, (left, top, right, bottom)


def _suits(name: str, box: Box) -> bool:
    """Whole, and large enough to have an outline."""
    left, top, right, bottom = box
    area, edges = (right - left) * (bottom - top), (left < 0.01) + (top < 0.01) + (right > 0.99) + (bottom > 0.99)
    if edges > 1 or area > 0.6 or min(right - left, bottom - top) < 0.1:
        return False
    return 0.04 < area < 0.3 and not edges if name == UNNAMED else area > (0.012 if name == "ball" else 0.05)


def _cut(photo: Photo, box: Box, cells: torch.Tensor) -> Image.Image | None:
    inside = torch.from_numpy(cells_inside([box], (GRID, GRID))).flatten() > 0
    if not inside.any():
        return None
    # A cell belongs to the thing if nothing outside the box looks like it.
    cells = F.normalize(cells - cells.mean(0), dim=-1)
    likeness = cells @ cells.T
    strangeness = 1 - likeness[:, ~inside].topk(4).values.mean(1)
    seeds = (strangeness * inside).topk(max(1, int(inside.sum()) // 3)).indices
    belonging = likeness[:, seeds].topk(min(3, len(seeds))).values.mean(1) - (1 - strangeness)

    picture, (left, top, right, bottom) = load_image(photo.path), box
    height = picture.height if photo.aspect < 1 else round(picture.height / photo.aspect**0.5)
    size = (round(height * photo.aspect), height)
    margin = 0.12 * max(right - left, bottom - top)
    frame = np.clip([left - margin, top - margin, right + margin, bottom + margin], 0, 1) * (*size, *size)
    region = tuple(frame.round().astype(int).tolist())
    crop = picture.resize(size, Image.Resampling.BICUBIC).crop(region)
    small = crop.copy()
    small.thumbnail((_WORKING_SIDE, _WORKING_SIDE))
    field = Image.fromarray(belonging.view(GRID, GRID).numpy()).resize(size, Image.Resampling.BICUBIC)
    scores = np.asarray(field.crop(region).resize(small.size))
    bounds = Image.new("L", size)
    bounds.paste(1, tuple(np.round(np.multiply(box, (*size, *size))).astype(int).tolist()))
    in_box = np.asarray(bounds.crop(region).resize(small.size, Image.Resampling.NEAREST)) > 0

    labels = np.where(scores > -0.1, cv2.GC_PR_FGD, cv2.GC_PR_BGD).astype(np.uint8)
    labels[scores > 0.4 * scores.max()] = cv2.GC_FGD
    labels[~in_box | (scores < -0.45)] = cv2.GC_BGD
    if not 20 < (labels & 1).sum() < labels.size - 20:
        return None
    cv2.setRNGSeed(0)
    cv2.grabCut(np.asarray(small), labels, (0, 0, 1, 1), np.zeros((1, 65)), np.zeros((1, 65)), 2, cv2.GC_INIT_WITH_MASK)
    _, parts, statistics, _ = cv2.connectedComponentsWithStats(labels & 1)
    mask = parts == 1 + statistics[1:, cv2.CC_STAT_AREA].argmax() if len(statistics) > 1 else np.zeros_like(in_box)
    if mask.sum() < 0.22 * in_box.sum():
        return None
    crop.putalpha(Image.fromarray(mask.astype(np.uint8) * 255).resize(crop.size, Image.Resampling.BICUBIC))
    return crop.crop(crop.getchannel("A").getbbox())
