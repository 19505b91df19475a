"""`analyze`: from the names that a user gives to a stored run. The command of that name calls it too."""

import os
from collections import Counter
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

from captioning.core.captioner import Captioner
from captioning.core.edits import checked_beam
from captioning.core.errors import InputError
from captioning.core.notices import notify
from captioning.core.pictures import PictureFile
from captioning.data.example import Example
from captioning.data.options import ColumnNames, read_options
from captioning.data.predictions import Predictions
from captioning.data.selection import select_examples
from captioning.judges.photos.chair import read_synonyms
from captioning.models.choice import suited_to_first_readable
from captioning.models.registry import ModelSource, load
from captioning.runs.run import Run
from captioning.runs.running import CURVES, Plan, extend_run, make_run
from captioning.runs.store import is_run

PathName = str | os.PathLike[str]
T = TypeVar("T")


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
    columns: ColumnNames | None = None,
    unseen: bool = False,
    judge_again: bool = False,
) -> Run:
    """Run models over a data set, judge their captions, and store it all in the file `out`.

    `data` is a data set's folder or file, "scenes" for our own, or a stored run to add to. `models` are whatever
    `load` takes or returns; with neither them nor `predictions`, ours for such data are used. The same call goes on
    where a killed one stopped. `encoding` is that of the text files that are not in UTF-8, and `columns` names a
    table's columns. `unseen` leaves out the cases that a model was trained on. `judge_again` replaces the stored
    verdicts with today's.
    """
    options = read_options(encoding, columns)
    loaded = [load(model, device=device) for model in _listed(models)]
    files = [Path(file).expanduser() for file in _listed(predictions)]

    def plan() -> Plan:
        named_models, named_files = by_name(loaded, files)
        return Plan(
            models=named_models,
            predictions={name: Predictions(file, options) for name, file in named_files.items()},
            beam=None if beam is None else checked_beam(beam),
            curves=curves,
            synonyms=None if synonyms is None else read_synonyms(Path(synonyms).expanduser()),
            judge_again=judge_again,
            may_correct=bool(encoding or columns),
            shows_bar=progress,
        )

    source = Path(data).expanduser()
    path = source if out is None else Path(out).expanduser()
    if is_run(source):
        if split or limit or unseen:
            raise InputError(f"{source.name} is a run, so its cases are fixed. Leave out split, limit and unseen.")
        extend_run(source, path, plan())
    else:
        name, examples = select_examples(data, split, limit, options)
        if out is None:
            raise InputError("Name the run's file with --out, or with out= in Python.")
        if not (loaded or files):
            loaded = _our_models_for(examples, device)
        if unseen:
            trained_on = {mark for model in loaded for mark in model.info.trained_on}
            name, examples = select_examples(data, split, limit, options, trained_on=trained_on)
        make_run(path, name, examples, plan())

    run = Run(path)
    for notice in run.notices():
        notify(notice)
    return run


def _our_models_for(examples: Sequence[Example], device: str) -> list[Captioner]:
    load_once = cache(partial(load, device=device))
    inputs = ([PictureFile(picture) for picture in example.pictures] for example in examples)
    return [load_once(shipped) for shipped in suited_to_first_readable(inputs, load_once)]


def by_name(models: Sequence[Captioner], files: Sequence[Path]) -> tuple[dict[str, Captioner], dict[str, Path]]:
    """Models and predictions files, under the names that they get in a run."""
    return (
        _by_name([(model.name, model.source, model) for model in models]),
        _by_name([(file.stem, str(file), file) for file in files]),
    )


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
