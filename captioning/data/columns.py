"""What the columns of a table of captions may be called, and which of a file's columns are read."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from captioning.core.errors import InputError
from captioning.core.notices import notify
from captioning.data.read_log import record_choice, some_of

_NAMES = {
    "image": "image images filename file imagename imagefile imagepath filepath path picture photo img",
    "before": "before imagebefore beforeimage beforefilename imagea image1",
    "after": "after imageafter afterimage afterfilename imageb image2",
    "caption": "caption captions text comment sentence sentences description reference references conversations",
    "split": "split set subset",
    "change": "change changetype",
    "id": "id imageid",
    "things": "things",
    "boxes": "boxes",
}
ROLES = tuple(_NAMES)
_ROLE_BY_KEY = {name: role for role, names in _NAMES.items() for name in names.split()}
_QUESTIONS = ("prompt", "question", "instruction")  # what a model is asked, which is not what it should say
_ANSWERS = ("output", "response", "answer", "completion")
_MAYBE_CAPTIONS = (*_ANSWERS, "title", "alt", "alttext")
_DIGITS = "0123456789"

Columns = dict[str, list[str]]  # a role → the keys of the columns that have it
NamedColumns = Mapping[str, Sequence[str]]  # a role → the columns that the user named for it, as typed


def column_key(name: object) -> str:
    """ "File Name", "file_name" and "fileName" are one column."""
    return re.sub(r"[\W_]+", "", str(name).casefold())


def role_of(key: str, named: NamedColumns) -> str:
    """A role that the user gave to one column is no other column's. Only captions may be numbered."""
    for role, names in named.items():
        if key in map(column_key, names):
            return role
    is_numbered_caption = _ROLE_BY_KEY.get(key.rstrip(_DIGITS)) == "caption"
    usual_role = "caption" if is_numbered_caption else _ROLE_BY_KEY.get(key, "")
    return "" if usual_role in named else usual_role


def is_known(key: str, named: NamedColumns) -> bool:
    return bool(role_of(key, named) or role_of(key, {})) or key in (*_MAYBE_CAPTIONS, *_QUESTIONS)


def choose_columns(names: Sequence[str], path: Path, named: NamedColumns) -> Columns:
    """`names` are as the file writes them."""
    written = {column_key(name): name for name in names if column_key(name)}
    if absent := [name for of_a_role in named.values() for name in of_a_role if column_key(name) not in written]:
        raise InputError(f"{path.name} has no column {absent[0]!r}. Its columns are {_listed(list(written), written)}.")
    columns = {role: [key for key in written if role_of(key, named) == role] for role in ROLES}
    if "imageid" in columns["id"]:  # beside it, "id" numbers the captions
        columns["id"] = ["imageid"]
    if not (columns["image"] or columns["before"] or columns["after"]):
        columns["image"] = [key for key in written if key == "imageid"]
    if "image" in named:
        columns["before"] = columns["after"] = []
    if "caption" not in named:
        columns["caption"] = _caption_columns(columns["caption"], written, path, named)

    used = {key: role for role, keys in reversed(columns.items()) for key in keys}
    roles = ", ".join(f"{name!r} as {used[key]}" for key, name in written.items() if key in used)
    left = _listed([key for key in written if key not in used], written)
    record_choice(f"Columns of {path.name}: {roles}." + (f" Left: {left}." if left else ""))
    if left and not (columns["caption"] or columns["change"] or "caption" in named):
        notify(f"{path.name} has no column called caption. If one of {left} holds them, {how_to_name('caption')}.")
    return columns


def how_to_name(role: str) -> str:
    return f"call it {role}, or name it with --column {role}=NAME"


def _caption_columns(keys: list[str], written: dict[str, str], path: Path, named: NamedColumns) -> list[str]:
    """`keys` have a usual name for captions. Where another column could as well hold them, it asks."""
    called_caption = [key for key in keys if key.startswith("caption")]
    called_reference = [key for key in keys if key.startswith("reference")]
    without_a_role = [key for key in written if not role_of(key, named)]
    if called_caption or called_reference:  # beside these, "comment" is a remark and "output" is a model's
        rivals = called_caption + called_reference
        is_clear = not (called_caption and called_reference)
    elif keys:  # beside an answer, "text" may be the question
        rivals = keys + [key for key in without_a_role if key in _ANSWERS]
        is_clear = len({key.rstrip(_DIGITS) for key in rivals}) == 1
    elif any(key in (*_MAYBE_CAPTIONS, *_QUESTIONS) for key in without_a_role):
        rivals = [key for key in without_a_role if key not in _QUESTIONS]
        is_clear = len(rivals) == 1 and rivals[0] in _MAYBE_CAPTIONS
        rivals = rivals if is_clear else without_a_role
    else:
        return []
    if not is_clear:
        raise InputError(
            f"{path.name}: which column holds the true captions? It could be {_listed(rivals, written)}. "
            f"Keep that one and {how_to_name('caption')}. If none does, give --column caption= with no name."
        )
    return rivals


def _listed(keys: Sequence[str], written: dict[str, str]) -> str:
    return some_of([repr(written[key]) for key in keys])
