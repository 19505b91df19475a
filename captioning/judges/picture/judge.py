"""Gives a caption its verdict from a look at the picture alone, and sets that under the references' verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from captioning.core.english import fluency
from captioning.core.english.lexicon import plural_of
from captioning.core.english.phrases import parse
from captioning.core.example import Example
from captioning.core.eyes import Detection, Eyes
from captioning.core.grid import overlap_of
from captioning.core.pictures import Picture
from captioning.core.verdict import (
    BY_PICTURE,
    MISTAKES,
    Finding,
    Sighting,
    Verdict,
    listed_sources,
    right,
    unsure,
    verdict_from,
    wrong,
)
from captioning.judges.changes.clauses import Clause, answer_clauses
from captioning.judges.coverage import with_coverage
from captioning.judges.picture.claims import COME_IN_PAIRS, Claim, claims_of, looked_for
from captioning.judges.picture.evidence import Weighed, supports_of, weigh

VERSION = 2  # raise it when verdicts change, as with a new calibration
_MISTAKE_OF = {"thing": "hallucination", "color": "wrong color", "count": "wrong count", "side": "wrong place"}
_PICTURE_NAMES = ("the first picture", "the second picture")
_SAME_PLACE = 0.5  # the overlap (IoU) of two pictures' boxes of one thing


@dataclass(frozen=True)
class PictureJudge:
    """Reads nothing of an example but its pictures."""

    eyes: Eyes
    gives_support: bool = True
    fingerprint = f"picture-{VERSION}"

    def __call__(self, words: Sequence[str], example: Example, pictures: Sequence[Picture] = ()) -> Verdict:
        pictures = pictures or [Picture.of(path) for path in example.pictures]
        if len(words) > fluency.MOST_JUDGED_WORDS or not parse(words).is_english:
            return verdict_from([], len(words), unsure((), "Only English of up to 600 words is checked."))
        look = _Look(self.eyes, pictures)
        if len(pictures) == 2:
            return look.verdict(len(words), _check_pair(answer_clauses(words), look))
        verdict = look.verdict(len(words), _check_photo(claims_of(parse(words)), look))
        if not (self.gives_support and words):
            return verdict
        (support,) = supports_of([words], pictures[0], self.eyes)
        return replace(verdict, support=support)


def is_of_the_judges_family(model: str) -> bool:
    """By a model's name or source."""
    return "smolvlm" in model.lower()


def shares_the_judges_eyes(model: str) -> str:
    return f"The judge looks through SmolVLM-500M. {model} is of that family, so the judge may share its mistakes."


@dataclass
class _Look:
    """Gathers what is found for one caption."""

    eyes: Eyes
    pictures: Sequence[Picture]
    findings: list[Finding] = field(default_factory=list)
    doubts: dict[int, float] = field(default_factory=dict)
    sightings: list[Sighting] = field(default_factory=list)

    def weigh(self, claims: Sequence[Claim], side: int = 0) -> list[Weighed]:
        return weigh(claims, self.pictures[side], self.eyes)

    def note(self, weighed: Weighed, side: int = 0) -> None:
        """A word that is checked in both pictures keeps its worse result."""
        where = _PICTURE_NAMES[side] if len(self.pictures) == 2 else "the picture"
        positions = weighed.claim.positions
        if weighed.mark is not None or weighed.claim.kind == "thing":
            self.doubts |= {n: max(round(weighed.doubt, 3), self.doubts.get(n, 0)) for n in positions}
        self.sightings += [Sighting(n, side, found.box) for n in positions for found in weighed.found]
        self.findings.append(_finding(weighed, where))

    def first_doubt(self, otherwise: str) -> Finding:
        """Why the caption is not judged."""
        return unsure((), next((finding.reason for finding in self.findings if finding.mark is None), otherwise))

    def verdict(self, length: int, otherwise: Finding) -> Verdict:
        verdict = verdict_from(self.findings, length, otherwise, BY_PICTURE)
        return replace(
            verdict,
            doubts=tuple(self.doubts.get(position) for position in range(length)),
            sightings=tuple(dict.fromkeys(self.sightings)),
            hallucinated=tuple(n for n, mistake in enumerate(verdict.word_mistakes) if mistake == "hallucination"),
        )


def _finding(weighed: Weighed, where: str) -> Finding:
    claim, noun = weighed.claim, weighed.claim.noun
    so, not_so = {
        "thing": (f"the {noun} is in {where}", f"there is no {noun} in {where}"),
        "color": (f"the {noun} is {claim.value}", f"the {noun} is not {claim.value}"),
        "count": (f"there are {claim.value} {plural_of(noun)}", f"there are not {claim.value} {plural_of(noun)}"),
        "side": (f"the {noun} is on the {claim.value}", f"there is no {noun} on the {claim.value}"),
    }[claim.kind]
    if noun in COME_IN_PAIRS:
        so, not_so = (text.replace(" is ", " are ") for text in (so, not_so))
    if weighed.mark is None:
        return unsure(claim.positions, f"The judge cannot tell whether {so}.")
    if weighed.mark:
        return right(claim.positions, f"The judge sees that {so}.")
    reason = f"The judge is {min(weighed.doubt, 0.99):.0%} sure that {not_so}."
    return wrong(claim.positions, _MISTAKE_OF[claim.kind], reason, misnames=claim.kind in ("thing", "color"))


def _check_photo(claims: Sequence[Claim], look: _Look) -> Finding:
    """Returns the outcome, should no claim be wrong. Only a thing that is there has a colour, a count and a side."""
    things = look.weigh([claim for claim in claims if claim.kind == "thing"])
    there = {weighed.claim.noun for weighed in things if weighed.mark}
    for weighed in (*things, *look.weigh([claim for claim in claims if claim.kind != "thing" and claim.noun in there])):
        look.note(weighed)
    if there:
        return right((), "The picture bears out what the caption says.")
    return look.first_doubt("The caption names nothing that the judge can look for.")


# ── Pairs ─────────────────────────────────────────────────────────────────────────────────────────────────────────────


def _check_pair(clauses: Sequence[Clause], look: _Look) -> Finding:
    are_borne_out = [_check_change(clause, look) for clause in clauses]
    if are_borne_out and all(are_borne_out):
        return right((), "The pictures bear out each change that the caption reports.")
    return look.first_doubt("The judge can only check that a thing came, went or took another colour.")


def _check_change(clause: Clause, look: _Look) -> bool:
    """Whether the change itself is borne out, and not just its thing."""
    if not clause.thing or clause.kind in ("", "none"):
        return False
    thing = Claim("thing", looked_for(clause.thing), clause.thing_positions)
    if clause.kind in ("add", "drop"):
        return _has_come_or_gone(thing, int(clause.kind == "add"), clause.verb, look)
    if clause.kind == "replace":
        has_gone = _has_come_or_gone(thing, 0, (), look)
        successor = Claim("thing", looked_for(clause.successor), clause.successor_positions)
        has_come = bool(clause.successor) and _has_come_or_gone(successor, 1, (), look)
        if has_gone and has_come:
            look.findings.append(right(clause.verb, "The judge sees that one has gone, and the other has come."))
        return has_gone and has_come

    # What moved or looks different is in both pictures.
    in_each = [look.weigh([thing], side)[0] for side in (0, 1)]
    for side, weighed in enumerate(in_each):
        look.note(weighed, side)
    colors = [detail for detail in clause.details if detail.facet == "new color"]
    if not (colors and all(weighed.mark for weighed in in_each)):
        return False
    color = Claim("color", thing.noun, colors[0].positions, colors[0].value)
    (before,), (after,) = (look.weigh([color], side) for side in (0, 1))
    look.note(after, 1)
    if has_turned := bool(after.mark) and before.mark is False:
        look.findings.append(right(clause.verb, f"It is {color.value} only in the second picture."))
    elif after.mark:
        look.findings.append(unsure(clause.verb, f"The {thing.noun} may be {color.value} in the first picture too."))
    return has_turned


def _has_come_or_gone(thing: Claim, side: int, verb: Sequence[int], look: _Look) -> bool:
    """Whether it is in the picture `side` and not in the other."""
    (here,), (there,) = (look.weigh([thing], each) for each in (side, 1 - side))
    look.note(here, side)
    noun, other = f"“{thing.noun}”", _PICTURE_NAMES[1 - side]
    if here.mark and there.mark is False:
        look.findings.append(right(verb, f"The judge finds {noun} in {_PICTURE_NAMES[side]} and not in {other}."))
        return True
    if here.mark and there.mark and verb and _stand_alike(here.found, there.found):
        look.findings.append(wrong(verb, "false alarm", f"The judge finds {noun} in {other} too, in the same place."))
    elif here.mark:
        look.findings.append(unsure(verb, f"There may be {noun} in {other} too."))
    return False


def _stand_alike(here: Sequence[Detection], there: Sequence[Detection]) -> bool:
    """One more person among people is an addition too. So each of them must have a counterpart."""
    return bool(here) and all(any(overlap_of(own.box, other.box) > _SAME_PLACE for other in there) for own in here)


# ── Under the references ──────────────────────────────────────────────────────────────────────────────────────────────


def joined(by_references: Verdict, by_picture: Verdict, words: Sequence[str], *, is_pair: bool) -> Verdict:
    """Labels and references outrank the picture at every word of which they speak."""
    length = len(words)
    open_words = {n for n in range(length) if by_references.marks[n] is None and by_picture.reasons[n]}

    def of_each_word(name: str, blank: object) -> tuple:  # type: ignore[type-arg]
        ours, theirs = (getattr(verdict, name) or (blank,) * length for verdict in (by_picture, by_references))
        return tuple(ours[n] if n in open_words else theirs[n] for n in range(length))

    def positions(name: str) -> tuple[int, ...]:
        return tuple(sorted({*getattr(by_references, name), *open_words.intersection(getattr(by_picture, name))}))

    flagged = [n for n in sorted(open_words) if by_picture.marks[n] is False]
    mistakes = {*by_references.mistakes, *(by_picture.word_mistakes[n] for n in flagged)}
    verdict = replace(
        by_references,
        marks=of_each_word("marks", None),
        reasons=of_each_word("reasons", ""),
        sources=of_each_word("sources", ""),
        word_mistakes=of_each_word("word_mistakes", "") if mistakes else (),
        doubts=of_each_word("doubts", None),
        misnamed=positions("misnamed"),
        hallucinated=positions("hallucinated"),
        sightings=tuple(seen for seen in by_picture.sightings if by_references.marks[seen.position] is not False),
        support=by_picture.support,
        was_looked_at=True,
    )
    if by_references.outcome == "wrong":
        further = sorted(mistakes.difference(by_references.mistakes), key=MISTAKES.index)
        return replace(verdict, mistakes=(*by_references.mistakes, *further))
    if flagged:
        surest = max(flagged, key=lambda n: by_picture.doubts[n] or 0)
        kinds = dict.fromkeys([by_picture.word_mistakes[surest], *sorted(mistakes, key=MISTAKES.index)])
        reason = by_picture.reasons[surest]
        verdict = replace(verdict, outcome="wrong", reason=reason, source=BY_PICTURE, mistakes=tuple(kinds))
    elif by_references.outcome == "not judged" and by_picture.outcome != "wrong":
        verdict = replace(verdict, outcome=by_picture.outcome, reason=by_picture.reason)
    elif not by_references.is_complete and by_references.outcome == "right":
        verdict = replace(verdict, reason="Nothing in the caption is contradicted.")
    if not flagged:
        verdict = replace(verdict, source=listed_sources(verdict.sources))
    return with_coverage(verdict, words, is_pair=is_pair)
