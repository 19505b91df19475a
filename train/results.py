"""Keeps a command from replacing what another one made."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from captioning.core.checkpoints import Checkpoint
from captioning.core.errors import InputError


def require_another_folder(start: Checkpoint, folder: Path) -> None:
    if Path(start.source) == folder.resolve():
        raise InputError(f"The result would replace {start.name}, which it starts from. Give it another --name.")


def command_of(command: str, words: Sequence[str], settings: Sequence[str]) -> str:
    assignments = (word for setting in settings for word in ("--set", setting))
    return shlex.join(["python", "-m", "train", command, *words, *assignments])
