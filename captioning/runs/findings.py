"""Where does it fail? Groups with more mistakes than the rest, late words, and groups in which two models differ."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from captioning.runs import intervals
from captioning.runs.columns import Columns, Mask, Rows, gains_in_rightness, mask_of
from captioning.runs.groups import FEWEST, LATE_MISTAKE, OF_A_WORD, Group
from captioning.runs.intervals import Estimate
from captioning.runs.notes import Notes
from captioning.runs.scan import scan
from captioning.runs.slices import Slices

# How often each search may report something where there is nothing. Together they stay under 5%.
_LEVEL_FOR_GROUPS = 0.035
_LEVEL_FOR_POSITION = 0.005
_LEVEL_FOR_DIFFERENCES = 0.008
_FEWEST_MISTAKES = 3
_ROUND_WORDS = 10


@dataclass(frozen=True)
class Finding:
    name: str  # of its group, as `--where group=` takes it
    kind: str  # a group's kind; or "position" or "difference"
    sentence: str
    numbers: Rows  # of its cases, the most telling first
    rate: Estimate  # of mistakes, in per cent
    others: Estimate  # the same of the other cases, of the earlier words, or of the other model
    chance: float  # of a finding as striking, were there nothing to find
    against: str = ""  # the other model


def can_be_searched(columns: Columns) -> bool:
    return bool(columns.judged.sum() >= 2 * FEWEST and columns.wrong.sum() >= _FEWEST_MISTAKES)


def findings_of(
    slices: Slices, model: str, others: Sequence[str], notes: Notes, titles: Mapping[str, str], *, with_pictures: bool
) -> list[Finding]:
    """Surest first. `others` are the models to set it against."""
    ours = slices.columns(model, notes)
    rivals = {name: slices.columns(name, notes) for name in others if slices.had_one_judge(model, name)}
    groups = [group for group in slices.groups.of(ours) if with_pictures or group.kind != "pictures"]
    findings = [*failing_groups(groups, ours, ours.wrong), *_late_words(ours)]
    for name, theirs in rivals.items():
        found = _differences(groups, ours, theirs, (titles[model], titles[name]), _LEVEL_FOR_DIFFERENCES / len(rivals))
        findings += (replace(finding, against=name) for finding in found)
    return sorted(findings, key=lambda finding: finding.chance)


def failing_groups(groups: Sequence[Group], columns: Columns, wrong: Mask) -> Iterator[Finding]:
    rows = np.flatnonzero(columns.judged)
    groups, members = _members(groups, columns, rows)
    hits, scenes = wrong[rows], columns.scenes[rows]
    for excess in scan(members, hits, scenes, _LEVEL_FOR_GROUPS):
        group, inside = groups[excess.group], members[excess.group]
        rate, others = (intervals.share(hits[part], scenes[part]) for part in (inside, ~inside))
        sentence = (
            f"{group.where}, {hits[inside].sum()} of {rate.n} captions have a mistake: {_per_cent(rate)}, "
            f"against {others.value:.0f}% elsewhere."
        )
        if group.kind == "words" and columns.rows_with_hallucinated:  # or the word would seem to be the mistake
            word = group.name.removeprefix(OF_A_WORD)
            itself = np.isin(rows[inside & hits], columns.rows_with_hallucinated.get(word, [])).sum()
            sentence += f" In {itself} of them, “{word}” is itself the thing that is not there."
        # In the group's own order, in which the most typical pictures come first.
        numbers = group.numbers[np.isin(group.numbers, columns.n[rows])]
        numbers = _first_those(numbers, np.isin(numbers, columns.n[rows[hits]]))
        yield Finding(group.name, group.kind, sentence, numbers, rate, others, excess.chance)


def _late_words(columns: Columns) -> Iterator[Finding]:
    """Each caption's later words are set against its own earlier ones, so that length alone finds nothing."""
    words = columns.words
    if not words.wrong.any():
        return
    middle = float(np.median(words.positions))
    cut = round(middle / _ROUND_WORDS) * _ROUND_WORDS if middle > _ROUND_WORDS else int(middle) + 1
    is_late = words.positions >= cut
    chance = _mantel_haenszel(words.rows, is_late, words.wrong)
    scenes = columns.scenes[words.rows]
    rate, others = (intervals.share(words.wrong[part], scenes[part]) for part in (is_late, ~is_late))
    if chance <= _LEVEL_FOR_POSITION and rate.value > others.value:
        sentence = (
            f"After word {cut}, {words.wrong[is_late].sum()} of {rate.n} checked words are wrong: {_per_cent(rate)}, "
            f"against {others.value:.0f}% up to there. "
            f"Half of the wrong words come after word {np.median(words.positions[words.wrong]):.0f}."
        )
        numbers = columns.n[np.unique(words.rows[is_late & words.wrong])]
        yield Finding(f"{LATE_MISTAKE}{cut}", "position", sentence, numbers, rate, others, chance)


def _mantel_haenszel(strata: Rows, is_exposed: Mask, hits: Mask) -> float:
    """One-sided, with the correction for continuity: the chance of so many hits among the exposed."""
    total, exposed, all_hits = (np.bincount(strata, weights) for weights in (np.ones(len(hits)), is_exposed, hits))
    total = np.maximum(total, 1)
    expected = exposed * all_hits / total
    variance = float((expected * (1 - exposed / total) * (total - all_hits) / np.maximum(total - 1, 1)).sum())
    excess = (is_exposed & hits).sum() - expected.sum() - 0.5
    return math.erfc(excess / math.sqrt(2 * variance)) / 2 if variance else 1.0


def _differences(
    groups: Sequence[Group], ours: Columns, theirs: Columns, titles: tuple[str, str], level: float
) -> Iterator[Finding]:
    """Among the cases that only one gets wrong, groups in which that is more often one of them than elsewhere.

    A model's own words and lengths are no fair ground for comparing it with another.
    """
    gains = gains_in_rightness(ours, theirs)
    differing = np.flatnonzero(np.abs(gains) == 1)
    of_cases = [group for group in groups if group.kind in ("pictures", "data")]
    groups, members = _members(of_cases, ours, differing)
    for sign, (worse, better) in ((-1, titles), (1, titles[::-1])):
        for excess in scan(members, gains[differing] == sign, ours.scenes[differing], level / 2):
            group = groups[excess.group]
            rows = np.flatnonzero(mask_of(group.numbers, ours.cases)[ours.n] & ~np.isnan(gains))
            gap = intervals.paired_share(sign * gains[rows], ours.scenes[rows])
            if gap.value <= 0:
                continue  # it is only less far ahead here
            own, other = ours.wrong[rows], ours.wrong[rows] ^ (gains[rows] != 0)
            more, fewer = sorted((own.sum(), other.sum()), reverse=True)
            sentence = (
                f"{group.where}, {worse} has a mistake in {more} of {len(rows)} captions, and "
                f"{better} in {fewer}. That is {gap.value:.0f} points more ({gap.low:.0f} to {gap.high:.0f})."
            )
            rate, others = (intervals.share(wrong, ours.scenes[rows]) for wrong in (own, other))
            numbers = _first_those(ours.n[rows], gains[rows] == sign)
            yield Finding(group.name, "difference", sentence, numbers, rate, others, excess.chance)


def _members(groups: Sequence[Group], columns: Columns, rows: Rows) -> tuple[list[Group], Mask]:
    """The groups that part these rows, and [groups, rows] for who is in each."""
    numbers = columns.n[rows]
    masks = ((group, mask_of(group.numbers, columns.cases)[numbers]) for group in groups)
    usable = [(group, mask) for group, mask in masks if FEWEST <= mask.sum() <= len(rows) - FEWEST]
    members = np.array([mask for _, mask in usable], bool).reshape(len(usable), len(rows))
    return [group for group, _ in usable], members


def _first_those(numbers: Rows, come_first: Mask) -> Rows:
    return numbers[np.argsort(~come_first, kind="stable")]


def _per_cent(share: Estimate) -> str:
    return f"{share.value:.0f}% ({share.low:.0f} to {share.high:.0f})"
