"""From what a user names (data, split, limit) to the examples to work on."""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from captioning.core.errors import InputError
from captioning.core.example import Example
from captioning.core.scenes import CHANGES
from captioning.data.layouts import open_dataset
from captioning.data.prediction_tables import PREDICTION_ROLES
from captioning.data.reading import NO_OPTIONS, Dataset, ReadOptions
from captioning.data.splits import with_made_splits
from captioning.data.tables import ROLES
from captioning.data.trained_on import unseen_among

OUR_SCENES = "scenes"
ColumnNames = Mapping[str, str | Sequence[str]]  # as in {"caption": "output"}; "" says that no column has the role


def read_options(encoding: str | None = None, columns: ColumnNames | None = None) -> ReadOptions:
    """Checks what a user gave."""
    try:
        "a".encode(encoding or "ascii")
    except (LookupError, ValueError):
        raise InputError(f"{encoding!r} is not an encoding. Examples: cp1251, gbk, shift_jis, latin-1.") from None
    if not isinstance(columns, Mapping | None):
        raise InputError('columns gives each role its column, as in {"caption": "output"}.')
    named, roles = {}, (*ROLES, *PREDICTION_ROLES)
    for role, names in (columns or {}).items():
        if role not in roles:
            raise InputError(f"{role!r} is not a column's role. Use one of: {', '.join(roles)}.")
        named[role] = tuple(filter(None, [names] if isinstance(names, str) else names))
    of_predictions = {role: named.pop(role) for role in PREDICTION_ROLES if role in named}
    return ReadOptions(encoding, named, of_predictions)


def select_examples(
    data: str | os.PathLike[str],
    split: str | None,
    limit: int | None,
    options: ReadOptions = NO_OPTIONS,
    *,
    trained_on: Collection[str] | None = None,
) -> tuple[str, list[Example]]:
    """A name to show, and the examples. Without a split it takes val, or everything where there is no val.

    Given the marks of what models were `trained_on`, it leaves those examples out, and the limit counts the rest.
    """
    if limit is not None and limit < 1:
        raise InputError(f"limit is a whole number, 1 or more, not {limit}.")
    if data == OUR_SCENES and not Path(data).exists():
        name, examples = _our_scenes(split or "val", limit)
    else:
        name, examples = _split_of(open_dataset(Path(data).expanduser(), options), split)
    if trained_on is None:
        return name, examples[:limit]
    if unseen := list(islice(unseen_among(examples, trained_on), limit)):
        return f"{name}, without what was trained on", unseen
    raise InputError(f"{name}: all {len(examples)} cases were trained on, so --unseen leaves none. Use other data.")


def _split_of(dataset: Dataset, split: str | None) -> tuple[str, list[Example]]:
    split = split or ("val" if any(example.split == "val" for example in dataset.examples) else "all")
    present = {example.split for example in dataset.examples}
    if split in ("train", "val", "test") and split not in present and not present.isdisjoint(("", "train")):
        dataset = replace(dataset, examples=with_made_splits(dataset))
        name = f"{dataset.name} ({split}, as training sets it aside)"
    else:
        name = f"{dataset.name} ({split})"
    return name, with_unique_ids([without_empty_captions(example) for example in dataset.split(split)])


def _our_scenes(split: str, limit: int | None) -> tuple[str, list[Example]]:
    from captioning.data.generated import HELD_OUT_SCENES, SCENE_SPLITS, scene_examples  # numba is slow to import

    if split not in SCENE_SPLITS:
        raise InputError(f"scenes: there is no {split!r} split. Choose from: {', '.join(SCENE_SPLITS)}.")
    scenes = math.ceil(limit / len(CHANGES)) if limit else HELD_OUT_SCENES  # a scene gives a pair of each kind
    return f"our scenes ({split})", scene_examples(split, scenes)


def without_empty_captions(example: Example) -> Example:
    """A blank cell is no reference. Scored as one, it would lower CIDEr and shorten BLEU's reference length."""
    return example if all(example.captions) else replace(example, captions=tuple(filter(None, example.captions)))


def with_unique_ids(examples: Sequence[Example]) -> list[Example]:
    """An id that two splits share gets its split in front, as "test/0.jpg". Any other clash gets a number."""
    distinct: dict[object, Example] = {}
    for example in examples:  # one example may be listed in two splits
        distinct.setdefault((example.id, example.pictures, example.captions), example)
    splits_of = defaultdict(set)
    for example in distinct.values():
        splits_of[example.id].add(example.split)

    uses: Counter[str] = Counter()
    unique = []
    for example in distinct.values():
        name = f"{example.split}/{example.id}" if example.split and len(splits_of[example.id]) > 1 else example.id
        uses[name] += 1
        name = name if uses[name] == 1 else f"{name} ({uses[name]})"
        unique.append(example if name == example.id else replace(example, id=name))
    return unique
