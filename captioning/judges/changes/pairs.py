"""Judges a change caption clause by clause, against the references and whatever else the example knows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from captioning.core.english import fluency, wordnet
from captioning.core.english.attributes import gender_of
from captioning.core.english.phrases import parse
from captioning.core.example import Example
from captioning.core.scenes import PAIR_CHANGES
from captioning.core.verdict import (
    BY_LABELS,
    BY_REFERENCES,
    SEVERAL,
    Finding,
    Verdict,
    right,
    unsure,
    verdict_from,
    wrong,
)
from captioning.judges.chair import noun_for
from captioning.judges.changes.checks import (
    IN_WORDS,
    Boxes,
    check_details,
    extra_change,
    kind_agreement,
    kind_finding,
    type_right,
)
from captioning.judges.changes.clauses import Clause, answer_clauses, read_clauses, reported_kind
from captioning.judges.photos import same_class


@dataclass(frozen=True)
class _Truth:
    descriptions: tuple[tuple[Clause, ...], ...]  # each reference's clauses
    boxes: Boxes  # empty unless there is just one change

    @property
    def clauses(self) -> list[Clause]:
        return [clause for description in self.descriptions for clause in description]

    @property
    def changes(self) -> list[Clause]:
        return [clause for clause in self.clauses if clause.kind != "none"]

    def is_unnamed(self, kind: str) -> bool:
        """Whether no one could name the thing. One "something" among four "dogs" does not vouch for a cat."""
        return all(any(c.kind == kind and not c.thing for c in description) for description in self.descriptions)


def judge_pair(words: Sequence[str], example: Example) -> Verdict:
    said, truth = answer_clauses(words), _truth_of(example)
    findings = [finding for clause in said for finding in _check_clause(clause, said, truth)]
    if example.change not in PAIR_CHANGES and not any(finding.mistake for finding in findings):
        findings += _left_out(said, truth)
    if not any(clause.kind == "none" for clause in said):  # "Nothing." is a whole answer
        findings += fluency.broken(parse(words))
    findings += fluency.loops(parse(words))

    are_kinds_confirmed = bool(said) and all(_is_kind_confirmed(clause, truth) for clause in said)
    source = BY_REFERENCES if example.captions else BY_LABELS
    verdict = verdict_from(findings, len(words), _without_mistakes(said, truth), source)
    nouns = [noun_for(thing) for thing in example.things]
    things = [thing for clause in said for thing in (clause.thing, clause.successor)]
    named = any(wordnet.is_a(thing, noun) for thing in things for noun in nouns) if nouns else None
    return replace(
        verdict, said=reported_kind(words), type_right=type_right(findings, are_kinds_confirmed), named=named
    )


def _truth_of(example: Example) -> _Truth:
    descriptions = [description for caption in example.captions if (description := _reference_clauses(caption.split()))]
    if example.change == "none":
        return _Truth(((Clause("none"),),), ())
    if example.change == SEVERAL:
        return _Truth(tuple(descriptions) or ((Clause(""),),), ())
    if not example.change:
        known = [_labelled(example)] if example.thing else []
        return _Truth((*descriptions, *known), ())
    # The labelled kind of change overrules what was read in the references.
    descriptions = [_as_kind(description, example.change) for description in descriptions]
    if example.thing or not descriptions:
        descriptions.append(_labelled(example))
    return _Truth(tuple(descriptions), () if example.other_things else example.boxes)


def _labelled(example: Example) -> tuple[Clause, ...]:
    return tuple(Clause(example.change, thing=noun_for(thing)) for thing in example.things or ("",))


def _reference_clauses(reference: Sequence[str]) -> tuple[Clause, ...]:
    """What one reference tells. That something stayed the same matters only if it tells nothing else."""
    if not parse(reference).is_english:
        return ()
    answer = answer_clauses(reference)
    if answer and answer[0].kind == "none":
        return answer
    return tuple(clause for clause in read_clauses(reference) if clause.kind != "none")


def _as_kind(description: Sequence[Clause], kind: str) -> tuple[Clause, ...]:
    telling = [clause for clause in description if kind_agreement(clause, Clause(kind))] or description
    return tuple(replace(clause, kind=kind, allows=()) for clause in telling)


def _check_clause(clause: Clause, said: Sequence[Clause], truth: _Truth) -> Iterator[Finding]:
    if not truth.clauses:
        return
    if clause.kind == "none" or not truth.changes:
        yield from _check_against_no_change(clause, truth)
        return
    same_kind = [true for true in truth.changes if kind_agreement(clause, true) is not False]
    same_thing = [true for true in truth.changes if _may_be_about(clause, true, truth)]
    if matches := _matches(clause, truth):
        if kind_agreement(clause, matches[0]):
            yield kind_finding(clause.verb, clause.kind, matches[0].kind)
        yield _thing_finding(clause, matches)
        yield from _check_successor(clause, matches)
        yield from check_details(clause, matches, truth.boxes)
    elif len(said) > max(map(len, truth.descriptions)) and any(_matches(other, truth) for other in said):
        yield extra_change(clause)
    elif same_thing:
        yield kind_finding(clause.verb, clause.kind, same_thing[0].kind)
        yield _thing_finding(clause, same_thing)
    else:
        true = (same_kind or truth.changes)[0]
        if kind_agreement(clause, true) is not None:
            yield kind_finding(clause.verb, clause.kind, true.kind)
        yield _wrong_thing(clause, same_kind or truth.changes)


def _check_against_no_change(clause: Clause, truth: _Truth) -> Iterator[Finding]:
    """Where the caption or the truth says that nothing changed. If the references disagree on that, nothing is said."""
    if not truth.changes:
        if kind_agreement(clause, Clause("none")) is not None:
            yield kind_finding(clause.verb, clause.kind, "none")
    elif len(truth.changes) == len(truth.clauses):
        # "The bench is still there" denies a change only to the bench.
        denied = [true for true in truth.changes if _may_be_about(clause, true, truth)]
        if denied:
            yield kind_finding(clause.verb, "none", denied[0].kind)


def _matches(clause: Clause, truth: _Truth) -> list[Clause]:
    """The true clauses that may tell of the same change; only those of the very same kind, if there are any."""
    about = [true for true in truth.clauses if _may_be_about(clause, true, truth)]
    certain = [true for true in about if kind_agreement(clause, true)]
    return certain or [true for true in about if kind_agreement(clause, true) is None and true.kind != "none"]


def _may_be_about(clause: Clause, true: Clause, truth: _Truth) -> bool:
    if not clause.thing:
        return True
    if not true.thing:
        named = [other for other in truth.clauses if other.thing and other.kind == true.kind]
        return true.kind == "none" or truth.is_unnamed(true.kind) or any(_is_same(clause, other) for other in named)
    # A loosely worded reference may name the changed thing second: "the truck no longer has a man beside it".
    is_loose = not true.kind or bool(true.allows)
    is_beside = any(wordnet.may_be_same(clause.thing, landmark.phrase.name) for landmark in true.landmarks)
    # A label need not say which of the two things it names.
    is_its_successor = (
        true.kind == "altered" and bool(clause.successor) and wordnet.may_be_same(clause.successor, true.thing)
    )
    return _is_same(clause, true) or is_its_successor or (is_loose and is_beside)


def _is_same(clause: Clause, other: Clause) -> bool:
    """Whether two subjects can be one thing. From afar, people take a van for a car, but not a man for a child."""
    nouns = (clause.thing, other.thing)
    if wordnet.may_be_same(*nouns):
        return True
    if all(wordnet.is_a(noun, "person") for noun in nouns):
        ages = {"child" if wordnet.is_a(noun, "child") else "adult" if gender_of(noun) else "" for noun in nouns}
        return len(set(map(gender_of, nouns)) - {""}) < 2 and len(ages - {""}) < 2
    return same_class(*nouns) or all(wordnet.is_a(noun, "car") or wordnet.is_a(noun, "truck") for noun in nouns)


def _thing_finding(clause: Clause, truths: Sequence[Clause]) -> Finding:
    if not clause.thing:
        return unsure(clause.thing_positions, "The caption does not say what the thing is.")
    if names := [true.thing for true in truths if true.thing and _is_same(clause, true)]:
        return right(clause.thing_positions, f"The change is to “{names[0]}”, and the caption's word fits that.")
    return unsure(clause.thing_positions, "The references do not say that this is what changed.")


def _check_successor(clause: Clause, truths: Sequence[Clause]) -> Iterator[Finding]:
    names = [true.successor for true in truths if true.successor]
    if not (clause.successor and names):
        return
    if any(_is_same(Clause("", thing=clause.successor), Clause("", thing=name)) for name in names):
        yield right(clause.successor_positions, f"A reference also says that “{names[0]}” took its place.")
    else:
        reason = f"What took its place is “{names[0]}”, not “{clause.successor}”."
        yield wrong(clause.successor_positions, "wrong thing", reason, misnames=True)


def _wrong_thing(clause: Clause, truths: Sequence[Clause]) -> Finding:
    names = list(dict.fromkeys(true.thing for true in truths if true.thing))
    if not names:
        return _thing_finding(clause, truths)
    reason = f"The change is to “{'” and “'.join(names)}”, not to “{clause.thing}”."
    return wrong(clause.thing_positions, "wrong thing", reason, misnames=True)


def _left_out(said: Sequence[Clause], truth: _Truth) -> Iterator[Finding]:
    """Changes that every reference tells and the caption does not. Spot-the-Diff's references tell one each."""
    if not said or not truth.descriptions or not all(clause.kind not in ("", "none") for clause in said):
        return
    fewest = min((_certain_changes(description) for description in truth.descriptions), key=len)
    untold = [true for true in fewest if not any(_tells(clause, true) for clause in said)]
    if len(fewest) > 1 and (untold or len(said) < len(fewest)):
        true = (untold or fewest)[-1]
        yield wrong((), "missed change", f"The caption leaves out {IN_WORDS[true.kind]} that the references tell.")


def _certain_changes(description: Sequence[Clause]) -> list[Clause]:
    return [clause for clause in description if clause.kind not in ("", "none") and not clause.allows]


def _tells(clause: Clause, true: Clause) -> bool:
    is_same_thing = not clause.thing or not true.thing or _is_same(clause, true)
    return is_same_thing and kind_agreement(clause, true) is not False


def _is_kind_confirmed(clause: Clause, truth: _Truth) -> bool:
    return any(kind_agreement(clause, true) for true in truth.clauses)


def _without_mistakes(said: Sequence[Clause], truth: _Truth) -> Finding:
    if not truth.clauses:
        return unsure((), "This pair has no labelled change and no reference in English.")
    if not said or not all(clause.kind for clause in said):
        return unsure((), "The kind of change that the caption reports could not be read.")
    if said[0].kind == "none" and truth.changes:
        return unsure((), "The references disagree on whether anything changed, or tell of other things.")
    if not all(any(kind_agreement(clause, true) for true in _matches(clause, truth)) for clause in said):
        return unsure((), "The references neither confirm nor contradict this kind of change.")
    if not all(clause.thing_positions or clause.kind == "none" for clause in said):
        return unsure((), "The kind of change is right, but what changed could not be read.")
    return right((), "Each change that the caption reports is confirmed, and nothing in it is contradicted.")
