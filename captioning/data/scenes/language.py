"""CLEVR-Change's way of talking, and captions of a known change in it."""

from collections.abc import Collection
from random import Random

from captioning.core.scenes import WORDS, Camera, Change, Scene, Thing

ATTRIBUTES = ("size", "color", "material", "shape")
ANY_SHAPE = ("thing", "object")
RELATIONS = {
    "left": ("left of", "to the left of", "on the left side of"),
    "right": ("right of", "to the right of", "on the right side of"),
    "front": ("in front of",),
    "behind": ("behind",),
}
VERBS = {
    "color": ("changed to", "turned", "became"),
    "material": ("changed to", "turned", "became"),
    "add": ("has appeared", "has been added", "has been newly placed"),
    "drop": ("has disappeared", "is missing", "is gone", "is no longer there"),
    "move": ("moved", "changed its location", "is in a different location"),
}
NO_CHANGE = (
    "there is no change",
    "there is no difference",
    "no change was made",
    "no change has occurred",
    "nothing has changed",
    "nothing was modified",
    "the scene remains the same",
    "the scene is the same as before",
    "the two scenes seem identical",
)
_MENTION = 0.85  # the chance that an attribute is named though it need not be
_RELATE = 0.2  # likewise a neighbour
_CLEAR_OFFSET = 0.5  # a relation with less would not hold from every camera

Description = dict[str, str]  # attribute → value


def fits(description: Description, thing: Thing) -> bool:
    return all(getattr(thing, attribute) == value for attribute, value in description.items())


def full_name(thing: Thing) -> tuple[str, ...]:
    return "the", *(getattr(thing, attribute) for attribute in ATTRIBUTES)


def has_twin(change: Change) -> bool:
    """Whether no name alone can single out the changed thing."""
    thing, scene, _ = change.subject
    return thing is not None and any(other != thing and full_name(other) == full_name(thing) for other in scene)


def describe(change: Change, rng: Random, count: int = 5, hidden: Collection[Thing] = ()) -> list[str]:
    """True captions. Each singles out the changed thing, unless no neighbour can tell it from a twin.

    No `hidden` thing is named as a neighbour.
    """
    thing, scene, camera = change.subject
    if thing is None:
        return rng.sample(NO_CHANGE, count)
    captions = []
    for _ in range(count):
        description = _description(thing, scene, rng)
        twins = [other for other in scene if other != thing and fits(description, other)]
        words = [_noun_phrase(description, rng)]
        if twins or rng.random() < _RELATE:
            words += _relation(thing, twins, scene, camera, hidden, rng)
        words.append(rng.choice(VERBS[change.kind]))
        if change.kind in WORDS:
            words.append(rng.choice(WORDS[change.kind][getattr(change.new, change.kind)]))
        captions.append(" ".join(words))
    return captions


def _description(thing: Thing, scene: Scene, rng: Random) -> Description:
    full = {attribute: getattr(thing, attribute) for attribute in ATTRIBUTES}
    short = {attribute: value for attribute, value in full.items() if rng.random() < _MENTION}
    return short if sum(fits(short, other) for other in scene) == 1 else full


def _noun_phrase(description: Description, rng: Random) -> str:
    words = [rng.choice(WORDS[attribute][value]) for attribute, value in description.items()]
    return " ".join(["the", *words] if "shape" in description else ["the", *words, rng.choice(ANY_SHAPE)])


def _relation(
    thing: Thing, twins: list[Thing], scene: Scene, camera: Camera, hidden: Collection[Thing], rng: Random
) -> list[str]:
    """By the nearest neighbour that has a name of its own and sets the thing apart from its twins."""
    for landmark in sorted(scene, key=thing.distance_to)[1:]:
        name = _description(landmark, scene, rng)
        if landmark in hidden or sum(fits(name, other) for other in scene) > 1:
            continue
        for relation, offset in sorted(camera.offsets(thing, landmark).items(), key=lambda item: -item[1]):
            if offset >= _CLEAR_OFFSET and all(camera.offsets(twin, landmark)[relation] < 0 for twin in twins):
                lead = ["that is"] if rng.random() < 0.7 else []
                return [*lead, rng.choice(RELATIONS[relation]), _noun_phrase(name, rng)]
    return []
