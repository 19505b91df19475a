"""Puts uploaded pictures into pairs, by their names."""

import re
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import Literal

from captioning.core.errors import InputError

Pair = tuple[Path, Path]
# For names that do not say "before" and "after". In name order: 1a with 1b; or the first half with the second.
Pairing = Literal["neighbours", "halves"]

_SIDE = re.compile("before|after")
_SIDE_AS_A_WORD = re.compile("(?<![a-z])(before|after)(?![a-z])")  # not "afternoon"
_LATENESS = {"before": -1, "": 0, "after": 1}


def paired(pictures: Sequence[Path], pairing: Pairing) -> list[Pair]:
    """Each picture is in one pair. A "before" is never paired with a "before", nor an "after" with an "after"."""
    pairs = _namesakes(pictures)
    taken = {picture for pair in pairs for picture in pair}
    rest = sorted((picture for picture in pictures if picture not in taken), key=_natural_order)

    befores = [picture for picture in rest if _side(picture) == "before"]
    afters = [picture for picture in rest if _side(picture) == "after"]
    if befores and afters:
        # A camera numbers every shot, so 01-before goes with 02-after. Beside namesakes, a file is missing instead.
        if pairs or len(befores) != len(afters):
            raise _no_partner(max(befores, afters, key=len)[-1])
        pairs = list(zip(befores, afters, strict=True))
        rest = [picture for picture in rest if not _side(picture)]
    return sorted(pairs + _by_position(rest, pairing))


def before_first(first_name: str, second_name: str) -> tuple[int, int]:
    """The positions of two file names in the order before, after. Where the names do not say, they keep their order."""
    first, second = PurePath(first_name), PurePath(second_name)
    if _are_namesakes(first, second):
        is_reversed = first.stem.lower() < second.stem.lower()  # "after" sorts first
    else:
        is_reversed = _LATENESS[_side(first)] > _LATENESS[_side(second)]
    return (1, 0) if is_reversed else (0, 1)


def _in_order(first: Path, second: Path) -> Pair:
    pair = (first, second)
    before, after = before_first(first.name, second.name)
    return pair[before], pair[after]


def _are_namesakes(first: PurePath, second: PurePath) -> bool:
    """Whether their names differ only in that one says "before" and the other "after"."""
    return _without_side(first) == _without_side(second) and first.stem.lower() != second.stem.lower()


def _without_side(picture: PurePath) -> str:
    return _SIDE.sub("/", picture.stem.lower())


def _namesakes(pictures: Sequence[Path]) -> list[Pair]:
    alike: dict[str, list[Path]] = {}
    for picture in pictures:
        alike.setdefault(_without_side(picture), []).append(picture)
    return [_in_order(*group) for group in alike.values() if len(group) == 2 and _are_namesakes(*group)]


def _by_position(pictures: Sequence[Path], pairing: Pairing) -> list[Pair]:
    if len(pictures) % 2:
        raise _no_partner(pictures[-1])
    half = len(pictures) // 2
    firsts, seconds = (pictures[:half], pictures[half:]) if pairing == "halves" else (pictures[::2], pictures[1::2])
    pairs = []
    for first, second in zip(firsts, seconds, strict=True):
        if _side(first) and _side(first) == _side(second):
            raise _no_partner(first)
        pairs.append(_in_order(first, second))
    return pairs


def _side(picture: PurePath) -> str:
    found = _SIDE_AS_A_WORD.search(picture.stem.lower())
    return found[0] if found else ""


def _natural_order(picture: Path) -> list[int | str]:
    """So that 2.jpg comes before 10.jpg."""
    parts = re.split("([0-9]+)", picture.name.lower())
    return [int(part) if position % 2 else part for position, part in enumerate(parts)]


def _no_partner(picture: Path) -> InputError:
    return InputError(f"{picture.name} has no partner. Name a pair before1.jpg and after1.jpg, or 1a.jpg and 1b.jpg.")
