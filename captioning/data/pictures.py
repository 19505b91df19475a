"""Finds the pictures that a caption file names. Another picture never stands in for a missing one."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from captioning.core.errors import InputError, counted
from captioning.core.pictures import content_key
from captioning.data.reading import Reading, root_of
from captioning.data.splits import split_of_folder

SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff", ".heic", ".heif", ".avif"}
_USUAL_FOLDERS = ("", "images", "Images", "Flicker8k_Dataset", "flickr30k_images", "flickr30k-images")
_FOLDERS_OF_ANY_PICTURES = {*map(str.casefold, _USUAL_FOLDERS), "image", "img", "imgs", "photos", "pictures", "data"}
_TELLING_DIGITS = 8
_PADDED_COUNT = re.compile(r"\D*0\d+")
_COCO_DIGITS = 12  # its numbers are padded too, but are the same photo's everywhere
_COCO_PREFIX = re.compile(r"^COCO_[a-z]+\d{4}_")  # its later editions leave this out

_Parts = tuple[str, ...]  # of a path, in the form in which they are compared


class _Match(NamedTuple):
    paths: Sequence[Path]
    agreement: int  # how many of the written path's last parts these have too


def pictures_under(folder: Path) -> Iterator[Path]:
    """In name order, without hidden files and folders."""
    for parent, folders, names in os.walk(folder, followlinks=True):
        here = Path(parent).resolve()
        inside = (name for name in folders if not here.is_relative_to((here / name).resolve()))  # no circles
        folders[:] = sorted(name for name in inside if not name.startswith((".", "__MACOSX")))
        for name in sorted(names):
            if not name.startswith(".") and Path(name).suffix.lower() in SUFFIXES:
                yield Path(parent, name)


def find_pictures(names: Iterable[str], caption_file: Path, reading: Reading, split: str = "") -> dict[str, Path]:
    """Tries each path as written, then in the usual folders, then by its last parts anywhere below the root.

    A picture that is nowhere keeps its written path, for the data check to list. `split` is that of the whole file.
    """
    root = root_of(caption_file)
    written = {name: name.strip().replace("\\", "/") for name in names}
    folders = list(filter(Path.is_dir, dict.fromkeys([caption_file.parent, *(root / name for name in _USUAL_FOLDERS)])))
    found = {name: path for name, text in written.items() if (path := _as_written(text, folders))}
    if len(found) < len(written):
        found |= _searched_for(written, found, caption_file, reading, split)
    return {name: found.get(name) or root / text for name, text in written.items()}


def _as_written(text: str, folders: Sequence[Path]) -> Path | None:
    # Path.is_file raises on a name that is too long.
    return next(filter(os.path.isfile, (folder / text for folder in folders)), None)


def _searched_for(
    written: Mapping[str, str], found: Mapping[str, Path], file: Path, reading: Reading, split: str
) -> dict[str, Path]:
    root = root_of(file)
    parts = {name: _parts(text) for name, text in written.items()}
    below = _by_last_parts(root, split)
    matches = {
        name: _Match([found[name]], len(parts[name])) if name in found else _best_match(parts[name], below)
        for name in written
    }
    matches = _without_stand_ins(matches, parts)
    namesakes = {name: match for name, match in matches.items() if name not in found and match.paths}
    searched = {}
    for name, (paths, agreement) in namesakes.items():
        if fitting := [path for path in paths if _may_be_meant(path, root, parts[name], agreement, split)]:
            searched[name] = _Match(fitting, agreement)
    if refused := [name for name in namesakes if name not in searched]:
        reading.notify(
            f"{file.name}: missing, though another folder has such a name: {counted(len(refused), 'picture')}. "
            f"If {refused[0]} means {namesakes[refused[0]].paths[0].relative_to(root).as_posix()}, write the paths so."
        )

    for name, (paths, _) in searched.items():
        if len(paths) > 1 and (other := next((p for p in paths if content_key(p) != content_key(paths[0])), None)):
            raise InputError(f"{file.name}: {name} could be {paths[0]} or {other}. Write which folder it is in.")
    if moved := [name for name, match in searched.items() if match.agreement < len(parts[name])]:
        instance = searched[moved[0]].paths[0].relative_to(root).as_posix()
        reading.notify(
            f"{file.name}: not in the folder that it gives: {counted(len(moved), 'picture')}. "
            f"{moved[0]} is read as {instance}."
        )
    return {name: match.paths[0] for name, match in searched.items()}


def _may_be_meant(path: Path, root: Path, written: _Parts, agreement: int, split: str) -> bool:
    """Many folders have a 0.jpg. So it may lie elsewhere only in a folder whose name does not contradict the file."""
    if is_telling_name(path.stem):
        return True
    its_folders = _parts(path.relative_to(root).as_posix())[:-agreement]
    if agreement == len(written):  # the file says nothing of the folders above
        written_split = split_of_folder(root.joinpath(*written), root)
        return bool(written_split) or not split or split_of_folder(path, root) in (split, "")
    return all(folder in written or folder in _FOLDERS_OF_ANY_PICTURES for folder in its_folders)


def is_telling_name(stem: str) -> bool:
    """Whether no other picture is likely to be called so: true in Flickr and COCO, but not of "3" or "00000003"."""
    name = without_coco_prefix(stem)
    is_a_count = bool(_PADDED_COUNT.fullmatch(name)) and not coco_number(stem)
    return sum(letter.isdigit() for letter in name) >= _TELLING_DIGITS and not is_a_count


def coco_number(stem: str) -> str:
    """ "790" for COCO_val2014_000000000790 or 000000000790, and "" for a name of any other form."""
    name = without_coco_prefix(stem)
    return str(int(name)) if name.isdecimal() and len(name) == _COCO_DIGITS else ""


def without_coco_prefix(stem: str) -> str:
    return _COCO_PREFIX.sub("", stem)


def _by_last_parts(root: Path, split: str) -> dict[_Parts, list[Path]]:
    """Every tail of every picture's path, with and without its ending. Another split's folder is not looked into."""
    paths = list(pictures_under(root))
    splits = [split_of_folder(path, root) for path in paths] if split else []
    if split in splits:
        paths = [path for path, its_split in zip(paths, splits, strict=True) if its_split in (split, "")]
    below = defaultdict(list)
    for path in paths:
        *folders, name = _parts(path.relative_to(root).as_posix())
        for start in range(len(folders) + 1):
            for last in (name, name.rpartition(".")[0]):
                below[(*folders[start:], last)].append(path)
    return below


def _best_match(parts: _Parts, below: Mapping[_Parts, list[Path]]) -> _Match:
    tails = (parts[start:] for start in range(len(parts)))
    return next((_Match(below[tail], len(tail)) for tail in tails if tail in below), _Match([], 0))


def _without_stand_ins(matches: Mapping[str, _Match], parts: Mapping[str, _Parts]) -> dict[str, _Match]:
    """A folder may have been moved or renamed, but only as a whole, and not onto another one's pictures."""
    of_the_folder: dict[_Parts, int] = defaultdict(int)
    for name, match in matches.items():
        of_the_folder[parts[name][:-1]] = max(of_the_folder[parts[name][:-1]], match.agreement)
    kept = {name: match for name, match in matches.items() if match.agreement == of_the_folder[parts[name][:-1]]}

    claimants = defaultdict(set)
    for name, match in kept.items():
        for path in match.paths:
            claimants[path].add(parts[name])

    def is_contested(name: str) -> bool:
        mine, match = parts[name], kept[name]
        others = (theirs for path in match.paths for theirs in claimants[path])
        return match.agreement < len(mine) and any(not _one_ends_the_other(mine, theirs) for theirs in others)

    return {name: match for name, match in kept.items() if not is_contested(name)}


def _one_ends_the_other(first: _Parts, second: _Parts) -> bool:
    return all(mine == theirs for mine, theirs in zip(reversed(first), reversed(second), strict=False))


def _parts(text: str) -> _Parts:
    return PurePosixPath(unicodedata.normalize("NFC", text).casefold()).parts
