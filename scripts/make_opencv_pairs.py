"""Writes real pairs from OpenCV's sample data, to check a change model on: far viewpoints, and crops of `vtest.avi`.

    python scripts/make_opencv_pairs.py SAMPLES OUT     # Debian's opencv-doc has SAMPLES in examples/data
    python -m captioning evaluate OUT/video --model mvam-photo --split all      # likewise OUT/viewpoints

Who is where in the video is told by the difference from its median frame, and by no model.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from random import Random

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
Pair = tuple[str, Pixels, Pixels]  # the kind of change, before and after

VIEWPOINTS = (
    ("aero1.jpg", "aero3.jpg"),
    ("aloeL.jpg", "aloeR.jpg"),
    ("graf1.png", "graf3.png"),
    ("left.jpg", "right.jpg"),
    ("leuvenA.jpg", "leuvenB.jpg"),
)
PAIRS_OF_A_KIND = 20
EVERY_NTH_FRAME = 10
DIFFERENT = 45  # grey levels from the median frame
SPECK = 40  # pixels; anything smaller is noise or fluttering tape
PERSON_PIXELS = (600, 2600)  # fewer is a part of one, and more may be two
WINDOW_SIDES = (180, 320)
CAMERA_SHIFT = 0.05  # of a window's side


def viewpoint_pairs(samples: Path) -> Iterator[Pair]:
    for names in VIEWPOINTS:
        first, second = (np.asarray(cv2.imread(str(samples / name)), np.uint8) for name in names)
        yield "none", first, second
        yield "none", second, first


def video_pairs(samples: Path) -> Iterator[Pair]:
    frames = list(_frames(samples / "vtest.avi"))
    median = np.median(frames, 0)
    people = [_people(frame, median) for frame in frames]
    rng = Random(0)
    for kind in ("add", "drop", "none") * PAIRS_OF_A_KIND:
        while True:
            side = rng.randint(*WINDOW_SIDES)
            margin = round(CAMERA_SHIFT * side)
            top, left = (rng.randint(margin, size - side - margin) for size in median.shape[:2])
            around = np.s_[top - margin : top + side + margin, left - margin : left + side + margin]
            inside = np.s_[top + margin : top + side - margin, left + margin : left + side - margin]
            empty, other = rng.sample(range(len(frames)), 2)
            suits = not people[other][around].any() if kind == "none" else _is_one(people[other], around, inside)
            if suits and not people[empty][around].any():
                break
        down, across = (start + rng.randint(-margin, margin) for start in (top, left))
        without = frames[empty][top : top + side, left : left + side]
        second = frames[other][down : down + side, across : across + side]
        yield (kind, second, without) if kind == "drop" else (kind, without, second)


def _frames(video: Path) -> Iterator[Pixels]:
    capture = cv2.VideoCapture(str(video))
    for number in range(int(capture.get(cv2.CAP_PROP_FRAME_COUNT))):
        _, frame = capture.read()
        if number % EVERY_NTH_FRAME == 0:
            yield np.asarray(frame, np.uint8)


def _people(frame: Pixels, median: NDArray[np.float64]) -> NDArray[np.int32]:
    """A number for each figure's pixels, and 0 elsewhere."""
    differs = (np.abs(frame - median).max(-1) > DIFFERENT).astype(np.uint8)
    solid = cv2.morphologyEx(differs, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    _, figures = cv2.connectedComponents(cv2.morphologyEx(solid, cv2.MORPH_CLOSE, np.ones((9, 9), np.uint8)))
    return np.where(np.bincount(figures.flatten())[figures] > SPECK, figures, 0).astype(np.int32)


def _is_one(people: NDArray[np.int32], around: tuple[slice, slice], inside: tuple[slice, slice]) -> bool:
    """Whether there is just one person, who is whole in any shifted window."""
    numbers = np.unique(people[around])[1:]
    if len(numbers) != 1:
        return False
    pixels = int((people == numbers[0]).sum())
    return PERSON_PIXELS[0] < pixels < PERSON_PIXELS[1] and int((people[inside] > 0).sum()) == pixels


def write(pairs: Iterator[Pair], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    lines = []
    for number, (kind, before, after) in enumerate(pairs):
        names = {"before": f"{number}-before.png", "after": f"{number}-after.png"}
        for name, pixels in zip(names.values(), (before, after), strict=True):
            cv2.imwrite(str(folder / name), pixels)
        things = [] if kind == "none" else ["person"]
        lines.append(json.dumps({"id": str(number), **names, "change": kind, "things": things}) + "\n")
    (folder / "pairs.jsonl").write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    samples, out = map(Path, sys.argv[1:])
    write(viewpoint_pairs(samples), out / "viewpoints")
    write(video_pairs(samples), out / "video")
