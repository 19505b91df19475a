"""What is known to be true of a photo or a pair. Every reader of data returns this record."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from captioning.core.grid import Box
from captioning.core.scenes import Change


@dataclass(frozen=True, slots=True)
class Mention:
    """A phrase of a caption, and where the thing that it names is."""

    caption: str
    start: int  # word positions in the tokenized caption; `stop` is one past the last
    stop: int
    boxes: tuple[Box, ...]


@dataclass(frozen=True, slots=True)
class Instance:
    """A labelled thing in a photo."""

    name: str  # its class
    box: Box


@dataclass(frozen=True, slots=True)
class Example:
    id: str
    pictures: tuple[Path, ...]  # a photo, or before and after
    captions: tuple[str, ...] = ()
    split: str = ""  # empty where the files name none
    group: str = ""  # examples that share pictures, which stay together in batches and splits
    change: str = ""  # the kind of change, where known
    thing: str = ""  # the name of what changed, where known
    boxes: tuple[tuple[Box, ...], ...] = ()  # for each picture, around what changed
    shift: float | None = None  # of the viewpoint, in pixels of a 480×320 picture
    truth: Change | None = None  # for our own scenes
    mentions: tuple[Mention, ...] = ()
    instances: tuple[Instance, ...] | None = (
        None  # None where the photo was not labelled; empty where nothing was found
    )
    other_things: tuple[str, ...] = ()  # where several things changed alike, and naming any of them is right
    unlisted_classes: tuple[str, ...] = ()  # those of COCO's that the labels do not cover, so any may be there
    columns: tuple[tuple[str, str], ...] = ()  # a table's other columns, each with its name

    @property
    def things(self) -> tuple[str, ...]:
        return (self.thing, *self.other_things) if self.thing else ()

    @property
    def credit(self) -> str:
        return next((value for name, value in self.columns if name.lower() == "credit"), "")

    @property
    def scene(self) -> str:
        """The same for examples that are no independent samples: a group, or pairs with one before picture."""
        return self.group or str(self.pictures[0])


def true_boxes(example: Example) -> Sequence[Sequence[Box]]:
    """For each picture."""
    if len(example.pictures) == 2:
        return example.boxes or ((), ())
    of_phrases = [box for mention in example.mentions for box in mention.boxes]
    return [list(dict.fromkeys([*of_phrases, *(instance.box for instance in example.instances or ())]))]
