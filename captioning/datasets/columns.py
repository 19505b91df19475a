"""What the columns of a table of captions may be called, and which of a file's columns are read."""

import re
from collections.abc import Sequence
from pathlib import Path

from captioning.core.errors import InputError
from captioning.core.notices import notify
from captioning.datasets.account import record_choice, some_of

_NAMES = {
    "image": "image images filename file imagename imagefile imagepath filepath path picture photo img",
    "before": "before imagebefore beforeimage beforefilename imagea image1",
    "after": "after imageafter afterimage afterfilename imageb image2",
    "caption": "caption captions text comment sentence sentences description reference references",
    "split": "split set subset",
    "change": "change changetype",
    "id": "id imageid",
    "things": "things",
    "boxes": "boxes",
}
_ROLES = {name: role for role, names in _NAMES.items() for name in names.split()}
# These may hold something else, so one is read as the caption only where no other column could be.
_MAYBE_CAPTIONS = ("prompt", "title", "alt", "alttext", "response", "answer", "conversations")
_DIGITS = "0123456789"

Columns = dict[str, list[str]]  # a role → the keys of the columns that have it


def column_key(name: object) -> str:
    """ "File Name", "file_name" and "fileName" are one column."""
    return re.sub(r"[\W_]+", "", str(name).casefold())


def role_of(key: str) -> str:
    """Only captions may be numbered."""
    return _ROLES.get(key) or ("caption" if _ROLES.get(key.rstrip(_DIGITS)) == "caption" else "")


def is_known(key: str) -> bool:
    return bool(role_of(key)) or key in _MAYBE_CAPTIONS


def choose_columns(names: Sequence[str], path: Path) -> Columns:
    """`names` are as the file writes them."""
    written = {column_key(name): name for name in names if column_key(name)}
    columns = {role: [key for key in written if role_of(key) == role] for role in _NAMES}
    if "imageid" in columns["id"]:  # beside it, "id" numbers the captions
        columns["id"] = ["imageid"]
    if not (columns["image"] or columns["before"] or columns["after"]):
        columns["image"] = [key for key in columns["id"] if key == "imageid"]
    columns["caption"] = _caption_columns(columns["caption"], written, path)

    used = {key: role for role, keys in reversed(columns.items()) for key in keys}
    roles = ", ".join(f"{name!r} as {used[key]}" for key, name in written.items() if key in used)
    left = some_of([repr(name) for key, name in written.items() if key not in used])
    record_choice(f"Columns of {path.name}: {roles}." + (f" Left: {left}." if left else ""))
    if left and not columns["caption"] and not columns["change"]:
        notify(f"{path.name} has no column called caption. If one of {left} holds the captions, call it so.")
    return columns


def _caption_columns(keys: list[str], written: dict[str, str], path: Path) -> list[str]:
    if len({key.rstrip(_DIGITS) for key in keys}) > 1:  # "comment" beside "caption" is a remark
        if named := [key for key in keys if key.startswith("caption")]:
            return named
        raise InputError(f"{path.name}: {some_of(keys)} could each hold the caption. Call the right column caption.")
    maybe = [key for key in written if key in _MAYBE_CAPTIONS]
    if keys or len(maybe) != 1:
        return keys
    notify(f"{path.name} has no column called caption, so {written[maybe[0]]!r} is read as that.")
    return maybe
