"""`analyze`: runs models over examples into a stored run. The same call goes on where a killed one stopped."""

import os
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from more_itertools import chunked
from tqdm import tqdm

from captioning.core.captioner import Captioner, checked_beam
from captioning.core.errors import InputError
from captioning.core.events import Progress, notify
from captioning.core.example import Example
from captioning.core.pictures import Picture, PictureFile
from captioning.data.predictions import Predictions
from captioning.data.selection import ColumnNames, read_options, select_examples
from captioning.judges.chair import Synonyms, read_synonyms, unchecked_protocol
from captioning.judges.metrics import caption_ciders
from captioning.models.choice import suited_to_first_readable
from captioning.models.registry import ModelSource, load
from captioning.runs import migrations
from captioning.runs.case_pictures import Keys, picture_keys
from captioning.runs.inference import BATCH
from captioning.runs.judging import judge_stored, judged_result
from captioning.runs.looking import Wish, look_at_run
from captioning.runs.predictors import Answer, FilePredictor, ModelPredictor, Predictor
from captioning.runs.run import Run
from captioning.runs.schema import About, ModelEntry
from captioning.runs.store import Store, is_run
from captioning.runs.word_checks import checks_json, word_checks

PathName = str | os.PathLike[str]
T = TypeVar("T")

CURVES = 200  # the cases of a run that get deletion curves, which cost ten explanations or more each
_LEFT = "It was left as it is; name another file."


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
    look: bool | None = None,
) -> Run:
    """Run models over a data set, judge their captions, and store it all in the file `out`.

    `data` is a data set's folder or file, "scenes" for our own, or a stored run to add to. `models` are whatever
    `load` takes or returns; with neither them nor `predictions`, ours for such data are used. The same call goes on
    where a killed one stopped. `encoding` is that of the text files that are not in UTF-8, and `columns` names a
    table's columns. `unseen` leaves out the cases that a model was trained on. `judge_again` replaces the stored
    verdicts with today's. The judge looks at each picture that has no references; `look=True` makes that all of
    them, and `look=False` none. It does so on a GPU if there is one.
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
            look=look,
            device_for_looking=None if device == "cpu" else device,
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


@dataclass(frozen=True)
class Plan:
    """What to put into a run, each under its name."""

    models: Mapping[str, Captioner] = field(default_factory=dict)
    predictions: Mapping[str, Predictions] = field(default_factory=dict)
    beam: int | None = None
    curves: int = CURVES
    synonyms: Synonyms | None = None
    judge_again: bool = False  # every stored caption, by today's judge
    look: Wish = "as before"
    device_for_looking: str | None = None  # None takes the fastest
    may_correct: bool = False  # whether texts that read otherwise now may take the stored ones' place
    shows_bar: bool = True  # in the terminal
    progress: Progress = field(default_factory=Progress)

    def predictors(self, data: str, examples: Sequence[Example]) -> dict[str, Predictor]:
        """Whatever does not fit the examples is refused here, before a file is touched."""
        tested = set(np.random.default_rng(0).permutation(len(examples))[: self.curves].tolist())
        predictors: dict[str, Predictor] = {
            name: ModelPredictor(model, data, examples, self.beam, tested) for name, model in self.models.items()
        }
        for name, predictions in self.predictions.items():
            if name in predictors:
                raise InputError(f"{name}: a model has this name too. Rename the predictions file.")
            predictors[name] = FilePredictor(predictions, data, examples)
        return predictors


def make_run(path: Path, data: str, examples: Sequence[Example], plan: Plan) -> None:
    """A run of the same cases that is already at `path` is finished, gains what is new, and follows moved pictures."""
    if not examples:
        raise InputError(f"{data}: there is nothing to run on.")
    predictors = plan.predictors(data, examples)
    keys = [picture_keys(example) for example in examples]
    about = About(
        id=migrations.format_2_id(examples, keys),
        earlier_id=migrations.format_1_id(examples, _entries(predictors)),
        data=data,
        pairs=len(examples[0].pictures) == 2,
    )
    with Store.writing(path) as store:
        with store.transaction(if_new=about):
            with_new_truth, has_new_references = _put_cases(store, examples, keys, plan)
            plan = replace(plan, judge_again=plan.judge_again or has_new_references)
            store.about.data = data
            store.about.unchecked = unchecked_protocol(examples)
            _add_models(store, predictors, plan, with_new_truth)
        _fill(store, predictors, lambda n: tuple(map(PictureFile, examples[n].pictures)), len(examples), plan)


def extend_run(source: Path, path: Path, plan: Plan) -> None:
    """Adds to a stored run's own cases. If `path` is another file, the source is left as it is."""
    with closing(Store.reading(source)) as earlier:
        examples = earlier.examples()
        predictors = plan.predictors(earlier.about.data, examples)
        if not (path.exists() and path.samefile(source)):
            _require_same_models(earlier, _entries(predictors), plan)
            earlier.copy_to(path)
    with Store.writing(path) as store:
        with store.transaction():
            _add_models(store, predictors, plan)
        _fill(store, predictors, store.pictures, len(examples), plan)


def _entries(predictors: Mapping[str, Predictor]) -> dict[str, ModelEntry]:
    return {name: predictor.entry for name, predictor in predictors.items()}


def _put_cases(store: Store, examples: Sequence[Example], keys: Sequence[Keys], plan: Plan) -> tuple[set[int], bool]:
    """Returns the stored cases whose truth has changed, as by gaining boxes, and whether any references have."""
    stored, name = store.examples(), store.path.name
    if not stored:
        store.put_cases(examples, keys)
        return set(), False
    if [example.id for example in stored] != [example.id for example in examples]:
        raise InputError(f"{name} is a run of other data: {store.about.data}, with {len(stored)} cases. {_LEFT}")
    merged_keys = _require_same_pictures(store, examples, keys)

    reworded = [(old, new) for old, new in zip(stored, examples, strict=True) if old.captions != new.captions]
    if reworded and not (plan.judge_again or plan.may_correct):
        old, _ = reworded[0]
        raise InputError(
            f"{name} holds other references for {len(reworded)} of these cases, such as {old.id}, and was left as it "
            "is. Add --judge-again to put these in their place, or name another file."
        )
    if reworded:
        store.query("UPDATE results SET cider = NULL")
    store.put_cases(examples, merged_keys)
    pairs = enumerate(zip(stored, store.examples(), strict=True))
    changed = {n for n, (old, new) in pairs if replace(old, pictures=()) != replace(new, pictures=())}
    return changed, bool(reworded)


def _require_same_pictures(store: Store, examples: Sequence[Example], keys: Sequence[Keys]) -> list[Keys]:
    """Returns the keys to store. A picture that is missing now keeps the key that it had."""
    # A picture that no model could read may be mended.
    asked = [name for name, entry in store.about.models.items() if entry.source is not None]
    results = [result for name in asked for result in store.results(name)]
    unreadable = {result.n for result in results if result.error} - {result.n for result in results if not result.error}

    merged, replaced = [], []
    for n, (example, new_keys) in enumerate(zip(examples, keys, strict=True)):
        sides = list(zip(example.pictures, store.picture_keys(n), new_keys, strict=False))
        merged.append([now or then for _, then, now in sides])
        if n not in unreadable:
            replaced += [path for path, then, now in sides if then and now and then != now]
    if replaced:
        more = f", nor are {len(replaced) - 1} more" if len(replaced) > 1 else ""
        raise InputError(
            f"{store.path.name} is a run of other pictures: {replaced[0]} is not the one that it holds{more}. {_LEFT}"
        )
    return merged


def _require_same_models(store: Store, entries: Mapping[str, ModelEntry], plan: Plan) -> None:
    for name, entry in entries.items():
        held = store.about.models.get(name, entry)
        if (plan.may_correct or plan.judge_again) and entry.file_checksum and entry.file_checksum == held.file_checksum:
            continue  # the same predictions, read in another way
        if not held.is_of(entry.weights, entry.fingerprint):
            remedy = "Rename the predictions file." if entry.source is None else "Name another file."
            raise InputError(
                f"{store.path.name} holds other answers under the name {name}, and was left as it is. {remedy}"
            )
        if held.beam != entry.beam:
            raise InputError(f"{store.path.name} holds the answers of {name} with a beam of {held.beam}. {_LEFT}")


def _add_models(
    store: Store, predictors: Mapping[str, Predictor], plan: Plan, with_new_truth: Collection[int] = ()
) -> None:
    """Enters the models, and judges again those stored captions that the user asks for or whose truth has changed."""
    about = store.about
    _require_same_models(store, _entries(predictors), plan)
    about.synonyms = plan.synonyms or about.synonyms
    for name, entry in _entries(predictors).items():
        held = about.models.get(name)
        if held and held.is_of(entry.weights, entry.fingerprint):
            about.models[name] = entry.model_copy(update=held.model_dump(include={"judge", "synonyms", "taken_off"}))
        else:
            store.forget_answers(name)  # misread ones, or those of a model that an earlier release had dropped
            about.models[name] = entry
            about.sign(name)

    if plan.judge_again and about.has_earlier_looks:
        store.query("UPDATE results SET look = ''")
        about.looked_by = ""
    judged_otherwise = about.judged_otherwise()
    for name in about.models:
        if plan.judge_again or (plan.synonyms and name in judged_otherwise):
            judge_stored(store, name, store.answered(name))
            about.sign(name)
        elif name not in judged_otherwise:
            judge_stored(store, name, store.answered(name).intersection(with_new_truth))


def _fill(
    store: Store,
    predictors: Mapping[str, Predictor],
    pictures_of: Callable[[int], tuple[Picture, ...]],
    cases: int,
    plan: Plan,
) -> None:
    done = {name: store.answered(name) for name in predictors}
    left = [n for n in range(cases) if any(n not in numbers for numbers in done.values())]
    finished = cases - len(left)
    # Progress is shown and saved after each batch, which could take a slow model a quarter of an hour.
    batch = 1 if any(predictor.is_slow for predictor in predictors.values()) else BATCH
    with tqdm(desc=store.about.data, total=cases, initial=finished, unit="case", disable=not plan.shows_bar) as bar:
        for numbers in chunked(left, batch):  # all models take a batch in turn, while its features are remembered
            pictures = {n: pictures_of(n) for n in numbers}
            answers = []
            for name, predictor in predictors.items():
                answers += predictor.answer(name, {n: pictures[n] for n in numbers if n not in done[name]})
            _add_answers(store, answers)
            bar.update(len(numbers))
            finished += len(numbers)
            plan.progress.reach(finished, cases)
    _add_ciders(store)
    for name, model in plan.models.items():
        _add_priors(store, name, model, plan)
    look_at_run(store, plan.look, plan.device_for_looking, plan.progress, shows_bar=plan.shows_bar)


def _add_answers(store: Store, answers: Sequence[Answer]) -> None:
    """They are judged inside the transaction, so by the truth and the synonyms that the run holds at that moment."""
    with store.transaction():
        judged_otherwise = store.about.judged_otherwise()
        for result, explanation in answers:
            if not store.result(result.model, result.n).error:
                continue  # another command has answered it meanwhile
            if explanation and result.model in judged_otherwise:
                raise InputError(
                    f"{store.path.name}: the captions of {result.model} so far were judged by an earlier judge. "
                    "Add --judge-again to finish it, with all of them judged alike."
                )
            if explanation:
                result = judged_result(result, explanation, store.example(result.n), store.about.judge)
                entry = store.about.models[result.model]
                if entry.source is not None:  # a file's notices already say so
                    entry.taken_off = list(dict.fromkeys([*entry.taken_off, *(explanation.taken_off or ())]))
            store.put_result(result, explanation)


def _add_priors(store: Store, name: str, model: Captioner, plan: Plan) -> None:
    """They need no picture, so the captions that a run already holds gain theirs too. Verdicts stay as they are."""
    if not model.accepts("caption"):
        return
    lacking = "SELECT n FROM results WHERE model = ? AND confidence IS NOT NULL AND NOT has_prior"
    numbers = [n for (n,) in store.query(lacking, name)]
    shown = tqdm(numbers, f"{name}, without the pictures", unit="case", delay=2, disable=not plan.shows_bar)
    for batch in chunked(shown, 1 if model.info.is_slow else BATCH):
        plan.progress.stop_if_asked()
        records = {n: record for n in batch if (record := store.record(name, n))}
        with_priors = model.with_priors(list(records.values()), 2 if store.about.pairs else 1)
        with store.transaction():
            for n, record in zip(records, with_priors, strict=True):
                result = store.result(name, n)
                checks = checks_json(word_checks(record, result.judges_verdict(), store.example(n)))
                store.put_result(replace(result, checks=checks, has_prior=record.prior is not None), record)


def _add_ciders(store: Store) -> None:
    """Last, because the document frequencies are those of all the run's references."""
    with store.transaction():
        unscored = store.query("SELECT model, n, caption FROM results WHERE cider IS NULL AND error = ''")
        references = [example.captions for example in store.examples()] if unscored else []
        unscored = [(model, n, caption) for model, n, caption in unscored if references[n]]
        corpus = list(filter(None, references))
        if not unscored or len(corpus) < 2:
            return
        ciders = caption_ciders([caption for *_, caption in unscored], [references[n] for _, n, _ in unscored], corpus)
        for (model, n, _), cider in zip(unscored, ciders, strict=True):
            store.query("UPDATE results SET cider = ? WHERE model = ? AND n = ?", 100 * float(cider), model, n)
