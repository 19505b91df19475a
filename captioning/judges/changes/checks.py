"""Compares a clause with the true ones: first its kind of change, then its attributes, place and landmarks."""

from collections.abc import Iterator, Sequence

from captioning.core.english import wordnet
from captioning.core.english.attributes import agreement
from captioning.core.grid import Box
from captioning.core.scenes import IN_PLACE
from captioning.core.verdict import Finding, right, unsure, wrong
from captioning.data.scenes.claims import type_mistake
from captioning.judges.changes.clauses import Clause, Detail, Landmark

TYPE_MISTAKES = ("missed change", "false alarm", "wrong type")
IN_WORDS = {
    "color": "a change of colour",
    "material": "a change of material",
    "add": "an addition",
    "drop": "a removal",
    "move": "a move",
    "replace": "a replacement",
    "altered": "a change in a thing's looks",
    "none": "no change",
    "": "a change",
}


def kind_agreement(said: Clause, true: Clause) -> bool | None:
    """None where either tells no kind, or its words leave room for the other's."""
    if not said.kind or not true.kind:
        return None
    if said.kind == true.kind or _are_one_in_place(said.kind, true.kind):
        return True
    return None if said.kind in true.allows or true.kind in said.allows else False


def _are_one_in_place(said: str, true: str) -> bool:
    """The label "altered" stands for any change in place. And a thing of another colour does look different."""
    return (true == "altered" and said in IN_PLACE) or (said == "altered" and true in ("color", "material"))


def kind_finding(verb: Sequence[int], said: str, true: str) -> Finding:
    if said == true or _are_one_in_place(said, true):
        return right(verb, f"The caption reports {IN_WORDS[said]}, and that is so.")
    reason = f"The caption reports {IN_WORDS[said]}, but there was {IN_WORDS[true]}."
    return wrong(verb, type_mistake(said, true), reason)


def extra_change(clause: Clause) -> Finding:
    reason = f"The caption also reports {IN_WORDS[clause.kind]}, which did not happen."
    return wrong((*clause.thing_positions, *clause.verb), "false alarm", reason)


def type_right(findings: Sequence[Finding], are_kinds_confirmed: bool) -> bool | None:
    if any(finding.mistake in TYPE_MISTAKES for finding in findings):
        return False
    return True if are_kinds_confirmed else None


# ── Attributes, place, direction and landmarks, against the true clauses for the same change ──────────────────────────

Boxes = Sequence[Sequence[Box]]  # around the changed thing, before and after
_MISTAKE_OF_FACET = {"horizontal": "wrong place", "vertical": "wrong place", "direction": "wrong direction"}
_PAIRS = (("left", "right"), ("top", "bottom"), ("up", "down"), ("forward", "backward"), ("front", "behind"))
_OPPOSITES = {word: other for pair in _PAIRS for word, other in (pair, pair[::-1])}
# Where a thing's centre may lie, as a share of the picture. They overlap, as people's use of the words does.
_REGIONS = {"left": (0.0, 0.5), "middle": (0.3, 0.7), "right": (0.5, 1.0), "top": (0.0, 0.5), "bottom": (0.5, 1.0)}
_CLEAR_STEP = 0.05  # of the picture's width; the camera alone can move a thing by less


def check_details(clause: Clause, truths: Sequence[Clause], boxes: Boxes) -> Iterator[Finding]:
    """Each detail that is confirmed narrows the true clauses, so that two changes' details cannot be mixed."""
    for detail in clause.details:
        mark = _agreement(detail, clause.details, [other for truth in truths for other in truth.details])
        if mark is None:
            yield check_against_boxes(detail, boxes)
        elif mark:
            yield right(detail.positions, f"A reference also says “{detail.text}”, or the like.")
            truths = [truth for truth in truths if _agreement(detail, clause.details, truth.details) is not False]
        else:
            true = next(other for truth in truths for other in truth.details if other.facet == detail.facet)
            mistake = _MISTAKE_OF_FACET.get(detail.facet, "wrong attribute")
            reason = f"The references say “{true.text}”, not “{detail.text}”."
            yield wrong(detail.positions, mistake, reason, misnames=mistake == "wrong attribute")
    for landmark in clause.landmarks:
        yield from _check_landmark(landmark, truths)


def check_against_boxes(detail: Detail, boxes: Boxes) -> Finding:
    """A place or a direction, by the changed thing's box in each picture."""
    axis = 1 if detail.facet == "vertical" else 0
    centres = [(box[axis] + box[axis + 2]) / 2 for in_picture in boxes for box in in_picture]
    if detail.facet in ("horizontal", "vertical") and centres:
        low, high = _REGIONS[detail.value]
        if any(low <= centre <= high for centre in centres):
            return right(detail.positions, f"The changed thing's box is at the {detail.value}.")
        return wrong(detail.positions, "wrong place", f"The changed thing's box is not at the {detail.value}.")
    is_sideways = detail.facet == "direction" and detail.value in ("left", "right")
    if is_sideways and len(centres) == 2 and abs(step := centres[1] - centres[0]) > _CLEAR_STEP:
        true = "right" if step > 0 else "left"
        reason = f"The thing moved to the {true}."
        return (
            right(detail.positions, reason)
            if true == detail.value
            else wrong(detail.positions, "wrong direction", reason)
        )
    return unsure(detail.positions, f"Nothing confirms or contradicts “{detail.text}”.")


def _agreement(detail: Detail, said: Sequence[Detail], true: Sequence[Detail]) -> bool | None:
    true_values = {other.value for other in true if other.facet == detail.facet}
    if detail.value in true_values:
        return True
    # Only a value that the caption leaves out can contradict it: "black and white" adds to "black".
    left_out = true_values - {other.value for other in said if other.facet == detail.facet}
    if detail.facet in (*_MISTAKE_OF_FACET, "relation"):
        return False if _OPPOSITES.get(detail.value) in left_out else None
    return agreement(detail.value, left_out)


def _check_landmark(landmark: Landmark, truths: Sequence[Clause]) -> Iterator[Finding]:
    """A thing has many neighbours, so another one than the references' is no mistake."""
    named = [other for truth in truths for other in truth.landmarks]
    same = [other for other in named if wordnet.may_be_same(landmark.phrase.name, other.phrase.name)]
    head = landmark.phrase.head
    if not same:
        yield unsure(head.positions, f"No reference places the change by “{head.text}”, but it may be there.")
        return
    yield right(head.positions, f"A reference also places the change by “{head.text}”.")
    true_details = [detail for other in same for detail in other.details]
    marks = [(detail, _agreement(detail, landmark.details, true_details)) for detail in landmark.details]
    is_another_neighbour = sum(mark is False for _, mark in marks) > 1
    for detail, mark in marks:
        if mark:
            yield right(detail.positions, f"A reference also says “{detail.text}” of the {head.text}.")
        elif mark is False and not is_another_neighbour:
            true = next(other.text for other in true_details if other.facet == detail.facet)
            reason = f"Of the {head.text}, the references say “{true}”, not “{detail.text}”."
            yield wrong(detail.positions, "wrong relation", reason)
