"""The training pairs of "mvam-things": up to three changes, under shadows, other light and far viewpoints."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations, dropwhile
from pathlib import Path
from random import Random

from PIL import ImageFilter

from captioning.core.example import Example
from captioning.core.storage import replacing
from captioning.core.verdict import SEVERAL
from captioning.models.mvam.things import MOST_CHANGES
from train.pairs.cutouts import Cutout, Photo
from train.pairs.families import covered_share
from train.pairs.shots import Pasted, Shot, relit, take_shot, with_shadows_of
from train.pairs.staging import Layout, Stage, Style, happens, set_stage
from train.pairs.wording import Event, describe, in_telling_order

_EDITS_OF_A_VIEW = (0, 0, 0, 1, 1, 1, 1, 2)  # from the first layout
_MOST_PAIRS = {0: 3, 1: 7, 2: 3, 3: 2}  # of one photo, by their number of changes
_FAR_SHOTS = 0.25  # the share of photos whose shots differ widely
_SUNNY = 0.5  # the share in which things cast shadows
_BLURS = (0.6, 2.0)  # of soft shots, in pixels
# COCO's classes, where `nouns.py` calls them otherwise.
PLAIN_NAMES = {
    "sports ball": "ball",
    "potted plant": "plant",
    "dining table": "table",
    "cell phone": "phone",
    "tv": "television",
    "hair drier": "hair dryer",
    "stop sign": "sign",
    "baseball glove": "glove",
    "skis": "pair of skis",
    "scissors": "pair of scissors",
}


def cutout_weights(cutouts: Sequence[Cutout]) -> list[float]:
    counts = Counter(cutout.name for cutout in cutouts)
    return [counts[cutout.name] ** -0.4 for cutout in cutouts]  # or half would be people


def make_varied_family(
    name: str, photo: Photo, cutouts: Sequence[Cutout], weights: Sequence[float], style: Style, folder: Path
) -> Iterator[Example]:
    rng = Random(f"varied pairs {name}")
    stage, first = set_stage(photo, cutouts, weights, style, rng)
    layouts = []
    for edits in _EDITS_OF_A_VIEW:
        layout = first
        for _ in range(edits):
            layout = stage.edited(layout)
        layouts.append(layout)

    shots = _shots(stage, layouts, rng)
    files = [folder / f"{number}.jpg" for number in range(len(shots))]
    for shot, file in zip(shots, files, strict=True):
        with replacing(file, durable=False) as scratch:
            shot.picture.save(scratch, quality=rng.choice((40, 60, 80, 90, 95)))

    made: Counter[int] = Counter()
    pairs = list(combinations(range(len(shots)), 2))
    for pair in rng.sample(pairs, len(pairs)):
        both_ways = {
            (before, after): events
            for before, after in (pair, pair[::-1])
            if (events := _events(layouts[before], layouts[after], shots[before], shots[after])) is not None
        }
        count = len(next(iter(both_ways.values()), ()))
        if not both_ways or count > MOST_CHANGES or made[count] == _MOST_PAIRS[count]:
            continue
        made[count] += 1
        for (before, after), events in both_ways.items():
            yield Example(
                id=f"{name}-{before}-{after}",
                pictures=(files[before], files[after]),
                captions=describe(events, rng, person_share=0),
                split="train",
                group=name,
                change="none" if not events else events[0].kind if count == 1 else SEVERAL,
                # In the order of the captions' clauses, which is how training tells whose box is whose.
                boxes=(tuple(e.before for e in events if e.before), tuple(e.after for e in events if e.after)),
            )


def _shots(stage: Stage, layouts: Sequence[Layout], rng: Random) -> list[Shot]:
    is_far = rng.random() < _FAR_SHOTS
    unsteadiness = rng.uniform(2, 4.5) if is_far else rng.uniform(0.05, 1.9)
    depth = rng.choice((0, 0, 1, 2))
    slant = (rng.uniform(-1, 1), rng.uniform(-0.3, 0.4)) if rng.random() < _SUNNY else None
    blur = rng.uniform(*_BLURS) if happens(stage.style.soft, rng) else 0
    shots = []
    for layout in layouts:
        things = list(layout.values())
        ground = with_shadows_of(things, stage.ground, slant) if slant else stage.ground
        shot = take_shot(ground, things, unsteadiness, depth, rng, zoom=stage.zoom)
        picture = relit(shot.picture, rng)
        if blur:
            picture = picture.filter(ImageFilter.GaussianBlur(blur * rng.uniform(0.5, 1.3)))
        shots.append(replace(shot, picture=picture))
    return shots


def _events(before: Layout, after: Layout, first: Shot, second: Shot) -> list[Event] | None:
    return proven_events(before, after, first, second, _event, lambda key, own, other: is_hidden(own[key], own, other))


def proven_events(
    before: Layout,
    after: Layout,
    first: Shot,
    second: Shot,
    event_of: Callable[[Pasted | None, Pasted | None, Shot, Shot], Event | None],
    hidden: Callable[[int, Layout, Layout], bool],
) -> list[Event] | None:
    """None if the two shots do not prove the changes, or if no caption can tell them.

    `event_of` says what happened to one thing. `hidden` takes a thing's key, its own layout and the other layout.
    """
    events = []
    for key in before | after:
        old, new = before.get(key), after.get(key)
        if old is new:
            continue
        if not all(shot.shows(thing) for shot in (first, second) for thing in (old, new) if thing):
            return None
        if (old and hidden(key, before, after)) or (new and hidden(key, after, before)):
            return None
        if not (event := event_of(old, new, first, second)):
            return None
        events.append(event)
    added, dropped = ({event.name for event in events if event.kind == kind} for kind in ("add", "drop"))
    return None if added & dropped else in_telling_order(events)  # one cup for another looks like a move


def _event(old: Pasted | None, new: Pasted | None, first: Shot, second: Shot) -> Event | None:
    thing = old or new
    assert thing
    name = PLAIN_NAMES.get(thing.name, thing.name)
    if not (old and new):
        return Event("drop", name, first.box(old), None) if old else Event("add", name, None, second.box(thing))
    has_moved = old.bounds != new.bounds
    if has_moved and old.tint == new.tint and not _overlap(old, new):
        return Event("move", name, first.box(old), second.box(new))
    if not has_moved and new.tint and new.tint != old.tint:
        return Event("color", name, first.box(old), second.box(new), new.tint)
    return None


def _overlap(first: Pasted, second: Pasted) -> bool:
    """Whether either's middle is within the other, so that it has hardly moved."""
    across, down = (abs(sum(first.bounds[axis::2]) - sum(second.bounds[axis::2])) / 2 for axis in (0, 1))
    return across < first.picture.width / 2 and down < first.picture.height / 2


# ── Hidden things ─────────────────────────────────────────────────────────────────────────────────────────────────────
# Where things overlap, two shots may not prove a change: what seems gone may only be hidden.

_MOST_HIDDEN = 0.5  # of a changed thing, or of the place where the other shot shows it
_MUCH_LARGER = 2  # in area. A thing of a like size has rather taken the other's place


def is_hidden(thing: Pasted, own: Layout, other: Layout) -> bool:
    """Whether something stands before it, or something much larger has come before its place in the other layout."""
    in_front = list(dropwhile(lambda each: each is not thing, own.values()))[1:]  # later things are pasted on top
    newcomers = [each for key, each in other.items() if each is not own.get(key)]
    much_larger = [each for each in newcomers if each.area > _MUCH_LARGER * thing.area]
    return any(_hidden_share(thing, each) > _MOST_HIDDEN for each in (*in_front, *much_larger))


def _hidden_share(thing: Pasted, by: Pasted) -> float:
    return covered_share(thing, by) * min(1, by.area / thing.area)
