"""Does a caption name the thing that its photo is of? For photos that have a label, and no caption."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ValidationError

from captioning.core.captioner import Captioner
from captioning.core.english.lexicon import look_up
from captioning.core.english.phrases import parse
from captioning.core.errors import InputError, cause_of
from captioning.core.example import Example
from captioning.judges.metrics import Scores
from captioning.runs.inference import explain_examples

NAMED, THINGS = "thing named", "things in a caption"
_PROTOCOL = "Names: a caption names the thing if it holds one of the photo's names, as whole words, in either number."


class _Label(BaseModel):
    image: str
    names: list[str]


def read_labels(file: Path) -> list[Example]:
    """Each line has an `image` and its `names`, which become the example's captions."""
    examples = []
    for number, line in enumerate(file.read_bytes().splitlines(), 1):
        try:
            if line.strip():
                label = _Label.model_validate_json(line.decode("utf-8-sig"))
                examples.append(Example(label.image, (file.parent / label.image,), tuple(label.names), "test"))
        except (ValidationError, UnicodeDecodeError) as error:
            raise InputError(f"{file}, line {number}: {cause_of(error)}.") from None
    if not examples:
        raise InputError(f"{file} is empty.")
    return examples


def naming_scores(model: Captioner, examples: Sequence[Example]) -> Scores:
    explanations = list(explain_examples(model, [replace(example, captions=()) for example in examples]))
    named = [holds_a_name(each.words, example.captions) for each, example in zip(explanations, examples, strict=True)]
    scores = Scores(
        {
            NAMED: 100 * float(np.mean(named)),
            THINGS: float(np.mean([len(parse(explanation.words).shown) for explanation in explanations])),
            "warned": 100 * float(np.mean([bool(explanation.notices) for explanation in explanations])),
            "cases": len(examples),
        }
    )
    scores.counts |= dict.fromkeys((NAMED, THINGS, "warned"), len(examples))
    scores.protocol.append(_PROTOCOL)
    return scores


def holds_a_name(words: Sequence[str], names: Collection[str]) -> bool:
    singulars = [look_up(word).noun or word for word in words]
    texts = [f" {' '.join(each)} " for each in (words, singulars)]
    return any(f" {name.lower()} " in text for name in names for text in texts)
