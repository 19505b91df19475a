"""What the judge says of one caption, and the findings that it is built from."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from captioning.core.grid import Box

SEVERAL = "several"  # the kind of a pair, or of a caption, with more than one change
# A caption with several mistakes is filed under the first.
MISTAKES = (
    "empty caption",
    "missed change",
    "false alarm",
    "wrong type",
    "hallucination",
    "wrong thing",
    "wrong attribute",
    "wrong direction",
    "wrong place",
    "wrong relation",
    "ambiguous",
    "wrong gender",
    "wrong count",
    "wrong color",
    "repeat",
    "broken caption",
)
Outcome = Literal["right", "wrong", "not judged"]
WordBoxes = Mapping[int, tuple[Box, ...]]  # by a word's position: the true boxes of the thing that it names


@dataclass(frozen=True)
class Chair:
    """The COCO objects that a caption mentions, once for each mention, and those of them that are not there.

    CHAIRi is hallucinated mentions ÷ all mentions. CHAIRs is the share of captions with one (Rohrbach et al. 2018).
    """

    mentioned: tuple[str, ...]
    hallucinated: tuple[str, ...]


@dataclass(frozen=True)
class Verdict:
    """Positions are those of the caption's words, as they were given."""

    outcome: Outcome
    reason: str  # one sentence, whatever the outcome
    marks: tuple[bool | None, ...]  # for each word: right, wrong, or None where it is not judged
    reasons: tuple[str, ...]  # for each word: a sentence, or ""
    mistakes: tuple[str, ...] = ()  # in the order of MISTAKES
    misnamed: tuple[int, ...] = ()  # words that give a thing the wrong name or attribute
    # Photos
    hallucinated: tuple[int, ...] = ()
    unreferenced: tuple[int, ...] = ()  # things that no reference names, which alone is no mistake
    chair: Chair | None = None  # None where the photo has no instances
    # Pairs
    said: str = ""  # the kind of change reported: one of PAIR_CHANGES, SEVERAL, or "" if none can be read
    type_right: bool | None = None  # whether the kinds reported are the true ones, clause by clause
    named: bool | None = None  # whether the changed thing got its name, where only a name is known

    @property
    def mistake(self) -> str:
        """The leading kind, or ""."""
        return self.mistakes[0] if self.mistakes else ""

    @property
    def all_reasons(self) -> str:
        """The leading reason, and a sentence for each further wrong word."""
        of_words = [why for why, mark in zip(self.reasons, self.marks, strict=True) if mark is False]
        return " ".join(dict.fromkeys([self.reason, *of_words]))


@dataclass(frozen=True)
class Assessment:
    """All that the judges add to an explanation. It is made before drawing, which judges nothing."""

    verdict: Verdict
    word_boxes: WordBoxes = field(default_factory=dict)
    looked: str = ""  # whether a wrong caption's map lay on the thing
    has_flat_map: bool = False


@dataclass(frozen=True)
class Finding:
    """What is known of some words; with no positions, of the caption as a whole."""

    positions: Sequence[int]
    mark: bool | None
    reason: str
    mistake: str = ""
    misnames: bool = False


def right(positions: Iterable[int], reason: str) -> Finding:
    return Finding(tuple(positions), True, reason)


def wrong(positions: Iterable[int], mistake: str, reason: str, *, misnames: bool = False) -> Finding:
    return Finding(tuple(positions), False, reason, mistake, misnames)


def unsure(positions: Iterable[int], reason: str) -> Finding:
    return Finding(tuple(positions), None, reason)


def verdict_from(findings: Sequence[Finding], length: int, otherwise: Finding) -> Verdict:
    """For a caption of `length` words. Where no finding is a mistake, `otherwise` gives the outcome and its reason."""
    if unknown := {finding.mistake for finding in findings} - {"", *MISTAKES}:
        raise ValueError(f"{unknown.pop()!r} is no kind of mistake. Add it to MISTAKES.")
    faults = sorted((f for f in findings if f.mistake), key=lambda finding: MISTAKES.index(finding.mistake))
    marks: list[bool | None] = [None] * length
    reasons = [""] * length
    # Later findings overwrite earlier ones: wrong beats right, and right beats unsure.
    others = sorted((f for f in findings if not f.mistake), key=lambda finding: finding.mark is not None)
    for finding in (*others, *reversed(faults)):
        for position in finding.positions:
            marks[position], reasons[position] = finding.mark, finding.reason
    return Verdict(
        outcome="wrong" if faults else "right" if otherwise.mark else "not judged",
        reason=faults[0].reason if faults else otherwise.reason,
        marks=tuple(marks),
        reasons=tuple(reasons),
        mistakes=tuple(dict.fromkeys(fault.mistake for fault in faults)),
        misnamed=tuple(sorted({position for fault in faults if fault.misnames for position in fault.positions})),
    )
