"""Judges a change caption against one of our own scenes, of which everything is known."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from captioning.core.english import fluency, wordnet
from captioning.core.english.attributes import agreement
from captioning.core.english.phrases import parse
from captioning.core.scenes import SHAPES, WORDS, Change, Thing
from captioning.core.verdict import BY_SCENE, Finding, Verdict, right, unsure, verdict_from, wrong
from captioning.data.scenes.claims import Claim, Named, judge_claim, read_claim
from captioning.data.scenes.language import ANY_SHAPE, NO_CHANGE, RELATIONS, VERBS
from captioning.judges.changes.checks import check_against_boxes, extra_change, kind_agreement, kind_finding, type_right
from captioning.judges.changes.clauses import Clause, Detail, answer_clauses, reported_kind

_NAMING = "|".join([*ANY_SHAPE, *(word for values in WORDS.values() for words in values.values() for word in words)])
_RELATING = "|".join(["that is", *(phrase for phrases in RELATIONS.values() for phrase in phrases)])
_VERB = "|".join(verb for verbs in VERBS.values() for verb in verbs)
_TEMPLATE = re.compile(rf"the(?: (?:the|{_NAMING}|{_RELATING}))* (?:{_VERB})(?: (?:{_NAMING}))*|{'|'.join(NO_CHANGE)}")
_ALL_TRUE = right((), "The caption is true of the change, and of no other thing in the scene.")


def is_template(words: Sequence[str]) -> bool:
    """Whether the caption is worded as our scenes' own are, so that it can be read without the tagger."""
    return _TEMPLATE.fullmatch(" ".join(words)) is not None


def judge_template(words: Sequence[str], change: Change) -> Verdict:
    claim = read_claim(words)
    verdict = verdict_from(list(_check_claim(claim, change)), len(words), _ALL_TRUE, BY_SCENE)
    return replace(verdict, said=claim.kind, type_right=claim.kind == change.kind, is_complete=True, source=BY_SCENE)


def judge_scene(words: Sequence[str], change: Change) -> Verdict:
    """For any wording. A scene has one change, so the clause that fits it best is judged and the others are extra."""
    said = answer_clauses(words)
    readable = [clause for clause in said if kind_agreement(clause, Clause(change.kind)) is not None]
    checked = [(list(_check_clause(clause, change)), clause) for clause in readable]
    checked.sort(key=lambda entry: (entry[1].kind != change.kind, _wrong_words(entry[0])))
    findings: list[Finding] = []
    for rank, (found, clause) in enumerate(checked):
        is_extra = rank > 0 and clause.kind != "none" and _wrong_words(found) > 0
        findings += [extra_change(clause)] if is_extra else found
    if not any(clause.kind == "none" for clause in said):  # "Nothing." is a whole answer
        findings += fluency.broken(parse(words))
    findings += fluency.loops(parse(words))

    is_read = bool(said) and len(readable) == len(said)
    otherwise = _ALL_TRUE if is_read else unsure((), "The kind of change that the caption reports could not be read.")
    verdict = verdict_from(findings, len(words), otherwise, BY_SCENE)
    return replace(verdict, said=reported_kind(words), type_right=type_right(findings, is_read), source=BY_SCENE)


def _wrong_words(findings: Sequence[Finding]) -> int:
    return sum(finding.mark is False for finding in findings)


def _check_clause(clause: Clause, change: Change) -> Iterator[Finding]:
    yield from _check_claim(_as_claim(clause, change), change)
    if clause.kind != change.kind:
        return
    # Both boxes are seen by the first camera, so that its own move is not taken for the thing's.
    boxes = [[change.camera_before.box(thing)] if thing else [] for thing in (change.old, change.new)]
    for detail in clause.details:
        if detail.facet in ("horizontal", "vertical", "direction"):
            yield check_against_boxes(detail, boxes if detail.facet == "direction" else change.boxes())


def _as_claim(clause: Clause, change: Change) -> Claim:
    if clause.kind == "none":
        return Claim("none", clause.verb, {}, None, {}, {})
    subject = _named(clause.details, "", change.subject[0]) | _shape(clause.thing, clause.thing_positions)
    claim = Claim(clause.kind, clause.verb, subject, None, {}, _named(clause.details, "new ", change.new))
    for landmark in clause.landmarks:
        relation = next((detail for detail in landmark.details if detail.facet == "relation"), None)
        # After "moved", a relation tells where the thing went, and not which thing it is.
        if relation and not (clause.kind == "move" and relation.positions > clause.verb):
            head = landmark.phrase.head
            shape = _shape(head.lemma, head.positions) if landmark.phrase.things else {}
            named = _named(landmark.details, "", None) | shape
            return replace(claim, relation=(relation.positions[0], relation.value), landmark=named)
    return claim


def _named(details: Sequence[Detail], prefix: str, thing: Thing | None) -> Named:
    """The attributes among `details`. A colour close to the true one, as "silver" is to gray, is left unjudged."""
    return {
        detail.positions[0]: (attribute, detail.value)
        for attribute in WORDS
        for detail in details
        if detail.facet == prefix + attribute
        and (thing is None or agreement(detail.value, [getattr(thing, attribute)]) is not None)
    }


def _shape(noun: str, positions: Sequence[int]) -> Named:
    """Any other noun is a shape that no thing has."""
    shape = next((shape for shape in SHAPES if wordnet.is_a(noun, shape)), noun)
    return dict.fromkeys(positions, ("shape", shape)) if noun else {}


def _check_claim(claim: Claim, change: Change) -> Iterator[Finding]:
    """The marks and the mistake are `judge_claim`'s. This gives each its reason."""
    marks, mistake = judge_claim(claim, change)
    thing = change.subject[0]
    yield kind_finding(claim.verb, claim.kind, change.kind)
    for named, true, when in ((claim.subject, thing, "is"), (claim.outcome, change.new, "is now")):
        for position, (attribute, value) in named.items():
            if true is None:
                yield Finding((position,), False, "No such thing changed in this way.")
            elif marks[position]:
                yield right((position,), f"The changed thing's {attribute} {when} {value}.")
            else:
                reason = f"The changed thing's {attribute} {when} {getattr(true, attribute)}, not {value}."
                yield wrong((position,), "wrong attribute", reason, misnames=True)
    if claim.relation:
        for position in (claim.relation[0], *claim.landmark):
            stands = "stands so to such a neighbour" if marks[position] else "has no such neighbour on that side"
            yield Finding((position,), marks[position], f"The changed thing {stands}.")
    if mistake == "wrong attribute" and claim.is_incomplete:
        yield wrong((), mistake, "The caption does not say which thing changed, or what it became.")
    elif mistake == "wrong relation":
        yield wrong((), mistake, "The changed thing has no such neighbour on that side.")
    elif mistake == "ambiguous":
        yield wrong((), mistake, "The caption is true, but its name for the thing fits another one too.")
