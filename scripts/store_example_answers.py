"""Stores the shipped models' answers to the examples. Run it after replacing a checkpoint or an example."""

from collections.abc import Iterator
from functools import cache

from captioning import load
from captioning.core.captioner import Captioner
from captioning.core.explanation import Explanation
from captioning.core.pictures import Picture
from captioning.models.choice import suited_to
from captioning.server.examples import bundled_examples, store_answers


def answers() -> Iterator[tuple[str, Captioner, Explanation]]:
    load_once = cache(load)
    for key, credited in bundled_examples().items():
        pictures = [Picture.of(path) for path in credited.example.pictures]
        for model in map(load_once, suited_to(pictures, load_once)):
            explanation = model.explain(*pictures)
            print(f"{key}, {model.name}: {explanation.caption}")
            yield key, model, explanation


if __name__ == "__main__":
    store_answers(answers())
