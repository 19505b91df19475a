"""Captions for changes to a photo, with CLEVR-Change's verbs."""

from dataclasses import dataclass
from random import Random

from captioning.core.grid import Box
from captioning.data.scenes.language import NO_CHANGE, VERBS
from captioning.models.mvam.network import PEOPLE, PERSON, UNNAMED
from captioning.models.mvam.things import KINDS

_VAGUE = 0.1  # the share of captions that say "something" of a thing that has a name


@dataclass(frozen=True)
class Event:
    kind: str
    name: str
    before: Box | None
    after: Box | None
    color: str = ""


def describe(events: list[Event], rng: Random, person_share: float, count: int = 5) -> tuple[str, ...]:
    """`person_share` of the captions call a man, woman or child a person, so that the model has that word."""
    if not events:
        return tuple(rng.sample(NO_CHANGE, count))
    events = in_telling_order(events)
    return tuple(" and ".join(_clause(event, rng, person_share) for event in events) for _ in range(count))


def in_telling_order(events: list[Event]) -> list[Event]:
    """Always the same, so that it can be learned."""
    return sorted(events, key=lambda event: KINDS.index(event.kind))


def _clause(event: Event, rng: Random, person_share: float) -> str:
    vague = event.name == UNNAMED or rng.random() < _VAGUE
    name = PERSON if person_share and event.name in PEOPLE and rng.random() < person_share else event.name
    subject = UNNAMED if vague else f"{'a' if event.kind == 'add' else 'the'} {name}"
    verb, box = rng.choice(VERBS[event.kind]), event.before or event.after
    assert box
    place = ("on the left", "in the middle", "on the right")[(_across(box) > 0.4) + (_across(box) > 0.6)]
    if event.kind == "add":
        return f"{subject} {verb} {place}"
    if event.kind == "move" and event.after and abs(step := _across(event.after) - _across(box)) > 0.12:
        return f"{subject} moved to the {'right' if step > 0 else 'left'}"
    return f"{subject} {place} {verb} {event.color}".strip()


def _across(box: Box) -> float:
    return (box[0] + box[2]) / 2
