"""`analyze`: from the names that a user gives to a stored run. The command of that name calls it too."""

import os
import warnings
from collections import Counter
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

from captioning.analysis.run import Run
from captioning.analysis.running import CURVES, Plan, extend_run, make_run
from captioning.analysis.store import is_run
from captioning.core.edits import checked_beam
from captioning.core.errors import InputError
from captioning.core.pictures import PictureFile
from captioning.datasets.predictions import Predictions
from captioning.datasets.selection import select_examples
from captioning.datasets.text import assuming_encoding
from captioning.models.choice import suited_to_first_readable
from captioning.models.registry import ModelSource, load

PathName = str | os.PathLike[str]
T = TypeVar("T")


class RunNotice(UserWarning):
    """Part of a predictions file was not used, or a model was trained on some of the cases."""


def analyze(
    data: PathName,
    models: Sequence[ModelSource] | ModelSource = (),
    *,
    out: PathName | None = None,
    predictions: Sequence[PathName] | PathName = (),
    split: str | None = None,
    limit: int | None = None,
    beam: int | None = None,
    curves: int = CURVES,
    synonyms: PathName | None = None,
    device: str = "cpu",
    progress: bool = True,
    encoding: str | None = None,
) -> Run:
    """Run models over a data set, judge their captions, and store it all in the file `out`.

    `data` is a data set's folder or file, "scenes" for our own, or a stored run to add to. `models` are whatever
    `load` takes or returns; with neither them nor `predictions`, ours for such data are used. The same call goes on
    where a killed one stopped. `encoding` is that of the text files that are not in UTF-8.
    """
    load_once = cache(partial(load, device=device))
    loaded = [load(model, device=device) for model in _listed(models)]
    files = [Path(file).expanduser() for file in _listed(predictions)]

    @assuming_encoding(encoding)
    def plan() -> Plan:
        return Plan(
            models=_by_name([(model.name, model.source, model) for model in loaded]),
            predictions=_by_name([(file.stem, str(file), Predictions(file)) for file in files]),
            beam=None if beam is None else checked_beam(beam),
            curves=curves,
            synonyms=None if synonyms is None else Path(synonyms).expanduser(),
            progress=progress,
        )

    source = Path(data).expanduser()
    path = source if out is None else Path(out).expanduser()
    if is_run(source):
        if split or limit:
            raise InputError(f"{source.name} is a run, so its cases are fixed. Leave out the split and the limit.")
        extend_run(source, path, plan())
    else:
        name, examples = select_examples(data, split, limit, encoding)
        if out is None:
            raise InputError("Name the run's file with --out, or with out= in Python.")
        if not (loaded or files):
            inputs = ([PictureFile(picture) for picture in example.pictures] for example in examples)
            loaded = [load_once(shipped) for shipped in suited_to_first_readable(inputs, load_once)]
        make_run(path, name, examples, plan())

    run = Run(path)
    for notice in run.notices():
        warnings.warn(notice, RunNotice, stacklevel=2)
    return run


def _listed(given: object) -> list[Any]:
    """One item may be given without a list around it."""
    return list(given) if isinstance(given, list | tuple) else [given]


def _by_name(candidates: Sequence[tuple[str, str, T]]) -> dict[str, T]:
    """Each is (name, source, item). Two items of one name go by their sources."""
    distinct = {(name, source or id(item)): (name, source, item) for name, source, item in candidates}.values()
    uses = Counter(name for name, _, _ in distinct)
    if clashes := [name for name, source, _ in distinct if uses[name] > 1 and not source]:
        raise InputError(f"Two models are called {clashes[0]}. Give each a name of its own.")
    return {name if uses[name] == 1 else source: item for name, source, item in distinct}
