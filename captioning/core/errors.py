"""The one error that is meant for the user's eyes, and how messages are worded."""

import re

_LONGEST_CAUSE = 200  # characters
# A message begins with its file's path. Elsewhere in it, only an absolute path is taken for one.
_LEADING_FOLDERS = re.compile(r"^(?:(?!: ).)*[/\\](?=[^/\\]*: )")
_OTHER_FOLDERS = re.compile(r"""(?<=[ '"(])(?:[A-Za-z]:)?(?:[/\\][^/\\\s]+)+[/\\]""")


class InputError(ValueError):
    """A file or setting cannot be used. The message names it, gives the cause, and is plain text."""


def without_folders(message: str) -> str:
    """For those who are not at this computer: a visitor, or the reader of a report."""
    return _OTHER_FOLDERS.sub("", _LEADING_FOLDERS.sub("", message))


def cause_of(error: Exception) -> str:
    """A library's complaint, on one line. Of pydantic's list of faults it gives the first, with its place."""
    if callable(faults := getattr(error, "errors", None)):
        fault = faults()[0]
        place = ".".join(map(str, fault["loc"]))
        return f"{place}: {fault['msg']}" if place else str(fault["msg"])
    return f"{type(error).__name__}: {' '.join(str(error).split())[:_LONGEST_CAUSE]}"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
