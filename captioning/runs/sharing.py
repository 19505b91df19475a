"""A copy of a run for another computer: with its pictures, and without a path of this one."""

from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import replace
from itertools import count
from pathlib import Path

from captioning.core.errors import InputError, without_folders
from captioning.core.privacy import with_each_text, without_paths, without_user
from captioning.runs.case_pictures import is_rendered, picture_keys
from captioning.runs.schema import About, ModelEntry, packed_example
from captioning.runs.store import Store

SourceThere = Callable[[ModelEntry], str | None]  # what a model is loaded from there; None if it stays behind


def copy_run_for_sharing(original: Path, path: Path, source_there: SourceThere) -> None:
    """Its pictures go into a folder `pictures` beside it. Notes are kept apart from runs, so none is copied."""
    with closing(Store.reading(original)) as store:
        _require_own_pictures(store)
        store.copy_to(path, pictures_folder=path.parent / "pictures")
    with Store.writing(path) as copy:
        with copy.transaction():
            names = _distinct_without_paths(copy.about.models)
            _clean_cases(copy)
            _clean_answers(copy, names)
            copy.about = _clean_about(copy.about, names, source_there)
        copy.query("VACUUM")  # until then, SQLite keeps what was overwritten in its unused pages


def _require_own_pictures(store: Store) -> None:
    """A file that has taken a picture's place could not be shown, and may never have been meant for others."""
    lost = [
        picture
        for n, example in enumerate(store.examples())
        if not is_rendered(example)
        for picture, then, now in zip(example.pictures, store.picture_keys(n), picture_keys(example), strict=True)
        if then != now
    ]
    if lost:
        more = f", and so have {len(lost) - 1} more" if len(lost) > 1 else ""
        raise InputError(
            f"{store.path.name}: {lost[0].resolve()} has moved or changed since the run was made{more}. "
            "Put the pictures back, or run `analyze` again with their new folder."
        )


def _clean_cases(store: Store) -> None:
    """A table that names its pictures by their whole paths, and has no ids, gives those paths as ids."""
    examples = store.examples()
    ids = _distinct_without_paths(example.id for example in examples)
    groups = _distinct_without_paths(example.group for example in examples)
    for n, example in enumerate(examples):
        clean = replace(example, id=ids[example.id], group=groups[example.group])
        if clean != example:
            stored = packed_example(clean, store.path.resolve().parent)
            store.query("UPDATE cases SET id = ?, example = ? WHERE n = ?", clean.id, stored, n)


def _clean_answers(store: Store, names: dict[str, str]) -> None:
    """An error begins with its picture's path, and two models of one name go by their paths."""
    for old, new in names.items():
        for result in store.results(old):
            clean = replace(result, model=new, error=without_folders(without_paths(result.error)))
            if clean == result:
                continue
            store.about.models.setdefault(new, store.about.models[old])  # a record is packed with its model's concepts
            has_record = store.query("SELECT 1 FROM records WHERE model = ? AND n = ?", old, result.n)
            record = store.record(old, result.n) if has_record else None
            store.put_result(clean, record and replace(record, model=new))
        if new != old:
            store.forget_answers(old)


def _clean_about(about: About, names: dict[str, str], source_there: SourceThere) -> About:
    models = {}
    for old, new in names.items():
        entry = about.models[old]
        source = source_there(entry)
        models[new] = entry.model_copy(update={"source": source, "accepts": entry.accepts if source else []})
    content = about.model_copy(update={"data": without_user(about.data), "models": models}).model_dump()
    return About.model_validate(with_each_text(content, without_paths))


def _distinct_without_paths(names: Iterable[str]) -> dict[str, str]:
    """Each name → what is left of it, with a number where two would become one."""
    shortened = {name: without_paths(name) for name in names}
    taken = {name for name, short in shortened.items() if short == name}
    for name, short in shortened.items():
        if short != name:
            if short in taken:
                shortened[name] = next(numbered for n in count(2) if (numbered := f"{short} ({n})") not in taken)
            taken.add(shortened[name])
    return shortened
