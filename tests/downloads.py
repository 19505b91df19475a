"""A few made-up photos, laid out as the publishers of Flickr8k, Flickr30k Entities and COCO hand theirs out."""

import json
from random import Random

from tests.pasting import SIDE, part_of, pasted
from train.public_data import COCO_PHOTOS

GROUNDS = ("beach.jpg", "video-before.jpg", "rocket.jpg")
THING_SIDE = 170
COCO_CLASSES = {"person": 1, "cup": 47, "cat": 17, "dog": 18, "bus": 6}
# In Entities' markup. The first chain is the person, and the second the cup.
SENTENCES = (
    "[/EN#1/people A woman] stands beside [/EN#2/other a cup] .",
    "[/EN#1/people A woman] in orange looks at [/EN#2/other a red cup] .",
    "There is [/EN#2/other a cup] next to [/EN#1/people a smiling woman] .",
    "[/EN#1/people A lady] and [/EN#2/other her cup] are outside .",
    "[/EN#2/other A large cup] is near [/EN#1/people a woman] .",
)
CAPTIONS = (
    "A woman stands beside a cup .",
    "A woman in orange looks at a red cup .",
    "There is a cup next to a smiling woman .",
    "A lady and her cup are outside .",
    "A large cup is near a woman .",
)


def write_photo(path, number):
    """A person on the left and a cup on the right. Returns the top left corner of each."""
    rng = Random(number)
    corners = {
        "person": (rng.randrange(10, 50), rng.randrange(10, 260)),
        "cup": (rng.randrange(230, 270), rng.randrange(10, 260)),
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    pasted(part_of(GROUNDS[number % len(GROUNDS)], number), THING_SIDE, **corners).save(path)
    return corners


def write_entities(folder, number, corners):
    things = "".join(
        f"<object><name>{chain}</name><bndbox><xmin>{left}</xmin><ymin>{top}</ymin>"
        f"<xmax>{left + THING_SIDE}</xmax><ymax>{top + THING_SIDE}</ymax></bndbox></object>"
        for chain, (left, top) in enumerate(corners.values(), 1)
    )
    size = f"<size><width>{SIDE}</width><height>{SIDE}</height><depth>3</depth></size>"
    for part in ("Annotations", "Sentences"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    (folder / "Annotations" / f"{number}.xml").write_text(f"<annotation>{size}{things}</annotation>")
    (folder / "Sentences" / f"{number}.txt").write_text("\n".join(SENTENCES) + "\n")


def write_flickr(folder, entities_folder):
    """Four photos in each of the three lists."""
    lines = []
    for split, first in (("train", 1000000100), ("dev", 1000000200), ("test", 1000000300)):
        names = {number: f"{number}_0a1b2c3d4e.jpg" for number in range(first, first + 4)}
        for number, name in names.items():
            write_entities(entities_folder, number, write_photo(folder / "Flicker8k_Dataset" / name, number))
            lines += [f"{name}#{n}\t{caption}" for n, caption in enumerate(CAPTIONS)]
        (folder / f"Flickr_8k.{split}Images.txt").write_text("\n".join(names.values()) + "\n")
    (folder / "Flickr8k.token.txt").write_text("\n".join(lines) + "\n")
    (folder / "Flickr8k.lemma.token.txt").write_text("a.jpg#0\tA dog run .")  # in the download, and not to be read


def write_coco(folder, year, ids):
    images, captions, instances = [], [], []
    for number in ids:
        name = f"COCO_val2014_{number:012d}.jpg" if year == 2014 else f"{number:012d}.jpg"
        corners = write_photo(folder / f"val{year}" / name, number)
        images.append({"id": number, "file_name": name, "width": SIDE, "height": SIDE})
        captions += [{"image_id": number, "caption": caption} for caption in CAPTIONS]
        for thing, corner in corners.items():
            box = [*corner, THING_SIDE, THING_SIDE]
            instances.append({"image_id": number, "category_id": COCO_CLASSES[thing], "bbox": box, "iscrowd": 0})
    categories = [{"id": number, "name": name} for name, number in COCO_CLASSES.items()]

    (folder / "annotations").mkdir(exist_ok=True)
    for kind, entries, more in (("captions", captions, {}), ("instances", instances, {"categories": categories})):
        content = {"images": images, "annotations": [entry | {"id": n} for n, entry in enumerate(entries)], **more}
        (folder / "annotations" / f"{kind}_val{year}.json").write_text(json.dumps(content))


def write_downloads(folder):
    """All that the shipped recipes need. Of val2014 they take only certain ids, so those are the ones made."""
    write_flickr(folder / "flickr8k", folder / "flickr30k_entities")
    ours = json.loads(COCO_PHOTOS.read_text())
    write_coco(folder / "coco", 2014, [*ours["train"][:6], *ours["test"][:2]])
    write_coco(folder / "coco", 2017, [900001, 900002])
