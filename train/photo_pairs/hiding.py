"""Where things overlap, two shots may not prove a change: what seems gone may only be hidden."""

from itertools import dropwhile

from train.photo_pairs.families import covered_share
from train.photo_pairs.shots import Pasted
from train.photo_pairs.staging import Layout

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
