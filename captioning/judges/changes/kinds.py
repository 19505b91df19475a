"""Compares the kind of change that a clause reports with the true one."""

from collections.abc import Sequence

from captioning.core.verdict import Finding, right, wrong
from captioning.data.scenes.claims import type_mistake
from captioning.judges.changes.clauses import Clause

TYPE_MISTAKES = ("missed change", "false alarm", "wrong type")
IN_WORDS = {
    "color": "a change of colour",
    "material": "a change of material",
    "add": "an addition",
    "drop": "a removal",
    "move": "a move",
    "none": "no change",
    "": "a change",
}


def kind_agreement(said: Clause, true: Clause) -> bool | None:
    """None where either tells no kind, or its words leave room for the other's."""
    if not said.kind or not true.kind:
        return None
    if said.kind == true.kind:
        return True
    return None if said.kind in true.allows or true.kind in said.allows else False


def kind_finding(verb: Sequence[int], said: str, true: str) -> Finding:
    if said == true:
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
