"""Runs checkpoints over examples into a stored run. The same call goes on where a killed one stopped."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from captioning.analysis.deletion import deletion_curves, has_flat_map
from captioning.analysis.models import BATCH, Model, Seen, default_beam, explain_all, require_fit
from captioning.analysis.store import Result, Store
from captioning.analysis.verdicts import judge_caption, where_it_looked
from captioning.core.errors import InputError
from captioning.core.images import PictureError, each_or_its_error
from captioning.core.tokens import tokenize
from captioning.datasets.example import Example
from captioning.models.neural import batches
from captioning.models.wwt.captioner import ThemeCaptioner
from captioning.scoring.metrics import caption_ciders

CURVES = 200  # the cases of a run that get deletion curves, which cost ten explanations or more each


def make_run(
    path: Path,
    data: str,
    examples: Sequence[Example],
    models: Mapping[str, Model],
    predictions: Mapping[str, Mapping[str, str]] | None = None,
    *,
    beam: int | None = None,
    curves: int = CURVES,
    progress: bool = True,
) -> None:
    """`predictions` holds other models' captions, by a name and then by example id."""
    predictions = predictions or {}
    about = _about(data, examples, models, predictions, beam)
    if not path.exists():
        Store.create(path, about, examples)
    with closing(Store(path, writable=True)) as store:
        if store.about["id"] != about["id"]:
            raise InputError(f"{path.name} is a run of other data or models. It was left as it is; name another file.")
        names = [*models, *predictions]
        done = {name: {result.n for result in store.results(name) if not result.error} for name in names}
        doubted = set(np.random.default_rng(0).permutation(len(examples))[:curves].tolist())
        left = [n for n in range(len(examples)) if not all(n in done[name] for name in names)]
        with tqdm(
            desc=data, total=len(examples), initial=len(examples) - len(left), unit="case", disable=not progress
        ) as bar:
            for numbers in batches(left, BATCH):  # all models take a batch in turn, while its features are remembered
                cases = {n: examples[n] for n in numbers}
                found = [row for name, model in models.items() for row in _explained(name, model, cases, beam, doubted)]
                for name, captions in predictions.items():
                    found += [(_predicted(name, n, example, captions), None) for n, example in cases.items()]
                store.add(found)
                bar.update(len(numbers))
        for name in names:
            _add_ciders(store, name, examples)


def _about(
    data: str,
    examples: Sequence[Example],
    models: Mapping[str, Model],
    predictions: Mapping[str, Mapping[str, str]],
    beam: int | None,
) -> dict[str, object]:
    if not examples:
        raise InputError(f"{data}: there is nothing to run on.")
    entries: dict[str, dict[str, object]] = {}
    for name, model in models.items():
        require_fit(model, len(examples[0].pictures), data)
        entries[name] = {"source": model._source, "weights": model._digest, "beam": beam or default_beam(model)}
        if isinstance(model, ThemeCaptioner):
            entries[name]["concepts"] = model._names
    for name, captions in predictions.items():
        if name in entries:
            raise InputError(f"{name}: a checkpoint has this name too. Rename the predictions file.")
        if not any(example.id in captions for example in examples):
            raise InputError(f"{name}: none of its image ids is in {data}, whose first is {examples[0].id!r}.")
        entries[name] = {"weights": hashlib.sha256(json.dumps(dict(captions), sort_keys=True).encode()).hexdigest()}
    made_of = [[(e.id, e.captions) for e in examples], [(k, v["weights"], v.get("beam")) for k, v in entries.items()]]
    identity = hashlib.sha256(json.dumps(made_of).encode()).hexdigest()[:16]
    return {"id": identity, "data": data, "pairs": len(examples[0].pictures) == 2, "models": entries}


def _explained(
    name: str, model: Model, cases: dict[int, Example], beam: int | None, doubted: set[int]
) -> Iterator[tuple[Result, Seen | None]]:
    inputs = [example.pictures for example in cases.values()]
    records = each_or_its_error(lambda batch: explain_all(model, batch, beam), inputs)
    for (n, example), seen in zip(cases.items(), records, strict=True):
        if isinstance(seen, PictureError):
            yield Result(name, n, error=str(seen)), None
            continue
        curves = deletion_curves(model, example.pictures, seen, seed=n).astype(float).round(4) if n in doubted else None
        result = replace(
            _judged(name, n, example, seen.words),
            confidence=float(seen.probabilities.mean()),
            looked=where_it_looked(seen, example),
            flat=has_flat_map(seen),
            deletion="" if curves is None else json.dumps(curves.tolist()),
        )
        yield result, seen


def _predicted(name: str, n: int, example: Example, captions: Mapping[str, str]) -> Result:
    if example.id not in captions:
        return Result(name, n, error=f"{name} has no prediction for {example.id}.")
    return _judged(name, n, example, tokenize(captions[example.id]))


def _judged(name: str, n: int, example: Example, words: Sequence[str]) -> Result:
    verdict, judged = judge_caption(words, example), bool(example.captions or example.change)
    return Result(name, n, " ".join(words), judged=judged, mistake=verdict.mistake, said=verdict.said)


def _add_ciders(store: Store, name: str, examples: Sequence[Example]) -> None:
    """Last, because the document frequencies are those of all the run's references."""
    results = [result for result in store.results(name) if not result.error and examples[result.n].captions]
    if len(results) > 1 and any(result.cider is None for result in results):
        ciders = caption_ciders([result.caption for result in results], [examples[r.n].captions for r in results])
        store.add((replace(r, cider=100 * float(cider)), None) for r, cider in zip(results, ciders, strict=True))
