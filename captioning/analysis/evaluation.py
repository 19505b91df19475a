"""Scores a checkpoint on a split: the caption metrics, and whatever else the data's truth allows. All in per cent."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np
from tqdm import tqdm

from captioning.analysis import deletion
from captioning.analysis.controls import SAMPLED, Outcomes, controls
from captioning.analysis.models import Model, explain_all
from captioning.analysis.verdicts import judge_change
from captioning.datasets.example import Example
from captioning.models.mvam.captioner import ChangeExplanation
from captioning.models.wwt.captioner import ThemeCaptioner, ThemeExplanation
from captioning.scenes.world import CHANGES
from captioning.scoring import pointing
from captioning.scoring.metrics import DEFAULT_METRICS, Scores, score_captions
from captioning.scoring.wording import is_garbled, thing_marks

OWN_SCENES = "Scores on our own scenes and pairs are not comparable with any paper's."


def evaluate(
    model: Model,
    examples: Sequence[Example],
    *,
    beam: int | None = None,
    metrics: Collection[str] = DEFAULT_METRICS,
    thorough: bool = True,
    progress: bool = False,
) -> tuple[Scores, list[str]]:
    """The scores, and the captions that earned them. `thorough` adds the controls, and pointing for photos."""
    outcomes, captions = defaultdict(list), []
    shifts = [example.shift for example in examples if example.shift is not None]
    large_shift = float(np.quantile(shifts, 0.75)) if shifts else 0.0
    records = explain_all(model, [example.pictures for example in examples], beam)
    for example, seen in zip(tqdm(examples, "Scoring", unit="case", disable=not progress), records, strict=True):
        captions.append(seen.caption)
        if isinstance(seen, ChangeExplanation):
            found = _change_outcomes(seen, example, large_shift)
        else:
            assert isinstance(model, ThemeCaptioner)
            found = _photo_outcomes(seen, example, model)
        for name, value in found:
            outcomes[name].append(value)
    for name, value in controls(model, examples, beam) if thorough else ():
        outcomes[name].append(value)

    scores = score_against(captions, examples, metrics)
    scores.values |= {name: 100 * float(np.mean(values)) for name, values in sorted(outcomes.items())}
    scores.values |= {"distinct captions": 100 * len(set(captions)) / len(captions), "cases": len(captions)}
    if "pointing" in outcomes:
        scores.protocol.append(pointing.PROTOCOL)
    if thorough:
        scores.protocol.append(f"{deletion.PROTOCOL} This and the other controls use the first {SAMPLED} cases.")
    if shifts:
        scores.protocol.append(OWN_SCENES)
    return scores, captions


def score_against(captions: Sequence[str], examples: Sequence[Example], metrics: Collection[str]) -> Scores:
    scored = [(caption, example) for caption, example in zip(captions, examples, strict=True) if example.captions]
    if not scored:
        return Scores(skipped=dict.fromkeys(metrics, "the data has no reference captions"))
    groups = {kind: [n for n, (_, example) in enumerate(scored) if example.change == kind] for kind in CHANGES}
    return score_captions(
        [caption for caption, _ in scored],
        [example.captions for _, example in scored],
        metrics=metrics,
        groups={kind: group for kind, group in groups.items() if group},
    )


def _change_outcomes(seen: ChangeExplanation, example: Example, large_shift: float) -> Outcomes:
    verdict = judge_change(seen.words, example)
    yield "warned", bool(seen.notices)
    if example.change:
        right = verdict.said == example.change
        yield from (("type right", right), (f"type right ({example.change})", right))
        if example.shift is not None and example.shift >= large_shift:
            yield "type right (largest shifts)", right
    if example.truth or example.thing:
        yield "caption right", not verdict.mistake
    if verdict.named is not None:
        yield "thing named", verdict.named
    if (hit := pointing.change_pointing(seen.changed, example.boxes)) is not None:
        yield "pointing", hit
        yield (
            "pointing (centre cell)",
            pointing.change_pointing(np.stack([pointing.CENTRE_MAP] * 2), example.boxes) or 0,
        )
        inside = np.stack([pointing.true_map(boxes) for boxes in example.boxes])
        yield "map on the thing", float((seen.changed * inside).sum() / max(seen.changed.sum(), 1e-9))


def _photo_outcomes(seen: ThemeExplanation, example: Example, model: ThemeCaptioner) -> Outcomes:
    yield "warned", bool(seen.notices)
    yield "garbled", is_garbled(seen.words) or seen.cut_off
    for word, concepts in zip(seen.words, seen.concepts, strict=True):
        if word in model._theme_of:
            yield "own theme dominates", concepts.argmax() == model._theme_of[word]
    if example.captions:
        marks = [mark for mark in thing_marks(seen.words, example.captions) if mark is not None]
        yield "captions with an unsupported thing", not all(marks)
        yield from (("unsupported things", not mark) for mark in marks)
