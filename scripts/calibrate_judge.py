"""Fits the judge by the picture, on the half of the photos that `audit-judge` leaves out.

    python -m scripts.calibrate_judge DATA/judging

Afterwards, raise `VERSION` in captioning/judges/picture/judge.py.
"""

from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import typer
from more_itertools import map_reduce
from numpy.typing import NDArray
from tqdm import tqdm

from captioning.core.eyes import Eyes
from captioning.core.pictures import Picture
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
    """Each true caption stands against a nearly true one, and against one of another photo."""
    rows = trials.rows["sugarcrepe"]
    clues, is_true = [], []
    for photo, own in tqdm(map_reduce(rows, lambda row: row["image"]).items(), "Support", unit="photo"):
        stranger = Random(photo.name).choice([row for row in rows if row["image"] != photo])
        captions = [
            *((row[side], side == "true") for row in own[:PAIRS_OF_A_PHOTO] for side in ("true", "false")),
            (stranger["true"], False),
        ]
        sentences = [sentences_of(caption.split())[0] for caption, _ in captions]
        clues += support_clues(sentences, Picture.of(photo), eyes)
        is_true += [truth for _, truth in captions]
    return _logistic(np.array(clues), np.array(is_true), np.ones(len(clues)))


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
