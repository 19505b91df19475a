"""What the detector and the answering model are asked about a claim, and how their answers become a doubt.

Each kind of claim has a few *clues*, and a logistic model turns those into the chance that it is wrong.
`scripts/calibrate_judge.py` fits the models, and writes `calibration.json`.
"""

import math
import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np
from more_itertools import split_into
from pydantic import BaseModel, TypeAdapter

from captioning.core.english.attributes import NUMBERS, SHADES_AND_HUES, agreement
from captioning.core.english.lexicon import plural_of
from captioning.core.eyes import Detection, Eyes, Question
from captioning.core.pictures import Picture
from captioning.judges.picture.claims import COME_IN_PAIRS, MOST_COUNTED, Claim

CALIBRATION = files(__package__).joinpath("calibration.json")
_COLORS = ("black", "white", "gray", "red", "orange", "yellow", "green", "blue", "purple", "pink", "brown")
_NEAREST_COLOR = {"silver": "gray", "cyan": "blue", "tan": "brown"}  # of those that the model seldom says
_FOUND = -3.0  # the detector's logit from which its box is shown
_AS_SURE = 1.0  # a further box counts if its logit is within so much of the best one's
_LEAST_LEAD = -4.0  # of a box over the best one; below this, it is as good as none
_MIDDLE = 0.05  # of the picture's width. A thing so near the middle is on either side
_MOST_SENTENCES = 12  # for support

Clues = list[float]


class Linear(BaseModel):
    weights: list[float]
    bias: float

    def __call__(self, clues: Sequence[float]) -> float:
        return float(np.dot(self.weights, clues)) + self.bias


class Scale(Linear):
    """From clues to the logit of a doubt. Between the two thresholds, a claim is not judged."""

    borne_out_under: float = 0
    wrong_from: float = 2  # never


class Calibration(BaseModel):
    scales: dict[str, Scale]  # by `Claim.scale`
    support: Linear
    # From a noun's vector: what each model gives for it where it is there. A street gets less than a dog.
    usual_answer: Linear
    usual_detection: Linear


class Weighed(NamedTuple):
    claim: Claim
    doubt: float  # the chance that it is wrong
    mark: bool | None
    found: list[Detection]  # where the detector sees the thing, unless the claim is wrong


@cache
def calibration() -> Calibration:
    return TypeAdapter(Calibration).validate_json(CALIBRATION.read_bytes())


def sigmoid(logit: float) -> float:
    return 0.5 * (1 + math.tanh(logit / 2))


def weigh(claims: Sequence[Claim], picture: Picture, eyes: Eyes) -> list[Weighed]:
    weighed = []
    for claim, (clues, detections) in zip(claims, clues_of(claims, picture, eyes), strict=True):
        if claim.kind == "thing":
            clues = with_usual_clues(clues, eyes.noun_vectors([claim.noun])[0].tolist(), calibration())
        scale = calibration().scales[claim.scale]
        doubt = sigmoid(scale(clues))
        mark = False if doubt >= scale.wrong_from else True if doubt < scale.borne_out_under else None
        is_shown = mark is True if claim.kind == "thing" else mark is not None
        least = max(_FOUND, detections[0].logit - _AS_SURE)
        weighed.append(Weighed(claim, doubt, mark, [each for each in detections if is_shown and each.logit >= least]))
    return weighed


def with_usual_clues(clues: Clues, noun_vector: Sequence[float], fitted: Calibration) -> Clues:
    return [*clues, fitted.usual_answer(noun_vector), fitted.usual_detection(noun_vector)]


def clues_of(claims: Sequence[Claim], picture: Picture, eyes: Eyes) -> list[tuple[Clues, list[Detection]]]:
    """All the questions go to the model together, each of them once."""
    nouns = list(dict.fromkeys(claim.noun for claim in claims))
    detected = dict(zip(nouns, eyes.detect(picture, nouns), strict=True))
    questions = list(dict.fromkeys(question for claim in claims for question in _questions(claim)))
    answered = dict(zip(questions, eyes.answer(picture, questions), strict=True))
    return [
        (
            _clues(claim, [answered[question] for question in _questions(claim)], detected[claim.noun]),
            detected[claim.noun],
        )
        for claim in claims
    ]


def _questions(claim: Claim) -> list[Question]:
    noun = claim.noun
    if claim.kind == "thing":
        return [_is_there(noun)]
    if claim.kind == "color":
        choice = Question(f"What color is the {noun}?", tuple(map(str.title, _COLORS)))
        return [choice, _is_there(f"{claim.value} {noun}"), _is_there(noun)]
    if claim.kind == "count":
        counts = tuple(map(str.title, NUMBERS[: MOST_COUNTED + 1]))
        return [Question(f"How many {plural_of(noun)} are there?", counts)]
    return []


def _is_there(name: str) -> Question:
    if name.endswith(COME_IN_PAIRS):
        return Question(f"Are there {name}?")
    return Question(f"Is there {'an' if name[0] in 'aeiou' else 'a'} {name}?")


def _clues(claim: Claim, answers: Sequence[Sequence[float]], detections: Sequence[Detection]) -> Clues:
    best = detections[0].logit

    def lead(among: Sequence[Detection]) -> float:
        """Of the surest of these boxes, over the surest of all."""
        return max([_LEAST_LEAD, *(each.logit - best for each in among)])

    if claim.kind == "thing":
        return [_yes(answers[0]), best]
    if claim.kind == "color":
        choice, with_the_color, without = answers
        said = _NEAREST_COLOR.get(claim.value, claim.value)
        alike = [n for n, color in enumerate(_COLORS) if agreement(color, [said], SHADES_AND_HUES) is not False]
        return [_log_share(choice, alike), _yes(with_the_color), _yes(without)]
    if claim.kind == "count":
        count = int(claim.value)
        return [_log_share(answers[0], [count - 1]), lead(detections[count - 1 :]), lead(detections[count:])]
    sign = 1 if claim.value == "right" else -1
    on_that_side = [each for each in detections if sign * ((each.box[0] + each.box[2]) / 2 - 0.5) > -_MIDDLE]
    on_the_other = [each for each in detections if each not in on_that_side]
    return [lead(on_that_side), lead(on_the_other)]


def _yes(logits: Sequence[float]) -> float:
    yes, no = logits
    return yes - no


def _log_share(logits: Sequence[float], chosen: Sequence[int]) -> float:
    return float(np.logaddexp.reduce([logits[n] for n in chosen]) - np.logaddexp.reduce(logits))


# ── Support ───────────────────────────────────────────────────────────────────────────────────────────────────────────
# Of a caption as a whole, so actions and relations count too. SigLIP reads only a sentence or two at a time.


def supports_of(captions: Sequence[Sequence[str]], picture: Picture, eyes: Eyes) -> list[float]:
    """From 0 to 1, for each caption's words: the mean over its sentences."""
    sentences = [sentences_of(words) for words in captions]
    clues = support_clues([sentence for own in sentences for sentence in own], picture, eyes)
    supports = (sigmoid(calibration().support(each)) for each in clues)
    return [float(np.mean(own)) if own else 0.0 for own in split_into(supports, map(len, sentences))]


def sentences_of(words: Sequence[str]) -> list[str]:
    """Without capitals and full stops, so that tidy writing earns no support."""
    sentences = re.split(r"[.!?]+(?:\s+|$)", " ".join(words).lower())
    return [sentence.strip() for sentence in sentences if sentence.strip()][:_MOST_SENTENCES]


def support_clues(sentences: Sequence[str], picture: Picture, eyes: Eyes) -> list[Clues]:
    answers = eyes.answer(picture, [Question(f"Is this caption accurate: {sentence}?") for sentence in sentences])
    likenesses = eyes.likeness(picture, sentences)
    return [[_yes(answer), likeness] for answer, likeness in zip(answers, likenesses, strict=True)]
