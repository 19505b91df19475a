"""What the judge says of one caption, and the findings that it is built from."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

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
NO_MISTAKE_FOUND = "no mistake found"  # what people are shown for "right", unless every claim was checked
# What a finding rests on.
BY_REFERENCES, BY_LABELS, BY_SCENE, BY_WORDING, BY_PICTURE = "references", "labels", "scene", "wording", "picture"
BY_THE_RESEARCHER = "overruled"  # also the kind of a mistake that the judge did not find
_OF_THE_WORDING = ("empty caption", "repeat", "broken caption")
WordBoxes = Mapping[int, tuple[Box, ...]]  # by a word's position: the true boxes of the thing that it names


@dataclass(frozen=True)
class Chair:
    """The COCO objects that a caption mentions, once for each mention, and those of them that are not there.

    CHAIRi is hallucinated mentions ÷ all mentions. CHAIRs is the share of captions with one (Rohrbach et al. 2018).
    """

    mentioned: tuple[str, ...]
    hallucinated: tuple[str, ...]
    there: tuple[str, ...] = ()  # the classes in the photo. Recall is the share of them that is mentioned


class Sighting(NamedTuple):
    """Where the detector found what a word names."""

    position: int  # of the word
    side: int  # 0 for a photo; 0 or 1 for before or after
    box: Box


@dataclass(frozen=True)
class Verdict:
    """Positions are those of the caption's words, as they were given."""

    outcome: Outcome
    reason: str  # one sentence, whatever the outcome
    marks: tuple[bool | None, ...]  # for each word: right, wrong, or None where it is not judged
    reasons: tuple[str, ...]  # for each word: a sentence, or ""
    mistakes: tuple[str, ...] = ()  # in the order of MISTAKES
    misnamed: tuple[int, ...] = ()  # words that give a thing the wrong name or attribute
    source: str = ""  # what `reason` rests on; several have commas between them
    sources: tuple[str, ...] = ()  # for each word: what its mark rests on, or ""
    word_mistakes: tuple[str, ...] = ()  # for each word: its kind of mistake, or ""; empty if there is none
    is_complete: bool = False  # every claim in the caption was checked
    cut_off: bool = False  # the caption stops at a length limit, which is no mistake
    # By the picture
    was_looked_at: bool = False
    doubts: tuple[float | None, ...] = ()  # for each word: the chance that it is wrong, where that is known
    sightings: tuple[Sighting, ...] = ()
    support: float | None = None  # 0 to 1: how well the photo bears out the caption as a whole
    # Photos
    hallucinated: tuple[int, ...] = ()
    unreferenced: tuple[int, ...] = ()  # things that no reference names, which alone is no mistake
    chair: Chair | None = None  # None where the photo has no instances
    # Pairs
    said: str = ""  # the kind of change reported: one of PAIR_CHANGES, SEVERAL, or "" if none can be read
    type_right: bool | None = None  # whether the kinds reported are the true ones, clause by clause
    named: bool | None = None  # whether the changed thing got its name, where only a name is known

    def __repr__(self) -> str:
        return f"<Verdict: {self.label}. {self.all_reasons}>"

    @property
    def mistake(self) -> str:
        """The leading kind, or ""."""
        return self.mistakes[0] if self.mistakes else ""

    @property
    def label(self) -> str:
        """The outcome, as people are shown it."""
        return NO_MISTAKE_FOUND if self.outcome == "right" and not self.is_complete else self.outcome

    @property
    def may_be_checked(self) -> bool:
        """Whether a look at the picture could add to it."""
        return not self.was_looked_at and self.source not in (BY_SCENE, BY_THE_RESEARCHER)

    @property
    def wrong_words(self) -> dict[int, str]:
        """The reason, by each one's position."""
        return {position: self.reasons[position] for position, mark in enumerate(self.marks) if mark is False}

    @property
    def doubt(self) -> float | None:
        """That of its most doubtful word."""
        return max((doubt for doubt in self.doubts if doubt is not None), default=None)

    @property
    def all_reasons(self) -> str:
        """The leading reason, and a sentence for each further wrong word."""
        further = [sentence for sentence in dict.fromkeys(self.wrong_words.values()) if sentence not in self.reason]
        return " ".join([self.reason, *further])


@dataclass(frozen=True)
class Assessment:
    """All that the judges add to an explanation. It is made before drawing, which judges nothing."""

    verdict: Verdict
    word_boxes: WordBoxes = field(default_factory=dict)
    looked: str = ""  # whether a wrong caption's map lay on the thing
    causes: tuple[str, ...] = ()  # for each word: the likely cause of its being wrong, or ""
    has_flat_map: bool = False


@dataclass(frozen=True)
class Finding:
    """What is known of some words; with no positions, of the caption as a whole."""

    positions: Sequence[int]
    mark: bool | None
    reason: str
    mistake: str = ""
    misnames: bool = False
    source: str = ""  # where it is not the judge's usual one


def right(positions: Iterable[int], reason: str, *, source: str = "") -> Finding:
    return Finding(tuple(positions), True, reason, source=source)


def wrong(positions: Iterable[int], mistake: str, reason: str, *, misnames: bool = False, source: str = "") -> Finding:
    source = BY_WORDING if mistake in _OF_THE_WORDING else source
    return Finding(tuple(positions), False, reason, mistake, misnames, source)


def unsure(positions: Iterable[int], reason: str) -> Finding:
    return Finding(tuple(positions), None, reason)


def verdict_from(findings: Sequence[Finding], length: int, otherwise: Finding, source: str = BY_REFERENCES) -> Verdict:
    """For a caption of `length` words. Where no finding is a mistake, `otherwise` gives the outcome and its reason.

    `source` is that of the findings which name none.
    """
    if unknown := {finding.mistake for finding in findings} - {"", *MISTAKES}:
        raise ValueError(f"{unknown.pop()!r} is no kind of mistake. Add it to MISTAKES.")
    faults = sorted((f for f in findings if f.mistake), key=lambda finding: MISTAKES.index(finding.mistake))
    marks: list[bool | None] = [None] * length
    reasons, sources, word_mistakes = ([""] * length for _ in range(3))
    # Later findings overwrite earlier ones: wrong beats right, and right beats unsure.
    others = sorted((f for f in findings if not f.mistake), key=lambda finding: finding.mark is not None)
    for finding in (*others, *reversed(faults)):
        for position in finding.positions:
            marks[position], reasons[position] = finding.mark, finding.reason
            sources[position] = "" if finding.mark is None else finding.source or source
            word_mistakes[position] = finding.mistake
    return Verdict(
        outcome="wrong" if faults else "right" if otherwise.mark else "not judged",
        reason=faults[0].reason if faults else otherwise.reason,
        marks=tuple(marks),
        reasons=tuple(reasons),
        source=(faults[0].source or source) if faults else listed_sources(sources),
        sources=tuple(sources),
        word_mistakes=tuple(word_mistakes) if faults else (),
        mistakes=tuple(dict.fromkeys(fault.mistake for fault in faults)),
        misnamed=tuple(sorted({position for fault in faults if fault.misnames for position in fault.positions})),
    )


def listed_sources(sources: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(filter(None, sources)))
