"""Measures the judge by the picture, on photos that were kept out of its calibration. It is given no references."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any, TypeVar

import numpy as np
from more_itertools import map_reduce
from numpy.typing import NDArray
from tqdm import tqdm

from captioning.core.example import Example
from captioning.core.eyes import Eyes
from captioning.core.pictures import Picture
from captioning.judges.audit import Trial
from captioning.judges.picture.claims import Claim
from captioning.judges.picture.evidence import Weighed, supports_of, weigh
from captioning.judges.picture.judge import PictureJudge
from captioning.judges.picture.trials import Known, Trials

T = TypeVar("T")
Table = NDArray[np.float64]  # a row for each trial
Statistic = Callable[[Table], float]

_RESAMPLES = 500
_FEWEST_PHOTOS = 5  # resampling fewer gives far too narrow an interval
_FALSE_FLAGS = 0.05
_SURE = 0.8  # parts the flags into two groups, to compare their stated confidence with the truth


@dataclass(frozen=True)
class Measure:
    """In per cent, with the 95% interval that resampling the photos gives."""

    measure: str
    value: float
    low: float | None  # None where resampling cannot tell
    high: float | None
    trials: int
    photos: int


def measures_of(trials: Trials, eyes: Eyes) -> Iterator[Measure]:
    for section in (_peoples_captions, _real_mentions, _repope, _details, _sugarcrepe, _expert_ratings):
        yield from section(trials, eyes)


def _peoples_captions(trials: Trials, eyes: Eyes) -> Iterator[Measure]:
    judge = PictureJudge(eyes, gives_support=False)
    swaps = map_reduce(trials.swaps(), lambda swap: swap.photo)
    outcomes, caught = [], []
    for example in tqdm(trials.photos, "People's captions", unit="photo", delay=2):
        (photo,) = example.pictures
        outcomes += [(photo, judge(caption.split(), example).outcome) for caption in example.captions]
        for swap in swaps.get(photo, ()):
            flagged = judge(swap.caption.split(), example).wrong_words
            caught.append((photo, [any(position in flagged for position in swap.positions)]))
    for name, outcome in (("passes", "right"), ("is called wrong", "wrong"), ("is not judged", "not judged")):
        yield from _measured(f"a person's caption {name}", [(photo, [got == outcome]) for photo, got in outcomes])
    yield from _measured("a likely but absent thing is caught at its word", caught)


def _real_mentions(trials: Trials, eyes: Eyes) -> Iterator[Measure]:
    found = weighed_each(trials.mentions(), eyes)
    rows = [(known.photo, [weighed.doubt, not known.is_true]) for known, weighed in found]
    yield from _measured("real mentions: AUC", rows, auc)
    yield from _measured("real mentions: absent ones caught at 5% false flags", rows, caught_at_few_false_flags)

    # A stated confidence is that of a mention in one caption, so each counts as often as it was made.
    every = [(known, weighed) for known, weighed in found for _ in range(known.times)]
    for name, is_true in (("absent", False), ("present", True)):
        flags = [(known.photo, [weighed.mark is False]) for known, weighed in every if known.is_true == is_true]
        yield from _measured(f"real mentions: {name} ones that are flagged", flags)
    passes = [(known.photo, [known.is_true]) for known, weighed in every if weighed.mark]
    yield from _measured("real mentions: those borne out that are there", passes)
    for name, is_sure in ((f"under {_SURE:.0%}", False), (f"of {_SURE:.0%} or more", True)):
        group = [(known, each) for known, each in every if each.mark is False and (each.doubt >= _SURE) == is_sure]
        yield from _measured(f"flags {name}: stated", [(known.photo, [each.doubt]) for known, each in group])
        yield from _measured(f"flags {name}: true", [(known.photo, [not known.is_true]) for known, _ in group])


def _repope(trials: Trials, eyes: Eyes) -> Iterator[Measure]:
    found = weighed_each(trials.questions(), eyes)
    yield from _measured("RePOPE: AUC", [(known.photo, [each.doubt, not known.is_true]) for known, each in found], auc)


def _details(trials: Trials, eyes: Eyes) -> Iterator[Measure]:
    """As the judge has it, a detail counts only if its thing is borne out."""
    details = list(trials.details())
    things = weighed_each([known._replace(claim=known.claim.of_its_thing()) for known in details], eyes)
    found = zip(weighed_each(details, eyes), things, strict=True)
    flags = [(known, bool(thing.mark) and weighed.mark is False) for (known, weighed), (_, thing) in found]
    for kind in ("color", "count", "side"):
        for name, is_true in (("a false one is caught", False), ("a true one is flagged", True)):
            rows = [
                (known.photo, [flag]) for known, flag in flags if (known.claim.kind, known.is_true) == (kind, is_true)
            ]
            yield from _measured(f"{kind}: {name}", rows)


def _sugarcrepe(trials: Trials, eyes: Eyes) -> Iterator[Measure]:
    pairs = trials.rows["sugarcrepe"]
    support = _supports([(row["image"], row[side]) for row in pairs for side in ("true", "false")], eyes)
    kinds = sorted({row["kind"] for row in pairs})
    rows = [
        (
            row["image"],
            [support[row["image"], row["true"]] > support[row["image"], row["false"]], kinds.index(row["kind"])],
        )
        for row in pairs
    ]
    yield from _measured("SugarCrepe: the true caption has more support, mean over its kinds", rows, _mean_of_groups)
    for number, kind in enumerate(kinds):
        yield from _measured(f"SugarCrepe: {kind}", [(photo, row) for photo, row in rows if row[1] == number])


def _expert_ratings(trials: Trials, eyes: Eyes) -> Iterator[Measure]:
    """Each of a caption's three ratings is a trial, as in CLIPScore's paper."""
    rated = trials.rows["flickr8k-expert"]
    support = _supports([(row["image"], row["caption"]) for row in rated], eyes)
    rows = [(row["image"], [support[row["image"], row["caption"]], each]) for row in rated for each in row["ratings"]]
    yield from _measured("Flickr8k-Expert: τc of support", rows, kendall_tau_c)


def weighed_each(known: Sequence[Known], eyes: Eyes) -> list[tuple[Known, Weighed]]:
    """In their order, though each photo is looked at only once."""
    weighed: dict[tuple[Path, Claim], Weighed] = {}
    for photo, claims in _by_photo([(each.photo, each.claim) for each in known]):
        weighed |= {(photo, each.claim): each for each in weigh(claims, Picture.of(photo), eyes)}
    return [(each, weighed[each.photo, each.claim]) for each in known]


def _supports(captions: Sequence[tuple[Path, str]], eyes: Eyes) -> dict[tuple[Path, str], float]:
    support: dict[tuple[Path, str], float] = {}
    for photo, texts in _by_photo(captions):
        found = supports_of([text.split() for text in texts], Picture.of(photo), eyes)
        support |= {(photo, text): value for text, value in zip(texts, found, strict=True)}
    return support


def _by_photo(items: Sequence[tuple[Path, T]]) -> Iterator[tuple[Path, list[T]]]:
    grouped = map_reduce(items, lambda item: item[0], lambda item: item[1])
    yield from tqdm(grouped.items(), "Looking", unit="photo", delay=2)


# ── Statistics ────────────────────────────────────────────────────────────────────────────────────────────────────────


def _first_mean(table: Table) -> float:
    return float(table[:, 0].mean())


def _measured(name: str, rows: Sequence[tuple[Path, Any]], statistic: Statistic = _first_mean) -> Iterator[Measure]:
    """Nothing, if the rows are too few to give the statistic a value."""
    by_photo = [np.array(own, float) for own in map_reduce(rows, lambda row: row[0], lambda row: row[1]).values()]
    if not by_photo:
        return
    value = 100 * statistic(np.concatenate(by_photo))
    if not np.isnan(value):
        low, high = _interval(by_photo, statistic)
        yield Measure(name, value, low, high, len(rows), len(by_photo))


def _interval(by_photo: Sequence[Table], statistic: Statistic) -> tuple[float, float] | tuple[None, None]:
    if len(by_photo) < _FEWEST_PHOTOS:
        return None, None
    draws = np.random.default_rng(0).integers(len(by_photo), size=(_RESAMPLES, len(by_photo)))
    resampled = [statistic(np.concatenate([by_photo[n] for n in draw])) for draw in draws]
    low, high = (100 * np.nanquantile(resampled, (0.025, 0.975))).tolist()
    # Trials that all came out alike do not show that every further one would.
    return (low, high) if low < high else (None, None)


def _mean_of_groups(table: Table) -> float:
    values, groups = table.T
    return float(np.mean([values[groups == group].mean() for group in np.unique(groups)]))


def auc(table: Table) -> float:
    """The columns are a doubt, and whether it is due. This is how often a due one is the higher of two."""
    doubts, is_due = table[:, 0], table[:, 1] > 0
    pairs = is_due.sum() * (~is_due).sum()
    return (1 + _concordance(doubts[is_due], doubts[~is_due]) / pairs) / 2 if pairs else np.nan


def caught_at_few_false_flags(table: Table) -> float:
    doubts, is_due = table[:, 0], table[:, 1] > 0
    if is_due.all() or not is_due.any():
        return np.nan
    threshold = np.quantile(doubts[~is_due], 1 - _FALSE_FLAGS, method="higher")
    return float((doubts[is_due] > threshold).mean())


def kendall_tau_c(table: Table) -> float:
    """Of a score and a rating on a few levels (Stuart, 1953)."""
    scores, ratings = table.T
    levels = np.unique(ratings)
    fewest = min(len(levels), len(np.unique(scores)))
    concordance = sum(_concordance(scores[ratings == level], scores[ratings < level]) for level in levels)
    return 2 * concordance / (len(table) ** 2 * (fewest - 1) / fewest) if fewest > 1 else np.nan


def _concordance(should_be_higher: Table, should_be_lower: Table) -> float:
    """The pairs that are in the right order, less those in the wrong one."""
    lower = np.sort(should_be_lower)
    below, not_above = (np.searchsorted(lower, should_be_higher, side) for side in ("left", "right"))
    return float(below.sum() - (len(lower) - not_above).sum())


# ── Pairs ─────────────────────────────────────────────────────────────────────────────────────────────────────────────

_VERBS = {"add": "a {} has been added", "drop": "the {} is missing"}
_STRANGERS = ("dog", "horse", "umbrella", "suitcase", "bicycle", "laptop")


def pair_trials(examples: Sequence[Example], eyes: Eyes, seed: int) -> Iterator[Trial]:
    """For each labelled addition or removal: its true caption, its reverse, and the same of another thing."""
    judge = PictureJudge(eyes)
    usable = [example for example in examples if example.change in _VERBS and example.thing]
    for example in tqdm(usable, "Looking", unit="pair", delay=2):
        (reverse,) = set(_VERBS) - {example.change}
        stranger = Random(f"{seed} {example.id}").choice([each for each in _STRANGERS if each not in example.things])
        for measure, caption, is_true in (
            ("a true change is not called wrong", _VERBS[example.change].format(example.thing), True),
            ("a reversed change is caught", _VERBS[reverse].format(example.thing), False),
            ("another thing is caught", _VERBS[example.change].format(stranger), False),
        ):
            verdict = judge(caption.split(), example)
            yield Trial(measure, example.id, caption, verdict, (verdict.outcome != "wrong") == is_true)
