"""Puts uploaded pictures into pairs, by their names."""

import re
from collections.abc import Sequence
from pathlib import Path

from captioning.core.errors import InputError
from captioning.views.run_requests import Pairing

Pair = tuple[Path, Path]

_SIDE = re.compile("before|after")
_SIDE_AS_A_WORD = re.compile("(?<![a-z])(before|after)(?![a-z])")  # not "afternoon"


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


def _namesakes(pictures: Sequence[Path]) -> list[Pair]:
    """Those whose names differ only in that one says "before" and the other "after"."""
    alike: dict[str, list[Path]] = {}
    for picture in pictures:
        alike.setdefault(_SIDE.sub("/", picture.stem.lower()), []).append(picture)
    pairs = []
    for group in alike.values():
        after, *others = sorted(group, key=lambda picture: picture.stem.lower())  # "after" sorts first
        if len(others) == 1 and others[0].stem.lower() != after.stem.lower():
            pairs.append((others[0], after))
    return pairs


def _by_position(pictures: Sequence[Path], pairing: Pairing) -> list[Pair]:
    if len(pictures) % 2:
        raise _no_partner(pictures[-1])
    half = len(pictures) // 2
    firsts, seconds = (pictures[:half], pictures[half:]) if pairing == "halves" else (pictures[::2], pictures[1::2])
    pairs = []
    for first, second in zip(firsts, seconds, strict=True):
        if _side(first) and _side(first) == _side(second):
            raise _no_partner(first)
        is_reversed = _side(first) == "after" or _side(second) == "before"
        pairs.append((second, first) if is_reversed else (first, second))
    return pairs


def _side(picture: Path) -> str:
    found = _SIDE_AS_A_WORD.search(picture.stem.lower())
    return found[0] if found else ""


def _natural_order(picture: Path) -> list[int | str]:
    """So that 2.jpg comes before 10.jpg."""
    parts = re.split("([0-9]+)", picture.name.lower())
    return [int(part) if position % 2 else part for position, part in enumerate(parts)]


def _no_partner(picture: Path) -> InputError:
    return InputError(f"{picture.name} has no partner. Name a pair before1.jpg and after1.jpg, or 1a.jpg and 1b.jpg.")
