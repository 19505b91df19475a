"""Scores a model on a split: the caption metrics, and whatever else the data's truth allows. All in per cent."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

import numpy as np
from tqdm import tqdm

from captioning.analysis import deletion
from captioning.analysis.asking import explain_examples
from captioning.analysis.controls import SAMPLED, Outcomes, controls
from captioning.analysis.verdicts import judge_caption, pointing_of
from captioning.core.captioner import Captioner
from captioning.core.errors import InputError
from captioning.core.explanation import Explanation
from captioning.core.grid import grid_of
from captioning.datasets.example import Example
from captioning.datasets.predictions import Predictions
from captioning.scenes.world import CHANGES
from captioning.scoring import pointing
from captioning.scoring.metrics import DEFAULT_METRICS, Scores, score_captions
from captioning.scoring.wording import is_garbled, thing_marks

OWN_SCENES = "Scores on our own scenes and pairs are not comparable with any paper's."


def evaluate(
    model: Captioner,
    examples: Sequence[Example],
    *,
    beam: int | None = None,
    metrics: Collection[str] = DEFAULT_METRICS,
    thorough: bool = True,
    progress: bool = False,
) -> tuple[Scores, list[str]]:
    """The scores, and the captions that earned them. `thorough` adds the controls, and pointing for photos."""
    outcomes = defaultdict(list)
    captions = []
    shifts = [example.shift for example in examples if example.shift is not None]
    large_shift = float(np.quantile(shifts, 0.75)) if shifts else 0.0
    concept_of = {word: concept for concept, words in model.info.concepts.items() for word in words}
    shown = tqdm(examples, "Scoring", unit="case", disable=not progress)
    for example, seen in zip(shown, explain_examples(model, examples, beam), strict=True):
        captions.append(seen.caption)
        outcomes["warned"].append(float(bool(seen.notices)))
        if len(example.pictures) == 2:
            found = _change_outcomes(seen, example, large_shift)
        else:
            found = _photo_outcomes(seen, example, concept_of)
        for name, value in found:
            outcomes[name].append(value)
    for name, value in controls(model, examples, beam) if thorough else ():
        outcomes[name].append(value)

    scores = score_against(captions, examples, metrics)
    scores.values |= {name: 100 * float(np.mean(values)) for name, values in sorted(outcomes.items())}
    scores.values |= {"distinct captions": 100 * len(set(captions)) / len(captions), "cases": len(captions)}
    if "pointing" in outcomes:
        scores.protocol.append(pointing.PROTOCOL)
    if "deletion drop (ten top cells)" in outcomes:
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


def add_pointing_of_predictions(scores: Scores, predictions: Predictions, examples: Mapping[str, Example]) -> None:
    """`examples` are by image id. A map that cannot be used costs this measure and no other."""
    try:
        hits = [
            pointing_of(predictions.explanation(key, "", len(example.pictures)), example)
            for key, example in examples.items()
        ]
    except InputError as error:
        scores.skipped["pointing"] = str(error)
        return
    if known := [hit for hit in hits if hit is not None]:
        scores.values["pointing"] = 100 * float(np.mean(known))
        scores.protocol.append(f"{pointing.OWN_CAPTION_PROTOCOL} {len(known)} cases count.")
    else:
        scores.skipped["pointing"] = "the references have no box for anything that a caption with a map names"


def _change_outcomes(seen: Explanation, example: Example, large_shift: float) -> Outcomes:
    verdict = judge_caption(seen.words, example)
    if example.change:
        right = verdict.said == example.change
        yield from (("type right", right), (f"type right ({example.change})", right))
        if example.shift is not None and example.shift >= large_shift:
            yield "type right (largest shifts)", right
    if example.truth or example.thing:
        yield "caption right", not verdict.mistake
    if verdict.named is not None:
        yield "thing named", verdict.named
    if seen.changed is None or (hit := pointing.change_pointing(seen.changed, example.boxes)) is None:
        return
    grid = grid_of(seen.changed)
    centres = np.stack([pointing.centre_map(grid)] * 2)
    inside = np.stack([pointing.true_map(boxes, grid) for boxes in example.boxes])
    yield "pointing", hit
    yield "pointing (centre cell)", pointing.change_pointing(centres, example.boxes) or 0
    yield "map on the thing", float((seen.changed * inside).sum() / max(seen.changed.sum(), 1e-9))


def _photo_outcomes(seen: Explanation, example: Example, concept_of: Mapping[str, str]) -> Outcomes:
    yield "garbled", is_garbled(seen.words) or seen.cut_off
    if seen.concepts is not None and seen.concept_names:
        for word, attention in zip(seen.words, seen.concepts, strict=True):
            if word in concept_of:
                yield "own theme dominates", seen.concept_names[attention.argmax()] == concept_of[word]
    if example.captions:
        marks = [mark for mark in thing_marks(seen.words, example.captions) if mark is not None]
        yield "captions with an unsupported thing", not all(marks)
        yield from (("unsupported things", not mark) for mark in marks)
