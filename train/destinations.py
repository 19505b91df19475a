"""Keeps a command from replacing anything but its own earlier result.

A result records the command that made it, and a checksum of that command's data and starting checkpoint. The command
alone would not do: it names a folder by its last name, and birds/photos is not cars/photos.
"""

import hashlib
import re
import shlex
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch

from captioning.core.checkpoints import (
    METADATA,
    Checkpoint,
    Metadata,
    find_checkpoint,
    load_checkpoint,
    read_metadata,
    save_checkpoint,
)
from captioning.core.errors import InputError
from captioning.core.example import Example
from captioning.core.pictures import content_key
from captioning.core.storage import replacing
from captioning.models.published import names_published
from train.settings import Options

_TABLES_ORIGIN = re.compile(r"\n\nMade by `(.*)`\. <!-- inputs: (\w*), text: (\w+) -->\n\Z")


class Origin(NamedTuple):
    command: str
    inputs: str  # empty where the command generates all that it needs


class Destination(ABC):
    """It is checked at once, again when the data has been read, and a last time before it is written."""

    way_out: str  # for a user who wants to keep both

    def __init__(self, path: Path, command: str, options: Options) -> None:
        self.path = path
        self._command = command
        self._may_replace = options.replace
        self._inputs: str | None = None
        self._require_free()

    @abstractmethod
    def _earlier(self) -> Origin | None:
        """Of what is there now. Raises an InputError if that is not as a command left it."""

    def set_inputs(self, examples: Sequence[Example], start: Checkpoint | None) -> None:
        """`examples` are those from the user's files."""
        self._inputs = checksum_of(examples) if examples else ""
        if start:
            self._inputs = _digest(self._inputs, start.weights_checksum, _editable_parts(start.metadata))
        self._require_free()

    def _require_free(self) -> None:
        if self._may_replace:
            return
        advice = f"{self.way_out}, or add --replace."
        try:
            earlier = self._earlier()
        except InputError as error:
            raise InputError(f"{error} {advice}") from None
        if earlier and earlier.command != self._command:
            raise InputError(f"{self.path} holds the result of another command, `{earlier.command}`. {advice}")
        if earlier and self._inputs not in (None, earlier.inputs):
            inputs = "from other data or another checkpoint" if earlier.inputs else "without a record of its data"
            raise InputError(f"{self.path} holds a result that was made {inputs}. {advice}")


class CheckpointFolder(Destination):
    way_out = "Give the new checkpoint another --name"

    def __init__(self, path: Path, command: str, start: Checkpoint | None, options: Options) -> None:
        if start and not names_published(start.source) and find_checkpoint(start.source).resolve() == path.resolve():
            raise InputError(f"The result would replace {start.name}, which it starts from. {self.way_out}.")
        if path.is_file():
            raise InputError(f"{path} is a file, and a checkpoint is a folder. {self.way_out}.")
        super().__init__(path, command, options)

    def _earlier(self) -> Origin | None:
        if not (self.path / METADATA).exists():
            return None
        metadata = read_metadata(self.path)
        if metadata.training.get("as_saved") not in (None, _editable_parts(metadata)):
            raise InputError(f"{self.path} holds a checkpoint that was edited after it was trained.")
        return Origin(metadata.command, metadata.training.get("inputs", ""))

    def save(self, checkpoint: Checkpoint) -> Checkpoint:
        """Returns it as it was saved. If the same model is there already, the scores that it has gained stay."""
        self._require_free()
        metadata = checkpoint.metadata
        training = metadata.training | {"inputs": self._inputs, "as_saved": _editable_parts(metadata)}
        metadata = replace(metadata, command=self._command, training=training)
        if twin := self._twin_of(checkpoint):
            scored = {"scored": twin.training.get("scored", {})}
            metadata = replace(metadata, scores=twin.scores | metadata.scores, training=training | scored)
        checkpoint = replace(checkpoint, metadata=metadata)
        save_checkpoint(checkpoint, self.path)
        return checkpoint

    def _twin_of(self, checkpoint: Checkpoint) -> Metadata | None:
        try:
            earlier = load_checkpoint(self.path)
        except InputError:
            return None
        if _editable_parts(earlier.metadata) != _editable_parts(checkpoint.metadata):
            return None
        old, new = earlier.tensors, checkpoint.tensors
        is_same = old.keys() == new.keys() and all(torch.equal(old[name], new[name].half()) for name in old)
        return earlier.metadata if is_same else None


class TableFile(Destination):
    way_out = "Name another folder with --out"

    def _earlier(self) -> Origin | None:
        if not self.path.exists():
            return None
        text = self.path.read_text(encoding="utf-8", errors="replace")
        origin = _TABLES_ORIGIN.search(text)
        if not origin or origin[3] != _digest(text[: origin.start()]):
            raise InputError(f"{self.path} was edited, or does not say which command made it.")
        return Origin(origin[1], origin[2])

    def save(self, table: str) -> None:
        self._require_free()
        origin = f"Made by `{self._command}`. <!-- inputs: {self._inputs}, text: {_digest(table)} -->"
        with replacing(self.path) as scratch:
            scratch.write_text(f"{table}\n\n{origin}\n", encoding="utf-8")


def command_of(words: Sequence[str], paths: Sequence[Path], settings: Sequence[str], options: Options) -> str:
    """Folders are recorded by name alone: a checkpoint is shared, and its maker's paths are not."""
    reading = options.reading
    values = {
        "--data": [path.resolve().name for path in paths],
        "--encoding": [reading.encoding] if reading.encoding else [],
        "--column": [f"{role}={name}" for role, names in reading.columns.items() for name in names or [""]],
        "--set": settings,
    }
    named = (word for option, each in values.items() for value in each for word in (option, value))
    return shlex.join(["python", "-m", "train", *words, *named])


def recorded_name(start: Checkpoint) -> str:
    """A published checkpoint is recorded with its commit, so that anyone can start from the same one."""
    return start.source if names_published(start.source) else start.name


def checksum_of(examples: Iterable[Example]) -> str:
    """By content, so that a moved data set is the same one."""
    return _digest([(list(map(content_key, each.pictures)), each.captions, each.split) for each in examples])


def _editable_parts(metadata: Metadata) -> str:
    return _digest(metadata.config, metadata.vocabulary, metadata.themes)


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
