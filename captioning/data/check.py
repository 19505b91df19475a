"""Finds what would spoil a training run, before it starts."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from tqdm import tqdm

from captioning.core.errors import InputError
from captioning.core.example import Example
from captioning.core.pictures import content_key, load_image
from captioning.core.tokens import tokenize
from captioning.data.caption_files import unread_files
from captioning.data.manifest import portable_path
from captioning.data.pictures import pictures_under
from captioning.data.reading import Dataset, root_of, some_of


@dataclass
class Findings:
    missing: list[str] = field(default_factory=list)
    broken: list[str] = field(default_factory=list)
    empty: list[str] = field(default_factory=list)
    overlap: list[str] = field(default_factory=list)
    usable: list[Example] = field(default_factory=list)  # what is left without them

    def report(self, most: int | None = None) -> list[str]:
        """One line for each kind of fault, and one for each of its first `most` cases."""
        lines = []
        for title, cases in (
            ("Missing pictures (their examples are left out)", self.missing),
            ("Broken pictures (their examples are left out)", self.broken),
            ("Empty or missing captions (left out)", self.empty),
            ("Pictures in two splits (left out of training)", self.overlap),
        ):
            if cases:
                lines += [f"{title}: {len(cases)}", *(f"  {case}" for case in cases[:most])]
        return lines


def what_was_read(dataset: Dataset, path: Path) -> list[str]:
    """Which files, columns and splits of the data set at `path` were used, and which were left."""
    root = path if path.is_dir() else root_of(path)
    read = [portable_path(file, root) for file in dataset.log.files]
    kind = "pairs" if dataset.is_pairs else "photos"
    lines = [f"{dataset.name}: {len(dataset.examples)} {kind}, layout: {dataset.layout}"]
    lines += [f"Files read: {some_of(read) or 'only the pictures'}."]
    if unread := unread_files(root, dataset.log.files):
        lines.append(f"Files left: {some_of(unread)}.")
    lines += dict.fromkeys(dataset.log.choices)

    named = {os.path.normpath(picture) for example in dataset.examples for picture in example.pictures}
    others = [picture for picture in pictures_under(root) if os.path.normpath(picture) not in named]
    if others:
        names = some_of([picture.relative_to(root).as_posix() for picture in others])
        lines.append(f"Pictures left, since no caption file that was read names them: {names}.")
    return [*lines, f"Splits: {counted_by_split(dataset.examples)}."]


def counted_by_split(examples: Sequence[Example]) -> str:
    counts = Counter(example.split or "in no split" for example in examples)
    return ", ".join(f"{count} {split}" for split, count in counts.items()) or "none"


def check(examples: Sequence[Example], *, progress: bool = True) -> Findings:
    """Decodes every picture. Overlap is judged by content, so a renamed copy is found."""
    findings, keys = Findings(), {}
    paths = dict.fromkeys(path for example in examples for path in example.pictures)
    for path in tqdm(paths, "Checking", unit="picture", disable=not progress, delay=2):
        if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
            findings.missing.append(str(path))
            continue
        try:
            load_image(path)
            keys[path] = content_key(path)
        except InputError as error:
            findings.broken.append(str(error))
    readable = [example for example in examples if all(path in keys for path in example.pictures)]

    homes: dict[str, dict[str, Path]] = defaultdict(dict)
    for example in readable:
        for path in example.pictures if example.split else ():
            homes[keys[path]].setdefault(example.split, path)
    shared = {key: splits for key, splits in homes.items() if len(splits) > 1}
    findings.overlap = [" = ".join(f"{path.name} ({split})" for split, path in s.items()) for s in shared.values()]

    for example in readable:
        captions = tuple(caption for caption in example.captions if tokenize(caption))
        if len(captions) < max(len(example.captions), 1):
            findings.empty.append(example.id)
        leaks = example.split == "train" and any(keys[path] in shared for path in example.pictures)
        if captions and not leaks:
            findings.usable.append(replace(example, captions=captions))
    return findings
