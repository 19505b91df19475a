"""A preset's schedule is counted in passes over thousands of examples. This fits one to a few dozen."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from captioning.core.tokens import tokenize
from captioning.datasets.example import Example
from captioning.scoring.judges.changes.clauses import reported_kind
from train.settings import Recipe, Schedule

FEWEST_STEPS = 160  # to learn a new wording
_MOST_STEPS = 1500
_PASSES = 10
_BATCH = 8
_CAPTIONS = 2  # of each example in a step
_DETECTOR_STEPS = 60
_LEARNING_RATES = {"wwt": 3e-4, "mvam": 2e-3}  # at 1e-3 WWT learns the captions by heart, and loses its grammar
_DETECTOR_RATE = 1e-2
_MANY_CAPTIONS = 1000  # among fewer, a word that occurs once is still worth learning
_STEPS_FROM_SCRATCH = 500  # fewer give "a a a the a a"


def groups_in(examples: Sequence[Example]) -> int:
    return len({example.group or number for number, example in enumerate(examples)})


def steps_of(schedule: Schedule, groups: int) -> int:
    return max(1, round(schedule.epochs * (groups // min(schedule.batch, groups))))


def fitted_to(recipe: Recipe, train: Sequence[Example], known_concepts: int) -> Recipe:
    """For fine-tuning. What finds the regions stays as it is: a few captions could only spoil it."""
    groups = groups_in(train)
    batch = min(_BATCH, groups)
    steps_in_a_pass = groups // batch
    steps = min(max(_PASSES * steps_in_a_pass, FEWEST_STEPS), _MOST_STEPS)
    # With one validation, the last weights are kept, and the held-out examples choose nothing.
    entropy = Schedule(steps / steps_in_a_pass, _LEARNING_RATES[recipe.model], batch, captions=_CAPTIONS, validations=1)
    detector = Schedule(_DETECTOR_STEPS / steps_in_a_pass, _DETECTOR_RATE, batch, validations=1)
    captions = sum(len(example.captions) for example in train)
    return replace(
        recipe,
        data=replace(recipe.data, min_count=1 if captions < _MANY_CAPTIONS else 2),
        detector=detector if recipe.model == "wwt" and recipe.theme.is_grounded else Schedule(),
        entropy=entropy,
        balance=Schedule(),
        reinforce=Schedule(),
        change=replace(recipe.change, no_change=_own_words_for_no_change(train) or recipe.change.no_change),
        change_loss=replace(recipe.change_loss, fixed_map=True, words=0, relations=0),
        theme_loss=replace(recipe.theme_loss, fixed_concepts=known_concepts, boxes=0),
    )


def _own_words_for_no_change(examples: Sequence[Example]) -> str | None:
    """A faint map gets a fixed sentence, which training cannot alter. So the user's commonest takes its place."""
    sentences = Counter(
        " ".join(words)
        for example in examples
        if len(example.pictures) == 2
        for words in map(tokenize, example.captions)
        if (example.change or reported_kind(words)) == "none"
    )
    return max(sentences, key=sentences.__getitem__, default=None)


def too_little_to_start_from(recipe: Recipe, train: Sequence[Example]) -> str | None:
    """A warning for a run from scratch on a user's files."""
    steps = steps_of(recipe.entropy, groups_in(train))
    if steps >= _STEPS_FROM_SCRATCH:
        return None
    shipped = "wwt-rl" if recipe.model == "wwt" else "mvam-photo"
    return (
        f"{len(train)} examples give {steps} steps, which is too few to learn captions from scratch. "
        f"To teach a shipped model instead: python -m train adapt {shipped} DATA --name mine"
    )
