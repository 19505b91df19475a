"""Puts the judge by the picture to work: on one caption, and on a run's, where it stores each verdict as it goes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from tqdm import tqdm

from captioning.core.case import Case
from captioning.core.errors import InputError
from captioning.core.events import Progress, notify
from captioning.core.limits import MAX_JUDGED_CHARACTERS
from captioning.core.pictures import Picture, PictureError, PictureSource
from captioning.core.verdict import Verdict
from captioning.judges import judge_for
from captioning.judges.picture.judge import PictureJudge, joined
from captioning.models.looking.eyes import CannotLook, is_switched_off, shared_eyes
from captioning.runs.judging import judged_result
from captioning.runs.schema import Looking, looks_at, verdict_json
from captioning.runs.store import Store

Wish = bool | Literal["as before"] | None  # `look=`, or whatever the run has had so far


def picture_judge(device: str | None = None) -> PictureJudge:
    return PictureJudge(shared_eyes(device))


def judge(
    picture: PictureSource | Sequence[PictureSource],
    caption: str,
    references: Sequence[str] | str = (),
    *,
    look: bool = True,
    device: str | None = None,
) -> Verdict:
    """Check a caption against a photo, or against (before, after), and against any references.

    The verdict's positions are those of `caption.split()`. The first look downloads two models, of 1.6 GB together.
    They run on a GPU if there is one, unless `device` names another.
    """
    if not isinstance(caption, str):
        raise InputError(f"A caption is text, not a {type(caption).__name__}.")
    if len(caption) > MAX_JUDGED_CHARACTERS:
        raise InputError(f"A caption to judge may have {MAX_JUDGED_CHARACTERS} characters, not {len(caption)}.")
    sources = picture if isinstance(picture, Sequence) and not isinstance(picture, str) else [picture]
    if len(sources) not in (1, 2):
        raise InputError("Give one photo, or a before and an after picture.")
    pictures = [Picture.of(source) for source in sources]
    for each in pictures:
        each.preview(1)  # a bad file is refused before the models load

    captions = (references,) if isinstance(references, str) else tuple(references)
    example, words = replace(Case.of(pictures).example, captions=captions), caption.split()
    verdict = judge_for()(words, example)
    if not look:
        return verdict
    return joined(verdict, picture_judge(device)(words, example, pictures), words, is_pair=len(pictures) == 2)


def look_at_run(store: Store, wish: Wish, device: str | None, progress: Progress, *, shows_bar: bool) -> None:
    """At every model's captions, so that all are judged alike. Unless it was asked to, it may fail with a notice."""
    looking = _wanted(store.about.looking, wish)
    if not looking or (is_switched_off() and wish is not True):
        return
    examples = store.examples()
    models = [name for name in store.about.models if name not in store.about.judged_otherwise()]
    wanted = {n for n, example in enumerate(examples) if looks_at(example, looking)}
    left: dict[int, list[str]] = {}
    for name in models:
        for n in wanted.intersection(store.not_looked_at(name)):
            left.setdefault(n, []).append(name)
    if not left:
        return

    with store.transaction():
        store.about.looking = looking
    eyes = shared_eyes(device)
    try:
        eyes.load()
    except CannotLook as error:
        if wish is True:
            raise
        notify(f"{error} Until then, captions without references are not judged.")
        return
    with store.transaction():
        store.about.looked_by = PictureJudge.fingerprint
    for done, n in enumerate(tqdm(sorted(left), "Looking", unit="case", disable=not shows_bar)):
        progress.reach(done, len(left))
        progress.stop_if_asked()
        _look_at_case(store, n, left[n], PictureJudge(eyes))


def _wanted(so_far: Looking, wish: Wish) -> Looking:
    if wish is False:
        return ""
    if wish is True or so_far == "all":
        return "all"
    return so_far if wish == "as before" else "unreferenced"


def _look_at_case(store: Store, n: int, models: Sequence[str], by_picture: PictureJudge) -> None:
    """The looking is done before the transaction, which would shut out other commands for so long."""
    example, pictures = store.example(n), store.pictures(n)
    records = {name: record for name in models if (record := store.record(name, n))}
    try:
        looks = {name: by_picture(record.words, example, pictures) for name, record in records.items()}
    except PictureError:
        return  # predictions can be judged without their pictures; the run's notices count these
    with store.transaction():
        for name, record in records.items():
            result = store.result(name, n)
            if result.caption == record.caption:
                result = replace(result, look=verdict_json(looks[name]))
                store.put_result(judged_result(result, record, store.example(n), store.about.judge))
