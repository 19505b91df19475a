"""Puts true and false captions to the judge, and counts how often it gives the verdict that is due."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random

from captioning.core.example import Example
from captioning.core.verdict import Verdict
from captioning.data.instances import COCO_CLASSES
from captioning.judges.audit.rewording import as_chat, reworded_change
from captioning.judges.audit.swaps import false_changes, with_absent_thing
from captioning.judges.photos.chair import Synonyms
from captioning.judges.references import judge_caption


@dataclass(frozen=True)
class Trial:
    measure: str
    example_id: str
    caption: str
    verdict: Verdict
    is_success: bool


@dataclass(frozen=True)
class Figure:
    """Both shares are per cent of all `trials`, so a caption that is not judged is never counted as caught."""

    measure: str
    success: float
    not_judged: float
    trials: int


def trials_of(examples: Iterable[Example], seed: int = 0, synonyms: Synonyms | None = None) -> Iterator[Trial]:
    """Tries every reference. An example's trials do not depend on which other examples are given."""
    for example in examples:
        rng = Random(f"{seed} {example.id}")
        for number, caption in enumerate(example.captions):
            others = replace(example, captions=example.captions[:number] + example.captions[number + 1 :])
            if caption and len(example.pictures) == 2:
                yield from _pair_trials(caption, example, others, rng)
            elif caption:
                yield from _photo_trials(caption, example, others, rng, synonyms)


def figures_of(trials: Iterable[Trial]) -> list[Figure]:
    """A measure such as "swap caught: colour" also counts towards "swap caught"."""
    groups = defaultdict(list)
    for trial in trials:
        for measure in dict.fromkeys((trial.measure.partition(":")[0], trial.measure)):
            groups[measure].append(trial)
    return [_figure(measure, groups[measure]) for measure in sorted(groups)]


def _photo_trials(
    caption: str, example: Example, others: Example, rng: Random, synonyms: Synonyms | None
) -> Iterator[Trial]:
    for phrasing, text in (("as written", caption), ("in a chat model's phrasing", as_chat(caption, rng))):
        verdict = judge_caption(text.split(), others, synonyms)
        yield Trial(f"a person's caption passes: {phrasing}", example.id, text, verdict, verdict.outcome == "right")
    listed = [name for name in COCO_CLASSES if name not in example.unlisted_classes]
    if swap := with_absent_thing(caption, example, listed, rng):
        text, positions = swap
        verdict = judge_caption(text.split(), others, synonyms)
        is_caught = any(position in verdict.hallucinated for position in positions)
        yield Trial("an absent thing is caught at its word", example.id, text, verdict, is_caught)


def _pair_trials(caption: str, example: Example, others: Example, rng: Random) -> Iterator[Trial]:
    """Spot-the-Diff's sentences each tell another change, so a sentence stays among its own references."""
    if text := reworded_change(caption, rng):
        verdict = judge_caption(text.split(), example)
        yield Trial("a reworded caption is not called wrong", example.id, text, verdict, verdict.outcome != "wrong")
    if others.captions:
        verdict = judge_caption(caption.split(), others)
        yield Trial("a held-out caption is not called wrong", example.id, caption, verdict, verdict.outcome != "wrong")
    for swapped, text in false_changes(caption, example.captions, rng):
        verdict = judge_caption(text.split(), example)
        yield Trial(f"a swap is caught: {swapped}", example.id, text, verdict, verdict.outcome == "wrong")


def _figure(measure: str, trials: Sequence[Trial]) -> Figure:
    successes = sum(trial.is_success for trial in trials)
    unjudged = sum(trial.verdict.outcome == "not judged" for trial in trials)
    return Figure(measure, 100 * successes / len(trials), 100 * unjudged / len(trials), len(trials))
