"""Takes what tells of this computer out of texts that are about to be shared: its folders, and its user's name."""

import getpass
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

_FOLDERS = re.compile(
    r"""
    (?:(?<![^\s'"(=\[])|(?<=hf:)|(?<=file:))  # at the start of a word,
    (?:~\w*|[A-Za-z]:|\.\.)?[/\\]+            # the root, a share, a home, a drive or the folder above,
    (?:(?:(?!:\ )[^/\\\n])*[^/\\\s][/\\]+)+   # and the folders below it, whose names may hold spaces
    (?=[^/\\\s])
    """,
    re.VERBOSE,
)
_ANYONE = "user"
# An account of such a name tells nothing, and a record needs these words itself.
_COMMON_NAMES = {"adapt", "data", "mvam", "python", "run", "test", "train", "val", "wwt"}


def without_paths(text: str) -> str:
    """Each path that begins outside the current folder is cut down to its last name."""
    return _FOLDERS.sub("", text)


def without_user(text: str) -> str:
    """For a text made of the names of files and folders. An owner on the Hub stays, as that name is public."""
    for name in _own_names() - _COMMON_NAMES:
        text = re.sub(rf"(?<![^\W_])(?<!hub:){re.escape(name)}(?![^\W_])", _ANYONE, text)
    return text


def _own_names() -> set[str]:
    names = {Path.home().name}
    with suppress(KeyError, OSError):  # a container's user may have no name
        names.add(getpass.getuser())
    return names - {""}


def with_each_text(content: Any, change: Callable[[str], str]) -> Any:
    """`content` is what JSON can hold. Its keys are changed too."""
    if isinstance(content, dict):
        return {change(key): with_each_text(value, change) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [with_each_text(item, change) for item in content]
    return change(content) if isinstance(content, str) else content
