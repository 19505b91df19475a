"""Stores the shipped models' answers to the examples, and their checks against the pictures.

Run it after replacing a checkpoint or an example, or after a change to the judge by the picture.
"""

import json
from collections.abc import Iterable, Iterator
from functools import cache

from captioning import load
from captioning.core.captioner import Captioner
from captioning.core.explanation import Explanation
from captioning.core.pictures import Picture
from captioning.models.choice import suited_to
from captioning.runs.looking import picture_judge
from captioning.runs.schema import verdict_json
from captioning.server.checks import EXAMPLES_CHECKS, key_of
from captioning.server.examples import bundled_examples, store_answers


def answers() -> Iterator[tuple[str, Captioner, Explanation]]:
    load_once = cache(load)
    for key, credited in bundled_examples().items():
        pictures = [Picture.of(path) for path in credited.example.pictures]
        for model in map(load_once, suited_to(pictures, load_once)):
            explanation = model.explain(*pictures, prior=True)
            print(f"{key}, {model.name}: {explanation.caption}")
            yield key, model, explanation


def store_checks(answered: Iterable[tuple[str, Captioner, Explanation]]) -> None:
    checks = {}
    for key, _, explanation in answered:
        example = bundled_examples()[key].example
        if not example.truth:
            pictures = [Picture.of(path) for path in example.pictures]
            look = picture_judge()(explanation.words, example, pictures)
            print(f"{key}: {look.outcome}. {look.reason}")
            checks[key_of(pictures, explanation.words)] = json.loads(verdict_json(look))
    EXAMPLES_CHECKS.write_text(json.dumps(checks) + "\n", encoding="utf-8")


if __name__ == "__main__":
    every = list(answers())
    store_answers(every)
    store_checks(every)
