"""Reads a change caption back as a claim, and checks each of its words against the truth."""

from collections.abc import Sequence
from dataclasses import dataclass

from captioning.core.scenes import WORDS, Change, Thing
from captioning.data.scenes.language import ANY_SHAPE, RELATIONS, Description, fits

_MEANINGS = {word: (name, value) for name, values in WORDS.items() for value, words in values.items() for word in words}
# In order of precedence: "no longer there" is not "no change", and "changed its location" is not "changed to".
_CUES = (
    ("drop", ("disappeared", "missing", "gone", "longer")),
    ("none", ("no", "nothing", "same", "identical")),
    ("add", ("appeared", "added", "placed")),
    ("move", ("moved", "location")),
    ("color", ("changed", "turned", "became")),
)
_VERB_STARTS = {"has", "have", "is", "are", "was", "moved", "changed", "turned", "became"}

Named = dict[int, tuple[str, str]]  # a word's position → the attribute and value that it names


@dataclass(frozen=True)
class Claim:
    kind: str  # one of CHANGES, or "" when the caption says none of them
    verb: Sequence[int]  # positions of the words that say what happened
    subject: Named
    relation: tuple[int, str] | None
    landmark: Named
    outcome: Named  # the new colour or material
    is_incomplete: bool = False  # it names no thing, or stops at "changed to"


def kind_of(words: Sequence[str]) -> str:
    """The kind of change that a caption reports, by CLEVR-Change's verbs."""
    for kind, cues in _CUES:
        if any(cue in words for cue in cues):
            is_material = kind == "color" and _MEANINGS.get(words[-1], ("",))[0] == "material"
            return "material" if is_material else kind
    return ""


def read_claim(words: Sequence[str]) -> Claim:
    kind = kind_of(words)
    if kind == "none":
        return Claim(kind, range(len(words)), {}, None, {}, {})
    starts = (n for n, word in enumerate(words) if word in _VERB_STARTS and (n == 0 or words[n - 1] != "that"))
    start = next(starts, len(words))
    relation = next(((n, word) for n, word in enumerate(words[:start]) if word in RELATIONS), None)
    middle = relation[0] if relation else start

    def named(first: int, last: int) -> Named:
        return {n: _MEANINGS[words[n]] for n in range(first, last) if words[n] in _MEANINGS}

    outcome = named(start, len(words))
    verb = range(start, min(outcome, default=len(words)))
    subject = named(0, middle)
    names_a_thing = bool(subject) or not set(ANY_SHAPE).isdisjoint(words)
    is_incomplete = not names_a_thing or (kind in WORDS and not outcome)
    return Claim(kind, verb, subject, relation, named(middle, start), outcome, is_incomplete)


def type_mistake(said: str, true: str) -> str:
    if said == true:
        return ""
    return "missed change" if said == "none" else "false alarm" if true == "none" else "wrong type"


def has_true_relation(words: Sequence[str], change: Change) -> bool:
    """Whether the caption names a neighbour that is there, and the side of it on which the changed thing stands."""
    claim = read_claim(words)
    if not (claim.relation and claim.landmark):
        return False
    marks, _ = judge_claim(claim, change)
    return marks[claim.relation[0]]


def judge_claim(claim: Claim, change: Change) -> tuple[dict[int, bool], str]:
    """Whether each word that claims something is right, by its position; and the mistake, or ""."""
    thing, scene, camera = change.subject
    marks: dict[int, bool] = dict.fromkeys(claim.verb, claim.kind == change.kind)
    marks |= _marks(claim.subject, thing) | _marks(claim.outcome, change.new)
    attributes_right = all(marks.values()) and not claim.is_incomplete

    def landmarks_of(candidate: Thing) -> list[Thing]:
        others = [other for other in scene if other != candidate and _all_fit(claim.landmark, other)]
        return [other for other in others if claim.relation and camera.offsets(candidate, other)[claim.relation[1]] > 0]

    if claim.relation:
        marks[claim.relation[0]] = thing is not None and bool(landmarks_of(thing))
        # The landmark is taken to be the thing that its name fits best.
        likeliest = max(scene, key=lambda other: (other != thing, sum(_marks(claim.landmark, other).values())))
        marks |= _marks(claim.landmark, likeliest)
    fitting = [t for t in scene if _all_fit(claim.subject, t) and (not claim.relation or landmarks_of(t))]

    mistake = type_mistake(claim.kind, change.kind)
    if not mistake and thing is not None:
        if not attributes_right:
            mistake = "wrong attribute"
        elif thing not in fitting:
            mistake = "wrong relation"
        elif len(fitting) > 1:
            mistake = "ambiguous"
    return marks, mistake


def _marks(named: Named, thing: Thing | None) -> dict[int, bool]:
    described: dict[int, Description] = {n: {name: value} for n, (name, value) in named.items()}
    return {n: thing is not None and fits(description, thing) for n, description in described.items()}


def _all_fit(named: Named, thing: Thing) -> bool:
    return all(_marks(named, thing).values())
