"""The judge's verdict on an explanation, with what its maps add: as it is stored, and as it is overruled."""

from dataclasses import replace

from pydantic import TypeAdapter

from captioning.analysis.deletion import has_flat_map
from captioning.analysis.schema import Result
from captioning.analysis.store import Store
from captioning.core.explanation import Explanation
from captioning.datasets.example import Example
from captioning.scoring import judges
from captioning.scoring.judges import JUDGE_VERSION, Verdict, boxes_of, judge_caption, thing_positions
from captioning.scoring.judges.photos.chair import Synonyms
from captioning.scoring.judges.verdict import Outcome
from captioning.scoring.pointing import change_pointing, points_at

BY_THE_RESEARCHER = "overruled"  # the kind of a mistake that the judge did not find
_VERDICT = TypeAdapter(Verdict)


def judged_result(result: Result, seen: Explanation, example: Example, synonyms: Synonyms | None) -> Result:
    """With every field that follows from the explanation and the truth."""
    verdict = judge_caption(seen.words, example, synonyms)
    probabilities = seen.probabilities if seen.words else None
    own_confidence = None if probabilities is None else float(probabilities.mean())
    return replace(
        result,
        caption=seen.caption,
        confidence=result.confidence or own_confidence,  # the first one was taken in full precision
        judged=verdict.outcome != "not judged",
        mistake=verdict.mistake,
        said=verdict.said,
        looked=where_it_looked(verdict, seen, example),
        flat=has_flat_map(seen),
        has_map=seen.grid is not None,
        pointing=pointing_of(seen, example),
        verdict=_VERDICT.dump_json(verdict, exclude_defaults=True).decode(),
    )


def verdict_of(result: Result) -> Verdict:
    if not result.verdict:
        return Verdict("not judged", result.error, (), ())
    return _VERDICT.validate_json(result.verdict)


def judge_again(store: Store) -> None:
    """Every stored answer, by today's judge against the truth that the run now holds."""
    examples, synonyms = store.examples(), store.about.synonyms_file()
    for name in store.about.models:
        results = [result for result in store.results(name) if not result.error]
        judged = [
            (judged_result(result, seen, examples[result.n], synonyms), None)
            for result in results
            if (seen := store.record(name, result.n))
        ]
        if judged:
            store.add(judged)
    store.about.judge = JUDGE_VERSION


def overruled(verdict: Verdict, outcome: Outcome | None) -> Verdict:
    """The researcher has the last word. The judge's marks stay only as far as they agree with it."""
    if outcome is None or outcome == verdict.outcome:
        return verdict
    reason = f"Overruled: {outcome}. The judge had said {verdict.outcome}: {verdict.reason}"
    if outcome == "wrong":
        return replace(verdict, outcome=outcome, reason=reason, mistakes=(BY_THE_RESEARCHER,))
    marks = tuple(True if mark and outcome == "right" else None for mark in verdict.marks)
    reasons = tuple(why if mark else "" for why, mark in zip(verdict.reasons, marks, strict=True))
    return replace(
        verdict, outcome=outcome, reason=reason, marks=marks, reasons=reasons, mistakes=(), misnamed=(), hallucinated=()
    )


def where_it_looked(verdict: Verdict, seen: Explanation, example: Example) -> str:
    return judges.where_it_looked(verdict, seen.words, example, spatial=seen.spatial, changed=seen.changed)


def pointing_of(seen: Explanation, example: Example) -> float | None:
    """The share of the things with a known box on which the caption's own maps peak."""
    if seen.changed is not None:
        return change_pointing(seen.changed, example.boxes)
    if seen.spatial is None or not (example.instances or example.mentions):
        return None
    named = [(position, boxes_of(seen.words, position, example)) for position in thing_positions(seen.words)]
    hits = [points_at(seen.spatial[position], boxes) for position, boxes in named if boxes]
    return sum(hits) / len(hits) if hits else None
