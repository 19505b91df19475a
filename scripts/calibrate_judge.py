"""Fits the judge by the picture, on the half of the photos that `audit-judge` leaves out.

    python -m scripts.calibrate_judge DATA/judging

Afterwards, raise `VERSION` in captioning/judges/picture/judge.py.
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import typer
from more_itertools import map_reduce
from numpy.typing import NDArray
from tqdm import tqdm

from captioning.core.example import Example
from captioning.core.eyes import Eyes
from captioning.core.pictures import Picture
from captioning.core.tokens import tokenize
from captioning.judges.picture.audit import kendall_tau_c
from captioning.judges.picture.claims import OTHER_THING
from captioning.judges.picture.evidence import (
    CALIBRATION,
    Calibration,
    Linear,
    Scale,
    clues_of,
    sentences_of,
    sigmoid,
    support_clues,
)
from captioning.judges.picture.trials import Known, Trials, things_in
from captioning.models.looking.eyes import RecordingEyes, shared_eyes
from captioning.runs.groups import content_lemma

Table = NDArray[Any]

PEOPLES_CAPTIONS_FLAGGED = {"thing": 0.04, OTHER_THING: 0.015}  # at most, by each scale
SURELY_THERE = 0.2  # a doubt below this bears a claim out
NOUN_RIDGE = 1.0
FOLDS = 5
# Where the false trials are made up, a stated confidence assumes that this share of real claims is false.
FALSE_CLAIMS = 0.15
TRUE_DETAILS_FLAGGED = 0.02  # at most
FEWEST_CAUGHT = 0.3  # of the false details; a kind that catches fewer stays not judged
PAIRS_OF_A_PHOTO = 2  # of SugarCrepe's, which is plenty for three numbers
SUPPORT_PHOTOS = 70
COSINE_WEIGHTS = (0, 12.5, 25, 50, 100, 200, 400)  # for 1 of the answer's logit
CLOSE, FAR = 12, 60  # ranks among the other photos' captions
GRADES = (0.2, 0.4, 0.7)  # of overlap
_DIGITS = 4


def main(folder: Path) -> None:
    trials, eyes = Trials(folder, for_calibration=True), RecordingEyes(shared_eyes())
    of_things, usual_answer, usual_detection = _for_things(trials, eyes)
    details = list(trials.details())
    scales = {
        kind: _for_details([each for each in details if each.claim.kind == kind], eyes)
        for kind in ("color", "count", "side")
    }
    fitted = Calibration(
        scales=of_things | scales,
        support=_for_support(trials, eyes),
        usual_answer=usual_answer,
        usual_detection=usual_detection,
    )
    Path(str(CALIBRATION)).write_text(fitted.model_dump_json() + "\n", encoding="utf-8")
    print(*fitted.scales.items(), fitted.support, sep="\n")


def _for_things(trials: Trials, eyes: Eyes) -> tuple[dict[str, Scale], Linear, Linear]:
    """People's captions tell what each noun usually gets, and set the thresholds.

    For COCO's classes, real models' mentions tell how likely a mistake is. For other things, SugarCrepe's do.
    """
    captions = [(example.pictures[0], things_in(caption)) for example in trials.photos for caption in example.captions]
    said = list(dict.fromkeys(Known(photo, claim, True) for photo, claims in captions for claim in claims))
    mentions, made_up = trials.mentions(), trials.false_things()
    known = [*said, *mentions, *made_up]
    plain = _clues(known, eyes)
    vectors = eyes.noun_vectors([each.claim.noun for each in known])
    is_true = np.array([each.is_true for each in known])
    clues = dict(zip(known, np.hstack([plain, _usual_elsewhere(known, vectors, plain)]), strict=True))

    def scale(name: str, fitted_on: Sequence[Known], weights: Table) -> Scale:
        is_false = np.array([not each.is_true for each in fitted_on])
        fitted = _logistic(np.array([clues[each] for each in fitted_on]), is_false, weights)
        worst = [
            max(
                (sigmoid(fitted(clues[Known(photo, claim, True)])) for claim in claims if claim.scale == name),
                default=0,
            )
            for photo, claims in captions
        ]
        wrong_from = max(float(np.quantile(worst, 1 - PEOPLES_CAPTIONS_FLAGGED[name])), 0.5)
        return Scale(**fitted.model_dump(), borne_out_under=SURELY_THERE, wrong_from=round(wrong_from, _DIGITS))

    of_coco = [each for each in mentions if each.claim.scale == "thing"]
    others = [each for each in (*said, *made_up) if each.claim.scale == OTHER_THING]
    scales = {
        "thing": scale("thing", of_coco, np.array([each.times for each in of_coco])),
        OTHER_THING: scale(OTHER_THING, others, _weights_as_in_use(others)),
    }
    usual_answer, usual_detection = map(_linear, _ridge(vectors[is_true], plain[is_true]).T)
    return scales, usual_answer, usual_detection


def _usual_elsewhere(known: Sequence[Known], vectors: Table, clues: Table) -> Table:
    """What is usual for each noun, predicted without its own photo, as it will be in use."""
    photos = list(dict.fromkeys(each.photo for each in known))
    folds = np.array([photos.index(each.photo) % FOLDS for each in known])
    is_true = np.array([each.is_true for each in known])
    usual = np.zeros_like(clues)
    for fold in range(FOLDS):
        fitted_on = is_true & (folds != fold)
        usual[folds == fold] = _with_ones(vectors[folds == fold]) @ _ridge(vectors[fitted_on], clues[fitted_on])
    return usual


def _weights_as_in_use(known: Sequence[Known]) -> Table:
    is_true = np.array([each.is_true for each in known])
    return np.where(is_true, (1 - FALSE_CLAIMS) / is_true.mean(), FALSE_CLAIMS / (1 - is_true.mean()))


def _for_details(known: Sequence[Known], eyes: Eyes) -> Scale:
    clues, is_false = _clues(known, eyes), ~np.array([each.is_true for each in known])
    fitted = _logistic(clues, is_false, _weights_as_in_use(known))
    doubts = _doubts(fitted, clues)
    wrong_from = max(float(np.quantile(doubts[~is_false], 1 - TRUE_DETAILS_FLAGGED)), 0.5)
    caught = (doubts[is_false] >= wrong_from).mean()
    print(f"{known[0].claim.kind}: {caught:.0%} of {is_false.sum()} false ones are caught")
    if caught < FEWEST_CAUGHT:
        return Scale(**fitted.model_dump())
    return Scale(**fitted.model_dump(), borne_out_under=SURELY_THERE / 2, wrong_from=round(wrong_from, _DIGITS))


def _for_support(trials: Trials, eyes: Eyes) -> Linear:
    """The two clues are mixed so that they best tell true from nearly true, and rank captions that fit in part.

    Fitted to true and false alone, the answer would count too much: its "no" is much the same for any false caption.
    """
    labelled = {example.pictures[0].resolve(): example for example in trials.photos}
    pairs_by_photo = list(map_reduce(trials.rows["sugarcrepe"], lambda row: row["image"]).items())[:SUPPORT_PHOTOS]
    of_others, grades, of_pairs = [], [], []
    for photo, pairs in tqdm([each for each in pairs_by_photo if each[0] in labelled], "Support", unit="photo"):
        others = _captions_of_others(labelled[photo], trials.photos, Random(photo.name))
        captions = [*others, *(pair[side] for pair in pairs[:PAIRS_OF_A_PHOTO] for side in ("true", "false"))]
        clues = support_clues([sentences_of(caption.split())[0] for caption in captions], Picture.of(photo), eyes)
        of_others += clues[: len(others)]
        grades += [np.digitize(_overlap(caption, labelled[photo]), GRADES) for caption in others]
        of_pairs += clues[len(others) :]

    def quality(weight: float) -> float:
        of_true, of_false = (np.array(of_pairs) @ (1, weight)).reshape(-1, 2).T
        tau = kendall_tau_c(np.column_stack([np.array(of_others) @ (1, weight), grades]))
        preferred = (of_true > of_false).mean()
        print(f"cosine × {weight:g}: τc {100 * tau:.1f}, the true caption is preferred in {preferred:.1%}")
        return float(tau + preferred)

    mix = np.array([1, max(COSINE_WEIGHTS, key=quality)])
    is_true = np.array([*[True, False] * (len(of_pairs) // 2), *[False] * len(of_others)])
    shares = np.where(is_true, 1 / is_true.mean(), 1 / (~is_true).mean())  # as if half were true
    scaled = _logistic((np.array([*of_pairs, *of_others]) @ mix)[:, None], is_true, shares)
    return Linear(weights=(scaled.weights[0] * mix).round(_DIGITS).tolist(), bias=scaled.bias)


def _captions_of_others(example: Example, examples: Sequence[Example], random: Random) -> list[str]:
    """Two that are close to this photo's own, two that are less so, and one that is far."""
    captions = [other.captions[0] for other in examples if other is not example]
    captions.sort(key=lambda caption: _overlap(caption, example), reverse=True)
    close, middling, far = captions[:CLOSE], captions[CLOSE:FAR], captions[FAR:]
    return [*random.sample(close, 2), *random.sample(middling, 2), *random.sample(far, 1)]


def _overlap(caption: str, example: Example) -> float:
    """The share of its content words that people used of this photo. It stands in for a rating."""
    words = _content_words(caption)
    return len(words & _content_words(" ".join(example.captions))) / max(len(words), 1)


@cache
def _content_words(text: str) -> set[str]:
    return set(filter(None, map(content_lemma, tokenize(text))))


def _clues(known: Sequence[Known], eyes: Eyes) -> Table:
    found = {}
    claims_by_photo = map_reduce(known, lambda each: each.photo, lambda each: each.claim)
    for photo, claims in tqdm(claims_by_photo.items(), "Looking", unit="photo"):
        for claim, (clues, _) in zip(claims, clues_of(claims, Picture.of(photo), eyes), strict=True):
            found[photo, claim] = clues
    return np.array([found[each.photo, each.claim] for each in known])


def _with_ones(inputs: Table) -> Table:
    return np.hstack([inputs, np.ones((len(inputs), 1))])


def _ridge(inputs: Table, outputs: Table) -> Table:
    """[inputs + 1, outputs]. The last row is the bias, which is left free."""
    design = _with_ones(inputs)
    penalty = np.diag([*[NOUN_RIDGE] * inputs.shape[1], 0])
    return np.asarray(np.linalg.solve(design.T @ design + penalty, design.T @ outputs))


def _logistic(clues: Table, outcomes: Table, weights: Table) -> Linear:
    """By Newton's method."""
    design = _with_ones(clues)
    coefficients = np.zeros(design.shape[1])
    for _ in range(30):
        chances = 1 / (1 + np.exp(-design @ coefficients))
        curvature = (design.T * weights * chances * (1 - chances)) @ design
        coefficients += np.linalg.solve(curvature, design.T @ (weights * (outcomes - chances)))
    return _linear(coefficients)


def _linear(coefficients: Table) -> Linear:
    *weights, bias = coefficients.round(_DIGITS).tolist()
    return Linear(weights=weights, bias=bias)


def _doubts(fitted: Linear, clues: Table) -> Table:
    return np.asarray(1 / (1 + np.exp(-(clues @ fitted.weights + fitted.bias))))


if __name__ == "__main__":
    typer.run(main)
