"""Runs models over examples into a stored run. The same call goes on where a killed one stopped."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from captioning.analysis import identity
from captioning.analysis.answerers import Answerer, AskedModel, ReadPredictions
from captioning.analysis.asking import BATCH
from captioning.analysis.case_pictures import picture_keys
from captioning.analysis.judging import judge_again, judged_result
from captioning.analysis.schema import About, ModelEntry
from captioning.analysis.store import Store
from captioning.core.batching import batches
from captioning.core.captioner import Captioner
from captioning.core.errors import InputError
from captioning.core.pictures import Picture, PictureFile
from captioning.core.progress import report_progress
from captioning.datasets.example import Example
from captioning.datasets.predictions import Predictions
from captioning.scoring.judges.photos.chair import read_synonyms
from captioning.scoring.metrics import caption_ciders

CURVES = 200  # the cases of a run that get deletion curves, which cost ten explanations or more each


@dataclass(frozen=True)
class Plan:
    """What to put into a run, each under its name."""

    models: Mapping[str, Captioner] = field(default_factory=dict)
    predictions: Mapping[str, Predictions] = field(default_factory=dict)
    beam: int | None = None
    curves: int = CURVES
    synonyms: Path | None = None
    progress: bool = True

    def answerers(self, data: str, examples: Sequence[Example]) -> dict[str, Answerer]:
        """Whatever does not fit the examples is refused here, before a file is touched."""
        if self.synonyms:
            read_synonyms(self.synonyms)
        tested = set(np.random.default_rng(0).permutation(len(examples))[: self.curves].tolist())
        answerers: dict[str, Answerer] = {
            name: AskedModel(model, data, examples, self.beam, tested) for name, model in self.models.items()
        }
        for name, predictions in self.predictions.items():
            if name in answerers:
                raise InputError(f"{name}: a model has this name too. Rename the predictions file.")
            answerers[name] = ReadPredictions(predictions, data, examples)
        return answerers


def make_run(path: Path, data: str, examples: Sequence[Example], plan: Plan) -> None:
    """A run of the same cases that is already at `path` is finished, gains what is new, and follows moved pictures."""
    if not examples:
        raise InputError(f"{data}: there is nothing to run on.")
    answerers = plan.answerers(data, examples)
    entries = _entries(answerers)
    keys = [picture_keys(example) for example in examples]
    is_new = not path.exists()
    if is_new:
        about = About(
            id=identity.run_id(examples, keys),
            earlier_id=identity.format_1_id(examples, entries),
            data=data,
            pairs=len(examples[0].pictures) == 2,
            models=entries,
        )
        Store.create(path, about, examples, keys)
    else:
        with closing(Store(path)) as earlier:
            keys = identity.require_same_cases(earlier, examples, keys)
            identity.require_same_models(earlier, entries)

    with closing(Store(path, writable=True)) as store:
        if not is_new:
            store.update_cases(examples, keys)
            store.about.data = data
        _fill(store, examples, lambda n: tuple(map(PictureFile, examples[n].pictures)), answerers, plan)


def extend_run(source: Path, path: Path, plan: Plan) -> None:
    """Adds to a stored run's own cases. If `path` is another file, the source is left as it is."""
    with closing(Store(source)) as earlier:
        examples = earlier.examples()
        answerers = plan.answerers(earlier.about.data, examples)
        identity.require_same_models(earlier, _entries(answerers))
        if not path.exists():
            earlier.copy_to(path)
        elif not path.samefile(source):
            raise InputError(f"{path.name} exists, and was left as it is. Name a new file, or add to that run itself.")
    with closing(Store(path, writable=True)) as store:
        _fill(store, examples, store.pictures, answerers, plan)


def _entries(answerers: Mapping[str, Answerer]) -> dict[str, ModelEntry]:
    return {name: answerer.entry for name, answerer in answerers.items()}


def _fill(
    store: Store,
    examples: Sequence[Example],
    pictures_of: Callable[[int], tuple[Picture, ...]],
    answerers: Mapping[str, Answerer],
    plan: Plan,
) -> None:
    store.about.models |= _entries(answerers)
    if plan.synonyms:
        store.about.synonyms = str(plan.synonyms.resolve())
    judge_again(store)  # what is there may be from another judge, or from before the data gained its boxes
    store.save_about()
    synonyms = store.about.synonyms_file()
    done = {name: {result.n for result in store.results(name) if not result.error} for name in answerers}
    left = [n for n in range(len(examples)) if any(n not in numbers for numbers in done.values())]
    already = len(examples) - len(left)
    # Progress is shown and saved after each batch, which could take a slow model a quarter of an hour.
    batch = 1 if any(answerer.is_slow for answerer in answerers.values()) else BATCH
    with tqdm(
        desc=store.about.data, total=len(examples), initial=already, unit="case", disable=not plan.progress
    ) as bar:
        for numbers in batches(left, batch):  # all models take a batch in turn, while its features are remembered
            pictures = {n: pictures_of(n) for n in numbers}
            answers = []
            for name, answerer in answerers.items():
                for result, seen in answerer.answer(name, {n: pictures[n] for n in numbers if n not in done[name]}):
                    answers.append(
                        (judged_result(result, seen, examples[result.n], synonyms) if seen else result, seen)
                    )
            store.add(answers)
            bar.update(len(numbers))
            already += len(numbers)
            report_progress(already, len(examples))
    for name in store.about.models:
        _add_ciders(store, name, examples)


def _add_ciders(store: Store, name: str, examples: Sequence[Example]) -> None:
    """Last, because the document frequencies are those of all the run's references."""
    results = [result for result in store.results(name) if not result.error and examples[result.n].captions]
    corpus = [example.captions for example in examples if example.captions]
    if len(corpus) < 2 or all(result.cider is not None for result in results):
        return
    captions = [result.caption for result in results]
    ciders = caption_ciders(captions, [examples[result.n].captions for result in results], corpus)
    store.add((replace(result, cider=100 * float(cider)), None) for result, cider in zip(results, ciders, strict=True))
