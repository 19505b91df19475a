"""Captions for changes to a photo, with CLEVR-Change's verbs."""

from dataclasses import dataclass
from random import Random

from captioning.core.grid import Box
from captioning.data.scenes.language import NO_CHANGE, VERBS
from captioning.models.mvam.edits import IN_PLACE, KINDS
from captioning.models.mvam.network import PEOPLE, PERSON, UNNAMED

_VAGUE = 0.1  # the share of captions that say "something" of a thing that has a name


@dataclass(frozen=True)
class Event:
    kind: str
    name: str
    before: Box | None
    after: Box | None
    color: str = ""
    successor: str = ""  # the name of what replaced it


def describe(
    events: list[Event], rng: Random, person_share: float, count: int = 5, *, tells_places_in_place: bool = True
) -> tuple[str, ...]:
    """`person_share` of the captions call a man, woman or child a person, so that the model has that word."""
    if not events:
        return tuple(rng.sample(NO_CHANGE, count))
    events = in_telling_order(events)

    def clause(event: Event) -> str:
        if event.kind in IN_PLACE and not tells_places_in_place:
            return _clause_in_place(event, rng)
        return _clause(event, rng, person_share)

    return tuple(" and ".join(map(clause, events)) for _ in range(count))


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


def _clause_in_place(event: Event, rng: Random) -> str:
    if event.kind == "picture":
        return f"the whole picture turned {event.color}"
    subject = UNNAMED if rng.random() < _VAGUE else f"the {event.name}"
    if event.kind == "replace":
        return f"{subject} was replaced by {UNNAMED if rng.random() < _VAGUE else f'a {event.successor}'}"
    return f"{subject} turned {event.color}" if event.kind == "color" else f"{subject} looks different"


def _across(box: Box) -> float:
    return (box[0] + box[2]) / 2
